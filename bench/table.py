"""The cost of every method, operator, prior and format, on a small image and a large one."""

import argparse
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
from common import gaussian, read_result, tessera

BLUR = "--psf gaussian:2 --noise 0.02"
CYCLE = "--draws 1 --sweeps 3"
CHAIN = "--draws 32 --burn-in 0 --thin 1"
SAMPLERS = {
    "`cycles`": f"{BLUR} {CYCLE}",
    "`admm`": f"{BLUR} --method admm --sweeps 2",
    "`pnp-sgs`, 3 calls": f"{BLUR} --method pnp-sgs --draws 1 --burn-in 0",
    "`ula`": f"{BLUR} --method ula --draws 2 --burn-in 0 --thin 1",
    "`sgs`, `tv`": f"{BLUR} --prior tv {CHAIN}",
    "`spa`, `tv`": f"{BLUR} --prior tv --method spa {CHAIN}",
    "`myula`, `tv`": f"{BLUR} --prior tv --method myula {CHAIN}",
    "`mala`, `tv`": f"{BLUR} --prior tv --method mala {CHAIN}",
    "`admm`, `tv`": f"{BLUR} --prior tv --method admm --sweeps 32",
    "`sgs`, `gaussian`": f"{BLUR} --prior gaussian {CHAIN}",
    "`sgs`, `tv`, with a mask": f"{BLUR} --prior tv {CHAIN} --mask mask.npy",
    "`cycles`, no blur, a mask": f"--noise 0.02 --mask mask.npy {CYCLE}",
    "`cycles`, with a mask": f"{BLUR} --mask mask.npy {CYCLE}",
    "`cycles`, with a noise map": f"--psf gaussian:2 --noise map.npy {CYCLE}",
    "`cycles`, photon noise": f"--psf gaussian:2 --gain 30 --sky 0.2 {CYCLE}",
    "`cycles`, a grid of PSFs": f"--psf psfs.npy --psf-grid 2,2 --noise 0.02 {CYCLE}",
}
FORMATS = ("fits", "tif", "npy", "png")


def costs(source: str, options: str, output: str = "out.h5") -> tuple[float, float]:
    """Nanoseconds for each pixel of a sweep, and seconds that the command spends on all else."""
    start = time.perf_counter()
    job = [*options.split(), "--no-calibration", "--threads", 1, "--restart"]
    tessera("restore", source, *job, "-o", output)
    seconds = time.perf_counter() - start
    result = read_result(output if output == "out.h5" else f"{output}.h5")
    sampling = result["timings"]["sampling"]
    return 1e9 * sampling / (len(result["trace"]) * result["mean"].size), seconds - sampling


def rows_for(side: int, ffdnet: Path | None) -> dict[str, tuple[float, float]]:
    scene = ["simulate", "--scene", "cells", "--size", f"{side}x{side}", *BLUR.split()]
    tessera(*scene, "-o", "in.h5")
    tessera(*scene, "--upsample", 2, "-o", "half.h5")
    rng = np.random.default_rng(0)
    np.save("mask.npy", rng.random((side, side)) < 0.1)
    np.save("map.npy", rng.uniform(0.015, 0.03, (side, side)).astype("f4"))
    np.save("psfs.npy", [gaussian(2) ** power for power in (1, 1.1, 1.2, 1.3)])
    rows = {label: costs("in.h5", options) for label, options in SAMPLERS.items()}
    rows["`cycles`, upsampling by 2"] = costs("half.h5", f"{BLUR} --upsample 2 {CYCLE}")
    if ffdnet:
        rows["`cycles`, FFDNet"] = costs("in.h5", f"{BLUR} {CYCLE} --prior {ffdnet}")
    for extension in FORMATS:
        tessera("export", "in.h5", "-o", f"in.{extension}")
        rows[f"`myula`, `tv`, .{extension} in and out"] = costs(
            f"in.{extension}", SAMPLERS["`myula`, `tv`"], f"out.{extension}"
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ffdnet", type=lambda name: Path(name).resolve(), help="grey weights")
    ffdnet = parser.parse_args().ffdnet
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        small, large = (rows_for(side, ffdnet) for side in (256, 2048))
    print("| Job | Sweep, 256 | Sweep, 2048 | Rest, 256 | Rest, 2048 |")
    for label in small:
        sweeps, rests = zip(small[label], large[label], strict=True)
        print(f"| {label} | {sweeps[0]:.0f} | {sweeps[1]:.0f} | {rests[0]:.1f} | {rests[1]:.1f} |")


if __name__ == "__main__":
    main()

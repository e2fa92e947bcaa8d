"""What only a GPU can show: a gigapixel's time, a sweep beside deepinv's, and the CPU's PSNR.

It needs a Python with deepinv and a PyTorch for CUDA, and 45 GB of disk.
"""

import argparse
import tempfile
import time
from pathlib import Path

import deepinv
import h5py
import numpy as np
import torch
from common import ROOT, gaussian, observe, psnr, read_photo, simulate_large, tessera
from peers import NOISE, Ffdnet, periodic_blur

SWEEPS = 16


def huge_run_seconds(folder: Path, side: int, scene: str, device: str) -> float:
    optics = simulate_large(side, 2, "-o", folder / "huge.h5", kind=scene)
    start = time.perf_counter()
    tessera("restore", folder / "huge.h5", *optics, "--device", device, "-o", folder / "out.h5")
    seconds = time.perf_counter() - start
    with h5py.File(folder / "out.h5") as result:
        print(f"Sweeps in a cycle: {result.attrs['sweeps']}. Timings: {result.attrs['timings']}")
    return seconds


def sweep_ratio(folder: Path, ffdnet: Path, side: int, device: str) -> float:
    """A step of DiffPIR over one of Tessera's sweeps, both with FFDNet, and both warm."""
    case = observe(np.random.default_rng(0).random((1, side, side)), gaussian(2), NOISE, margin=0)
    options = ["--prior", ffdnet, "--sweeps", SWEEPS, "--no-calibration", "--device", device]
    few, more = (
        case.restore(folder, *options, "--draws", draws)["timings"]["sampling"] for draws in (1, 3)
    )
    y = torch.tensor(case.observed[None], dtype=torch.float32, device=device)
    physics = periodic_blur(y, gaussian(2))
    diffpir = deepinv.sampling.DiffPIR(
        Ffdnet(ffdnet, device), deepinv.optim.L2(), sigma=NOISE, max_iter=SWEEPS, device=device
    )
    diffpir(y, physics).sum().item()
    start = time.perf_counter()
    diffpir(y, physics).sum().item()
    return float((time.perf_counter() - start) / ((more - few) / 2))


def psnr_above_the_cpus(folder: Path, device: str) -> float:
    case = observe(read_photo(ROOT / "examples/eileen_collins.png"), gaussian(2), NOISE)
    there, here = (
        psnr(case.restore(folder, "--no-calibration", "--device", name)["mean"], case.truth)
        for name in (device, "cpu")
    )
    return there - here


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ffdnet", type=Path, help="grey FFDNet weights")
    parser.add_argument("--side", type=int, default=32_000, help="of the huge image")
    parser.add_argument("--scene", default="leaves", help="of the huge image")
    parser.add_argument("--sweep-side", type=int, default=8192)
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()
    device = arguments.device
    torch.set_grad_enabled(False)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(f"PSNR above the CPU's: {psnr_above_the_cpus(folder, device):+.3f} dB", flush=True)
        ratio = sweep_ratio(folder, arguments.ffdnet, arguments.sweep_side, device)
        print(f"A sweep is {ratio:.2f} times as fast as deepinv's", flush=True)
        seconds = huge_run_seconds(folder, arguments.side, arguments.scene, device)
        print(f"A default run on {arguments.side} x {arguments.side} takes {seconds:.0f} s")


if __name__ == "__main__":
    main()

"""A huge 16-bit job on two ranks, killed once and resumed. It needs 20 GB, and 50 of disk."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
from common import CELL_PEAK, command, simulate_large, tessera


def psnr_by_bands(path: Path, name: str, truth: Path) -> float:
    with h5py.File(path) as file, h5py.File(truth) as clean:
        tops = range(0, clean["image"].shape[1], 500)
        bands = (
            file[name][0, top : top + 500] - clean["image"][0, top : top + 500] for top in tops
        )
        return float(-10 * np.log10(np.mean([np.mean((band / CELL_PEAK) ** 2) for band in bands])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=32_000)
    side = parser.parse_args().side
    with tempfile.TemporaryDirectory() as name:
        source, truth, output = (Path(name, file) for file in ("in.h5", "truth.h5", "out.h5"))
        optics = simulate_large(side, 1.5, "-o", source, "--truth", truth)

        job = ["restore", source, *optics, "--draws", 2, "--sweeps", 1, "-o", output]
        start = time.perf_counter()
        with subprocess.Popen(command(*job, "--checkpoint-every", "0s", ranks=2)) as launcher:
            log = Path(f"{output}.log")
            while launcher.poll() is None and not (
                log.exists() and '"done":0.5,"event":"check' in log.read_text()
            ):
                time.sleep(0.1)
            ranks = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
            subprocess.run(["kill", "-KILL", ranks[-1]], check=True)
        killed = time.perf_counter()
        print(tessera(*job, ranks=2))
        print(
            f"Seconds: {killed - start:.0f} to the kill, {time.perf_counter() - killed:.0f} after"
        )

        events = [json.loads(line) for line in log.read_text().splitlines()]
        writes = [round(event["seconds"], 1) for event in events if event["event"] == "checkpoint"]
        print(f"Seconds for each checkpoint: {writes}")
        print(f"Peak memory of a rank: {events[-1]['peak_memory'] / 1e9:.2f} GB")
        before, after = psnr_by_bands(source, "image", truth), psnr_by_bands(output, "mean", truth)
        print(f"PSNR: {before:.2f} dB before, {after:.2f} after")


if __name__ == "__main__":
    main()

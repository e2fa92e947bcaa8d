"""Time per value of a sweep with total variation on one core, beside a pair of FFTs in PyTorch."""

import tempfile
import timeit
from pathlib import Path

import numpy as np
import torch
from common import Case, camera_shake, gaussian, observe, tessera

MARGIN = 32
PSFS = {"Gaussian": gaussian(2), "Shake": camera_shake(0)}


def fft_pair_seconds(side: int = 512) -> tuple[float, float]:
    """For each pixel: the mean over some seconds, as a sweep's is, and the least."""
    image = torch.randn(side, side)
    times = timeit.repeat(lambda: torch.fft.irfft2(torch.fft.rfft2(image)), number=1, repeat=2000)
    return sum(times) / len(times) / image.numel(), min(times) / image.numel()


def sweep_seconds(case: Case, folder: Path, draws: int) -> float:
    result = case.restore(folder, "--prior", "tv", "--draws", draws, "--burn-in", 0, "--threads", 1)
    return float(result["timings"]["sampling"] / (len(result["trace"]) * result["mean"].size))


def cases(folder: Path, channels: int, side: int) -> dict[str, Case]:
    wide = side + 2 * MARGIN
    tessera("simulate", "--size", f"{wide}x{wide}", "-o", folder / "scene.npy")
    scene = np.load(folder / "scene.npy").clip(max=1)
    planes = np.stack([np.rot90(scene, turn) for turn in range(channels)])
    return {label: observe(planes, psf, 0.02, margin=MARGIN) for label, psf in PSFS.items()}


def main() -> None:
    torch.set_num_threads(1)
    print("| Image | PSF | ns a value | In mean FFT pairs | In the quickest |")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for channels, side, draws in ((1, 1024, 250), (3, 1024, 100), (1, 2048, 100)):
            for label, case in cases(folder, channels, side).items():
                runs = [(sweep_seconds(case, folder, draws), *fft_pair_seconds()) for _ in range(3)]
                sweep, mean, least = np.min(runs, axis=0)
                figures = f"{1e9 * sweep:.1f} | {sweep / mean:.1f} | {sweep / least:.1f}"
                print(f"| {channels} x {side} x {side} | {label} | {figures} |", flush=True)


if __name__ == "__main__":
    main()

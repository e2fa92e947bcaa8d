"""Time and PSNR beside deepinv's DiffPIR and DPIR with FFDNet, on one core each."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import deepinv
import numpy as np
import torch
from common import gaussian, observe, psnr, read_photo
from torch import Tensor

import networks

MARGIN, NOISE = 8, 0.05
HIGHEST_LEVEL = 75 / 255


class Ffdnet(deepinv.models.Denoiser):
    def __init__(self, weights: Path, device: str = "cpu") -> None:
        super().__init__()
        self.network = networks.load(weights, device)

    def forward(self, x: Tensor, sigma: Tensor | float) -> Tensor:
        # DiffPIR starts far above the levels that FFDNet knows, so there the image is scaled down.
        scale = max(1.0, float(sigma) / HIGHEST_LEVEL)
        return 0.5 + scale * (self.network(0.5 + (x - 0.5) / scale, float(sigma) / scale) - 0.5)


def periodic_blur(y: Tensor, psf: np.ndarray) -> deepinv.physics.BlurFFT:
    kernel = torch.tensor(psf).to(y)[None, None]
    noise = deepinv.physics.GaussianNoise(NOISE)
    return deepinv.physics.BlurFFT(y.shape[1:], kernel, noise_model=noise, device=y.device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ffdnet", type=Path, help="grey FFDNet weights")
    parser.add_argument("photo", type=Path)
    parser.add_argument("--side", type=int, default=400)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    torch.manual_seed(0)

    psf = gaussian(2)
    case = observe(
        read_photo(arguments.photo, arguments.side + 2 * MARGIN), psf, NOISE, margin=MARGIN
    )
    # The peers get their fastest operator, the periodic one, on a mirrored image.
    y = torch.tensor(
        np.pad(case.observed, ((0, 0), (MARGIN,) * 2, (MARGIN,) * 2), "symmetric")
    ).float()[None]
    physics = periodic_blur(y, psf)
    denoiser = Ffdnet(arguments.ffdnet)
    diffpir = deepinv.sampling.DiffPIR(denoiser, deepinv.optim.L2(), sigma=NOISE)
    dpir = deepinv.optim.DPIR(NOISE, denoiser)

    def peer(restore: Callable[[], Tensor]) -> np.ndarray:
        return restore()[0, :, MARGIN:-MARGIN, MARGIN:-MARGIN].numpy()

    def ours(*options: object) -> np.ndarray:
        with tempfile.TemporaryDirectory() as folder:
            return case.restore(Path(folder), "--threads", 1, *options)["mean"]

    print("| Method | Seconds | PSNR |")
    for label, run in {
        "DiffPIR, mean of 4 draws": lambda: np.mean(
            [peer(lambda: diffpir(y, physics)) for _ in range(4)], 0
        ),
        "Tessera, defaults": ours,
        "Tessera, `--draws 4`": lambda: ours("--draws", 4),
        "DPIR": lambda: peer(lambda: dpir(y, physics)),
        "Tessera, `--method admm`": lambda: ours("--method", "admm"),
    }.items():
        start = time.perf_counter()
        mean = run()
        print(
            f"| {label} | {time.perf_counter() - start:.1f} | {psnr(mean, case.truth):.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()

"""PSNR of deepinv's DPIR with FFDNet, on the Gaussian cases of quality.py."""

import argparse
from pathlib import Path

import deepinv
import numpy as np
import torch
import torch.nn.functional as F
from common import GAUSSIAN_TASKS, Case, psnr, standard_cases
from peers import Ffdnet
from torch import Tensor

MARGIN = 16


def restore(case: Case, denoiser: Ffdnet) -> np.ndarray:
    """DPIR gets the true operator, in which the scene goes on past the frame."""
    y = torch.tensor(case.observed[None], dtype=torch.float32)
    seen = y.isfinite()
    shape = [length + 2 * MARGIN for length in case.truth.shape[1:]]
    frame = np.s_[..., MARGIN:-MARGIN, MARGIN:-MARGIN]
    psf = torch.tensor(np.ones((1, 1)) if case.psf is None else case.psf, dtype=torch.float32)
    blur = deepinv.physics.BlurFFT((1, *shape), psf[None, None])

    def forward(x: Tensor, **_: object) -> Tensor:
        return seen * F.avg_pool2d(blur.A(x)[frame], case.binning)

    def adjoint(v: Tensor, **_: object) -> Tensor:
        spread = F.interpolate(seen * v, scale_factor=case.binning) / case.binning**2
        return torch.as_tensor(blur.A_adjoint(F.pad(spread, [MARGIN] * 4)))

    physics = deepinv.physics.LinearPhysics(forward, adjoint)
    # Its own start, the adjoint of the data, is black in holes and beyond the frame.
    local = F.avg_pool2d(y.nan_to_num(), 7, 1, 3) / F.avg_pool2d(seen.float(), 7, 1, 3)
    filled = y.where(seen, local.nan_to_num(float(y.nanmean())))
    start = F.pad(F.interpolate(filled, scale_factor=case.binning), [MARGIN] * 4, "replicate")
    estimate = deepinv.optim.DPIR(case.noise, denoiser)(y.nan_to_num(), physics, init=start)
    return np.asarray(estimate[frame][0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ffdnet", type=Path, help="grey FFDNet weights")
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--kernel", type=Path, help="a motion blur, as .npy [random shakes]")
    arguments = parser.parse_args()
    torch.set_grad_enabled(False)
    denoiser = Ffdnet(arguments.ffdnet)
    for task in GAUSSIAN_TASKS:
        cases = standard_cases(task, arguments.photos, arguments.kernel)
        mean = np.mean([psnr(restore(case, denoiser), case.truth) for case in cases])
        print(f"{task} | PSNR {mean:.2f}", flush=True)


if __name__ == "__main__":
    main()

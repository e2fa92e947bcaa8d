"""Time per pixel of one sweep on one core, by phase, beside the same network in eager PyTorch."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from common import ROOT, gaussian, observe, tessera

import networks

SWEEPS = 8


def eager_seconds(weights: Path, image: np.ndarray, device: str, calls: int) -> float:
    """For each pixel, in the best of a few calls."""
    denoise = networks.load(weights, device)
    pixels = torch.tensor(image[None], dtype=torch.float32, device=device)
    times = []
    for _ in range(calls):
        start = time.perf_counter()
        denoise(pixels, 0.1).sum().item()
        times.append((time.perf_counter() - start) / pixels.numel())
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ffdnet", type=Path, help="grey FFDNet weights, to time as well")
    parser.add_argument("--side", type=int, default=2048)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="auto")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)

    builtin = ROOT / "models/grey.safetensors"
    runs = [("built-in, blur", builtin, 0.0), ("built-in, blur, 10 % lost", builtin, 0.1)]
    runs += [("FFDNet, blur", arguments.ffdnet, 0.0)] if arguments.ffdnet else []
    print(
        "| ns per pixel | Network | x-step | Noise | Exchange | Sweep | Eager | In parts | Ratio |"
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        side = arguments.side + 64
        tessera("simulate", "--size", f"{side}x{side}", "-o", folder / "scene.npy")
        scene = np.load(folder / "scene.npy")[None].clip(max=1)
        for label, weights, lost in runs:
            case = observe(scene, gaussian(2), 0.02, lost)
            options = [
                "--prior",
                weights,
                "--draws",
                1,
                "--sweeps",
                SWEEPS,
                "--no-calibration",
                "--threads",
                1,
            ]
            machine = ["--device", arguments.device, "--precision", arguments.precision]
            timings = case.restore(folder, *options, *machine)["timings"]
            seconds = [
                timings["phases"][phase] for phase in ("network", "x_step", "noise", "exchange")
            ]
            each = [value / (SWEEPS * case.truth.size) for value in (*seconds, timings["sampling"])]
            eager = eager_seconds(weights, case.truth, arguments.device, 2)
            in_parts = eager_seconds(weights, case.truth[:, :256, :256], arguments.device, 5)
            cells = " | ".join(f"{1e9 * value:.1f}" for value in (*each, eager, in_parts))
            print(f"| {label} | {cells} | {eager / each[-1]:.2f} |", flush=True)


if __name__ == "__main__":
    main()

"""Restorations of random crops under random blur, gaps and noise, each beside its truth."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import Case, camera_shake, gaussian, observe
from PIL import Image
from safetensors.numpy import save_file
from scipy.ndimage import gaussian_filter

SIDE, MARGIN = 256, 16


def between(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_scene(photo: Path, mode: str, rng: np.random.Generator) -> np.ndarray:
    """A reduced crop. Half of them look like film: softer, with more contrast, and grainy."""
    image = Image.open(photo).convert(mode)
    zoom = between(rng, 1, min(image.size) / SIDE)
    size = round(image.width / zoom), round(image.height / zoom)
    pixels = np.atleast_3d(image.resize(size, Image.Resampling.LANCZOS)).transpose(2, 0, 1) / 255
    corners = rng.integers(0, np.subtract(pixels.shape[1:], SIDE - 1), (2, 2))
    crops = [pixels[:, top : top + SIDE, left : left + SIDE] for top, left in corners]
    scene = max(crops, key=lambda crop: float(np.abs(np.diff(crop)).mean()))
    if rng.random() < 0.5:
        scene = gaussian_filter(scene, rng.uniform(0, 0.6), axes=(1, 2))
        stretched = (scene - scene.min()) / (np.ptp(scene) + 0.1)
        grain = gaussian_filter(rng.normal(size=scene.shape[1:]), rng.uniform(0, 0.7))
        scene = (scene + stretched) / 2 + between(rng, 0.003, 0.02) * grain / grain.std()
    return np.rot90(scene.clip(0), rng.integers(4), axes=(1, 2))


def random_case(scene: np.ndarray, seed: int, rng: np.random.Generator) -> Case:
    shake = camera_shake(1000 + seed, int(rng.choice([13, 19, 25])))
    peak, psf, noise, lost, binning = [
        (1, gaussian(between(rng, 1, 3)), between(rng, 0.015, 0.08), 0, 1),
        (1, shake, between(rng, 0.005, 0.03), 0, 1),
        (1, None, between(rng, 0.01, 0.05), rng.uniform(0.5, 0.9), 1),
        (1, gaussian(between(rng, 0.5, 1.3)), between(rng, 0.005, 0.03), 0, 2),
        (between(rng, 15, 150), gaussian(between(rng, 1, 2.2)), None, 0, 1),
        (1, gaussian(between(rng, 0.3, 2)), between(rng, 0.01, 0.1), rng.uniform(0, 0.3), 1),
        (1, gaussian(between(rng, 0.5, 2)), between(rng, 0.005, 0.05), 0, 4),
    ][rng.choice(7, p=[0.2, 0.25, 0.1, 0.15, 0.15, 0.1, 0.05])]
    return observe(peak * scene, psf, noise, lost, binning, MARGIN, seed)


def write_restoration(photo: Path, mode: str, seed: int, output: Path) -> None:
    rng = np.random.default_rng(seed)
    case = random_case(random_scene(photo, mode, rng), seed, rng)
    draws = rng.choice([2, 3, 4]) if rng.random() < 0.2 else 8
    with tempfile.TemporaryDirectory() as folder:
        result = case.restore(Path(folder), "--draws", draws, "--no-calibration", "--threads", 1)
    mean = result["mean"]
    readings = np.s_[:, :: case.binning, :: case.binning]
    images = {
        "truth": case.truth,
        "mean": mean,
        "variance": result["std"] ** 2,
        "noise_variance": np.full_like(mean, case.noise**2) if case.noise else mean.clip(1),
        "residual": result["residual"][readings],
        "psf": np.ones((1, 1, 1)) if case.psf is None else case.psf[None],
    }
    save_file({name: np.ascontiguousarray(image, "f4") for name, image in images.items()}, output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+", help=f"at least {SIDE} pixels a side")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder")
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 800), help="from, and up to")
    parser.add_argument("--colour", action="store_true")
    arguments = parser.parse_args()
    mode = "RGB" if arguments.colour else "L"
    arguments.output.mkdir(exist_ok=True)
    for seed in range(*arguments.seeds):
        photo = arguments.photos[seed % len(arguments.photos)]
        write_restoration(photo, mode, seed, arguments.output / f"{seed}.safetensors")


if __name__ == "__main__":
    main()

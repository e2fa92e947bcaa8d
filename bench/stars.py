"""Images with bright sources: the default annealing beside the cautious one."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import Case, covered, gaussian, interval_score, observe, tessera
from scipy.ndimage import maximum_filter, uniform_filter

SIDE = 256
APERTURE = 9


def moffat(half_width: float, beta: float = 3) -> np.ndarray:
    radius = np.hypot(*np.mgrid[-15:16, -15:16]) / half_width
    psf = (1 + (2 ** (1 / beta) - 1) * radius**2) ** -beta
    return np.asarray(psf / psf.sum())


def stars(psf: np.ndarray, highest_peak: float, sky: float, seed: int) -> np.ndarray:
    """36 points, jittered about a lattice, whose blurred peaks start at 5."""
    rng = np.random.default_rng(seed)
    scene = np.full((1, SIDE, SIDE), sky)
    rows, cols = 48 + 32 * np.indices((6, 6)).reshape(2, -1) + rng.integers(-8, 9, (2, 36))
    scene[0, rows, cols] += rng.permutation(np.geomspace(5, highest_peak, 36)) / psf.max()
    return scene


def simulated(folder: Path, kind: str, seed: int) -> np.ndarray:
    scene = ["--scene", kind, "--size", f"{SIDE}x{SIDE}", "--seed", seed]
    tessera("simulate", *scene, "-o", folder / "scene.npy")
    return np.asarray(np.load(folder / "scene.npy"), float).reshape(1, SIDE, SIDE)


def tasks(folder: Path) -> dict[str, Callable[[int], Case]]:
    """Each makes a case from a seed. The noise on the sky is about 1."""
    usual, wide, winged = gaussian(1.5), gaussian(2.5), moffat(1.8)

    def cells(seed: int) -> np.ndarray:
        return 40 * simulated(folder, "cells", seed) + (stars(usual, 100, 0.0, seed) > 1100) * 1100

    return {
        "Stars to 10,000": lambda seed: observe(stars(usual, 1e4, 10.0, seed), usual, 1, seed=seed),
        "To 100, blur 2.5": lambda seed: observe(stars(wide, 100, 10.0, seed), wide, 1, seed=seed),
        "To 300 photons": lambda seed: observe(
            stars(usual, 300, 2.0, seed), usual, None, seed=seed
        ),
        "Galaxies, Moffat": lambda seed: observe(
            0.3 * simulated(folder, "stars", seed), winged, 1, seed=seed
        ),
        "Cells and beads": lambda seed: observe(cells(seed), usual, 1, seed=seed),
    }


def measure(case: Case, folder: Path, *options: str) -> list[float]:
    result = case.restore(folder, *options)
    truth, error = case.truth[0] - np.median(case.truth), (result["mean"] - case.truth)[0]
    is_peak = (truth == maximum_filter(truth, APERTURE)) & (truth > 50)
    flux, flux_error = (uniform_filter(each, APERTURE)[is_peak] for each in (truth, error))
    inside = covered(result, case.truth)[0]
    return [
        result["sweeps"],
        result["timings"]["sampling"] + result["timings"]["calibrating"],
        error.std(),
        100 * np.mean(abs(flux_error / flux)),
        100 * inside.mean(),
        100 * inside[is_peak].mean(),
        interval_score(result["lower"], result["upper"], case.truth),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    seeds = parser.parse_args().seeds
    print("| Task | Annealing | Sweeps | Seconds | Error | Flux | Coverage | Peaks | Score |")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for task, make in tasks(folder).items():
            cases = [make(seed) for seed in seeds]
            for label, options in {"Default": [], "Cautious": ["--cautious"]}.items():
                means = np.mean([measure(case, folder, *options) for case in cases], axis=0)
                figures = " | ".join(f"{each:.3g}" for each in means)
                print(f"| {task} | {label} | {figures} |", flush=True)


if __name__ == "__main__":
    main()

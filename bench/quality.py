"""PSNR and interval coverage on the five standard tasks, for any photographs and options."""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from common import (
    GAUSSIAN_TASKS,
    Case,
    covered,
    interval_score,
    psnr,
    read_result,
    standard_cases,
    tessera,
)

REGION_SIDE = 12
Figures = dict[str, float]


def covered_regions(table: np.ndarray, truth: np.ndarray, labels: np.ndarray) -> float:
    fluxes = np.stack([np.bincount(labels.ravel(), band.ravel())[1:] for band in truth], 1).ravel()
    return float(np.mean((table[:, -2] <= fluxes) & (fluxes <= table[:, -1])))


def measure(case: Case, options: list[str], hole: int) -> tuple[Figures, np.ndarray]:
    """The figures of one case, and its errors."""
    half, middle = hole // 2 // case.binning, case.observed.shape[1] // 2
    case.observed[:, middle - half : middle + half, middle - half : middle + half] = np.nan
    rows, cols = np.indices(case.truth.shape[1:]) // REGION_SIDE
    labels = 1 + rows * (cols.max() + 1) + cols
    results = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "labels.npy", labels)
        job = [*case.arguments(folder), "--regions", folder / "labels.npy", "--threads", 1]
        for level in (0.9,) if hole else (0.9, 0.5, 0.99):  # Later levels only refit.
            tessera("restore", *job, "--level", level, *options, "-o", folder / "result.h5")
            results[level] = read_result(folder / "result.h5")
    result = results[0.9]
    figures = {"PSNR": psnr(result["mean"], case.truth, 30 if case.noise is None else 1)}
    if "lower" in result:
        inside: np.ndarray = 100 * covered(result, case.truth)
        slope = np.hypot(*np.gradient(case.truth, axis=(1, 2)))
        for level, at_level in results.items():
            figures[f"At {level}"] = 100 * covered(at_level, case.truth).mean()
        figures["Edges"] = inside[slope >= np.quantile(slope, 0.9)].mean()
        figures["Flat"] = inside[slope <= np.quantile(slope, 0.1)].mean()
        figures["Regions"] = 100 * covered_regions(result["regions"], case.truth, labels)
        if hole:
            figures["Hole"] = inside[result["flags"] > 0].mean()
        figures["Score"] = interval_score(result["lower"], result["upper"], case.truth)
    return figures, result["mean"] - case.truth


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to tessera restore."
    )
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--kernel", type=Path, help="a motion blur, as .npy [random shakes]")
    parser.add_argument("--tasks", default=",".join((*GAUSSIAN_TASKS, "poisson")))
    parser.add_argument("--hole", type=int, default=0, help="lose a square this wide")
    parser.add_argument("--colour", action="store_true")
    arguments, options = parser.parse_known_args()
    for task in arguments.tasks.split(","):
        mode = "RGB" if arguments.colour else "L"
        cases = standard_cases(task, arguments.photos, arguments.kernel, mode)
        with ThreadPoolExecutor(2) as pool:
            each, errors = zip(
                *pool.map(partial(measure, options=options, hole=arguments.hole), cases),
                strict=True,
            )
        means = {name: np.mean([figures[name] for figures in each]) for name in each[0]}
        if "Score" in means:
            constant = np.quantile(np.abs(errors), 0.9)
            means["Score"] /= interval_score(-constant, constant, np.array(errors))
        print(
            task, *(f"{name} {value:.4g}" for name, value in means.items()), sep=" | ", flush=True
        )


if __name__ == "__main__":
    main()

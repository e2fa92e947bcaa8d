"""PSNR and interval coverage on the five standard tasks, for any photographs and options."""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from common import GAUSSIAN_TASKS, Case, covered, interval_score, psnr, read_photo, standard_case


def measure(case: Case, options: list[str], hole: int) -> list[float]:
    _, rows, cols = case.observed.shape
    half = hole // 2 // case.binning
    case.observed[:, rows // 2 - half : rows // 2 + half, cols // 2 - half : cols // 2 + half] = (
        np.nan
    )
    middle = np.isnan(case.observed).repeat(case.binning, 1).repeat(case.binning, 2)
    with tempfile.TemporaryDirectory() as folder:
        result = case.restore(Path(folder), "--threads", 1, *options)
    quality = psnr(result["mean"], case.truth, 30 if case.noise is None else 1)
    if "lower" not in result:
        return [quality, *[np.nan] * 4]
    inside = covered(result, case.truth)
    slope = np.hypot(*np.gradient(case.truth, axis=(1, 2)))
    hardest = middle if hole else slope >= np.quantile(slope, 0.9)
    constant = np.quantile(abs(result["mean"] - case.truth), 0.9)
    score = interval_score(result["lower"], result["upper"], case.truth)
    plain = interval_score(result["mean"] - constant, result["mean"] + constant, case.truth)
    flat = inside[slope <= np.quantile(slope, 0.1)].mean()
    return [quality, 100 * inside.mean(), 100 * inside[hardest].mean(), 100 * flat, score / plain]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to tessera restore."
    )
    parser.add_argument("kernel", type=Path, help="a motion blur, as .npy")
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--tasks", default=",".join((*GAUSSIAN_TASKS, "poisson")))
    parser.add_argument(
        "--hole",
        type=int,
        default=0,
        help="lose a square this wide, and score it in place of the edges",
    )
    arguments, options = parser.parse_known_args()
    motion = np.load(arguments.kernel)
    hardest = "In the hole" if arguments.hole else "On edges"
    print(
        f"| Task | PSNR | Coverage | {hardest} | In flat areas | Score over the best constant's |"
    )
    for task in arguments.tasks.split(","):
        cases = [
            standard_case(task, read_photo(path, 256), motion, seed)
            for seed, path in enumerate(arguments.photos)
        ]
        with ThreadPoolExecutor(2) as pool:
            means = np.mean(
                list(pool.map(lambda case: measure(case, options, arguments.hole), cases)), 0
            )
        print(
            "| {} | {:.2f} | {:.1f} | {:.1f} | {:.1f} | {:.3f} |".format(task, *means), flush=True
        )


if __name__ == "__main__":
    main()

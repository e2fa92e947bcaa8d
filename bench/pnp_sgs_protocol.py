"""The four tasks of the PnP-SGS paper, on the middle 256 x 256 of each colour image in a folder."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import Case, gaussian, observe, psnr, read_photo

MARGIN = 32


def make_case(task: str, photo: np.ndarray, motion: np.ndarray) -> tuple[Case, np.ndarray]:
    """The case and its map of noise. The photograph is mirrored past its frame."""
    scene = np.pad(photo, ((0, 0), (MARGIN,) * 2, (MARGIN,) * 2), "symmetric")
    psf, lost, binning = {
        "Gaussian blur": (np.pad(gaussian(3), 18), 0.0, 1),
        "Motion blur": (motion, 0.0, 1),
        "80 % lost": (None, 0.8, 1),
        "4x": (gaussian(1.6), 0.0, 4),
    }[task]
    case = observe(scene, psf, 0, lost, binning)
    rng = np.random.default_rng(1)
    noise = np.full(case.observed.shape[1:], 0.01)
    if "blur" in task:
        noise = np.where(rng.random(noise.shape) < 0.35, 40, 13) / 255
    case.observed += noise * rng.normal(size=case.observed.shape)
    return case, noise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("kernel", type=Path, help="a motion blur, as .npy")
    parser.add_argument("--prior", default="builtin")
    parser.add_argument("--images", type=int, help="use only the first so many")
    arguments = parser.parse_args()
    photos = [
        read_photo(path, 256, "RGB")
        for path in sorted(arguments.folder.iterdir())[: arguments.images]
    ]
    network = ["--prior", arguments.prior, "--no-calibration", "--method"]
    methods: dict[str, list[object]] = {
        "SPA": ["--prior", "tv", "--method", "spa", "--draws", 100, "--burn-in", 100],
        "TV-ADMM": ["--prior", "tv", "--method", "admm", "--sweeps", 100],
        "PnP-ADMM": [*network, "admm"],
        "PnP-SGS": [*network, "pnp-sgs", "--draws", 16],
        "Cycles": [*network, "cycles"],
    }
    print(f"| PSNR | {' | '.join(methods)} |")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for task in ("Gaussian blur", "Motion blur", "80 % lost", "4x"):
            scores = []
            for photo in photos:
                case, noise = make_case(task, photo, np.load(arguments.kernel))
                np.save(folder / "noise.npy", noise)
                results = (
                    case.restore(folder, "--noise", folder / "noise.npy", *options)
                    for options in methods.values()
                )
                scores.append([psnr(result["mean"], case.truth) for result in results])
            print(
                f"| {task} | {' | '.join(f'{score:.2f}' for score in np.mean(scores, 0))} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

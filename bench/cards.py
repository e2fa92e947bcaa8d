"""A sweep with total variation beside an iteration of CARDS: its time, and how far it mixes."""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from common import ROOT, Case, read_photo
from total_variation import PSFS, cases, sweep_seconds

# The model of CARDS's example.
WEIGHT = 40
SPLIT_VARIANCE = 1e-5
STRETCHES = 4


@dataclass
class Cards:
    checkout: Path
    python: Path

    @contextmanager
    def run(self, image: np.ndarray, psf: np.ndarray, length: int, count: int) -> Iterator[Path]:
        """Gives the folder of `count` checkpoints, each of `length` iterations."""
        example = self.checkout / "examples/gaussian_deconvolution"
        config = json.loads((example / "configs/config_gdec_128_tv.json").read_text())
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for stem, values in (("image", image), ("psf", psf)):
                with h5py.File(folder / f"{stem}.h5", "w") as file:
                    file["x"] = values.astype("f4")
            config["observations"]["img_path"] = str(folder / "image.h5")
            config["observations"]["kernel"]["path"] = str(folder / "psf.h5")
            config["parameters"] = {"reg_coef": WEIGHT, "split_coef": SPLIT_VARIANCE}
            config["sampler"] = {"ckpt_size": length, "n_ckpts": count}
            config["io"]["root_dir_path"] = name
            (folder / "config.json").write_text(json.dumps(config))
            (folder / "cupy.py").touch()  # It imports this even on a CPU.
            subprocess.run(
                [self.python, example / "main_tv.py", "--config", folder / "config.json"],
                env=os.environ
                | {"PYTHONPATH": f"{self.checkout}/src:{folder}", "OMP_NUM_THREADS": "1"},
                stdout=subprocess.DEVNULL,
                check=True,
            )
            yield folder

    def seconds(self, image: np.ndarray, psf: np.ndarray) -> float:
        """For each value, by its own clock, which leaves out its running estimates."""
        with self.run(image, psf, length=12, count=2) as folder:
            return float(stored(folder, "checkpoint_2", "computation_time").mean() / image.size)


def stored(folder: Path, stem: str, name: str) -> np.ndarray:
    with h5py.File(next(folder.rglob(f"{stem}.h5"))) as file:
        return np.asarray(file[name])


def compare_times(cards: Cards, folder: Path) -> None:
    print("| PSF | Tessera, ns a value | CARDS | Ratio | CARDS at its best size | Ratio |")
    for label, case in cases(folder, channels=3, side=1024).items():
        psf = PSFS[label]
        # It pads by the PSF and transforms that size, which is quickest as a power of two.
        cut = case.truth[:, len(psf) - 1 :, len(psf) - 1 :]
        runs = [
            (sweep_seconds(case, folder, 100), *(cards.seconds(x, psf) for x in (case.truth, cut)))
            for _ in range(3)
        ]
        ours, *theirs = 1e9 * np.min(runs, axis=0)
        figures = " | ".join(f"{each:.0f} | {each / ours:.1f}" for each in theirs)
        print(f"| {label} | {ours:.1f} | {figures} |", flush=True)


def mixing(means: np.ndarray, variances: np.ndarray, length: int, rim: int) -> tuple[float, float]:
    """From stretches of a chain: its steps for one effective draw, and the posterior deviation."""
    inner = np.s_[..., rim:-rim, rim:-rim]
    between = means[inner].var(0, ddof=1).mean()
    whole = between + variances[inner].mean()
    return length * between / whole, whole**0.5


def compare_mixing(cards: Cards, folder: Path) -> None:
    # Lifted, so that CARDS's bound at 0 plays no part.
    image = 0.2 + read_photo(ROOT / "examples/eileen_collins.png", 48, "RGB")
    print("| PSF | Steps for an effective draw, Tessera | CARDS | Deviation, Tessera | CARDS |")
    for label, psf in PSFS.items():
        length, rim = 20_000, len(psf) // 2
        with cards.run(image, psf, length, count=1 + STRETCHES) as output:
            settled = [f"checkpoint_{2 + number}" for number in range(STRETCHES)]
            means, variances = (
                np.array([stored(output, stem, name) for stem in settled])
                for name in ("X_mmse", "X_var")
            )
            observed, noise = stored(output, "data", "y"), stored(output, "data", "n").std()
        theirs = mixing(means, variances, length, rim)

        length = 1000
        case = Case(np.pad(image, [(0, 0), (rim, rim), (rim, rim)]), observed, psf, noise, 1)
        options = ["--prior", f"tv:{WEIGHT}", "--rho", SPLIT_VARIANCE**0.5, "--draws", length // 2]
        runs = [case.restore(folder, *options, "--seed", seed) for seed in range(STRETCHES)]
        means, deviations = (np.array([run[name] for run in runs]) for name in ("mean", "std"))
        ours = mixing(means, deviations**2, length, 2 * rim)
        figures = " | ".join(f"{a:.4g} | {b:.4g}" for a, b in zip(ours, theirs, strict=True))
        print(f"| {label} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of maxime-bouton/cards, version 1.0")
    parser.add_argument("python", type=Path, help="one with what CARDS needs")
    parser.add_argument("--mixing", action="store_true", help="compare mixing, and not time")
    arguments = parser.parse_args()
    compare = compare_mixing if arguments.mixing else compare_times
    with tempfile.TemporaryDirectory() as name:
        compare(Cards(arguments.checkout, arguments.python), Path(name))


if __name__ == "__main__":
    main()

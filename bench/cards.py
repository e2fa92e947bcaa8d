"""A sweep with total variation beside an iteration of CARDS, in turns on one core."""

import argparse
import json
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from total_variation import PSFS, cases, sweep_seconds


def cards_seconds(image: np.ndarray, psf: np.ndarray, checkout: Path, python: Path) -> float:
    """For each value, by its own clock, which leaves out its running estimates."""
    example = checkout / "examples/gaussian_deconvolution"
    config = json.loads((example / "configs/config_gdec_128_tv.json").read_text())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for stem, values in (("image", image), ("psf", psf)):
            with h5py.File(folder / f"{stem}.h5", "w") as file:
                file["x"] = values.astype("f4")
        config["observations"]["img_path"] = str(folder / "image.h5")
        config["observations"]["kernel"]["path"] = str(folder / "psf.h5")
        config["sampler"] = {"ckpt_size": 12, "n_ckpts": 2}
        config["io"]["root_dir_path"] = name
        (folder / "config.json").write_text(json.dumps(config))
        (folder / "cupy.py").touch()  # It imports this even on a CPU.
        subprocess.run(
            [python, example / "main_tv.py", "--config", folder / "config.json"],
            env=os.environ | {"PYTHONPATH": f"{checkout}/src:{folder}", "OMP_NUM_THREADS": "1"},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        with h5py.File(next(folder.rglob("checkpoint_2.h5"))) as file:
            return float(np.mean(file["computation_time"]) / image.size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of maxime-bouton/cards, version 1.0")
    parser.add_argument("python", type=Path, help="one with what CARDS needs")
    arguments = parser.parse_args()
    cards = partial(cards_seconds, checkout=arguments.checkout, python=arguments.python)
    print("| PSF | Tessera, ns a value | CARDS | Ratio | CARDS at its best size | Ratio |")
    with tempfile.TemporaryDirectory() as name:
        for label, case in cases(Path(name), channels=3, side=1024).items():
            psf = PSFS[label]
            # It pads by the PSF and transforms that size, which is quickest as a power of two.
            cut = case.truth[:, len(psf) - 1 :, len(psf) - 1 :]
            runs = [
                (sweep_seconds(case, Path(name), 100), cards(case.truth, psf), cards(cut, psf))
                for _ in range(3)
            ]
            ours, *theirs = 1e9 * np.min(runs, axis=0)
            figures = " | ".join(f"{each:.0f} | {each / ours:.1f}" for each in theirs)
            print(f"| {label} | {ours:.1f} | {figures} |", flush=True)


if __name__ == "__main__":
    main()

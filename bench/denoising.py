"""PSNR of one call of each prior on a folder of photographs, at noise 25/255."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import psnr, read_photo, read_result, tessera

LEVEL = 25 / 255


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("priors", nargs="+")
    parser.add_argument("--colour", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        noisy, clean = Path(name, "noisy.npy"), Path(name, "clean.h5")
        for prior in arguments.priors:
            rng, scores = np.random.default_rng(0), []
            for path in sorted(arguments.folder.iterdir()):
                photo = read_photo(path, mode="RGB" if arguments.colour else "L")
                np.save(noisy, rng.normal(photo, LEVEL))
                tessera("denoise", noisy, "--noise", LEVEL, "--prior", prior, "-o", clean)
                scores.append(psnr(read_result(clean)["mean"], photo))
            print(f"{Path(prior).name}: {np.mean(scores):.2f} dB")


if __name__ == "__main__":
    main()

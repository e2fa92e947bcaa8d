"""Every method on one deblurring problem; with --rho, the trade between bias and mixing in sgs."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import ROOT, covered, gaussian, observe, psnr, read_photo

METHODS = (
    "--method cycles",
    "--method pnp-sgs",
    "--method ula --draws 40 --burn-in 100",
    "--method admm",
    "--prior tv --method sgs",
    "--prior tv --method spa",
    "--prior tv --method myula",
    "--prior tv --method mala",
    "--prior tv --method admm",
    "--prior gaussian --method sgs",
)


def compare_methods(folder: Path) -> None:
    case = observe(
        read_photo(ROOT / "examples/eileen_collins.png", 160), gaussian(1.5), 0.02, margin=16
    )
    print("| Options | PSNR | Coverage | Seconds | Effective draws a second |")
    for options in METHODS:
        result = case.restore(folder, *options.split(), "--threads", 1)
        seconds = result["timings"]["sampling"]
        speed = result["diagnostics"]["effective_draws"] / seconds
        cells = (
            f"{100 * covered(result, case.truth).mean():.0f} | {seconds:.1f} | {speed:.1f}"
            if "lower" in result
            else f" | {seconds:.1f} | "
        )
        print(f"| `{options}` | {psnr(result['mean'], case.truth):.2f} | {cells} |", flush=True)


def compare_rho(folder: Path) -> None:
    weight = 200
    case = observe(
        read_photo(ROOT / "examples/eileen_collins.png", 48), gaussian(1.5), 0.05, margin=8
    )
    options = ["--prior", f"gaussian:{weight}", "--draws", 3000, "--thin", 1]
    exact = case.restore(folder, *options)["std"]
    print("| rho x sqrt(W) | Deviation over the exact one | Sweeps for one effective draw |")
    for share in (0.1, 0.2, 0.33, 0.5, 1):
        result = case.restore(folder, *options, "--rho", share / np.sqrt(weight))
        sweeps = 3000 / result["diagnostics"]["effective_draws"]
        print(f"| {share} | {np.mean(result['std'] / exact):.3f} | {sweeps:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rho", action="store_true")
    with tempfile.TemporaryDirectory() as name:
        (compare_rho if parser.parse_args().rho else compare_methods)(Path(name))

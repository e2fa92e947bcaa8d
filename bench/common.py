"""What the benchmarks and the tests share: running the command, standard cases, and measures."""

import json
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from PIL import Image
from scipy.signal import fftconvolve

ROOT = Path(__file__).resolve().parents[1]
CELL_PEAK = 40_000
GAUSSIAN_TASKS = ("blur", "motion", "inpaint", "upsample")


def command(*arguments: object, ranks: int = 1) -> list[str]:
    launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
    return [*launcher, "tessera", *map(str, arguments)]


def tessera(
    *arguments: object, ranks: int = 1, status: int = 0, env: Mapping[str, str] = {}
) -> str:
    """Runs the command, checks its exit status, and returns all that it printed."""
    done = subprocess.run(
        command(*arguments, ranks=ranks), capture_output=True, text=True, env={**os.environ, **env}
    )
    assert done.returncode == status, f"status {done.returncode}:\n{done.stderr}"
    return done.stdout + done.stderr


def simulate_large(side: int, blur: float, *outputs: object, kind: str = "cells") -> list[object]:
    """Writes a 16-bit image of any size, and returns the options that restore it."""
    optics: list[object] = ["--psf", f"gaussian:{blur}", "--noise", 800]
    scene = ["--scene", kind, "--size", f"{side}x{side}", "--scale", CELL_PEAK, "--offset", 5000]
    tessera("simulate", *scene, *optics, "--integer", *outputs)
    return optics


def read_result(path: Path | str) -> dict[str, Any]:
    """The arrays and attributes of a result. Attributes in JSON are parsed."""
    with h5py.File(path) as file:
        found = dict(file.attrs)
        found |= {name: item[()] for name, item in file.items() if isinstance(item, h5py.Dataset)}
    for name in (
        "timings",
        "diagnostics",
        "calibration",
        "noise_estimate",
        "final_rho",
        "prior_weight",
    ):
        if name in found:
            found[name] = json.loads(found[name])
    return found


def gaussian(sigma: float) -> np.ndarray:
    steps = np.arange(-round(4 * sigma), round(4 * sigma) + 1)
    line = np.exp(-0.5 * (steps / sigma) ** 2)
    return np.outer(line, line) / line.sum() ** 2


def camera_shake(seed: int, side: int = 19) -> np.ndarray:
    """The trace of a point under random acceleration, as a PSF."""
    path = np.random.default_rng(seed).normal(size=(2, 2000)).cumsum(1)
    path = (path - path.mean(1, keepdims=True)).cumsum(1)
    path -= path.mean(1, keepdims=True)
    path *= (side / 2 - 1.5) / abs(path).max()
    trace = np.histogramdd(path.T, side, [(-side / 2, side / 2)] * 2)[0]
    psf = fftconvolve(trace, gaussian(0.5), "same").clip(0)
    return np.asarray(psf / psf.sum())


def psnr(estimate: np.ndarray, truth: np.ndarray, peak: float = 1) -> float:
    return float(10 * np.log10(peak**2 / np.mean((estimate - truth) ** 2)))


def covered(result: dict[str, Any], truth: np.ndarray) -> np.ndarray:
    return (result["lower"] <= truth) & (truth <= result["upper"])


def interval_score(lower: np.ndarray, upper: np.ndarray, truth: np.ndarray) -> float:
    """Of 90 % intervals: their width, and 20 times any miss."""
    return float(np.mean(upper - lower + 20 * np.abs(truth - truth.clip(lower, upper))))


def read_photo(path: Path, side: int | None = None, mode: str = "L") -> np.ndarray:
    """The middle of a photograph: channels x rows x columns, from 0 to 1."""
    pixels = np.atleast_3d(np.asarray(Image.open(path).convert(mode)) / 255).transpose(2, 0, 1)
    if side is None:
        return pixels
    top, left = ((length - side) // 2 for length in pixels.shape[1:])
    return pixels[:, top : top + side, left : left + side]


@dataclass
class Case:
    """A scene as it was observed. The scene goes on past the frame, so nothing is periodic."""

    truth: np.ndarray
    observed: np.ndarray
    psf: np.ndarray | None
    noise: float | None  # None is photon noise.
    binning: int

    def arguments(self, folder: Path) -> list[object]:
        """Writes the case's files, and returns the arguments that restore it."""
        np.save(folder / "observed.npy", self.observed.astype("f4"))
        noise = ["--gain", 1] if self.noise is None else ["--noise", self.noise]
        words = [folder / "observed.npy", *noise, "--upsample", self.binning]
        if self.psf is None:
            return words
        np.save(folder / "psf.npy", self.psf)
        return [*words, "--psf", folder / "psf.npy"]

    def restore(self, folder: Path, *options: object, ranks: int = 1) -> dict[str, Any]:
        output = folder / "result.h5"
        tessera(
            "restore", *self.arguments(folder), "-o", output, "--restart", *options, ranks=ranks
        )
        return read_result(output)


def observe(
    scene: np.ndarray,
    psf: np.ndarray | None = None,
    noise: float | None = 0.02,
    lost: float = 0,
    binning: int = 1,
    margin: int = 32,
    seed: int = 0,
) -> Case:
    rng = np.random.default_rng(seed)
    frame = np.s_[:, margin : scene.shape[1] - margin, margin : scene.shape[2] - margin]
    light = (scene if psf is None else fftconvolve(scene, psf[None], "same"))[frame]
    channels, rows, cols = light.shape
    light = light.reshape(channels, rows // binning, binning, cols // binning, binning).mean((2, 4))
    readings = rng.poisson(light.clip(0)) if noise is None else rng.normal(light, noise)
    observed = np.asarray(readings, float)
    observed[:, rng.random(observed.shape[1:]) < lost] = np.nan
    return Case(scene[frame], observed, psf, noise, binning)


def standard_case(task: str, scene: np.ndarray, motion: np.ndarray, seed: int = 0) -> Case:
    if task == "poisson":
        return observe(30 * scene, gaussian(1.5), None, seed=seed)
    psf, noise, lost, binning = {
        "blur": (gaussian(2), 0.05, 0.0, 1),
        "motion": (motion, 0.01, 0.0, 1),
        "inpaint": (None, 0.02, 0.8, 1),
        "upsample": (gaussian(0.8), 0.01, 0.0, 2),
        "denoise": (None, 0.02, 0.0, 1),
    }[task]
    return observe(scene, psf, noise, lost, binning, seed=seed)


def standard_cases(
    task: str, photos: list[Path], kernel: Path | None, mode: str = "L"
) -> list[Case]:
    """On the middle of each photograph. Without a kernel, each gets its own camera shake."""
    return [
        standard_case(
            task,
            read_photo(path, 256, mode),
            np.load(kernel) if kernel else camera_shake(seed),
            seed,
        )
        for seed, path in enumerate(photos)
    ]

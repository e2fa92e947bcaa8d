import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import rasterio
from common import ROOT, read_photo, read_result, tessera

QUICK = ("--draws", 2, "--sweeps", 4, "--no-calibration")
# Almost no noise and almost no prior, so that the mean is the image as it was read.
AS_READ = ("--prior", "gaussian:1e-4", "--noise", 0.02, "--draws", 2, "--burn-in", 0)
GROUND = {"crs": "EPSG:32618", "transform": rasterio.Affine(30, 2, 5e5, 1, -30, 4e6)}
IMAGES = ("mean", "std", "lower", "upper", "residual", "flags")
SIMULATOR = Path(shutil.which("tessera") or "tessera").with_name("libsimulated_gpu.so")
SIMULATED = {"LD_PRELOAD": str(SIMULATOR), "GPU_LOG": "gpu.json"}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data():
    if "TESSERA_DATA" not in os.environ:
        pytest.skip("set TESSERA_DATA to the folder of real images; see docs/contributing.md")
    return Path(os.environ["TESSERA_DATA"])


def blocks(page, language):
    """The code blocks of a page of the docs."""
    text = (ROOT / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def console_block(page, containing):
    (block,) = (block for block in blocks(page, "console") if containing in block)
    return block


def photo(side=None, mode="L"):
    return read_photo(ROOT / "examples/eileen_collins.png", side, mode)


def write_raster(name, pixels, driver="GTiff", **profile):
    count, height, width = pixels.shape
    with rasterio.open(
        name, "w", driver, width, height, count, dtype=pixels.dtype, **profile
    ) as file:
        file.write(pixels)


def restore(source, *options, ranks=1, output="out.h5"):
    """Restores a file or an array from the start, and reads the result."""
    if isinstance(source, np.ndarray):
        np.save("in.npy", source)
        source = "in.npy"
    log = tessera("restore", source, "-o", output, "--restart", *options, ranks=ranks)
    return read_result(output if output.endswith(".h5") else output + ".h5") | {"log": log}


def refused(*arguments, ranks=1, status=2):
    """The one error that a bad command prints."""
    errors = [
        line
        for line in tessera(*arguments, ranks=ranks, status=status).splitlines()
        if "tessera: error" in line
    ]
    assert len(errors) == 1, errors
    return errors[0]


def assert_same_bits(a, b, names=(*IMAGES, "trace")):
    for name in names:
        np.testing.assert_array_equal(a[name], b[name], err_msg=name)

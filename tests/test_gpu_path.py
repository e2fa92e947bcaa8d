"""The GPU's code path, on the stand-in for CUDA in simulated_gpu. No real kernel runs here."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from common import gaussian, observe, read_result, tessera
from conftest import QUICK, SIMULATED, SIMULATOR, assert_same_bits, photo
from test_priors import small_ddpm

pytestmark = pytest.mark.skipif(not SIMULATOR.exists(), reason="this build has the real CUDA")
BLUR = "--psf gaussian:1.2 --precision float32"
CYCLE = f"{BLUR} --draws 2 --sweeps 3 --no-calibration"
CHAIN = f"{BLUR} --draws 4 --burn-in 2 --no-calibration"


@pytest.fixture(autouse=True)
def inputs(in_own_folder):
    grey = observe(photo(96), gaussian(1.2), 0.02, margin=16).observed
    np.save("grey.npy", grey)
    grey[:, 20:40, 20:40] = np.nan
    np.save("hole.npy", grey)
    np.save("colour.npy", observe(photo(96, "RGB"), gaussian(1.2), 0.02, margin=16).observed)
    np.save("counts.npy", observe(50 * photo(96), gaussian(1.2), None, margin=16).observed)
    np.save("map.npy", np.random.default_rng(0).uniform(0.02, 0.04, (64, 64)))
    np.save("labels.npy", (np.indices((64, 64)) // 16).sum(0))
    np.save("psfs.npy", [gaussian(1.2) ** power for power in (1, 1.1, 1.2, 1.3)])


def run(job, env, ranks=1):
    log = tessera("restore", *job.split(), "-o", "out.h5", "--restart", env=env, ranks=ranks)
    assert ("cuda:0" in log) == bool(env), log
    return read_result("out.h5")


def assert_as_on_the_cpu(job):
    on_gpu, on_cpu = run(job, SIMULATED), run(job, {})
    for name in {"mean", "lower", "upper", "regions"} & on_cpu.keys():
        # On average, since rounding can turn one pixel's Metropolis step.
        assert abs(on_gpu[name] - on_cpu[name]).mean() < 5e-5 * abs(on_cpu[name]).max(), name


def operations():
    return json.loads(Path(SIMULATED["GPU_LOG"]).read_text())


def total(quantity):
    return sum(each[quantity] for each in operations().values())


@pytest.mark.parametrize(
    "job",
    [
        f"hole.npy {BLUR} --draws 2 --sweeps 2 --regions labels.npy --keep-draws",
        f"colour.npy {CYCLE} --tile 32 --upsample 2",
        f"counts.npy {CYCLE} --gain 1 --saturation 40 --nonnegative",
        f"grey.npy {CYCLE} --noise map.npy --outliers",
        "grey.npy --psf psfs.npy --psf-grid 2,2 --method admm --precision float32",
        f"grey.npy {CHAIN} --method pnp-sgs --wavelet-start --chains 2",
        f"grey.npy {CHAIN} --method ula",
        f"grey.npy {CHAIN} --prior tv --noise 0.02",
        # Short, as a tapering tie to the bound magnifies rounding.
        f"counts.npy {BLUR} --draws 4 --burn-in 0 --thin 1 --prior tv --method spa --gain 1",
        f"hole.npy {CHAIN} --prior tv --method mala",
        f"colour.npy {CHAIN} --prior gaussian --nonnegative",
    ],
)
def test_results_are_the_cpus(job):
    assert_as_on_the_cpu(job)


def test_a_diffusion_model_takes_its_patches_in_batches():
    torch.manual_seed(0)
    small_ddpm("ddpm")
    assert_as_on_the_cpu(f"grey.npy {CYCLE} --prior ddpm --noise map.npy")
    calls = []
    for side in (24, 64):
        np.save("part.npy", np.load("grey.npy")[:, :side, :side])
        run(f"part.npy {CYCLE} --prior ddpm", SIMULATED)
        calls.append(operations()["aten::convolution"]["calls"])
    assert calls[0] == calls[1]


def test_fields_that_do_not_fit_stream_and_ranks_change_no_bit():
    job = "colour.npy --psf gaussian:1.2 --draws 2 --sweeps 2 --no-calibration --tile 32"
    resident = run(job, SIMULATED)
    assert resident["precision"] == "bfloat16"
    waits = total("waits")
    assert_same_bits(resident, run(job, SIMULATED | {"GPU_BYTES": "1000"}))
    assert total("waits") > waits + 100
    assert_same_bits(resident, run(job, SIMULATED, ranks=3))


@pytest.mark.parametrize(
    "tile, options", [(64, "--draws 1 --sweeps"), (128, "--prior tv --draws 2 --burn-in")]
)
def test_a_sweep_of_an_inner_tile_never_waits(tile, options):
    def waits_in_a_sweep(tiles):
        np.save("flat.npy", np.ones((tile * tiles - 16,) * 2))
        job = f"flat.npy {BLUR} --noise 9 --tile {tile} --no-calibration {options}"
        counts = []
        for sweeps in (2, 3):
            run(f"{job} {sweeps}", SIMULATED)
            counts.append(total("waits"))
        return counts[1] - counts[0]

    # Edge tiles grow in number with the side. One wait in each inner tile would make this 18.
    assert abs(np.diff([waits_in_a_sweep(tiles) for tiles in (3, 6, 9)], 2)) < 9


def test_training_and_the_small_commands_run():
    options = ["--steps", 2, "--batch", 2, "--patch", 32, "-o", "mine.safetensors"]
    tessera("train", "grey.npy", "--validation", "colour.npy", *options, env=SIMULATED)
    assert "aten::convolution_backward" in operations()
    tessera(
        "inject", "grey.npy", *QUICK, "--sources", 2, "--flux", "1,5", "-o", "i.h5", env=SIMULATED
    )
    denoised = []
    for env in (SIMULATED, {}):
        options = ["--prior", "mine.safetensors", "--precision", "float32", "-o", "clean.h5"]
        tessera("denoise", "grey.npy", "--noise", 0.1, *options, env=env)
        denoised.append(read_result("clean.h5")["mean"])
    np.testing.assert_allclose(*denoised, atol=1e-5)


def test_the_unit_tests_pass_there():
    subprocess.run(["env", f"LD_PRELOAD={SIMULATOR}", "unit_tests"], check=True)

"""Other people's networks, against their Python originals."""

import json
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import deepinv
import numpy as np
import pytest
import torch
from common import ROOT, gaussian, observe, psnr, read_result, tessera
from conftest import (
    QUICK,
    SIMULATED,
    SIMULATOR,
    assert_same_bits,
    console_block,
    photo,
    refused,
    restore,
)
from diffusers import DDPMScheduler, UNet2DModel
from safetensors.torch import load_file, save_file

import networks

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def denoise(image, level, prior, *options):
    np.save("noisy.npy", image[0].numpy())
    tessera("denoise", "noisy.npy", "--noise", level, "--prior", prior, "-o", "clean.h5", *options)
    return torch.tensor(read_result("clean.h5")["mean"])[None]


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("name", "channels"), [("grey", 1), ("colour", 3)])
def test_the_builtin_network_matches_eager_pytorch_across_tiles(name, channels):
    image = torch.rand(1, channels, 200, 224)
    expected = networks.load(ROOT / f"models/{name}.safetensors")(image, 0.2)
    assert_close(denoise(image, 0.2, "builtin", "--tile", 64), expected)


def test_a_model_of_format_1_denoises_and_trains_as_it_did():
    shapes = {"head": (8, 8, 3, 3), "tail": (4, 8, 3, 3)}
    blocks = ["bottom0", "bottom1"]
    for level in ("level0", "level1"):
        shapes |= {f"{level}.down": (8, 8, 2, 2), f"{level}.up": (32, 8, 1, 1)}
        blocks += [f"{level}.encode", f"{level}.decode"]
    shapes |= {f"{block}.{layer}": (8, 8, 3, 3) for block in blocks for layer in (0, 2)}
    weights = {f"{name}.weight": 0.1 * torch.randn(shape) for name, shape in shapes.items()}
    weights["reference"] = torch.rand(2, 1, 64, 64)
    save_file(weights, "old.safetensors", {"format": "tessera-unet", "format_version": "1"})
    image = torch.rand(1, 1, 72, 88)
    expected = networks.tessera_unet(weights, "relu")(image, 0.1)
    assert_close(denoise(image, 0.1, "old.safetensors"), expected)

    for number in range(2):
        np.save(f"{number}.npy", photo(64))
    barely = ["--steps", 1, "--batch", 1, "--learning-rate", 1e-9]
    tessera("train", "0.npy", "1.npy", "--from", "old.safetensors", *barely, "-o", "new")
    torch.testing.assert_close(denoise(image, 0.1, "new"), expected, atol=2e-3, rtol=0)


def test_ffdnet(data):
    weights = data / "weights/ffdnet_color.safetensors"
    image = torch.rand(1, 3, 90, 70)
    assert_close(denoise(image, 0.1, weights, "--tile", 32), networks.load(weights)(image, 0.1))


def test_drunet_and_dncnn_from_pytorch_files():
    image = torch.rand(1, 3, 40, 56)
    drunet = deepinv.models.DRUNet(nc=(8, 16, 16, 32), nb=2, pretrained=None)
    dncnn = deepinv.models.DnCNN(depth=5, nf=8, pretrained=None)
    for model in (drunet, dncnn):
        torch.save(model.eval().state_dict(), "model.pth")
        assert_close(denoise(image, 0.1, "model.pth"), model(image, 0.1))


def small_ddpm(folder, prediction="epsilon", **config):
    unet = UNet2DModel(
        16,
        layers_per_block=1,
        block_out_channels=(16, 32),
        norm_num_groups=8,
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
        **config,
    ).eval()
    scheduler = DDPMScheduler(
        prediction_type=prediction,
        clip_sample=False,
        beta_schedule="linear" if config else "squaredcos_cap_v2",
    )
    unet.save_pretrained(folder)
    scheduler.save_pretrained(folder)
    return unet, scheduler


def assert_ddpm_matches(folder, unet, scheduler, step=80):
    signal = scheduler.alphas_cumprod[step].item()
    image = torch.rand(1, 3, unet.config.sample_size, unet.config.sample_size)
    state = signal**0.5 * (2 * image - 1)
    clean = scheduler.step(unet(state, step).sample, step, state).pred_original_sample
    assert_close(denoise(image, (1 / signal - 1) ** 0.5 / 2, folder), (clean + 1) / 2)


@pytest.mark.parametrize(
    ("prediction", "config"),
    [
        (
            "epsilon",
            {
                "downsample_padding": 0,
                "flip_sin_to_cos": False,
                "freq_shift": 1,
                "attention_head_dim": None,
            },
        ),
        ("sample", {"resnet_time_scale_shift": "scale_shift"}),
        ("v_prediction", {}),
    ],
)
def test_diffusers(prediction, config):
    unet, scheduler = small_ddpm("model", prediction, **config)
    assert_ddpm_matches("model", unet, scheduler)
    path = "model/diffusion_pytorch_model.safetensors"
    weights = load_file(path)
    for new, old in (
        ("to_q", "query"),
        ("to_k", "key"),
        ("to_v", "value"),
        ("to_out.0", "proj_attn"),
    ):
        weights = {name.replace(new, old): value.clone() for name, value in weights.items()}
    save_file(weights, path)
    assert_ddpm_matches("model", unet, scheduler)


def test_guided_diffusion():
    unet = deepinv.models.DiffUNet(pretrained=None).eval()
    for weight in unet.parameters():
        if not weight.any():
            weight.normal_(0, 0.01)
    torch.save(unet.state_dict(), "model.pt")
    signal = torch.cumprod(1 - torch.linspace(1e-4, 0.02, 1000, dtype=torch.float64), 0)[60].item()
    sigma = (1 / signal - 1) ** 0.5
    image = torch.rand(1, 3, 256, 256)
    noise = unet.forward_diffusion(signal**0.5 * (2 * image - 1), torch.tensor([60]))[:, :3]
    assert_close(denoise(image, sigma / 2, "model.pt"), image - sigma / 2 * noise)
    Path("model.pt").unlink()


def test_a_ddpm_gives_the_same_bits_on_any_ranks():
    small_ddpm("model")
    options = [*QUICK, "--prior", "model", "--noise", 0.05, "--tile", 24]
    assert_same_bits(restore(photo(50), *options), restore(photo(50), *options, ranks=3))
    smaller_than_a_patch = restore(photo(10), *options)["mean"]
    assert smaller_than_a_patch.shape == (1, 10, 10) and np.isfinite(smaller_than_a_patch).all()


def test_a_latent_diffusion_model_is_refused():
    small_ddpm("model/unet")
    Path("model/vqvae").mkdir()
    np.save("in.npy", photo(16))
    assert "latent" in refused("restore", "in.npy", "--prior", "model", "-o", "out.h5")


def test_validation_images_are_kept_from_training():
    Path("clean").mkdir()
    for number in range(3):
        np.save(f"clean/{number}.npy", photo(64, "RGB")[:2])
    for choice in ([], ["--validation", "clean/1.npy"]):
        one_step = ["--steps", 1, "--batch", 1, "--patch", 64]
        log = tessera("train", "clean", *one_step, "-o", "model", *choice)
        assert "Training on 4 images, validating on 2" in log


def test_a_pretrained_ddpm_restores_a_larger_image_without_seams():
    download, denoise = console_block("docs/priors.md", "hf download").splitlines()
    if subprocess.run(["bash", "-c", f"{Path(sys.executable).parent}/{download}"]).returncode:
        pytest.skip("google/ddpm-cifar10-32 could not be downloaded")
    noisy = observe(photo(48, "RGB"), noise=0.1, margin=0)
    np.save("noisy.npy", noisy.observed)
    subprocess.run(denoise.split(), check=True)
    assert psnr(read_result("clean.h5")["mean"], noisy.truth) > 26

    folder = "ddpm"
    scheduler = DDPMScheduler.from_pretrained(folder, clip_sample=False)
    assert_ddpm_matches(folder, UNet2DModel.from_pretrained(folder).eval(), scheduler)

    rows, cols = np.indices((120, 120))
    waves = np.array([0.5 + 0.3 * np.sin(rows / 9 + cols / 13 + phase) for phase in range(3)])
    case = observe(waves, gaussian(1.5), 0.02, margin=12)
    options = ["--prior", folder, "--draws", 1, "--sweeps", 6, "--no-calibration"]
    mean = case.restore(Path(), *options, "--tile", 48, ranks=2)["mean"]
    assert psnr(mean, case.truth) > psnr(case.observed, case.truth) + 6
    # A seam is a line across which the error jumps more than across the lines beside it.
    for error in (mean - case.truth, (mean - case.truth).swapaxes(1, 2)):
        jumps = np.abs(np.diff(error, axis=1)).mean((0, 2))
        assert (2 * jumps[1:-1] / (jumps[:-2] + jumps[2:])).max() < 1.35


class Shrink(torch.nn.Module):
    def forward(self, noisy, level):
        return 0.5 + (noisy - 0.5) / (1 + 50 * level**2)


class ShrinkInPlace(torch.nn.Module):
    def forward(self, noisy, level):
        return noisy.sub_(0.5).div_(level.square_().mul_(50).add_(1)).add_(0.5)


class Idle(torch.nn.Module):
    def forward(self, noisy, level):
        return noisy


class Broken(torch.nn.Module):
    def forward(self, noisy, level):
        return noisy * torch.sqrt(level - 0.09)


@pytest.mark.parametrize("module, stated", [(Shrink, {"reach": 0}), (ShrinkInPlace, {"patch": 8})])
def test_torchscript(module, stated):
    torch.jit.script(module()).save("model.pt", _extra_files={"tessera.json": json.dumps(stated)})
    image = torch.rand(1, 1, 21, 33)
    assert_close(denoise(image, 0.1, "model.pt"), Shrink()(image, 0.1))


def test_the_verdict_tells_a_drifting_chain_from_a_steady_one():
    """Under blur, nothing but the network holds back the finest detail."""
    options = [
        "--psf",
        "gaussian:2",
        "--noise",
        "0.02",
        "--method",
        "pnp-sgs",
        "--rho",
        "0.04",
        "--no-calibration",
    ]
    for network, drifts in ((Idle(), True), (Shrink(), False)):
        torch.jit.script(network).save("model.pt")
        verdict = restore(photo(32), *options, "--prior", "model.pt", "--draws", 100)["verdict"]
        assert ("drifted" in verdict) == drifts


def test_an_aotinductor_package():
    image = torch.rand(1, 1, 24, 40)
    sides = {2: torch.export.Dim("rows"), 3: torch.export.Dim("columns")}
    program = torch.export.export(Shrink(), (image, torch.ones(1)), dynamic_shapes=(sides, None))
    metadata = {"tessera": json.dumps({"reach": 0, "stride": 1})}
    torch._inductor.aoti_compile_and_package(
        program, package_path="model.pt2", inductor_configs={"aot_inductor.metadata": metadata}
    )
    image = torch.rand(1, 1, 51, 33)
    assert_close(
        denoise(image, 0.1, "model.pt2", "--tile", 16, "--device", "cpu"), Shrink()(image, 0.1)
    )
    on_gpu = ["denoise", "noisy.npy", "--noise", 0.1, "--prior", "model.pt2", "-o", "gpu.h5"]
    if SIMULATOR.exists():
        assert "use --device cpu" in tessera(*on_gpu, status=2, env=SIMULATED)


def test_nan_from_a_network_ends_the_run_and_spares_the_checkpoint():
    torch.jit.script(Broken()).save("model.pt")
    np.save("in.npy", photo(40))
    options = ["restore", "in.npy", "-o", "out.h5", "--noise", 0.01, "--prior", "model.pt", *QUICK]
    tessera(*options, "--time-limit", "0s", status=75)
    before = Path("out.h5.checkpoint").read_bytes()
    assert "NaN" in refused(*options, ranks=2, status=1)
    assert Path("out.h5.checkpoint").read_bytes() == before


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_bad_model_files():
    def message(name):
        np.save("in.npy", photo(16))
        return refused("denoise", "in.npy", "--noise", 0.1, "--prior", name, "-o", "out.h5")

    weights = deepinv.models.DRUNet(nc=(8, 8, 8, 8), nb=2, pretrained=None).state_dict()
    torch.save(
        {name: value for name, value in weights.items() if name != "m_body.1.res.0.weight"},
        "missing.pth",
    )
    assert "m_body.1" in message("missing.pth")
    torch.save(weights | {"m_body.0.res.2.weight": torch.zeros(8, 5, 3, 3)}, "misshapen.pth")
    assert "m_body.0.res.2" in message("misshapen.pth")
    torch.save(weights, "old.pth", _use_new_zipfile_serialization=False)
    assert "torch.save(torch.load(" in message("old.pth")
    with zipfile.ZipFile("trap.pth", "w") as file:
        file.writestr("a/version", "3")
        file.writestr("a/data.pkl", pickle.dumps({"weight": Trap()}, 2))
    assert "no weights" in message("trap.pth") and not Path("ran").exists()


def test_fine_tuning_on_two_ranks_improves_unseen_images_of_that_kind():
    def weave(seed):
        rows, cols = np.indices((96, 96)) + seed
        return (
            0.5 + 0.1 * np.sign(np.sin(rows * 1.9) * np.sin(cols * 1.3)) + 0.4 * np.sin(cols / 15)
        ).astype("f4")

    Path("images").mkdir()
    for seed in range(4):
        np.save(f"images/{seed}.npy", weave(100 * seed))
    log = tessera(
        "train",
        "images",
        "--from",
        "builtin",
        "--steps",
        120,
        "--batch",
        4,
        "--patch",
        48,
        "-o",
        "mine.safetensors",
        ranks=2,
    )
    assert "validation PSNR" in log
    clean = torch.tensor(weave(777))[None, None]
    noisy = clean + 0.1 * torch.randn_like(clean)
    before, after = (
        psnr(denoise(noisy, 0.1, prior).numpy(), clean.numpy())
        for prior in ("builtin", "mine.safetensors")
    )
    assert after > before + 0.5
    case = observe(weave(5)[None], gaussian(0.7), margin=16)
    assert (
        "own"
        in case.restore(Path(), "--prior", "mine.safetensors", "--draws", 2, "--sweeps", 3)[
            "calibration"
        ]["references"]
    )

"""Calibrated intervals, and the tools that check and show them."""

import json
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from common import (
    ROOT,
    camera_shake,
    covered,
    gaussian,
    interval_score,
    observe,
    psnr,
    read_photo,
    read_result,
    standard_case,
    tessera,
)
from conftest import QUICK, photo, restore
from restorations import write_restoration
from safetensors.numpy import load_file
from skimage.metrics import structural_similarity


def test_intervals_cover_on_unseen_photographs(data):
    """The level holds over several images. A single small one can be ten points off."""
    motion = np.load(data / "kernels/levin4.npy")
    inside, scores = [], []
    for task, number in (
        ("blur", 2),
        ("motion", 6),
        ("inpaint", 7),
        ("upsample", 11),
        ("poisson", 12),
    ):
        case = standard_case(task, read_photo(data / f"photos/set12/{number:02}.png", 224), motion)
        result = case.restore(Path())
        inside.append(covered(result, case.truth).mean())
        below, above = result["mean"] - result["lower"], result["upper"] - result["mean"]
        assert min(below.min(), above.min()) > 0
        # An interval leans toward the truth.
        assert np.mean((above - below) * (case.truth - result["mean"])) > 0
        error = result["mean"] - case.truth
        constant = np.quantile(abs(error), 0.9)
        scores.append(
            interval_score(result["lower"], result["upper"], case.truth)
            / interval_score(-constant, constant, error)
        )
    assert np.mean(scores) < 0.85, scores
    assert 0.87 < np.mean(inside) < 0.93 and min(inside) > 0.78, inside


def test_intervals_cover_fine_texture_in_colour_under_heavy_blur(data):
    inside = []
    for number in (9, 10, 11, 12):
        grey = read_photo(data / f"photos/set12/{number:02}.png", 224)
        case = observe(grey * np.array([1, 0.85, 0.7])[:, None, None], gaussian(2), 0.05)
        inside.append(covered(case.restore(Path()), case.truth).mean())
    assert 0.875 < np.mean(inside) < 0.93, inside


def test_a_cycle_is_short_only_where_longer_gains_nothing():
    whole = observe(photo(160), gaussian(2), 0.05)
    options = ["--no-calibration", "--draws", 4]
    short, long = (whole.restore(Path(), *options, *more) for more in ([], ["--sweeps", 24]))
    assert short["sweeps"] == 12
    assert psnr(short["mean"], whole.truth) > psnr(long["mean"], whole.truth) - 0.1
    sparse = observe(photo(96), noise=0.05, lost=0.8)
    shaken = observe(photo(96), camera_shake(0, 27), 0.05)
    assert [case.restore(Path(), *options)["sweeps"] for case in (sparse, shaken)] == [16, 16]


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_the_error_networks_can_be_trained_again(mode):
    def losses(*arguments):
        log = subprocess.check_output(["train_errors", "cases", *arguments], text=True)
        return [float(line.split()[-1]) for line in log.splitlines()]

    Path("cases").mkdir()
    write_restoration(ROOT / "examples/eileen_collins.png", mode, 2, Path("cases/2.safetensors"))
    fresh = losses("120", "errors.safetensors")
    assert fresh[-1] < 0.97 * fresh[0]
    going_on = losses("1", "further.safetensors", "errors.safetensors")
    assert going_on[0] == pytest.approx(fresh[-1], rel=0.015)
    ours, shipped = (
        load_file(folder / "errors.safetensors") for folder in (Path(), ROOT / "models")
    )
    assert {name: ours[name].shape for name in ours} == {
        name: shipped[name].shape for name in shipped
    }


def test_holes_regions_and_the_users_own_references():
    for seed in range(3):
        tessera(
            "simulate",
            "--scene",
            "leaves",
            "--size",
            "256x256",
            "--seed",
            seed,
            "-o",
            f"{seed}.npy",
        )
    case = observe(np.load("0.npy")[None], gaussian(1), 0.02)
    case.observed[:, 30:94, 100:164] = np.nan
    labels = np.kron(np.arange(576).reshape(24, 24) * 3, np.ones((8, 8), "u2"))
    np.save("labels.npy", labels)
    result = case.restore(
        Path(), "--regions", "labels.npy", "--reference", "1.npy", "2.npy", "--keep-draws"
    )
    inside = covered(result, case.truth)
    assert 0.86 < inside.mean() < 0.94 and inside[:, 30:94, 100:164].mean() > 0.7
    assert result["flags"][0, 62, 132] == 5 and result["calibration"]["references"] == [
        "1.npy",
        "2.npy",
    ]
    table = np.genfromtxt("result.regions.csv", delimiter=",", names=True)
    np.testing.assert_array_equal(table["label"], np.arange(1, 576) * 3)

    def fluxes(image):
        return image.reshape(24, 8, 24, 8).sum((1, 3)).ravel()[1:]

    np.testing.assert_allclose(table["flux"], fluxes(result["mean"]), rtol=1e-4)
    np.testing.assert_allclose(
        table["std"], np.std([fluxes(draw) for draw in result["draws"]], 0, ddof=1), rtol=1e-2
    )
    assert (
        0.84
        < np.mean((table["lower"] <= fluxes(case.truth)) & (fluxes(case.truth) <= table["upper"]))
        < 0.96
    )


def test_a_thin_swath_is_calibrated_like_a_full_frame():
    case = observe(photo(), gaussian(1), 0.03, margin=8)
    swath = np.s_[:, 100:140]
    full = case.restore(Path(), "--draws", 4)
    case.observed[:, :96] = case.observed[:, 144:] = np.nan
    thin = case.restore(Path(), "--draws", 4)
    widths = [(result["upper"] - result["lower"])[swath].mean() for result in (thin, full)]
    assert widths[0] == pytest.approx(widths[1], rel=0.15)
    assert covered(thin, case.truth)[swath].mean() > 0.8


def test_evaluate_agrees_with_scikit_image():
    case = observe(photo(160), gaussian(1))
    result = case.restore(Path(), *QUICK)
    np.save("truth.npy", case.truth.astype("f4"))
    figures = json.loads(tessera("evaluate", "result.h5", "truth.npy", "--peak", 1))
    assert figures["psnr"] == pytest.approx(psnr(result["mean"], case.truth))
    assert figures["ssim"] == pytest.approx(
        structural_similarity(result["mean"][0], case.truth[0], data_range=1), abs=1e-5
    )
    assert figures["coverage"] == pytest.approx(covered(result, case.truth).mean(), abs=1e-3)
    assert figures["interval_score"] == pytest.approx(
        interval_score(result["lower"], result["upper"], case.truth), rel=1e-5
    )


def test_simulate_degrades_as_it_says_on_any_ranks():
    options = [
        "--size",
        "1100x90",
        "--psf",
        "gaussian:1",
        "--upsample",
        2,
        "--noise",
        0.02,
        "--lost",
        0.25,
    ]
    tessera("simulate", *options, "-o", "a.h5", "--truth", "truth.npy")
    tessera("simulate", *options, "-o", "b.h5", ranks=3)
    observed = read_result("a.h5")["image"]
    np.testing.assert_array_equal(observed, read_result("b.h5")["image"])
    noise = (
        observed[:, 4:-4, 4:-4]
        - observe(np.load("truth.npy")[None], gaussian(1), 0, binning=2, margin=8).observed
    )
    assert np.nanstd(noise) == pytest.approx(0.02, rel=0.03) and np.isnan(
        noise
    ).mean() == pytest.approx(0.25, abs=0.02)


def test_the_verdict_points_at_a_bad_fit():
    case = observe(photo(192), gaussian(2))
    case.observed[:, 90:100, 20:30] += 0.1 * (-1) ** np.add.outer(np.arange(10), np.arange(10))
    figures = case.restore(Path(), "--no-calibration", "--draws", 2)["diagnostics"]
    assert (
        figures["worst_chi_squared"] > 10
        and 20 <= figures["worst_x"] < 30
        and 90 <= figures["worst_y"] < 100
    )


def test_the_report_is_one_page_in_which_names_stay_text():
    name = "<img src=x onerror=alert(1)>"
    fits.writeto(f"{name}.fits", photo(64)[0], fits.Header({"OBJECT": "<script>alert(2)</script>"}))
    restore(f"{name}.fits", "--draws", 2, "--sweeps", 3, output=f"{name}.h5")
    tessera("report", f"{name}.h5", "-o", "page.html")
    tags, text = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = text.append
    parser.feed(Path("page.html").read_text())
    assert [tag for tag, _ in tags].count("script") == 1 and [tag for tag, _ in tags].count(
        "svg"
    ) == 4
    assert all(
        attributes["src"].startswith("data:image/") for tag, attributes in tags if tag == "img"
    )
    assert name in "".join(text) and "<script>alert(2)" in "".join(text)

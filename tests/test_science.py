"""Stars, cells, photons and odd inputs, with default settings."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
from astropy.io import fits
from common import covered, gaussian, observe, psnr, read_photo, read_result, tessera
from conftest import QUICK, photo, restore
from scipy.ndimage import gaussian_filter, maximum_filter
from scipy.signal import fftconvolve
from skimage.restoration import richardson_lucy

RAW = "--no-calibration"


def chi_squared(result, where=...):
    return np.nanmean(result["residual"][0][where] ** 2)


def star_field(psf, seed=0):
    """25 stars whose blurred peaks run from 5 to 10,000 times the noise, which is 1."""
    rng = np.random.default_rng(seed)
    scene = np.full((1, 224, 224), 10.0)
    places = [
        (48 + 32 * (i // 5) + rng.integers(-4, 5), 48 + 32 * (i % 5) + rng.integers(-4, 5))
        for i in range(25)
    ]
    fluxes = rng.permutation(np.geomspace(5, 1e4, 25)) / psf.max()
    for place, flux in zip(places, fluxes, strict=True):
        scene[0][place] += flux
    return observe(scene, psf, 1.0, seed=seed), np.array(places) - 32, fluxes


def test_stars_over_four_decades():
    psf = gaussian(1.5)
    case, places, fluxes = star_field(psf)
    np.save("psf.npy", psf)
    labels = np.zeros((160, 160), "u1")
    for number, (row, col) in enumerate(places, 1):
        labels[row - 6 : row + 7, col - 6 : col + 7] = number
    np.save("labels.npy", labels)
    result = restore(case.observed, "--psf", "psf.npy", "--regions", "labels.npy")
    mean = result["mean"][0] - 10
    shares = np.array([mean[r - 4 : r + 5, c - 4 : c + 5].sum() for r, c in places]) / fluxes
    bright = fluxes * psf.max() > 100
    inside = covered(result, case.truth)[0][tuple(places.T)].mean()
    print(
        f"bright {abs(shares[bright] - 1).max():.3f}, faint {np.median(shares[~bright]):.3f}, "
        f"chi2 {chi_squared(result):.2f}, ring {mean.min():.1f}, covered {inside:.2f}"
    )
    assert abs(shares[bright] - 1).max() < 0.03 and abs(np.median(shares[~bright]) - 1) < 0.15
    assert 0.8 < chi_squared(result) < 1.15
    assert mean.min() > -5
    assert inside >= 0.75
    assert result["calibration"]["allowance"] == 1.13

    # A star's flux is known better than its peak.
    lower, upper = result["regions"][:, -2:].T - 10 * 13**2
    covering = np.mean((lower <= fluxes) & (fluxes <= upper))
    brightest = fluxes.argmax()
    peak_width = (result["upper"] - result["lower"])[0][tuple(places[brightest])]
    print(f"fluxes covered {covering:.2f}, widths {np.round((upper - lower)[fluxes.argsort()])}")
    assert covering >= 0.8 and (upper - lower)[brightest] < peak_width


def test_bright_stars_gather_better_than_in_twice_the_cautious_sweeps():
    case, _, _ = star_field(gaussian(1.5), seed=1)
    job = [RAW, "--draws", 2, "--keep-draws"]
    usual, cautious = (case.restore(Path(), *job, *more) for more in ([], ["--cautious"]))
    is_empty = maximum_filter(case.truth, 19) == 10
    assert abs(usual["draws"][:, is_empty] - 10).max() < 5
    assert usual["sweeps"] < 0.55 * cautious["sweeps"]
    assert psnr(usual["mean"], case.truth) > psnr(cautious["mean"], case.truth) + 2


def test_draws_leave_no_false_points_on_a_flat_background():
    scene = np.full((1, 512, 512), 10.0)
    scene[:, :128] += 60
    case = observe(scene, gaussian(2.5), 1.0)
    draws = case.restore(Path(), RAW, "--draws", 4, "--keep-draws")["draws"]
    assert abs(draws[:, :, 128:] - 10).max() < 4


def test_a_glint_does_not_spoil_a_photograph():
    plain, psf = photo(160), gaussian(1)
    glinting = plain.copy()
    glinting[0, 40, 40] += 25 / psf.max()
    scores = []
    for scene in (plain, glinting):
        case = observe(scene, psf, 0.01)
        result = case.restore(Path(), RAW, "--draws", 3)
        scores.append(psnr(result["mean"][:, 24:], case.truth[:, 24:]))
    print("without and with a glint", scores)
    assert result["sweeps"] > 25 and scores[1] > scores[0] - 0.15


def test_another_model_sees_bright_stars_in_float32(data):
    case, _, _ = star_field(gaussian(1.5))
    result = case.restore(Path(), "--prior", data / "weights/ffdnet_gray.safetensors", *QUICK)
    assert result["precision"] == "float32"


def test_the_sdss_galaxy(data):
    name = data / "astro/ic3478rss_256.fits"
    result = restore(name, "--psf", data / "astro/psf_moffat_51.fits", RAW)
    image = fits.getdata(name)
    row, col = np.unravel_index(gaussian_filter(image, 5).argmax(), image.shape)
    aperture = np.hypot(*(np.indices(image.shape) - np.array([row, col])[:, None, None])) < 50
    share = result["mean"][0][aperture].sum() / image[aperture].sum()
    print(f"flux {share:.4f}, chi2 at the nucleus {result['chi_squared'][0, row, col]:.2f}")
    assert share == pytest.approx(1, abs=0.01) and result["chi_squared"][0, row, col] < 2


def test_the_microscopy_plane(data):
    result = restore(
        data / "micro/dapi_001.tif", "--plane", 20, "--psf", "widefield:1.45,461,130", RAW
    )
    level = gaussian_filter(result["mean"][0], 2)
    parts = [
        chi_squared(result, where)
        for where in (level > np.quantile(level, 0.75), level < np.quantile(level, 0.3))
    ]
    print("chi2 in nucleus and background", parts)
    assert min(parts) > 0.9 and max(parts) < 1.15


def test_the_landsat_scene(data):
    name = data / "geo/RGB.byte.tif"
    result = restore(name, "--psf", "gaussian:0.5", "--region", "0,100,300,200", *QUICK)
    with rasterio.open(name) as file:
        seen = file.read(masked=True)[:, 100:300, :300]
    assert np.isnan(result["mean"][:, 0, 0]).all() and np.isfinite(result["mean"][~seen.mask]).all()
    assert result["mean"][~seen.mask].mean() == pytest.approx(seen.mean(), rel=0.01)


def test_photons_beat_richardson_lucy(data):
    psf, gains = gaussian(1.5), []
    for number in (1, 3, 5, 9):
        case = observe(30 * read_photo(data / f"photos/set12/{number:02}.png", 256), psf, None)
        padded = np.pad(case.observed[0], 16, "symmetric")
        tries = (richardson_lucy(padded, psf, n, clip=False)[16:-16, 16:-16] for n in range(1, 12))
        best = max(psnr(image, case.truth, 30) for image in tries)
        gains.append(psnr(case.restore(Path(), RAW)["mean"], case.truth, 30) - best)
    print("gain over Richardson-Lucy", np.mean(gains))
    assert np.mean(gains) > 1.5


def test_one_photon_and_none():
    case = observe(photo(), gaussian(1.5), None)
    case.observed[:, :16, :16] = 0
    mean = case.restore(Path(), RAW)["mean"]
    assert mean.min() >= 0 and mean.mean() == pytest.approx(case.observed.mean(), rel=0.07)
    assert psnr(mean, case.truth) > 15
    dark = restore(np.zeros((40, 40)), "--gain", 1, "--psf", "gaussian:1.5", "--draws", 2)
    assert (
        dark["lower"].min() >= 0 and dark["mean"].max() < 0.2 and np.isfinite(dark["upper"]).all()
    )


@pytest.mark.parametrize(
    ("psf", "noise", "lost", "tolerance"),
    [(2, 0.05, 0, 0.05), (1, 0.01, 0.03, 0.05), (0, 0.02, 0, 0.15), (0, 0.04, 0.8, 0.15)],
)
def test_the_noise_is_estimated(psf, noise, lost, tolerance):
    case = observe(photo(), gaussian(psf) if psf else None, noise, lost, margin=8)
    estimate = restore(case.observed, "--prior", "gaussian", "--draws", 1, "--burn-in", 0)[
        "noise_estimate"
    ]
    assert estimate["deviation"][0] == pytest.approx(noise, rel=tolerance) and estimate["law"][
        "slope"
    ] == [0]


def test_clipping_does_not_hide_the_noise():
    clipped = observe(255 * photo() - 20, gaussian(1.5), 3, margin=8).observed.round().clip(0)
    estimate = restore(clipped, "--prior", "gaussian", "--draws", 1)["noise_estimate"]
    assert estimate["deviation"][0] == pytest.approx(3, rel=0.05)


def test_the_gain_is_estimated_or_taken_from_the_header():
    counts = observe(20 + 400 * photo(), gaussian(2), None, margin=8).observed[0] / 2.5
    law = restore(counts + 100, *QUICK)["noise_estimate"]["law"]
    assert 1 / law["slope"][0] == pytest.approx(2.5, rel=0.15)
    assert law["knee"][0] - law["floor"][0] / law["slope"][0] == pytest.approx(100, abs=10)
    fits.writeto("in.fits", counts.clip(max=150), fits.Header({"GAIN": 2.5, "SATURATE": 150}))
    result = restore("in.fits", *QUICK)
    assert "GAIN card" in result["log"] and "SATURATE card" in result["log"]
    assert result["noise_estimate"]["law"]["slope"] == [0.4]


def test_a_saturated_star_keeps_its_peak():
    rows, cols = np.indices((1, 128, 128))[1:] - 64
    case = observe(200 * np.exp(-(rows**2 + cols**2) / 8), gaussian(2), 1.0)
    case.observed = case.observed.clip(max=50)
    result = case.restore(Path(), "--saturation", 50, RAW)
    np.testing.assert_array_equal(result["flags"] == 2, case.observed == 50)
    assert result["mean"].sum() == pytest.approx(case.truth.sum(), rel=0.1)
    assert (
        result["mean"][0, 32, 32] > 1.5 * 50
    )  # Filling in the clipped top would leave it below 50.


def test_the_interval_of_a_saturated_star_reaches_its_flux():
    psf, scene = gaussian(1.5), np.zeros((1, 128, 128))
    fluxes = 1000 / psf.max() * np.array([0.5, 2, 6, 40])
    scene[0, 48:81:32, 48:81:32] = fluxes.reshape(2, 2)
    np.save("labels.npy", np.kron([[1, 2], [3, 4]], np.ones((32, 32), "u1")))
    case = observe(scene, psf, 1.0, binning=2)
    case.observed = case.observed.clip(max=1000)
    options = ["--saturation", 1000, "--regions", "labels.npy", "--draws", 2, "--sweeps", 6]
    flux, _, lower, upper = case.restore(Path(), *options)["regions"][:, -4:].T
    assert flux[-1] < fluxes[-1] / 2 and (upper[1:] > fluxes[1:]).all()

    # The interval reaches further up by what the brightest point with as many full pixels loses.
    shares = np.sort(observe(scene * (scene == scene.max()), psf, 0, binning=2).observed, None)[
        ::-1
    ]
    full = (case.observed == 1000).reshape(2, 16, 2, 16).sum((1, 3)).ravel()
    hidden = [4 * (1000 * shares[:count] / shares[count] - 1000).sum() for count in full]
    np.testing.assert_allclose((upper - flux) - (flux - lower), hidden, rtol=0.01, atol=1)


def test_cosmic_rays_are_ignored():
    case = observe(photo(160), gaussian(1.5))
    clean = psnr(case.restore(Path(), RAW)["mean"], case.truth)
    case.observed[np.random.default_rng(1).random(case.observed.shape) < 0.01] += 2
    assert psnr(case.restore(Path(), "--outliers", RAW)["mean"], case.truth) > clean - 1


def test_hot_pixels_and_tracks_among_stars_do_not_become_stars():
    psf = gaussian(1.5)
    case, places, fluxes = star_field(psf)
    hit = np.zeros((160, 160), bool)
    hit[32, 32] = hit[64, 60:68] = hit[range(92, 99), range(92, 99)] = True
    case.observed[0, hit] += np.geomspace(100, 3e4, hit.sum())
    result = case.restore(Path(), "--outliers", "--draws", 2, "--tile", 64, RAW, ranks=2)
    np.testing.assert_array_equal(result["flags"][0], hit)
    mean = result["mean"][0] - 10
    assert abs(mean[hit]).max() < 3
    row, col = places[fluxes.argmax()]
    assert mean[row - 4 : row + 5, col - 4 : col + 5].sum() == pytest.approx(fluxes.max(), rel=0.03)


def test_a_grid_of_psfs_and_one_for_each_band():
    scene = photo(160)
    psfs = np.stack([np.pad(gaussian(0.5), 6), gaussian(2)])
    share = np.clip((np.arange(160) - 32 + 0.5) / 48 - 0.5, 0, 1)
    varying = sum(
        fftconvolve(scene * part, psf[None], "same")
        for part, psf in zip((1 - share, share), psfs, strict=True)
    )
    np.save("psfs.npy", psfs)
    result = restore(
        observe(varying, noise=0.01).observed,
        "--psf",
        "psfs.npy",
        "--psf-grid",
        "2,1",
        "--noise",
        0.01,
        "--draws",
        2,
        RAW,
    )
    truth = scene[:, 32:-32, 32:-32]
    assert (
        chi_squared(result) < 1.15
        and psnr(result["mean"], truth) > psnr(varying[:, 32:-32, 32:-32], truth) + 2
    )
    bands = np.concatenate([observe(scene, psf, 0.01).observed for psf in psfs])
    result = restore(bands, "--psf", "psfs.npy", "--noise", 0.01, "--draws", 2, RAW)
    assert np.mean(result["residual"] ** 2, (1, 2)).max() < 1.15


def test_a_region_takes_the_psfs_of_its_own_place():
    np.save("psfs.npy", [np.pad(gaussian(0.5), 6), gaussian(2)])
    image = np.tile(observe(photo(88), gaussian(2), 0.01).observed, 16)
    options = ["--psf", "psfs.npy", "--psf-grid", "2,1", "--noise", 0.01]
    options += ["--prior", "gaussian:100", "--method", "admm", "--sweeps", 30]
    whole = restore(image, *options)["mean"]
    part = restore(image, *options, "--region", "340,0,40,24", "--tile", 32, ranks=3)["mean"]
    np.testing.assert_allclose(part, whole[..., 340:380], atol=0.01)


@pytest.mark.parametrize(
    ("side", "settings", "least_psnr"),
    [
        (128, {"psf": gaussian(1), "noise": 0}, 32),
        (128, {"noise": 0.4}, 19),
        (160, {"psf": gaussian(1), "noise": 0.01, "binning": 4}, 23),
    ],
    ids=["no noise", "heavy noise", "four times"],
)
def test_extreme_cases(side, settings, least_psnr):
    case = observe(photo(side), **settings)
    result = case.restore(Path(), "--draws", 4)
    assert (
        psnr(result["mean"], case.truth) > least_psnr and covered(result, case.truth).mean() > 0.6
    )


def test_a_psf_wider_than_the_image():
    """The pixels of so small an image err together, so coverage takes several."""
    inside = []
    for corner in (28, 88, 148):
        case = observe(photo()[:, corner : corner + 80, corner : corner + 80], gaussian(4), 0.01)
        result = case.restore(Path(), "--draws", 4)
        assert psnr(result["mean"], case.truth) > 17
        inside.append(covered(result, case.truth).mean())
    assert np.mean(inside) > 0.7, inside


@pytest.mark.parametrize("shape", [(33, 47), (1, 64), (5, 20, 21)])
def test_constant_images_of_odd_shapes(shape):
    result = restore(
        np.full(shape, 7.0), "--noise", 0, "--draws", 2, "--sweeps", 6, "--tile", 16, ranks=2
    )
    for name in ("mean", "lower", "upper"):
        np.testing.assert_allclose(result[name], 7, atol=0.05)


def test_borders_and_steps_are_no_worse_than_the_interior():
    ramp = np.linspace(0, 1, 96) * np.ones((1, 96, 1))
    case = observe(ramp, gaussian(2), 0.01, margin=16)
    result = case.restore(Path(), "--tile", 32)
    error, width = abs(result["mean"] - case.truth)[0], (result["upper"] - result["lower"])[0]
    assert error[:, [0, -1]].mean() < 0.015 and width[:, [0, -1]].mean() > width[:, 20:44].mean()
    step = observe(np.repeat([0.1, 0.9], 64) * np.ones((1, 128, 1)), noise=0.02)
    split, whole = (step.restore(Path(), "--tile", tile, RAW) for tile in (32, 64))
    for name in ("mean", "std"):
        assert abs((split[name] - whole[name])[0].mean(0)).max() < 0.002


def test_few_photons_restore_bright_blobs_as_well_as_their_true_variances_do():
    scene = np.full((1, 160, 160), 2.0)
    for number, flux in enumerate(np.geomspace(3e3, 3e4, 9)):
        row, col = 48 + 32 * np.array(divmod(number, 3))
        scene[0, row - 6 : row + 7, col - 6 : col + 7] += flux * gaussian(1.5)
    case = observe(scene, gaussian(1.5), None)
    np.save("true.npy", np.sqrt(observe(scene, gaussian(1.5), 0).observed))
    counted, told = (
        restore(case.observed, "--psf", "gaussian:1.5", *noise, RAW, "--draws", 4)["mean"]
        for noise in (["--gain", 1], ["--noise", "true.npy"])
    )
    print(f"{np.std(counted - case.truth):.2f} against {np.std(told - case.truth):.2f}")
    assert np.std(counted - case.truth) < 1.25 * np.std(told - case.truth)


@pytest.mark.parametrize("options", [["--draws", 2], ["--method", "admm"]], ids=["cycles", "admm"])
def test_stars_and_sky_keep_the_photons_that_were_counted(options):
    """In a square that holds all of a star's light, the count is the best estimate of its flux."""
    scene = np.full((1, 224, 224), 2.0)
    scene[0, 48:192:32, 48:192:32] += np.geomspace(500, 5e4, 25).reshape(5, 5)
    case = observe(scene, gaussian(1.5), None)
    gained = case.restore(Path(), RAW, "--tile", 96, *options)["mean"] - case.observed
    by_star, counted = (
        image.reshape(5, 32, 5, 32)[:, 8:25, :, 8:25].sum((1, 3))
        for image in (gained, case.observed)
    )
    is_sky = maximum_filter(case.truth, (1, 17, 17)) == 2
    print("stars", np.mean(by_star / counted**0.5), "sky", gained[is_sky].mean())
    assert abs(np.mean(by_star / counted**0.5)) < 0.3
    assert abs(gained[is_sky].mean()) < 0.02


def test_a_stars_interval_allows_for_its_own_photons():
    scene = np.full((1, 160, 160), 2.0)
    fluxes = np.geomspace(1e3, 5e4, 9)
    scene[0, 48:128:32, 48:128:32] += fluxes.reshape(3, 3)
    np.save("labels.npy", np.kron(np.arange(1, 10).reshape(3, 3), np.pad(np.ones((16, 16)), 8)))
    result = observe(scene, gaussian(1.5), None).restore(
        Path(), "--regions", "labels.npy", "--draws", 2
    )
    lower, upper = result["regions"][:, -2:].T
    deviations = (upper - lower) / 2 / fluxes**0.5
    assert deviations.min() > 1.55 and np.median(deviations) < 2.5, deviations


def test_nonnegative_and_a_map_of_rho():
    image = 20 * photo(128)[0, :32] + np.random.default_rng(0).normal(-8, 1, (32, 128))
    assert restore(image, "--nonnegative", *QUICK)["lower"].min() >= 0
    np.save("rho.npy", np.repeat([1.04, 4], 64) * np.ones((32, 1)))
    options = ["--noise", 1, *QUICK]
    mapped = restore(image, "--rho", "rho.npy", *options)
    change = abs(mapped["mean"] - restore(image, *options)["mean"])
    assert change[..., :32].mean() < 0.1 * change[..., 64:].mean()


@pytest.mark.parametrize("seed", range(4))
def test_an_interval_that_reaches_the_bound_includes_it(seed):
    """The way to the sampler's units and back rounds up for some images, and down for others."""
    sky = np.random.default_rng(seed).normal(0, 1, (40, 40))
    sky[20, 20] += 20
    options = ["--psf", "gaussian:1", "--noise", 1, "--nonnegative", "--keep-draws", "--draws", 2]
    np.save("labels.npy", np.arange(1600).reshape(40, 40) % 200)
    result = restore(sky, *options, "--sweeps", 4, "--level", 0.99, "--regions", "labels.npy", RAW)
    assert result["regions"][:, -2].min() == 0
    assert result["draws"].min() == 0
    assert np.mean(result["lower"] == 0) > 0.5


def test_injected_sources_come_back():
    tessera(
        "simulate",
        "--scene",
        "cells",
        "--size",
        "128x128",
        "--psf",
        "gaussian:1.2",
        "--noise",
        0.01,
        "-o",
        "in.h5",
    )
    tessera(
        "inject",
        "in.h5",
        "--psf",
        "gaussian:1.2",
        "--sources",
        9,
        "--flux",
        "3,100",
        "--draws",
        4,
        "-o",
        "out.h5",
        ranks=2,
    )
    table = np.genfromtxt("out.sources.csv", delimiter=",", names=True)
    np.testing.assert_allclose(table["recovered"], np.geomspace(3, 100, 9), rtol=0.1)
    assert (maximum_filter(read_result("out.h5")["mean"][0], 5) > 1).any()

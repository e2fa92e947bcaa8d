"""Each sampler against an answer that is known by other means."""

import os
from pathlib import Path

import arviz
import numpy as np
import pytest
import xarray
from common import Case, gaussian, observe
from conftest import photo, restore
from scipy.optimize import minimize
from scipy.signal import convolve2d

# TESSERA_DRAWS=20000 makes the full check; the bounds follow the number of draws.
DRAWS = int(os.environ.get("TESSERA_DRAWS", 1500))
PSF = np.array([[0, 1, 0], [2, 6, 1], [0, 1, 1]]) / 12
SIDE, NOISE, WEIGHT = 8, 0.05, 200


class Dense:
    """The model as matrices. The unknown has a margin of one pixel, which is the PSF's reach."""

    def __init__(self):
        self.case = observe(photo(SIDE + 4), PSF, NOISE, lost=0.1, margin=2)
        seen = np.isfinite(self.case.observed.ravel())
        basis = np.eye((SIDE + 2) ** 2).reshape(-1, SIDE + 2, SIDE + 2)
        self.h = np.array([convolve2d(image, PSF, "valid").ravel() for image in basis]).T[seen]
        self.y = self.case.observed.ravel()[seen]
        steps = [np.diff(basis, axis=axis, append=basis.take([-1], axis)) for axis in (1, 2)]
        self.gradient = np.concatenate([step.reshape(len(basis), -1).T for step in steps])
        self.laplacian = self.gradient.T @ self.gradient

    def frame(self, x):
        return x.reshape(SIDE + 2, SIDE + 2)[1:-1, 1:-1]

    def posterior(self, weight=WEIGHT, rho=0):
        """With rho, that of z when it is split from x."""
        precision = np.linalg.inv(NOISE**2 * np.eye(len(self.y)) + rho**2 * self.h @ self.h.T)
        covariance = np.linalg.inv(self.h.T @ precision @ self.h + weight * self.laplacian)
        return self.frame(covariance @ self.h.T @ precision @ self.y), self.frame(
            np.diag(covariance) ** 0.5
        )

    def restore(self, *options):
        return self.case.restore(Path(), *options)


@pytest.fixture(scope="module")
def dense():
    return Dense()


def errors(result, mean, deviation):
    return (result["mean"][0] - mean) / deviation, result["std"][0] / deviation - 1


@pytest.mark.parametrize("method", ["sgs", "spa", "pnp-sgs", "ula", "mala", "myula"])
def test_each_chain_on_its_defaults_matches_the_gaussian_posterior(dense, method):
    result = dense.restore("--prior", f"gaussian:{WEIGHT}", "--method", method, "--draws", DRAWS)
    shift, stretch = errors(result, *dense.posterior())
    slack = np.sqrt(20_000 / DRAWS)
    print(
        f"{method}: mean within {abs(shift).max():.3f}, deviation within {abs(stretch).max():.3f}"
    )
    assert abs(shift).max() < 0.15 * slack and abs(stretch).max() < 0.1 * slack
    assert abs(stretch.mean()) < 0.05


def test_pnp_sgs_with_an_exact_denoiser_matches_the_split_posterior(dense):
    options = ["--prior", f"gaussian:{WEIGHT}", "--method", "pnp-sgs", "--rho", 0.06, "--thin", 1]
    result = dense.restore(*options, "--reverse-steps", 16, "--draws", 3000)
    shift, stretch = errors(result, *dense.posterior(rho=0.06))
    error = 1 / np.sqrt(result["diagnostics"]["effective_draws"])
    assert error < 0.05 and abs(shift).max() < 4.5 * error and abs(stretch).max() < 4 * error
    assert abs(stretch.mean()) < 0.02
    assert (
        errors(result, *dense.posterior())[1].mean() > 0.05
    )  # So the test can tell the two apart.


def test_the_bias_of_splitting_falls_with_rho_as_the_theory_says(dense):
    biases = []
    for rho in (0.14, 0.07, 0.035):
        result = dense.restore("--prior", f"gaussian:{WEIGHT}", "--rho", rho, "--draws", 1500)
        assert abs(errors(result, *dense.posterior(1 / (1 / WEIGHT + rho**2)))[1].mean()) < 0.02
        biases.append(errors(result, *dense.posterior())[1].mean())
    assert biases[0] > 2 * biases[1] > 4 * biases[2]


def test_over_relaxation_beats_the_monte_carlo_error_of_plain_gibbs(dense):
    rho, draws = 0.015, 200
    weight = 1 / (1 / WEIGHT + rho**2)
    data = dense.h.T @ dense.h / NOISE**2
    # A plain sweep multiplies the distance of x from its mean by this, and a draw takes two.
    sweep = np.linalg.solve(rho**2 * data + dense.laplacian, weight / WEIGHT * dense.laplacian)
    one, step = np.eye(len(sweep)), sweep @ sweep
    covariance = np.linalg.inv(data + weight * dense.laplacian)
    plain = dense.frame(np.diag(np.linalg.solve(one - step, (one + step) @ covariance))) / draws
    options = ["--prior", f"gaussian:{WEIGHT}", "--rho", rho, "--draws", draws, "--chains", 4]
    error = dense.restore(*options)["mean"][0] - dense.posterior(weight)[0]
    print("gain", plain.mean() / 4 / np.mean(error**2))
    assert np.mean(error**2) < plain.mean() / 4 / 3


def test_cycles_find_the_gaussian_mean(dense):
    result = dense.restore("--prior", f"gaussian:{WEIGHT}", "--method", "cycles", "--draws", 200)
    shift, stretch = errors(result, *dense.posterior())
    assert np.sqrt(np.mean(shift**2)) < 0.35 and -0.6 < stretch.mean() < 0


def test_sgs_agrees_with_mala_under_total_variation(dense):
    sgs, mala = (
        dense.restore("--prior", "tv:20", "--method", method, "--draws", DRAWS)
        for method in ("sgs", "mala")
    )
    shift, stretch = errors(sgs, mala["mean"][0], mala["std"][0])
    assert np.sqrt(np.mean(shift**2)) < 0.2 and abs(stretch.mean()) < 0.07


def test_admm_finds_the_minimum(dense):
    def energy(x):
        steps = (dense.gradient @ x).reshape(2, -1)
        length = np.sqrt((steps**2).sum(0) + 1e-10)
        miss = (dense.h @ x - dense.y) / NOISE
        slope = dense.h.T @ miss / NOISE + 5 * dense.gradient.T @ (steps / length).ravel()
        return miss @ miss / 2 + 5 * length.sum(), slope

    best = minimize(energy, np.zeros((SIDE + 2) ** 2), jac=True, method="BFGS").x
    result = dense.restore("--prior", "tv:5", "--method", "admm")
    np.testing.assert_allclose(result["mean"][0], dense.frame(best), atol=3e-3)
    assert "std" not in result


def test_a_poisson_chain_matches_the_gamma_posterior():
    counts = np.tile([0.0, 1, 4, 12], (16, 4))
    result = Case(counts, counts, None, None, 1).restore(
        Path(), "--prior", "gaussian:1e-4", "--draws", 600, "--thin", 4
    )
    for count in (0, 1, 4, 12):
        assert result["mean"][0][counts == count].mean() == pytest.approx(count + 1, rel=0.12)


@pytest.mark.parametrize(
    ("noise", "flux", "options"),
    [
        (1, 1e6, "--prior tv --nonnegative"),
        (1, 1e4, "--prior tv --nonnegative --method spa --burn-in 200"),
        (1, 1e4, "--prior gaussian --nonnegative --tile 16"),
        (None, 1e5, "--prior tv"),
    ],
)
def test_a_bound_gathers_stars_and_adds_little_to_their_ground(noise, flux, options):
    """The prior is nearly flat here. With it, the exact posterior lifts the ground by about one
    deviation, or one photon."""
    scene = np.zeros((1, 44, 44))
    scene[0, [14, 22, 29], [15, 28, 17]] = flux * np.array([1, 0.5, 0.2])
    case = observe(scene, gaussian(1), noise, margin=6)
    mean = case.restore(Path(), *options.split(), "--draws", 30)["mean"]
    stars = case.truth > 0
    np.testing.assert_allclose(mean[stars], case.truth[stars], rtol=0.04)
    assert 0.3 < np.median(mean) < 1.5


def test_myula_keeps_a_dark_ground_near_the_bound():
    scene = np.pad(np.full((1, 8, 8), 500.0), [(0, 0), (18, 18), (18, 18)])
    case = observe(scene, gaussian(1), 1, margin=6)
    result = case.restore(Path(), "--prior", "tv", "--nonnegative", "--method", "myula")
    assert np.median(result["mean"]) < 2


def test_diagnostics_agree_with_arviz():
    result = restore(photo(16), "--noise", 0.05, "--prior", "tv", "--chains", 3, "--draws", 101)
    traces = xarray.open_datatree("out.trace.nc", engine="h5netcdf")
    assert dict(traces.posterior.sizes) == {"chain": 3, "draw": 101}
    for key, function in (("ess", arviz.ess), ("r_hat", arviz.rhat)):
        for name, value in result["diagnostics"][key].items():
            assert value == pytest.approx(float(function(traces)[name]), rel=1e-3), (key, name)

"""Huber's loss, against least squares and against its own definition."""

import modeweave as mw
import numpy as np
import pytest
from helpers import flights, full, random_dense, random_factors, skewed_counts, sparse
from scipy.optimize import least_squares, minimize
from scipy.special import huber


def corrupted(seed, share=0.05, size=30.0):
    rng = np.random.default_rng(seed)
    truth = full(np.ones(3), random_factors((25, 20, 15), 3, seed))
    wild = rng.random(truth.shape) < share
    noise = 0.1 * rng.standard_normal(truth.shape)
    return truth, truth + noise + wild * size * rng.standard_normal(truth.shape), wild


def error_of(model, truth):
    return np.linalg.norm(full(*model) - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("missing", ["zero", "unknown"])
@pytest.mark.parametrize("size", [30, 1e6])
def test_outliers_that_ruin_least_squares_hardly_matter(seed, missing, size):
    truth, seen, _ = corrupted(seed, size=size)
    if missing == "unknown":
        seen[np.random.default_rng(99).random(seen.shape) < 0.4] = np.nan
    model = mw.cp(seen, 3, loss="huber", missing=missing, seed=seed)
    assert error_of(model, truth) < 0.03 < 0.3 < error_of(mw.cp(seen, 3, missing=missing), truth)
    assert 0.12 < model.huber_delta < 0.18


def test_clean_data_loses_little():
    truth, seen, _ = corrupted(0, share=0)
    robust = mw.cp(seen, 3, loss="huber")
    assert error_of(robust, truth) < 1.1 * error_of(mw.cp(seen, 3, init=robust), truth)
    assert robust.huber_delta == pytest.approx(0.1345, rel=0.05)


def test_scores_count_in_deviations_of_the_noise_without_the_outliers():
    truth, seen, wild = corrupted(1)
    surprise = mw.cp(seen, 3, loss="huber").score(seen)["surprise"].to_numpy().reshape(seen.shape)
    assert surprise[~wild].max() < 5 < surprise[abs(seen - truth) > 1].min()


def test_a_sparse_tensors_zeros_count_as_an_arrays_do():
    dense, options = random_dense((9, 8, 7), 0.6), {"loss": "huber", "tol": 0, "max_iters": 5}
    np.testing.assert_allclose(
        full(*mw.cp(sparse(dense), 2, **options)), full(*mw.cp(dense, 2, **options)), atol=1e-9
    )


def test_projection_minimises_the_loss_as_scipy_does():
    model = mw.cp(corrupted(2)[1], 3, loss="huber", huber_delta=0.2)
    new = corrupted(2, share=0.2)[1][:2]
    basis = np.einsum("r,jr,kr->jkr", model.weights, *model.factors[1:]).reshape(-1, 3)
    for row, cells in zip(model.project(new, 0), new, strict=True):
        found = least_squares(
            lambda a, y=cells: basis @ a - y.ravel(),
            np.zeros(3),
            loss="huber",
            f_scale=0.2,
            ftol=1e-14,
            max_nfev=10_000,
        )
        np.testing.assert_allclose(row, found.x, atol=1e-5)


def test_the_rank_is_found_through_outliers():
    assert mw.choose_rank(corrupted(3)[1], range(1, 6), loss="huber", seeds=2).best == 3


def test_the_command_line_fits_saves_and_says_where_outliers_begin(cli):
    mw.write(sparse(corrupted(4)[1]), "x.tns")
    flags = ["cp", "x.tns", "--rank", 3, "--loss", "huber", "--out", "m.npz"]
    assert cli.json(*flags)["huber_delta"] == mw.load("m.npz").huber_delta < 0.2
    assert cli.json(*flags, "--huber-delta", 2)["huber_delta"] == 2


@pytest.mark.parametrize(
    ("x", "options", "error", "cause"),
    [
        (np.ones((3, 3)), {"huber_delta": 0}, ValueError, "huber_delta is 0"),
        (np.ones((3, 3)), {"loss": "gaussian", "huber_delta": 1}, ValueError, "takes no huber_d"),
        (np.eye(9), {}, ValueError, "most values are zero.*give huber_delta"),
        (skewed_counts((10**6,) * 3, 50), {}, MemoryError, "unless missing='unknown'"),
    ],
)
def test_what_cannot_be_fitted_is_refused(x, options, error, cause):
    with pytest.raises(error, match=cause):
        mw.cp(x, 1, **{"loss": "huber"} | options)


@pytest.fixture(scope="module")
def routes():
    """Most carriers never fly to most places, so many rows' equations are nearly singular."""
    rows = flights()
    x = mw.from_frame(rows[rows.time < "2013-02-10"], ["carrier", "dest", "time:1d"])
    coords, values = x.to_coo()

    def split(numbers):
        return np.split(numbers.reshape(-1, 6), np.cumsum(x.shape[:-1]))

    def loss_and_gradient(numbers):
        a, b, c = (factor[own] for factor, own in zip(split(numbers), coords.T, strict=True))
        errors = (a * b * c).sum(1) - values
        gradient, slopes = np.zeros_like(numbers), errors.clip(-0.5, 0.5)[:, None]
        for part, own, others in zip(split(gradient), coords.T, (b * c, a * c, a * b), strict=True):
            np.add.at(part, own, slopes * others)
        return huber(0.5, errors).sum(), gradient

    def loss_of(**options):
        plain = {"missing": "unknown", "reg": 0, "validation": 0}
        model = mw.cp(x, 6, loss="huber", huber_delta=0.5, **plain, **options)
        return huber(0.5, model.predict(coords) - values).sum()

    start = np.random.default_rng(0).random(6 * sum(x.shape))
    best = minimize(
        loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 1000}
    )
    return loss_of, best.fun, split(best.x)


@pytest.mark.filterwarnings("ignore")
def test_with_gaps_and_no_prior_it_reaches_the_loss_of_l_bfgs(routes):
    loss_of, least, _ = routes
    assert np.median([loss_of(seed=seed) for seed in range(3)]) < 1.01 * least


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("iterations", [2, 3, 10, 100])
def test_extrapolation_does_not_ruin_a_good_start(routes, iterations):
    loss_of, least, factors = routes
    assert loss_of(init=factors, max_iters=iterations) < 1.001 * least

"""CP with missing="unknown"."""

import modeweave as mw
import numpy as np
import pytest
from helpers import flights, full, random_factors


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("draw", ["standard_normal", "random"])
@pytest.mark.parametrize("seed", range(3))
def test_the_defaults_complete_a_planted_tensor_from_one_cell_in_a_hundred(draw, seed):
    rng, shape = np.random.default_rng(seed), (200, 200, 200)
    truth = full(np.ones(5), [getattr(rng, draw)((size, 5)) for size in shape])
    cells = np.column_stack(np.unravel_index(rng.choice(truth.size, 100_000, replace=False), shape))
    seen, held_out = cells[:80_000], cells[80_000:]
    model = mw.cp(mw.SparseTensor(seen, truth[tuple(seen.T)], shape), 5, missing="unknown")
    assert rms(model.predict(held_out) - truth[tuple(held_out.T)]) < 0.01 * rms(
        truth[tuple(held_out.T)]
    )


def delay_errors(modes):
    """The held-out RMSE of a rank-8 model with default options, and that of the mean."""
    x = mw.from_frame(flights().dropna(subset="arr_delay"), modes, "arr_delay", duplicates="mean")
    coords, values = x.to_coo()
    held = np.random.default_rng(0).random(x.nnz) < 0.2
    model = mw.cp(mw.SparseTensor(coords[~held], values[~held], x.shape), 8, missing="unknown")
    return rms(model.predict(coords[held]) - values[held]), rms(values[~held].mean() - values[held])


def test_the_defaults_predict_delays_by_origin_hour_and_day():
    assert delay_errors(["origin", "time:hour", "time:1d"])[0] < 14.5


def test_the_defaults_beat_the_mean_on_noisy_delays():
    ours, of_the_mean = delay_errors(["carrier", "dest", "time:1d"])
    assert ours < 0.9 * of_the_mean


@pytest.mark.parametrize("nonnegative", [False, True])
def test_nan_masked_and_absent_cells_are_all_unknown(nonnegative, simd):
    truth = full(np.ones(2), [abs(factor) for factor in random_factors((20, 15, 12), 2)])
    seen = np.random.default_rng(0).random(truth.shape) < 0.5
    for x in (
        np.where(seen, truth, np.nan),
        np.ma.array(np.where(seen, truth, 99), mask=~seen),
        mw.SparseTensor(np.argwhere(seen), truth[seen], truth.shape),
    ):
        model = mw.cp(x, 2, missing="unknown", nonnegative=nonnegative)
        errors = full(*model) - truth
        assert rms(errors) < 0.01 * rms(truth)
        assert model.fit == pytest.approx(1 - rms(errors[seen]) / rms(truth[seen]))


def test_a_stored_zero_is_an_observation():
    cells = np.argwhere(np.ones((30, 30)))[1:]
    x = mw.SparseTensor(cells, np.where(cells[:, 0] == 0, 0.0, 5.0))
    predicted = mw.cp(x, 1, missing="unknown").predict([[0, 0], [1, 1]])
    np.testing.assert_allclose(predicted, [0, 5], atol=0.01)


@pytest.mark.parametrize("traversal", ["lexicographic", "tiled"])
def test_a_row_with_no_observation_gets_the_typical_row(traversal):
    cells = np.argwhere(np.ones((40, 6, 6)))
    x = mw.SparseTensor(cells, np.full(len(cells), 3.0), (9000, 7, 6), traversal=traversal)
    model = mw.cp(x, 1, missing="unknown")
    assert all(np.isfinite(factor).all() for factor in model.factors)
    np.testing.assert_allclose(model.predict([[8000, 0, 0]]), 3, rtol=0.05)


def test_a_rank_that_is_too_high_does_not_fit_noise():
    rng = np.random.default_rng(0)
    truth = full(np.ones(2), random_factors((30, 30, 30), 2))
    noisy = truth + rng.standard_normal(truth.shape)
    model = mw.cp(np.where(rng.random(truth.shape) < 0.2, noisy, np.nan), 15, missing="unknown")
    assert rms(full(*model) - truth) < 0.3
    assert model.stop_reason != "max_iters"


def test_a_tensor_with_nothing_observed_is_refused():
    with pytest.raises(ValueError, match="no cell is observed"):
        mw.cp(np.full((3, 3), np.nan), 1, missing="unknown")

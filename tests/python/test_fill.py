"""`fill`, against planted arrays and the baselines that a user would try."""

from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
from helpers import full, random_factors


def rmse(filled, truth, gaps):
    return np.sqrt(np.mean((filled - truth)[gaps] ** 2))


def traffic(seed):
    """Counts at 12 places, on 20 days, in 24 hours."""
    rng = np.random.default_rng(seed)
    peaks = np.exp(-(((np.arange(24)[:, None] - [8, 13, 18]) / 2) ** 2))
    return 1.0 * rng.poisson(2 + full([60] * 3, [rng.random((12, 3)), rng.random((20, 3)), peaks]))


@pytest.mark.parametrize("shape", [(30, 25), (12, 10, 14), (7, 8, 6, 5)])
@pytest.mark.parametrize("scale", [1, 1e200])
def test_a_low_rank_array_is_recovered_and_its_known_cells_are_kept(shape, scale):
    truth = full([1, 1], random_factors(shape, 2))
    gaps = np.random.default_rng(0).random(shape) < 0.3
    filled = mw.fill(np.where(gaps, np.nan, scale * truth))
    assert rmse(filled / scale, truth, gaps) < 0.01 * truth.std()
    np.testing.assert_array_equal(filled[~gaps], scale * truth[~gaps])


def test_an_array_of_low_tubal_rank_finds_its_axis():
    rng = np.random.default_rng(0)
    truth = mw.tubal.product(rng.standard_normal((16, 1, 12)), rng.standard_normal((1, 16, 12)))
    truth, gaps = np.moveaxis(truth, 2, 0), rng.random((12, 16, 16)) < 0.3
    filled, info = mw.fill(np.where(gaps, np.nan, truth), return_info=True)
    assert rmse(filled, truth, gaps) < 0.01 * truth.std()
    assert info.method == "100% tubal (FFT) along axis 0"


@pytest.mark.parametrize("pattern", [(12, 20, 24), (12, 20, 1), (1, 20, 6)])
def test_it_beats_plain_baselines_and_foresees_its_error(pattern):
    truth = traffic(0)
    draws = np.random.default_rng(1).random(pattern).repeat(24 // pattern[2], axis=2)
    gaps = np.broadcast_to(draws < 0.25, truth.shape)
    x = np.where(gaps, np.nan, truth)
    filled, info = mw.fill(x, return_info=True)
    lines = pd.DataFrame(x.reshape(12, -1).T).interpolate(limit_direction="both")
    baselines = [lines.to_numpy().T.reshape(x.shape), np.nanmean(x, axis=1, keepdims=True)]
    error = rmse(filled, truth, gaps)
    assert error < min(rmse(baseline, truth, gaps) for baseline in baselines)
    assert 0.6 < info.expected_rmse / error < 1.7 and filled.min() >= 0
    assert sum(info.weights.values()) == pytest.approx(1)


def test_a_slice_with_no_known_cell_gets_a_sensible_value_and_a_warning():
    x = 53 + np.random.default_rng(0).standard_normal((8, 9, 7))
    x[3] = np.nan
    with pytest.warns(UserWarning, match="along axis 0 have no known cell, first index 3"):
        assert abs(mw.fill(x)[3] - 53).max() < 3


def test_tiny_constant_whole_and_masked_arrays():
    with pytest.warns(UserWarning):
        assert mw.fill([[2, np.nan]]).tolist() == [[2, 2]]
    for value in (0, -4):
        masked = np.ma.masked_array(np.full((5, 6), value, np.float32), np.eye(5, 6))
        filled = mw.fill(masked)
        assert filled.dtype == np.float32 and filled == pytest.approx(value, abs=1e-4)
    assert mw.fill(np.eye(3), return_info=True)[1].method == "none"


@pytest.mark.parametrize(
    ("a", "cause"),
    [
        ([1, np.nan], "needs 2 to 4"),
        (np.full((2, 2), np.nan), "every cell is NaN"),
        ([[1, np.nan], [np.inf, 1]], "infinity"),
        ([["a"]], "real numbers"),
        (pd.DataFrame({"n": [1, 2], "shop": ["a", "b"]}), "column 'shop'.*from_frame.*groupby"),
    ],
)
def test_bad_arrays_are_refused(a, cause):
    with pytest.raises(ValueError, match=cause):
        mw.fill(a)


def test_the_command_fills_an_array_and_a_long_table_alike(cli):
    truth = np.outer(np.arange(1.0, 10), np.arange(2.0, 10))
    gaps = np.random.default_rng(0).random(truth.shape) < 0.15
    np.save("a.npy", np.where(gaps, np.nan, truth))
    facts = cli.json("fill", "a.npy", "--out", "b.npy")
    assert facts["missing"] == gaps.sum() and facts["expected_rmse"] < 0.1
    np.testing.assert_allclose(np.load("b.npy"), truth, rtol=0.01)
    lines = [f"s{i},2024-03-0{j + 1},{truth[i, j]}" for i, j in np.argwhere(~gaps)]
    Path("t.csv").write_text("\n".join(["shop,day,sales", *lines]))
    table = ["fill", "t.csv", "--modes", "shop,day:1d"]
    assert "along day" in str(cli.json(*table, "--value", "sales", "--out", "u.csv"))
    found = pd.read_csv("u.csv")
    assert list(found.columns) == ["shop", "day", "sales", "filled"]
    np.testing.assert_allclose(found.sales, np.load("b.npy").ravel())
    assert found.filled.tolist() == gaps.ravel().tolist()
    assert "--value" in cli.error(*table, "--out", "u.csv")
    assert "overwrite" in cli.error("fill", "a.npy", "--out", "a.npy")


def test_a_data_array_keeps_its_labels():
    import xarray as xr

    truth = xr.DataArray(np.outer(np.arange(1.0, 9), np.arange(1.0, 7)), dims=["site", "hour"])
    truth = truth.assign_coords(site=list("abcdefgh")).assign_attrs(units="ppm")
    xr.testing.assert_allclose(filled := mw.fill(truth.where(truth != 35)), truth, rtol=0.01)
    assert filled.attrs == truth.attrs
    with pytest.warns(UserWarning, match="along site have no known cell"):
        _, info = mw.fill(truth.where(truth.site != "c"), return_info=True)
    assert "interpolation along hour" in info.errors
    with pytest.raises(ValueError, match="give one of its arrays: ozone"):
        mw.fill(truth.to_dataset(name="ozone"))


@pytest.mark.parametrize("dtype", ["float64", "Int64"])
def test_a_data_frame_of_numbers_keeps_its_labels(dtype):
    truth = pd.DataFrame(
        np.outer(range(1, 9), range(1, 7)), list("abcdefgh"), list("uvwxyz"), float
    )
    filled = mw.fill(truth.where(truth != 35).astype(dtype))
    pd.testing.assert_frame_equal(filled, truth, rtol=0.01)


def test_a_large_array_tries_few_methods_on_the_whole():
    truth = full([1], random_factors((8, 6, 5, 2510), 1))
    gaps = np.random.default_rng(0).random(truth.shape) < 0.2
    filled, info = mw.fill(np.where(gaps, np.nan, truth), return_info=True)
    assert rmse(filled, truth, gaps) < 0.01 * truth.std()
    assert len(info.errors) == 8 + 1 + 2

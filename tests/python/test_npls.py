"""N-PLS, against TensorLy, scikit-learn and planted models."""

from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.cross_decomposition import PLSRegression
from tensorly.regression import CP_PLSR


def planted(seed, responses=(), gaps=0.0):
    rng = np.random.default_rng(seed)
    a, b, c = (rng.standard_normal((size, 3)) for size in (80, 20, 15))
    x = 5 + np.einsum("ir,jr,kr->ijk", a, b, c) + 0.1 * rng.standard_normal((80, 20, 15))
    y = (
        2
        + a @ rng.uniform(0.5, 1.5, (3, *responses))
        + 0.05 * rng.standard_normal((80, *responses))
    )
    return np.where(rng.random(x.shape) < gaps, np.nan, x), y


@pytest.mark.parametrize("responses", [(), (2,)])
def test_it_predicts_as_tensorly_does(responses):
    x, y = planted(0, responses)
    theirs = CP_PLSR(3, tol=1e-12, n_iter_max=1000).fit(x[:60], y[:60])
    ours = mw.npls(x[:60], y[:60], 3)
    assert ours.predict(x[60:]).shape == y[60:].shape
    np.testing.assert_allclose(
        ours.predict(x[60:]).ravel(), theirs.predict(x[60:]).ravel(), atol=1e-4
    )
    np.testing.assert_allclose(ours.project(x[:60]), ours.factors[0], atol=1e-9)


def test_of_a_matrix_it_is_pls_and_its_cross_validation_is_honest():
    x, y = planted(1)
    x, y = x[:12, 0], y[:12]
    rest = [np.arange(12) != i for i in range(12)]
    left_out = [PLSRegression(2, scale=False).fit(x[r], y[r]).predict(x[~r]).item() for r in rest]
    model = mw.npls(x, y, 2, folds=12)
    np.testing.assert_allclose(model.cross_validated, left_out)
    assert model.validation.error == pytest.approx(np.sqrt(np.mean((left_out - y) ** 2)))
    assert model.validation.baseline == pytest.approx(y.std() * 12 / 11)


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_it_chooses_enough_components_to_predict_planted_responses(gaps):
    found = 0
    for seed in range(20):
        x, y = planted(seed, (2,), gaps)
        model = mw.npls(x[:60], y[:60])
        found += np.std(model.predict(x[60:]) - y[60:]) < 0.12 * y.std() and model.rank >= 3
    assert found >= 19


def test_a_response_of_noise_gets_its_mean():
    x, y = planted(2)[0], np.random.default_rng(7).standard_normal(80)
    with pytest.warns(UserWarning, match="gets the mean"):
        assert mw.npls(x, y).predict(x[:2]) == pytest.approx(y.mean())


def test_tables_go_by_their_labels(cli):
    x, y = planted(3)
    names = [f"s{n:02}" for n in range(80)]
    cells = xr.DataArray(x, {"sample": names, "em": range(20), "ex": range(15)})
    measured = pd.Series(y, pd.Index(names, name="sample"), name="fat")[::-1]
    expected = mw.npls(x[:60], y[:60], 3).predict(x[60:])
    model = mw.npls(cells[:60], measured, 3)
    np.testing.assert_allclose(model.predict(cells[60:, ::-1].transpose()), expected)
    cells[:60].to_dataframe("level").to_csv("x.csv")
    cells[60:].to_dataframe("level").to_csv("new.csv")
    measured.to_csv("y.csv", sep=";", decimal=",")
    fit = ["npls", "x.csv", "--modes", "sample,em,ex", "--value", "level", "--response", "y.csv"]
    cli.json(*fit, "--targets", "Fat", "--rank", 3, "--out", "m.npz", "--report", "m.html")
    assert "Predicted against measured" in Path("m.html").read_text()
    found = pd.DataFrame(cli.json("predict", "m.npz", "new.csv")["results"])
    assert found["sample"].tolist() == names[60:]
    np.testing.assert_allclose(found["fat"], expected)
    np.testing.assert_allclose(mw.load("m.npz").predict(pd.read_csv("new.csv"))["fat"], expected)
    assert "--targets" in cli.error(*fit)
    measured[:-1].to_csv("y.csv")
    assert "the response of sample 0 is missing" in cli.error(*fit, "--targets", "fat")


def test_bad_input_is_refused_by_its_cause():
    x, y = planted(4)
    for call, message in [
        (lambda: mw.npls(x, y[:-1]), "the response has 79 samples, but x has 80"),
        (lambda: mw.npls(x, np.ones(80)), "do not vary together"),
        (lambda: mw.npls(x, y, 80), "must be below the 80 samples"),
        (lambda: mw.npls(x, y, 2).predict(x[0]), "must be samples x 20 x 15"),
        (lambda: mw.npls(x, y, 2).predict(x[:, 1:]), "must be samples x 20 x 15"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()

"""`complete`, against planted tables, least squares and the mean."""

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

MODES = ["shop", "item", "week"]


def table(kind, seed=0):
    """Training rows, test rows, and the latter's values without noise."""
    rng = np.random.default_rng(seed)
    a, b, c = (rng.standard_normal((size, 2)) for size in (40, 30, 20))
    effects = a[:, 0, None, None] + b[:, 0, None] + c[:, 0]
    truth = {
        "labels": 1000 + effects,
        "pairs": effects + rng.standard_normal((40, 30, 1)),
        "CP": np.einsum("ir,jr,kr->ijk", a, b, c),
        "products": np.exp(1 + effects / 2),
        "noise": np.zeros((40, 30, 20)),
    }[kind]
    errors = 0.1 * rng.standard_normal(truth.shape) * (truth if kind == "products" else 1)
    rows = pd.DataFrame(np.argwhere(np.ones(truth.shape)), columns=MODES)
    rows["y"], known = (truth + errors).ravel(), rng.random(truth.size) < 0.4
    return rows[known], rows[~known], truth.ravel()[~known]


def fitted(rows, **options):
    return mw.complete(mw.from_frame(rows, MODES, "y"), **options)


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


@pytest.mark.parametrize("kind", ["labels", "pairs", "CP", "products"])
def test_it_finds_each_kind_of_structure_and_knows_its_error(kind):
    train, test, truth = table(kind)
    model = fitted(train)
    assert rmse(model.predict(test) - truth) < 0.15 * truth.std()
    assert model.validation.error == pytest.approx(rmse(model.predict(test) - test.y), rel=0.3)
    assert model.validation.baseline == pytest.approx(train.y.std(), rel=0.01)
    gains = -np.diff(list(model.errors.values()))
    assert kind == "products" or list(model.errors)[1:][np.flatnonzero(gains > 0.05)[-1]] == kind
    assert train.y.min() <= model.to_dense().min() <= model.to_dense().max() <= train.y.max()


def test_labels_effects_are_those_of_least_squares():
    train, test, _ = table("labels")
    designs = [
        pd.get_dummies(rows[MODES].astype("category")).to_numpy(float) for rows in (train, test)
    ]
    expected = designs[1] @ np.linalg.lstsq(designs[0], train.y)[0]
    inside = np.abs(expected - 1000) < 3
    assert rmse((fitted(train).predict(test) - expected)[inside]) < 0.01


def test_noise_gets_the_mean():
    train, test, _ = table("noise")
    with pytest.warns(UserWarning, match="gets the mean"):
        assert fitted(train).predict(test) == pytest.approx(train.y.mean(), abs=1e-3)


def test_a_new_label_gets_the_effects_of_the_others():
    train, test, _ = table("labels")
    model, asked = fitted(train), test[:200].assign(shop=99)
    expected = train.groupby("item").y.mean()[asked.item].to_numpy()
    expected = expected + train.groupby("week").y.mean()[asked.week].to_numpy() - train.y.mean()
    assert rmse(model.predict(asked) - expected) < 0.15
    with pytest.warns(UserWarning, match="get NaN"):
        assert np.isnan(model.predict(asked, unseen="nan")).all()


def test_top_agrees_with_predict_and_threads_change_nothing():
    train = table("pairs")[0]
    model = fitted(train, threads=1)
    np.testing.assert_array_equal(model.to_dense(), fitted(train, threads=3).to_dense())
    values = pd.Series(model.to_dense()[3, :, 4]).drop(train.query("shop == 3 and week == 4").item)
    best = model.top("item", {"shop": 3, "week": 4}, k=3, exclude=train)
    assert best["item"].tolist() == values.nlargest(3).index.tolist()


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(*[st.integers(0, 3)] * 3, st.sampled_from([0, 1, -2.5, 1e-200, 1e9, 1e200])),
        min_size=1,
        max_size=60,
    )
)
def test_any_table_gets_finite_predictions_within_its_range(rows):
    frame = pd.DataFrame(rows, columns=[*MODES, "y"])
    model = fitted(frame)
    assert frame.y.min() * 1.001 - 1e-9 <= model.to_dense().min() or frame.y.min() > 0
    assert np.isfinite([*model.to_dense().ravel(), *model.validation, model.fit]).all()
    assert model.to_dense().max() <= frame.y.max() + 1e-9 * abs(frame.y.max())


def test_the_commands_fit_and_predict(cli):
    train, test, _ = table("pairs")
    train.to_csv("train.csv", index=False)
    test[:50].assign(shop=99).to_csv("test.csv", index=False)
    status, out, _ = cli.run(
        "complete", "train.csv", "--modes", "shop,item,week", "--value", "y", "--out", "m.npz"
    )
    assert status == 0 and "Pairs of labels" in out and "against the mean's" in out
    found = [row["prediction"] for row in cli.json("predict", "m.npz", "test.csv")["results"]]
    np.testing.assert_allclose(found, fitted(train).predict(pd.read_csv("test.csv")), atol=1e-4)
    assert len(cli.json("top", "m.npz", "--mode", "item", "--given", "shop=3")["results"]) == 10

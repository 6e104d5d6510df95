"""What every kind of model promises of every call, under default options."""

from functools import cache

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
from helpers import full

SHAPE = (14, 12, 10)
UNKNOWN = {"missing": "unknown"}
KINDS = {
    "als": {},
    "nonnegative": {"nonnegative": True},
    "unimodal": {"constraints": {2: "unimodal"}},
    "smooth": {"constraints": {2: "smooth"}},
    "simplex": {"constraints": {2: "simplex"}},
    "poisson": {"loss": "poisson"},
    "bernoulli": {"loss": "bernoulli"},
    "gamma": {"loss": "gamma"},
    "huber": {"loss": "huber"},
    "completion": UNKNOWN,
    "nonnegative-gaps": UNKNOWN | {"nonnegative": True},
    "poisson-gaps": UNKNOWN | {"loss": "poisson"},
    "bernoulli-gaps": UNKNOWN | {"loss": "bernoulli"},
    "gamma-gaps": UNKNOWN | {"loss": "gamma"},
    "huber-gaps": UNKNOWN | {"loss": "huber"},
    "tucker": {},
    "tucker-nonnegative": {"nonnegative": True},
    "tucker-gaps": UNKNOWN,
}
CP_KINDS = [kind for kind in KINDS if not kind.startswith("tucker")]


def each(kinds=KINDS):
    return pytest.mark.parametrize("kind", kinds)


@cache
def data(kind):
    rng, options = np.random.default_rng(0), KINDS[kind]
    peaks = np.exp(-(((np.arange(SHAPE[2])[:, None] - [2.5, 6.5]) / 2.5) ** 2))
    means = full([6, 4], [*(rng.random((size, 2)) + 0.2 for size in SHAPE[:2]), peaks])
    cells = {
        "poisson": rng.poisson(means),
        "bernoulli": rng.random(SHAPE) < means / (1 + means),
        "gamma": rng.gamma(100, means / 100),
    }.get(options.get("loss"), means + 0.05 * rng.standard_normal(SHAPE))
    return np.where(rng.random(SHAPE) < 0.2 * ("missing" in options), np.nan, cells)


def fit(kind, x):
    return (mw.cp if kind in CP_KINDS else mw.tucker)(x, 2, **KINDS[kind])


@cache
def model_of(kind):
    return fit(kind, data(kind))


def distance(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(b)


@each()
def test_saving_changes_nothing(kind, tmp_path):
    model = model_of(kind)
    model.save(tmp_path / "m.npz")
    opened = mw.load(tmp_path / "m.npz")
    np.testing.assert_array_equal(opened.to_dense(), model.to_dense())
    for name in (
        "fit",
        "history",
        "stop_reason",
        "settings",
        "validation",
        "missing",
        "nonnegative",
    ):
        assert getattr(opened, name) == getattr(model, name), name
    if kind in CP_KINDS:
        pd.testing.assert_frame_equal(opened.score(data(kind)), model.score(data(kind)))
        np.testing.assert_array_equal(opened.project(data(kind), 2), model.project(data(kind), 2))


@each(CP_KINDS)
def test_projecting_the_training_data_gives_the_fitted_rows_within_their_constraints(kind):
    model = model_of(kind)
    for mode in (0, 2):
        rows = model.project(data(kind), mode)
        assert distance(rows, model.factors[mode]) < 0.02
        assert rows.min() >= 0 or not model.nonnegative
    if kind in ("simplex", "unimodal"):
        steps = np.sign(np.diff(rows, axis=0))
        assert rows.min() >= 0 if kind == "simplex" else (np.diff(steps, axis=0) <= 0).all()


@each(CP_KINDS)
def test_top_agrees_with_predict(kind):
    best = model_of(kind).top(0, {1: 3, 2: 4}, k=5)
    values = model_of(kind).predict([[row, 3, 4] for row in range(SHAPE[0])])
    assert best["expected"].tolist() == pytest.approx(np.sort(values)[::-1][:5])
    assert best["expected"].tolist() == pytest.approx(values[best.iloc[:, 0]])


@each()
def test_the_command_agrees_with_python(kind, cli):
    np.save("x.npy", data(kind))
    flags = ["cp", "--rank", 2] if kind in CP_KINDS else ["tucker", "--ranks", 2]
    for name, value in KINDS[kind].items():
        if name == "constraints":
            flags += ["--constraint", f"2={value[2]}"]
        else:
            flags += [f"--{name}"] if value is True else [f"--{name}", value]
    facts = cli.json(*flags, "x.npy", "--out", "m.npz")
    np.testing.assert_array_equal(mw.load("m.npz").to_dense(), model_of(kind).to_dense())
    assert facts["settings"] == model_of(kind).settings


@each([kind for kind in KINDS if not kind.startswith("bernoulli")])
def test_scaling_the_values_scales_the_model(kind):
    for scale in (1000, 1e6 if "poisson" in kind else 1e-6):
        scaled = fit(kind, scale * data(kind))
        assert distance(scaled.to_dense() / scale, model_of(kind).to_dense()) < 0.01


@each()
def test_no_result_is_nan_and_the_history_ends_at_the_model(kind):
    model, x = model_of(kind), data(kind)
    results = [model.to_dense(), model.history, model.slice_errors(x, 0), *model.factors]
    if kind in CP_KINDS:
        results += [model.score(x)["surprise"], model.project(x, 1)]
    assert all(np.isfinite(result).all() for result in results)
    known = ~np.isnan(x)
    assert model.fit == pytest.approx(1 - distance(model.to_dense()[known], x[known]), abs=1e-6)
    last = getattr(model, "log_likelihood", None) or model.fit
    # Huber's history clips the errors of outliers.
    assert model.history[-1] == pytest.approx(last, rel=0.01 if "huber" in kind else 1e-6)
    assert model.iterations == len(model.history) <= model.settings["max_iters"]
    assert model._warnings == ()
    assert model.settings["method"] and model.settings["starts"] >= 1

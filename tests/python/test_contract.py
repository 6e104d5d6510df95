"""What every kind of model promises of every call, under default options."""

import pickle
from functools import cache
from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
from helpers import full
from matplotlib import pyplot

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


# The other families: each one's function, arrays, options, and its command after the files.
X, GAPPY = data("als"), data("completion")
FAMILIES = {
    "parafac2": (mw.parafac2, [X[0], X[1, :9], GAPPY[2, 2:]], {"rank": 2}),
    "parafac2-nonnegative": (mw.parafac2, [X], {"rank": 2, "nonnegative": True}),
    "coupled": (mw.coupled, [GAPPY, X[:, 0]], {"rank": 2}),
    "npls": (mw.npls, [GAPPY], {"rank": 2}),
    "complex-cp": (mw.cp, [X * np.exp(1j * np.arange(10))], {"rank": 2}),
    "complex-tucker": (mw.tucker, [X * np.exp(1j * np.arange(10))], {"ranks": 2}),
    "complete": (mw.complete, [GAPPY], {}),
    "ranker": (mw.ranker, [1.0 * (np.median(X) < X)], {"target": 2, "rank": 4}),
    "train": (mw.tensor_train, [X], {"error": 0.05}),
}
RESPONSE = X.mean(axis=(1, 2))


def input_of(kind, scale=1):
    arrays = [scale * array for array in FAMILIES[kind][1]]
    return arrays if len(arrays) > 1 else arrays[0]


def family_model(kind, scale=1, **more):
    function, _, options = FAMILIES[kind]
    return function(input_of(kind, scale), *[RESPONSE] * (kind == "npls"), **options, **more)


def cells_of(model):
    return np.concatenate([np.ravel(part) for part in model.to_dense()])


@each(FAMILIES)
def test_a_family_saves_pickles_draws_and_has_a_command(kind, cli):
    function, arrays, options = FAMILIES[kind]
    model, files = family_model(kind), [f"x{n}.npy" for n in range(len(arrays))]
    for name, array in zip([*files, "y.npy"], [*arrays, RESPONSE], strict=True):
        np.save(name, array)
    flags = ["--response", "y.npy"] * (kind == "npls")
    for name, value in options.items():
        flags += [f"--{name}"] if value is True else [f"--{name}", value]
    outputs = ["--out", "m.npz", "--report", "m.html", "--export-csv", "tables"]
    facts = cli.json(function.__name__.replace("_", "-"), *files, *flags, *outputs)
    assert facts["fit"] == model.fit == model.history[-1] and model._warnings == ()
    assert np.isfinite(cells_of(model)).all() and model.settings["method"]
    for copy in (mw.load("m.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(cells_of(copy), cells_of(model))
        for name in ("fit", "history", "stop_reason", "settings", "validation", "nonnegative"):
            assert getattr(copy, name) == getattr(model, name), name
    model.report("own.html", input_of(kind))
    for page in (Path("m.html").read_text(), Path("own.html").read_text(), model._repr_html_()):
        assert model._description()[0] in page and "nan" not in page.lower().replace("-nan", "")
    assert len(pd.read_csv("tables/mode1.csv")) == model.shape[0] and type(model).__name__ in repr(
        model
    )
    assert model.plot().axes
    pyplot.close("all")


@each(FAMILIES)
def test_a_familys_model_scales_with_its_values(kind):
    for scale in (1e-6, 1e6):
        unit = 1 if kind == "ranker" else scale
        assert (
            distance(cells_of(family_model(kind, scale)) / unit, cells_of(family_model(kind)))
            < 1e-3
        )


@each(FAMILIES)
def test_other_devices_refuse_a_family_by_name(kind):
    name = family_model(kind)._family.replace("completion", "complete")
    for device in ("cuda", "fpga-sim"):
        with pytest.raises(RuntimeError, match=f"{name} does not run on device '{device}'"):
            family_model(kind, device=device)


@each(FAMILIES)
def test_a_damaged_file_of_a_family_is_refused_or_whole(kind, tmp_path):
    family_model(kind).save(path := tmp_path / "m.npz")
    arrays = dict(np.load(path))
    for name in (name for name, array in arrays.items() if array.ndim and len(array) > 1):
        np.savez(path, **arrays | {name: arrays[name][:-1]})
        try:
            cells = cells_of(mw.load(path))
        except ValueError as error:
            assert "m.npz: " in str(error), name
        else:
            assert np.isfinite(cells).any(), name

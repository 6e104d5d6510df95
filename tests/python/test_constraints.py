import modeweave as mw
import numpy as np
import pytest
import xarray as xr
from helpers import full, sparse

GRID = np.linspace(0, 1, 60)


def spectra(seed, noise=1.0):
    """Peaks along mode 1. The noise is given as a multiple of the signal's norm."""
    rng = np.random.default_rng(seed)
    peaks = np.exp(-(((GRID[:, None] - [0.3, 0.5, 0.7]) / 0.1) ** 2))
    factors = [rng.gamma(1, 1, (12, 3)), peaks, rng.gamma(1, 1, (10, 3))]
    clean = full(np.ones(3), factors)
    return clean + noise * np.sqrt(np.mean(clean**2)) * rng.standard_normal(clean.shape), factors


def is_unimodal(column):
    top = column.argmax()
    return (np.diff(column[: top + 1]) >= 0).all() and (np.diff(column[top:]) <= 0).all()


def roughness(factor):
    return np.square(np.diff(factor, 2, axis=0)).sum()


def as_given(kind, x):
    if kind == "gaps":
        return np.where(np.random.default_rng(1).random(x.shape) < 0.3, np.nan, x), {
            "missing": "unknown"
        }
    if kind == "counts":
        return np.round(np.abs(x)), {"loss": "poisson"}
    return sparse(x) if kind == "sparse" else x, {"loss": "huber"} if kind == "huber" else {}


@pytest.mark.parametrize("kind", ["dense", "sparse", "gaps", "huber", "counts"])
def test_each_constraint_holds_exactly(kind):
    x, options = as_given(kind, spectra(0)[0])
    limits = {0: "nonnegative", 1: ["nonnegative", "unimodal"], 2: "simplex"}
    model = mw.cp(x, 3, constraints=limits, **options)
    assert all(factor.min() >= 0 for factor in model.factors)
    assert all(map(is_unimodal, model.factors[1].T))
    np.testing.assert_allclose(model.factors[2].sum(axis=0), 1, atol=1e-12)
    cells = x if isinstance(x, np.ndarray) else spectra(0)[0]
    error = np.sqrt(np.nansum((cells - full(*model)) ** 2) / np.nansum(cells**2))
    assert model.fit == pytest.approx(1 - error, abs=1e-6)


@pytest.mark.parametrize("name", ["nonnegative", "unimodal", "smooth", "simplex"])
def test_the_fitting_constraint_recovers_spectra_better_than_none(name):
    gains = []
    for seed in range(5):
        x, factors = spectra(seed)
        free, bound = (
            mw.match(mw.cp(x, 3, constraints=limits), (None, factors), skip=[0, 2]).score
            for limits in (None, {1: name})
        )
        gains.append((1 - free) / (1 - bound))
    assert np.median(gains) > 1.15


def test_l1_finds_a_sparse_mode():
    rng = np.random.default_rng(0)
    factors = [rng.standard_normal((size, 2)) for size in (80, 12, 10)]
    factors[0] *= rng.random((80, 2)) < 0.2
    clean = full(np.ones(2), factors)
    x = clean + clean.std() * rng.standard_normal(clean.shape)
    free, bound = mw.cp(x, 2), mw.cp(x, 2, constraints={0: "l1"})
    assert np.mean(bound.factors[0] == 0) > 0.5 and bound.factors[1].all()
    assert mw.match(bound, (None, factors)).score > mw.match(free, (None, factors)).score


def test_smoothness_picks_its_strength_or_takes_one():
    x, factors = spectra(0)
    rough = [
        roughness(mw.cp(x, 3, constraints={1: "smooth"}, smoothness=given).factors[1])
        for given in (0, 1, 1000)
    ]
    assert rough == sorted(rough, reverse=True)
    exact = mw.cp(spectra(0, noise=0)[0], 3, constraints={1: "smooth"})
    assert mw.match(exact, (None, factors)).score > 0.9999


def test_a_cyclic_mode_wraps_round():
    rng = np.random.default_rng(0)
    wave = 2 + np.sin(np.arange(24) / 24 * 2 * np.pi + 1)
    x = np.einsum("i,j,k->ijk", wave, *rng.random((2, 8)) + 1) + 0.1 * rng.standard_normal(
        (24, 8, 8)
    )
    x[:5] = np.nan
    errors = {}
    for name in ("smooth", "cyclic"):
        found = mw.cp(x, 1, missing="unknown", constraints={0: name}).factors[0][:, 0]
        errors[name] = np.abs(found / found[5:].sum() * wave[5:].sum() - wave).max()
    assert errors["cyclic"] < min(errors["smooth"] / 2, 0.15)


def test_constraints_go_by_name_and_by_position_and_are_stored(tmp_path):
    order = np.random.default_rng(0).permutation(60)
    x = xr.DataArray(spectra(0)[0], {"emission": 300 + 100 * GRID}, ["sample", "emission", "run"])
    model = mw.cp(x[:, order], 3, nonnegative=["run"], constraints={"emission": "unimodal"})
    assert all(map(is_unimodal, model.factors[1][np.argsort(order)].T))
    assert model.factors[2].min() >= 0
    model.save(tmp_path / "m.npz")
    assert mw.load(tmp_path / "m.npz").constraints == model.constraints != {}


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"constraints": {0: "wiggly"}}, "wiggly"),
        ({"constraints": {5: "smooth"}}, "5"),
        ({"constraints": {"time": "smooth"}}, "time"),
        ({"constraints": ["smooth"]}, "dict"),
        ({"constraints": {0: "smooth"}, "smoothness": -1}, "smoothness"),
        ({"nonnegative": "yes"}, "nonnegative"),
    ],
)
def test_a_bad_constraint_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        mw.cp(np.ones((3, 4, 5)), 1, **options)

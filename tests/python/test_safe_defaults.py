"""No default loses to the mean, and components come back from any seed."""

import warnings
from functools import partial

import modeweave as mw
import numpy as np
import pytest
import xarray
from helpers import full
from modeweave._report import misfits

pytestmark = pytest.mark.filterwarnings("ignore:the fit had not converged|.*components died")
UNKNOWN = {"missing": "unknown"}
KINDS = [{}, {"nonnegative": True}, {"constraints": {2: "smooth"}}, {"constraints": {1: "simplex"}}]
KINDS += [
    {"constraints": {2: "unimodal"}},
    *({"loss": name} for name in ("huber", "poisson", "gamma")),
]
KINDS += [{"loss": "bernoulli"}, {"tucker": True}, {"tucker": True, "nonnegative": True}]


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def known_cells(x, gaps):
    return mw.SparseTensor(np.argwhere(~gaps), x[~gaps], x.shape)


def drawn(seed, loss):
    """A planted tensor, with its noise, and which of its cells are hidden."""
    rng = np.random.default_rng(seed)
    shape, rank = tuple(rng.integers([20, 15, 8], [40, 30, 20])), int(rng.integers(1, 4))
    skew = rng.choice([0.5, 1, 5])
    factors = [rng.gamma(skew, 1 / skew, (size, rank)) for size in shape]
    clean = full(np.full(rank, 3), factors) + rng.choice([0, 0, 1e3, 1e6])
    if loss == "bernoulli":
        x = 1.0 * (rng.random(shape) < clean / (clean + np.median(clean)))
    elif loss == "poisson":
        x = 1.0 * rng.poisson(clean)
    else:
        x = np.abs(clean + rng.choice([0.02, 0.5]) * rng.standard_normal(shape))
    if loss not in ("bernoulli", "poisson") and rng.random() < 0.3:
        x *= 10.0 ** rng.integers(-2, 4, shape[1])[:, None]
    return x, rng.random(shape) < rng.choice([0.3, 0.6, 0.85, 0.95]), rank + int(rng.integers(0, 5))


def error_over_the_means(seed):
    options = dict(KINDS[seed % len(KINDS)])
    x, gaps, rank = drawn(seed, options.get("loss"))
    data = known_cells(x, gaps) if seed % 2 else np.where(gaps, np.nan, x)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = mw.tucker if options.pop("tucker", False) else mw.cp
        estimate = fit(data, rank, **UNKNOWN, **options).to_dense()
    assert np.isfinite(estimate).all()
    return rmse((estimate - x)[gaps]) / rmse(x[~gaps].mean() - x[gaps])


# In the last few, counts and odds are nearly constant, so a prior must pull their rows together.
@pytest.mark.parametrize("seed", [*range(4 * len(KINDS)), 107, 292, 602, 820, 842, 1007])
def test_no_fit_of_a_planted_tensor_is_worse_than_the_mean_on_its_hidden_cells(seed):
    assert error_over_the_means(seed) < 1.05


def outer(factors):
    return full(np.ones(factors[0].shape[1]), factors)


def planted(shape, rank, draw="random", *parameters):
    rng = np.random.default_rng(0)
    return outer([getattr(rng, draw)(*parameters, size=(size, rank)) for size in shape])


def noisy(x, deviation):
    return x + deviation * np.random.default_rng(1).standard_normal(x.shape)


def hiding(x, fraction):
    gaps = np.random.default_rng(2).random(x.shape) < fraction
    return np.where(gaps, np.nan, x), gaps


def test_heavy_tailed_counts_are_predicted_better_than_by_the_mean():
    rng = np.random.default_rng(0)
    means = planted((200, 150, 12), 2, "lognormal", 0, 1.3)
    x, gaps = rng.gamma(2, means / 2), rng.random(means.shape) < 0.95
    for loss in ("gaussian", "huber", "poisson", "gamma"):
        model = mw.cp(known_cells(x, gaps), 8, loss=loss, **UNKNOWN)
        assert rmse((model.to_dense() - x)[gaps]) < 0.9 * x[gaps].std(), loss
        assert model.settings["goal"] == "prediction"
        assert model.fit == pytest.approx(1 - rmse((model.to_dense() - x)[~gaps]) / rmse(x[~gaps]))


def test_a_model_of_scaled_labels_projects_saves_and_updates(tmp_path):
    means = planted((200, 150, 12), 2, "lognormal", 0, 1.6)
    x = known_cells(noisy(np.ones(means.shape), 0.3) * means, hiding(means, 0.9)[1])
    model = mw.cp(x, 2, **UNKNOWN)
    assert model.settings["noise"] == "by label"
    model.save(tmp_path / "m.npz")
    rows = mw.load(tmp_path / "m.npz").project(x, 0)
    assert rmse(rows - model.factors[0]) < 0.02 * rmse(rows)
    assert rmse(model.update(x).to_dense() - means) < 0.5 * means.std()


def test_validation_is_the_error_on_cells_that_the_fit_did_not_see(cli):
    x, gaps = hiding(noisy(planted((40, 30, 20), 2), 0.1), 0.6)
    for model in (mw.cp(x, 2, **UNKNOWN), mw.tucker(x, 2, **UNKNOWN)):
        assert model.validation.error == pytest.approx(0.1, rel=0.1)
        assert model.validation.baseline == pytest.approx(x[~gaps].std(), rel=0.1)
        assert "held-out error" in model._repr_html_()
    assert mw.cp(x, 2, validation=0, **UNKNOWN).validation is mw.cp(gaps, 2).validation is None
    np.save("x.npy", x)
    assert "Held-out error 0." in cli.run("cp", "x.npy", "--rank", 2, "--missing", "unknown")[1]


@pytest.mark.parametrize("fit", [partial(mw.cp, reg=1e-9), partial(mw.cp, loss="gamma"), mw.tucker])
def test_a_model_of_noise_falls_back_to_the_mean_and_says_so(fit):
    whole = noisy(np.full((30, 25, 20), 10.0), 1)
    x, gaps = hiding(whole, 0.9)
    with pytest.warns(UserWarning, match="fallen back towards the mean"):
        model = fit(x, 6, **UNKNOWN)
    assert model.validation.error > model.validation.baseline
    assert rmse((model.to_dense() - whole)[gaps]) < 1.03


@pytest.mark.parametrize(
    ("draw", "mean", "fraction"), [(("gamma", 0.7), 0, 0.7), ((), 101325, 0.5)]
)
def test_tucker_fills_skewed_factors_and_a_large_mean(draw, mean, fraction):
    clean = planted((30, 25, 20), 3, *draw) + mean
    x, gaps = hiding(noisy(clean, 0.02), fraction)
    assert rmse((mw.tucker(x, 4, **UNKNOWN).to_dense() - clean)[gaps]) < 0.08


@pytest.mark.parametrize("loss", ["poisson", "gamma"])
def test_a_likelihood_of_too_high_a_rank_stops_before_it_overfits(loss):
    rng, means = np.random.default_rng(1), 5 * planted((300, 200, 8), 1, "uniform", 0.5, 1.5)
    x = 1.0 * rng.poisson(means) if loss == "poisson" else rng.gamma(5, means / 5)
    gaps = rng.random(x.shape) > 0.01
    estimate = mw.cp(known_cells(x, gaps), 8, loss=loss, **UNKNOWN).to_dense()
    assert rmse((estimate - x)[gaps]) < 0.9 * x[gaps].std()


@pytest.mark.parametrize("missing", ["zero", "unknown"])
@pytest.mark.parametrize(
    ("options", "mean"), [({"nonnegative": True}, 1013), ({"loss": "gamma"}, 101325)]
)
def test_a_large_mean_hides_no_component_under_a_bound(options, mean, missing):
    clean = 10 * planted((30, 25, 20), 3) + mean
    x = hiding(noisy(clean, 0.02), 0.5 * (missing == "unknown"))[0]
    model = mw.cp(x, 4, missing=missing, **options)
    assert rmse(model.to_dense() - clean) < 0.03
    assert rmse(outer([model.project(x, 0) * model.weights, *model.factors[1:]]) - clean) < 0.03


def test_poisson_smooths_alike_at_any_scale():
    course = 1 + np.sin(np.arange(60) / 5)[:, None] ** 2 * 20
    x = 1.0 * np.random.default_rng(0).poisson(outer([np.ones((8, 1)), np.ones((6, 1)), course]))
    fits = [mw.cp(k * x, 1, loss="poisson", constraints={2: "smooth"}).fit for k in (1, 1e-4)]
    assert fits[1] == pytest.approx(fits[0], abs=1e-3)


def test_a_course_is_smoothed_though_the_features_of_a_visit_share_their_noise():
    rng, days = np.random.default_rng(0), np.arange(200)
    x, features = np.full((20, 60, 200), np.nan), rng.standard_normal(60)
    for subject, day in zip(rng.integers(0, 20, 300), rng.integers(0, 200, 300), strict=True):
        x[subject, :, day] = (day / 100 + 0.5 * rng.standard_normal()) * features
    course = mw.cp(noisy(x, 0.1), 1, constraints={2: "smooth"}, **UNKNOWN).factors[2][:, 0]
    assert abs(np.corrcoef(course, days)[0, 1]) > 0.98


def test_bernoulli_top_adds_up_probabilities():
    x = np.random.default_rng(0).random((15, 12, 20)) < 0.1
    x[:5, :4] = True
    model = mw.cp(x, 3, loss="bernoulli")
    best = model.top(0, {1: 2}, k=15)
    ones = model.to_dense()[:, 2].sum(axis=1)
    assert best["expected"].tolist() == pytest.approx(np.sort(ones)[::-1], rel=1e-3)


@pytest.mark.parametrize("shape", [(14, 55, 14), (600, 7, 900)])
def test_bernoulli_stays_finite_where_ones_are_certain(shape):
    rng = np.random.default_rng(0)
    x = planted(shape, 12, "binomial", 1, 0.25 if shape[0] < 100 else 0.08) > 0
    x |= rng.random(shape) < 0.002
    model = mw.cp(mw.SparseTensor(np.argwhere(x), np.ones(x.sum()), shape), 32, loss="bernoulli")
    assert model.weights.max() < 1e12 and rmse(model.to_dense() - x) < x.std()


def test_shares_and_order_go_by_the_known_cells():
    bump = np.exp(-(((np.arange(30)[:, None] - [3, 22]) / 5) ** 2))
    x = outer([np.random.default_rng(0).random((12, 2)) * [1, 3], bump, bump])
    x[:, 17:, 17:] = np.nan
    model, known = mw.cp(x, 2, **UNKNOWN), ~np.isnan(x)
    parts = [full(model.weights * (np.arange(2) == r), model.factors)[known] for r in range(2)]
    squares = np.square(parts).sum(axis=1)
    assert model.settings["shares"] == pytest.approx(squares / squares.sum())
    assert (
        squares[0] > squares[1] and f"share {squares[0] / squares.sum():.0%}" in model._repr_html_()
    )


def test_a_slice_with_no_known_cell_gets_a_warning_and_a_break_in_its_curve():
    x = outer([np.ones((6, 1)), np.arange(1.0, 6)[:, None], np.sin(np.arange(40) / 15)[:, None]])
    whole = mw.cp(x, 1, **UNKNOWN)._repr_html_().count("<polyline")
    x[:, :, 20] = np.nan
    with pytest.warns(UserWarning, match="1 slice.* no known cell, first index 20"):
        assert mw.cp(x, 1, **UNKNOWN)._repr_html_().count("<polyline") == whole + 1


def test_a_noisy_subject_with_one_visit_is_the_oddest_sample(tmp_path, monkeypatch):
    x, seen = noisy(planted((40, 30, 10), 2), 0.05), []
    x[7, :, 1:], x[7, :, 0] = np.nan, noisy(x[7, :, 0], 0.12)
    monkeypatch.setattr(misfits, "_samples_panel", lambda axis, errors: seen.append(errors) or "")
    mw.cp(x, 2, **UNKNOWN).report(tmp_path / "page.html", x)
    assert seen[0].argmax() == 7


def test_the_rank_of_counts_that_were_smoothed_in_time_is_that_of_their_means():
    counts = np.random.default_rng(0).poisson(20 * planted((30, 12, 64), 1, "uniform", 0.5, 1.5))
    choice = mw.choose_rank(sum(np.roll(counts, k, 2) for k in range(8)) / 8, range(1, 7))
    assert choice.best == choice.for_components == 1 < choice.for_prediction


def test_fill_respects_each_variables_units():
    rng = np.random.default_rng(0)
    standard = planted((200, 6), 2, "standard_normal") / 1.5 + 0.3 * rng.standard_normal((200, 6))
    whole = standard * [0.02, 6e4, 3, 0.5, 20, 1] + [7.4, 2.5e5, 140, 4, 100, 14]
    x, gaps = hiding(whole, 0.2)
    errors = np.where(gaps, mw.fill(x) - whole, np.nan)
    assert (np.sqrt(np.nanmean(errors**2, 0)) < whole.std(0)).all()


def test_fill_goes_by_the_coordinates():
    depths = np.array([0, 1, 2, 3, 100, 150, 400.0])
    x = xarray.DataArray(np.ones((9, 8, 1)) * depths, {"depth": depths}, ["y", "x", "depth"])
    with pytest.warns(UserWarning, match="no known cell"):
        assert mw.fill(x.where(x.depth != 3))[..., 3].to_numpy() == pytest.approx(3, abs=0.05)


def test_fills_interval_holds_the_error_and_is_narrow_for_scattered_gaps():
    whole = noisy(planted((30, 25, 20), 2), 0.1)
    x, gaps = hiding(whole, 0.3)
    filled, info = mw.fill(x, return_info=True)
    low, high = info.rmse_interval
    assert low < rmse((filled - whole)[gaps]) < high < 1.2 * low


def test_a_spectral_start_recovers_a_tensor_from_few_cells():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = outer([rng.standard_normal((100, 4)) for _ in range(3)])
        known = known_cells(x, rng.random(x.shape) > 0.006)
        assert rmse(mw.cp(known, 4, seed=seed, starts=1, **UNKNOWN).to_dense() - x) < 0.01


def test_more_starts_never_give_an_array_a_worse_fit():
    x = hiding(noisy(planted((20, 18, 12), 6), 0.1), 0.3)[0]
    fits = [mw.cp(x, 3, nonnegative=True, starts=n, **UNKNOWN).fit for n in (1, 2, 4, 12)]
    assert (np.diff(fits) > -1e-5).all()


@pytest.mark.parametrize("seed", range(4))
def test_one_huge_cell_does_not_raise_the_other_cells_of_its_labels(seed):
    rng = np.random.default_rng(seed)
    x, gaps = np.ceil(rng.lognormal(0, 1, (150, 120, 12))), rng.random((150, 120, 12)) < 0.95
    x *= outer([rng.lognormal(0, 0.5, (size, 1)) for size in x.shape])
    floods = tuple(rng.permutation(np.argwhere(~gaps))[:5].T)
    x[floods] = 1e4
    model = mw.cp(known_cells(x, gaps), 8, **UNKNOWN)
    # A cell that shares two labels with a flood may fairly be taken for more of it.
    shared = sum(
        np.isin(own, flooded) for own, flooded in zip(np.indices(x.shape)[:2], floods, strict=False)
    )
    others = gaps & (shared == 1)
    assert rmse((model.to_dense() - x)[others]) < 1.05 * rmse(x[~gaps].mean() - x[others])

"""What goes around a fit: centring, weights, diagnostics, refits and plots of samples."""

import pickle
from itertools import combinations
from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import full, random_factors

SHAPE = (24, 10, 8)
UNKNOWN = {"missing": "unknown"}


def planted(noise=0.1, gaps=0.0, seed=0, shape=SHAPE):
    rng, factors = np.random.default_rng(seed), random_factors(shape, 2, seed + 100)
    x = full([1, 1], factors) + noise * rng.standard_normal(shape)
    return np.where(rng.random(shape) < gaps, np.nan, x), factors


def labelled(x, first=0):
    samples = [f"s{n:02}" for n in range(first, first + len(x))]
    labels = {"sample": samples, "taxon": list("abcdefghij"), "day": np.arange(8)}
    return xr.DataArray(x, labels)


def in_own_units(x):
    rng = np.random.default_rng(1)
    return x * np.logspace(-2, 2, SHAPE[1])[:, None] + 50 * rng.random(SHAPE[1:])


@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize("fit", [mw.cp, mw.tucker])
def test_a_prepared_model_is_that_of_the_prepared_data_in_its_own_units(fit, gaps, tmp_path):
    x, options = in_own_units(planted(gaps=gaps)[0]), UNKNOWN if gaps else {}
    means = np.nanmean(x, 0)
    scales = np.sqrt(np.nanmean((x - means) ** 2, (0, 2), keepdims=True))
    model = fit(labelled(x), 2, center="sample", scale="taxon", **options)
    plain = fit((x - means) / scales, 2, **options)
    np.testing.assert_allclose((model.to_dense() - means) / scales, plain.to_dense(), atol=1e-3)
    assert model.explained_variance == pytest.approx(plain.explained_variance, abs=1e-5)
    cell = pd.DataFrame({"sample": ["s03"], "taxon": ["j"], "day": [5]})
    model.save(tmp_path / "m.npz")
    for copy in (model, mw.load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(model))):
        assert copy.predict(cell) == pytest.approx([model.to_dense()[3, 9, 5]])
    assert "centred across sample" in model.methods and "within taxon" in model.methods


def test_a_prepared_model_projects_and_scores_raw_data():
    x = in_own_units(planted(0.01)[0])
    model = mw.cp(x, 2, center=0, scale=1)
    np.testing.assert_allclose(model.project(x[:5], 0), model.factors[0][:5], atol=1e-3)
    odd = x.copy()
    odd[2, 0, 3] += 0.05
    worst = model.score(odd).sort_values("surprise").iloc[-1]
    assert worst["surprise"] > 5 * model.score(x)["surprise"].median()
    assert worst["expected"] == pytest.approx(x[2, 0, 3], abs=2e-3)
    with pytest.raises(ValueError, match="centred or scaled"):
        model.top(0, {1: 0, 2: 0})
    with pytest.raises(ValueError, match="Gaussian loss"):
        mw.cp(abs(x), 2, loss="poisson", center=0)


def test_weights_give_the_minimum_that_weighted_als_finds():
    rng, (clean, truth) = np.random.default_rng(2), planted(0)
    spread = rng.choice([0.02, 1.0], SHAPE)
    x, weights, factors = clean + spread * rng.standard_normal(SHAPE), spread**-2, list(truth)
    for mode in [0, 1, 2] * 30:
        design = np.einsum("jr,kr->jkr", *(f for m, f in enumerate(factors) if m != mode))
        own, cells = np.moveaxis(weights, mode, 0), np.moveaxis(x, mode, 0)
        grams = np.einsum("ijk,jkr,jks->irs", own, design, design)
        sides = np.einsum("ijk,jkr->ir", own * cells, design)
        factors[mode] = np.linalg.solve(grams, sides[..., None])[..., 0]
    model = mw.cp(x, 2, weights=weights)
    np.testing.assert_allclose(model.to_dense(), full([1, 1], factors), atol=2e-3)
    assert abs(model.to_dense() - clean).mean() < 0.1 * abs(mw.cp(x, 2).to_dense() - clean).mean()


def test_weights_of_0_and_1_give_the_fit_with_gaps():
    gappy = planted(gaps=0.3)[0]
    model = mw.cp(np.nan_to_num(gappy, nan=99), 2, weights=~np.isnan(gappy))
    np.testing.assert_array_equal(model.to_dense(), mw.cp(gappy, 2, **UNKNOWN).to_dense())


def test_labelled_weights_go_by_their_labels():
    x, own = labelled(planted(0.5)[0]), np.arange(1.0, 11)
    shuffled = xr.DataArray(own, {"taxon": x.taxon})[::-1]
    found = mw.cp(x, 2, weights=shuffled).to_dense()
    np.testing.assert_array_equal(found, mw.cp(x, 2, weights=own[:, None]).to_dense())


@pytest.mark.parametrize("bad", [-np.arange(8.0), np.r_[np.nan, 1:8], np.ones(7)])
def test_impossible_weights_are_refused(bad):
    with pytest.raises(ValueError, match="weight"):
        mw.cp(planted()[0], 2, weights=bad)


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_an_orthogonal_mode_is_orthogonal_and_found(gaps):
    rng, factors = np.random.default_rng(0), random_factors(SHAPE, 3)
    factors[2] = np.linalg.qr(factors[2])[0]
    x = full([3, 2, 1], factors) + 0.05 * rng.standard_normal(SHAPE)
    x[rng.random(SHAPE) < gaps] = np.nan
    model = mw.cp(x, 3, constraints={2: "orthogonal"}, **(UNKNOWN if gaps else {}))
    np.testing.assert_allclose(model.factors[2].T @ model.factors[2], np.eye(3), atol=1e-8)
    assert mw.match(model, (None, factors)).score > 0.99
    if not gaps:
        assert model.explained_by_component(x).sum() == pytest.approx(
            model.explained_variance, abs=1e-4
        )


def test_the_numbers_for_a_paper_are_tlvizs():
    from tlviz import factor_tools, model_evaluation, outliers

    x = planted(0.5)[0]
    model, other = mw.cp(x, 2), mw.cp(planted(2.0)[0], 2)
    table, residual = model.diagnostics(x, 0), x - model.to_dense()
    np.testing.assert_allclose(table["leverage"], outliers.compute_leverage(model.factors[0]))
    np.testing.assert_allclose(table["rmse"], np.sqrt((residual**2).mean((1, 2))))
    assert (table["cells"] == 80).all()
    assert model.explained_variance == pytest.approx(1 - (residual**2).sum() / (x**2).sum())
    found = mw.match(model, other)
    for r, mode in np.ndindex(2, 3):
        a, b = model.factors[mode][:, [r]], other.factors[mode][:, [found.order[r]]]
        assert found.congruence[r, mode] == pytest.approx(abs(factor_tools.cosine_similarity(a, b)))
    spread = (np.ones(2), [f * model.weights ** (1 / 3) for f in model.factors])
    assert model.core_consistency(x) == pytest.approx(model_evaluation.core_consistency(spread, x))


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_new_samples_are_projected_and_the_odd_ones_stand_out(gaps):
    x = planted(gaps=gaps, shape=(30, 10, 8))[0]
    model, new = mw.cp(labelled(x[:24]), 2, **(UNKNOWN if gaps else {})), x[24:].copy()
    new[1] *= 30
    new[4] += 5 * np.random.default_rng(5).standard_normal(SHAPE[1:])
    table = model.diagnostics(labelled(new, 24), "sample")
    assert (table["leverage"].idxmax(), table["rmse"].idxmax()) == ("s25", "s28")
    assert table["cells"].tolist() == (~np.isnan(new)).sum((1, 2)).tolist()


def test_frames_can_carry_the_weights():
    model = mw.cp(labelled(planted()[0]), 2)
    assert model.to_frames(weights=True)[-1]["weight"].tolist() == model.weights.tolist()
    frames = model.to_frames(weights="sample")
    np.testing.assert_allclose(full([1, 1], [f.to_numpy() for f in frames]), model.to_dense())


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_halves_agree_at_the_true_rank_and_not_above_it(gaps):
    x, options = labelled(planted(0.3, gaps)[0]), UNKNOWN if gaps else {}
    right, high = (mw.split_half(x, rank, "sample", **options) for rank in (2, 4))
    assert right.passes and right.congruence.shape == (2, 2) and not high.passes
    assert [model.labels[0][0] for model in right.models] == ["s00", "s01"]


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_bands_of_90_percent_cover_the_truth_about_as_often(gaps):
    covered = []
    for seed in range(12):
        x, truth = planted(0.3, gaps, seed, (40, 15, 12))
        found = mw.bootstrap(x, 2, 0, n=100, **(UNKNOWN if gaps else {}))
        order = mw.match(found.model, (None, truth)).order
        for f, own, low, high in zip(
            truth, found.model.factors, found.lower, found.upper, strict=True
        ):
            f = f[:, order] / np.linalg.norm(f[:, order], axis=0)
            f *= np.sign((f * own).sum(0))
            covered.append(((low <= f) & (f <= high)).mean())
    assert 0.85 <= np.mean(covered) <= 0.95


def test_the_bootstrap_does_not_depend_on_the_threads():
    one, two = (mw.bootstrap(planted()[0], 2, 0, n=20, threads=n) for n in (1, 2))
    np.testing.assert_allclose(one.lower[1], two.lower[1], atol=1e-6)
    assert len(one.plot().axes[1].collections) and len(one.to_frame()) == 2 * sum(SHAPE)


def test_scatter_is_masked_by_wavelength():
    em, ex = np.arange(250, 701, 5), np.array([260, 300, 340])
    masked = mw.mask_scatter(xr.DataArray(np.ones((3, len(em))), {"Ex": ex, "Em": em}))
    lost = em[np.isnan(masked.sel(Ex=340))].tolist()
    assert lost == [*range(250, 355, 5), *range(375, 395, 5), *range(670, 695, 5)]
    with pytest.raises(ValueError, match="emission="):
        mw.mask_scatter(labelled(planted()[0]))


def test_every_sample_is_drawn_in_the_colour_of_its_label(tmp_path):
    x = labelled(planted(shape=(300, 10, 8))[0])
    model, group = mw.cp(x, 2), pd.Series(["one", "other", "other"] * 100, x["sample"].values)
    dots = model.plot_scores("sample", color=group.sample(frac=1, random_state=0)).axes[0]
    places, colours = dots.collections[0].get_offsets(), dots.collections[0].get_facecolors()
    kinds = np.unique(colours, axis=0, return_inverse=True)[1]
    drawn = sorted((places[kinds == kind] for kind in set(kinds)), key=len)
    assert [len(own) for own in drawn] == [100, 200]
    np.testing.assert_allclose(np.sort(drawn[0][:, 0]), np.sort(model.factors[0][::3, 0]))
    panel = model.plot(color={"sample": group}).axes[0]
    assert sum(len(own.get_offsets()) for own in panel.collections) >= 300
    model.report(tmp_path / "r.html", x, color={"sample": group.replace("one", "<b>")})
    page = (tmp_path / "r.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page and "alternating least squares" in page


def test_no_two_labels_of_a_figure_collide():
    figure = mw.cp(labelled(planted()[0]), 2).plot()
    figure.draw_without_rendering()
    for panel in figure.axes:
        for labels in (panel.get_xticklabels(), panel.get_yticklabels()):
            boxes = [text.get_window_extent() for text in labels if text.get_text()]
            assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_a_sample_is_shown_as_measured_modelled_and_residual():
    x = in_own_units(planted()[0])
    model = mw.cp(labelled(x), 2, center="sample", scale="taxon")
    panels = model.plot_sample(labelled(x), "sample", "s07").axes[:3]
    images = [[*own.images, *own.collections][0].get_array() for own in panels]
    for image, cells in zip(images, (x, model.to_dense(), x - model.to_dense()), strict=True):
        np.testing.assert_allclose(np.sort(image, None), np.sort(cells[7], None), atol=1e-9)


def test_the_commands_agree_with_python(cli):
    x = labelled(in_own_units(planted()[0]))
    x.to_dataframe("value").to_csv("x.csv")
    groups = pd.DataFrame({"Sample": x["sample"], "diet": ["vegan", "keto"] * 12})
    groups[::-1].to_csv("groups.csv", index=False, sep=";")
    table = ["x.csv", "--modes", "sample,taxon,day", "--value", "value", "--rank", 2]
    table += ["--center", "sample", "--scale", "taxon"]
    options = {"center": "sample", "scale": "taxon"}
    report = ["--report", "r.html", "--metadata", "groups.csv", "--color", "diet"]
    model = mw.cp(x, 2, **options)
    assert cli.json("cp", *table, *report, "--out", "m.npz")["fit"] == pytest.approx(model.fit)
    assert "keto" in Path("r.html").read_text()
    assert "go together" in cli.error("cp", *table, "--color", "diet")
    assert "groups.csv" in cli.error("cp", *table, *report[:-1], "age")
    halves = cli.json("split-half", *table, "--mode", "sample")
    assert halves["score"] == pytest.approx(mw.split_half(x, 2, "sample", **options).score)
    cli.json("bootstrap", *table, "--mode", "sample", "--refits", 20, "--out", "bands.csv")
    bands = mw.bootstrap(x, 2, "sample", n=20, **options).to_frame()
    np.testing.assert_allclose(pd.read_csv("bands.csv")["upper"], bands["upper"], atol=1e-6)
    cli.json("diagnostics", "m.npz", "x.csv", "--mode", "sample", "--out", "d.csv")
    expected = model.diagnostics(x, "sample")
    np.testing.assert_allclose(pd.read_csv("d.csv", index_col=0), expected, atol=1e-6)


def test_the_command_takes_weights(cli):
    x, weights = planted(0.5)[0], np.random.default_rng(0).random(SHAPE)
    np.save("x.npy", x)
    np.save("w.npy", weights)
    found = cli.json("cp", "x.npy", "--rank", 2, "--weights", "w.npy")
    assert found["fit"] == mw.cp(x, 2, weights=weights).fit != mw.cp(x, 2).fit


@pytest.mark.parametrize(
    "fit",
    [
        lambda x: mw.tucker(x, 2),
        lambda x: mw.parafac2(x, 2),
        lambda x: mw.npls(x, x[:, 0, 0], 2),
        lambda x: mw.cp(x, 2, nonnegative=True),
    ],
)
def test_other_families_give_diagnostics_and_methods(fit):
    x = abs(planted()[0])
    model = fit(x)
    residual = x - np.array(model.to_dense())
    table = model.diagnostics(x, 0)
    np.testing.assert_allclose(table["rmse"], np.sqrt((residual**2).mean((1, 2))), rtol=1e-6)
    assert table["leverage"].sum() == pytest.approx(2, abs=1e-3) and "modeweave 0" in model.methods


def test_a_label_with_no_known_cell_has_no_band():
    rng = np.random.default_rng(0)
    x = np.einsum("i,j,k", *rng.random((3, 8))) + rng.normal(0, 0.01, (8, 8, 8))
    x[:, 2] = np.nan
    with pytest.warns(UserWarning, match="no known cell"):
        found = mw.bootstrap(x, 1, 0, n=10, missing="unknown")
    for band in (found.lower, found.upper):
        assert np.isnan(band[1][:, 0]).tolist() == [row == 2 for row in range(8)]
    assert found.plot().axes

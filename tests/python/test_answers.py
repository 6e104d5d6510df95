"""Choosing a rank, scoring, projecting and converting."""

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
import tensorly
from helpers import cells, densify, flights, full, random_dense, random_factors, sparse
from scipy.optimize import nnls
from scipy.sparse import csr_array
from sklearn.metrics import roc_auc_score

KINDS = [{}, {"nonnegative": True}, {"loss": "poisson"}, {"missing": "unknown"}]


def noisy_planted(rank, seed, shape=(30, 25, 20)):
    truth = full(np.ones(rank), random_factors(shape, rank, seed))
    noise = np.random.default_rng(seed + 100).standard_normal(shape)
    return truth + 0.1 * noise * np.linalg.norm(truth) / np.linalg.norm(noise)


@pytest.fixture
def visits():
    rng = np.random.default_rng(0)
    team = rng.integers(0, 2, 3000)
    return pd.DataFrame(
        {
            "user": [f"u{n}" for n in 5 * team + rng.integers(0, 5, 3000)],
            "host": np.array(["db", "git", "mail", "wiki"])[2 * team + rng.integers(0, 2, 3000)],
            "time": pd.Timestamp("2024-03-01")
            + pd.to_timedelta(24 * rng.integers(0, 9, 3000) + 8 + 6 * team, "h"),
            "bytes": 100.0 * (team + 1) + rng.standard_normal(3000),
        }
    )


@pytest.mark.parametrize("missing", ["zero", "unknown"])
def test_choose_rank_finds_a_planted_rank_under_noise_in_nine_seeds_of_ten(missing):
    found = 0
    for seed in range(10):
        rank = 3 + seed % 4
        choice = mw.choose_rank(noisy_planted(rank, seed), range(2, 9), seed=seed, missing=missing)
        found += choice.best == rank
    assert found >= 9


def test_choose_rank_finds_the_rank_of_counts():
    rng = np.random.default_rng(0)
    rates = full(np.ones(4), [rng.gamma(0.3, size=(size, 4)) for size in (60, 50, 40)])
    assert mw.choose_rank(rng.poisson(rates), range(2, 8), loss="poisson").best == 4


def test_the_evidence_turns_at_the_planted_rank():
    table = mw.choose_rank(noisy_planted(3, 0), [6, 2, 3]).table.set_index("rank")
    assert list(table.index) == [2, 3, 6]
    assert table.held_out_error[3] < 0.15 < table.held_out_error[2]
    assert table.agreement[3] > 0.7 > 0.6 > table.agreement[6]
    assert table.core_consistency[3] > 99 > table.core_consistency[6]


def test_a_saved_poisson_model_tells_later_flights_from_shuffled_ones(tmp_path):
    early, late = (rows for _, rows in flights().groupby(flights().time.dt.month > 10))
    x = mw.from_frame(early, ["carrier", "origin", "dest", "time:hour"])
    mw.cp(x, 32, loss="poisson").save(tmp_path / "m.npz")
    shuffled = late.assign(dest=np.random.default_rng(0).permutation(late.dest))
    scores = mw.load(tmp_path / "m.npz").score(pd.concat([late, shuffled]))
    assert roc_auc_score(np.repeat([0, 1], len(late)), scores.surprise) > 0.83


@pytest.mark.parametrize("kind", KINDS[:3])
def test_scores_keep_the_index_and_flag_new_labels(visits, kind):
    model = mw.cp(mw.from_frame(visits, ["user", "host", "time:hour"]), 2, **kind)
    rows = pd.DataFrame(
        {
            "USER": ["u0", "u0", "mallory", None],
            "host": ["db", "wiki", "db", "db"],
            "time": "2025-01-01 08:30",
        },
        index=[7, 7, 3, 1],
    )
    scores = model.score(rows)
    assert list(scores.index) == [7, 7, 3, 1]
    assert scores.unseen.tolist() == [False, False, True, True]
    assert np.isfinite(scores.surprise).all()
    assert scores.surprise.iloc[0] == pytest.approx(np.log(20), abs=0.3)
    assert (scores.surprise.iloc[1:] > 8).all()
    assert np.isnan(model.predict(rows)).tolist() == scores.unseen.tolist()
    assert model.score(rows[:0]).empty


def test_a_values_surprise_is_its_error_in_standard_deviations(visits):
    x = mw.from_frame(visits, ["user", "host"], "bytes", duplicates="mean")
    model = mw.cp(x, 1, missing="unknown")
    coords, values = x.to_coo()
    deviation = np.sqrt(np.mean((model.predict(coords) - values) ** 2))
    expected = abs(visits.bytes - model.predict(visits)) / deviation
    np.testing.assert_allclose(model.score(visits).surprise, expected, rtol=1e-6)


def test_like_keeps_the_numbering_and_appends_new_labels(visits):
    x = mw.from_frame(visits, ["user", "host", "time:1d"])
    later = pd.DataFrame({"user": ["a", "u3"], "host": "git", "time": ["2024-03-12", "2024-03-01"]})
    new = mw.from_frame(later, like=mw.cp(x, 2))
    assert new.shape == (11, 4, 12)
    assert new.labels[0].tolist() == [*x.labels[0], "a"]
    assert sorted(new.to_coo()[0].tolist()) == [[3, 1, 0], [10, 1, 11]]


@pytest.mark.parametrize("mode", range(3))
@pytest.mark.parametrize("nonnegative", [False, True])
def test_projection_solves_least_squares(mode, nonnegative):
    model = mw.cp(abs(noisy_planted(3, 0, (9, 8, 7))), 3, nonnegative=nonnegative)
    new = random_dense([5 if m == mode else n for m, n in enumerate(model.shape)], 0.8)
    b, c = (factor for m, factor in enumerate(model.factors) if m != mode)
    basis = np.einsum("jr,kr,r->jkr", b, c, model.weights).reshape(-1, 3)
    solve = nnls if nonnegative else lambda a, y: np.linalg.lstsq(a, y, rcond=None)
    expected = [solve(basis, row)[0] for row in np.moveaxis(new, mode, 0).reshape(5, -1)]
    np.testing.assert_allclose(model.project(sparse(new), mode), expected, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_user_with_an_old_ones_rows_gets_that_users_row(visits, kind):
    model = mw.cp(mw.from_frame(visits, ["user", "host", "time:1d"]), 2, **kind)
    twin = visits[visits.user == "u7"].assign(user="twin")
    stray = twin[:1].assign(host="unheard of")
    rows = model.project(mw.from_frame(pd.concat([twin, stray]), like=model), 0)
    assert rows.shape == (11, 2)
    # With gaps, only the prior says how much of the other team's component a user has.
    unseen = kind.keys() & {"missing"}
    np.testing.assert_allclose(rows[10], model.factors[0][7], atol=0.02 + 0.02 * len(unseen))


@pytest.mark.parametrize("kind", KINDS)
def test_slice_errors_match_the_dense_ones(kind):
    dense = abs(random_dense((9, 8, 7), 0.6))
    model = mw.cp(sparse(dense), 2, **kind)
    errors = (dense - full(*model)) * ("missing" not in kind or dense != 0)
    for mode in range(3):
        slices = np.moveaxis(errors, mode, 0).reshape(dense.shape[mode], -1)
        found = model.slice_errors(sparse(dense), mode)
        np.testing.assert_allclose(found, np.linalg.norm(slices, axis=1))


def test_a_tensor_with_other_labels_or_shape_is_refused(visits):
    model = mw.cp(mw.from_frame(visits, ["user", "host"]), 2)
    with pytest.raises(ValueError, match=r"other labels for 'host'.*like=model"):
        model.project(mw.from_frame(visits[visits.host != "db"], ["user", "host"]), 0)
    with pytest.raises(ValueError, match="mode 1 has dimension 3"):
        model.slice_errors(sparse(np.ones((10, 3))), 0)
    with pytest.raises(ValueError, match="no column 'host'"):
        model.score(visits[["user"]])


@pytest.mark.parametrize("kind", [*KINDS, "tucker"])
def test_a_loaded_model_answers_as_the_saved_one_did(visits, kind, tmp_path):
    x = mw.from_frame(visits, ["user", "host", "time:1d"], "bytes")
    model = mw.tucker(x, 2) if kind == "tucker" else mw.cp(x, 2, **kind)
    model.save(tmp_path / "m.npz")
    loaded = mw.load(tmp_path / "m.npz")
    assert (type(loaded), loaded.fit, loaded.history) == (type(model), model.fit, model.history)
    np.testing.assert_array_equal(loaded.predict(visits), model.predict(visits))
    if kind != "tucker":
        pd.testing.assert_frame_equal(loaded.score(visits), model.score(visits))
        np.testing.assert_array_equal(loaded.project(x, 0), model.project(x, 0))


def test_factors_become_labelled_frames(visits):
    model = mw.cp(mw.from_frame(visits, ["user", "host"]), 2)
    hosts = model.to_frames()[1]
    assert (hosts.index.name, list(hosts.index)) == ("host", ["db", "git", "mail", "wiki"])
    np.testing.assert_array_equal(hosts, model.factors[1])


def test_tensors_convert_to_and_from_pyttb_and_scipy():
    dense = random_dense((5, 4, 3))
    x = sparse(dense)
    np.testing.assert_array_equal(x.to_pyttb().double(), dense)
    np.testing.assert_array_equal(x.to_scipy().toarray(), dense)
    assert cells(mw.from_pyttb(x.to_pyttb())) == cells(mw.from_scipy(x.to_scipy())) == cells(x)
    np.testing.assert_array_equal(densify(mw.from_scipy(csr_array(dense[0]))), dense[0])


@pytest.mark.parametrize("fit", [mw.cp, mw.tucker])
def test_models_convert_to_and_from_pyttb_and_tensorly(fit):
    model = fit(random_dense((5, 4, 3)), 2)
    everywhere = np.argwhere(np.ones(model.shape))
    for values in (
        model.to_pyttb().double().ravel(),
        model.to_tensorly().to_tensor().ravel(),
        mw.from_pyttb(model.to_pyttb()).predict(everywhere),
        mw.from_tensorly(model.to_tensorly()).predict(everywhere),
    ):
        np.testing.assert_allclose(values, model.predict(everywhere), atol=1e-12)


def test_a_converted_model_is_put_in_standard_form():
    theirs = tensorly.cp_tensor.CPTensor((np.array([0.5, -3.0]), random_factors((5, 4, 3), 2)))
    model = mw.from_tensorly(theirs)
    np.testing.assert_allclose(full(*model), theirs.to_tensor())
    np.testing.assert_allclose(np.linalg.norm(model.factors[1], axis=0), 1)
    assert model.weights[0] > model.weights[1] > 0


def test_a_label_is_known_in_either_unicode_form():
    composed, apart = "Zo\u00eb", "Zoe\u0308"
    for saved, scored in ((composed, apart), (apart, composed)):
        rows = pd.DataFrame({"user": ["Al", saved, saved], "host": "db"})
        model = mw.cp(mw.from_frame(rows, ["user", "host"]), 1)
        found = model.predict(pd.DataFrame({"user": [scored, "Zoe"], "host": "db"}))
        np.testing.assert_allclose(found, [2, np.nan])

"""Non-negative, penalised, Poisson and Tucker fits, against definitions and other libraries."""

import modeweave as mw
import numpy as np
import pytest
import pyttb
import tensorly
from helpers import TRAVERSALS, densify, flights, full, random_dense, random_factors, sparse


def positive_factors(shape, rank, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.gamma(0.5, size=(size, rank)) for size in shape]


def counts(shape, rank, seed=0):
    rates = full(np.ones(rank), positive_factors(shape, rank, seed))
    return np.random.default_rng(seed).poisson(rates).astype(float)


def fit_of(dense, model):
    return 1 - np.linalg.norm(dense - model) / np.linalg.norm(dense)


def log_likelihood(dense, rates):
    return (dense[dense > 0] * np.log(rates[dense > 0])).sum() - rates.sum()


@pytest.mark.parametrize("form", [sparse, np.asarray])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_non_negative_cp_reaches_tensorlys_fit(form, dtype, simd):
    dense = counts((30, 25, 20), 4)
    theirs = tensorly.decomposition.non_negative_parafac_hals(dense, 4, 60, random_state=0)
    model = mw.cp(form(dense), 4, nonnegative=True, dtype=dtype)
    assert model.fit > fit_of(dense, tensorly.cp_to_tensor(theirs)) - 1e-3
    assert model.fit == pytest.approx(fit_of(dense, full(*model)), abs=1e-4)
    assert min(factor.min() for factor in model.factors) >= 0
    assert model.weights.dtype == dtype


@pytest.mark.parametrize("missing", ["zero", "unknown"])
@pytest.mark.parametrize(("reg", "l1", "nonnegative"), [(3, 0, False), (0, 2, False), (1, 2, True)])
def test_a_penalised_mode_meets_the_conditions_for_a_minimum(reg, l1, nonnegative, missing):
    dense = 20 * random_dense((9, 8, 7), 0.7)
    start = [f / np.linalg.norm(f, axis=0) for f in positive_factors(dense.shape, 3)]
    options = {"reg": reg, "l1": l1, "nonnegative": nonnegative, "missing": missing}
    model = mw.cp(sparse(dense), 3, init=start, frozen=[1, 2], tol=0, max_iters=30, **options)
    weights, (a, b, c) = model
    a = a * weights
    errors = (full(*model) - dense) * (missing == "zero" or dense != 0)
    slope = np.einsum("ijk,jr,kr->ir", errors, b, c) + reg * a
    np.testing.assert_allclose(slope[a != 0], -l1 * np.sign(a[a != 0]), atol=1e-5)
    assert np.all((-slope if nonnegative else abs(slope))[a == 0] <= l1 + 1e-6)
    assert (a == 0).any() == (l1 > 0)


def test_an_l2_penalty_shrinks_a_matrixs_singular_values_by_itself():
    matrix = np.random.default_rng(0).standard_normal((12, 9))
    model = mw.cp(matrix, 9, reg=2.0, tol=0, max_iters=500)
    u, s, vt = np.linalg.svd(matrix, full_matrices=False)
    np.testing.assert_allclose(full(*model), u * np.maximum(s - 2, 0) @ vt, atol=1e-4)


@pytest.mark.parametrize(
    "kind", [{}, {"nonnegative": True}, {"loss": "poisson"}, {"missing": "unknown"}]
)
def test_a_frozen_mode_keeps_its_columns(kind):
    dense = counts((12, 11, 10), 3)
    start = positive_factors(dense.shape, 3, seed=5)
    model = mw.cp(sparse(dense), 3, init=start, frozen=[1], **kind)
    units = start[1] / np.linalg.norm(start[1], axis=0)
    order = (model.factors[1].T @ units).argmax(axis=0)
    np.testing.assert_allclose(model.factors[1][:, order], units)
    # A frozen factor is handed back from the start, so only this shows that the fit used it.
    seen = dense != 0 if "missing" in kind else slice(None)
    assert model.fit == pytest.approx(fit_of(dense[seen], full(*model)[seen]))
    assert model.fit < mw.cp(sparse(dense), 3, init=start, **kind).fit - 0.05


@pytest.mark.parametrize("traversal", TRAVERSALS)
def test_poisson_cp_reports_its_true_log_likelihood(traversal, simd):
    dense = counts((14, 9, 5, 11), 3)
    model = mw.cp(sparse(dense, traversal=traversal), 3, loss="poisson")
    assert model.log_likelihood == pytest.approx(log_likelihood(dense, full(*model)), rel=1e-9)
    assert model.fit == pytest.approx(fit_of(dense, full(*model)))
    assert full(*model).sum() == pytest.approx(dense.sum(), rel=1e-4)


def test_poisson_cp_reaches_pyttbs_log_likelihood():
    dense = counts((30, 25, 20), 4)
    start = positive_factors(dense.shape, 4, seed=3)
    first = pyttb.ktensor([np.asfortranarray(factor) for factor in start])
    theirs = pyttb.cp_apr(sparse(dense).to_pyttb(), 4, init=first, maxiters=60, printitn=0)[0]
    target = log_likelihood(dense, theirs.double())
    model = mw.cp(dense, 4, loss="poisson", init=start)
    assert model.log_likelihood > target - 1e-3 * abs(target)


def test_poisson_cp_escapes_the_local_maxima_that_plain_updates_stop_at():
    x = mw.from_frame(flights(), ["carrier", "origin", "dest", "time:hour"])
    searched = [mw.cp(x, 8, loss="poisson", seed=seed) for seed in range(5)]
    plain = [mw.cp(x, 8, loss="poisson", seed=seed, tol=0).log_likelihood for seed in range(5)]
    assert min(model.log_likelihood for model in searched) > np.mean(plain)
    # The history is the best so far, which rises whatever happens. The factors must bear it out.
    for model in searched:
        assert log_likelihood(densify(x), full(*model)) == pytest.approx(max(model.history))


def test_poisson_cp_leaves_a_maximum_that_no_merge_and_split_improves():
    table = flights().assign(day=lambda rows: rows.time.dt.day_of_year)
    x = mw.from_frame(table, ["carrier", "dest", "day"])
    rng = np.random.default_rng(0)
    start = [rng.random((size, 8)) for size in x.shape]
    # Where pyttb's cp_apr ends from this start, which takes it minutes.
    assert mw.cp(x, 8, loss="poisson", init=start).log_likelihood > 242_421


@pytest.mark.parametrize("scale", [1e-150, 1e150])
@pytest.mark.parametrize(
    "kind", [{"nonnegative": True}, {"loss": "poisson"}, {"missing": "unknown"}]
)
def test_the_scale_of_the_values_changes_only_the_weights(kind, scale):
    dense = counts((12, 11, 10), 2)
    plain, scaled = (mw.cp(sparse(dense * s), 2, tol=0, max_iters=8, **kind) for s in (1, scale))
    np.testing.assert_allclose(scaled.weights / scale, plain.weights, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"loss": "poisson"}, "needs counts, but .* negative"),
        ({"loss": "poisson", "missing": "unknown"}, "needs counts, but .* negative"),
        ({"loss": "poisson", "reg": 1}, "no reg or l1"),
        ({"loss": "cauchy"}, "must be one of"),
        ({"reg": -1}, "reg is -1"),
        ({"l1": np.nan}, "l1 is nan"),
        ({"frozen": [0]}, "need init"),
        ({"frozen": [0, 1], "init": random_factors((4, 5), 2)}, "every mode is frozen"),
        ({"missing": "unknown", "validation": 0.9}, "validation is 0.9"),
        ({"nonnegative": "yes"}, "True or False"),
        ({"resume": True}, "needs a checkpoint"),
    ],
)
def test_options_that_make_no_model_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        mw.cp(sparse(random_dense((4, 5), 0.9)), 2, **options)


@pytest.mark.parametrize(
    ("shape", "ranks"),
    [((30, 20), (4, 4)), ((30, 25, 20), (5, 4, 3)), ((9, 8, 7, 6), (3, 2, 4, 2))],
)
def test_tucker_reaches_pyttbs_and_tensorlys_fits(shape, ranks, simd):
    dense = counts(shape, 6)
    x = sparse(dense)
    model = mw.tucker(x, ranks)
    theirs = tensorly.tucker_to_tensor(tensorly.decomposition.tucker(dense, ranks))
    pyttbs = pyttb.tucker_als(pyttb.tensor(dense), list(ranks), init="nvecs", printitn=0)[2]["fit"]
    assert model.fit > max(fit_of(dense, theirs), pyttbs) - 1e-3
    rebuilt = tensorly.tucker_to_tensor(tuple(model))
    assert model.fit == pytest.approx(fit_of(dense, rebuilt))
    np.testing.assert_allclose(model.predict(np.argwhere(dense)), rebuilt[dense != 0], atol=1e-9)
    for factor, rank in zip(model.factors, ranks, strict=True):
        np.testing.assert_allclose(factor.T @ factor, np.eye(rank), atol=1e-12)


@pytest.mark.parametrize("traversal", TRAVERSALS)
@pytest.mark.parametrize("threads", [1, 3])
def test_tucker_is_the_same_for_long_modes_in_any_traversal(traversal, threads):
    rng = np.random.default_rng(0)
    coords = (rng.random((6000, 3)) ** 3 * [9000, 40, 30]).astype(int)
    x = mw.SparseTensor(coords, rng.random(6000), traversal=traversal)
    core, factors = mw.tucker(x, (20, 24, 22), max_iters=3, threads=threads)
    expected = np.einsum("ijk,ia,jb,kc->abc", densify(x), *factors, optimize=True)
    np.testing.assert_allclose(core, expected, atol=1e-9)
    # Any factors have such a core, so they are checked against another layout's too.
    like = "tiled" if x.traversal == "tiled" else "lexicographic"  # It takes as many steps.
    plain = mw.SparseTensor(*x.to_coo(), traversal=like, mode_order=[2, 0, 1])
    other = mw.tucker(plain, (20, 24, 22), max_iters=3, threads=2)
    for ours, theirs in zip(factors, other.factors, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_tucker_in_float32_still_reports_a_true_fit_on_exact_data():
    dense = full(np.ones(2), random_factors((16, 15, 14), 2))
    model = mw.tucker(dense, 2, dtype="float32")
    assert model.core.dtype == model.factors[0].dtype == np.float32
    assert model.fit == pytest.approx(
        fit_of(dense, tensorly.tucker_to_tensor(tuple(model))), abs=1e-6
    )


def test_tucker_with_ranks_past_the_datas_is_exact_and_orthonormal():
    dense = full(np.ones(2), random_factors((6, 5, 4), 2))
    model = mw.tucker(dense, (6, 2, 2))
    np.testing.assert_allclose(tensorly.tucker_to_tensor(tuple(model)), dense, atol=1e-9)
    np.testing.assert_allclose(model.factors[0].T @ model.factors[0], np.eye(6), atol=1e-12)


@pytest.mark.parametrize(
    ("ranks", "cause"), [((2, 2), "2 ranks, but"), ((2, 9, 2), "only 5"), (0, "at least 1")]
)
def test_impossible_tucker_ranks_are_refused(ranks, cause):
    with pytest.raises(ValueError, match=cause):
        mw.tucker(random_dense((4, 5, 6)), ranks)

"""With default options, a fit ends at the right model, or warns."""

import warnings

import modeweave as mw
import numpy as np
import pytest
from helpers import full, random_dense, random_factors, skewed_counts, sparse
from tensorly.datasets import load_kinetic


def outer(factors):
    return full(np.ones(factors[0].shape[1]), factors)


def uniform_factors(shape, rank, seed):
    rng = np.random.default_rng(seed)
    return [rng.random((size, rank)) for size in shape]


def rmse(model, truth):
    return np.sqrt(np.mean((full(*model) - truth) ** 2))


def with_gaps(x, share, seed=0):
    return np.where(np.random.default_rng(seed).random(x.shape) < share, np.nan, x)


@pytest.mark.parametrize("options", [{}, {"nonnegative": True, "reg": 0}])
def test_completion_keeps_every_component_of_a_small_tensor(options):
    for seed in range(20):
        x = outer(uniform_factors((6, 7, 8), 2, seed))
        assert mw.cp(x, 2, missing="unknown", seed=seed, **options).fit > 0.99


@pytest.mark.parametrize("validation", [0.1, 0])
def test_completion_keeps_the_kinetic_datas_fourth_component(validation):
    data = load_kinetic()
    x = np.where(data.missing_values_position, np.nan, data.tensor)
    assert mw.cp(x, 4, missing="unknown", validation=validation).fit > 0.970


@pytest.mark.parametrize(
    ("mean", "gaps", "missing"), [(1013, 0.7, "unknown"), (100, 0, "unknown"), (100, 0, "zero")]
)
def test_a_large_mean_hides_no_component(mean, gaps, missing):
    for seed in range(3):
        truth = outer(random_factors((100, 40, 20), 3, seed)) + mean
        assert rmse(mw.cp(with_gaps(truth, gaps), 4, missing=missing, seed=seed), truth) < 0.05


def test_three_cells_of_a_rank_one_matrix_give_the_fourth():
    model = mw.cp([[1, 2], [2, np.nan]], 1, missing="unknown")
    assert model.predict([[1, 1]]) == pytest.approx([4], abs=1e-3)


def test_collinear_factors_are_no_swamp():
    mixing = np.linalg.cholesky(0.9 + 0.1 * np.eye(5)).T
    for seed in range(5):
        x = outer([np.linalg.qr(f)[0] @ mixing for f in random_factors((30, 30, 30), 5, seed)])
        assert mw.cp(x, 5, seed=seed).fit > 0.999


@pytest.mark.parametrize("kind", [{}, {"nonnegative": True}, {"loss": "poisson"}])
def test_extrapolation_gets_further_than_the_textbook_in_the_median(kind):
    x, gains = outer(uniform_factors((20, 25, 30), 6, 0)), []
    for seed in range(5):
        iterations = {"max_iters": 10 if "loss" in kind else 30, "seed": seed, "starts": 1}
        fast, plain = (mw.cp(x, 6, tol=tol, **iterations, **kind) for tol in (1e-12, 0))
        gains.append(fast.history[-1] - plain.history[-1])
    assert np.median(gains) > 0


def test_the_best_of_the_starts_wins_and_each_reports_its_progress():
    x, runs = random_dense((8, 9, 10)), []

    def note(iteration, fit):
        runs.append([fit]) if iteration == 1 else runs[-1].append(fit)

    model = mw.cp(x, 3, starts=5, max_iters=15, progress=note)
    assert len(runs) == 5 and len({run[-1] for run in runs}) == 5
    assert model.history == max(runs, key=lambda run: run[-1])
    assert model.fit == pytest.approx(1 - np.linalg.norm(x - full(*model)) / np.linalg.norm(x))


@pytest.mark.parametrize("form", [np.asarray, sparse])
@pytest.mark.parametrize("shape", [(12, 30, 20), (40, 50, 60)])
def test_the_svd_start_is_each_unfoldings_leading_vectors(form, shape):
    x = full([9, 3, 1], random_factors(shape, 3)) + 0.01 * random_dense(shape, 1)
    leading = [
        np.linalg.svd(np.moveaxis(x, mode, 0).reshape(size, -1), full_matrices=False)[0][:, :3]
        for mode, size in enumerate(shape)
    ]
    ours, given = (mw.cp(form(x), 3, init=init, tol=0, max_iters=2) for init in ("svd", leading))
    assert ours.history == pytest.approx(given.history, abs=1e-6)


@pytest.mark.parametrize("kind", [{}, {"loss": "poisson"}, {"missing": "unknown"}])
def test_a_large_fit_begins_in_float32_but_ends_and_resumes_in_float64(kind, tmp_path):
    x, options = skewed_counts((5000, 300, 200), 200_000), {"max_iters": 12, **kind}
    model = mw.cp(x, 16, **options)
    coords, values = x.to_coo()
    expected = model.predict(coords)
    if not kind:
        grams = np.prod([f.T @ f for f in model.factors], axis=0)
        squares = values @ values - 2 * values @ expected + model.weights @ grams @ model.weights
        assert model.fit == pytest.approx(1 - np.sqrt(squares / (values @ values)), abs=1e-12)

    def stop(*_):
        raise KeyboardInterrupt

    for _ in range(13):
        try:
            resumed = mw.cp(x, 16, checkpoint=tmp_path / "c", resume=True, progress=stop, **options)
        except KeyboardInterrupt:
            continue
        break
    assert resumed.history == model.history
    np.testing.assert_array_equal(resumed.predict(coords), expected)


@pytest.mark.parametrize("kind", [{}, {"reg": 0.1}, {"nonnegative": True}, {"dtype": "float32"}])
@pytest.mark.parametrize("shape", [(20, 25), (9, 12, 10), (5000, 3, 4), (5, 6, 4, 7)])
def test_few_gaps_give_the_fit_that_the_known_cells_give(shape, kind):
    x = with_gaps(outer(uniform_factors(shape, 3, 0)) + 0.05 * random_dense(shape, 1), 0.1)
    x[1], x[2, 1:] = np.nan, np.nan
    known = np.argwhere(~np.isnan(x))
    start = uniform_factors(shape, 3, 1)
    options = {"missing": "unknown", "tol": 0, "max_iters": 4, "mode_order": range(len(shape))}
    # A learnt prior would begin from the longer mode's length, so that mode is frozen.
    options |= kind if "reg" in kind else kind | {"frozen": [len(shape) - 1]}
    # Empty slices make the same cells too small a share to be taken for a dense array.
    padded = mw.SparseTensor(known, x[tuple(known.T)], (*shape[:-1], 3 * shape[-1]))
    padded_start = [*start[:-1], np.vstack([start[-1], np.zeros((2 * shape[-1], 3))])]
    dense = mw.cp(x, 3, init=start, **options)
    plain = mw.cp(padded, 3, init=padded_start, **options)
    tolerance = 1e-3 if "dtype" in kind else 1e-9
    assert dense.history == pytest.approx(plain.history, abs=tolerance)
    np.testing.assert_allclose(dense.predict(known), plain.predict(known), atol=10 * tolerance)


def test_no_huge_cell_of_a_sparse_tensor_is_missed():
    rng = np.random.default_rng(0)
    coords, values = rng.integers(0, 3000, (20_000, 3)), np.ones(20_000)
    values[:40] = 1000 * 0.9 ** np.arange(40)
    best = 1 - np.linalg.norm(values[8:]) / np.linalg.norm(values)
    x = mw.SparseTensor(coords, values)
    fits = [mw.cp(x, 8, seed=seed, starts=1).fit for seed in range(5)]
    assert np.median(fits) == pytest.approx(best, abs=1e-4)
    assert min(fits) > max(mw.cp(x, 8, seed=seed, tol=0).fit for seed in range(5))


def test_frozen_factors_keep_their_order_and_their_bits():
    model = mw.cp(full([5, 3, 1], random_factors((8, 9, 10), 3)), 3)
    reweighted = full([1, 3, 50], model.factors)
    again = mw.cp(reweighted, 3, init=model, frozen=[1, 2])
    assert again.weights == pytest.approx([1, 3, 50])
    for mode in (1, 2):
        np.testing.assert_array_equal(again.factors[mode], model.factors[mode])


def test_it_warns_of_running_out_of_iterations_but_not_of_a_sound_fit():
    x = outer(random_factors((8, 9, 10), 3))
    with pytest.warns(UserWarning, match="not converged after 2 iterations; raise max_iters"):
        mw.cp(x, 3, max_iters=2)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        mw.cp(x, 3)
        mw.cp(x, 3, max_iters=2, tol=0)


def test_it_warns_of_dead_components():
    with pytest.warns(UserWarning, match="2 of the 3 components died; lower the rank or the pen"):
        mw.cp(outer(uniform_factors((8, 9, 10), 1, 0)), 3, reg=0.5)


def test_it_warns_of_components_that_diverge_and_cancel():
    # This tensor has rank 3, but is the limit of tensors of rank 2.
    x = np.zeros((2, 2, 2))
    x[0, 0, 1] = x[0, 1, 0] = x[1, 0, 0] = 1
    with pytest.warns(UserWarning, match="components 1 and 2 .* diverge and cancel"):
        mw.cp(x, 2, max_iters=500)


def test_the_command_takes_starts_and_passes_warnings_on(cli):
    x = sparse(random_dense((8, 9, 10)))
    mw.write(x, "x.tns")
    command = ["cp", "x.tns", "--rank", 3, "--max-iters", 3]
    assert cli.json(*command, "--starts", 3)["fit"] == mw.cp(x, 3, max_iters=3, starts=3).fit
    assert cli.json(*command, "--svd-start")["fit"] == mw.cp(x, 3, max_iters=3, init="svd").fit
    assert "raise max_iters" in cli.run(*command)[2]


def test_choose_rank_is_steady_on_small_noisy_arrays():
    truth = outer(random_factors((12, 10, 8), 3))
    x = truth + 0.3 * truth.std() * random_dense(truth.shape, 1)
    for seed in range(0, 50, 10):
        choice = mw.choose_rank(x, range(1, 7), seed=seed)
        errors = choice.table.held_out_error
        assert choice.best == 3 and errors.max() < 1 and np.diff(errors).max() < 0.01


def test_choose_rank_passes_over_components_that_gain_little_and_are_unsound():
    # Three peaks, and a faint ridge that no few components can fit, as in a spectrum.
    rng, axis = np.random.default_rng(0), np.linspace(0, 1, 30)[:, None]
    peaks = np.exp(-(((axis - [0.3, 0.5, 0.7]) / 0.15) ** 2))
    x = outer([rng.random((5, 3)), peaks, peaks[::-1]]) + 0.03 * np.exp(
        -(((axis - axis.T) / 0.1) ** 2)
    )
    choice = mw.choose_rank(x + 0.003 * rng.standard_normal(x.shape), range(2, 7))
    assert choice.best == 3 and "predicts better" in choice.reason
    assert choice.table.held_out_error.idxmin() > 1


def test_choose_rank_takes_cps_options_and_notes_the_last_rank():
    x = with_gaps(outer(random_factors((15, 14, 13), 4)), 0.3)
    options = {"validation": 0.2, "mode_order": [2, 1, 0], "dtype": "float32", "starts": 2}
    choice = mw.choose_rank(x, [1, 2], missing="unknown", init="svd", **options)
    assert choice.best == 2 and "highest one tried" in repr(choice)


@pytest.mark.parametrize("shape", [(100, 40, 30), (20, 18, 16)])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_no_component_of_centred_data_is_lost_to_a_redundant_column(shape, is_sparse):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        factors = [rng.uniform(-1, 1, (size, 5)) for size in shape]
        x = full([5, 4, 3, 2, 1], factors) + 0.01 * rng.standard_normal(shape)
        model = mw.cp(sparse(x) if is_sparse else x, 5)
        assert mw.match(model, (None, factors)).score > 0.99, seed

"""Fits that go by a compression or a wider model, against those that do not."""

import modeweave as mw
import numpy as np
import pytest
from helpers import full, random_factors, run_python, sparse
from tensorly import tucker_to_tensor
from tensorly.decomposition import tucker

SHAPES = [(50, 40, 30), (3, 700, 31), (4000, 5, 6), (17, 9, 25, 20), (300, 200)]


def planted(shape, rank=3, noise=0.05, seed=1):
    truth = full(np.ones(rank), [abs(f) for f in random_factors(shape, rank, seed)])
    return truth + noise * truth.std() * np.random.default_rng(seed).standard_normal(shape)


def fit_of(estimate, x):
    return 1 - np.linalg.norm(estimate - x) / np.linalg.norm(x)


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
def test_cp_on_a_core_is_as_good_as_on_the_array(shape, dtype, nonnegative, monkeypatch):
    x = planted(shape).astype(dtype)
    model = mw.cp(x, 3, nonnegative=nonnegative)
    assert model.settings["core_shape"] == [min(size, 10) for size in shape]
    assert model.fit == pytest.approx(fit_of(model.to_dense(), x), abs=1e-4)
    assert not nonnegative or min(factor.min() for factor in model.factors) >= 0
    monkeypatch.setenv("MODEWEAVE_WITHOUT", "compression")
    assert model.fit > mw.cp(x, 3, nonnegative=nonnegative, max_iters=500).fit - 1e-4


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
def test_dense_tucker_matches_tensorly(shape, dtype):
    x = planted(shape, 5, 0.3)
    model = mw.tucker(x.astype(dtype), 3)
    assert "core_shape" in model.settings
    assert model.fit == pytest.approx(fit_of(model.to_dense(), x), abs=1e-4)
    assert model.fit > fit_of(tucker_to_tensor(tucker(x, [3] * len(shape))), x) - 1e-4


@pytest.mark.parametrize("ranks", [(3, 4, 2), (3, None, 4), (None, None, 2)])
def test_textbook_tucker_is_the_same_for_an_array_and_its_cells(ranks):
    x = planted((21, 13, 37), 6)
    dense, stored = (mw.tucker(each, ranks, tol=0, max_iters=3) for each in (x, sparse(x)))
    np.testing.assert_allclose(dense.to_dense(), stored.to_dense(), atol=1e-8)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_compression_keeps_extreme_values_in_range(scale):
    x = planted(SHAPES[0])
    for fit in (mw.cp, mw.tucker):
        assert fit(scale * x, 3).fit == pytest.approx(fit(x, 3).fit, abs=1e-6)


def test_a_part_that_lies_in_a_few_fibers_is_not_compressed_away():
    x = planted((60, 80, 90), 2, 0.01)
    x[:, 17, 33] += 30 * np.random.default_rng(0).standard_normal(60)
    assert abs(mw.cp(x, 3).to_dense() - x)[:, 17, 33].max() < 0.2


@pytest.mark.parametrize("seed", range(3))
def test_the_rank_of_a_large_array_is_chosen_on_its_core(seed):
    choice = mw.choose_rank(planted((60, 50, 40), 4, seed=seed), range(1, 8), seed=seed)
    assert choice.best == choice.for_prediction == 4
    row = choice.table.set_index("rank").loc[4]
    assert row.held_out_error == pytest.approx(1 - row.fit, rel=0.1)


def test_thin_products_are_right_under_each_instruction_set(simd):
    code = """
import modeweave as mw, numpy as np
rng = np.random.default_rng(0)
for shape, rank in (((7, 11, 523), 5), ((190, 3, 29), 27), ((61, 33), 9)):
    x, start = rng.random(shape), [rng.random((size, rank)) for size in shape]
    stored = mw.SparseTensor(np.argwhere(x), x.ravel())
    a, b = (mw.cp(each, rank, init=start, tol=0, max_iters=2).fit for each in (x, stored))
    print(abs(a - b))
"""
    assert max(map(float, run_python(code).split())) < 1e-9


@pytest.mark.parametrize("nonnegative", [False, True])
def test_widening_finds_the_largest_of_many_separate_blocks(nonnegative, monkeypatch):
    """Each component settles on some block, so a plain start misses large ones."""
    sizes = np.linspace(2, 1, 24)
    block = np.argwhere(np.ones((6, 6, 6)))
    x = mw.SparseTensor(np.vstack([block + 6 * b for b in range(24)]), sizes.repeat(216))
    best = 1 - np.sqrt(np.sum(sizes[8:] ** 2) / np.sum(sizes**2))

    def mean_fit():
        fits = [mw.cp(x, 8, nonnegative=nonnegative, starts=1, seed=s).fit for s in range(8)]
        assert max(fits) <= best + 1e-9
        return np.mean(fits)

    widened = mean_fit()
    monkeypatch.setenv("MODEWEAVE_WITHOUT", "widening")
    assert best - widened < 0.5 * (best - mean_fit())


def test_a_wide_model_is_pruned_on_its_core():
    rng = np.random.default_rng(0)
    x = rng.poisson(0.3 * planted((400, 30, 20), 4, 0)).astype(float)
    model = mw.cp(sparse(x), 4, starts=1)
    assert model.settings["moves"] == {"widening": 1}
    assert model.history[0] > mw.cp(x, 4, starts=8).fit - 2e-3


def test_completion_keeps_the_small_components_of_a_good_start():
    start = [np.c_[np.full(n, 280 ** (1 / 3)), 2 + np.sin(np.arange(n) / 3)] for n in (12, 8, 9)]
    sea = np.einsum("ir,jr,kr->ijk", *start)
    gappy = np.where(np.random.default_rng(0).random(sea.shape) < 0.2, np.nan, sea)
    model = mw.cp(gappy, 2, missing="unknown", init=start, max_iters=5, goal="prediction")
    np.testing.assert_allclose(model.to_dense(), sea, atol=0.01)

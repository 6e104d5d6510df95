import pickle

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
from helpers import LETTERS, TRAVERSALS, cells, densify, random_dense, random_factors, sparse

SHAPES = [(40, 50), (9, 14, 12), (6, 7, 5, 8), (4, 5, 3, 6, 4), (3, 4, 2, 5, 3, 4)]


def dense_mttkrp(dense, factors, mode):
    modes = LETTERS[: dense.ndim]
    others = [m for m in range(dense.ndim) if m != mode]
    formula = f"{modes},{','.join(modes[m] + 'r' for m in others)}->{modes[mode]}r"
    return np.einsum(formula, dense, *(factors[m] for m in others))


@pytest.mark.parametrize("shape", SHAPES, ids=len)
@pytest.mark.parametrize("traversal", TRAVERSALS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 2e-3)])
def test_products_match_numpy(shape, traversal, dtype, tolerance, simd):
    dense = random_dense(shape)
    x = sparse(dense.astype(dtype), traversal=traversal)

    def check(actual, expected):
        assert actual.dtype == dtype
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)

    for rank in (1, 3, 16, 33):
        factors = [factor.astype(dtype) for factor in random_factors(shape, rank)]
        for mode, factor in enumerate(factors):
            product = np.tensordot(factor, dense, (0, mode))
            check(mw.mttkrp(x, factors, mode), dense_mttkrp(dense, factors, mode))
            check(mw.ttm(x, factor.T, mode).to_dense(), np.moveaxis(product, 0, mode))
            check(densify(mw.ttv(x, factor[:, 0], mode)), product[0])


def test_operands_may_be_fortran_ordered_strided_or_integer_and_are_not_changed():
    dense = random_dense((5, 6, 7))
    a, b, c = random_factors(dense.shape, 4)
    factors = [np.asfortranarray(a), np.repeat(b, 2, axis=1)[::-1, ::2], (9 * c).astype(np.int8)]
    copies = [factor.copy() for factor in factors]
    for mode in range(3):
        np.testing.assert_allclose(
            mw.mttkrp(sparse(dense), factors, mode), dense_mttkrp(dense, copies, mode)
        )
    assert all(map(np.array_equal, factors, copies))


@pytest.mark.parametrize("traversal", ["auto", "lexicographic", "z"])
@pytest.mark.parametrize("shape", [(2, 3, 70, 300), (1, 2, 3, 30_000), (3, 5000, 9)])
def test_products_of_tensors_whose_first_modes_are_too_short_to_cut(shape, traversal):
    rng = np.random.default_rng(0)
    dense = rng.integers(-1, 3, shape)
    x = mw.SparseTensor(np.argwhere(dense), dense[dense != 0], shape, traversal=traversal)
    for mode, size in enumerate(shape):
        vector = rng.integers(1, 9, size)
        product = np.tensordot(vector, dense, (0, mode))
        result = mw.ttv(x, vector, mode)
        assert result.nnz == dense.any(mode).sum()
        assert np.array_equal(densify(result), product)
        assert np.array_equal(mw.ttm(x, vector[None], mode).to_dense().squeeze(mode), product)


def sums_by_pandas(coords, values, vectors, modes):
    kept = [m for m in range(coords.shape[1]) if m not in modes]
    terms = values * np.prod([v[coords[:, m]] for v, m in zip(vectors, modes, strict=True)], axis=0)
    return pd.Series(terms).groupby([coords[:, m] for m in kept]).sum()


@pytest.mark.parametrize("traversal", ["auto", "lexicographic", "hilbert"])
@pytest.mark.parametrize(
    "shape", [(40, 60, 3000), (3000, 2000, 1000), (9000, 3, 7000, 20), (3000, 4000, 30, 2000, 50)]
)
def test_products_are_right_when_the_fibers_take_many_batches(shape, traversal):
    rng = np.random.default_rng(0)
    draws = (rng.random((120_000, len(shape))) ** 3 * shape).astype(int)
    x = mw.SparseTensor(draws, rng.random(len(draws)), shape, traversal=traversal)
    coords, values = x.to_coo()
    for modes in [[0], [1], [len(shape) - 1], [1, 0]]:
        vectors = [rng.random(shape[m]) for m in modes]
        expected = sums_by_pandas(coords, values, vectors, modes)
        cells, sums = mw.ttv(x, vectors, modes, threads=3).to_coo()
        order = np.lexsort(cells.T[::-1])
        np.testing.assert_array_equal(cells[order], expected.index.to_frame())
        np.testing.assert_allclose(sums[order], expected)
        if len(modes) == 1:
            planned = mw.ttv_plan(x, modes[0], threads=1)(vectors[0]).to_coo()
            assert np.array_equal(planned[0], cells) and np.array_equal(planned[1], sums)
            fibers = mw.ttm(x, np.outer([1, 2], vectors[0]), modes[0], threads=2)
            np.testing.assert_array_equal(fibers.coords, cells)
            np.testing.assert_allclose(fibers.values, np.outer(sums, [1, 2]))


def test_a_plan_s_results_are_their_own_and_keep_labels_and_precision(tmp_path):
    rows = pd.DataFrame({"user": ["al", "bo", "al"], "host": ["db", "web", "web"]})
    plan = pickle.loads(pickle.dumps(mw.ttv_plan(mw.from_frame(rows, ["user", "host"]), "host")))
    results = [plan([n, 10]) for n in range(6)][::2] + [plan([n, 10]) for n in range(6, 9)]
    del plan
    assert [cells(y) for y in results] == [
        {("al",): n + 10, ("bo",): 10} for n in (0, 2, 4, 6, 7, 8)
    ]
    mw.write(results[0], tmp_path / "y.bitif")
    assert cells(mw.read(tmp_path / "y.bitif")) == cells(results[0])
    plan = mw.ttv_plan(sparse(np.full((2, 2), 3e38, np.float32)), 0)
    assert plan(np.float32([1, 0])).dtype == np.float32 and plan([1.0, 1.0]).dtype == np.float64
    with pytest.raises(ValueError, match="overflows float32"):
        plan(np.float32([1, 1]))
    with pytest.raises(ValueError, match="length 3"):
        plan([1, 2, 3])


def test_ttv_along_every_mode_is_a_number_and_bad_lists_are_refused():
    dense, vectors = random_dense((4, 5, 6)), [f[:, 0] for f in random_factors((6, 4, 5), 1)]
    x = sparse(dense)
    assert mw.ttv(x, vectors, [2, 0, 1]) == pytest.approx(np.einsum("ijk,k,i,j", dense, *vectors))
    for given, modes, cause in [
        (vectors, [2, 0], "3 vectors"),
        (vectors[:1] * 2, [2, 2], "twice"),
        ([], [], "at least"),
    ]:
        with pytest.raises(ValueError, match=cause):
            mw.ttv(x, given, modes)


def test_ttv_chains_down_to_order_one():
    x = mw.SparseTensor([[9000, 1, 70_000], [9000, 2, 5], [3, 1, 5]], [1, 2, 3])
    y = mw.ttv(mw.ttv(x, [0, 10, 100], 1), np.arange(70_001), 1)
    assert (y.shape, cells(y)) == ((9001,), {(9000,): 701_000, (3,): 150})
    with pytest.raises(ValueError, match="order 2 or more"):
        mw.ttv(y, np.ones(9001), 0)


def test_products_work_beside_modes_too_long_to_hold():
    last = 2**32 - 2
    x = mw.SparseTensor([[last, 0, 7], [last, 1, 7], [0, 1, last]], [1, 2, 3], traversal="z")
    assert cells(mw.ttv(x, [1, 10], 1)) == {(last, 7): 21, (0, last): 30}
    fibers = mw.ttm(x, np.eye(2), 1)
    assert fibers.coords.tolist() == [[0, last], [last, 7]]
    assert fibers.values.tolist() == [[0, 3], [1, 2]]
    with pytest.raises(MemoryError, match="dense array"):
        fibers.to_dense()


def test_a_ttm_that_cannot_fit_is_refused():
    x = mw.SparseTensor(np.c_[np.arange(10**6), np.zeros(10**6, int)], np.ones(10**6))
    with pytest.raises(MemoryError, match="1000000 fibers"):
        mw.ttm(x, np.ones((10**7, 1)), 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: mw.ttv(x, np.ones(3), 0), "length 3, but mode 0 has dimension 2"),
        (lambda x: mw.ttv(x, np.ones(2), 2), "mode 2 is not in"),
        (lambda x: mw.ttv(x, np.ones(2), -1), "at least 0"),
        (lambda x: mw.ttv(x, [np.nan, 1], 0), "NaN or infinity"),
        (lambda x: mw.ttv(x, [1e308, 1e308], 0), "overflows"),
        (lambda x: mw.ttm(x, np.ones((3, 2)), 1), "must be 3 x 3"),
        (lambda x: mw.mttkrp(x, [np.ones((2, 1))], 0), "1 factors"),
        (lambda x: mw.mttkrp(x, [None, np.ones((2, 4))], 0), "factor 1 is 2 x 4"),
        (lambda x: mw.mttkrp(x, [None, np.ones((3, 0))], 0), "rank is 0"),
        (lambda x: mw.ttv(np.ones((2, 3)), np.ones(2), 0), "SparseTensor"),
    ],
)
def test_bad_operands_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(sparse(np.ones((2, 3))))

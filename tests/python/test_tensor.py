import modeweave as mw
import numpy as np
import pytest
from helpers import TRAVERSALS, cells, run_python
from hypothesis import example, given
from hypothesis import strategies as st


@st.composite
def tensors(draw):
    size = st.integers(1, 6) | st.integers(1, 70_000) | st.integers(1, 2**32 - 1)
    shape = draw(st.lists(size, min_size=1, max_size=8))
    cell = st.tuples(*(st.integers(0, n - 1) for n in shape))
    value = st.integers(-300, 300).map(float) | st.floats(allow_nan=False, allow_infinity=False)
    return tuple(shape), draw(st.dictionaries(cell, value, max_size=30))


@given(tensors(), st.sampled_from(TRAVERSALS))
@example(((3, 4, 5), {}), "auto")
@example(((9, 9), {(4, 0): 0.0}), "hilbert")
@example(((65536,) * 5, {(65535,) * 5: 1.0, (0,) * 5: 2.0, (0, 65535, 0, 65535, 1): 3.0}), "tiled")
def test_decoding_returns_the_input_exactly(tensor, traversal):
    shape, entries = tensor
    x = mw.SparseTensor(list(entries), list(entries.values()), shape, traversal=traversal)
    assert (x.shape, x.nnz) == (shape, len(entries))
    assert {c: v.hex() for c, v in cells(x).items()} == {c: v.hex() for c, v in entries.items()}


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", ">i4", "u4", "i8", "u8", "f4", "f8"])
@pytest.mark.parametrize("layout", ["C", "F", "reversed"])
def test_coordinates_may_have_any_dtype_and_layout(dtype, layout):
    coords = np.array([[127, 0], [3, 127]], dtype, order="F" if layout == "F" else "C")
    values = np.array([1, 2], np.uint8)
    x = (
        mw.SparseTensor(coords[::-1], values[::-1])
        if layout == "reversed"
        else mw.SparseTensor(coords, values)
    )
    assert (x.shape, x.dtype) == ((128, 128), np.float64)
    assert cells(x) == {(127, 0): 1, (3, 127): 2}


def test_float32_stays_float32_and_sums_are_rounded_to_it():
    values = np.array([0.1, 0.7], np.float32)
    _, stored = mw.SparseTensor([[0], [0]], values).to_coo()
    assert stored.dtype == np.float32
    assert stored[0] == np.float32(values.astype(float).sum())


def test_duplicates_are_summed_or_averaged():
    coords = [[1, 1], [0, 0], [1, 1]]
    assert cells(mw.SparseTensor(coords, [2, 5, -2])) == {(0, 0): 5, (1, 1): 0}
    assert cells(mw.SparseTensor(coords, [1e308, 5, 1e308], duplicates="mean"))[1, 1] == 1e308


def test_the_default_traversal_follows_the_shape():
    assert mw.SparseTensor([[0, 0]], [1], (100, 50)).traversal == "lexicographic"
    assert mw.SparseTensor([[0, 0]], [1], (100, 50_000)).traversal == "tiled"


def test_nbytes_is_what_a_file_of_it_takes(tmp_path):
    rng = np.random.default_rng(0)
    x = mw.SparseTensor(rng.integers(0, 9000, (50_000, 3)), rng.random(50_000))
    mw.write(x, tmp_path / "x.bitif")
    assert x.nbytes == pytest.approx((tmp_path / "x.bitif").stat().st_size, rel=0.01)


@pytest.mark.parametrize(
    ("coords", "values", "options", "message"),
    [
        ([[0, 0], [0, -1]], [1, 1], {}, "entry 1: index -1 of mode 1 is negative"),
        ([[0, 0.5]], [1], {}, "entry 0: index 0.5 of mode 1 is not a whole number"),
        ([[np.nan]], [1], {}, "not a whole number"),
        (np.array([[2**63]], np.uint64), [1], {}, "not a whole number below"),
        ([[2**32 - 1]], [1], {}, "past the largest dimension"),
        ([[0, 3]], [1], {"shape": (3, 3)}, "outside its dimension, 3"),
        ([[0]], [np.nan], {}, "not finite"),
        ([[0]], [-np.inf], {}, "not finite"),
        ([[0]], [1j], {}, "real numbers"),
        ([[0], [0]], [1e308, 1e308], {}, "overflows float64"),
        ([[0], [0]], np.array([3e38, 3e38], np.float32), {}, "overflows float32"),
        ([[0], [1], [0]], [1, 1, 1], {"duplicates": "error"}, "entry 2: .* duplicate"),
        ([[0]], [1, 2], {}, "1 coordinates but 2 values"),
        ([[0] * 9], [1], {}, "order is 9"),
        ([[0]], [1], {"shape": (2, 2)}, "the shape has 2"),
        ([[0]], [1], {"shape": (2**32,)}, "at most 4294967295"),
        (np.empty((0, 2)), [], {}, "needs its shape"),
        ([0, 1], [1, 1], {}, r"\(nnz, order\)"),
        ([[0]], [1], {"traversal": "spiral"}, "hilbert"),
        ([[0, 0]], [1], {"mode_order": [0, 0]}, "each of the modes"),
        ([[0]], [1], {"threads": 0}, "at least 1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(coords, values, options, message):
    with pytest.raises(ValueError, match=message):
        mw.SparseTensor(coords, values, **options)


def test_importing_needs_only_numpy():
    loaded = run_python("import sys, modeweave; print(*sys.modules)").split()
    assert not {"pandas", "pyarrow", "rich", "scipy", "matplotlib"} & set(loaded)

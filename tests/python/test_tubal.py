import threading

import numpy as np
import pytest
import scipy.fft
from helpers import run_python
from modeweave import _core, tubal
from numpy.testing import assert_array_equal
from tubal_reference import (
    adjoint,
    bcirc,
    circulant_product,
    draw,
    error,
    fold,
    from_slices,
    low_rank,
    matrix_of,
    slices,
    unfold,
)

LENGTHS = [1, 2, 3, 4, 7, 64]
DTYPES = [np.float64, np.complex128, np.float32, np.complex64]
KINDS = {
    "tall": lambda n3, dtype: draw((7, 4, n3), dtype),
    "wide": lambda n3, dtype: draw((3, 6, n3), dtype),
    "zero": lambda n3, dtype: np.zeros((4, 5, n3), dtype),
    "deficient": lambda n3, dtype: circulant_product(
        draw((6, 2, n3), dtype), draw((2, 5, n3), dtype)
    ),
    "constant": lambda n3, dtype: np.ones((5, 5, n3), dtype),
}
TRANSFORMS = {
    "dct": lambda n3: "dct",
    "real": lambda n3: draw((n3, n3)) + 2 * n3**0.5 * np.eye(n3),
    "complex": lambda n3: draw((n3, n3), complex) + 3 * n3**0.5 * np.eye(n3),
    "dft": lambda n3: matrix_of("fft", n3)[::-1],
}


def tolerance(dtype):
    return 1e-10 if np.finfo(dtype).bits == 64 else 1e-4


def assert_orthonormal(q, transform="fft"):
    stack = slices(q, transform)
    assert np.abs(adjoint(stack) @ stack - np.eye(q.shape[1])).max() < tolerance(q.dtype)


def assert_is_svd(a, factors, transform="fft"):
    u, s, v = (slices(x, transform) for x in factors)
    assert error(u @ s @ adjoint(v), slices(a, transform)) < tolerance(a.dtype)
    assert_orthonormal(factors[0], transform)
    assert_orthonormal(factors[2], transform)
    expected = np.linalg.svd(slices(a, transform), compute_uv=False)
    assert error(np.diagonal(s, axis1=1, axis2=2), expected) < tolerance(a.dtype)
    assert not factors[1][~np.eye(*s.shape[1:], dtype=bool)].any()


def assert_is_qr(a, factors, transform="fft"):
    q, r = factors
    expected = slices(a, transform)
    assert error(slices(q, transform) @ slices(r, transform), expected) < tolerance(a.dtype)
    assert_orthonormal(q, transform)
    assert not r[np.tri(*r.shape[:2], -1, dtype=bool)].any()


@pytest.mark.parametrize("n3", LENGTHS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_operation_matches_the_block_circulant_definition(on, kind, n3):
    for dtype in DTYPES:
        a = KINDS[kind](n3, dtype)
        n1, n2 = a.shape[:2]
        b, c = draw((n2, 3, n3), dtype, 1), draw((n1, 2, n3), dtype, 2)
        close = tolerance(dtype)
        product = tubal.product(a, b, **on)
        assert error(product, circulant_product(a, b)) < close
        assert_array_equal(bcirc(tubal.transpose(a, **on)), bcirc(a).conj().T)
        assert error(tubal.fft(a, **on), np.fft.fft(a)) < close
        assert error(tubal.ifft(a, **on), np.fft.ifft(a)) < close
        for full in (False, True):
            svd, qr = tubal.svd(a, full=full, **on), tubal.qr(a, full, **on)
            assert_is_svd(a, svd)
            assert_is_qr(a, qr)
            assert svd[1].shape[:2] == ((n1, n2) if full else (min(n1, n2),) * 2)
            assert qr[0].shape[1] == (n1 if full else min(n1, n2))
            assert {x.dtype for x in (product, *svd, *qr)} == {np.dtype(dtype)}
        values = np.linalg.svd(bcirc(a), compute_uv=False)
        assert tubal.spectral_norm(a, **on) == pytest.approx(values[0], rel=close)
        assert tubal.nuclear_norm(a, **on) == pytest.approx(values.sum() / n3, rel=close)
        ranks = {"zero": 0, "deficient": 2, "constant": 1}
        assert tubal.rank(a, **on) == ranks.get(kind, min(n1, n2))
        solution = np.linalg.lstsq(bcirc(a), unfold(c), rcond=close / 10)[0]
        assert error(tubal.solve(a, c, **on), fold(solution, n3)) < close


@pytest.mark.parametrize("n3", LENGTHS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_inverse_identity_and_normalisation_match_their_definitions(on, dtype, n3):
    a, x = draw((5, 5, n3), dtype), draw((5, 1, n3), dtype, 1)
    close = tolerance(dtype)
    assert_array_equal(bcirc(tubal.eye(5, n3, dtype=dtype)), np.eye(5 * n3))
    assert error(bcirc(tubal.inv(a, **on)), np.linalg.inv(bcirc(a))) < close
    assert error(unfold(tubal.solve(a, x, **on)), np.linalg.solve(bcirc(a), unfold(x))) < close
    for column in (x, np.ones_like(x)):
        unit, tube = tubal.normalize(column, **on)
        assert error(circulant_product(unit, tube), column) < close
        assert error(slices(tube)[:, 0], np.linalg.norm(slices(column), axis=1)) < close
        assert_orthonormal(unit)


@pytest.mark.parametrize("n3", [1, 2, 5, 12])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_other_transforms_act_on_each_tube(on, name, n3):
    m = TRANSFORMS[name](n3)
    options = {"transform": m, **on}
    for dtype in DTYPES:
        a, b = draw((19, 15, n3), dtype), draw((15, 15, n3), dtype, 1)
        close = tolerance(dtype)
        product = tubal.product(a, b, **options)
        assert error(slices(product, m), slices(a, m) @ slices(b, m)) < close
        assert product.dtype == (np.result_type(dtype, 1j) if name == "complex" else dtype)
        assert error(slices(tubal.transpose(a, **options), m), adjoint(slices(a, m))) < close
        assert error(slices(tubal.inv(b, **options), m), np.linalg.inv(slices(b, m))) < close * 10
        assert error(tubal.fft(a, **options), np.moveaxis(slices(a, m), 0, 2)) < close
        assert error(tubal.ifft(a, **options), from_slices(np.moveaxis(a, 2, 0), m)) < close
        assert error(tubal.product(a, tubal.eye(15, n3, **options), **options), a) < close
        assert_is_svd(a, tubal.svd(a, **options), m)
        assert_is_qr(a, tubal.qr(a, **options), m)


def test_the_dct_agrees_with_mprod():
    from mprod import generate_dct, m_prod
    from mprod.decompositions import svdm

    a, b = draw((6, 4, 9)), draw((4, 5, 9), seed=1)
    pair = generate_dct(9)
    assert error(tubal.product(a, b, transform="dct"), m_prod(a, b, *pair)) < 1e-12
    s = tubal.svd(a, transform="dct")[1]
    assert error(np.diagonal(s).T, svdm(a, *pair)[1]) < 1e-12


SIZES = [(1, 1, 40), (9, 11, 37), (32, 32, 18), (33, 20, 17), (70, 130, 5), (120, 100, 12)]


@pytest.mark.parametrize("shape", SIZES)
def test_each_instruction_set_serves_each_size(simd, shape):
    test_each_size_takes_its_own_path_to_the_same_answer({}, shape)


@pytest.mark.parametrize("shape", [*SIZES, (200, 200, 1), (2, 1, 40_009)])
def test_each_size_takes_its_own_path_to_the_same_answer(on, shape):
    spectrum = scipy.fft.fft
    for dtype in DTYPES:
        a, b = draw(shape, dtype), draw((shape[1], shape[0], shape[2]), dtype, 1)
        expected = np.einsum("ijk,jlk->ilk", spectrum(a), spectrum(b), optimize=True)
        assert error(spectrum(tubal.product(a, b, threads=2, **on)), expected) < tolerance(dtype)
        if shape[2] < 100:
            assert_is_svd(a, tubal.svd(a, **on))
            assert_is_qr(a, tubal.qr(a, **on))


@pytest.mark.parametrize("n", [12, 40, 70])
def test_vectors_stay_orthogonal_when_the_values_span_every_size(on, n):
    u, _, vh = np.linalg.svd(slices(draw((n, n, 16))))
    graded = from_slices(u * np.logspace(0, -20, n) @ vh).real
    with_zero_rows = draw((n, n, 16)) * (np.arange(n) % 3 == 0)[:, None, None]
    for a in (graded, with_zero_rows, low_rank(n, n, 16, 3), tubal.eye(n, 16), np.ones((n, n, 16))):
        assert_is_svd(a, tubal.svd(a, **on))
        assert_is_qr(a, tubal.qr(a, **on))


@pytest.mark.parametrize(
    ("dtype", "scale"), [(float, 1e-250), (float, 1e250), (np.float32, 1e-30), (np.float32, 1e30)]
)
@pytest.mark.parametrize("n", [6, 40])
def test_the_scale_of_the_data_does_not_matter(on, n, dtype, scale):
    a = draw((n, n, 16), dtype) * dtype(scale)
    assert_is_svd(a, tubal.svd(a, **on))
    assert_is_qr(a, tubal.qr(a, **on))
    assert error(slices(tubal.inv(a, **on)), np.linalg.inv(slices(a))) < 10 * tolerance(dtype)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_tubes_run_along_any_axis_of_any_layout(on, axis):
    a, b = draw((10, 6, 18))[::-2, :, ::2], np.asfortranarray(draw((6, 4, 9), complex))
    a_moved, b_moved = np.moveaxis(a, 2, axis), np.moveaxis(b, 2, axis)
    kept = a.copy()
    for left in (a_moved, a_moved.copy(), a_moved.astype(">f8")):
        product = tubal.product(left, b_moved, axis=axis, **on)
        assert error(np.moveaxis(product, axis, 2), circulant_product(a, b)) < 1e-12
    assert_is_svd(a, [np.moveaxis(x, axis, 2) for x in tubal.svd(a_moved, axis=axis, **on)])
    repeated = np.broadcast_to(np.arange(9, dtype=np.uint8), a.shape)
    assert error(tubal.product(repeated, b, **on), circulant_product(repeated, b)) < 1e-12
    assert_array_equal(a, kept)


@pytest.mark.parametrize("dtype", [float, complex])
def test_a_truncated_svd_is_within_a_percent_of_the_best(on, dtype):
    a = draw((90, 80, 6), dtype)  # A flat spectrum is the randomised method's hardest.
    best = np.linalg.norm(np.linalg.svd(slices(a), compute_uv=False)[:, 10:])
    for exact, slack in [(True, 1e-10), (False, 0.01)]:
        factors = tubal.svd(a, 10, exact=exact, **on)
        u, s, v = map(slices, factors)
        assert np.linalg.norm(u @ s @ adjoint(v) - slices(a)) < best * (1 + slack)
        assert_orthonormal(factors[0])
        assert_orthonormal(factors[2])
    a = low_rank(90, 80, 6, 4)
    u, s, v = map(slices, tubal.svd(a, rank=5, **on))
    assert error(u @ s @ adjoint(v), slices(a)) < 1e-10


def test_spectra_chain_without_leaving_the_transform_domain(on):
    a, b = draw((5, 5, 6)), draw((5, 2, 6), seed=1)
    a_hat = tubal.Spectrum(a, **on)
    u, s, v = tubal.svd(a_hat)
    assert error((u @ s @ tubal.transpose(v)).to_array(), a) < 1e-12
    assert error((tubal.inv(a_hat) @ b).to_array(), tubal.solve(a, b)) < 1e-10
    assert error((a @ tubal.solve(a_hat, b)).to_array(), b) < 1e-10
    assert tubal.nuclear_norm(a_hat) == pytest.approx(tubal.nuclear_norm(a))
    assert tubal.Spectrum(b, axis=0, **on).shape == b.shape
    with pytest.raises(ValueError, match="different transforms"):
        a_hat @ tubal.Spectrum(a, transform="dct", **on)
    with pytest.raises(ValueError, match="when making the Spectrum"):
        tubal.inv(a_hat, transform="dct")


def spoiled(value):
    a = draw((3, 3, 4))
    a[2, 1, 3] = value
    return a


A = draw((3, 3, 4))
REFUSALS = [
    (lambda **on: tubal.product(A, draw((2, 3, 4)), **on), "3 x 3 x 4 and 2 x 3 x 4.*needs 3 rows"),
    (lambda **on: tubal.solve(A, draw((3, 3, 5)), **on), "tubes of length 4"),
    (lambda **on: tubal.inv(draw((3, 2, 4)), **on), "not square"),
    (lambda **on: tubal.inv(np.ones((3, 3, 4)), **on), "singular"),
    (lambda **on: tubal.inv(low_rank(40, 40, 5, 39), **on), "singular"),
    (lambda **on: tubal.inv(A - A.mean(2, keepdims=True), **on), "singular"),
    (lambda **on: tubal.svd(A, transform=np.ones((4, 4)), **on), "transform is singular"),
    (lambda **on: tubal.svd(A, transform=np.eye(3), **on), "tubes have length 4"),
    (lambda **on: tubal.svd(A, transform=np.full((4, 4), np.nan), **on), "transform holds NaN"),
    (lambda **on: tubal.svd(A, transform="wavelet", **on), "must be one of"),
    (lambda **on: tubal.svd(A, rank=4, **on), "at most 3"),
    (lambda **on: tubal.svd(A, rank=0, **on), "at least 1"),
    (lambda **on: tubal.svd(A, rank=2, full=True, **on), "takes no rank"),
    (lambda **on: tubal.svd(A, axis=3, **on), "axis is 3"),
    (lambda **on: tubal.svd(A[0], **on), "3 dimensions"),
    (lambda **on: tubal.svd(A[:0], **on), "each size must be"),
    (lambda **on: tubal.svd(A.astype(str), **on), "must hold numbers"),
    (lambda **on: tubal.svd(spoiled(np.nan), **on), "NaN or infinity"),
    (lambda **on: tubal.fft(spoiled(np.nan), **on), "NaN or infinity"),
    (lambda **on: tubal.transpose(spoiled(np.nan), **on), "NaN or infinity"),
    (lambda **on: tubal.product(A, spoiled(np.inf), **on), "NaN or infinity"),
    (lambda **on: tubal.qr(spoiled(np.nan), transform="dct", **on), "NaN or infinity"),
    (lambda **on: tubal.inv(spoiled(np.nan), transform=np.eye(4), **on), "NaN or infinity"),
    (lambda **on: tubal.svd(np.array([[[1e308, -1e308]]]), **on), "overflows"),
    (lambda **on: tubal.normalize(A, **on), "one column"),
    (lambda **on: tubal.nuclear_norm(A, transform=np.tri(4), **on), r"M\^H M = l I"),
]


@pytest.mark.parametrize(("call", "message"), REFUSALS)
def test_bad_input_is_refused_with_its_cause(on, call, message):
    with pytest.raises(ValueError, match=message):
        call(**on)
    assert tubal.rank(A, **on) == 3


def test_a_misspelt_keyword_and_a_size_that_cannot_fit_are_refused():
    with pytest.raises(TypeError, match="transfrom"):
        tubal.svd(A, transfrom="dct")
    column = np.broadcast_to(1.0, (10**6, 1, 64))
    with pytest.raises(MemoryError, match="GB"):
        tubal.product(column, column.swapaxes(0, 1))


@pytest.mark.parametrize("device", ["cuda", "fpga"])
def test_a_missing_device_says_why(device):
    if any(name == device and ready for name, ready, _ in _core.devices()):
        pytest.skip("the device is there")
    with pytest.raises(RuntimeError, match=f"'{device}' is not available: .+"):
        tubal.product(A, A, device=device)


def test_calls_from_several_threads_agree(on):
    a = draw((30, 30, 16))
    results = {}

    def work(n):
        results[n] = tubal.product(a * n, a, threads=n, **on) / n

    threads = [threading.Thread(target=work, args=(n,)) for n in (1, 2, 3, 128)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [error(c, circulant_product(a, a)) < 1e-12 for c in results.values()] == [True] * 4


@pytest.mark.parametrize("shape", [(200, 200, 64), (8, 8, 32768), (700, 700, 4), (2, 2, 2**19)])
def test_a_product_peaks_under_two_and_a_half_times_its_inputs_and_output(shape):
    code = f"""
import re, numpy as np
from modeweave import tubal
def kilobytes(name):
    return int(re.search(name + r":\\s+(\\d+)", open("/proc/self/status").read())[1])
tubal.product(np.ones((99, 99, 9)), np.ones((99, 99, 9)), threads=2)
before = kilobytes("VmRSS")
a, b = np.ones({shape}), np.ones({shape})
tubal.product(a, b, threads=2)
print((kilobytes("VmHWM") - before) * 1024 / (3 * a.nbytes))
"""
    assert 1 <= float(run_python(code)) < 2.5

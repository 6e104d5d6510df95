import numpy as np
import pytest
from modeweave import tubal
from numpy.testing import assert_array_equal
from tubal_reference import corrupted, draw, error, hidden, low_rank, matrix_of, slices


@pytest.mark.parametrize("transform", ["fft", "dct"])
def test_robust_pca_repeats_the_published_exact_recovery(on, transform):
    clean = low_rank(100, 100, 100, 10, transform)
    observed = corrupted(clean, 0.1)
    low, sparse, info = tubal.robust_pca(observed, transform=transform, return_info=True, **on)
    assert error(low, clean) < 1e-6
    assert error(sparse, observed - clean) < 1e-6
    assert info.converged
    assert info.rank == tubal.rank(low, transform=transform) == 10


@pytest.mark.parametrize("transform", ["fft", "dct"])
def test_completion_repeats_the_published_exact_recovery(on, transform):
    clean = low_rank(50, 50, 50, 3, transform)
    observed = hidden(clean, 0.47)
    filled, info = tubal.complete(observed, transform=transform, return_info=True, **on)
    assert error(filled, clean) < 1e-6
    assert (info.converged, info.rank, info["rank"]) == (True, 3, 3)
    seen = ~np.isnan(observed)
    assert_array_equal(filled[seen], observed[seen])


@pytest.mark.parametrize(
    ("dtype", "scale", "close"),
    [
        (float, 1e-280, 1e-6),
        (float, 1e280, 1e-6),
        (np.float32, 1e-30, 1e-4),
        (np.float32, 1e37, 1e-4),
    ],
)
def test_recovery_needs_no_tuning_at_any_scale(on, dtype, scale, close):
    clean = low_rank(30, 40, 7, 2) * 100
    filled = tubal.complete((hidden(clean, 0.6) * scale).astype(dtype), **on)
    low, _ = tubal.robust_pca((corrupted(clean, 0.05) * scale).astype(dtype), **on)
    assert filled.dtype == low.dtype == dtype
    assert error(filled / scale, clean) < close
    assert error(low / scale, clean) < close


def test_recovery_takes_complex_data_masks_and_any_tight_transform(on):
    clean = low_rank(30, 30, 6, 2) * (1 + 2j)
    assert error(tubal.complete(hidden(clean, 0.6), **on), clean) < 1e-6
    assert error(tubal.robust_pca(corrupted(clean, 0.04), **on)[0], clean) < 1e-6
    masked = np.ma.array(np.full((9, 9, 4), 7), mask=np.isnan(hidden(np.ones((9, 9, 4)), 0.9)))
    assert error(tubal.complete(masked, **on), np.full((9, 9, 4), 7.0)) < 1e-6
    for m in (5 * np.linalg.qr(draw((6, 6)))[0], matrix_of("fft", 6)):
        clean = low_rank(40, 40, 6, 2, m)
        low, _ = tubal.robust_pca(corrupted(clean, 0.04), transform=m, **on)
        assert low.dtype == float
        assert error(low, clean) < 1e-5


def test_completion_nears_the_least_nuclear_norm_when_the_data_is_not_low_rank():
    observed = hidden(draw((10, 12, 5)), 0.5)
    missing = np.isnan(observed)
    state = np.zeros(observed.shape)
    for _ in range(3000):  # Douglas-Rachford with a fixed step, which is slow but sure.
        feasible = np.where(missing, state, observed)
        u, s, vh = np.linalg.svd(np.fft.fft(2 * feasible - state).transpose(2, 0, 1), False)
        state += np.fft.ifft((u * np.maximum(s - 1, 0)[:, None] @ vh).transpose(1, 2, 0)).real
        state -= feasible
    assert tubal.nuclear_norm(tubal.complete(observed)) < tubal.nuclear_norm(feasible) * 1.001


def test_zeros_and_whole_tensors_come_back_unchanged(on):
    zeros, a = np.zeros((4, 5, 3)), draw((4, 5, 3))
    assert_array_equal(tubal.complete(hidden(zeros, 0.5), **on), zeros)
    assert_array_equal(tubal.robust_pca(zeros, **on), (zeros, zeros))
    assert_array_equal(tubal.complete(a, **on), a)


def test_running_out_of_iterations_warns_and_reports_progress():
    steps = []
    with pytest.warns(tubal.ConvergenceWarning, match="did not converge in 3 iterations"):
        _, info = tubal.complete(
            hidden(draw((8, 8, 4)), 0.5),
            max_iters=3,
            return_info=True,
            progress=lambda *step: steps.append(step),
        )
    assert not info.converged
    assert steps[-1] == (3, info.residual)


@pytest.mark.parametrize(
    ("call", "cell", "options", "message"),
    [
        (tubal.complete, np.inf, {}, "infinity"),
        (tubal.complete, 0, {"transform": np.tri(4)}, r"M\^H M = l I"),
        (tubal.robust_pca, 0, {"transform": np.tri(4)}, r"M\^H M = l I"),
        (tubal.compress, 0, {"transform": np.tri(4), "rank": 1}, r"M\^H M = l I"),
        (tubal.complete, 0, {"tol": -1}, "tol is -1"),
        (tubal.robust_pca, 0, {"sparsity": 0}, "sparsity is 0"),
        (tubal.compress, 0, {}, "either a rank or an error"),
        (tubal.compress, 0, {"error": 5}, "under 1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(on, call, cell, options, message):
    a = draw((3, 3, 4))
    a[1, 2, 3] = cell
    with pytest.raises(ValueError, match=message):
        call(a, **options, **on)


def test_a_tensor_with_nothing_observed_is_refused(on):
    with pytest.raises(ValueError, match="nothing is observed"):
        tubal.complete(np.full((3, 3, 4), np.nan), **on)


@pytest.mark.parametrize("transform", ["fft", "dct"])
def test_compression_meets_an_error_with_the_smallest_rank(on, transform):
    a = low_rank(60, 50, 6, 4, transform) + 1e-4 * draw((60, 50, 6))
    squares = (np.linalg.svd(slices(a, transform), compute_uv=False) ** 2).sum(0)
    errors = np.sqrt(np.cumsum(squares[::-1])[::-1] / squares.sum())
    for target in (0.9, errors[4] * 1.001, errors[4] * 0.999):
        found = tubal.compress(a, error=target, transform=transform, **on)
        assert found.rank == np.argmax(errors <= target)
        assert found.error == pytest.approx(error(found.to_array(), a))
    found = tubal.compress(a, 4, transform=transform, **on)
    assert found.error == pytest.approx(errors[4])
    assert found.ratio == 60 * 50 / (4 * 111)
    assert [x.shape for x in found] == [(60, 4, 6), (4, 4, 6), (50, 4, 6)]

"""The tubal operations as a careful user would write them with NumPy and SciPy.

They use the real FFT on every thread, contiguous slices, and batched matmul and SVD.
"""

import numpy as np
import scipy.fft
from numpy.typing import NDArray

Array = NDArray[np.generic]
SPARE_VECTORS = 5


def to_slices(a: Array) -> Array:
    # Transforming a transposed view writes contiguous slices, and beats a separate copy.
    return scipy.fft.rfft(a.transpose(2, 0, 1), axis=0)


def to_tubes(slices: Array, length: int) -> Array:
    return scipy.fft.irfft(slices.transpose(1, 2, 0), length, axis=2)


def product(a: Array, b: Array) -> Array:
    return to_tubes(to_slices(a) @ to_slices(b), a.shape[2])


def svd(a: Array) -> tuple[Array, Array, Array]:
    length = a.shape[2]
    u, values, vh = np.linalg.svd(to_slices(a), full_matrices=False)
    diagonal = np.arange(values.shape[1])
    s = np.zeros((len(diagonal), len(diagonal), length))
    s[diagonal, diagonal] = scipy.fft.irfft(values.T, length)
    return to_tubes(u, length), s, to_tubes(vh.conj().swapaxes(1, 2), length)


def leading_svd(slices: Array, guess: Array | None, threshold: float) -> tuple[Array, Array, Array]:
    """One step of subspace iteration from the last right vectors, unless they may be too few."""
    if guess is not None:
        basis = np.linalg.qr(slices @ guess.conj().swapaxes(1, 2))[0]
        u, values, vh = np.linalg.svd(basis.conj().swapaxes(1, 2) @ slices, full_matrices=False)
        if values[:, -1].max() < threshold:
            return basis @ u, values, vh
    return np.linalg.svd(slices, full_matrices=False)


def robust_pca(
    a: Array, growth: float = 1.1, tol: float = 1e-7, is_partial: bool = True
) -> tuple[Array, Array]:
    """ADMM, with the engine's penalties and stopping rule."""
    guess = None
    sparsity = 1 / np.sqrt(max(a.shape[:2]) * a.shape[2])
    sparse, dual, threshold = np.zeros_like(a), np.zeros_like(a), 0.0
    while True:
        u, values, vh = leading_svd(to_slices(a - sparse + dual), guess, threshold)
        threshold = threshold or 0.8 * values.max()
        rank = (values > threshold).sum(1).max()
        guess = vh[:, : rank + SPARE_VECTORS] if is_partial else None
        kept = np.maximum(values[:, None, :rank] - threshold, 0)
        low = to_tubes((u[:, :, :rank] * kept) @ vh[:, :rank], a.shape[2])
        gap = a - low + dual
        clipped = np.clip(gap, -sparsity * threshold, sparsity * threshold)
        previous, sparse = sparse, gap - clipped
        residual = max(np.linalg.norm(clipped - dual), np.linalg.norm(sparse - previous))
        if residual <= tol * np.linalg.norm(low):
            return low, sparse
        dual, threshold = clipped / growth, threshold / growth

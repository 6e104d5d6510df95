"""The tubal algebra by its definitions, in NumPy."""

import numpy as np
import scipy.fft


def draw(shape, dtype=float, seed=0):
    rng = np.random.default_rng(seed)
    a = rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        a = a + 1j * rng.standard_normal(shape)
    return a.astype(dtype)


def bcirc(a):
    n3 = a.shape[2]
    return np.block([[a[:, :, (i - j) % n3] for j in range(n3)] for i in range(n3)])


def fold(matrix, n3):
    """The tensor whose block-circulant matrix begins with these columns."""
    return np.stack(np.split(matrix, n3), axis=2)


def unfold(a):
    return np.concatenate(np.moveaxis(a, 2, 0))


def circulant_product(a, b):
    return fold(bcirc(a) @ unfold(b), a.shape[2])


def matrix_of(transform, n3):
    if not isinstance(transform, str):
        return transform
    if transform == "fft":
        return np.fft.fft(np.eye(n3), axis=0)
    return scipy.fft.dct(np.eye(n3), axis=0, norm="ortho")


def slices(a, transform="fft"):
    return np.einsum("kt,ijt->kij", matrix_of(transform, a.shape[2]), a, optimize=True)


def from_slices(stack, transform="fft"):
    inverse = np.linalg.inv(matrix_of(transform, len(stack)))
    return np.einsum("tk,kij->ijt", inverse, stack, optimize=True)


def adjoint(stack):
    return stack.conj().swapaxes(-1, -2)


def low_rank(n1, n2, n3, rank, transform="fft", seed=0):
    p, q = draw((n1, rank, n3), seed=seed) / n1, draw((rank, n2, n3), seed=seed + 1) / n2
    return from_slices(slices(p, transform) @ slices(q, transform), transform).real


def corrupted(a, share, seed=0):
    rng = np.random.default_rng(seed)
    return a + rng.choice([-1.0, 1.0], a.shape) * (rng.random(a.shape) < share)


def hidden(a, seen, seed=0):
    return np.where(np.random.default_rng(seed).random(a.shape) < seen, a, np.nan)


def error(actual, expected):
    assert actual.shape == expected.shape
    size = np.abs(expected).max() or 1
    return np.linalg.norm((actual - expected) / size) / (np.linalg.norm(expected / size) or 1)

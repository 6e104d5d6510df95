"""The tubal algebra of third-order arrays: t-product, t-SVD, completion and robust PCA.

Arrays are (rows, columns, tube length). Every function takes these keywords:

- `transform`: "fft" (the default), "dct" or an invertible matrix, applied to each tube.
- `axis`: where the tubes run, in the inputs and the results. The default is -1.
- `threads` and `device`. The default device is the one that the array is on.
- `scheme`: on CUDA, "auto", "batched" or "streamed".

CuPy and PyTorch arrays on the GPU pass in and out without a copy.
"""

from ._algebra import (
    eye,
    fft,
    ifft,
    inv,
    normalize,
    nuclear_norm,
    product,
    qr,
    rank,
    solve,
    spectral_norm,
    svd,
    transpose,
)
from ._compress import Compressed, compress
from ._recovery import ConvergenceWarning, RecoveryInfo, complete, robust_pca
from ._spectrum import Spectrum

__all__ = [
    "Compressed",
    "ConvergenceWarning",
    "RecoveryInfo",
    "Spectrum",
    "complete",
    "compress",
    "eye",
    "fft",
    "ifft",
    "inv",
    "normalize",
    "nuclear_norm",
    "product",
    "qr",
    "rank",
    "robust_pca",
    "solve",
    "spectral_norm",
    "svd",
    "transpose",
]

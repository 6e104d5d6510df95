"""The light that a fluorescence spectrometer sees scattered, which no CP model fits."""

from typing import Any

from .._common import arguments

WATER_SHIFT = 3400e-7  # Of its Raman line, in waves a nanometre.


def _wavelengths(x: Any, name: str | None, start: str, kind: str) -> Any:
    found = [d for d in x.dims if (d == name if name else str(d).lower().startswith(start))]
    if len(found) != 1 or found[0] not in x.coords or x[found[0]].dtype.kind not in "iuf":
        raise ValueError(
            f"name the dimension whose labels are {kind} wavelengths in nm, with {kind}="
        )
    return x[found[0]]


def mask_scatter(
    x: Any,
    width: float = 15.0,
    *,
    raman: float = 10.0,
    emission: str | None = None,
    excitation: str | None = None,
) -> Any:
    """A copy of an xarray.DataArray of fluorescence, with NaN where scattered light is.

    width: how far from the first and second orders of Rayleigh scatter to mask, in nm. Emission
        below the excitation is masked too.
    raman: the same for water's Raman line. Zero leaves it.
    emission, excitation: those dimensions. By default, their names begin with "em" and "ex".

    Fit the result with missing="unknown".

    >>> import numpy as np, xarray
    >>> eem = xarray.DataArray(np.ones((4, 1)), {"em": [300, 335, 400, 600], "ex": [300]})
    >>> mask_scatter(eem).values.ravel()
    array([nan, nan,  1., nan])
    """
    if not hasattr(x, "dims") or hasattr(x, "data_vars"):
        raise ValueError("x must be an xarray.DataArray, with the wavelengths as its coordinates")
    em, ex = (
        _wavelengths(x, emission, "em", "emission"),
        _wavelengths(x, excitation, "ex", "excitation"),
    )
    width, raman = arguments.number("width", width), arguments.number("raman", raman)
    line = 1 / (1 / ex - WATER_SHIFT)
    is_rayleigh = (em < ex + width) | (abs(em - 2 * ex) < width)
    return x.where(~(is_rayleigh | (abs(em - line) < raman) | (abs(em - 2 * line) < raman)))

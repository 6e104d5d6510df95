from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from ._operands import Operands, Options, Tensor, as_result, check_keywords

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Spectrum:
    """A tensor kept in the transform domain, so that a chain of operations transforms only twice.

    The algebra's functions take spectra and return them, and `@` is the t-product. A spectrum
    keeps the options that it was made with, and stays on that device.

    >>> a = Spectrum(np.ones((2, 2, 3)))
    >>> (a @ a @ a).to_array()[0, 0]
    array([36., 36., 36.])
    """

    __array_ufunc__ = None  # So that NumPy leaves `array @ spectrum` to __rmatmul__.

    def __init__(self, a: Tensor, **options: Unpack[Options]) -> None:
        operands = Operands([a], options)
        self._slices = _core.t_spectrum(operands.arrays[0], operands.settings)
        self._library = operands.library
        self._axis = operands.axis
        self._options = copy.deepcopy(options)
        if operands.library is not np:
            self._options["device"] = operands.device

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `to_array()`."""
        *sides, length = self._slices.shape
        return (*sides[: self._axis], length, *sides[self._axis :])

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of `to_array()`."""
        return np.dtype(str(self._slices.scalar.name))

    def to_array(self) -> Tensor:
        """Transforms back, to an array of the kind that the spectrum was made from."""
        return as_result(self._slices.to_tensor(), self._library, self._axis)

    def __matmul__(self, other: Tensor) -> Spectrum:
        result: Spectrum = apply(_core.t_product, [self, other], {})
        return result

    def __rmatmul__(self, other: Tensor) -> Spectrum:
        result: Spectrum = apply(_core.t_product, [other, self], {})
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Spectrum, **self._options), (self.to_array(),)

    def __repr__(self) -> str:
        return f"Spectrum(shape={self.shape}, dtype={self.dtype})"

    def _like(self, a: Tensor) -> Spectrum:
        if isinstance(a, Spectrum):
            if a._axis != self._axis:
                raise ValueError("the two spectra have their tubes along different axes")
            return a
        spectrum = Spectrum(a, **self._options)
        if spectrum.dtype != self.dtype:
            raise ValueError(f"the array is {spectrum.dtype}, but the spectrum is {self.dtype}")
        return spectrum

    def _holding(self, slices: _core.Spectrum) -> Spectrum:
        spectrum = Spectrum.__new__(Spectrum)
        vars(spectrum).update(vars(self), _slices=slices)
        return spectrum


def apply(
    function: Callable[..., Any], inputs: Sequence[Tensor], options: Options, *extra: object
) -> Any:
    """Calls the engine. Its tensors come back as spectra if any input is one, or else as arrays."""
    model = next((a for a in inputs if isinstance(a, Spectrum)), None)
    wrap: Callable[[Any], Any]
    if model is None:
        operands = Operands(inputs, options)
        found, wrap = function(*operands.arrays, *extra, operands.settings), operands.result
    else:
        check_keywords(options)
        if options:
            raise ValueError(f"give {next(iter(options))} when making the Spectrum, not after")
        found, wrap = function(*(model._like(a)._slices for a in inputs), *extra), model._holding
    if isinstance(found, int | float):
        return found
    return tuple(map(wrap, found)) if isinstance(found, tuple) else wrap(found)

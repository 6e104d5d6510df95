import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.frames import is_pandas
from .labels import Labelling, decode, encode, labels_of, meaning_of


class SparseTensor:
    """An immutable sparse tensor of order 1 to 8, stored once as Bit-IF blocks.

    `coords` has one row a nonzero, 0-based. Values must be finite, and a stored zero is kept.
    `shape` defaults to the smallest that fits. `duplicates` is "sum", "mean" or "error".
    `traversal` ("auto", "lexicographic", "z", "hilbert" or "tiled") and `mode_order` (slowest
    mode first) set the stored order, which changes size and speed but not meaning.

    >>> SparseTensor([[0, 0, 1], [2, 1, 0]], [1.5, 2.0]).shape
    (3, 2, 2)
    """

    _tensor: _core.Tensor
    _labelling: Labelling | None

    def __init__(
        self,
        coords: ArrayLike,
        values: ArrayLike,
        shape: Iterable[int] | None = None,
        *,
        duplicates: str = "sum",
        traversal: str = "auto",
        mode_order: Iterable[int] | None = None,
        threads: int | None = None,
    ) -> None:
        sizes = [] if shape is None else arguments.dimensions(shape)
        if shape is not None and not sizes:
            raise ValueError("shape must have at least one mode")
        values = arguments.real_array("values", values, ndim=1)
        self._tensor = _core.build(
            arguments.coordinates(coords, len(sizes) or None),
            arguments.as_dtype(values, arguments.precision(values.dtype), contiguous=True),
            sizes,
            arguments.build_options(duplicates, traversal, mode_order, threads),
        )
        self._labelling = None

    @classmethod
    def _wrap(cls, tensor: _core.Tensor, labelling: Labelling | None) -> "SparseTensor":
        wrapped = cls.__new__(cls)
        wrapped._tensor, wrapped._labelling = tensor, labelling
        return wrapped

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._tensor.shape)

    @property
    def nnz(self) -> int:
        """The number of stored cells."""
        return self._tensor.nnz

    @property
    def nbytes(self) -> int:
        """All the bytes that it keeps, labels aside."""
        return self._tensor.nbytes

    @property
    def dtype(self) -> np.dtype[Any]:
        """float32 if it was built from float32 values, and otherwise float64."""
        return np.dtype(np.float32 if self._tensor.is_float32 else np.float64)

    @property
    def traversal(self) -> str:
        """The stored order. Never "auto"."""
        return self._tensor.traversal.name

    @property
    def labels(self) -> list[Array] | None:
        """One array a mode, sorted but for what `like=` appended. None unless from a table."""
        return labels_of(self._labelling)

    @property
    def device(self) -> str:
        """The GPU that has a copy, such as "cuda:0", or else "cpu"."""
        return "cpu" if self._tensor.card is None else f"cuda:{self._tensor.card}"

    def to(self, device: str) -> "SparseTensor":
        """The same tensor, uploaded once to "cuda" or "cuda:1", or on the "cpu" alone.

        Products and fits of a tensor that is on a GPU run there, with no need for `device=`.
        """
        return self._wrap(self._tensor.to(arguments.resources(None, device)), self._labelling)

    def to_coo(self, *, threads: int | None = None) -> tuple[Array, Array]:
        """The int64 coordinates, of shape (nnz, order), and the values, in stored order."""
        return self._tensor.to_coo(arguments.thread_count(threads))

    def to_scipy(self) -> Any:
        """As a scipy.sparse.coo_array. Orders past 2 need SciPy 1.15."""
        from scipy.sparse import coo_array

        coords, values = self.to_coo()
        return coo_array((values, tuple(coords.T)), shape=self.shape)

    def to_pyttb(self) -> Any:
        """As a pyttb.sptensor."""
        import pyttb

        coords, values = self.to_coo()
        return pyttb.sptensor(coords, values.astype(float)[:, None], self.shape)

    def __getstate__(self) -> bytes:
        return _core.to_bytes(self._tensor, encode(self._labelling))

    def __setstate__(self, bitif: bytes) -> None:
        self._tensor = _core.from_bytes(bitif)
        self._labelling = decode(_core.stored_labels(self._tensor), self.shape)

    def __repr__(self) -> str:
        return f"SparseTensor(shape={self.shape}, nnz={self.nnz}, dtype={self.dtype})"


@dataclass(frozen=True, eq=False)
class DenseTensor:
    """An array of every cell, and what its indices stand for, if that is known."""

    cells: Array
    _labelling: Labelling | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return arguments.precision(self.cells.dtype)

    @property
    def is_complex(self) -> bool:
        return self.cells.dtype.kind == "c"


Tensor: TypeAlias = SparseTensor | DenseTensor


def with_labelling(x: Tensor, labelling: Labelling) -> Tensor:
    if isinstance(x, SparseTensor):
        return SparseTensor._wrap(x._tensor, labelling)
    return DenseTensor(x.cells, labelling)


def as_readings(x: SparseTensor, threads: int | None) -> SparseTensor:
    """With each cell's mean, if its rows were summed only by default."""
    meaning = meaning_of(x._labelling)
    if x._labelling is None or meaning is None or meaning.is_asked:
        return x
    tensor = x._tensor
    if meaning.rows_by_cell is not None:
        (coords, sums), (places, rows) = x.to_coo(), meaning.rows_by_cell.to_coo(0)
        if not np.array_equal(coords, places):
            rows[np.lexsort(coords.T)] = rows[np.lexsort(places.T)]
        means = SparseTensor(coords, sums / rows.astype(sums.dtype), x.shape, threads=threads)
        tensor = means.to(x.device)._tensor
    meaning = replace(meaning.for_model(), kind="mean", is_asked=True)
    return SparseTensor._wrap(tensor, replace(x._labelling, row_means=None, meaning=meaning))


def engine_data(x: Tensor) -> _core.Tensor | Array:
    if isinstance(x, SparseTensor):
        return x._tensor
    arguments.dimensions(x.shape)
    return arguments.as_dtype(x.cells, x.dtype, contiguous=True)


def engine_tensor(x: object) -> _core.Tensor:
    if not isinstance(x, SparseTensor):
        raise ValueError(f"x must be a modeweave.SparseTensor, not {type(x).__name__}")
    return x._tensor


def _frame_cells(frame: Any) -> Array:
    if (cells := np.asarray(frame)).dtype.kind in "biuf":
        return cells
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "biuf":
            raise ValueError(
                f"the data frame's column {name!r} does not hold real numbers. If each row is an "
                "event or a reading, use from_frame(frame, modes=[...]) for cp and tucker, and "
                "frame.groupby(modes)[value].mean().to_xarray() for fill"
            )
    return np.asarray(frame.to_numpy(float, na_value=np.nan))  # Nullable columns.


def dense_cells(x: Any, missing: str, may_be_complex: bool = False) -> Array:
    """If cells may be unknown, masked ones become NaN."""
    if is_pandas(x):
        x = _frame_cells(x)
    if hasattr(x, "data_vars"):
        names = ", ".join(map(str, x.data_vars))
        raise ValueError(f"x is an xarray.Dataset; give one of its arrays: {names}")
    x = arguments.with_mask(x)
    if missing == "unknown" and np.ma.isMaskedArray(x) and x.dtype.kind in "biuf":
        x = np.ma.filled(x.astype(arguments.precision(x.dtype)), np.nan)
    if may_be_complex and x.dtype.kind == "c" and not np.ma.is_masked(x):
        return np.asarray(x)
    return arguments.real_array("x", x)


def as_dense(x: Tensor, missing: str) -> DenseTensor:
    """An absent cell becomes NaN if such cells are unknown."""
    if isinstance(x, DenseTensor):
        return x
    _core.require_memory(8.0 * math.prod(x.shape), "this tensor as a dense array")
    coords, values = x.to_coo()
    cells = np.full(x.shape, np.nan if missing == "unknown" else 0.0)
    cells[tuple(coords.T)] = values
    return DenseTensor(cells, x._labelling)


def as_sparse(
    x: Tensor, missing: str, threads: int | None, keep_zeros: bool = False
) -> SparseTensor:
    if isinstance(x, SparseTensor):
        return x
    shape, workers = arguments.dimensions(x.shape), arguments.thread_count(threads)
    cells = arguments.as_dtype(x.cells, x.dtype, contiguous=True)
    left_out = _core.LeftOut[
        "nans" if missing == "unknown" else "nothing" if keep_zeros else "zeros"
    ]
    tensor = _core.from_dense(cells.reshape(-1), shape, left_out, workers)
    return SparseTensor._wrap(tensor, x._labelling)

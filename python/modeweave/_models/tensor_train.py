"""Tensor trains of dense arrays."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._report import charts, page
from .._report.axes import Axis, axes_of
from .._tensors.labels import for_model
from .._tensors.opening import TensorLike, opened
from .._tensors.tensor import as_dense
from .arrays import stored_array
from .families import FamilyModel, family, settings_text

Ranks = int | Iterable[int] | None


def _options(error: float | None, ranks: Ranks, order: int) -> _core.TrainOptions:
    listed = (
        []
        if ranks is None
        else list(ranks)
        if isinstance(ranks, Iterable)
        else [ranks] * (order - 1)
    )
    if len(listed) == order + 1 and listed[0] == listed[-1] == 1:
        listed = listed[1:-1]
    sizes = [arguments.integer("a rank", rank, 1) for rank in listed]
    return _core.TrainOptions(arguments.optional_number("error", error), sizes)


def _fields(cores: list[Array], shape: tuple[int, ...]) -> dict[str, Any]:
    """From the engine's matrices."""
    ranks = (1, *(core.shape[1] for core in cores))
    factors = [
        core.reshape(left, size, -1).swapaxes(0, 1).reshape(size, -1)
        for core, left, size in zip(cores, ranks, shape, strict=False)
    ]
    return {"factors": factors, "ranks": ranks}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TensorTrain(FamilyModel):
    """A cell's value is the product of one matrix from each core.

    Each of `factors` is a core, with those matrices flattened into its rows.
    """

    _family = "tensor train"
    ranks: tuple[int, ...]
    """One more than the cores. The first and last are 1."""

    @property
    def cores(self) -> list[Array]:
        """Each is (left rank, size, right rank)."""
        pairs = zip(self.factors, self.ranks, strict=False)
        return [own.reshape(len(own), left, -1).swapaxes(0, 1) for own, left in pairs]

    @property
    def error(self) -> float:
        """|X - M| / |X|. After `round`, it is the most that this can be."""
        return float(self.settings["reached"])

    def round(self, error: float | None = None, ranks: Ranks = None) -> "TensorTrain":
        """A train of lower ranks, within `error` of this one. It never forms the array."""
        cores, added = _core.round_train(self._matrices(), _options(error, ranks, len(self.shape)))
        settings = settings_text(self.settings, {"reached": self.error + added})
        return replace(
            self, **_fields(cores, self.shape), history=[self.fit - added], _settings=settings
        )

    def to_tensorly(self) -> Any:
        """As a TensorLy TTTensor."""
        from tensorly import tensor, tt_tensor

        return tt_tensor.TTTensor(list(map(tensor, self.cores)))

    def _matrices(self) -> list[Array]:
        return [core.reshape(-1, core.shape[2]) for core in self.cores]

    def _values_at(self, cells: Array, resources: _core.Resources) -> Array:
        _core.require_analysis(resources)
        return _core.predict_train(self._matrices(), arguments.as_dtype(cells, np.int64))

    def _all_values(self, resources: _core.Resources) -> Array:
        return _core.train_to_dense(self._matrices())

    def _stored_arrays(self) -> dict[str, Any]:
        return {"ranks": self.ranks}

    @classmethod
    def _stored_fields(cls, stored: Mapping[str, Array], factors: list[Array]) -> dict[str, Any]:
        ranks = tuple(stored_array(stored, "ranks", len(factors) + 1, kind=int).tolist())
        if min(ranks) < 1 or max(ranks[0], ranks[-1]) > 1:
            raise ValueError("its ranks are impossible")
        widths = enumerate(np.multiply(ranks[:-1], ranks[1:]).tolist())
        return {
            "ranks": ranks,
            "factors": [stored_array(stored, f"factor_{m}", -1, n) for m, n in widths],
        }

    def _data(self, given: Any, threads: int | None) -> Any:
        return opened(given, "zero", threads, any_array=True)

    def _axes(self) -> list[Axis]:
        """A core's numbers are no scores."""
        return axes_of(self._labelling, self.factors)

    def _size(self) -> str:
        numbers, cells = sum(own.size for own in self.factors), np.prod(self.shape, dtype=float)
        return f"{numbers:,} numbers for {cells:,.0f} cells"

    def _description(self) -> list[str]:
        return ["Tensor train", self._size()]

    def _progress_section(self) -> str:
        return ""

    def _sections(self, axes: list[Axis], most: int) -> list[str]:
        header = ["Mode", "Left rank", "Size", "Right rank", "Numbers"]
        rows = [
            [axis.name, *(f"{size:,}" for size in (*core.shape, core.size))]
            for axis, core in zip(axes, self.cores, strict=True)
        ]
        return [page.section("Cores", charts.table(header, rows, 1))]

    def _repr_html_(self) -> str:
        return page.fragment("Tensor train", self._facts(), self._sections(self._axes(), 0))

    def _outline(self) -> tuple[str, dict[str, Any], list[str]]:
        facts = {"ranks": self.ranks, "error": self.error}
        return f"Ranks {', '.join(map(str, self.ranks))}", facts, [self._size()]


@family(TensorTrain)
def tensor_train(
    x: TensorLike,
    error: float | None = None,
    *,
    ranks: Ranks = None,
    threads: int | None = None,
    device: str = "cpu",
) -> TensorTrain:
    """A tensor train of a dense array of up to 32 modes. It needs an error, ranks or both.

    error: the most that |X - M| / |X| may be, unless the ranks forbid it.
    ranks: the most for each of the ranks between the cores, or one for them all.

    >>> tensor_train(np.arange(256.0).reshape([2] * 8), error=1e-6).ranks
    (1, 2, 2, 2, 2, 2, 2, 2, 1)
    """
    resources = arguments.resources(threads, device)
    data = as_dense(opened(x, "zero", threads, any_array=True), "zero")
    cells = arguments.as_dtype(arguments.real_array("x", data.cells), np.float64, contiguous=True)
    shape, options = arguments.dimensions(data.shape), _options(error, ranks, len(data.shape))
    cores, reached = _core.tensor_train(cells.reshape(-1), shape, options, resources)
    asked = arguments.optional_number("error", error)
    settings = settings_text(
        {"method": "TT-SVD", "starts": 1, "error": asked}, {"reached": reached}
    )
    return TensorTrain(
        **_fields(cores, data.shape),
        history=[1 - reached],
        stop_reason="converged",
        _labelling=for_model(data._labelling),
        _settings=settings,
    )

"""CP and Tucker models of complex arrays, which `cp` and `tucker` hand over."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.progress import reporting
from .._report import model_page
from .._report.axes import Axis, axes_of
from .._report.numbers import rounded
from .._report.page import TIMES, paragraph
from .._tensors.opening import opened
from .._tensors.tensor import DenseTensor, Tensor
from .arrays import core_table, stored_array, weights_table
from .families import FamilyModel, family
from .fit_options import fit_settings, with_settings

if TYPE_CHECKING:
    import pandas as pd

OPTIONS = "starts seed max_iters tol progress threads device"
MAGNITUDES = paragraph("The factors are complex, so the charts show their magnitudes.")


class _ComplexModel(FamilyModel):
    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError

    def _engine_parts(self) -> tuple[Array, list[Array]]:
        core, factors = self
        return np.ravel(core).astype(complex), factors

    def _values_at(self, cells: Array, resources: _core.Resources) -> Array:
        _core.require_analysis(resources)
        return _core.predict_complex(*self._engine_parts(), arguments.as_dtype(cells, np.int64))

    def _all_values(self, resources: _core.Resources) -> Array:
        return _core.complex_to_dense(*self._engine_parts())

    @classmethod
    def _stored_factor(cls, stored: Mapping[str, Array], name: str) -> Array:
        return stored_array(stored, name, -1, -1, kind=complex)

    def _axes(self) -> list[Axis]:
        return axes_of(self._labelling, [np.abs(factor) for factor in self.factors])

    def _data(self, given: Any, threads: int | None) -> Tensor:
        return opened(given, "zero", threads, any_array=True)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ComplexCPModel(_ComplexModel):
    """From `cp` of a complex array. It unpacks as `weights, factors`, and none is conjugated."""

    _family = "complex CP"
    weights: Array
    """Real, and largest first."""

    @property
    def rank(self) -> int:
        """The number of components."""
        return len(self.weights)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.weights, self.factors))

    def to_tensorly(self) -> Any:
        """As a TensorLy CPTensor."""
        from tensorly import cp_tensor, tensor

        return cp_tensor.CPTensor((tensor(self.weights), list(map(tensor, self.factors))))

    def _stored_arrays(self) -> dict[str, Any]:
        return {"weights": self.weights}

    @classmethod
    def _stored_fields(cls, stored: Mapping[str, Array], factors: list[Array]) -> dict[str, Any]:
        if len(ranks := {factor.shape[1] for factor in factors}) > 1:
            raise ValueError("its factors' shapes do not match its weights")
        return {"weights": stored_array(stored, "weights", *ranks)}

    def _description(self) -> list[str]:
        return [f"Complex CP of rank {self.rank}"]

    def _sections(self, axes: list[Axis], most: int) -> list[str]:
        captions = [f"weight {rounded(weight)}" for weight in self.weights.tolist()[:most]]
        return [MAGNITUDES, *model_page.by_component(axes, captions)]

    def _outline(self) -> tuple[str, dict[str, Any], list[str]]:
        return f"Rank {self.rank}", {"rank": self.rank}, super()._outline()[2]

    def _own_tables(self, modes: list[str]) -> "dict[str, pd.DataFrame]":
        return {"weights": weights_table(self.weights)}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ComplexTuckerModel(_ComplexModel):
    """From `tucker` of a complex array. It unpacks as `core, factors`, which are orthonormal."""

    _family = "complex Tucker"
    core: Array

    @property
    def ranks(self) -> tuple[int, ...]:
        """The core's shape."""
        return self.core.shape

    def __iter__(self) -> Iterator[Any]:
        return iter((self.core, self.factors))

    def to_tensorly(self) -> Any:
        """As a TensorLy TuckerTensor."""
        from tensorly import tensor, tucker_tensor

        return tucker_tensor.TuckerTensor((tensor(self.core), list(map(tensor, self.factors))))

    def _stored_arrays(self) -> dict[str, Any]:
        return {"core": self.core}

    @classmethod
    def _stored_fields(cls, stored: Mapping[str, Array], factors: list[Array]) -> dict[str, Any]:
        return {"core": stored_array(stored, "core", *(f.shape[1] for f in factors), kind=complex)}

    def _description(self) -> list[str]:
        return [f"Complex Tucker of ranks {TIMES.join(map(str, self.ranks))}"]

    def _sections(self, axes: list[Axis], most: int) -> list[str]:
        return [MAGNITUDES, *model_page.with_core(axes, np.abs(self.core), most)]

    def _outline(self) -> tuple[str, dict[str, Any], list[str]]:
        title = f"Ranks {' x '.join(map(str, self.ranks))}"
        return title, {"ranks": self.ranks}, super()._outline()[2]

    def _own_tables(self, modes: list[str]) -> "dict[str, pd.DataFrame]":
        return {"core": core_table(self.core, modes)}


def _fields(fit: Any, x: DenseTensor, size: Any, options: dict[str, Any]) -> dict[str, Any]:
    resources = arguments.resources(options["threads"], options["device"])
    own = {name: options[name] for name in ("seed", "max_iters", "tol")}
    arguments.dimensions(x.shape)
    cells = arguments.as_dtype(x.cells, complex, contiguous=True)
    with reporting(options["progress"], own["max_iters"], "Complex fit", "fit {:.6f}") as report:
        settings = fit_settings(**own, starts=options.get("starts"), report=report)
        return with_settings(fit(cells, size, settings, resources), **own) | {
            "_labelling": x._labelling
        }


@family(ComplexCPModel, has_command=False)
def complex_cp(x: DenseTensor, rank: int, options: dict[str, Any]) -> Any:
    fields = _fields(_core.complex_cp, x, arguments.integer("rank", rank, 1), options)
    weights = fields.pop("core").real.copy()
    return ComplexCPModel(**fields, weights=weights)


@family(ComplexTuckerModel, has_command=False)
def complex_tucker(x: DenseTensor, ranks: list[int], options: dict[str, Any]) -> Any:
    pairs = zip_longest(ranks, x.shape[: len(ranks)])
    ranks = [size if rank == _core.WHOLE_MODE and size else rank for rank, size in pairs]
    fields = _fields(_core.complex_tucker, x, ranks, options)
    return ComplexTuckerModel(**fields | {"core": fields["core"].reshape(ranks)})

"""N-PLS: a regression of responses on each sample's array."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.frames import as_pandas, is_frame
from .._common.paths import naming
from .._report import charts, listing, model_page, page
from .._report.axes import Axis
from .._tensors.labels import for_model
from .._tensors.opening import TensorLike, opened
from .._tensors.tensor import DenseTensor, SparseTensor, Tensor, as_dense
from .aligning import absent_cells, aligned, without_empty_labels
from .arrays import checked_parts, stored_array
from .cp_parts import CPParts
from .families import FamilyModel, family
from .fit_options import with_settings
from .preparation import Preparation, float_cells
from .samples import SampleModel

if TYPE_CHECKING:
    import pandas as pd

MOST_DRAWN_RESPONSES = 12


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NPLSModel(FamilyModel, SampleModel):
    """`factors` has the samples' scores, and then each other mode's unit loadings.

    Its `fit` and `explained_variance` are those of the centred responses.
    """

    _family = "N-PLS"
    coefficients: Array
    """A row for each component, and a column for each response."""
    errors_by_rank: Array
    """The cross-validated RMSE with 1, 2, ... components."""
    responses: tuple[str, ...]
    """Their names, or none if y was one vector."""
    _x_means: Array
    _y_means: Array
    _measured: Array
    _cross_validated: Array

    @property
    def rank(self) -> int:
        """The number of components."""
        return len(self.coefficients)

    @property
    def cross_validated(self) -> Array:
        """Each sample's prediction by the folds that left it out, in the shape of y."""
        return self._shaped(self._cross_validated)

    def predict(self, x_new: Any, *, threads: int | None = None) -> Any:  # type: ignore[override]
        """The responses of new samples. A table's come as a data frame, by its samples' labels."""
        x = self._data(x_new, threads)
        values = self._responses_of(x)
        if not is_frame(x_new) or len(self.factors) == 2:
            return self._shaped(values)
        return self._frame_of(x, values)

    def project(self, x_new: Any, mode: int | str = 0, *, threads: int | None = None) -> Array:
        """The scores of new samples."""
        if self._place(mode) != 0:
            raise ValueError("N-PLS projects only its first mode, the samples")
        return self._engine().project(float_cells(self._data(x_new, threads)))

    def _of_cells(self) -> CPParts:
        """Its model of x."""
        means = Preparation(self.shape, 0, self._x_means, None, np.empty(0))
        return CPParts(
            np.ones(self.rank), self.factors, [], "", None, missing="unknown", _preparation=means
        )

    def _results(self) -> list[str]:
        explained = f"It explains {self.explained_variance:.1%} of the responses' variance"
        return [explained, *super()._results()[2:]]

    def _responses_of(self, x: DenseTensor) -> Array:
        return (engine := self._engine()).responses(engine.project(float_cells(x)))

    def _frame_of(self, x: Tensor, values: Array) -> "pd.DataFrame":
        import pandas as pd

        from .._tensors.coordinates import index_of

        index = (
            index_of(x._labelling.modes[0])
            if x._labelling
            else pd.RangeIndex(len(values), name="sample")
        )
        return pd.DataFrame(values, index, list(self.responses or ["prediction"]))

    def _shaped(self, values: Array) -> Array:
        return values if self.responses else values.reshape(-1)

    def _engine(self) -> _core.Npls:
        return _core.Npls(self.factors[1:], self.coefficients, self._x_means, self._y_means)

    def _data(self, given: Any, threads: int | None) -> DenseTensor:
        if is_frame(given) and len(self.factors) > 2:
            from .._tables.from_frame import from_frame

            given = from_frame(given, like=self, threads=threads)
        x = super()._data(given, threads)
        if len(x.shape) != len(self.factors):
            sizes = " x ".join(map(str, self.shape[1:]))
            raise ValueError(f"x has shape {x.shape}, but must be samples x {sizes}")
        modes = dict(enumerate(self._labelling.modes[1:], 1)) if self._labelling else {}
        with naming("x"):
            return as_dense(aligned(without_empty_labels(x, 0), modes), absent_cells(x))

    def _all_values(self, resources: _core.Resources) -> Array:
        return self._of_cells().to_dense()

    def _stored_arrays(self) -> dict[str, Any]:
        names = [
            "coefficients",
            "errors_by_rank",
            "_x_means",
            "_y_means",
            "_measured",
            "_cross_validated",
        ]
        arrays = {name.lstrip("_"): getattr(self, name) for name in names}
        return arrays | {"responses": np.array(self.responses, str)}

    @classmethod
    def _stored_fields(cls, stored: Mapping[str, Array], factors: list[Array]) -> dict[str, Any]:
        rank, names = factors[0].shape[1], tuple(map(str, stored["responses"].ravel()))
        factors, count = checked_parts(np.ones(rank), factors, "weights")[1], max(len(names), 1)
        shapes = {
            "coefficients": (rank, count),
            "errors_by_rank": (-1,),
            "_x_means": (int(np.prod([len(factor) for factor in factors[1:]])),),
            "_y_means": (count,),
            "_measured": (len(factors[0]), count),
            "_cross_validated": (len(factors[0]), count)
            if stored["errors_by_rank"].size
            else (0, 0),
        }
        arrays = {
            name: stored_array(stored, name.lstrip("_"), *own) for name, own in shapes.items()
        }
        return arrays | {"factors": factors, "responses": names}

    def _fitted_axes(self) -> list[Axis]:
        return self._axes()

    def _description(self) -> list[str]:
        return [f"N-PLS with {self.rank} component{'s' * (self.rank > 1)}"]

    def _facts(self) -> list[str]:
        return [fact.removesuffix(" on the known cells") for fact in super()._facts()]

    def _progress_section(self) -> str:
        if not len(errors := self.errors_by_rank):
            return ""
        chart = charts.line_by_count(np.arange(len(errors)) + 1, errors, "Cross-validated RMSE")
        return page.section("Cross-validation", page.panel("RMSE by number of components", chart))

    def _sections(self, axes: list[Axis], most: int) -> list[str]:
        is_held_out = bool(self._cross_validated.size)
        values = self._cross_validated if is_held_out else self._engine().responses(self.factors[0])
        names = axes[0].texts(np.arange(len(values)))
        panels = [
            page.panel(name, charts.agreement(self._measured[:, m], values[:, m], names, name))
            for m, name in enumerate((self.responses or ("response",))[:MOST_DRAWN_RESPONSES])
        ]
        aside = f"{'cross-validated' if is_held_out else 'fitted'} (up) against measured (across)"
        first = page.section("Predicted against measured", page.side_by_side(panels), aside)
        return [
            first,
            model_page.profiles(axes[1:]),
            *model_page.by_component(axes, [""] * min(self.rank, most)),
        ]

    def _outline(self) -> tuple[str, dict[str, Any], list[str]]:
        facts = {"rank": self.rank, "errors_by_rank": self.errors_by_rank.tolist()}
        return f"Rank {self.rank}", facts, listing.by_mode(self._axes()[1:])

    def _own_tables(self, modes: list[str]) -> "dict[str, pd.DataFrame]":
        import pandas as pd

        table = pd.DataFrame(
            self.coefficients,
            pd.RangeIndex(1, self.rank + 1, name="component"),
            list(self.responses or ["response"]),
        )
        return {"coefficients": table.reset_index(allow_duplicates=True)}


def _responses(y: Any, x: Tensor) -> tuple[Array, tuple[str, ...]]:
    """A column each, and their names. If both have labels, the rows go by x's."""
    y = as_pandas(y)
    is_vector = np.ndim(y) == 1
    if hasattr(y, "iloc") and is_vector:
        y = y.to_frame()
    with naming("the response"):
        found = as_dense(
            opened(np.reshape(y, (-1, 1)) if np.ndim(y) == 1 else y, "unknown", None), "unknown"
        )
        if len(found.shape) != 2:
            raise ValueError(f"it must be a vector or a matrix, but has shape {found.shape}")
    cells, modes = found.cells, found._labelling.modes if found._labelling else ()
    if modes and x._labelling and not modes[0].has_labels(np.arange(len(cells))):
        from .._tables.known_labels import KnownLabels

        samples = x._labelling.modes[0]
        if (places := KnownLabels(modes[0]).places(samples.labels)).min() < 0:
            label = samples.labels[places < 0].tolist()[0]
            raise ValueError(f"the response has no row for the {samples.name} {label!r}")
        cells = cells[places]
    if np.isnan(cells).any():
        raise ValueError(f"the response of sample {np.argwhere(np.isnan(cells))[0, 0]} is missing")
    names = modes[1].labels if modes else [f"response {m}" for m in range(cells.shape[1])]
    return cells.astype(float), () if is_vector else tuple(map(str, names))


@family(NPLSModel)
def npls(
    x: TensorLike,
    y: Any,
    rank: int | None = None,
    *,
    folds: int = 10,
    seed: int = 0,
    threads: int | None = None,
    device: str = "cpu",
) -> NPLSModel:
    """Fits multilinear PLS, which predicts y from each sample's array. Both are centred.

    x: the samples come first, and NaN marks a gap.
    y: a vector, or a matrix with a column for each response. A labelled one goes by x's labels.
    rank: by default, the least of up to 20 whose cross-validated error is within 2% of the lowest.
    folds: of the cross-validation, which `seed` shuffles. Zero means none.

    >>> y = np.arange(8.0)
    >>> x = np.einsum("i,j,k->ijk", y, [1, 2], [3, 1, 2])
    >>> npls(x, y).predict(2 * x[:3]).round(6) + 0
    array([0., 2., 4.])
    """
    resources = arguments.resources(threads, device)
    sparse = opened(x, absent_cells(x) if isinstance(x, SparseTensor) else "unknown", threads)
    data = as_dense(sparse, absent_cells(sparse))
    measured, names = _responses(y, data)
    fields = _core.npls(
        float_cells(data),
        measured,
        None if rank is None else arguments.integer("rank", rank, 1),
        arguments.integer("folds", folds),
        arguments.integer("seed", seed, 0, 2**64 - 1),
        resources,
    )
    fields = with_settings(fields, rank=len(fields["coefficients"]), seed=seed)
    own: dict[str, Any] = {"responses": names, "_measured": measured, "missing": "unknown"}
    return NPLSModel(**fields, **own, _labelling=for_model(data._labelling))

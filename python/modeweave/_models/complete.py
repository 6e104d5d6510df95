"""Predicting the unknown cells of a sparse table of values."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.frames import as_pandas, is_frame
from .._common.progress import Report, reporting
from .._report import charts, listing, model_page, page
from .._report.axes import Axis
from .._report.numbers import rounded, share_text
from .._tensors.labels import for_model
from .._tensors.opening import TensorLike, opened
from .._tensors.tensor import as_sparse
from .arrays import stored_array
from .families import FamilyModel, family
from .fit_options import fit_settings, with_settings
from .serving import Recommender

PARTS = ("mean", "labels", "pairs", "CP")
MOST_ITERATIONS = 100
TRANSFORMS = ("values", "square roots", "inverse sinh")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CompletionModel(FamilyModel, Recommender):
    """From `complete`. Each of `factors` has one column: how far each label moves a prediction.

    Its `fit` and `explained_variance` are cross-validated.
    """

    _family = "completion"
    _range: Array
    _members: Array
    _rows: list[Array]
    _pairs: list[Array]
    _pair_effects: list[Array]
    _errors: Array

    @property
    def errors(self) -> dict[str, float]:
        """The cross-validated RMSE of the mean, and as each further part joins it."""
        return dict(zip(PARTS, self._errors.tolist(), strict=True))

    @property
    def rank(self) -> int:
        """That of its CP part, which may be 0."""
        return int(self._members[:, 3].max(initial=0))

    def predict(self, coords: Any, *, unseen: str = "average", **options: Any) -> Array:
        """The value at each row of a data frame of labels, or of an array of indices.

        A new label has no effect of its own, so its row goes by its other labels.
        """
        if is_frame(coords) and self._labelling is None:
            coords = as_pandas(coords).to_numpy()
        return super().predict(coords, unseen=unseen, **options)

    @cached_property
    def _engine(self) -> _core.Completion:
        return _core.Completion(
            self._range, self._members, self._rows, self._pairs, self._pair_effects
        )

    def _values_at(self, cells: Array, resources: _core.Resources) -> Array:
        if cells.size and cells.min() < 0:
            raise ValueError(f"an index is {cells.min()}, but must be 0 or more")
        return self._engine.predict(arguments.as_dtype(cells, np.int64), resources)

    def _expected_at(
        self, coords: Array, resources: _core.Resources, unseen: str = "average"
    ) -> Array:
        values = self._engine.predict(arguments.as_dtype(coords, np.int64), resources)
        if unseen == "nan":
            values[((coords < 0) | (coords >= self.shape)).any(axis=1)] = np.nan
        return values

    def _all_values(self, resources: _core.Resources) -> Array:
        _core.require_memory(
            np.prod(self.shape, dtype=float) * 16 * len(self.shape), "the dense array"
        )
        return super()._all_values(resources)

    def _best(
        self, place: int, queries: Array, k: int, excluded: _core.Exclusions, on: _core.Resources
    ) -> tuple[Array, ...]:
        return tuple(self._engine.top(excluded, place, queries, k, on))

    def _stored_arrays(self) -> dict[str, Any]:
        lists = {"rows": self._rows, "pairs": self._pairs, "pair_effects": self._pair_effects}
        arrays = {
            f"{name}_{n}": array for name, own in lists.items() for n, array in enumerate(own)
        }
        return arrays | {"range": self._range, "members": self._members, "errors": self._errors}

    @classmethod
    def _stored_fields(cls, stored: Mapping[str, Array], factors: list[Array]) -> dict[str, Any]:
        pairs = range(len(list(combinations(factors, 2))))
        own: dict[str, Any] = {
            "_range": stored_array(stored, "range", 4),
            "_members": stored_array(stored, "members", -1, 4),
            "_rows": [
                stored_array(stored, f"rows_{m}", len(f) + 1, -1, kind=np.float32)
                for m, f in enumerate(factors)
            ],
            "_pairs": [stored_array(stored, f"pairs_{p}", -1, kind=np.uint64) for p in pairs],
            "_pair_effects": [
                stored_array(stored, f"pair_effects_{p}", -1, -1, kind=np.float32) for p in pairs
            ],
        }
        _core.Completion(*own.values()).predict(
            np.empty((0, len(factors)), np.int64), arguments.resources(1, "cpu")
        )
        return own | {"_errors": stored_array(stored, "errors", len(PARTS))}

    def _contributions(self) -> list[list[str]]:
        """Each part's name, the error with it, and the share of the variance that it explains."""
        names = ["The mean", "Each label's effect", "Pairs of labels", f"CP of rank {self.rank}"]
        shares = -np.diff((self._errors / (self._errors[0] or 1)) ** 2, prepend=1).clip(None, 0)
        return [
            [name, rounded(error, 4), share_text(share + 0.0)]
            for name, error, share in zip(
                names, self._errors.tolist(), shares.tolist(), strict=True
            )
        ]

    def _description(self) -> list[str]:
        return ["A blend of effects and CP"]

    def _progress_section(self) -> str:
        return ""

    def _sections(self, axes: list[Axis], most: int) -> list[str]:
        table = charts.table(
            ["Part", "Held-out error", "Variance explained"], self._contributions(), 1
        )
        aside = "the largest, in the values' units"
        return [
            page.section("What each part adds", table),
            model_page.across_modes("Labels' effects", axes, 0, aside),
        ]

    def _outline(self) -> tuple[str, dict[str, Any], list[str]]:
        lines = [
            f"  {name:<20}error {error:<10}explains {share}"
            for name, error, share in self._contributions()
        ]
        facts = {"rank": self.rank, "errors": self.errors}
        return f"Rank {self.rank}", facts, [*lines, *listing.by_mode(self._axes())]


@family(CompletionModel)
def complete(
    x: TensorLike,
    *,
    seed: int = 0,
    progress: bool | Report = True,
    threads: int | None = None,
    device: str = "cpu",
) -> CompletionModel:
    """Predicts the unknown cells of a sparse table of values, with nothing to tune.

    It blends the mean, effects of labels and of pairs of labels, and CP, on the values and on two
    transforms of them. Cross-validation chooses the rank and the blend, and `seed` its folds.
    Predictions stay within the range of the data.

    >>> from modeweave import SparseTensor
    >>> cells = np.argwhere(np.random.default_rng(0).random((30, 20)) < 0.5)
    >>> model = complete(SparseTensor(cells, cells @ [1.0, 2.0]))
    >>> model.predict([[15, 10]]).round()
    array([35.])
    """
    resources = arguments.resources(threads, device)
    data = as_sparse(opened(x, "unknown", threads), "unknown", threads)
    with reporting(progress, MOST_ITERATIONS, "Completing", "held-out fit {:.4f}") as report:
        fields = _core.complete(
            data._tensor, fit_settings(seed, MOST_ITERATIONS, 0, None, report), resources
        )
    parts = [fields[name] for name in ("_range", "_members", "_rows", "_pairs", "_pair_effects")]
    engine, effects = _core.Completion(*parts), []
    for place, size in enumerate(data.shape):
        cells = np.full((size + 1, len(data.shape)), -1)
        cells[:size, place] = np.arange(size)
        values = engine.predict(cells, resources)
        effects.append(values[:-1, None] - values[-1])
    blend = [
        {"of": TRANSFORMS[int(transform)], "weight": weight, "rank": int(rank)}
        for transform, _, weight, rank in fields["_members"].tolist()
    ]
    fields = with_settings(fields, seed=seed, blend=blend)
    return CompletionModel(
        effects, **fields, _labelling=for_model(data._labelling), missing="unknown"
    )

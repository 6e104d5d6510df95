"""Ranking the labels of one mode, given those of the others."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.notes import notify
from .._common.progress import Report, reporting
from .._report import charts, page
from .._report.axes import Axis
from .._tensors.labels import for_model, mode_place
from .._tensors.opening import TensorLike, opened
from .._tensors.tensor import SparseTensor, Tensor, as_sparse, engine_tensor
from .aligning import moved
from .arrays import stored_array
from .families import FamilyModel, family
from .fit_options import fit_settings, with_settings
from .serving import Recommender

if TYPE_CHECKING:
    import pandas as pd

ARRAYS = ("main_neighbours", "target_neighbours", "popularity")


@dataclass(frozen=True)
class Evaluation:
    """From `evaluate`. Popularity ranks the labels by how many training rows have them."""

    mrr: float
    """The mean of 1 over each row's rank, with excluded labels and the other answers left out."""
    recall: float
    """The share of a query's answers that are among its best k, averaged over the queries."""
    popularity_mrr: float
    popularity_recall: float


def _factors(
    vectors: list[Array], target: int, main: int, is_same: bool, order: int
) -> list[Array]:
    """Views of the known labels' rows."""
    ends = {main: vectors[target if is_same else main], target: vectors[target]}
    return [
        ends[m][:-1] if m in ends else own[: len(own) // (1 + is_same) - 1]
        for m, own in enumerate(vectors[:order])
    ]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RankerModel(FamilyModel, Recommender):
    """From `ranker`. `predict` and `top` give scores, which compare the answers to one query.

    Each of `factors` has its labels' vectors, with the real parts first. `fit` is the held-out
    rows' mean reciprocal rank. `validation` has 1 less that, and the same for popularity.
    """

    _family = "ranker"
    target: int
    """The mode that it ranks."""
    same: int | None
    """The mode that names the same things, which it ranks too."""
    _main: int
    _vectors: list[Array]
    _main_neighbours: Array
    _target_neighbours: Array
    _popularity: Array
    _weights: Array

    @property
    def rank(self) -> int:
        """The complex numbers in a label's vector."""
        return int(self.factors[0].shape[1]) // 2

    def evaluate(
        self,
        test: "pd.DataFrame | TensorLike",
        exclude: "pd.DataFrame | TensorLike | None" = None,
        *,
        k: int = 10,
        threads: int | None = None,
    ) -> Evaluation:
        """How well it ranks these rows' targets, beside popularity. `exclude` is as in `top`.

        If two modes are the same, it is the mean of both directions. An answer that the model has
        never met counts as a miss.
        """
        from .recommending import cells_of, exclusions

        cells, on, found = cells_of(self, test, threads), arguments.resources(threads, "cpu"), []
        ends = [self.target] + [self._main] * (self.same is not None)
        if unseen := int((cells[:, ends] < 0).any(axis=1).sum()):
            notify(
                f"{unseen:,} rows have an answer that the model has not seen, so they are misses"
            )
        for place in ends:
            given = [mode for mode in range(len(self.shape)) if mode != place]
            excluded, count = (
                exclusions(self, exclude, place, given, threads),
                arguments.integer("k", k, 1),
            )
            found.append(self._labels(place).evaluate(self._engine, excluded, cells, count, on))
        return Evaluation(*np.mean(found, axis=0).tolist())

    def with_rows(
        self, df: "pd.DataFrame | TensorLike", mode: int | str, *, threads: int | None = None
    ) -> "RankerModel":
        """A new model that also knows df's new labels in `mode`, such as new users."""
        from .new_labels import new_cells

        if (place := self._place(mode)) == self.target or self.same is not None:
            raise ValueError(
                "a ranker takes new labels only in a mode that it does not rank, and with no "
                "same; fit it again"
            )
        cells, _, count, labelling = new_cells(self, df, place, threads)
        if not count:
            return self
        rows, width = self._engine.project(place, cells, count), 2 * self.rank
        vectors, neighbours = list(self._vectors), self._main_neighbours
        vectors[place] = np.insert(vectors[place], -1, rows[:, :width], axis=0)
        if place == self._main:
            neighbours = np.insert(neighbours, -1, rows[:, width:], axis=0)
        factors = _factors(vectors, self.target, self._main, False, len(vectors))
        newer = replace(
            self,
            factors=factors,
            _vectors=vectors,
            _main_neighbours=neighbours,
            _labelling=labelling,
        )
        self._labels(self.target)  # Both models then share it.
        newer._inherit(self, place)
        return newer

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"factors": len(self.factors)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        parts = state["_vectors"], state["target"], state["_main"], state["same"] is not None
        vars(self).update(state, factors=_factors(*parts, state["factors"]))

    @cached_property
    def _engine(self) -> _core.Ranker:
        vectors, is_same = list(self._vectors), self.same is not None
        vectors[self._main] = vectors[self.target if is_same else self._main]
        arrays = self._main_neighbours, self._target_neighbours, self._popularity, self._weights
        return _core.Ranker(self.target, self._main, is_same, vectors, *arrays)

    def _labels(self, place: int) -> _core.RankedLabels:
        if ("ranked", place) not in self._served:
            self._served["ranked", place] = _core.RankedLabels(self._engine, place)
        labels: _core.RankedLabels = self._served["ranked", place]
        return labels

    def _best(
        self, place: int, queries: Array, k: int, excluded: _core.Exclusions, on: _core.Resources
    ) -> tuple[Array, ...]:
        return tuple(self._labels(place).top(self._engine, excluded, queries, k, on))

    def _values_at(self, cells: Array, resources: _core.Resources) -> Array:
        _core.require_analysis(resources)
        if cells.shape[1] == len(self.shape) and ((cells < 0) | (cells >= self.shape)).any():
            raise ValueError(f"each row of coords must be a cell of the shape {self.shape}")
        return self._engine.predict(self.target, arguments.as_dtype(cells, np.int64))

    def _expected_at(self, coords: Array, resources: _core.Resources, unseen: str = "nan") -> Array:
        if unseen == "average":
            return self._engine.predict(self.target, arguments.as_dtype(coords, np.int64))
        return super()._expected_at(coords, resources).astype(float)

    def _all_values(self, resources: _core.Resources) -> Array:
        _core.require_memory(
            np.prod(self.shape, dtype=float) * 16 * len(self.shape), "the dense array"
        )
        return super()._all_values(resources)

    def _stored_arrays(self) -> dict[str, Any]:
        # The factors are views of the vectors, so the file has only their numbers of rows.
        arrays: dict[str, Any] = {f"factor_{m}": own[:, :0] for m, own in enumerate(self.factors)}
        arrays |= {f"vectors_{m}": own for m, own in enumerate(self._vectors)}
        arrays |= {name: getattr(self, f"_{name}") for name in (*ARRAYS, "weights")}
        return arrays | {"modes": [self.target, self._main, self.same is not None]}

    @classmethod
    def _stored_fields(cls, stored: Mapping[str, Array], factors: list[Array]) -> dict[str, Any]:
        order, (*ends, is_same) = len(factors), stored_array(stored, "modes", 3, kind=int).tolist()
        target, main = (arguments.integer("a mode", end, 0, order - 1) for end in ends)
        names = [f"vectors_{m}" for m in range(order + (order == 2 and bool(is_same)))]
        vectors = [stored_array(stored, name, -1, -1, kind=np.float32) for name in names]
        own: dict[str, Any] = {
            f"_{n}": stored_array(stored, n, -1, -1, kind=np.float32) for n in ARRAYS
        }
        own |= {
            "target": target,
            "same": main if is_same else None,
            "_main": main,
            "_vectors": vectors,
        }
        own |= {"_weights": stored_array(stored, "weights", 4)}
        own["factors"] = _factors(vectors, target, main, bool(is_same), order)
        model = cls(**own, history=[], stop_reason="", _labelling=None)
        if model.shape != tuple(map(len, factors)):
            raise ValueError("its vectors do not match its shape")
        model._engine.predict(target, np.empty((0, order), np.int64))
        return own

    def _axes(self) -> list[Axis]:
        """A vector's numbers mean nothing one by one, so it shows the popular targets."""
        axes = super()._axes()
        for place, axis in enumerate(axes):
            axis.has_samples = False
            is_end = place in (self.target, self.same)
            axis.factor = (
                self._popularity[:, [int(place != self.target)]] if is_end else axis.factor[:, :0]
            )
        return axes

    def _fitted_axes(self) -> list[Axis]:
        return [axis for axis in self._axes() if axis.factor.size]

    def _description(self) -> list[str]:
        return [f"A ranker of rank {self.rank}"]

    def _results(self) -> list[str]:
        return [own for own in super()._results() if "sum of squares" not in own]

    def _history_name(self) -> str:
        return "Held-out MRR"

    def _facts(self) -> list[str]:
        return [fact for fact in super()._facts() if not fact.startswith("fit ")]

    def _held_out_facts(self) -> list[str]:
        text = "held-out mean reciprocal rank {:.4f}, against popularity's {:.4f}"
        return [text.format(*(1 - error for error in self._validation))] if self._validation else []

    def _sections(self, axes: list[Axis], most: int) -> list[str]:
        rows = [
            [name, str(self.settings[name])]
            for name in ("penalty", "negatives", "neighbourhood")
            if name in self.settings
        ]
        popular = page.side_by_side(
            page.panel(a.name, charts.bars(a.bars(0))) for a in self._fitted_axes()
        )
        return [
            page.section("What it chose", charts.table(["Setting", "Value"], rows, 1)),
            page.section("The most popular answers", popular, "by their rows"),
        ]

    def _repr_html_(self) -> str:
        return page.fragment("Ranker", self._facts(), self._sections([], 0))

    def _outline(self) -> tuple[str, dict[str, Any], list[str]]:
        return f"Rank {self.rank}", {"rank": self.rank}, []


def _with_one_numbering(x: SparseTensor, ends: list[int]) -> Tensor:
    """Both modes get the labels of both."""
    if x._labelling is None:
        size = max(x.shape[end] for end in ends)
        return SparseTensor(*x.to_coo(), [size if m in ends else n for m, n in enumerate(x.shape)])
    from .._tables.known_labels import KnownLabels

    first, second = (x._labelling.modes[end] for end in ends)
    places, both = KnownLabels(first).extended(second.labels)
    if len(both.labels) == len(first.labels) + len(second.labels):
        raise ValueError(
            f"{first.name!r} and {second.name!r} have no label in common, so leave out same"
        )
    y = moved(x, ends[0], np.arange(len(first.labels)), both)
    return moved(y, ends[1], places, replace(second, labels=both.labels, form=None, parts=()))


@family(RankerModel)
def ranker(
    x: TensorLike,
    target: int | str,
    *,
    same: Iterable[int | str] | None = None,
    rank: int | None = None,
    penalty: float | None = None,
    negatives: int = 480,
    seed: int = 0,
    max_iters: int = 100,
    progress: bool | Report = True,
    threads: int | None = None,
    device: str = "cpu",
) -> RankerModel:
    """Learns which labels of one mode go with those of the others, with nothing to tune.

    It is for clicks, purchases, tags and links. Each cell above zero is a row, and a larger value
    gives it more weight. Held-out rows choose the penalty, and when to stop.

    target: the mode to rank.
    same: two modes that name the same things, such as ("head", "tail"). The target is one of them,
        and `top` then ranks either.
    rank: the complex numbers in each label's vector.
    negatives: the labels that each row is set against. If the target has no more, they all are.

    >>> from modeweave import SparseTensor
    >>> users = np.arange(600) // 3
    >>> liked = np.column_stack([users, users % 5 * 4 + (np.arange(600) % 3 + users // 5) % 4])
    >>> known = SparseTensor(liked, np.ones(600))
    >>> ranker(known, target=1).top(1, {0: 0}, k=1, exclude=known)["mode 1"].tolist()
    [3]
    """
    resources, data = arguments.resources(threads, device), opened(x, "zero", threads)
    tensor: Tensor = as_sparse(data, "zero", threads)
    place, other = mode_place(data._labelling, len(data.shape), target), None
    if same is not None:
        ends = sorted(
            {mode_place(data._labelling, len(data.shape), m) for m in arguments.items("same", same)}
        )
        if len(ends) != 2 or place not in ends:
            raise ValueError("same must name two modes, and the target must be one of them")
        tensor, other = (
            _with_one_numbering(as_sparse(tensor, "zero", threads), ends),
            sum(ends) - place,
        )
    options = _core.RankerOptions(
        place,
        other,
        None if rank is None else arguments.integer("rank", rank, 1),
        arguments.optional_number("penalty", penalty),
        arguments.integer("negatives", negatives, 1, 1 << 16),
    )
    with reporting(progress, max_iters, "Ranker", "held-out MRR {:.4f}") as report:
        settings = fit_settings(seed, max_iters, 0, None, report)
        fields = _core.ranker(engine_tensor(tensor), options, settings, resources)
    fields = with_settings(fields, seed=seed, negatives=negatives, max_iters=max_iters)
    factors = _factors(
        fields["_vectors"], place, fields["_main"], other is not None, len(data.shape)
    )
    return RankerModel(
        factors, **fields, _labelling=for_model(tensor._labelling), target=place, same=other
    )

"""What a CP model holds, and how the engine and a file take it."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._tensors.labels import Labelling, counts_rows
from .._tensors.opening import TensorLike
from .._tensors.tensor import Tensor, as_sparse, engine_data
from . import watches
from .arrays import checked_parts, weights_table
from .constraints import ByMode, checked_names, engine_constraints
from .preparation import Preparation
from .samples import SampleModel
from .serving import Recommender

if TYPE_CHECKING:
    import pandas as pd


def _stored_constraints(stored: Any, order: int) -> dict[str, Any]:
    texts = list(map(str, np.ravel(stored.get("constraints", []))))
    if len(texts) not in (0, order):
        raise ValueError("its constraints do not match its modes")
    return {"_constraints": tuple(checked_names(filter(None, text.split(","))) for text in texts)}


def _stored_facts(stored: Any) -> dict[str, Any]:
    arguments.choice("missing", stored["missing"].item(), _core.Missing)
    noise = arguments.number("noise", stored["noise"].item())
    if not 0 <= noise < np.inf:
        raise ValueError(f"its noise is {noise}")
    return {
        "loss": arguments.choice("loss", stored["loss"].item(), _core.Loss).name,
        "_fit": arguments.number("fit", stored["fit"].item()),
        "_noise": noise,
    }


def _stored_penalties(stored: Any, columns: int) -> dict[str, Any]:
    """Each is an array, which is empty if the model has none."""
    sizes = {"reg": 1, "l1": 1, "huber_delta": 1, "column_norms": columns}
    sizes |= {"smoothness": 1} if "smoothness" in stored else {}
    arrays = {name: arguments.real_array(name, stored[name], ndim=1) for name in sizes}
    for name, array in arrays.items():
        if array.size not in (0, sizes[name]) or not ((array >= 0) & (array < np.inf)).all():
            raise ValueError(f"its {name} is impossible")
    norms = tuple(arrays.pop("column_norms").tolist())
    return {name: float(array[0]) for name, array in arrays.items() if array.size} | {
        "_column_norms": norms
    }


def _stored_past(stored: Any, shape: list[int]) -> dict[str, Any]:
    marginals = arguments.real_array("marginals", stored["marginals"], ndim=1).astype(float)
    if marginals.size not in (0, sum(shape)) or not np.isfinite(marginals).all():
        raise ValueError("its marginals are impossible")
    by_mode = np.split(marginals, np.cumsum(shape)[:-1]) if marginals.size else []
    return {"_marginals": tuple(by_mode), "_sources": tuple(map(str, stored["sources"].ravel()))}


def _stored_scales(stored: Any, shape: list[int]) -> dict[str, Any]:
    scales = arguments.real_array("scales", stored["scales"], ndim=1).astype(float)
    is_positive = (np.delete(scales, slice(2, 3)) > 0).all() and np.isfinite(scales).all()
    if scales.size not in (0, 3 + sum(shape)) or not is_positive:
        raise ValueError("its scales are impossible")
    return {"_scales": tuple(np.split(scales, np.cumsum([3, *shape[:-1]])))} if scales.size else {}


@dataclass(frozen=True, eq=False, repr=False)
class CPParts(Recommender, SampleModel):
    _family = "CP"
    weights: Array
    """Largest first or, with missing="unknown", by their shares of the known cells."""
    factors: list[Array]
    """One (shape[mode], rank) matrix a mode, with columns of unit norm, or sum 1 on a simplex."""
    history: list[float]
    """The fit after each iteration, with the outliers of Huber's loss clipped. For Poisson,
    Bernoulli and gamma, it is the log-likelihood."""
    stop_reason: str
    """"converged", "max_iters", "validation", "imported" or "updated"."""
    _labelling: Labelling | None
    cycles_per_nonzero: float | None = None
    """From a fit on "fpga-sim": an MTTKRP's mean cycles over the nonzeros. It is not saved."""
    _: KW_ONLY
    loss: str = "gaussian"
    nonnegative: bool = False
    missing: str = "zero"
    reg: float | None = None
    l1: float = 0.0
    huber_delta: float | None = None
    """The one that was given, or else the one that the fit ended with."""
    smoothness: float | None = None
    _constraints: ByMode = ()
    _warnings: tuple[str, ...] = ()
    _settings: str = "{}"
    _validation: tuple[float, ...] = ()
    _preparation: Preparation | None = None
    # The three numbers of the engine's NoiseScales, and then each mode's scales.
    _scales: tuple[Array, ...] = ()
    _column_norms: tuple[float, ...] = ()
    _fit: float | None = None
    _noise: float = 1.0
    _marginals: tuple[Array, ...] = ()
    _sources: tuple[str, ...] = ()
    # The watches' arrays or, until those are first needed, the events that they will come from.
    _past: Mapping[str, Array] | watches.Past | None = None

    @property
    def fit(self) -> float:
        """1 - |X - M| / |X|, in the Frobenius norm; over stored cells if missing="unknown"."""
        return super().fit if self._fit is None else self._fit

    @property
    def log_likelihood(self) -> float | None:
        """For Poisson, Bernoulli and gamma, without the data's own terms. Otherwise None."""
        if not _core.is_likelihood(_core.Loss[self.loss]):
            return None
        return self.history[-1] if self.history else math.nan

    @property
    def constraints(self) -> dict[int, list[str]]:
        """Those that it was fitted with, by mode number."""
        return {mode: list(names) for mode, names in enumerate(self._constraints) if names}

    @property
    def rank(self) -> int:
        """The number of components."""
        return len(self.weights)

    def __getstate__(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {"_past": watches.stored_watches(self._watches)}

    def project(
        self, x_new: TensorLike, mode: int | str, *, threads: int | None = None, device: str = "cpu"
    ) -> Array:
        """Rows for `mode` that fit x_new with the other modes frozen, such as new users' rows.

        The result is (x_new.shape[mode], rank), on the scale of `factors[mode]`. Make x_new with
        `from_frame(df, like=model)`. Its cells with a new label in another mode are passed over.
        The model's loss, constraints and penalties hold.
        """
        mode = self._place(mode)
        x = self._prepared(x_new, threads)
        model = self._engine_model(x, free_mode=mode)
        rows = model.project(engine_data(x), mode, arguments.resources(threads, device))
        return arguments.as_dtype(rows, self.weights.dtype)

    def slice_errors(
        self, x: TensorLike, mode: int | str, *, threads: int | None = None, device: str = "cpu"
    ) -> Array:
        """|X - M| within each slice along `mode`; over stored cells if missing="unknown"."""
        mode = self._place(mode)
        resources, data = arguments.resources(threads, device), self._prepared(x, threads)
        return self._engine_model(data).slice_errors(engine_data(data), mode, resources)

    def core_consistency(self, x: TensorLike, *, threads: int | None = None) -> float:
        """CORCONDIA, which is near 100 unless there are too many components.

        Each weight is spread evenly over the modes. It is NaN if a component has died, or if the
        core would be too large.
        """
        tensor = as_sparse(self._prepared(x, threads), self.missing, threads)
        self._is_extended_by(tensor)
        return self._engine_model().core_consistency(
            tensor._tensor, arguments.resources(threads, "cpu")
        )

    def explained_by_component(self, x: TensorLike, *, threads: int | None = None) -> Array:
        """Each component's sum of squares, over that of x's known cells.

        They add up to `explained_variance` only if the components are orthogonal in some mode.
        """
        tensor = as_sparse(self._prepared(x, threads), self.missing, threads)
        self._is_extended_by(tensor)
        return self._engine_model().explained_by_component(tensor._tensor)

    def _best(
        self, place: int, queries: Array, k: int, excluded: _core.Exclusions, on: _core.Resources
    ) -> tuple[Array, ...]:
        self._refuse_if_prepared("rank labels")
        leasts = [0 if m == place else int(own) for m, own in enumerate(queries.min(0, initial=0))]
        stand_ins = [
            self._stand_in(m, least) if least < 0 else [] for m, least in enumerate(leasts)
        ]
        return tuple(_core.top(self._plain_model, stand_ins, excluded, place, queries, k, on))

    def _stand_in(self, place: int, kind: int) -> list[float]:
        """The row for all of a mode's labels, or for an average one."""
        if (key := (f"stand-in {kind}", place)) not in self._served:
            weights = self._averages[place] if self._averages and kind == _core.AVERAGE else ()
            size = len(factor := self._factors_in_float64[place])
            if not len(weights):
                weights = np.full(size, 1 if kind == _core.EVERY else 1 / size)
            self._served[key] = (weights @ factor).tolist()
        return list(self._served[key])

    @cached_property
    def _factors_in_float64(self) -> list[Array]:
        for place, factor in enumerate(self.factors):
            if ("float64", place) not in self._served:
                self._served["float64", place] = arguments.as_dtype(factor, np.float64, True)
        return [self._served["float64", place] for place in range(len(self.factors))]

    @cached_property
    def _plain_model(self) -> _core.Model:
        """With nothing that takes long to hand over."""
        plain = CPParts(self.weights, self._factors_in_float64, [], "", None, loss=self.loss)
        return plain._engine_model()

    def _values_at(self, cells: Array, resources: _core.Resources) -> Array:
        return _core.predict(self.weights, self.factors, _core.Loss[self.loss], cells, resources)

    def _all_values(self, resources: _core.Resources) -> Array:
        return _core.to_dense(self.weights, self.factors, _core.Loss[self.loss], resources)

    def _stored_arrays(self) -> dict[str, Any]:
        optional = {"reg": self.reg, "l1": self.l1, "huber_delta": self.huber_delta}
        optional["smoothness"] = self.smoothness
        return {
            "weights": self.weights,
            "loss": self.loss,
            "constraints": np.array([",".join(names) for names in self._constraints], str),
            "fit": self.fit,
            "noise": self._noise,
            "column_norms": self._column_norms,
            "marginals": np.concatenate([[], *self._marginals]),
            "scales": np.concatenate([[], *self._padded_scales()]),
            "sources": np.array(self._sources, str),
            **watches.stored_watches(self._watches),
        } | {name: [] if number is None else [number] for name, number in optional.items()}

    @classmethod
    def _stored_fields(cls, stored: Mapping[str, Array], factors: list[Array]) -> dict[str, Any]:
        weights, factors = checked_parts(stored["weights"], factors, "weights")
        version, order = stored["format_version"].item(), len(factors)
        found: dict[str, Any] = {"weights": weights, "factors": factors}
        found |= _stored_facts(stored) if version > 1 else {}
        if version > 2:
            found |= _stored_penalties(stored, order * len(weights))
            found |= _stored_constraints(stored, order)
            found |= _stored_past(stored, [len(factor) for factor in factors])
        if version > 3:
            found |= _stored_scales(stored, [len(factor) for factor in factors])
            found["_past"] = watches.watch_arrays(stored)
        return found

    def _padded_scales(self) -> list[Array]:
        """Labels that came after the fit have a scale of 1."""
        pairs = zip(self._scales, (3, *self.shape), strict=False)
        return [np.append(own, np.ones(size - len(own))) for own, size in pairs]

    def _own_tables(self, modes: list[str]) -> "dict[str, pd.DataFrame]":
        return {"weights": weights_table(self.weights)}

    @property
    def _counts_rows(self) -> bool:
        return counts_rows(self._labelling) and self._preparation is None

    @cached_property
    def _scorer(self) -> _core.Scorer:
        marginals = list(self._marginals) * (self.missing == "zero")
        return _core.Scorer(self._engine_model(), marginals, self._averages)

    @property
    def _fades_bins(self) -> bool:
        return self.missing == "zero" and (self._counts_rows or self.loss != "gaussian")

    @property
    def _has_rates(self) -> bool:
        """Whether it models counts of events, of which an absent cell had none."""
        is_plain = self.missing == "zero" and self._preparation is None
        return is_plain and (self._counts_rows or self.loss == "poisson")

    @cached_property
    def _watches(self) -> watches.Watches:
        if not callable(self._past):
            return watches.watches_from(self._past or {})
        assert self._labelling is not None
        rater = watches.hourly_rater(self._scorer, self.shape, self._labelling)
        return watches.of_past(rater, self._past())

    @cached_property
    def _row_scorer(self) -> _core.Scorer:
        """Of a rank-one model that holds the labelling's row means."""
        found = self._labelling and self._labelling.row_means
        assert found
        factors = [np.ones((size, 1)) for size in self.shape]
        added = self.shape[found.mode] - len(found.means)
        factors[found.mode] = np.pad(found.means, (0, added), "mean")[:, None]
        plain = CPParts(
            np.ones(1),
            factors,
            [],
            "",
            None,
            loss=self.loss,
            missing="unknown",
            _noise=found.deviation,
        )
        return plain._scorer

    def _engine_model(self, x: Tensor | None = None, free_mode: int | None = None) -> _core.Model:
        """With rows of zeros for the labels that x has appended."""
        factors = [arguments.as_dtype(factor, np.float64) for factor in self.factors]
        if x is not None and self._is_extended_by(x, free_mode):
            factors = [
                factor if mode == free_mode else np.pad(factor, [(0, size - len(factor)), (0, 0)])
                for mode, (factor, size) in enumerate(zip(factors, x.shape, strict=True))
            ]
        loss, missing = _core.Loss[self.loss], _core.Missing[self.missing]
        # The free mode's rows lie at the new tensor's positions.
        source: Any = self if free_mode is None or x is None else x
        limits, l1 = engine_constraints(self._constraints, source._labelling, source.shape, self.l1)
        penalties = (self.reg, l1, self.huber_delta, self._column_norms, limits, self.smoothness)
        numbers, *by_label = [own.tolist() for own in self._scales] or [[1, 1, 0]]
        scales = _core.NoiseScales(by_label, *numbers)
        learnt = self.settings.get("penalty", {}) if self.log_likelihood is not None else {}
        priors = scales, [strength for mode in learnt.values() for strength in mode]
        data = _core.DataModel(loss, self.nonnegative, missing, self._noise, *penalties, *priors)
        return _core.Model(
            arguments.as_dtype(self.weights, np.float64, contiguous=True), factors, data
        )

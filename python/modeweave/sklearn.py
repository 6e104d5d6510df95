"""Estimators for scikit-learn's pipelines and searches. They need `pip install modeweave[sklearn]`.

An array's first axis is its samples, and it may have any number of others.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from ._common.arguments import Array
from ._models.complete import complete
from ._models.cp import cp
from ._models.npls import npls
from ._tables.from_frame import from_frame

__all__ = ["CP", "NPLS", "Completer"]

ARRAYS: dict[str, Any] = {"allow_nd": True, "dtype": np.float64, "ensure_all_finite": "allow-nan"}


class _OfArrays(BaseEstimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


class CP(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _OfArrays):  # type: ignore[misc]
    """Turns each sample into its `rank` scores, which include the weights. NaN marks a gap.

    The arguments are those of `modeweave.cp`, and `model_` is its model.
    """

    def __init__(
        self,
        rank: int = 2,
        *,
        loss: str = "gaussian",
        nonnegative: Any = False,
        constraints: Any = None,
        center: int | None = None,
        scale: int | None = None,
        starts: int | None = None,
        max_iters: int = 100,
        tol: float = 1e-5,
        random_state: int | None = 0,
        threads: int | None = None,
    ) -> None:
        self.rank, self.loss, self.nonnegative, self.constraints = (
            rank,
            loss,
            nonnegative,
            constraints,
        )
        self.center, self.scale, self.starts, self.max_iters, self.tol = (
            center,
            scale,
            starts,
            max_iters,
            tol,
        )
        self.random_state, self.threads = random_state, threads

    def fit(self, X: Any, y: Any = None) -> "CP":
        """Fits the loadings."""
        cells, options = validate_data(self, X, **ARRAYS), self.get_params()
        options["seed"] = options.pop("random_state") or 0
        missing = "unknown" if np.isnan(cells).any() else "zero"
        self.model_ = cp(cells, missing=missing, progress=False, **options)
        self._n_features_out = self.rank
        return self

    def transform(self, X: Any) -> Array:
        """Each sample's scores, with the loadings frozen."""
        check_is_fitted(self)
        cells = validate_data(self, X, reset=False, **ARRAYS)
        return np.array(self.model_.project(cells, 0, threads=self.threads) * self.model_.weights)

    def inverse_transform(self, X: Any) -> Array:
        """The samples that these scores stand for."""
        check_is_fitted(self)
        factors = [np.asarray(X, float), *self.model_.factors[1:]]
        return replace(self.model_, weights=np.ones(self.rank), factors=factors).to_dense()


class NPLS(RegressorMixin, _OfArrays):  # type: ignore[misc]
    """`modeweave.npls` as a regressor. With no rank, it chooses one by cross-validation."""

    def __init__(
        self, rank: int | None = None, *, random_state: int | None = 0, threads: int | None = None
    ) -> None:
        self.rank, self.random_state, self.threads = rank, random_state, threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any) -> "NPLS":
        """y is a vector, or has a column for each response."""
        cells, y = validate_data(
            self, X, y, multi_output=True, y_numeric=True, ensure_min_samples=3, **ARRAYS
        )
        folds = 10 if self.rank is None else 0
        self.model_ = npls(
            cells, y, self.rank, folds=folds, seed=self.random_state or 0, threads=self.threads
        )
        return self

    def predict(self, X: Any) -> Array:
        """The responses, in the shape that y had."""
        check_is_fitted(self)
        return np.array(self.model_.predict(validate_data(self, X, reset=False, **ARRAYS)))


class Completer(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`modeweave.complete` as a regressor. X has two to eight columns, each of labels.

    A number in X is a label too, and never a position or a size.
    """

    def __init__(self, *, random_state: int | None = 0, threads: int | None = None) -> None:
        self.random_state, self.threads = random_state, threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.regressor_tags.poor_score = True
        return tags

    def _labels(self, X: Any, reset: bool) -> pd.DataFrame:
        cells = validate_data(
            self,
            X,
            reset=reset,
            dtype=None,
            ensure_min_features=1 + reset,
            ensure_min_samples=1 + reset,
        )
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(cells).infer_objects()
        return frame.set_axis([f"column {n}" for n in range(frame.shape[1])], axis=1)

    def fit(self, X: Any, y: Any) -> "Completer":
        """Rows with the same labels are averaged."""
        frame = self._labels(X, True)
        if y is None:
            raise ValueError("Completer requires y to be passed, but the target y is None")
        values = check_array(
            column_or_1d(y, warn=True), ensure_2d=False, dtype=np.float64, input_name="y"
        )
        x = from_frame(frame.assign(y=values), list(frame), "y", duplicates="mean")
        self.model_ = complete(x, seed=self.random_state or 0, progress=False, threads=self.threads)
        return self

    def predict(self, X: Any) -> Array:
        """A new label gets the effects of the others."""
        check_is_fitted(self)
        return self.model_.predict(self._labels(X, False), threads=self.threads)

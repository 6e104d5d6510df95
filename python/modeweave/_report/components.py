"""The labels that stand out in each of a model's columns."""

import numpy as np

from .._common.arguments import Array


def label_texts(labels: Array) -> list[str]:
    """With every digit."""
    if labels.dtype.kind == "M":
        labels = np.datetime_as_string(labels, unit="auto")
    return [str(label) for label in labels]


def top_rows(factor: Array, count: int) -> list[Array]:
    """For each column, its rows of largest magnitude, largest first."""
    # Few rows can be among the top ones, so only those that reach a sample's top are sorted.
    floors = np.sort(np.abs(factor[:: len(factor) // 1024 + 1]), axis=0)[-count:][0]
    floors = np.maximum(floors, np.finfo(factor.dtype).tiny)
    rows, components = np.divmod(
        np.flatnonzero((factor >= floors) | (factor <= -floors)), factor.shape[1]
    )
    tops = []
    for component, column in enumerate(factor.T):
        candidates = rows[components == component]
        tops.append(candidates[np.argsort(-np.abs(column[candidates]), kind="stable")[:count]])
    return tops

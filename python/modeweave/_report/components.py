"""The labels that stand out in each of a model's columns."""

from typing import Any

import numpy as np

from .._common.arguments import Array

WEEKDAYS = np.array(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])


def label_texts(all_labels: list[Array] | None, mode: int, rows: Array) -> list[str]:
    """Without labels, the 0-based indices."""
    labels = rows if all_labels is None else all_labels[mode][rows]
    if labels.dtype.kind == "M":
        labels = np.datetime_as_string(labels, unit="auto")
    return [str(label) for label in labels]


def top_labels(
    factors: list[Array], labels: list[Array] | None, mode: int, count: int
) -> list[list[dict[str, Any]]]:
    """For each column, the label and loading of its rows of largest magnitude."""
    factor = factors[mode]
    # Few rows can be among the top ones, so only those that reach a sample's top are sorted.
    floors = np.sort(np.abs(factor[:: len(factor) // 1024 + 1]), axis=0)[-count:][0]
    floors = np.maximum(floors, np.finfo(factor.dtype).tiny)
    rows, components = np.divmod(
        np.flatnonzero((factor >= floors) | (factor <= -floors)), factor.shape[1]
    )
    tops = []
    for component, column in enumerate(factor.T):
        candidates = rows[components == component]
        best = candidates[np.argsort(-np.abs(column[candidates]), kind="stable")[:count]]
        tops.append(
            [
                {"label": label, "loading": float(column[row])}
                for label, row in zip(label_texts(labels, mode, best), best, strict=True)
            ]
        )
    return tops

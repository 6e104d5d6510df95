"""A model's components as lines of text, and as JSON."""

from typing import Any

from .._common.notes import shortened
from .axes import Axis, is_left_whole
from .components import label_texts

TOP_LABELS = 4


def _top(axis: Axis, column: int) -> list[dict[str, Any]]:
    rows = axis.top_rows[column][:TOP_LABELS]
    pairs = zip(
        label_texts(axis.mode.labels[rows]), axis.factor[rows, column].tolist(), strict=True
    )
    return [{"label": label, "loading": loading} for label, loading in pairs]


def _listed(axis: Axis, column: int) -> str:
    rows = axis.top_rows[column][:TOP_LABELS]
    pairs = zip(axis.texts(rows), axis.factor[rows, column], strict=True)
    return ", ".join(f"{shortened(label)} ({loading:.2f})" for label, loading in pairs)


def by_component(axes: list[Axis], weights: list[float]) -> tuple[list[Any], list[str]]:
    records, lines, width = [], [], max(len(shortened(axis.name)) for axis in axes)
    for r, weight in enumerate(weights):
        records.append({"weight": weight, "top": [_top(axis, r) for axis in axes]})
        lines += ["", f"Component {r + 1}, weight {weight:.6g}"]
        lines += [f"  {shortened(axis.name):<{width}}  {_listed(axis, r)}" for axis in axes]
    return records, lines


def by_mode(axes: list[Axis]) -> list[str]:
    lines = []
    for axis in axes:
        listed = (f"  {r + 1:>3}  {_listed(axis, r)}" for r in range(axis.factor.shape[1]))
        lines += ["", axis.name, *(["  left whole"] if is_left_whole(axis.factor) else listed)]
    return lines

"""Charts as HTML. Each escapes the text that it is given."""

from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np

from .._common.arguments import Array
from .._common.notes import shortened

LEFT, RIGHT, TOP, BOTTOM = 44, 296, 6, 92
MOST_POINTS = 600


def _extremes(values: Array) -> Array:
    """Few enough places to draw, among them each stretch's lowest and highest."""
    if len(values) <= MOST_POINTS:
        return np.arange(len(values))
    stretches = np.array_split(np.arange(len(values)), MOST_POINTS // 2)
    return np.unique([s[pick(values[s])] for s in stretches for pick in (np.argmin, np.argmax)])


def line(values: Array, first: str, last: str, title: str, from_zero: bool = True) -> str:
    low, high = float(values.min()), float(values.max())
    if from_zero:
        low, high = min(low, 0), max(high, 0)
    places = _extremes(values)
    xs = LEFT + (RIGHT - LEFT) * places / max(len(values) - 1, 1)
    ys = BOTTOM - (BOTTOM - TOP) * (values[places] - low) / (high - low or 1)
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
    axis = BOTTOM + (BOTTOM - TOP) * low / (high - low or 1) if from_zero else BOTTOM
    digits = 2 if from_zero else 4
    return (
        f'<svg viewBox="0 0 300 110" role="img" aria-label="{escape(title)}">'
        f'<line x1="{LEFT}" x2="{RIGHT}" y1="{axis:.1f}" y2="{axis:.1f}"/>'
        f'<polyline points="{points}"/>'
        f'<text x="{LEFT - 4}" y="{TOP + 4}" text-anchor="end">{high:.{digits}g}</text>'
        f'<text x="{LEFT - 4}" y="{BOTTOM}" text-anchor="end">{low:.{digits}g}</text>'
        f'<text x="{LEFT}" y="106">{escape(first)}</text>'
        f'<text x="{RIGHT}" y="106" text-anchor="end">{escape(last)}</text></svg>'
    )


def bars(entries: Sequence[dict[str, Any]]) -> str:
    """Of labels and loadings, where no loading is above 1 in magnitude."""
    rows = "".join(
        f'<tr><td>{escape(shortened(entry["label"]))}</td><td class="track"><div '
        f'class="bar{" negative" * (entry["loading"] < 0)}" '
        f'style="width:{abs(entry["loading"]):.0%}"></div></td>'
        f'<td class="number">{entry["loading"]:.2f}</td></tr>'
        for entry in entries
        if abs(entry["loading"]) >= 0.005 or entry is entries[0]
    )
    return f"<table>{rows}</table>"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], texts: int) -> str:
    """The columns after the first `texts` hold numbers."""

    def row(tag: str, cells: Sequence[str]) -> str:
        kinds = [""] * texts + [' class="number"'] * (len(cells) - texts)
        pairs = zip(kinds, map(shortened, cells), strict=True)
        return f"<tr>{''.join(f'<{tag}{kind}>{escape(cell)}</{tag}>' for kind, cell in pairs)}</tr>"

    return f"<table>{row('th', header)}{''.join(row('td', cells) for cells in rows)}</table>"

"""Charts as HTML. Each escapes the text that it is given."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from .._common.arguments import Array
from .._common.notes import shortened
from .numbers import rounded, ticks_with_texts
from .page import escape

Ticks: TypeAlias = Sequence[tuple[float, str]]
WIDTH, TOP = 300, 8
LETTER = 6.4  # At least as wide as a digit of the charts' font.
MOST_POINTS = 600
COLOURS = 8


class Frame:
    """A chart's axes, with margins that fit their texts."""

    def __init__(self, xs: Array, ys: Array, x_ticks: Ticks, height: int, from_zero: bool) -> None:
        self._first, self._last = float(xs.min()), float(xs.max())
        ends = [float(np.nanmin(ys)), float(np.nanmax(ys)), *[0.0] * from_zero]
        self._low, self._high = min(ends), max(ends)
        self._x_ticks, self._y_ticks = (
            x_ticks,
            ticks_with_texts(self._low, self._high, height // 28),
        )
        self._left = 7 + LETTER * max((len(text) for _, text in self._y_ticks), default=0)
        self._height, self._bottom = height, height - 18

    def x(self, positions: Array) -> Array:
        shares = (positions - self._first) / (self._last - self._first or 1)
        return self._left + (WIDTH - 5 - self._left) * shares

    def y(self, values: Array) -> Array:
        return self._bottom - (self._bottom - TOP) * (values - self._low) / (
            self._high - self._low or 1
        )

    def text(self, x: float, y: float, text: str) -> str:
        """Centred on x, unless that would cut it off."""
        half = LETTER * len(text) / 2
        x = min(max(x, half), WIDTH - half)
        return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="middle">{escape(text)}</text>'

    def svg(self, title: str, marks: Sequence[str]) -> str:
        parts = []
        for value, text in self._y_ticks:
            y = self.y(np.array(value))
            parts.append(
                f'<line x1="{self._left:.1f}" x2="{WIDTH - 5}" y1="{y:.1f}" y2="{y:.1f}"/>'
                f'<text x="{self._left - 5:.1f}" y="{y + 3:.1f}" text-anchor="end">{text}</text>'
            )
        room = (WIDTH - self._left) / max(len(self._x_ticks), 1)
        is_tight = len(self._x_ticks) > 2 and any(LETTER * len(t) > room for _, t in self._x_ticks)
        for position, text in self._x_ticks[:: 1 + is_tight]:
            x = float(self.x(np.array(position)))
            parts.append(
                f'<line x1="{x:.1f}" x2="{x:.1f}" y1="{self._bottom}" y2="{self._bottom + 4}"/>'
            )
            parts.append(self.text(x, self._height - 3, text))
        return (
            f'<svg viewBox="0 0 {WIDTH} {self._height}" role="img" aria-label="{escape(title)}">'
            f"{''.join([*parts, *marks])}</svg>"
        )


def _extremes(values: Array) -> Array:
    """Few enough places to draw, among them each stretch's lowest and highest."""
    if len(values) <= MOST_POINTS:
        return np.arange(len(values))
    stretches = np.array_split(np.arange(len(values)), MOST_POINTS // 2)
    return np.unique([s[pick(values[s])] for s in stretches for pick in (np.argmin, np.argmax)])


def lines(
    xs: Array, columns: Array, ticks: Ticks, title: str, from_zero: bool = True, breaks: bool = True
) -> str:
    """One for each column, in the colours of `legend`. NaN makes a break, or is skipped."""
    frame, marks = Frame(xs, columns, ticks, 120 if columns.shape[1] == 1 else 170, from_zero), []
    for colour, values in enumerate(columns.T):
        kept = np.flatnonzero(~np.isnan(values) | breaks)
        shown = kept[_extremes(values[kept])]
        for stretch in np.split(shown, np.flatnonzero(np.isnan(values[shown]))):
            if not len(known := stretch[~np.isnan(values[stretch])]):
                continue
            points = zip(frame.x(xs[known]), frame.y(values[known]), strict=True)
            path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
            marks.append(f'<polyline class="c{colour % COLOURS}" points="{path}"/>')
    return frame.svg(title, marks)


def line_by_count(counts: Array, values: Array, title: str) -> str:
    """Over whole numbers, such as iterations or ranks."""
    ticks = [tick for tick in ticks_with_texts(counts[0], counts[-1], 7) if tick[0] % 1 == 0]
    return lines(counts, values[:, None], ticks, title, False)


def legend(names: Sequence[str]) -> str:
    keys = (f'<span><i class="c{n}"></i>{escape(name)}</span>' for n, name in enumerate(names))
    return f'<p class="legend">{" ".join(keys)}</p>'


def dot(x: float, y: float, name: str, radius: float = 2.6, colour: str = "") -> str:
    style, title = f' style="fill:{colour}"' * bool(colour), escape(shortened(name))
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}"{style}><title>{title}</title></circle>'


def scatter(xs: Array, ys: Array, names: Sequence[str], named: int, title: str) -> str:
    """The first `named` points show their names where there is room, and all do on hovering."""
    right, top = 1.05 * float(xs.max()), 1.15 * float(ys.max())
    frame = Frame(np.array([0, right]), np.array([top]), ticks_with_texts(0, right, 6), 170, True)
    marks, taken = [], list[tuple[float, float, float]]()
    for number, (x, y, name) in enumerate(zip(frame.x(xs), frame.y(ys), names, strict=True)):
        marks.append(dot(x, y, name))
        half = LETTER * len(text := shortened(name, 16)) / 2
        if number < named and all(
            abs(x - a) > half + other or abs(y - b) > 11 for a, b, other in taken
        ):
            taken.append((x, y, half))
            marks.append(frame.text(x, y - 6, text))
    return frame.svg(title, marks)


def agreement(xs: Array, ys: Array, names: Sequence[str], title: str) -> str:
    """Points about the line where the two are equal."""
    ends = np.array([min(xs.min(), ys.min()), max(xs.max(), ys.max())])
    ends += 0.04 * np.ptp(ends) * np.array([-1, 1])
    frame = Frame(ends, ends, ticks_with_texts(ends[0], ends[1], 5), 220, False)
    (x1, x2), (y1, y2), step = frame.x(ends), frame.y(ends), len(xs) // MOST_POINTS + 1
    marks = [f'<polyline class="c7" points="{x1:.1f},{y1:.1f} {x2:.1f},{y2:.1f}"/>']
    marks += map(dot, frame.x(xs[::step]), frame.y(ys[::step]), names[::step])
    return frame.svg(title, marks)


def bars(entries: Sequence[tuple[str, float]]) -> str:
    """Of labels and loadings. Each value stands at the end of its own bar."""
    largest = max([abs(loading) for _, loading in entries], default=0) or 1
    places = 2 if largest >= 0.1 else 2 - int(np.log10(largest))
    rows = "".join(
        f'<tr><td>{escape(shortened(label))}</td><td class="track"><i '
        f'class="bar{" negative" * (loading < 0)}" '
        f'style="width:{0.6 * abs(loading) / largest:.0%}"></i>'
        f"<span>{round(loading, places) + 0.0:.{places}f}</span></td></tr>"
        for label, loading in entries
    )
    return f'<table class="bars">{rows}</table>'


def table(
    header: Sequence[str], rows: Sequence[Sequence[str | float]], texts: int, longest: int = 60
) -> str:
    """The columns after the first `texts` hold numbers."""

    def row(tag: str, cells: Sequence[str | float]) -> str:
        kinds = [""] * texts + [' class="number"'] * (len(cells) - texts)
        shown = [
            shortened(cell, longest) if isinstance(cell, str) else rounded(cell, 4)
            for cell in cells
        ]
        pairs = zip(kinds, shown, strict=True)
        return f"<tr>{''.join(f'<{tag}{kind}>{escape(cell)}</{tag}>' for kind, cell in pairs)}</tr>"

    return f"<table>{row('th', header)}{''.join(row('td', cells) for cells in rows)}</table>"

"""Colours that colour-blind readers can tell apart, and which sample gets which."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._common.arguments import Array

if TYPE_CHECKING:
    import pandas as pd

# Okabe and Ito's, with grey for black. style.css has the same.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#b8a800", "#8a8f98")


@dataclass(frozen=True, eq=False)
class Colouring:
    title: str
    groups: list[str]
    """None, if the values are numbers on a scale."""
    values: Array
    """Each label's group or number. An unknown number is NaN."""

    @staticmethod
    def of(given: "pd.Series") -> "Colouring":
        title, counts = "" if given.name is None else str(given.name), given.value_counts()
        if given.dtype.kind in "iuf" and len(counts) >= len(PALETTE):
            return Colouring(title, [], given.to_numpy(float, na_value=np.nan))
        kept = counts[counts > 0].index[: len(PALETTE) - 1]
        kept = kept.sort_values(key=None if kept.dtype != object else lambda own: own.astype(str))
        places, names = kept.get_indexer(given.to_numpy()), [str(name) for name in kept]  # type: ignore[arg-type]
        rest = ["other" if (counts > 0).sum() > len(kept) else "unknown"] * bool((places < 0).any())
        return Colouring(title, names + rest, np.where(places < 0, len(kept), places))

    def colours(self) -> list[str]:
        if self.groups:
            return [self.key()[group][1] for group in self.values]
        low, high = np.nanmin(self.values), np.nanmax(self.values)
        return [_on_scale((value - low) / (high - low)) for value in self.values]

    def key(self) -> list[tuple[str, str]]:
        """Texts and their colours."""
        if not self.groups:
            ends = np.linspace(np.nanmin(self.values), np.nanmax(self.values), 3)
            return [(f"{end:.3g}", _on_scale(n / 2)) for n, end in enumerate(ends)]
        is_rest = [name in ("other", "unknown") for name in self.groups]
        return [(name, PALETTE[-1 if is_rest[n] else n]) for n, name in enumerate(self.groups)]


def _on_scale(share: float) -> str:
    from matplotlib import colormaps, colors

    return PALETTE[-1] if np.isnan(share) else colors.to_hex(colormaps["viridis"](0.9 * share))


def colouring_of(given: Any, mode: Any, size: int) -> Colouring:
    """A series goes by its index, if the mode has labels."""
    import pandas as pd

    from .._tables.known_labels import KnownLabels

    values = given if isinstance(given, pd.Series) else pd.Series(np.asarray(given))
    if mode and not isinstance(values.index, pd.RangeIndex):
        places = KnownLabels(mode).places(np.asarray(values.index))
        if places.max(initial=-1) < 0 or pd.Index(places[places >= 0]).has_duplicates:
            raise ValueError(f"the index of color must have {mode.name!r}'s labels, each once")
        values = values[places >= 0].set_axis(places[places >= 0]).reindex(range(size))
    elif len(values) != size:
        raise ValueError(f"color has {len(values)} values, but the mode has {size} labels")
    return Colouring.of(values)

"""What the page of a choice of rank says."""

from pathlib import Path

import numpy as np
import pandas as pd

from . import charts
from .page import panel, paragraph, section, side_by_side, write_page

# Each column's title, and how to read it.
FIGURES = {
    "fit": ("Fit", "always rises"),
    "held_out_error": ("Held-out error", "lower is better"),
    "agreement": ("Agreement", "near 1 if all starts find the same"),
    "core_consistency": ("Core consistency", "near 100 until there are too many"),
}


def write_rank_report(table: pd.DataFrame, best: int, reason: str, path: Path) -> None:
    panels = []
    for column, (title, hint) in FIGURES.items():
        known = table[np.isfinite(table[column])]
        if len(known):
            # Core consistency can plunge so far that its fall from 100 would not show.
            values = known[column].clip(lower=0).to_numpy()
            panels.append(
                panel(title, charts.line_by_count(known["rank"].to_numpy(), values, title), hint)
            )
    rows = [
        [f"{rank}{' (recommended)' * (rank == best)}", *figures]
        for rank, *figures in table[["rank", *FIGURES]].itertuples(index=False)
    ]
    listing = charts.table(["Rank", *(title for title, _ in FIGURES.values())], rows, 1)
    sections = [
        paragraph(reason),
        section("By rank", side_by_side(panels)),
        section("Figures", listing),
    ]
    write_page(path, f"Recommended rank: {best}", [f"{len(table)} ranks were compared"], sections)

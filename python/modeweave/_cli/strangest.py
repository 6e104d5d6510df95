"""The strangest rows so far, where rows that differ only in what the model ignores count as one."""

import numpy as np
import pandas as pd

from .text import cell_texts


class Strangest:
    def __init__(self, count: int) -> None:
        self._count = count
        # By minus the surprise and the labels, the first such row and how many there are.
        self._groups: dict[tuple[float, tuple[str, ...]], tuple[list[str], int]] = {}

    def add(self, table: pd.DataFrame, labels: pd.DataFrame) -> None:
        """`labels` has the columns that tell rows apart, in the table's order."""
        surprise = table["surprise"].to_numpy()
        bars = [-key[0] for key in self._groups] if len(self._groups) == self._count else [-np.inf]
        rows = np.flatnonzero(surprise >= min(bars))
        rows = rows[surprise[rows] >= np.unique(surprise[rows])[-self._count :].min(initial=np.inf)]
        keys = labels.iloc[rows].astype(str).fillna("").set_axis(range(labels.shape[1]), axis=1)
        keys = keys.assign(place=-surprise[rows], row=rows)
        groups = keys.groupby(["place", *range(labels.shape[1])])["row"].agg(["first", "size"])
        for key, (row, size) in groups.head(self._count).iterrows():
            place, *texts = key if isinstance(key, tuple) else (key,)
            name = (float(place), tuple(texts))
            cells, before = self._groups.get(name) or (cell_texts(table.iloc[[row]])[0], 0)
            self._groups[name] = (cells, before + size)
        self._groups = dict(sorted(self._groups.items())[: self._count])

    def rows(self) -> list[list[str]]:
        return [[*cells, f"{size:,}"] for cells, size in self._groups.values()]

"""A column of keys as a mode, whose labels are sorted at the end."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .._common.arguments import Array
from .._common.notes import notify
from .._tensors.labels import Mode
from .keys import LabelCoder, as_texts, label_kind
from .meanings import Reading, in_usual_type, meant
from .oddities import note_joined, note_totals
from .rows import Origin, cell_error
from .spellings import as_number, unpadded, usual_spelling

# Objects that NumPy has no type for, and whose text spells what they are.
SPELT_OBJECTS = ("decimal", "date", "datetime", "integer", "period")


def _joined(parts: list[Mode]) -> Array:
    """One file's numbers may be another's text."""
    arrays = [in_usual_type(part.labels) for part in parts]
    # NumPy would join signed and unsigned integers as floats.
    would_round = {array.dtype.kind for array in arrays} == {"i", "u"}
    if len({label_kind(array) for array in arrays}) == 1 and not would_round:
        return np.concatenate(arrays)
    pairs = zip(parts, map(as_texts, arrays), strict=True)
    zoned = [
        pd.DatetimeIndex(p.labels, tz="UTC").astype(str) if p.timezone else t for p, t in pairs
    ]
    return np.concatenate([np.asarray(texts, object) for texts in zoned])


class LabelAxis:
    """With `is_spelt`, its text spells numbers or times even where other columns have types."""

    def __init__(self, is_spelt: bool = False) -> None:
        self._coder, self._is_spelt = LabelCoder(), is_spelt
        self._is_header = False
        self._parts: list[Mode] = []
        self._first_rows: list[tuple[Origin, Array]] = []
        self._is_typed_text = False
        self._is_quoted_text = True
        self.decimal: str | None = None
        """The mark that its labels showed."""

    def codes(self, column: pd.Series, origin: Origin) -> Array:
        codes, fresh, firsts = self._coder(column)
        if len(fresh.labels):
            self._parts.append(fresh)
            self._first_rows.append((origin, column.index[firsts].to_numpy()))
            self._is_header = column.name == origin.dialect.wide
            held = pd.api.types.infer_dtype(column.iloc[firsts])
            self._is_quoted_text &= held == "string" and origin.dialect.sep is None
            if fresh.labels.dtype == object:
                self._is_typed_text |= origin.has_type(column) and held not in SPELT_OBJECTS
                note_totals(column, fresh.labels, origin)
        return codes

    def as_written(self) -> Mode:
        """Each code's label."""
        return replace(self._parts[0], labels=_joined(self._parts))

    def finish(self, reading: Reading) -> tuple[int, Array, Mode]:
        """The first code, each code's index, and the mode."""
        mode = self.as_written()
        if mode.labels.dtype == object:
            texts = np.array([unpadded(text) for text in mode.labels], object)
            mode = replace(mode, labels=texts, timezone=None)
            if self._is_spelt or not self._is_typed_text:
                mode = self._meant(mode, reading)
                if mode.labels.dtype == object and (order := self._numeric_order(mode, reading)):
                    indices = pd.Index(order).get_indexer(pd.Index(mode.labels))
                    return 0, indices, replace(mode, labels=np.array(order, object))
        # Names such as t1 to t12 are in their order in a header, and would not be once sorted.
        if self._is_header and mode.labels.dtype == object:
            indices, distinct = pd.factorize(mode.labels)
        else:
            distinct, indices = np.unique(mode.labels, return_inverse=True)
        return 0, indices, replace(mode, labels=distinct)

    def _meant(self, spelt: Mode, reading: Reading) -> Mode:
        origin = Origin(None, self._name_row)
        mode, self.decimal = meant(spelt, reading, origin)
        if mode.labels.dtype.kind in "iuf" and len(np.unique(mode.labels)) < len(mode.labels):
            usual = pd.Series(mode.labels, [usual_spelling(text) for text in spelt.labels])
            usual = usual[~usual.index.duplicated()]
            if len(twins := usual[usual.isin(usual[usual.duplicated()][:1])]):
                # JSON and workbooks say which cells are text, so these are versions or codes.
                if self._is_quoted_text:
                    return spelt
                note_joined(mode, twins.index[0], twins.index[1], self._first_rows[0][0])
        return mode

    def _numeric_order(self, mode: Mode, reading: Reading) -> list[str] | None:
        """A stray word among numbers, such as #DIV/0!, must not put 10 before 2."""
        sample = mode.labels[:: len(mode.labels) // 100 + 1]
        if 2 * sum(as_number(text, reading.marks) is not None for text in sample) <= len(sample):
            return None
        numbers = {text: as_number(text, reading.marks) for text in mode.labels}
        words = sorted(text for text, number in numbers.items() if number is None)
        if not words or self._is_header:
            return None
        cause = "is no number, as most keys there are, so all are kept as text"
        cells = pd.Series(mode.labels, name=mode.column)
        stray = cell_error(cells, int(np.argmax(mode.labels == words[0])), cause)
        notify(str(Origin(None, self._name_row).locate(stray)))
        return [
            text for _, text in sorted((n, t) for t, n in numbers.items() if n is not None)
        ] + words

    def _name_row(self, code: int) -> str:
        for origin, rows in self._first_rows:
            if code < len(rows):
                return origin.say("", rows[code]).removesuffix(": ")
            code -= len(rows)
        return ""

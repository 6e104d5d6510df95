"""A column of keys as the labels of a mode."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from itertools import count

import numpy as np
import pandas as pd

from .._arguments import Array
from .._labels import Mode
from .._zones import zone_name
from .oddities import note_totals
from .rows import Origin, cell_text

PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
# As a column of integers is saved once it has a gap. 1.000 may be a thousand.
WHOLE_NUMBER = re.compile(r"(-?[0-9]+)[.,](?!000$)0+")


def is_empty(column: pd.Series) -> Array:
    empty = column.isna().to_numpy(bool)
    if column.dtype.kind in "OU":
        return empty | (column == "").to_numpy(bool, na_value=False)
    return empty


def distinct_labels(column: pd.Series) -> tuple[Array, Mode]:
    """Each row's place among them, as they first appear. Only numbers and times keep their type."""
    column = column.infer_objects()
    if column.dtype.kind not in "biufmM":
        if not isinstance(column.dtype, pd.StringDtype):
            column = column.astype(object).map(cell_text)
        codes, texts = pd.factorize(column)
        return codes, Mode(str(column.name), texts.to_numpy(object))
    codes, distinct = pd.factorize(column)
    if distinct.dtype.kind == "M" and (zone := (times := pd.DatetimeIndex(distinct)).tz):
        return codes, Mode(
            str(column.name), times.tz_convert(None).to_numpy(), None, zone_name(zone)
        )
    dtype = getattr(distinct.dtype, "numpy_dtype", None)
    return codes, Mode(str(column.name), distinct.to_numpy(dtype))


def _kind(labels: Array) -> str:
    return "n" if labels.dtype.kind in "iuf" else labels.dtype.kind


def _texts(labels: Array) -> Array:
    """As a file would spell them. A column of integers with gaps comes as floats."""
    if labels.dtype.kind == "O":
        return labels
    texts = pd.Series(labels).astype(str)
    return (texts.str.removesuffix(".0") if labels.dtype.kind == "f" else texts).to_numpy(object)


def _joined(parts: list[Array]) -> Array:
    """One file's numbers may be another's text."""
    are_alike = len({_kind(part) for part in parts}) == 1
    return np.concatenate(parts if are_alike else [_texts(part) for part in parts])


class LabelAxis:
    """Gives each label a code as it first appears, and sorts the labels at the end."""

    def __init__(self) -> None:
        self._codes: dict[Hashable, int] = defaultdict(count().__next__)
        self._parts: list[Mode] = []
        self._has_typed_text = False

    def codes(self, column: pd.Series, origin: Origin) -> Array:
        places, found = distinct_labels(column)
        labels, known = found.labels, len(self._codes)
        hashable = list(labels) if labels.dtype.kind in "mM" else labels.tolist()
        codes = np.fromiter(map(self._codes.__getitem__, hashable), np.int32, len(labels))
        if (is_fresh := codes >= known).any():
            self._parts.append(replace(found, labels=labels[is_fresh]))
            if labels.dtype == object:
                self._has_typed_text |= origin.typed
                note_totals(column, labels[is_fresh], origin)
        return codes[places]

    def finish(self) -> tuple[int, Array, Mode]:
        """The first code, each code's index, and the mode."""
        labels = _joined([part.labels for part in self._parts])
        is_spelt = labels.dtype == object and not self._has_typed_text
        if is_spelt and all(map(PLAIN_INTEGER.fullmatch, labels)):
            labels = labels.astype(np.int64)  # So that 2 sorts before 10. "007" stays text.
        distinct, indices = np.unique(labels, return_inverse=True)
        return 0, indices, replace(self._parts[0], labels=distinct)


def usual_spelling(label: str) -> str:
    """Systems differ in how they save an accent and a whole number."""
    if whole := WHOLE_NUMBER.fullmatch(label):
        return whole[1]
    return unicodedata.normalize("NFC", label)


class _Places:
    """A tensor made like another may hold a label as a number and as text. The first counts."""

    def __init__(self, labels: Array) -> None:
        index = pd.Index(labels, dtype=labels.dtype)
        firsts = np.flatnonzero(~index.duplicated())
        self._index, self._places = index[firsts], np.append(firsts, -1)

    def __call__(self, keys: Array) -> Array:
        return self._places[self._index.get_indexer(pd.Index(keys, dtype=keys.dtype))]


class KnownLabels:
    """Finds keys among a mode's labels, however they are typed."""

    def __init__(self, mode: Mode) -> None:
        self._mode, self._labels = mode, mode.labels

    def places(self, keys: Array) -> Array:
        """-1 for a key that is not known."""
        if self._labels.dtype.kind == "f" and keys.dtype == object:
            texts: pd.Series = pd.Series(keys)
            keys = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").to_numpy(float)
        if _kind(keys) == _kind(self._labels) != "O":
            return self._as_typed(keys)
        keys = _texts(keys)
        places = self._as_text(keys)
        if len(missed := np.flatnonzero(places < 0)):
            places[missed] = self._as_usual(self._usual(keys[missed]))
        return places

    def extended(self, keys: Array) -> tuple[Array, Mode]:
        """Each key's index in the mode once the new ones are appended, and that mode."""
        places, labels = self.places(keys), self._labels
        fresh = keys[places < 0]
        places[places < 0] = len(labels) + np.arange(len(fresh))
        if len(fresh) and labels.dtype == object:
            labels = np.append(labels, _texts(fresh))
        elif len(fresh):
            as_known = fresh.dtype.kind == "f" and np.array_equal(fresh, np.round(fresh))
            labels = np.append(labels, fresh.astype(labels.dtype) if as_known else fresh)
        return places, replace(self._mode, labels=labels)

    def _usual(self, texts: Array) -> Array:
        spell = str.title if self._labels.dtype == bool else usual_spelling
        return np.array([spell(str(text)) for text in texts], object)

    @cached_property
    def _as_typed(self) -> _Places:
        return _Places(self._labels)

    @cached_property
    def _as_text(self) -> _Places:
        return _Places(_texts(self._labels))

    @cached_property
    def _as_usual(self) -> _Places:
        return _Places(self._usual(_texts(self._labels)))

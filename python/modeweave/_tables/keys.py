"""A column of keys as the labels of a mode."""

import re
import unicodedata
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from .. import _core
from .._common.arguments import Array
from .._common.zones import zone_name
from .._tensors.labels import Mode
from .oddities import note_totals
from .rows import Origin, arrow_array, byte_lengths, cell_text, is_arrow_text, text_buffers

PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
# As a column of integers is saved once it has a gap. 1.000 may be a thousand.
WHOLE_NUMBER = re.compile(r"(-?[0-9]+)[.,](?!000$)0+")


def is_empty(column: pd.Series) -> Array:
    if is_arrow_text(column) and not (text := arrow_array(column)).null_count:
        return np.asarray(byte_lengths(text) == 0)
    empty = column.isna().to_numpy(bool)
    if column.dtype.kind in "OU":
        return empty | (column == "").to_numpy(bool, na_value=False)
    return empty


def _typed_labels(column: pd.Series) -> Mode:
    """Only numbers and times keep their type."""
    name, column = str(column.name), column.infer_objects()
    if column.dtype.kind not in "biufmM":
        is_text = pd.api.types.infer_dtype(cells := column.to_numpy(object)) == "string"
        return Mode(name, cells if is_text else np.array(list(map(cell_text, cells)), object))
    if column.dtype.kind == "M" and (zone := (times := pd.DatetimeIndex(column)).tz):
        return Mode(name, times.tz_convert(None).to_numpy(), None, zone_name(zone))
    return Mode(name, column.to_numpy(getattr(column.dtype, "numpy_dtype", None)))


class LabelCoder:
    """Gives each label a code as it first appears. One label may get a code for each type."""

    def __init__(self) -> None:
        self._codes = _core.LabelCodes()
        self._kinds = {np.dtype(object): "\0"}

    def __call__(self, column: pd.Series) -> tuple[Array, Mode]:
        """Each row's code, and the labels of the new codes."""
        if is_arrow_text(column):
            codes, firsts = self._codes.add(*text_buffers(arrow_array(column)), "\0")
            return codes, Mode(str(column.name), column.iloc[firsts].to_numpy(object))
        found = _typed_labels(column)
        labels, places = found.labels, None
        if labels.dtype == object:
            places, labels = pd.factorize(labels)
            texts = [label.encode(errors="surrogatepass") for label in labels]
            data, offsets = (
                np.frombuffer(b"".join(texts), np.uint8),
                np.cumsum([0, *map(len, texts)]),
            )
        else:
            data = np.ascontiguousarray(labels).view(np.uint8)
            offsets = np.arange(len(labels) + 1) * labels.itemsize
        kind = self._kinds.setdefault(labels.dtype, chr(len(self._kinds)))
        codes, firsts = self._codes.add(data, offsets, kind)
        return codes if places is None else codes[places], replace(found, labels=labels[firsts])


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
    """A new mode, whose labels are sorted at the end."""

    def __init__(self) -> None:
        self._coder = LabelCoder()
        self._parts: list[Mode] = []
        self._has_typed_labels = False

    def codes(self, column: pd.Series, origin: Origin) -> Array:
        codes, fresh = self._coder(column)
        if len(fresh.labels):
            self._parts.append(fresh)
            self._has_typed_labels |= origin.typed and fresh.labels.dtype.kind in "Of"
            if fresh.labels.dtype == object:
                note_totals(column, fresh.labels, origin)
        return codes

    def finish(self) -> tuple[int, Array, Mode]:
        """The first code, each code's index, and the mode."""
        labels = _joined([part.labels for part in self._parts])
        is_spelt = labels.dtype.kind in "Of" and not self._has_typed_labels
        if is_spelt and all(PLAIN_INTEGER.fullmatch(usual_spelling(str(text))) for text in labels):
            # So that 2 sorts before 10, and is 2.0 too. "007" stays text.
            labels = np.array([int(usual_spelling(str(text))) for text in labels], np.int64)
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


_INDICES: WeakKeyDictionary[Mode, dict[str, _Places]] = WeakKeyDictionary()


class KnownLabels:
    """Finds keys among a mode's labels, however they are typed."""

    def __init__(self, mode: Mode) -> None:
        self._mode, self._labels = mode, mode.labels
        self._coder, self._coded_places = LabelCoder(), np.empty(0, np.int64)

    def locate(self, column: pd.Series) -> Array:
        """Each row's index, or -1. A label is looked up only in the first batch that has it."""
        codes, fresh = self._coder(column)
        if len(fresh.labels):
            self._coded_places = np.append(self._coded_places, self.places(fresh.labels))
        return self._coded_places[codes]

    def places(self, keys: Array) -> Array:
        """-1 for a key that is not known."""
        if self._labels.dtype.kind == "f" and keys.dtype == object:
            texts: pd.Series = pd.Series(keys)
            keys = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").to_numpy(float)
        if _kind(keys) == _kind(self._labels) != "O":
            return self._index("typed")(keys)
        keys = _texts(keys)
        places = self._index("text")(keys)
        if len(missed := np.flatnonzero(places < 0)):
            places[missed] = self._index("usual")(self._usual(keys[missed]))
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

    def _index(self, spelling: str) -> _Places:
        """Each is built once for a mode, so that a later row costs only its look-up."""
        built = _INDICES.setdefault(self._mode, {})
        if spelling not in built:
            labels = self._labels if spelling == "typed" else _texts(self._labels)
            built[spelling] = _Places(self._usual(labels) if spelling == "usual" else labels)
        return built[spelling]

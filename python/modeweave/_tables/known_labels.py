"""Finds keys among a mode's labels, however either is typed or spelt."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from .._common.arguments import Array
from .._tensors.labels import Mode
from .keys import LabelCoder, as_texts, label_kind
from .meanings import Reading, in_usual_type, meant, spelt_numbers
from .rows import Origin
from .spellings import as_number, unpadded, usual_spelling

_BUILT: WeakKeyDictionary[Mode, dict[str, Any]] = WeakKeyDictionary()


class _Places:
    """A tensor made like another may hold a label as a number and as text. The first counts."""

    def __init__(self, labels: Array) -> None:
        index = pd.Index(labels, dtype=labels.dtype)
        firsts = np.flatnonzero(~index.duplicated())
        self._index, self._places = index[firsts], np.append(firsts, -1)

    def __call__(self, keys: Array) -> Array:
        return self._places[self._index.get_indexer(pd.Index(keys, dtype=keys.dtype))]


class KnownLabels:
    def __init__(self, mode: Mode, reading: Reading | None = None) -> None:
        self._mode, self._labels, self._reading = mode, mode.labels, reading or Reading()
        self._coder, self._coded_places = LabelCoder(), np.empty(0, np.int64)

    def locate(self, column: pd.Series) -> Array:
        """Each row's index, or -1. A label is looked up only in the first batch that has it."""
        codes, fresh, _ = self._coder(column)
        if len(fresh.labels):
            self._coded_places = np.append(self._coded_places, self.places(fresh.labels))
        return self._coded_places[codes]

    def exactly(self, keys: Array) -> Array:
        """As `places`, for keys of the labels' own type, with no other spelling tried."""
        return self._index("own", lambda: self._labels)(keys)

    def places(self, keys: Array) -> Array:
        """-1 for a key that is not known."""
        kind, are_text = label_kind(self._labels), keys.dtype == object
        if kind == "n" and are_text:
            numbers = [as_number(str(text).strip(), self._reading.marks) for text in keys]
            exact = self._index("exact", lambda: in_usual_type(self._labels).astype(object))
            return exact(np.array(numbers, object))
        if kind == "m" and are_text:
            keys = pd.to_timedelta(keys, errors="coerce").to_numpy()
        if label_kind(keys) == kind != "O":
            return self._index("typed", lambda: in_usual_type(self._labels))(in_usual_type(keys))
        texts = as_texts(keys)
        places = self._index("text", lambda: as_texts(self._labels))(texts)
        if len(missed := np.flatnonzero(places < 0)):
            usual = self._index("usual", lambda: self._usual(as_texts(self._labels)))
            places[missed] = usual(self._usual(texts[missed]))
        if kind == "O" and len(missed := np.flatnonzero(places < 0)):
            places[missed] = self._places_by_meaning(keys[missed])
        return places

    def extended(self, keys: Array, sort: bool = False) -> tuple[Array, Mode]:
        """Each key's index in the mode once the new ones are appended, and that mode."""
        places, labels = self.places(keys), self._labels
        if not len(fresh := keys[places < 0]):
            return places, self._mode
        if fresh.dtype == object:
            fresh = np.array([unpadded(str(text)) for text in fresh], object)
            if label_kind(labels) == "n":
                numbers = spelt_numbers(replace(self._mode, labels=fresh), self._reading)[0]
                fresh = fresh if numbers is None else numbers
        added, fresh = pd.factorize(fresh, sort=sort)
        places[places < 0] = len(labels) + added
        if labels.dtype == object:
            fresh = as_texts(fresh)
        elif label_kind(fresh) == "n":
            fresh = fresh.astype(labels.dtype) if labels.dtype.kind == "f" else in_usual_type(fresh)
        return places, replace(self._mode, labels=np.append(labels, fresh), form=None, parts=())

    def _places_by_meaning(self, keys: Array) -> Array | int:
        """For labels that were stored as text, and all spell numbers or times."""
        if (typed := self._built("meant", lambda: self._meant(self._labels))) is None:
            return -1
        if keys.dtype == object and typed.labels.dtype.kind == "M":
            keys = keys if (times := self._meant(keys)) is None else times.labels
        # Only delimited text has no types. Elsewhere, the text 3.10 is not the text 3.1.
        elif keys.dtype == object and self._reading.sep is None:
            return -1
        return KnownLabels(typed, self._reading).places(keys)

    def _meant(self, labels: Array) -> Mode | None:
        texts = np.array([str(label) for label in labels], object)
        try:
            found = meant(replace(self._mode, labels=texts), self._reading, Origin(None))[0]
        except ValueError:
            return None
        return None if found.labels.dtype == object else found

    def _usual(self, texts: Array) -> Array:
        spell = str.title if self._labels.dtype == bool else usual_spelling
        return np.array([spell(str(text)) for text in texts], object)

    def _index(self, spelling: str, labels: Callable[[], Array]) -> _Places:
        found: _Places = self._built(spelling, lambda: _Places(labels()))
        return found

    def _built(self, name: str, build: Callable[[], Any]) -> Any:
        """Each is built once for a mode, so that a later row costs only its look-up."""
        built = _BUILT.setdefault(self._mode, {})
        if name not in built:
            built[name] = build()
        return built[name]

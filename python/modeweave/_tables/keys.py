"""A column of keys as the codes of its labels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .. import _core
from .._common.arguments import Array
from .._common.zones import zone_name
from .._tensors.labels import Mode
from .rows import arrow_array, arrow_text, byte_lengths, cell_text, is_arrow_text, text_buffers
from .spellings import as_number

NO_NUMBER = ["na", "n/a", "#n/a", "nan", "null"]


def is_empty(column: pd.Series, may_be_padded: bool = True) -> Array:
    if is_arrow_text(column):
        text = arrow_text(column) if may_be_padded else arrow_array(column)
        return np.asarray(byte_lengths(pc.fill_null(text, "") if text.null_count else text) == 0)
    if isinstance(column.dtype, pd.CategoricalDtype):
        empties = np.append(is_empty(pd.Series(column.cat.categories)), True)
        found: Array = empties[column.cat.codes]
        return found
    empty = column.isna().to_numpy(bool)
    if column.dtype.kind in "OU":
        blank = (isinstance(cell, str) and not cell.strip() for cell in column.to_numpy(object))
        empty = empty | np.fromiter(blank, bool, len(column))
    return empty


def with_absent_numbers(column: pd.Series, empty: Array) -> Array:
    """Among numbers, NA is how R writes an empty cell. Among names, it may be Namibia."""
    first = "" if empty.all() else str(column.iloc[int(empty.argmin())])
    if first.lower() not in NO_NUMBER and as_number(first) is None:
        return empty
    if text_buffers(text := arrow_array(column))[0].max(initial=0) <= ord("9"):
        return empty
    if not (absent := np.asarray(pc.is_in(pc.ascii_lower(text), pa.array(NO_NUMBER)))).any():
        return empty
    others = pc.unique(text.filter(~(absent | empty))).to_pylist()
    are_numbers = others and all(as_number(other) is not None for other in others)
    return empty | absent if are_numbers else empty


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

    def __call__(self, column: pd.Series) -> tuple[Array, Mode, Array]:
        """Each row's code, the labels of the new codes, and the first row with each of those."""
        if is_arrow_text(column):
            codes, firsts = self._codes.add(*text_buffers(arrow_array(column)), "\0")
            return codes, Mode(str(column.name), column.iloc[firsts].to_numpy(object)), firsts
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
        fresh = replace(found, labels=labels[firsts])
        if places is None:
            return codes, fresh, firsts
        # Codes rise by one at each first appearance.
        return codes[places], fresh, np.searchsorted(np.maximum.accumulate(places), firsts)


def label_kind(labels: Array) -> str:
    return "n" if labels.dtype.kind in "iuf" else labels.dtype.kind


def as_texts(labels: Array) -> Array:
    """As a file would spell them. A column of integers with gaps comes as floats."""
    if labels.dtype.kind == "O":
        return labels
    texts = pd.Series(labels).astype(str)
    return (texts.str.removesuffix(".0") if labels.dtype.kind == "f" else texts).to_numpy(object)

"""A column of keys as the indices of a mode."""

import unicodedata

import numpy as np
import pandas as pd

from .._arguments import Array
from .._labels import Mode
from .times import bin_times, fill_bins, in_zone_of, parse_times


def is_empty(column: pd.Series) -> Array:
    empty = column.isna().to_numpy(bool)
    return (
        empty | (column == "").to_numpy(bool, na_value=False)
        if column.dtype.kind in "OU"
        else empty
    )


def _label(column: pd.Series) -> tuple[Array, Mode]:
    """Numbers and times keep their type. Anything else is labelled by its text."""
    column = column.infer_objects()
    if column.dtype.kind not in "biufmM":
        codes, texts = pd.factorize(column.astype(str), sort=True)
        return codes, Mode(str(column.name), texts.to_numpy(object))
    codes, distinct = pd.factorize(column, sort=True)
    if distinct.dtype.kind == "M" and (times := pd.DatetimeIndex(distinct)).tz is not None:
        return codes, Mode(str(column.name), times.tz_convert(None).to_numpy(), None, str(times.tz))
    return codes, Mode(
        str(column.name), distinct.to_numpy(getattr(distinct.dtype, "numpy_dtype", None))
    )


def new_mode(column: pd.Series, bins: str | None) -> tuple[Array, Mode]:
    """Each row's index, and the mode."""
    if bins is None:
        return _label(column)
    times = parse_times(column)
    zone = None if times.tz is None else str(times.tz)
    keys = bin_times(column, times, bins)
    labels = fill_bins(column, keys, bins)
    return np.searchsorted(labels, keys), Mode(str(column.name), labels, bins, zone)


def _texts(labels: Array) -> Array:
    """As a file would spell them. A column of integers with gaps comes as floats."""
    texts = pd.Series(labels).astype(str)
    return (texts.str.removesuffix(".0") if labels.dtype.kind == "f" else texts).to_numpy(object)


def _composed(labels: Array) -> pd.Index:
    return pd.Index([unicodedata.normalize("NFC", label) for label in labels], dtype=object)


def _first_places(known: pd.Index, keys: pd.Index) -> Array:
    """A tensor made like another can hold a label both as a number and as text."""
    firsts = np.flatnonzero(~known.duplicated())
    return np.append(firsts, -1)[known[firsts].get_indexer(keys)]


def _places(known: Array, keys: Array) -> Array:
    """-1 for a key that is not known. One file's numbers may be another's text."""
    kinds = {"n" if labels.dtype.kind in "iuf" else labels.dtype.kind for labels in (known, keys)}
    if known.dtype.kind == "f" and keys.dtype.kind == "O":
        texts: pd.Series = pd.Series(keys)
        keys = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").to_numpy(float)
    elif len(kinds) > 1:
        known, keys = _texts(known), _texts(keys)
    places = _first_places(pd.Index(known), pd.Index(keys))
    if keys.dtype.kind == "O":
        # Systems differ in how they save an accent.
        accented = [i for i in np.flatnonzero(places < 0) if not keys[i].isascii()]
        if accented:
            places[accented] = _first_places(_composed(known), _composed(keys[accented]))
    return places


def _distinct_keys(column: pd.Series, mode: Mode) -> tuple[Array, Array]:
    if mode.bins is None and mode.labels.dtype.kind != "M":
        codes, own = _label(column)
        return codes, own.labels
    times = in_zone_of(mode, column, parse_times(column))
    if mode.bins is not None:
        keys = bin_times(column, times, mode.bins)
    else:
        keys = (times if times.tz is None else times.tz_convert(None)).to_numpy()
    distinct, codes = np.unique(keys, return_inverse=True)
    return codes, distinct


def indices_in(mode: Mode, column: pd.Series) -> Array:
    """Each row's index, or -1 if the mode does not have its label."""
    codes, keys = _distinct_keys(column, mode)
    return np.asarray(_places(mode.labels, keys)[codes])


def extended_mode(mode: Mode, column: pd.Series) -> tuple[Array, Mode]:
    """As `new_mode`, but with `mode`'s labels first."""
    codes, keys = _distinct_keys(column, mode)
    if mode.bins is not None:
        all_keys = fill_bins(column, np.append(keys, mode.labels), mode.bins)
        codes, keys = np.searchsorted(all_keys, keys)[codes], all_keys
    places = _places(mode.labels, keys)
    fresh = keys[places < 0]
    places[places < 0] = len(mode.labels) + np.arange(len(fresh))
    labels = mode.labels
    if len(fresh) and labels.dtype.kind == "O":
        labels = np.append(labels, _texts(fresh))
    elif len(fresh):
        as_known = fresh.dtype.kind == "f" and np.array_equal(fresh, np.round(fresh))
        labels = np.append(labels, fresh.astype(labels.dtype) if as_known else fresh)
    return places[codes], Mode(mode.column, labels, mode.bins, mode.timezone)

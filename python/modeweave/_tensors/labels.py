"""What a tensor's indices stand for, and how that is stored in tensor and model files."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from .._common import arguments
from .._common.arguments import Array, integer, items
from .._common.zones import portable_name
from .meaning import Meaning, decode_meaning, encode_meaning

VERSION = 3
CYCLES = {"hour": range(24), "weekday": range(7), "month": range(1, 13)}


@dataclass(frozen=True)
class Dialect:
    """How a table is written. What is None is not known."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    columns: Sequence[str] | None = None
    """Their names, for a file with no header."""
    wide: str | None = None
    """The mode whose labels are the names of columns."""
    file_mode: str | None = None
    """The mode whose labels are the names of files."""


@dataclass(frozen=True)
class Calendar:
    """The days with rows, and the first and last row's second, since 1970 by the wall clock."""

    days: tuple[int, ...]
    first: int
    last: int
    hours: tuple[int, ...] = ()
    """For each day, a bit for each hour with rows. An older release kept none."""


@dataclass(frozen=True, eq=False)
class RowMeans:
    """If cells are sums of rows: each label's mean row, in the mode that tells most about them."""

    mode: int
    means: Array
    deviation: float
    rows: Array | None = None
    """How many each label has. An older release kept none."""
    others: tuple["RowMeans", ...] = ()
    """Those of the other modes, any of which may come to tell more."""

    @staticmethod
    def best_of(by_mode: "list[RowMeans]") -> "RowMeans":
        best, *others = sorted(by_mode, key=lambda own: own.deviation)
        return replace(best, others=tuple(others))


@dataclass(frozen=True, eq=False)
class Mode:
    """A table's column as a mode. `bins` is what followed the colon in "time:1h"."""

    column: str
    labels: Array
    bins: str | None = None
    timezone: str | None = None
    time_format: str | None = None
    calendar: Calendar | None = None
    exposure: Array | None = None
    """The seconds that each label was watched for, once an update has faded or added some."""
    form: str | None = None
    """What labels that are kept as text were before: "period[M]", "bytes" or the like."""
    parts: tuple["Mode", ...] = ()
    """The levels of stacked labels, or the ends of intervals."""

    @property
    def has_time_bins(self) -> bool:
        return self.bins is not None and (self.bins in CYCLES or self.labels.dtype.kind == "M")

    @property
    def name(self) -> str:
        return self.column if self.bins is None else f"{self.column}:{self.bins}"

    def has_labels(self, labels: Array) -> bool:
        may_be_nan = self.labels.dtype.kind == labels.dtype.kind and labels.dtype.kind in "fmM"
        return np.array_equal(self.labels, labels, equal_nan=may_be_nan)

    def positions(self) -> Array | None:
        """Where the labels lie on their axis, if they are numbers or times, and none is missing."""
        kind = self.labels.dtype.kind
        if kind not in "iufmM" or not np.isfinite(self.labels).all():
            return None
        return (self.labels.astype(np.int64) if kind in "mM" else self.labels).astype(float)


@dataclass(frozen=True)
class Labelling:
    modes: tuple[Mode, ...]
    value_column: str | None
    dialect: Dialect = Dialect()
    row_means: RowMeans | None = None
    meaning: Meaning | None = None
    """An array has none, and nor has what an older release stored."""

    def without(self, *places: int) -> "Labelling":
        kept = tuple(mode for place, mode in enumerate(self.modes) if place not in places)
        return replace(self, modes=kept, row_means=None, meaning=None)


def for_model(labelling: Labelling | None) -> Labelling | None:
    """Without the records that are as large as the data."""
    if labelling is None or labelling.meaning is None:
        return labelling
    return replace(labelling, meaning=labelling.meaning.for_model())


def meaning_of(labelling: Labelling | None) -> Meaning | None:
    return None if labelling is None else labelling.meaning


def labels_of(labelling: Labelling | None) -> list[Array] | None:
    return None if labelling is None else [mode.labels for mode in labelling.modes]


def require_labels(labelling: Labelling | None) -> Labelling:
    if labelling is None:
        raise ValueError("the model has no labels, since it was not fitted to a table")
    return labelling


def counts_rows(labelling: Labelling | None) -> bool:
    return labelling is not None and labelling.value_column is None


def repeats_in(labelling: Labelling | None, missing: str) -> str:
    """Whether rows that share a cell are summed or averaged. An older release kept no record."""
    if labelling is not None and labelling.meaning is not None:
        return "mean" if labelling.meaning.kind == "mean" else "sum"
    return "mean" if missing == "unknown" and not counts_rows(labelling) else "sum"


def mode_names(labelling: Labelling | None, order: int) -> list[str]:
    if labelling is None:
        return [f"mode {mode}" for mode in range(order)]
    return [mode.name for mode in labelling.modes]


def mode_places(
    labelling: Labelling | None, order: int, key: object, is_strict: bool = True
) -> list[int]:
    """The modes with this number, this name or else this column, in any letter case."""
    names = mode_names(labelling, order)
    columns = [mode.column for mode in labelling.modes] if labelling else []
    for plain in (str, lambda name: str(name).strip().casefold().replace("_", " ")):
        for choices in (names, columns):
            if isinstance(key, str) and (
                places := [p for p, name in enumerate(choices) if plain(name) == plain(key)]
            ):
                return places
    is_number = (
        isinstance(key, Integral | str) and not isinstance(key, bool) and str(key).isdecimal()
    )
    if is_number and int(str(key)) < order:
        return [int(str(key))]
    if is_strict:
        raise ValueError(f"there is no mode {key!r}; the modes are {', '.join(names)}")
    return []


def mode_place(labelling: Labelling | None, order: int, key: object) -> int:
    if not isinstance(key, str):
        return integer("mode", key, 0, order - 1)
    first, *others = mode_places(labelling, order, key)
    if others:
        name = mode_names(labelling, order)[first]
        raise ValueError(f"several modes are made from {key!r}; name one, such as {name!r}")
    return first


def listed_places(labelling: Labelling | None, order: int, name: str, keys: object) -> list[int]:
    """Numbers are left for the engine to check."""
    listed = [] if keys is None else items(name, keys)
    return arguments.modes(
        name, [mode_place(labelling, order, k) if isinstance(k, str) else k for k in listed]
    )


def fingerprint(labelling: Labelling | None) -> int:
    """Of the labels, however their table was written."""
    if labelling is not None:
        modes = tuple(replace(mode, time_format=None, calendar=None) for mode in labelling.modes)
        labelling = Labelling(modes, labelling.value_column)
    return zlib.crc32(encode(labelling).encode())


def _encode_mode(mode: Mode) -> dict[str, Any]:
    is_time = mode.labels.dtype.kind in "mM"
    return {
        "column": mode.column,
        "bins": mode.bins,
        "timezone": mode.timezone,
        "time_format": mode.time_format,
        "calendar": mode.calendar and asdict(mode.calendar),
        "exposure": None if mode.exposure is None else mode.exposure.tolist(),
        "dtype": mode.labels.dtype.name,
        "labels": (mode.labels.astype(np.int64) if is_time else mode.labels).tolist(),
        "form": mode.form,
        "parts": [_encode_mode(part) for part in mode.parts],
    }


def _encode_row_means(own: RowMeans) -> dict[str, Any]:
    numbers = {"means": own.means.tolist(), "rows": None if own.rows is None else own.rows.tolist()}
    return vars(own) | numbers | {"others": list(map(_encode_row_means, own.others))}


def encode(labelling: Labelling | None) -> str:
    if labelling is None:
        return ""
    means = labelling.row_means
    return json.dumps(
        {
            "version": VERSION,
            "value": labelling.value_column,
            "dialect": asdict(labelling.dialect),
            "row_means": means and _encode_row_means(means),
            "meaning": labelling.meaning and encode_meaning(labelling.meaning),
            "modes": [_encode_mode(mode) for mode in labelling.modes],
        }
    )


def _text(stored: object) -> str | None:
    if stored is not None and not isinstance(stored, str):
        raise TypeError(f"{stored!r} is not text")
    return stored


def _numbers(stored: object, most: int) -> Array:
    numbers = np.array(stored, float)
    if numbers.ndim != 1 or not 0 < len(numbers) <= most or not np.isfinite(numbers).all():
        raise ValueError("a list of numbers does not match its mode")
    return numbers


def _decode_row_means(
    shape: Sequence[int],
    mode: int,
    means: object,
    deviation: float,
    rows: object = None,
    others: Sequence[Any] = (),
) -> RowMeans:
    place = integer("a mode", mode, 0, len(shape) - 1)
    numbers = _numbers(means, shape[place])
    counts = None if rows is None else _numbers(rows, len(numbers))
    if counts is not None and (len(counts) != len(numbers) or counts.min() < 0):
        raise ValueError("its rows do not match their means")
    return RowMeans(
        place,
        numbers,
        float(deviation),
        counts,
        tuple(_decode_row_means(shape, **own) for own in others),
    )


def _decode_calendar(days: list[int], first: int, last: int, hours: Sequence[int] = ()) -> Calendar:
    if not days or len(hours) not in (0, len(days)):
        raise ValueError("a calendar's hours do not match its days")
    return Calendar(tuple(map(int, days)), int(first), int(last), tuple(map(int, hours)))


def _decode_mode(stored: dict[str, Any]) -> Mode:
    zone, dates, seconds = _text(stored["timezone"]), stored.get("calendar"), stored.get("exposure")
    return Mode(
        str(stored["column"]),
        np.array(stored["labels"], stored["dtype"]),
        _text(stored["bins"]),
        zone and portable_name(zone),
        _text(stored.get("time_format")),
        dates and _decode_calendar(**dates),
        None if seconds is None else _numbers(seconds, len(stored["labels"])),
        _text(stored.get("form")),
        tuple(_decode_mode(part) for part in stored.get("parts", ())),
    )


def _decode_dialect(columns: list[str] | None = None, **texts: Any) -> Dialect:
    checked = {name: _text(text) for name, text in texts.items()}
    return Dialect(**checked, columns=columns and [str(name) for name in columns])


def decode(text: bytes, shape: Sequence[int]) -> Labelling | None:
    if not text:
        return None
    try:
        stored = json.loads(text)
        if stored["version"] not in range(1, VERSION + 1):
            raise ValueError(f"they have version {stored['version']}; try a newer modeweave")
        modes = tuple(_decode_mode(mode) for mode in stored["modes"])
        if [mode.labels.shape for mode in modes] != [(size,) for size in shape]:
            raise ValueError("they do not match the shape")
        means = stored.get("row_means") and _decode_row_means(shape, **stored["row_means"])
        meaning = stored.get("meaning") and decode_meaning(stored["meaning"], shape)
        place = meaning.hour_mode if meaning else None
        if place is not None and modes[place].labels.dtype.kind != "M":
            raise ValueError("its mode of hours holds no times")
        return Labelling(
            modes, stored["value"], _decode_dialect(**stored.get("dialect", {})), means, meaning
        )
    except (KeyError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"its labels cannot be read: {error}") from None

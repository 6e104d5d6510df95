"""A column of times, read in one way from its first row to its last."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from .._common.arguments import Array
from .._common.notes import notify
from .._common.zones import zone_name
from .candidates import Candidates
from .clocks import Times
from .rows import Origin, are_instances, arrow_text, cell_error
from .time_formats import Spelling, expanded, found_spelling, has_day_first, named_spelling
from .time_parsing import EPOCHS, NOT_A_TIME, counted_times, formatted_times

MOST_SPELLINGS = 200
NAME_IT = "name the format with --time-format (time_format= in Python)"
UNITS = ", which is s or ms for a count since 1970, or excel for a spreadsheet's count of days"


@dataclass(eq=False)
class Convention:
    """A named format, or else an order of day and month.

    Its cells may differ in spelling, as when one has another offset or leaves out its seconds.
    """

    named: str | None = None
    day_first: bool = False
    spellings: list[Spelling] = field(default_factory=list)

    @property
    def format(self) -> str | None:
        """The one to save. Of those that were found, only an order is worth remembering."""
        ordered = (s.format for s in self.spellings if has_day_first(s.format) is not None)
        return self.named or next(ordered, None)

    def spelling_of(self, cell: str) -> Spelling | None:
        if self.named in EPOCHS:
            return Spelling(self.named, None if self.named == "excel" else 0)
        if self.named:
            return named_spelling(cell, self.named)
        return found_spelling(cell, self.day_first)


class _Batch:
    """Some cells, parsed once for all the conventions that spell them alike."""

    def __init__(self, column: pd.Series) -> None:
        self.column, self.text = column, arrow_text(column)
        self._parsed: dict[tuple[Spelling, ...], Array] = {}

    def read(self, convention: Convention) -> Times:
        wall, utc = np.full((2, len(self.text)), NOT_A_TIME)
        left, spellings, tried = np.arange(len(self.text)), convention.spellings, 0
        while len(left):
            if is_new := tried == len(spellings):
                spelling = convention.spelling_of(self.text[left[0]].as_py())
                if spelling is None or spelling in spellings or tried == MOST_SPELLINGS:
                    raise self._refusal(left[0], convention)
            else:
                spelling = spellings[tried]
            whole = len(left) == len(self.text)
            times = self._parse((*spellings[:tried], spelling), None if whole else left)
            if is_new:
                if np.isnat(times[0]):
                    raise self._refusal(left[0], convention)
                spellings.append(spelling)
            places = slice(None) if whole else left
            wall[places] = times
            if spelling.offset is not None:
                utc[places] = times - np.timedelta64(spelling.offset, "s")
            left, tried = left[np.isnat(times)], tried + 1
        return Times(self.column, wall, utc)

    def _parse(self, spellings: tuple[Spelling, ...], places: Array | None) -> Array:
        """The last spelling's times, at the places that the earlier ones left."""
        if spellings not in self._parsed:
            text: pa.Array = self.text if places is None else self.text.take(places)
            time_format = spellings[-1].format
            parse = counted_times if time_format in EPOCHS else formatted_times
            self._parsed[spellings] = parse(text, time_format)
        return self._parsed[spellings]

    def _refusal(self, place: int, convention: Convention) -> ValueError:
        like = f" in the format {convention.format!r}" if convention.format else " with a year"
        units = UNITS * self.text[place].as_py().replace(".", "", 1).isdigit()
        return cell_error(self.column, place, f"is not a date{like}; {NAME_IT}{units}")


def _year_may_be_first(days: Array, time_format: str) -> bool:
    """Whether dates like 24-01-15 would lie closer together if their first number were the year."""
    found = pd.DatetimeIndex(days)
    first, second = (found.day, found.month)[:: -1 if has_day_first(time_format) is False else 1]
    parts = {"year": 2000 + first, "month": second, "day": found.year % 100}
    others = pd.to_datetime(pd.DataFrame(parts), errors="coerce")
    if others.isna().any():
        return False
    narrower, span = others.max() - others.min(), found.max() - found.min()
    return bool(narrower < span or (narrower == span and "%m-" in time_format))


class TimeColumn:
    """`named` is the only format that it may have. `saved` is a model's, which is tried first."""

    def __init__(self, named: str | None, saved: str | None) -> None:
        self._saved = saved
        self._saved_order = has_day_first(saved or "")
        preferred = self._saved_order is not False
        found = [Convention(day_first=preferred), Convention(day_first=not preferred)]
        self.candidates = Candidates(
            [Convention(expanded(named))] if named else [Convention(saved)] * bool(saved) + found
        )
        self._ambiguity: ValueError | None = None
        self._short_year: ValueError | None = None
        self._days = np.empty(0, "datetime64[D]")

    @property
    def format(self) -> str | None:
        """What the column showed or was said to be, and else what was saved."""
        is_shown = self._chosen.named or len(self.candidates.remaining) == 1
        return (self._chosen.format if is_shown else None) or self._saved

    def read(self, column: pd.Series, origin: Origin) -> Times:
        if column.dtype.kind == "M":
            times = pd.DatetimeIndex(column)
            if times.tz is None:
                return Times(column, times.to_numpy(), np.full(len(times), NOT_A_TIME))
            clocks = times.tz_localize(None).to_numpy(), times.tz_convert(None).to_numpy()
            return Times(column, *clocks, zone_name(times.tz))
        if column.dtype.kind in "biuf":
            if not self._chosen.named:
                raise ValueError(
                    f"column {column.name!r} holds numbers, not times; {NAME_IT}{UNITS}"
                )
            column = column.astype(str).str.removesuffix(".0")
        if not (typed := are_instances(column, date)).any():
            return self._read_text(column, origin)
        wall, utc = np.full((2, len(column)), NOT_A_TIME)
        dates, texts = _Batch(column[typed]).read(Convention()), column[~typed]
        for cells, part in ((typed, dates), (~typed, self._read_text(texts, origin))):
            wall[cells], utc[cells] = part.wall, part.utc
        return Times(column, wall, utc)

    def conclude(self) -> None:
        if self.candidates.in_doubt:
            if self._ambiguity and not self._chosen.named and self._saved_order is None:
                raise self._ambiguity
            self.candidates.settle()

    def check(self) -> None:
        """Follows the last row."""
        if self._chosen.named or self._short_year is None:
            return
        short = self._short_formats
        if short and "%y" not in (self._saved or "") and _year_may_be_first(self._days, short[0]):
            raise self._short_year
        if {self._saved_order, has_day_first(found := self._chosen.format or "")} == {True, False}:
            notify(
                f"the dates are read as {found!r}, since they are not the model's {self._saved!r}"
            )

    @property
    def _chosen(self) -> Convention:
        return self.candidates.remaining[0]

    @property
    def _short_formats(self) -> list[str]:
        return [spelling.format for spelling in self._chosen.spellings if "%y" in spelling.format]

    def _read_text(self, column: pd.Series, origin: Origin) -> Times:
        times, doubtful = self.candidates.read(_Batch(column).read, lambda found: found.wall)
        if doubtful is not None and self._ambiguity is None:
            cause = f"is ambiguous: day first or month first? Write YYYY-MM-DD, or {NAME_IT}"
            self._ambiguity = origin.locate(cell_error(column, int(doubtful.argmax()), cause))
        if self._short_year is None and len(column):
            cause = f"is ambiguous: is its year first or last? Write YYYY-MM-DD, or {NAME_IT}"
            self._short_year = origin.locate(cell_error(column, 0, cause))
        if self._short_formats and not self.candidates.in_doubt:
            self._days = np.union1d(self._days, pd.unique(times.wall.astype(self._days.dtype)))
        return times

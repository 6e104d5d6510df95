"""Telling a table's header from the titles above it, and from its repeats further down."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

from ..._common.notes import notify
from ..columns import find_column, has_column, no_such_column
from ..request import Request
from ..rows import Origin, RowError

LINES_ABOVE_HEADER = 50


def _plain(cells: Iterable[object]) -> list[str]:
    return [str(cell).strip(' "').casefold() for cell in cells]


@dataclass(frozen=True)
class Header:
    names: Sequence[str]
    line: int = 0
    """Its last or, if the user gave the names, the last above the rows."""
    sep: str | None = None
    is_given: bool = False
    is_short: bool = False
    """Whether it has no field for the first column, as R writes it."""

    @cached_property
    def spellings(self) -> set[str]:
        """What the cells of a repeat may be, so that most rows need no closer look."""
        cases = (str, str.lower, str.upper, str.title)
        return {case(name) for name in self.names for case in cases}

    def is_repeated_by(self, cells: Sequence[object], line: int) -> bool:
        """As where two files were joined."""
        if all(len(name) <= 1 for name in self.names):  # Single letters are likely labels too.
            return list(cells) == list(self.names)
        found, names = _plain(cells), _plain(self.names)
        if found != names and sorted(found) == sorted(names):
            raise RowError(
                line, "this header has the columns in another order; give each file alone"
            )
        return found == names


def note_repeats(lines: Sequence[int], origin: Origin) -> None:
    if lines:
        more = f", and {len(lines) - 1:,} more" * (len(lines) > 1)
        notify(origin.say(f"passed over a repeat of the header{more}", lines[0]))


def named_among(header: Header, request: Request) -> int:
    """How many of the wanted columns it has."""
    return sum(has_column(name, header.names) for name in request.named(header.names))


def given_columns(best: Header | None, request: Request) -> Sequence[str] | None:
    """The names for a file with no header: the user's, or a model's if no line has any of them."""
    if request.dialect.columns or (best and named_among(best, request)):
        return request.dialect.columns
    return request.saved.columns


def _filled(row: Header) -> int:
    return sum(map(bool, row.names))


def best_header(rows: Sequence[Header], request: Request) -> Header | None:
    """The first of the rows with most of the wanted columns, and then with most cells."""
    if not (rows := [row for row in rows if any(row.names)]):
        return None
    best = max(rows, key=lambda row: (named_among(row, request), len(row.names)))
    if not request.wide(best.names):
        return best
    if not request.named(best.names):
        return max(rows, key=_filled)
    if (spare := request.name_for_row_names(best.names)) is None:
        return best
    nameless = (r for r in rows if not r.names[0] and request.name_for_row_names(r.names) == spare)
    found = max(nameless, key=_filled, default=None)
    return replace(found, names=[str(spare), *found.names[1:]]) if found else best


def given_header(names: Sequence[str], rows: Sequence[Header], origin: Origin) -> Header:
    """For a file with none. The rows that have fewer cells, above all the others, are titles."""

    def is_title(row: Header) -> bool:
        return len(row.names) < len(names) or _filled(row) < 1 + (len(names) > 2)

    titles = list(takewhile(is_title, rows))
    if len(titles) == len(rows):
        titles = []
    if first := next((row for row in titles if _filled(row)), None):
        notify(origin.say("passed over this, as it is a title and not a row", first.line))
    return Header(names, titles[-1].line if titles else 0, rows[0].sep if rows else None, True)


def check_header(header: Header, rows: Sequence[Header], request: Request, origin: Origin) -> None:
    for name in request.named(header.names):
        if not has_column(name, header.names):
            hint = ". If the file has no header, name its columns with --columns"
            hint += ", and if it has another separator, give --sep" * (header.sep is not None)
            is_lost = not header.is_given and not named_among(header, request)
            raise ValueError(no_such_column(name, header.names) + hint * bool(is_lost))
        find_column(name, header.names)  # Which refuses two of one name.
    if header.is_short:
        cause = "the header is one name short, so the first column is taken for R's row names"
        notify(origin.say(cause, header.line))
    for row in () if header.is_given else rows:
        if row.line < header.line and row.sep == header.sep and 1 < _filled(header) == _filled(row):
            cause = f"passed over this, as it is above the header, {origin.name_row(header.line)}"
            return notify(origin.say(cause, row.line))

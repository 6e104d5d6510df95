"""Telling a table's header from the titles above it, and from its repeats further down."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..._common.notes import notify
from ..columns import find_column, has_column, no_such_column
from ..request import Request
from ..rows import Origin, RowError

LINES_ABOVE_HEADER = 50


def _plain(cells: Iterable[object]) -> list[str]:
    return [str(cell).lstrip("\ufeff").strip(' "').casefold() for cell in cells]


@dataclass(frozen=True)
class Header:
    names: Sequence[str]
    line: int = 0
    """Its last, or 0 if the file has none."""
    sep: str | None = None

    @cached_property
    def spellings(self) -> set[str]:
        """What the cells of a repeat may be, so that most rows need no closer look."""
        cases = {
            case(name) for name in self.names for case in (str, str.lower, str.upper, str.title)
        }
        return cases | {form.format(name) for name in cases for form in ("\ufeff{}", '\ufeff"{}"')}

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


def best_header(rows: Sequence[Header], request: Request) -> Header | None:
    """The first of the rows with most of the wanted columns, and then with most cells."""
    filled = [row for row in rows if any(row.names)]
    return max(filled, key=lambda row: (named_among(row, request), len(row.names)), default=None)


def check_header(header: Header, rows: Sequence[Header], request: Request, origin: Origin) -> None:
    for name in request.named(header.names):
        if not has_column(name, header.names):
            hint = ". If the file has no header, name its columns with --columns"
            hint += ", and if it has another separator, give --sep" * (header.sep is not None)
            is_lost = header.line and not named_among(header, request)
            raise ValueError(no_such_column(name, header.names) + hint * bool(is_lost))
        find_column(name, header.names)  # Which refuses two of one name.
    width = sum(map(bool, header.names))
    for row in rows:
        if (
            row.line < header.line
            and row.sep == header.sep
            and 1 < width == sum(map(bool, row.names))
        ):
            cause = f"passed over this, as it is above the header, {origin.name_row(header.line)}"
            return notify(origin.say(cause, row.line))

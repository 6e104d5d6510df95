"""One sheet of an .xlsx workbook."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any, BinaryIO
from xml.parsers import expat

import openpyxl
import pandas as pd
from openpyxl.utils import range_boundaries

from ..._common.paths import decoding
from ..columns import find_column
from ..request import Request
from ..rows import Origin, RowError, Rows
from .header import (
    LINES_ABOVE_HEADER,
    Header,
    best_header,
    check_header,
    given_columns,
    given_header,
    named_among,
    note_repeats,
)

BATCH_ROWS = 20_000


@contextmanager
def _reading() -> Iterator[None]:
    with decoding("an .xlsx workbook"), warnings.catch_warnings():
        # It warns of styles and extensions that it would lose in saving.
        warnings.filterwarnings("ignore", module="openpyxl")
        yield


def _numbered_rows(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, [(cell.strip() or None) if isinstance(cell, str) else cell for cell in cells]


class _MergedKeys:
    """A merged cell is stored in its first row alone. As a key, it serves all of its rows."""

    def __init__(self, sheet: Any, keys: list[int]) -> None:
        self._keys = keys
        self._starting: dict[int, list[tuple[int, int, int]]] = {}
        self._open: dict[int, tuple[int, Any]] = {}
        # They are listed after the rows, and openpyxl lists them only if it holds the whole sheet.
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._take
        with sheet._get_source() as source:
            parser.ParseFile(source)

    def _take(self, tag: str, attributes: dict[str, str]) -> None:
        if tag.endswith("mergeCell"):
            left, top, right, bottom = range_boundaries(attributes["ref"])
            self._starting.setdefault(top, []).append((left - 1, right, bottom))

    def spread(self, number: int, cells: list[Any]) -> None:
        for first, end, bottom in self._starting.get(number, ()):
            self._open |= {key: (bottom, cells[first]) for key in self._keys if first <= key < end}
        for key, (bottom, label) in self._open.items():
            cells[key] = label if number <= bottom else cells[key]


def _first_rows(sheet: Any) -> list[Header]:
    with _reading():
        rows = list(islice(_numbered_rows(sheet), LINES_ABOVE_HEADER))
    return [Header(["" if c is None else str(c) for c in cells], number) for number, cells in rows]


def _find_sheet(book: Any, request: Request) -> Any:
    """The named one, or else the only one with the wanted columns."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if (name := request.dialect.sheet) is not None:
        titles = [title for title in sheets if title.casefold() == name.casefold()]
        if not titles and not (name.isdecimal() and 1 <= int(name) <= len(sheets)):
            raise ValueError(
                f"--sheet is {name!r}, but the sheets are {', '.join(map(repr, sheets))}"
            )
        return sheets[titles[0]] if titles else book.worksheets[int(name) - 1]
    headers = {title: best_header(_first_rows(sheet), request) for title, sheet in sheets.items()}
    found = {title: named_among(header, request) for title, header in headers.items() if header}
    if not found:
        raise ValueError("the workbook is empty")
    best = [title for title in found if found[title] == max(found.values())]
    if request.saved.sheet in best:
        return sheets[request.saved.sheet]
    if len(best) > 1:
        raise ValueError(f"the table may be on {' or '.join(map(repr, best))}; choose with --sheet")
    return sheets[best[0]]


def _read_sheet(sheet: Any, request: Request, origin: Origin) -> Iterator[Rows]:
    first_rows = _first_rows(sheet)
    if (header := best_header(first_rows, request)) is None:
        raise ValueError(f"sheet {sheet.title!r} is empty")
    if names := given_columns(header, request):
        padded = [replace(row, names=[*row.names, *[""] * len(names)]) for row in first_rows]
        header = given_header(names, padded, origin)
    origin = replace(origin, dialect=replace(origin.dialect, sheet=sheet.title, columns=names))
    check_header(header, first_rows, request, origin)
    rows, width, repeats = islice(_numbered_rows(sheet), header.line, None), len(header.names), []
    is_wide = request.wide(header.names)
    keys = [find_column(name, header.names) for name in request.key_columns(header.names)]
    with _reading():
        merged = _MergedKeys(sheet, keys)
    while True:
        with _reading():
            batch = list(islice(rows, BATCH_ROWS))
        kept = {}
        for number, cells in batch:
            if is_wide and any(cell is not None for cell in cells[width:]):
                raise RowError(number, "a cell lies past the header's last column")
            cells = (cells + [None] * width)[:width]
            merged.spread(number, cells)
            texts = ["" if cell is None else cell for cell in cells]
            if set(texts) <= header.spellings and header.is_repeated_by(texts, number):
                repeats.append(number)
            elif any(cell is not None for cell in cells):
                kept[number] = cells
        yield Rows(pd.DataFrame(kept.values(), list(kept), list(header.names), object), origin)
        if len(batch) < BATCH_ROWS:
            return note_repeats(repeats, origin)


def read_workbook(file: BinaryIO, request: Request, origin: Origin) -> Iterator[Rows]:
    """A formula gives the value that it was saved with."""
    with _reading():
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    with closing(book):
        yield from _read_sheet(_find_sheet(book, request), request, origin)

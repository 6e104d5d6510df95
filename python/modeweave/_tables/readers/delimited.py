"""CSV and TSV files as people save them. Every cell is read as text, so labels stay as typed."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..._common.arguments import Array
from ..columns import find_column
from ..request import Request
from ..rows import TEXT, Origin, RowError, Rows, byte_lengths, in_one_piece, text_buffers, trimmed
from ..spellings import GUARDED, unguarded
from .header import (
    LINES_ABOVE_HEADER,
    Header,
    best_header,
    check_header,
    given_columns,
    given_header,
    note_repeats,
)
from .text import BLOCK, MAX_LINE, Block, text_blocks

SEPARATORS = ",;\t|"
R_HEADER = re.compile(r'"[^"]*"(?: "[^"]*")+\s*')
SPLIT_NUMBER = re.compile(r"-?\d+,\d+")
UNCLOSED = "a quote is opened here and not closed; close it, or write it twice within quotes"


def _with_row_names(row: Header, below: list[Header], lines: list[str]) -> Header:
    """R writes no field above its row names, which are all different."""
    cells = [other.names for other in below if any(other.names)]
    if not cells or any(len(other) != len(row.names) + 1 or not other[0] for other in cells):
        return row
    if len({other[0] for other in cells}) < len(cells):
        return row
    if not all(lines[other.line - 1].startswith('"') for other in below if any(other.names)):
        # A separator at each line's end, or a decimal comma, would also give one more field.
        pairs = [[bool(SPLIT_NUMBER.fullmatch(f"{a},{b}")) for a, b in pairwise(c)] for c in cells]
        has_split_numbers = row.sep == "," and all(map(any, pairs))
        if len(cells) < 2 or has_split_numbers or not any(other[-1] for other in cells):
            return row
    return replace(row, names=["", *row.names], is_short=True)


def _first_rows(lines: list[str], sep: str) -> list[Header]:
    """Each line as it would be read with this separator."""
    rows = []
    for above in range(min(len(lines), LINES_ABOVE_HEADER)):
        reader = csv.reader(lines[above:], delimiter=sep, skipinitialspace=True)
        names = [unguarded(name.strip()) for name in next(reader)]
        rows.append(Header(names, above + reader.line_num, sep))
    return rows


def _separator_for(names: Sequence[str], readings: dict[str, list[Header]]) -> str:
    """For a file with no header, it is the one that gives most rows that many cells."""
    fits = {s: sum(len(r.names) == len(names) for r in rows) for s, rows in readings.items()}
    best = [sep for sep, count in fits.items() if count == max(fits.values()) > 0]
    if not best or (len(best) > 1 and len(names) > 1):
        line = next(row.line for rows in readings.values() for row in rows if any(row.names))
        found = "several separators give" if best else "no usual separator gives"
        raise RowError(line, f"{found} the {len(names)} fields of --columns; give --sep")
    return best[0]


def _find_header(lines: list[str], request: Request, origin: Origin) -> Header:
    usual = (request.saved.sep or "") + SEPARATORS + " " * any(map(R_HEADER.fullmatch, lines))
    readings = {sep: _first_rows(lines, sep) for sep in request.dialect.sep or usual}
    rows = [
        _with_row_names(row, own[place + 1 :], lines)
        for own in readings.values()
        for place, row in enumerate(own)
    ]
    rows.sort(key=lambda row: row.line)
    if (header := best_header(rows, request)) is None:
        raise ValueError("the file is empty")
    if names := given_columns(header, request):
        header = given_header(names, readings[_separator_for(names, readings)], origin)
    check_header(header, rows, request, origin)
    return header


def _plain_rows(block: Block, header: Header) -> pa.Table | None:
    """Arrow's reading, if each line is one row. It would swallow an unclosed quote unremarked."""
    has_quotes = b'"' in block.utf8
    has_padded_quotes = has_quotes and header.sep != " " and b' "' in block.utf8
    if has_padded_quotes or block.line_count * len(header.names) > 2 * len(block.utf8):
        return None
    names = [str(place) for place in range(len(header.names))]
    # An empty last line is one more row, unless a quote is still open.
    text = block.utf8 + b"\r\n" if has_quotes else block.utf8
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text), column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=header.sep,
                quote_char=has_quotes and '"',
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    return table[: block.line_count] if len(table) == block.line_count + has_quotes else None


def _check_quotes(record: list[str], sep: str, line: int) -> None:
    """A quote that runs over lines and ends in mid-cell was another cell's opening one."""
    unpadded = [re.sub(rf'" +(?={re.escape(sep)}|\s*$)', '"', text) for text in record]
    try:
        next(csv.reader(unpadded, delimiter=sep, skipinitialspace=True, strict=True))
    except csv.Error:
        raise RowError(line, UNCLOSED) from None


def _untidy_rows(block: Block, header: Header) -> tuple[pa.Table, Array, Block | None]:
    """Slower, but it knows each row's line. Also gives a last row whose quote is still open."""
    lines, sep, width = list(block.lines()), header.sep or ",", len(header.names)
    reader = csv.reader([*lines, "\n"], delimiter=sep, skipinitialspace=True)
    rows, numbers, unfinished, start = [], [], None, 0
    for cells in reader:
        line, end = block.first_line + start, reader.line_num
        if start < len(lines) < end:
            unfinished = block.after(lines[:start])
        elif end > start + 1:
            _check_quotes(lines[start:end], sep, line)
        if not unfinished and "".join(cells).strip(SEPARATORS + " " if len(cells) != width else ""):
            if len(cells) != width:
                raise RowError(
                    line, f"expected {width} fields, as in the header, but found {len(cells)}"
                )
            rows.append(cells)
            numbers.append(line)
        start = end
    columns = [pa.array([row[place] for row in rows], pa.large_string()) for place in range(width)]
    return pa.table(columns, list(map(str, range(width)))), np.array(numbers, int), unfinished


def _tables(blocks: Iterator[Block], header: Header) -> Iterator[tuple[pa.Table, Array]]:
    """Each block's cells, and each row's line."""
    unfinished = None
    for block in blocks:
        if unfinished:
            block, unfinished = Block(unfinished.first_line, unfinished.utf8 + block.utf8), None
        if (table := _plain_rows(block, header)) is not None:
            lines = np.arange(block.line_count) + block.first_line
        else:
            table, lines, unfinished = _untidy_rows(block, header)
        yield table, lines
        if unfinished and len(unfinished.utf8) > MAX_LINE:
            break
    if unfinished:
        raise RowError(unfinished.first_line, UNCLOSED)


def _data_rows(
    table: pa.Table, lines: Array, header: Header, wanted: list[int]
) -> tuple[Array, list[int]]:
    """Which rows are neither empty nor a repeat of the header, and the lines of the repeats."""
    odd_cells = pa.array(["", *header.spellings], pa.large_string())
    # Lengths are far quicker to compare than texts.
    is_odd_length = np.append(np.bincount(byte_lengths(odd_cells)) > 0, False)
    is_suspect = np.ones(len(table), bool)
    for place in wanted:
        if not is_suspect.any():
            break
        is_suspect &= is_odd_length.take(byte_lengths(in_one_piece(table[place])), mode="clip")
    suspects = np.flatnonzero(is_suspect)
    for place in wanted if len(suspects) else ():
        suspects = suspects[np.asarray(pc.is_in(table[place].take(suspects), odd_cells))]
    kept, repeats = np.ones(len(table), bool), []
    if len(suspects):
        columns = [pc.utf8_trim_whitespace(column) for column in table.take(suspects).columns]
        filled = np.any([np.asarray(pc.not_equal(column, "")) for column in columns], axis=0)
        kept[suspects[~filled]] = False
        for at in np.flatnonzero(np.asarray(pc.not_equal(columns[wanted[0]], ""))):
            row = suspects[at]
            if header.is_repeated_by([column[at].as_py() for column in columns], lines[row]):
                kept[row] = False
                repeats.append(int(lines[row]))
    return kept, repeats


def _as_typed(text: pa.Array) -> pa.Array:
    """Without blanks around cells, or the apostrophe that keeps a spreadsheet from running one."""
    if (text_buffers(text := trimmed(text))[0] == ord("'")).any():
        return pc.replace_substring_regex(text, GUARDED.pattern, r"\1")
    return text


def read_delimited(file: BinaryIO, request: Request, origin: Origin) -> Iterator[Rows]:
    """Without empty rows, or blanks around cells."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * (BLOCK + MAX_LINE)))
    blocks = text_blocks(file, origin.dialect.encoding)
    first = next(blocks, Block(1, b""))
    head = list(islice(first.lines(), 2 * LINES_ABOVE_HEADER))
    header = _find_header(head, request, origin)
    body = first.after(head[: header.line])
    given = header.names if header.is_given else None
    origin = replace(origin, dialect=replace(origin.dialect, sep=header.sep, columns=given))
    wanted = [find_column(name, header.names) for name in request.named(header.names)] or [0]
    shown = range(len(header.names)) if request.wants_all(header.names) else sorted(set(wanted))
    repeats: list[int] = []
    for table, lines in _tables(chain([body], blocks), header):
        columns = table.columns
        for place in shown:
            columns[place] = _as_typed(in_one_piece(columns[place]))
        table = pa.table(columns, table.column_names)
        kept, repeated = _data_rows(table, lines, header, wanted)
        repeats += repeated
        table = table.select(shown) if kept.all() else table.select(shown).filter(kept)
        frame = table.to_pandas(types_mapper=lambda _: TEXT, use_threads=False)
        frame.index, frame.columns = (
            pd.Index(lines[kept], copy=False),
            [header.names[place] for place in shown],
        )
        yield Rows(frame, origin)
    note_repeats(repeats, origin)

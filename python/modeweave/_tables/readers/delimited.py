"""CSV and TSV files as people save them. Every cell is read as text, so labels stay as typed."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..._common.arguments import Array
from ..columns import find_column
from ..request import Request
from ..rows import TEXT, Origin, RowError, Rows, byte_lengths, in_one_piece, trimmed
from .header import (
    LINES_ABOVE_HEADER,
    Header,
    best_header,
    check_header,
    given_columns,
    note_repeats,
)
from .text import BLOCK, MAX_LINE, Block, text_blocks

SEPARATORS = ",;\t|"
UNCLOSED = "a quote is opened here and not closed; close it, or write it twice within quotes"


def _first_rows(lines: list[str], separators: str) -> list[Header]:
    """Each line as it would be read with each separator."""
    rows = []
    for above in range(min(len(lines), LINES_ABOVE_HEADER)):
        for sep in separators:
            reader = csv.reader(lines[above:], delimiter=sep, skipinitialspace=True)
            names = [name.strip() for name in next(reader)]
            rows.append(Header(names, above + reader.line_num, sep))
    return rows


def _header_of(names: Sequence[str], rows: list[Header]) -> Header:
    """For a file with none. The separator is the one that gives its first row that many cells."""
    line = next(row.line for row in rows if any(row.names))
    fitting = [row.sep for row in rows if row.line == line and len(row.names) == len(names)]
    if not fitting or (len(fitting) > 1 and len(names) > 1):
        found = "several separators give" if fitting else "no usual separator gives"
        raise RowError(line, f"{found} the {len(names)} fields of --columns; give --sep")
    return Header(names, 0, fitting[0])


def _find_header(lines: list[str], request: Request, origin: Origin) -> Header:
    separators = request.dialect.sep or "".join(
        dict.fromkeys((request.saved.sep or "") + SEPARATORS)
    )
    rows = _first_rows(lines, separators)
    if (header := best_header(rows, request)) is None:
        raise ValueError("the file is empty")
    if names := given_columns(header, request):
        header = _header_of(names, rows)
    check_header(header, rows, request, origin)
    return header


def _plain_rows(block: Block, header: Header) -> pa.Table | None:
    """Arrow's reading, if each line is one row. It would swallow an unclosed quote unremarked."""
    has_padded_quotes = b'"' in block.utf8 and b' "' in block.utf8
    if has_padded_quotes or block.line_count * len(header.names) > 2 * len(block.utf8):
        return None
    names = [str(place) for place in range(len(header.names))]
    try:
        # An empty last line is one more row, unless a quote is still open.
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block.utf8 + b"\r\n"),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(block.utf8) + 2, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=header.sep, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    return table[:-1] if len(table) == block.line_count + 1 else None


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


def read_delimited(file: BinaryIO, request: Request, origin: Origin) -> Iterator[Rows]:
    """Without empty rows, or blanks around cells."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * (BLOCK + MAX_LINE)))
    blocks = text_blocks(file, origin.dialect.encoding)
    first = next(blocks, Block(1, b""))
    head = list(islice(first.lines(), 2 * LINES_ABOVE_HEADER))
    header = _find_header(head, request, origin)
    body = first.after(head[: header.line])
    given = None if header.line else header.names
    origin = replace(origin, dialect=replace(origin.dialect, sep=header.sep, columns=given))
    wanted = [find_column(name, header.names) for name in request.named(header.names)]
    shown = range(len(header.names)) if request.all_columns else sorted(set(wanted))
    repeats: list[int] = []
    for table, lines in _tables(chain([body], blocks), header):
        for place in shown:
            table = table.set_column(place, str(place), trimmed(in_one_piece(table[place])))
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

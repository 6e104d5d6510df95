"""One JSON object a line. Arrow's reader would guess a type for each block, and times' zones."""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO

import pandas as pd

from ..columns import is_among
from ..request import Request
from ..rows import Origin, RowError, Rows
from .text import text_blocks


def _record(text: str, line: int) -> dict[str, Any]:
    try:
        record = json.loads(text)
    except (RecursionError, ValueError) as error:
        raise RowError(line, f"this is not JSON: {getattr(error, 'msg', error)}") from None
    if not isinstance(record, dict):
        raise RowError(line, "each line must be one JSON object")
    return record


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip()
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value


def read_json_lines(file: BinaryIO, request: Request, origin: Origin) -> Iterator[Rows]:
    """A key that an object lacks is an empty cell."""
    names: dict[str, None] = {}
    for block in text_blocks(file, origin.dialect.encoding):
        numbered = enumerate(block.lines(), block.first_line)
        records = {line: _record(text, line) for line, text in numbered if not text.isspace()}
        names |= dict.fromkeys(name for record in records.values() for name in record)
        wanted = request.named(list(names))
        is_whole = request.wants_all(list(names)) or not all(
            is_among(n, list(names)) for n in wanted
        )
        columns = {
            name: [_cell(record.get(name)) for record in records.values()]
            for name in names
            if is_whole or is_among(name, wanted)
        }
        if names:
            yield Rows(pd.DataFrame(columns, list(records), dtype=object), origin)
    if not names:
        raise ValueError("the file is empty")

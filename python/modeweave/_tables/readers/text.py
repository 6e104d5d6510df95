"""A text file as blocks of whole lines."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from ..rows import RowError

MAX_LINE = 1 << 20
BLOCK = 4 << 20
LINE_END = re.compile(r"[\r\n]")
NAME_THE_ENCODING = "name its encoding with --encoding, such as cp1252 or utf-16"


@dataclass(frozen=True)
class Block:
    first_line: int
    text: str
    """It ends with a line break."""
    utf8: bytes
    line_count: int

    @classmethod
    def of(cls, first_line: int, text: str) -> "Block":
        return cls(first_line, text, text.encode(), _line_breaks(text))

    def lines(self) -> Iterator[str]:
        return io.StringIO(self.text, newline="")


def _line_breaks(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def _refuse_long_lines(text: str, first_line: int) -> None:
    # Any line past the limit lies across one of these places.
    for place in range(MAX_LINE, len(text), MAX_LINE):
        start = max(text.rfind(end, place - MAX_LINE, place) for end in "\r\n") + 1
        if not LINE_END.search(text, place, start + MAX_LINE + 1):
            line = first_line + _line_breaks(text[:place])
            raise RowError(line, "it is past the limit of 1 MiB a line")


def text_blocks(file: BinaryIO, encoding: str | None) -> Iterator[Block]:
    # Bytes that do not decode are kept, and fail below, where their line is known.
    stream = io.TextIOWrapper(file, encoding or "utf-8", "surrogateescape", newline="")
    line, wrong = 1, f"this is not {encoding or 'UTF-8'} text; {NAME_THE_ENCODING}"
    try:
        while text := stream.read(BLOCK) + stream.readline(MAX_LINE + 1):
            text = text.removeprefix("\ufeff") if line == 1 else text
            text = text if text.endswith(("\r", "\n")) else text + "\n"
            _refuse_long_lines(text, line)
            block = Block.of(line, text)
            if line == 1 and "\0" in text[:4]:
                raise RowError(1, wrong)
            yield block
            line += block.line_count
    except UnicodeEncodeError as error:
        raise RowError(line + _line_breaks(error.object[: error.start]), wrong) from None
    except UnicodeError:
        raise ValueError(wrong) from None

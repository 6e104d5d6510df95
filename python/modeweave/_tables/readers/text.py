"""A text file as blocks of whole lines, in UTF-8."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, pairwise
from typing import BinaryIO

import numpy as np

from ..rows import RowError

MAX_LINE = 1 << 20
BLOCK = 4 << 20
LINE_END = re.compile(rb"[\r\n]")
# Files that were joined have one at the start of each.
LEADING_MARK = re.compile(rb"(?<![^\r\n])" + codecs.BOM_UTF8)
NAME_THE_ENCODING = "name its encoding with --encoding, such as cp1252 or utf-16"


@dataclass(frozen=True)
class Block:
    first_line: int
    utf8: bytes
    """It ends with a line break."""

    @cached_property
    def line_count(self) -> int:
        return _line_breaks(self.utf8)

    def lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self.utf8), "utf-8", newline="")

    def after(self, lines: list[str]) -> "Block":
        """What follows these, its first lines."""
        return Block(self.first_line + len(lines), self.utf8[len("".join(lines).encode()) :])


def _line_breaks(data: bytes) -> int:
    feeds = np.frombuffer(data, np.uint8) == ord("\n")  # Far faster than bytes.count.
    count = int(np.count_nonzero(feeds))
    if b"\r" in data:
        returns = np.frombuffer(data, np.uint8) == ord("\r")
        count += int(np.count_nonzero(returns) - np.count_nonzero(returns[:-1] & feeds[1:]))
    return count


def _refuse_long_lines(data: bytes, first_line: int) -> None:
    # Any line past the limit lies across one of these places.
    for place in range(MAX_LINE, len(data), MAX_LINE):
        start = max(data.rfind(end, place - MAX_LINE, place) for end in b"\r\n") + 1
        if not LINE_END.search(data, place, start + MAX_LINE + 1):
            line = first_line + _line_breaks(data[:place])
            raise RowError(line, "it is past the limit of 1 MiB a line")


def _chunks(file: BinaryIO, encoding: str | None) -> Iterator[bytes]:
    if encoding is None:
        return iter(partial(file.read, BLOCK), b"")
    # Bytes that do not decode stay invalid, and are refused where their line is known.
    stream = io.TextIOWrapper(file, encoding, "surrogateescape", newline="")
    return (text.encode(errors="surrogatepass") for text in iter(partial(stream.read, BLOCK), ""))


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """A line past the limit is cut, and given as it is."""
    rest = b""
    for chunk, following in pairwise(chain(chunks, [b""])):
        # A last carriage return may be half of a line break.
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", -MAX_LINE, -1)) + 1
        if not following or len(rest) * (not end) + len(chunk) - end > MAX_LINE + 1:
            end = len(chunk)
        if end:
            yield b"".join([rest, memoryview(chunk)[:end]])
        rest = chunk[end:] if end else rest + chunk


def text_blocks(file: BinaryIO, encoding: str | None) -> Iterator[Block]:
    line, wrong = 1, f"this is not {encoding or 'UTF-8'} text; {NAME_THE_ENCODING}"
    try:
        for data in _whole_lines(_chunks(file, encoding)):
            if not (is_ascii := data.isascii()):
                data = LEADING_MARK.sub(b"", data) if codecs.BOM_UTF8 in data else data
            block = Block(line, data if data.endswith((b"\r", b"\n")) else data + b"\n")
            _refuse_long_lines(block.utf8, line)
            if line == 1 and 0 in data[:4]:
                raise RowError(1, wrong)
            try:
                _ = is_ascii or data.decode()
            except UnicodeDecodeError as error:
                raise RowError(line + _line_breaks(data[: error.start]), wrong) from None
            yield block
            line += block.line_count
    except UnicodeError:
        raise ValueError(wrong) from None

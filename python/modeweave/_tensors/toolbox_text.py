"""Tensor Toolbox's text for a dense tensor, a matrix and a CP model. docs/formats.md has each."""

import codecs
import io
import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np

from .._common import arguments
from .._common.arguments import Array
from .._common.notes import notify, shortened
from .._common.paths import extension, naming, open_bytes

EXTENSIONS = (".tns", ".tensor", ".matrix", ".ktensor", ".txt")


def _first_lines(path: Path) -> list[bytes]:
    with naming(path), open_bytes(path) as file:
        start = file.read(4096).removeprefix(codecs.BOM_UTF8).lower()
    return [line for line in start.splitlines() if line.strip()]


def toolbox_kind(path: Path) -> str | None:
    """It shares .tns with sparse files, so its first word tells. A pipe can be read only once."""
    if extension(path) not in EXTENSIONS or not path.is_file():
        return None
    lines = [line.split() for line in _first_lines(path)]
    if len(lines) < 4 or len(lines[0]) != 1 or len(lines[1]) != 1:
        return None
    kind = lines[0][0].decode(errors="replace")
    if kind == "matrix" and len(lines[2]) == 2 and lines[2][1] == b"%d" % len(lines[3]):
        return kind
    # A sparse file may have the same title, and then a line has a cell's indices and its value.
    is_sparse = any(len(line) == len(lines[2]) + 1 for line in lines[3:5])
    return kind if kind == "ktensor" or (kind in ("tensor", "matrix") and not is_sparse) else None


class _Numbers:
    """Those of a file, in order. The word that heads each part is passed over."""

    def __init__(self, lines: io.TextIOWrapper, heading: str | None) -> None:
        self._words = ((n, word) for n, line in enumerate(lines, 1) for word in line.split())
        self._heading = heading
        next(self._words)

    def __iter__(self) -> Iterator[float]:
        for number, word in self._words:
            try:
                if word.lower() != self._heading:
                    yield float(word)
            except ValueError:
                raise ValueError(f"line {number}: {shortened(word)!r} is not a number") from None

    def take(self, count: int) -> Array:
        if len(found := np.fromiter(islice(self, count), float)) < count:
            raise ValueError(f"it ends {count - len(found):,} numbers too soon")
        return found

    def sizes(self, count: int) -> list[int]:
        found = self.take(count).tolist()
        return arguments.dimensions(int(size) if size % 1 == 0 else size for size in found)

    def shape(self) -> list[int]:
        if (order := self.take(1)[0]) not in range(1, 9):
            raise ValueError(f"the order is {order:g}, but must be 1 to 8")
        return self.sizes(int(order))


def _matrix_order(path: Path) -> Literal["C", "F"]:
    """MATLAB lists a matrix by columns and pyttb by rows. Only MATLAB ends sizes with a blank."""
    lines = _first_lines(path)
    if len(lines[3].split()) > 1:
        return "C"
    by_matlab = lines[1].endswith(b" ")
    writer = "columns, as MATLAB" if by_matlab else "rows, as pyttb"
    notify(f"{path}: the matrix is read by {writer} writes it")
    return "F" if by_matlab else "C"


def read_dense_text(path: Path) -> Array:
    kind = toolbox_kind(path)
    if kind == "ktensor":
        raise ValueError(f"{path}: this is a CP model, not data; --init takes it")
    order = _matrix_order(path) if kind == "matrix" else "F"
    with naming(path), io.TextIOWrapper(open_bytes(path), "utf-8-sig") as lines:
        shape = (numbers := _Numbers(lines, None)).shape()
        if len(cells := np.fromiter(numbers, float)) != math.prod(shape):
            raise ValueError(
                f"its shape has {math.prod(shape):,} cells, but it holds {len(cells):,} values"
            )
    return cells.reshape(shape, order=order)


def read_ktensor_text(path: Path) -> tuple[Array, list[Array]]:
    with naming(path), io.TextIOWrapper(open_bytes(path), "utf-8-sig") as lines:
        shape = (numbers := _Numbers(lines, "matrix")).shape()
        weights, factors = numbers.take(*numbers.sizes(1)), []
        for size in shape:
            if (found := numbers.shape()) != [size, len(weights)]:
                raise ValueError(f"a factor has shape {found}, and not {[size, len(weights)]}")
            factors.append(numbers.take(size * len(weights)).reshape(found))
        if next(iter(numbers), None) is not None:
            raise ValueError("there are more numbers after its last factor")
    return weights, factors

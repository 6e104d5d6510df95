"""Tensor Toolbox's dense text: "tensor", the order, the shape, and the cells in Fortran order."""

import codecs
import io
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .._common import arguments
from .._common.arguments import Array
from .._common.notes import shortened
from .._common.paths import extension, naming, open_bytes

EXTENSIONS = (".tns", ".tensor", ".txt")


def is_dense_text(path: Path) -> bool:
    """It shares .tns with sparse files, so its first word tells. A pipe can be read only once."""
    if extension(path) not in EXTENSIONS or not path.is_file():
        return False
    with naming(path), open_bytes(path) as file:
        start = file.read(4096).removeprefix(codecs.BOM_UTF8).lower()
    lines = [line.split() for line in start.splitlines() if line.strip()]
    if len(lines) < 4 or lines[0] != [b"tensor"] or len(lines[1]) != 1:
        return False
    # A sparse file may have the same title, and then a line has a cell's indices and its value.
    return all(len(line) != len(lines[2]) + 1 for line in lines[3:5])


def _numbers(lines: io.TextIOWrapper) -> Iterator[float]:
    words = ((number, word) for number, line in enumerate(lines, 1) for word in line.split())
    next(words)
    for number, word in words:
        try:
            yield float(word)
        except ValueError:
            raise ValueError(f"line {number}: {shortened(word)!r} is not a number") from None


def read_dense_text(path: Path) -> Array:
    with naming(path), io.TextIOWrapper(open_bytes(path), "utf-8-sig") as lines:
        numbers = np.fromiter(_numbers(lines), float)
        if numbers[0] not in range(1, 9):
            raise ValueError(f"the order is {numbers[0]:g}, but must be 1 to 8")
        sizes, cells = np.split(numbers[1:], [int(numbers[0])])
        shape = arguments.dimensions(
            int(size) if size % 1 == 0 else size for size in sizes.tolist()
        )
        if len(cells) != math.prod(shape):
            raise ValueError(
                f"its shape has {math.prod(shape):,} cells, but it holds {len(cells):,} values"
            )
    return cells.reshape(shape, order="F")

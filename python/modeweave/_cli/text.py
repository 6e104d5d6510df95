import sys
from typing import Any, TypeAlias

from .._labels import mode_names
from .._tensor import SparseTensor
from .launch import place

# What a command found: the object for --json, and the lines for people.
Outcome: TypeAlias = tuple[dict[str, Any], list[str]]


def printable(text: str) -> str:
    """Escapes control characters, so that a label cannot steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def note(message: str) -> None:
    """Of several processes, only the first speaks."""
    if place()[0] == 0:
        print(f"modeweave: {printable(message)}", file=sys.stderr, flush=True)


def describe(x: SparseTensor, nnz: int | None = None) -> str:
    names = "" if x.labels is None else f" ({' x '.join(mode_names(x._labelling, 0))})"
    return f"{' x '.join(map(str, x.shape))}{names}, {x.nnz if nnz is None else nnz:,} nonzeros"


def columns(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.rjust, row, widths)) for row in rows]

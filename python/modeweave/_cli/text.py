import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TextIO, TypeAlias

from .._common.notes import InputNote, shortened
from .._tensors.labels import mode_names
from .._tensors.tensor import SparseTensor, Tensor
from .launch import leads

if TYPE_CHECKING:
    import pandas as pd

# What a command found: the object for --json, and the lines for people.
Outcome: TypeAlias = tuple[dict[str, Any], list[str]]


def printable(text: str) -> str:
    """Escapes control characters, so that a label cannot steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(text: str, stream: TextIO) -> None:
    """Of several processes, only the first speaks."""
    if leads():
        encoding = stream.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def note(message: str) -> None:
    say(f"modeweave: {printable(message)}", sys.stderr)


@contextmanager
def printing_notes() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("always", InputNote)
        warnings.showwarning = lambda message, *_, **__: note(str(message))
        yield


def describe(x: Tensor, nnz: int | None = None) -> str:
    names = "" if x._labelling is None else f" ({' x '.join(mode_names(x._labelling, 0))})"
    shape = f"{' x '.join(map(str, x.shape))}{names}"
    if isinstance(x, SparseTensor):
        return f"{shape}, {x.nnz if nnz is None else nnz:,} nonzeros"
    return f"{shape}, {x.cells.size:,} cells"


def cell_texts(table: "pd.DataFrame") -> list[list[str]]:
    import numpy as np
    import pandas as pd

    def text(cell: object) -> str:
        if isinstance(cell, float | np.floating):
            return f"{cell:.6g}"
        return "" if cell is None or cell is pd.NA else str(cell)

    return [[text(cell) for cell in row] for row in table.itertuples(index=False, name=None)]


def json_records(table: "pd.DataFrame") -> list[Any]:
    from .._tables import export

    return export.json_records(table)


def columns(rows: list[list[str]]) -> list[str]:
    rows = [[shortened(printable(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.rjust, row, widths)) for row in rows]

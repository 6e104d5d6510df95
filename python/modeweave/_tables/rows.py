"""A table arrives in batches of rows, each of which can say where its user will find a row."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._common.arguments import Array
from .._common.notes import shortened
from .._tensors.labels import Dialect

TEXT = pd.StringDtype("pyarrow")


class RowError(ValueError):
    """A fault in the row with this number in a batch's index."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


class LocatedError(ValueError):
    """One that names its file already."""


@dataclass(frozen=True)
class Origin:
    """Where some rows came from."""

    file: str | None
    name_row: Callable[[int], str] = "line {}".format
    dialect: Dialect = Dialect()  # noqa: RUF009  It is frozen.
    typed: bool = False
    """Whether its columns have types. If not, text that spells numbers or times holds them."""
    spelt: tuple[str, ...] = ()
    """Columns that have no type even so, as they come from the names of folders."""

    def has_type(self, column: pd.Series) -> bool:
        made = (*self.spelt, self.dialect.wide, self.dialect.file_mode)
        return self.typed and column.name not in made

    def say(self, message: str, row: int | None = None) -> str:
        places = [self.file, None if row is None else self.name_row(row)]
        return ": ".join([*filter(None, places), message])

    def locate(self, error: ValueError) -> ValueError:
        return LocatedError(self.say(str(error), getattr(error, "row", None)))

    @contextmanager
    def naming(self) -> Iterator[None]:
        """Puts the file and the row in front of what is wrong."""
        try:
            yield
        except LocatedError:
            raise
        except ValueError as error:
            raise self.locate(error) from None


@dataclass(frozen=True)
class Rows:
    frame: pd.DataFrame
    """Its index holds the numbers that `origin.name_row` takes."""
    origin: Origin


def cell_error(column: pd.Series, place: int, cause: str) -> RowError:
    cell = shortened(str(column.iloc[place]))
    return RowError(column.index[place], f"{cell!r} in column {column.name!r} {cause}")


def refuse_cells(column: pd.Series, faulty: "pd.Series | Array", cause: str) -> None:
    """Raises for the first faulty cell, if any."""
    if faulty.any():
        raise cell_error(column, int(np.argmax(faulty)), cause)


@contextmanager
def entries_as_rows(error_for: Callable[[int, str], ValueError]) -> Iterator[None]:
    """Turns the engine's errors about entry i into error_for(i, cause)."""
    try:
        yield
    except ValueError as error:
        if at_entry := re.fullmatch(r"entry (\d+): (.*)", str(error)):
            raise error_for(int(at_entry[1]), at_entry[2]) from None
        raise


def cell_text(cell: object) -> str:
    try:
        return cell.decode() if isinstance(cell, bytes) else str(cell)
    except UnicodeDecodeError as error:
        return f"0x{error.object.hex()}"


def as_strings(column: pd.Series) -> pd.Series:
    if column.dtype == object:
        texts = [
            None if gap else cell_text(c) for c, gap in zip(column, column.isna(), strict=True)
        ]
        return pd.Series(texts, column.index, TEXT)
    return column.astype(TEXT)


def in_one_piece(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(cells, pa.ChunkedArray):
        return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    return cells


def is_arrow_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype) and column.dtype.storage != "python"


def arrow_array(column: pd.Series) -> pa.Array:
    text = pa.array(column.array if is_arrow_text(column) else as_strings(column))
    return in_one_piece(text if text.type == pa.large_string() else text.cast(pa.large_string()))


def text_buffers(text: pa.Array) -> tuple[Array, Array]:
    """The bytes of Arrow's large strings, and where each starts and the last ends."""
    _, offsets, data = text.buffers()
    if not len(text):
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    ends = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    return np.frombuffer(data or b"", np.uint8), ends


def byte_lengths(text: pa.Array) -> Array:
    return np.diff(text_buffers(text)[1])


def trimmed(text: pa.Array) -> pa.Array:
    """Without blanks around cells. Looking for them takes a fifth of the time of trimming."""
    data, offsets = text_buffers(text)
    signed = data.view(np.int8)  # So that what is not ASCII counts as a possible blank.
    edges = (signed.take(at, mode="clip") for at in (offsets[:-1], offsets[1:] - 1))
    is_tight = signed.min(initial=127) > ord(" ") or all(e.min() > ord(" ") for e in edges)
    return text if is_tight else pc.utf8_trim_whitespace(text)


def arrow_text(column: pd.Series) -> pa.Array:
    return trimmed(arrow_array(column))


def are_instances(column: pd.Series, kind: type | tuple[type, ...]) -> Array:
    """A spreadsheet's column may hold both numbers or dates, and text that spells them."""
    if column.dtype != object:
        return np.zeros(len(column), bool)
    return np.fromiter((isinstance(cell, kind) for cell in column), bool, len(column))

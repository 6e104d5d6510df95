"""CSV and TSV files as people save them. Every cell is read as text, so labels stay as typed."""

import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from .._paths import open_bytes
from .columns import has_column

SEPARATORS = ",;\t|"
LINES_ABOVE_HEADER = 50
MAX_LINE = 1 << 20


class DelimitedFile:
    """`wanted` names some of its columns, which tells the header from any titles above it."""

    def __init__(self, path: Path, wanted: Sequence[str]) -> None:
        self._path = path
        lines = list(itertools.islice(self._lines(), LINES_ABOVE_HEADER))
        candidates = [
            (
                number,
                separator,
                next(csv.reader([line], delimiter=separator, skipinitialspace=True)),
            )
            for number, line in enumerate(lines, 1)
            for separator in SEPARATORS
            if line.strip()
        ]
        if not candidates:
            raise ValueError("the file is empty")
        self._header_line, self.separator, names = max(
            candidates, key=lambda c: (sum(has_column(name, c[2]) for name in wanted), len(c[2]))
        )
        self._names = [name.strip() for name in names]

    def _lines(self) -> Iterator[str]:
        with io.TextIOWrapper(open_bytes(self._path), "utf-8-sig", newline="") as file:  # type: ignore[type-var]
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
                if len(line) == MAX_LINE:
                    raise ValueError(f"line {number}: it is past the limit of 1 MiB a line")
                yield line

    def _filled_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line and cells. Slow: only errors need it."""
        lines = itertools.islice(self._lines(), self._header_line, None)
        reader = csv.reader(lines, delimiter=self.separator)
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield self._header_line + reader.line_num, cells

    def line_of(self, row: int) -> int:
        return next(itertools.islice(self._filled_rows(), row, None))[0]

    def read(self) -> pd.DataFrame:
        """Without empty rows, or blanks around cells."""
        places = [str(place) for place in range(len(self._names))]
        try:
            with open_bytes(self._path) as file:
                table = pyarrow.csv.read_csv(
                    file,
                    pyarrow.csv.ReadOptions(
                        skip_rows=self._header_line, column_names=places, use_threads=False
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=self.separator,
                        newlines_in_values=True,
                        invalid_row_handler=lambda row: (
                            "error" if row.text.strip(SEPARATORS + " ") else "skip"
                        ),
                    ),
                    pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
                )
        except pa.ArrowInvalid:
            for line, cells in self._filled_rows():
                if len(cells) != len(places):
                    raise ValueError(
                        f"line {line}: expected {len(places)} fields, as in the header, "
                        f"but found {len(cells)}"
                    ) from None
            raise
        text = table.to_pandas(types_mapper={pa.string(): pd.StringDtype("pyarrow")}.get)
        frame = pd.DataFrame({place: text[place].str.strip() for place in places})
        return frame[(frame != "").any(axis=1)].set_axis(self._names, axis=1)

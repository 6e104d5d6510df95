"""A column of values as floats."""

from contextlib import suppress
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._common.arguments import Array
from .candidates import Candidates
from .rows import Origin, are_instances, arrow_text, cell_error, refuse_cells

NO_VALUE = ["", "na", "n/a", "#n/a", "nan", "null", "none"]
OTHER_MARK = {".": ",", ",": "."}
NOT_FINITE = "is not a finite number"


def has_no_value(column: pd.Series) -> Array:
    missing = column.isna().to_numpy(bool)
    if column.dtype.kind == "f":  # Arrow's floats tell NaN from an empty cell.
        return np.asarray(missing | np.isnan(column.to_numpy(float, na_value=np.nan)))
    if column.dtype.kind not in "OU":
        return missing
    spelt = pc.is_in(pc.ascii_lower(arrow_text(column)), pa.array(NO_VALUE))
    return np.asarray(missing | np.asarray(spelt))


def _are_numbers(text: pa.Array, decimal: str) -> Array:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{OTHER_MARK[decimal]} '\x{{a0}}\x{{202f}}]\d{{3}})+)"
    number = rf"^[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?$"
    return np.asarray(pc.match_substring_regex(text, number))


def _parse(column: pd.Series, text: pa.Array, decimal: str) -> Array:
    if decimal == "." or not pc.any(pc.match_substring(text, ".")).as_py():
        with suppress(pa.ArrowInvalid):
            return np.asarray(pc.cast(text, pa.float64()))
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    if not (readable := _are_numbers(text, decimal)).all():
        place = int(np.argmin(readable))
        cause = f"does not use the decimal mark {decimal!r}, as set by other values or --decimal"
        has_other_mark = _are_numbers(text[place : place + 1], OTHER_MARK[decimal])[0]
        raise cell_error(column, place, cause if has_other_mark else NOT_FINITE)
    plain = pc.replace_substring_regex(text, rf"[^\d{decimal}eE+-]", "")
    return np.asarray(pc.cast(pc.replace_substring(plain, ",", "."), pa.float64()))


class NumberColumn:
    """Its decimal mark is the `named` one, or else the one that fits all of its cells."""

    def __init__(self, named: str | None, saved: str | None) -> None:
        self._saved = saved if saved in OTHER_MARK else None
        preferred = self._saved or "."
        self.candidates = Candidates([named] if named else [preferred, OTHER_MARK[preferred]])
        self._ambiguity: ValueError | None = None

    @property
    def decimal(self) -> str | None:
        return self.candidates.remaining[0] if len(self.candidates.remaining) == 1 else self._saved

    def read(self, column: pd.Series, origin: Origin) -> Array:
        if column.dtype.kind in "biuf":
            single = column.dtype.kind == "f" and getattr(column.dtype, "itemsize", 8) == 4
            values = column.to_numpy(np.float32 if single else np.float64)
        elif (typed := are_instances(column, (Real, Decimal))).any():
            values = np.empty(len(column))
            # Through text, an integer past float64's range becomes infinite and is refused below.
            values[typed] = [float(str(x) if type(x) is int else x) for x in column[typed]]
            values[~typed] = self._read_text(column[~typed], origin)
        else:
            values = self._read_text(column, origin)
        refuse_cells(column, ~np.isfinite(values), NOT_FINITE)
        return np.ascontiguousarray(values)

    def conclude(self) -> None:
        if self.candidates.in_doubt:
            if self._ambiguity and not self._saved:
                raise self._ambiguity
            self.candidates.settle()

    def _read_text(self, column: pd.Series, origin: Origin) -> Array:
        text = arrow_text(column)
        values, doubtful = self.candidates.read(lambda mark: _parse(column, text, mark), np.asarray)
        if doubtful is not None and self._ambiguity is None:
            # 1.234 is a fraction, except where semicolons suggest a decimal comma.
            if origin.dialect.sep != ";":
                doubtful = doubtful & np.asarray(pc.match_substring(text, ","))
            if doubtful.any():
                cause = "is ambiguous: is that a decimal mark, or thousands? Give --decimal"
                self._ambiguity = origin.locate(cell_error(column, int(doubtful.argmax()), cause))
        return np.asarray(values)

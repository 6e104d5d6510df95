"""A column of values as floats."""

import numpy as np
import pandas as pd

from .._arguments import Array
from .columns import refuse_cells

NO_VALUE = ["", "na", "n/a", "#n/a", "null", "none"]
EITHER_MARK = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"


def _spelling(decimal: str, thousands: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands} '\x{{a0}}\x{{202f}}]\d{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"


def _parse(column: pd.Series, point_by_default: bool) -> Array:
    """The decimal mark is the one that fits the whole column."""
    text = column.astype("string[pyarrow]").str.strip().str.replace("\u2212", "-")
    with_point = text.str.fullmatch(_spelling(".", ",")).to_numpy(bool)
    with_comma = text.str.fullmatch(_spelling(",", ".")).to_numpy(bool)
    refuse_cells(column, ~with_point & ~with_comma, "is not a finite number")
    if with_point.all() and with_comma.all():
        unclear = text.str.fullmatch(EITHER_MARK) & (
            text.str.contains(",") | (not point_by_default)
        )
        refuse_cells(column, unclear, "is ambiguous: is that a decimal mark, or thousands?")
    decimal = "." if with_point.sum() >= with_comma.sum() else ","
    cause = f"does not use the decimal mark {decimal!r}, as other values do"
    refuse_cells(column, ~(with_point if decimal == "." else with_comma), cause)
    plain = text.str.replace(rf"[^\d{decimal}eE+-]", "", regex=True).str.replace(",", ".")
    return plain.to_numpy(object).astype(np.float64)


def has_no_value(column: pd.Series) -> Array:
    missing = column.isna()
    if column.dtype.kind == "O" or column.dtype.kind == "U":
        missing |= column.astype(str).str.strip().str.lower().isin(NO_VALUE)
    return missing.to_numpy(bool)


def to_values(column: pd.Series, point_by_default: bool) -> Array:
    """`point_by_default` reads 1.234 as a decimal when no other value shows which mark is used."""
    if column.dtype.kind in "biuf":
        single = column.dtype.kind == "f" and getattr(column.dtype, "itemsize", 8) == 4
        values = column.to_numpy(np.float32 if single else np.float64)
    else:
        values = _parse(column, point_by_default)
    refuse_cells(column, ~np.isfinite(values), "is not a finite number")
    return np.ascontiguousarray(values)

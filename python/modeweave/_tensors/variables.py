"""Which of a file's variables is the data."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

MOST_LISTED = 12


@dataclass(frozen=True)
class Unreadable:
    """A variable that may well be the data, such as a MATLAB table, in a form that is not read."""

    kind: str


def _listing(arrays: Mapping[str, Any]) -> str:
    listed = [f"{name} {x.shape}".strip() for name, x in arrays.items()]
    more = [f"{len(listed) - MOST_LISTED:,} more"] * (len(listed) > MOST_LISTED)
    return ", ".join(listed[:MOST_LISTED] + more) or "no numbers"


def _ways(shape: Sequence[int]) -> int:
    """MATLAB saves a number or a list as a matrix, and a matrix beside a tensor describes it."""
    return 3 if len(shape) > 2 else 1 + (len(shape) == 2 and min(shape) > 1)


def chosen_name(found: Mapping[str, Any], variable: str | None, ndims: Sequence[int]) -> str:
    """The named variable, or else the only likely one. A file's only array has the name ""."""
    unreadable = {name: x.kind for name, x in found.items() if isinstance(x, Unreadable)}
    arrays = {n: x for n, x in found.items() if hasattr(x, "dtype") and x.dtype.kind in "biufc"}
    listing, names = _listing(arrays), list(arrays)
    if variable is not None and "" not in arrays:
        if variable not in arrays and variable not in unreadable:
            raise ValueError(f"there is no array {variable!r}; it holds {listing}")
        names = [variable] * (variable in arrays)
        unreadable = {name: kind for name, kind in unreadable.items() if name == variable}
    elif list(ndims) == [2]:
        names = [name for name in names if len(arrays[name].shape) == 2]
    most = max((_ways(arrays[name].shape) for name in names), default=0)
    if unreadable and most < 3:
        name, kind = next(iter(unreadable.items()))
        other = f", or name one of {listing} with --variable" * bool(names)
        raise ValueError(f"{name} is {kind}, which is not read; save it as a plain array{other}")
    names = [n for n in names if _ways(arrays[n].shape) == most and len(arrays[n].shape) in ndims]
    if not names:
        needed = " or ".join(map(str, ndims)) if len(ndims) < 4 else f"{ndims[0]} to {ndims[-1]}"
        raise ValueError(f"an array of {needed} dimensions is needed, but it holds {listing}")
    names = [name for name in names if not re.search(r"[./{]", name)] or names
    if len(names) > 1:
        raise ValueError(f"it holds {listing}; name the one to use, with --variable")
    return names[0]

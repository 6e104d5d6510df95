from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any, Protocol

from .._common import arguments
from .._common.frames import is_frame
from .._tensors.labels import Dialect, Labelling, repeats_in
from .._tensors.meaning import UNASKED_SUM
from .._tensors.tensor import SparseTensor


class Labelled(Protocol):
    """A model or a tensor."""

    @property
    def _labelling(self) -> Labelling | None: ...


def from_frame(
    df: Any,
    modes: Iterable[Hashable] | None = None,
    value: Hashable | None = None,
    *,
    like: Labelled | None = None,
    wide: str | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    duplicates: str = UNASKED_SUM,
    traversal: str = "auto",
    mode_order: Iterable[int] | None = None,
    threads: int | None = None,
) -> SparseTensor:
    """A labelled tensor with one mode for each of the columns `modes`.

    df is a pandas data frame, or any table with Arrow's stream interface, such as Polars's.
    Cells hold the column `value`, or else count rows. "time:1h" and "time:1d" put a column of
    times in consecutive bins (ms, s, min, h or d), and "time:hour", "time:weekday" and "time:month"
    in cyclic ones. "Date+Time:1h" joins two columns first, and "depth:0.5" bins numbers.
    Rows with an empty key or value are left out, with a warning that counts them.
    `like`, a model or a tensor, gives the modes, the value column and the numbering, and new labels
    are appended. Unless you give `duplicates`, repeated values are treated as `like`'s were, or
    else summed, though a fit with missing="unknown" then averages them. The rest is as in
    `SparseTensor`.

    wide: names one more mode. The other columns are its labels, and their cells are the values.
    time_format: as for strptime, or "s" or "ms" for a count since 1970.
    timezone: such as "Europe/Paris". Bins follow its clock, and times with no zone are in it.

    >>> import pandas as pd
    >>> visits = pd.DataFrame({"user": ["bo", "al", "bo"], "host": ["x", "y", "x"]})
    >>> from_frame(visits, ["user", "host"]).labels[0].tolist()
    ['al', 'bo']
    """
    # Imported late, so that `import modeweave` needs only NumPy.
    from .readers.frames import read_frame
    from .request import Request
    from .to_tensor import table_to_tensor

    if not is_frame(df):
        raise ValueError(
            "df must be a pandas DataFrame or a table with Arrow's stream interface, "
            f"not {type(df).__name__}"
        )
    if (modes is None) == (like is None):
        raise ValueError("give either modes or like")
    labelling = getattr(like, "_labelling", None)
    if labelling is not None:
        value = labelling.value_column if value is None else value
    elif like is not None:
        raise ValueError("like must be a model or tensor that has labels, from a table")
    for name, text in (("wide", wide), ("time_format", time_format), ("timezone", timezone)):
        if not isinstance(text, str | None):
            raise ValueError(f"{name} must be text, not {type(text).__name__}")
    names = (
        modes
        if isinstance(modes, str)
        else arguments.items("modes", () if modes is None else modes)
    )
    value = "value" if wide and value is None else value
    request = Request(
        names,
        value,
        labelling,
        Dialect(wide=wide),
        time_format,
        timezone,
        asks_for_sums=duplicates is not UNASKED_SUM,
    )
    if duplicates is UNASKED_SUM and labelling and labelling.meaning:
        duplicates = repeats_in(labelling, getattr(like, "missing", "zero"))
        request = replace(request, asks_for_sums=hasattr(like, "factors"))
    options = arguments.build_options(duplicates, traversal, mode_order, threads)
    return table_to_tensor(read_frame(df, request), request, options)[0]

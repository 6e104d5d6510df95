import warnings
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

from . import _arguments as arguments
from ._tensor import SparseTensor

if TYPE_CHECKING:
    import pandas as pd


def from_frame(
    df: "pd.DataFrame",
    modes: Iterable[Hashable],
    value: Hashable | None = None,
    *,
    duplicates: str = "sum",
    traversal: str = "auto",
    mode_order: Iterable[int] | None = None,
    threads: int | None = None,
) -> SparseTensor:
    """A labelled tensor with one mode for each of the columns `modes`.

    Cells hold the column `value`, or else count rows. "time:1h" and "time:1d" put a column of
    times in consecutive bins (s, min, h or d), and "time:hour", "time:weekday" and "time:month" in
    cyclic ones. Rows with an empty key or value are left out, with a warning that counts them.
    The rest is as in `SparseTensor`.

    >>> import pandas as pd
    >>> visits = pd.DataFrame({"user": ["bo", "al", "bo"], "host": ["x", "y", "x"]})
    >>> from_frame(visits, ["user", "host"]).labels[0].tolist()
    ['al', 'bo']
    """
    # Imported late, so that `import modeweave` needs only NumPy.
    import pandas as pd

    from ._tables.columns import RowError
    from ._tables.to_tensor import describe_dropped, frame_to_tensor

    if not isinstance(df, pd.DataFrame):
        raise ValueError(f"df must be a pandas DataFrame, not {type(df).__name__}")
    names = modes.split(",") if isinstance(modes, str) else arguments.items("modes", modes)
    options = arguments.build_options(duplicates, traversal, mode_order, threads)
    try:
        x, dropped = frame_to_tensor(df, names, value, options)
    except RowError as error:
        raise ValueError(f"row {df.index[error.row]}: {error}") from None
    if dropped:
        warnings.warn(describe_dropped(dropped, len(df)), stacklevel=2)
    return x

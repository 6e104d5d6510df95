"""Labels that are read as they stand, but are probably not what their user meant."""

import re
import unicodedata

import numpy as np
import pandas as pd

from .._common.arguments import Array
from .._common.notes import notify, shortened
from .._tensors.labels import Mode
from .rows import Origin, cell_error

TOTAL = re.compile(r"(?:.* )?(?:sub-?)?totals?:?|sum|summe|gesamt\w*|totale|totaal", re.IGNORECASE)


def note_totals(column: pd.Series, new_labels: Array, origin: Origin) -> None:
    if origin.file and (total := next(filter(TOTAL.fullmatch, new_labels), None)):
        cause = "looks like a total, but is counted as a row; remove the row if it is one"
        place = int((column == total).to_numpy(bool).argmax())
        notify(str(origin.locate(cell_error(column, place, cause))))


def note_joined(mode: Mode, first: str, second: str, origin: Origin) -> None:
    """They may have been versions, such as 3.1 and 3.10."""
    both = f"{shortened(first)!r} and {shortened(second)!r}"
    notify(origin.say(f"{both} in column {mode.name!r} are one number, and so one label"))


def note_look_alikes(mode: Mode, origin: Origin) -> None:
    """Two spellings of one name would split its rows unnoticed."""
    labels = mode.labels.tolist() if origin.file and mode.labels.dtype == object else []
    folded = [unicodedata.normalize("NFKC", str(label)).casefold() for label in labels]
    plain = pd.Index([label.rstrip(".").removesuffix(".0") for label in folded], dtype=object)
    if plain.has_duplicates:
        first, second = np.flatnonzero(plain == plain[plain.duplicated()][0])[:2]
        both = f"{shortened(str(labels[first]))!r} and {shortened(str(labels[second]))!r}"
        notify(origin.say(f"{both} in column {mode.name!r} are separate labels"))

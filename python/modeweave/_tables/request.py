"""What a caller wants from a table, and what they have said about it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from .._tensors.labels import CYCLES, Dialect, Labelling, Mode
from .columns import is_among, source_columns, split_bins, split_names


def _made(given: str | None, saved: str | None, columns: Sequence[Hashable]) -> str | None:
    if given:
        return str(split_bins(given, ())[0])
    return saved if saved and not is_among(saved, columns) else None


def _known_key(mode: Mode, columns: Sequence[Hashable]) -> tuple[Hashable, str | None]:
    """Our own outputs have a column of a mode's bins, under the mode's whole name."""
    if mode.bins and is_among(mode.name, columns):
        return mode.name, None if mode.bins in CYCLES else mode.bins
    return mode.column, mode.bins


@dataclass(frozen=True)
class Request:
    modes: str | Sequence[Hashable] = ()
    value: Hashable | None = None
    like: Labelling | None = None
    """A model's or tensor's. It gives the modes, and how its own table was written."""
    dialect: Dialect = field(default_factory=Dialect)
    time_format: str | None = None
    timezone: str | None = None
    all_columns: bool = False
    """Whether the columns that are not named are wanted too."""
    keeps_labels: bool = False
    """Whether a row with no value still gives its labels."""
    asks_for_sums: bool = True
    """Whether repeats stay sums even in a fit with unknown cells."""

    @property
    def saved(self) -> Dialect:
        return Dialect() if self.like is None else self.like.dialect

    def wide(self, columns: Sequence[Hashable]) -> str | None:
        """The mode whose labels these columns' names are. A model's may have a column instead."""
        return _made(self.dialect.wide, self.saved.wide, columns)

    def file_mode(self, columns: Sequence[Hashable]) -> str | None:
        return _made(self.dialect.file_mode, self.saved.file_mode, columns)

    def keys(self, columns: Sequence[Hashable]) -> list[tuple[Hashable, str | None]]:
        """Each mode's column and bins, in a table with these columns."""
        if self.like is not None:
            return [_known_key(mode, columns) for mode in self.like.modes]
        modes = split_names(self.modes, columns) if isinstance(self.modes, str) else self.modes
        listed = [split_bins(mode, columns) for mode in modes]

        def unless_listed(mode: str | None) -> list[tuple[Hashable, str | None]]:
            key = split_bins(mode, ())
            return [key] if mode and not is_among(key[0], [name for name, _ in listed]) else []

        keys = unless_listed(self.dialect.file_mode) + listed + unless_listed(self.dialect.wide)
        if not keys:
            raise ValueError("modes must name at least one column")
        return keys

    def key_columns(self, columns: Sequence[Hashable]) -> list[Hashable]:
        """Those that a file must have for its keys."""
        made = [mode for mode in (self.wide(columns), self.file_mode(columns)) if mode]
        names = [name for name, _ in self.keys(columns) if not is_among(name, made)]
        return [part for name in names for part in source_columns(name, columns)]

    def named(self, columns: Sequence[Hashable]) -> list[Hashable]:
        """The columns that a file must have."""
        has_values = self.value is not None and not self.wide(columns)
        return self.key_columns(columns) + [self.value] * has_values

    def wants_all(self, columns: Sequence[Hashable]) -> bool:
        return self.all_columns or bool(self.wide(columns) or self.file_mode(columns))

    def name_for_row_names(self, columns: Sequence[Hashable]) -> Hashable | None:
        """pandas and R leave a wide table's first column nameless, so it takes the spare name."""
        spare = {name for name in self.named(columns) if not is_among(name, columns)}
        return spare.pop() if len(spare) == 1 and self.wide(columns) else None

    def known_mode(self, place: int) -> Mode | None:
        return None if self.like is None else self.like.modes[place]

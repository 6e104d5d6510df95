"""What a caller wants from a table, and what they have said about it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from .._tensors.labels import Dialect, Labelling, Mode
from .columns import split_bins, split_names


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

    @property
    def saved(self) -> Dialect:
        return Dialect() if self.like is None else self.like.dialect

    def keys(self, columns: Sequence[Hashable]) -> list[tuple[Hashable, str | None]]:
        """Each mode's column and bins, in a table with these columns."""
        if self.like is not None:
            return [(mode.column, mode.bins) for mode in self.like.modes]
        modes = split_names(self.modes, columns) if isinstance(self.modes, str) else self.modes
        if not modes:
            raise ValueError("modes must name at least one column")
        return [split_bins(mode, columns) for mode in modes]

    def named(self, columns: Sequence[Hashable]) -> list[Hashable]:
        """The columns that must be there."""
        values = [] if self.value is None else [self.value]
        return [name for name, _ in self.keys(columns)] + values

    def known_mode(self, place: int) -> Mode | None:
        return None if self.like is None else self.like.modes[place]

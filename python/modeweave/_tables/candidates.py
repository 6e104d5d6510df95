"""The ways in which a column may be written, narrowed down as its rows arrive."""

from collections.abc import Callable, Iterable
from itertools import combinations
from typing import Generic, TypeVar

from .._common.arguments import Array
from .rows import RowError

Way = TypeVar("Way")
Result = TypeVar("Result")


class Candidates(Generic[Way]):
    """One way serves a whole column. Earlier ways are preferred."""

    def __init__(self, ways: Iterable[Way]) -> None:
        self.remaining = list(ways)
        self._at_odds: set[tuple[Way, Way]] = set()

    @property
    def in_doubt(self) -> bool:
        """Whether two of the remaining ways have read some cell differently."""
        return not self._at_odds.isdisjoint(combinations(self.remaining, 2))

    def read(
        self, attempt: Callable[[Way], Result], compared: Callable[[Result], Array]
    ) -> tuple[Result, Array | None]:
        """The first remaining way's result, and the cells that another reads differently, if any.

        A way whose attempt raises is dropped. If all are, the one that got furthest says why.
        """
        results, errors = {}, []
        for way in self.remaining:
            try:
                results[way] = attempt(way)
            except RowError as error:
                errors.append(error)
        if not results:
            raise max(errors, key=lambda error: error.row)
        self.remaining, doubtful = list(results), None
        for a, b in combinations(results, 2):
            if (differing := compared(results[a]) != compared(results[b])).any():
                self._at_odds.add((a, b))
                doubtful = differing if doubtful is None else doubtful | differing
        return results[self.remaining[0]], doubtful

    def settle(self) -> None:
        del self.remaining[1:]

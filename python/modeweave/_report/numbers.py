"""Numbers as people write them."""

import math

import numpy as np

from .._common.arguments import Array


def rounded(number: float, digits: int = 3, separator: str = ",") -> str:
    """To so many significant digits, though a whole part is never cut."""
    if not math.isfinite(number):
        return "\N{EN DASH}"
    if 10 ** (digits - 1) <= abs(number) < 1e12:
        return f"{number:{separator}.0f}"
    return f"{number + 0.0:{separator}.{digits}g}"


def share_text(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 else f"{share:.1%}" if share >= 0.001 else "under 0.1%"


def digits_to_tell_apart(numbers: Array) -> int:
    distinct = np.unique(numbers[np.isfinite(numbers)]).astype(float)
    if len(distinct) < 2:
        return 4
    sizes = np.maximum(np.abs(distinct[1:]), np.abs(distinct[:-1]))
    return int(np.clip(np.ceil(np.log10(sizes / np.diff(distinct)).max()) + 1, 4, 17))


def round_ticks(low: float, high: float, most: int) -> Array:
    """At most so many multiples of 1, 2 or 5 times a power of ten, from low to high."""
    from matplotlib.ticker import MaxNLocator

    if not high - low > 1e-12 * abs(high):
        return np.array([low])
    ticks = MaxNLocator(most - 1, steps=[1, 2, 5, 10]).tick_values(low, high)
    slack = 1e-9 * (high - low)
    return np.array([tick for tick in ticks if low - slack <= tick <= high + slack])


def ticks_with_texts(
    low: float, high: float, most: int, separator: str = ","
) -> list[tuple[float, str]]:
    ticks = round_ticks(low, high, most)
    digits = digits_to_tell_apart(ticks)
    return [(tick, rounded(tick, digits, separator)) for tick in ticks.tolist()]

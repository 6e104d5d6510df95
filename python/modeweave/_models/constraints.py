"""Constraints by name, and as the engine takes them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from .. import _core
from .._common import arguments
from .._tensors.labels import CYCLES, Labelling, Mode, mode_place

NAMES = ("nonnegative", "unimodal", "simplex", "smooth", "cyclic", "l1", "orthogonal")
ModeList: TypeAlias = bool | Iterable[int | str]
Constraints: TypeAlias = Mapping[int | str, str | Iterable[str]]
# Each mode's names, in the order of NAMES. It is empty if no mode has any.
ByMode: TypeAlias = tuple[tuple[str, ...], ...]


def checked_names(given: object) -> tuple[str, ...]:
    listed = [given] if isinstance(given, str) else arguments.items("a mode's constraints", given)
    names = [str(name).strip().lower().replace("non-", "non") for name in listed]
    if unknown := [name for name in names if name not in NAMES]:
        raise ValueError(f"a constraint is {unknown[0]!r}, but must be one of {list(NAMES)}")
    return tuple(name for name in NAMES if name in names)


def by_mode(
    nonnegative: object, constraints: object, labelling: Labelling | None, order: int
) -> tuple[bool, ByMode]:
    """Whether `nonnegative` holds for all modes, and what else does for each."""
    if not isinstance(constraints, Mapping | None):
        raise ValueError(
            f"constraints must be a dict, such as {{0: 'smooth'}}, not {constraints!r}"
        )
    pairs, is_all = list((constraints or {}).items()), False
    if isinstance(nonnegative, bool | np.bool_):
        is_all = bool(nonnegative)
    elif isinstance(nonnegative, Iterable) and not isinstance(nonnegative, str):
        pairs += [(key, "nonnegative") for key in nonnegative]
    else:
        raise ValueError(f"nonnegative must be True or False, or list modes, not {nonnegative!r}")
    names: list[tuple[str, ...]] = [()] * order
    for key, given in pairs:
        place = mode_place(labelling, order, key)
        names[place] = checked_names(names[place] + checked_names(given))
    if is_all or all("nonnegative" in own for own in names):
        is_all, names = True, [tuple(n for n in own if n != "nonnegative") for own in names]
    return is_all, tuple(names) if any(names) else ()


def _axis(mode: Mode | None, size: int, is_cyclic: bool) -> tuple[list[float], float]:
    """Each index's position, and the period, which is zero unless the mode wraps round."""
    if mode is None or (positions := mode.positions()) is None:
        return [], size * is_cyclic
    if mode.bins in CYCLES:
        return positions.tolist(), len(CYCLES[mode.bins])
    steps = np.diff(np.sort(positions))
    period = steps.sum() + np.median(steps) if is_cyclic and steps.any() else 0
    return positions.tolist(), float(period)


def engine_constraints(
    names: ByMode, labelling: Labelling | None, shape: Sequence[int], l1: float
) -> tuple[list[_core.Constraint], float]:
    """And the L1 penalty on all modes, which is none if some have it for themselves."""
    made = []
    for place, own in enumerate(names):
        if own:
            mode = labelling.modes[place] if labelling else None
            flags = ("nonnegative" in own, "unimodal" in own, "simplex" in own)
            is_smooth, penalty = "smooth" in own or "cyclic" in own, l1 if "l1" in own else None
            axis = _axis(mode, shape[place], "cyclic" in own)
            made.append(
                _core.Constraint(place, *flags, is_smooth, penalty, *axis, "orthogonal" in own)
            )
    return made, 0 if any("l1" in own for own in names) else l1

import sys
from typing import Any, TypeAlias

from .._tensor import SparseTensor

# What a command found: the object for --json, and the lines for people.
Outcome: TypeAlias = tuple[dict[str, Any], list[str]]


def printable(text: str) -> str:
    """Escapes control characters, so that a label cannot steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def note(message: str) -> None:
    print(f"modeweave: {printable(message)}", file=sys.stderr)


def mode_names(x: SparseTensor) -> list[str]:
    if x._labelling is None:
        return [f"mode {mode}" for mode in range(len(x.shape))]
    return [mode.name for mode in x._labelling.modes]


def describe(x: SparseTensor) -> str:
    names = "" if x.labels is None else f" ({' x '.join(mode_names(x))})"
    return f"{' x '.join(map(str, x.shape))}{names}, {x.nnz:,} nonzeros"

"""The flags of each family's command, which follow its function's arguments."""

import inspect
import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import Any, get_args

from .. import _core
from .._models.families import Family
from .family_inputs import BY_BLOCK
from .fit_options import add_cp, add_device, add_report, add_tucker, mode_list


def _one_or_each(text: str) -> int | str | list[int | str]:
    return listed if len(listed := mode_list(text)) > 1 else listed[0]


def _train_ranks(text: str) -> object:
    if not re.fullmatch(r"\s*\d+\s*([,x]\s*\d+\s*)*", text):
        raise ArgumentTypeError(f"{text!r} is not a whole number, or a list such as 4,8,4")
    return _one_or_each(text)


# By the arguments' names. Any other that is a number, a text or a switch becomes a plain flag.
FLAGS: dict[str, dict[str, Any]] = {
    "rank": {"metavar": "R", "help": "the number of components"},
    "ranks": {"type": _train_ranks, "metavar": "4,8,4", "help": "the most between each two cores"},
    "error": {"metavar": "X", "help": "the most relative error, such as 0.01"},
    "nonnegative": {
        "type": mode_list,
        "nargs": "?",
        "const": True,
        "metavar": "MODES",
        "help": "keep these modes at 0 or more (default: all)",
    },
    "shared": {"type": _one_or_each, "metavar": "MODE", "help": "one for all blocks, or one each"},
    "target": {"type": _one_or_each, "metavar": "MODE", "help": "the mode to rank"},
    "same": {"type": mode_list, "metavar": "A,B", "help": "two modes that name the same things"},
    "penalty": {"metavar": "X", "help": "(default: chosen on held-out rows)"},
    "negatives": {"metavar": "N", "help": "the labels to set a row against (default: %(default)s)"},
    "missing": {"choices": list(_core.Missing.__members__), "help": "what an absent cell is"},
    "folds": {"metavar": "N", "help": "of the cross-validation (default: %(default)s)"},
    "starts": {"metavar": "N", "help": "how many to try (default: by their cost)"},
    "seed": {"metavar": "N", "help": "(default: %(default)s)"},
    "max_iters": {"metavar": "N", "help": "(default: %(default)s)"},
    "tol": {"metavar": "X", "help": "stop at a smaller change (default: %(default)s)"},
}


def _add_arguments(parser: ArgumentParser, family: Family) -> None:
    for name, argument in inspect.signature(family.fit).parameters.items():
        kinds = set(get_args(argument.annotation) or [argument.annotation]) - {type(None)}
        own: dict[str, Any] = {"action": BooleanOptionalAction} if kinds == {bool} else {}
        own |= {"type": kinds.pop()} if kinds in ({int}, {float}, {str}) else {}
        own |= FLAGS.get(name, {})
        if name == "device":
            add_device(parser)
        elif own and name != "threads":
            is_required = argument.default is argument.empty
            own |= {"required": True} if is_required else {"default": argument.default}
            parser.add_argument(f"--{name.replace('_', '-')}", **own)


def add_family(parser: ArgumentParser, family: Family) -> None:
    add, name = parser.add_argument, family.model._family
    if name in ("CP", "Tucker"):
        (add_cp if name == "CP" else add_tucker)(parser)
    else:
        _add_arguments(parser, family)
    if name == "coupled CP":
        for flag in BY_BLOCK:
            add(
                f"--{flag}", action="append", help="as for cp; once for all files, or once for each"
            )
    elif name == "N-PLS":
        add("--response", type=Path, required=True, metavar="FILE", help="an array or a table")
        add("--targets", metavar="A,B", help="that table's columns to predict")
    elif name == "completion":
        parser.set_defaults(missing="unknown")
    elif name == "ranker":
        add("--test", type=Path, metavar="FILE", help="rows to evaluate it on, beside popularity")
    elif name == "tensor train":
        parser.set_defaults(any_array=True)
    add("--out", type=Path, metavar="MODEL", help="save the model, as .npz")
    add("--export-csv", type=Path, metavar="DIR", help="write the labelled factors as CSV files")
    add_report(parser)
    add("--metadata", type=Path, metavar="FILE", help="a table with a row for each sample")
    add("--color", metavar="COLUMN", help="its column that colours the samples in the report")

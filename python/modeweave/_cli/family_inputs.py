"""The inputs of the families that take more than one tensor."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

from .._common.paths import STDIN, extension, naming
from .._models.slices import as_slices
from .._tensors.files import BINARY_EXTENSIONS, TEXT_EXTENSIONS
from .._tensors.opening import is_array_file, read_array
from .inputs import input_name, read_input
from .text import describe

BY_BLOCK = ("modes", "value", "wide", "variable")


class Inputs(NamedTuple):
    arguments: tuple[Any, ...]
    """The function's first ones. A report is given the very first."""
    facts: dict[str, Any]
    description: str


def _with(args: Namespace, **flags: Any) -> Namespace:
    return Namespace(**vars(args) | flags)


def one_tensor(args: Namespace) -> Inputs:
    x, facts = read_input(args)
    return Inputs((x,), facts, describe(x, facts["nnz"]))


def slices(args: Namespace) -> Inputs:
    """One tensor, or else a matrix in each file."""
    suffixes, gappy = TEXT_EXTENSIONS + BINARY_EXTENSIONS, _with(args, missing="unknown")
    are_matrices = all(is_array_file(p) or extension(p) in suffixes for p in args.files)
    if len(args.files) == 1 or not are_matrices:
        x, facts = read_input(gappy if are_matrices or args.missing == "unknown" else args)
        return Inputs((x,), facts, describe(x, facts["nnz"]))
    stems = [path.name.removesuffix(extension(path)) for path in args.files]
    names = stems if len(set(stems)) == len(stems) else list(map(str, args.files))
    found = [read_input(_with(gappy, files=[path])) for path in args.files]
    with naming(input_name(args)):
        data = as_slices({n: x for n, (x, _) in zip(names, found, strict=True)}, None, args.threads)
    facts = {"shape": list(data.shape), "nnz": sum(own["nnz"] for _, own in found)}
    text = "{:,} slices, of up to {:,} rows and {:,} columns".format(*data.shape)
    return Inputs((data,), facts, text)


def blocks(args: Namespace) -> Inputs:
    """A block in each file. Some flags may be given once for each."""
    if args.files.count(STDIN) > 1:
        raise ValueError("standard input can be read only once")
    flags = {flag: getattr(args, flag) or [None] for flag in BY_BLOCK}
    for flag, given in flags.items():
        if len(given) not in (1, len(args.files)):
            raise ValueError(f"give --{flag} once, or once for each of the {len(args.files)} files")
    found = []
    for number, path in enumerate(args.files):
        own = {flag: given[number % len(given)] or None for flag, given in flags.items()}
        found.append(
            read_input(_with(args, files=[path], missing=args.missing or "unknown", **own))
        )
    facts = {"shape": [own["shape"] for _, own in found], "nnz": sum(f["nnz"] for _, f in found)}
    return Inputs(([x for x, _ in found],), facts, "; ".join(describe(x) for x, _ in found))


def with_responses(args: Namespace) -> Inputs:
    x, facts = read_input(_with(args, missing="unknown"))
    if is_array_file(args.response):
        y: Any = read_array(args.response, None, range(1, 3))
    else:
        from .sample_tables import numbers_by_sample

        y = numbers_by_sample(args.response, x, 0, args.targets, args)
    return Inputs((x, y), facts, describe(x, facts["nnz"]))


READERS: dict[str, Callable[[Namespace], Inputs]] = {
    "PARAFAC2": slices,
    "coupled CP": blocks,
    "N-PLS": with_responses,
}

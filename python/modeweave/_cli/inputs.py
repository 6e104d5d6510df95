"""A command's files as a tensor, or as batches of rows."""

import pickle
import time
import zlib
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.paths import STDIN, extension, naming, shown_name
from .._tensors.files import BINARY_EXTENSIONS, TEXT_EXTENSIONS, read
from .._tensors.labels import Dialect, Labelling
from .._tensors.opening import is_array_file, read_array_file
from .._tensors.shards import Shard, as_shard, failing_as_one, read_shard
from .._tensors.tensor import SparseTensor, Tensor, as_sparse
from .array_axes import labelled
from .text import describe, note

if TYPE_CHECKING:
    from .._tables.request import Request
    from .._tables.rows import Rows

TABLE_FLAGS = ["modes", "value", "sep", "decimal", "encoding", "columns", "sheet"]
TABLE_FLAGS += ["time_format", "timezone", "wide", "file_mode"]


def input_name(args: Namespace) -> str:
    return shown_name(args.files[0]) if len(args.files) == 1 else f"{len(args.files):,} files"


def names_modes(args: Namespace) -> bool:
    """Whether the flags say how to make modes of a table."""
    return bool(args.modes or args.wide or args.file_mode)


def tensor_file(args: Namespace, expects_table: bool) -> Path | None:
    """The input, unless it is tables. Standard input has no name to tell by."""
    if args.files.count(STDIN) > 1:
        raise ValueError("standard input can be read only once")
    suffixes = TEXT_EXTENSIONS + BINARY_EXTENSIONS
    found = [
        p
        for p in args.files
        if extension(p) in suffixes or is_array_file(p) or (p == STDIN and not expects_table)
    ]
    if args.format or not found:
        return None
    name = shown_name(found[0])
    if len(args.files) > 1:
        raise ValueError(f"{name}: give a tensor file alone; only tables can be read together")
    refused = TABLE_FLAGS[is_array_file(found[0]) :]  # --modes can name an array's.
    if given := [flag for flag in refused if getattr(args, flag, None)]:
        flags = "--modes and --value are" if given[0] in TABLE_FLAGS[:2] else f"--{given[0]} is"
        raise ValueError(f"{name}: {flags.replace('_', '-')} for tables, not tensor files")
    return Path(found[0])


def table_rows(args: Namespace, request: "Request") -> "tuple[Iterator[Rows], Request]":
    """The batches, and the request with what the flags add."""
    from .._tables.readers.files import read_tables

    dialect = Dialect(**{field.name: getattr(args, field.name) for field in fields(Dialect)})
    request = replace(
        request, dialect=dialect, time_format=args.time_format, timezone=args.timezone
    )
    return read_tables(args.files, request, args.format), request


def _missing(args: Namespace) -> str:
    return getattr(args, "missing", None) or "zero"


def _duplicates(args: Namespace) -> str:
    """Rows that are only counted add up, whatever an absent cell is."""
    has_values = args.value or args.wide or not names_modes(args)
    averages = has_values and _missing(args) == "unknown"
    return args.duplicates or ("mean" if averages else "sum")


def build_options(args: Namespace) -> _core.BuildOptions:
    return arguments.build_options(_duplicates(args), args.traversal, None, args.threads)


def read_tensor_file(path: Path, args: Namespace, missing: str, **storing: str) -> Tensor:
    if not is_array_file(path):
        return read(path, args.index_base, threads=args.threads, mmap=not args.no_mmap, **storing)  # type: ignore[arg-type]
    x = read_array_file(path, args.variable, missing, getattr(args, "any_array", False))
    with naming(path):
        return labelled(x, args.modes) if getattr(args, "modes", None) else x


def read_sparse_file(path: Path, args: Namespace, missing: str) -> SparseTensor:
    x = read_tensor_file(path, args, missing)
    with naming(shown_name(path)):
        return as_sparse(x, missing, args.threads)


def _stored_cells(x: Tensor, missing: str) -> int:
    if isinstance(x, SparseTensor):
        return x.nnz
    return int(np.count_nonzero(~np.isnan(x.cells) if missing == "unknown" else x.cells))


def read_sparse_input(
    args: Namespace, keeps_labels: bool = False
) -> tuple[SparseTensor, dict[str, Any]]:
    x, facts = read_input(args, keeps_labels)
    with naming(input_name(args)):
        return as_sparse(x, _missing(args), args.threads), facts


def read_input(args: Namespace, keeps_labels: bool = False) -> tuple[Tensor, dict[str, Any]]:
    """The tensor, and the facts about it that every command's JSON has."""
    started = time.perf_counter()
    facts = {}
    if path := tensor_file(args, names_modes(args)):
        storing = {"duplicates": _duplicates(args), "traversal": args.traversal}
        x = read_tensor_file(path, args, _missing(args), **storing)
    elif not names_modes(args):
        raise ValueError(
            f"{input_name(args)}: for a table, name its columns with --modes; "
            "a tensor file's name ends in .tns, .tns.gz, .mtx, .bin, .bitif, .npy, .npz, .mat, "
            ".nc, .h5 or .tif"
        )
    else:
        from .._tables.request import Request
        from .._tables.to_tensor import table_to_tensor

        value = args.value or ("value" if args.wide else None)
        wanted = Request(
            args.modes or (), value, keeps_labels=keeps_labels, asks_for_sums=bool(args.duplicates)
        )
        batches, request = table_rows(args, wanted)
        x, facts["dropped_rows"] = table_to_tensor(batches, request, build_options(args))
    if args.verbose:
        note(f"read {describe(x)} in {time.perf_counter() - started:.3f} s")
    return x, {"shape": list(x.shape), "nnz": _stored_cells(x, _missing(args)), **facts}


def labels_for_tables(labelling: Labelling | None, args: Namespace) -> Labelling:
    if labelling is None:
        raise ValueError(f"{args.model}: this model has no labels, so it needs a tensor file")
    return labelling


def read_like(
    labelling: Labelling | None, args: Namespace, duplicates: str, missing: str = "zero"
) -> SparseTensor:
    """Tables as a tensor that has these labels first, or else a tensor file as it is."""
    if path := tensor_file(args, labelling is not None):
        return read_sparse_file(path, args, missing)
    labelling = labels_for_tables(labelling, args)
    from .._tables.request import Request
    from .._tables.to_tensor import table_to_tensor

    batches, request = table_rows(args, Request(value=labelling.value_column, like=labelling))
    return table_to_tensor(
        batches, request, arguments.build_options(duplicates, "auto", None, args.threads)
    )[0]


def _read_on_each(args: Namespace, comm: Any) -> tuple[Tensor, dict[str, Any]]:
    """Every process has the whole of a table or an array, to agree on its labels."""
    is_piped = any(path == STDIN or path.is_fifo() for path in args.files)
    with failing_as_one(comm):
        found: Any = None if is_piped and comm.rank else read_input(args)
    x, facts = comm.bcast(found) if is_piped else found
    if len(set(comm.allgather(zlib.crc32(pickle.dumps(x))))) > 1:
        raise ValueError(f"{input_name(args)}: the processes see different files at this path")
    return x, facts


def read_input_shard(
    args: Namespace, comm: Any, keep_zeros: bool = False
) -> tuple[Shard, dict[str, Any]]:
    facts: dict[str, Any] = {}
    with failing_as_one(comm):
        options, path = build_options(args), tensor_file(args, names_modes(args))
        is_whole = path is not None and (path == STDIN or is_array_file(path))
    if is_whole or path is None:
        x, facts = _read_on_each(args, comm)
        with naming(input_name(args)):
            shard = as_shard(comm, x, args.threads, _missing(args), keep_zeros)
    else:
        shard = read_shard(comm, path, args.index_base, options, not args.no_mmap)
    loads = comm.allgather(shard.nnz)
    return shard, facts | {"shape": list(shard.shape), "nnz": sum(loads), "process_nnz": loads}

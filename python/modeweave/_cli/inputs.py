"""A command's files as a tensor, or as batches of rows."""

import pickle
import time
import zlib
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _core
from .._common import arguments
from .._common.paths import STDIN, extension, shown_name
from .._tensors.files import BINARY_EXTENSIONS, TEXT_EXTENSIONS, read
from .._tensors.labels import Dialect, Labelling
from .._tensors.shares import Share, as_share, failing_as_one, read_share
from .._tensors.tensor import SparseTensor
from .text import describe, note

if TYPE_CHECKING:
    from .._tables.request import Request
    from .._tables.rows import Rows

TABLE_FLAGS = ["modes", "value", "sep", "decimal", "encoding", "columns", "sheet"]
TABLE_FLAGS += ["time_format", "timezone"]


def input_name(args: Namespace) -> str:
    return shown_name(args.files[0]) if len(args.files) == 1 else f"{len(args.files):,} files"


def tensor_file(args: Namespace, expects_table: bool) -> Path | None:
    """The input, unless it is tables. Standard input has no name to tell by."""
    if args.files.count(STDIN) > 1:
        raise ValueError("standard input can be read only once")
    suffixes = TEXT_EXTENSIONS + BINARY_EXTENSIONS
    found = [
        p for p in args.files if extension(p) in suffixes or (p == STDIN and not expects_table)
    ]
    if args.format or not found:
        return None
    name = shown_name(found[0])
    if len(args.files) > 1:
        raise ValueError(f"{name}: give a tensor file alone; only tables can be read together")
    if given := [flag for flag in TABLE_FLAGS if getattr(args, flag, None)]:
        flags = "--modes and --value are" if given[0] in TABLE_FLAGS[:2] else f"--{given[0]} is"
        raise ValueError(f"{name}: {flags.replace('_', '-')} for tables, not tensor files")
    return Path(found[0])


def table_rows(args: Namespace, request: "Request") -> "tuple[Iterator[Rows], Request]":
    """The batches, and the request with what the flags add."""
    from .._tables.readers.files import read_tables

    dialect = Dialect(args.sep, args.decimal, args.encoding, args.sheet, args.columns)
    request = replace(
        request, dialect=dialect, time_format=args.time_format, timezone=args.timezone
    )
    return read_tables(args.files, request, args.format), request


def _duplicates(args: Namespace) -> str:
    """Rows that are only counted add up, whatever an absent cell is."""
    has_values = args.value or not args.modes
    averages = has_values and getattr(args, "missing", None) == "unknown"
    return args.duplicates or ("mean" if averages else "sum")


def build_options(args: Namespace) -> _core.BuildOptions:
    return arguments.build_options(_duplicates(args), args.traversal, None, args.threads)


def read_input(args: Namespace) -> tuple[SparseTensor, dict[str, Any]]:
    """The tensor, and the facts about it that every command's JSON has."""
    started = time.perf_counter()
    facts = {}
    if path := tensor_file(args, bool(args.modes)):
        x = read(
            path,
            args.index_base,
            duplicates=_duplicates(args),
            traversal=args.traversal,
            threads=args.threads,
            mmap=not args.no_mmap,
        )
    elif not args.modes:
        raise ValueError(
            f"{input_name(args)}: for a table, name its columns with --modes; "
            "a tensor file's name ends in .tns, .tns.gz, .mtx, .bin or .bitif"
        )
    else:
        from .._tables.request import Request
        from .._tables.to_tensor import table_to_tensor

        batches, request = table_rows(args, Request(args.modes, args.value))
        x, facts["dropped_rows"] = table_to_tensor(batches, request, build_options(args))
    if args.verbose:
        note(f"read {describe(x)} in {time.perf_counter() - started:.3f} s")
    return x, {"shape": list(x.shape), "nnz": x.nnz, **facts}


def read_like(labelling: Labelling | None, args: Namespace, duplicates: str) -> SparseTensor:
    """Tables as a tensor that has these labels first, or else a tensor file as it is."""
    if path := tensor_file(args, labelling is not None):
        return read(path, args.index_base, threads=args.threads, mmap=not args.no_mmap)
    if labelling is None:
        raise ValueError(f"{args.model}: this model has no labels, so it needs a tensor file")
    from .._tables.request import Request
    from .._tables.to_tensor import table_to_tensor

    batches, request = table_rows(args, Request(value=labelling.value_column, like=labelling))
    return table_to_tensor(
        batches, request, arguments.build_options(duplicates, "auto", None, args.threads)
    )[0]


def _read_on_each(args: Namespace, comm: Any) -> tuple[SparseTensor, dict[str, Any]]:
    """Every process has the whole of a table, to agree on its labels."""
    is_piped = any(path == STDIN or path.is_fifo() for path in args.files)
    with failing_as_one(comm):
        found: Any = None if is_piped and comm.rank else read_input(args)
    x, facts = comm.bcast(found) if is_piped else found
    if len(set(comm.allgather(zlib.crc32(pickle.dumps(x))))) > 1:
        raise ValueError(f"{input_name(args)}: the processes see different files at this path")
    return x, facts


def read_input_share(args: Namespace, comm: Any) -> tuple[Share, dict[str, Any]]:
    facts: dict[str, Any] = {}
    with failing_as_one(comm):
        options, path = build_options(args), tensor_file(args, bool(args.modes))
    if path is None or path == STDIN:
        x, facts = _read_on_each(args, comm)
        share = as_share(comm, x, args.threads)
    else:
        share = read_share(comm, path, args.index_base, options, not args.no_mmap)
    loads = comm.allgather(share.nnz)
    return share, facts | {"shape": list(share.shape), "nnz": sum(loads), "process_nnz": loads}

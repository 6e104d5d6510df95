import time
import unicodedata
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .. import _arguments as arguments
from .. import _core
from .._files import BINARY_EXTENSIONS, TEXT_EXTENSIONS, read
from .._labels import mode_names
from .._paths import extension
from .._processes import Share, as_share, read_share, together
from .._tensor import SparseTensor
from .text import describe, note


def check_writable(path: Path) -> None:
    """Fails before the work, not after it."""
    if path.is_dir():
        raise ValueError(f"{path}: this is a folder; give a file's name")
    if not path.parent.is_dir():
        raise ValueError(f"{path}: the folder {path.parent} does not exist")


def check_outputs(files: Iterable[Path | None], folders: Iterable[Path | None] = ()) -> None:
    for path in filter(None, files):
        check_writable(path)
    for path in filter(None, folders):
        if path.is_file():
            raise ValueError(f"{path}: this is a file; give a folder's name")


def is_tensor_file(path: Path) -> bool:
    return extension(path) in TEXT_EXTENSIONS + BINARY_EXTENSIONS


def _duplicates(args: Namespace) -> str:
    """Rows that are only counted add up, whatever an absent cell is."""
    has_values = args.value or is_tensor_file(args.file)
    averages = has_values and getattr(args, "missing", None) == "unknown"
    return args.duplicates or ("mean" if averages else "sum")


def build_options(args: Namespace) -> _core.BuildOptions:
    if is_tensor_file(args.file) and (args.modes or args.value):
        raise ValueError(f"{args.file}: --modes and --value are for tables, not tensor files")
    return arguments.build_options(_duplicates(args), args.traversal, None, args.threads)


def _note_look_alikes(path: Path, x: SparseTensor) -> None:
    """Labels stay as typed, but two spellings of one name would split its rows unnoticed."""
    for name, labels in zip(mode_names(x._labelling, 0), x.labels or [], strict=True):
        first_spellings: dict[str, str] = {}
        for label in labels if labels.dtype == object else []:
            plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
            if (first := first_spellings.setdefault(plain, label)) != label:
                note(f"{path}: {first!r} and {label!r} in column {name!r} are separate labels")
                break


def read_input(args: Namespace) -> tuple[SparseTensor, dict[str, Any]]:
    """The tensor, and the facts about it that every command's JSON has."""
    started = time.perf_counter()
    facts = {}
    options = build_options(args)
    if is_tensor_file(args.file):
        x = read(
            args.file,
            args.index_base,
            duplicates=_duplicates(args),
            traversal=args.traversal,
            threads=args.threads,
        )
    elif not args.modes:
        raise ValueError(
            f"{args.file}: for a table, name its columns with --modes; "
            "a tensor file's name ends in .tns, .tns.gz, .bin or .bitif"
        )
    else:
        from .._tables.files import read_table
        from .._tables.to_tensor import describe_dropped

        x, dropped, rows = read_table(args.file, args.modes.split(","), args.value, options)
        _note_look_alikes(args.file, x)
        facts["dropped_rows"] = dropped
        if dropped:
            note(f"{args.file}: {describe_dropped(dropped, rows)}")
    if args.verbose:
        note(f"read {describe(x)} in {time.perf_counter() - started:.3f} s")
    return x, {"shape": list(x.shape), "nnz": x.nnz, **facts}


def read_input_share(args: Namespace, comm: Any) -> tuple[Share, dict[str, Any]]:
    """Every process reads a table whole, to agree on its labels."""
    with together(comm):
        options = build_options(args)
        table, facts = (None, {}) if is_tensor_file(args.file) else read_input(args)
    if table is None:
        share = read_share(comm, args.file, args.index_base, options)
    else:
        share = as_share(comm, table, args.threads)
    loads = comm.allgather(share.nnz)
    return share, facts | {"shape": list(share.shape), "nnz": sum(loads), "process_nnz": loads}

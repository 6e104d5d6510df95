import time
import unicodedata
from argparse import Namespace
from pathlib import Path
from typing import Any

from .. import _arguments as arguments
from .._files import BINARY_EXTENSIONS, TEXT_EXTENSIONS, read
from .._paths import extension
from .._tensor import SparseTensor
from .text import describe, mode_names, note


def check_writable(path: Path) -> None:
    """Fails before the work, not after it."""
    if path.is_dir():
        raise ValueError(f"{path}: this is a folder; give a file's name")
    if not path.parent.is_dir():
        raise ValueError(f"{path}: the folder {path.parent} does not exist")


def _note_look_alikes(path: Path, x: SparseTensor) -> None:
    """Labels stay as typed, but two spellings of one name would split its rows unnoticed."""
    for name, labels in zip(mode_names(x), x.labels or [], strict=True):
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
    if extension(args.file) in TEXT_EXTENSIONS + BINARY_EXTENSIONS:
        if args.modes or args.value:
            raise ValueError(f"{args.file}: --modes and --value are for tables, not tensor files")
        x = read(
            args.file,
            args.index_base,
            duplicates=args.duplicates,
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

        options = arguments.build_options(args.duplicates, args.traversal, None, args.threads)
        x, dropped, rows = read_table(args.file, args.modes.split(","), args.value, options)
        _note_look_alikes(args.file, x)
        facts["dropped_rows"] = dropped
        if dropped:
            note(f"{args.file}: {describe_dropped(dropped, rows)}")
    if args.verbose:
        note(f"read {describe(x)} in {time.perf_counter() - started:.3f} s")
    return x, {"shape": list(x.shape), "nnz": x.nnz, **facts}

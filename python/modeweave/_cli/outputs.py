"""Checks on a command's outputs, made before its work and not after."""

import os
from collections.abc import Iterable, Mapping
from itertools import combinations
from pathlib import Path

from .._common.paths import exported_files, is_same_file, shown_name

EXPORT_SUFFIXES = {"--export-csv": ".csv", "--export-splatt": ".mat"}


def is_stdout(path: Path | None) -> bool:
    try:
        is_same = path is not None and os.path.samestat(path.stat(), os.fstat(1))
        return is_same and path != Path(os.devnull)
    except OSError:
        return False


def _written_files(flag: str, path: Path) -> list[Path]:
    if flag in EXPORT_SUFFIXES:
        if path.exists() and not path.is_dir():
            raise ValueError(f"{path}: this is a file; give a folder's name")
        return exported_files(path, EXPORT_SUFFIXES[flag])
    if path.is_dir():
        raise ValueError(f"{path}: this is a folder; give a file's name")
    if not path.parent.is_dir():
        raise ValueError(f"{path}: the folder {path.parent} does not exist")
    return [path]


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Path | None]) -> None:
    """Each of `outputs`, by its flag, can be written, and harms no input and no other output."""
    written = [
        (flag, file)
        for flag, path in outputs.items()
        if path
        for file in _written_files(flag, path)
    ]
    for source in filter(None, inputs):
        for flag, file in written:
            if is_same_file(file, source):
                raise ValueError(f"{file}: {flag} would overwrite the input, {shown_name(source)}")
            if source.is_dir() and Path(os.path.realpath(file)).is_relative_to(source.resolve()):
                raise ValueError(f"{file}: {flag} would write among the input's files, in {source}")
    for (flag, file), (other_flag, other) in combinations(written, 2):
        if is_same_file(file, other):
            raise ValueError(f"{flag} and {other_flag} name the same file")

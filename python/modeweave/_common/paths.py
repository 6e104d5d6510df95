"""Reading and writing files so that errors name them and a failure loses nothing."""

import fcntl
import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from .. import _core
from .notes import notify

STDIN = Path("-")


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def extension(path: Path) -> str:
    """In lower case, and without any .gz."""
    return (path.with_suffix("") if is_gzipped(path) else path).suffix.lower()


def shown_name(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def open_bytes(path: Path) -> BinaryIO:
    if path == STDIN:
        return os.fdopen(0, "rb", closefd=False)
    return cast(BinaryIO, gzip.open(path)) if is_gzipped(path) else path.open("rb")


def is_same_file(a: Path, b: Path) -> bool:
    """Under any names or links, and whether or not it exists yet."""
    a, b = (Path("/dev/stdin") if path == STDIN else path for path in (a, b))
    if a.exists() and b.exists():
        return a.is_file() and a.samefile(b)
    return os.path.realpath(a) == os.path.realpath(b)


def exported_files(folder: Path, suffix: str) -> list[Path]:
    """All that exporting a model may write or remove: ".csv" or, for SPLATT, ".mat" files."""
    others = ["weights", "core"] if suffix == ".csv" else ["lambda"]
    return [folder / f"{name}{suffix}" for name in (*others, *(f"mode{n}" for n in range(1, 9)))]


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Puts the file's name in front of what is wrong with its contents."""
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path}: the file is truncated or corrupt: {error}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    except MemoryError as error:
        raise MemoryError(f"{path}: {str(error) or 'out of memory'}") from None


@contextmanager
def decoding(kind: str, extra: str | None = None) -> Iterator[None]:
    """For other libraries' readers, which raise almost any exception on a damaged file."""
    try:
        yield
    except MemoryError:
        raise
    except ModuleNotFoundError as error:
        package = f"'modeweave[{extra}]'" if extra else error.name
        raise ValueError(f"reading it needs {error.name}: pip install {package}") from None
    except Exception as error:
        raise ValueError(f"this is not {kind}, or it is damaged ({error})") from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A temporary file that becomes `path` if the block succeeds. A pipe is written directly."""
    try:
        with closing(_core.AtomicFile(path)) as output:
            with os.fdopen(output.descriptor, "wb", closefd=False) as file:
                yield file
            output.commit()
    except OSError as error:
        if error.filename:  # The block may read other files.
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


@contextmanager
def taking_turns(path: Path | None) -> Iterator[None]:
    """For a block that replaces a file. Other processes' such blocks wait until it ends."""
    while path and path.is_file():
        # NFS locks only a file that is open for writing.
        with path.open("r+b" if os.access(path, os.W_OK) else "rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                notify(f"{path}: waiting for another run that is writing it")
                fcntl.flock(file, fcntl.LOCK_EX)
            # The run before may have renamed its result over the file that is locked here.
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                yield
                return
    yield

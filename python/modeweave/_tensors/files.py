import gzip
from collections.abc import Callable, Iterable
from pathlib import Path

from .. import _core
from .._common import arguments
from .._common.arguments import PathLike
from .._common.notes import notify
from .._common.paths import STDIN, extension, is_gzipped, naming, open_bytes, replacing, shown_name
from .labels import decode, encode
from .tensor import DenseTensor, SparseTensor, as_sparse, engine_tensor
from .toolbox_text import read_dense_text, toolbox_kind

TEXT_EXTENSIONS = (".tns", ".sptensor", ".mtx")
BINARY_EXTENSIONS = (".bin", ".bitif")
CHUNK_BYTES = 8 << 20


def is_text(path: Path) -> bool:
    """Whether a tensor file is text. Refuses a name that is no tensor file's."""
    if extension(path) not in TEXT_EXTENSIONS and path.suffix.lower() not in BINARY_EXTENSIONS:
        raise ValueError(f"{path}: a tensor file's name must end in .tns, .tns.gz, .bin or .bitif")
    return extension(path) in TEXT_EXTENSIONS


def check_output_name(path: Path) -> None:
    if is_text(path) and extension(path) == ".mtx":
        raise ValueError(f"{path}: MatrixMarket is only read; write .tns, .bin or .bitif")


def notes_on(path: Path) -> Callable[[str], None]:
    return lambda note: notify(f"{shown_name(path)}: {note}")


def _feed(parser: _core.TnsParser, path: Path, chunk_bytes: int) -> None:
    with open_bytes(path) as file:
        while chunk := file.read(chunk_bytes):
            parser.feed(chunk)


def convert_on_disk(
    source: Path, target: Path, budget: int, index_base: int | None, options: _core.BuildOptions
) -> tuple[list[int], int]:
    """A .tns file as a .bitif file, within `budget` bytes. Returns the shape and the nonzeros."""
    parser = _core.TnsParser(index_base, options, source, target)
    with naming(shown_name(source)):
        _feed(parser, source, min(CHUNK_BYTES, budget // 32))
        written = parser.write_bitif(target, budget, options)
    parser.report(notes_on(source))
    return written


def read(
    path: PathLike,
    index_base: int | None = None,
    *,
    duplicates: str = "sum",
    traversal: str = "auto",
    mode_order: Iterable[int] | None = None,
    threads: int | None = None,
    mmap: bool = True,
) -> SparseTensor:
    """Reads a .tns, .tns.gz, MatrixMarket .mtx, SPLATT .bin or .bitif file.

    A .tns file's indices start at `index_base`: by default 1, or 0 if a zero appears. A .bitif
    file is mapped, not copied, so no other program may write into it while the tensor is in use.
    `mmap=False` reads it into memory. The rest is as in `SparseTensor`.

    >>> _ = Path("x.tns").write_text("1 1 1 2.5\\n3 2 1 4\\n")
    >>> read("x.tns").shape
    (3, 2, 1)
    """
    path = Path(path)
    options = arguments.build_options(duplicates, traversal, mode_order, threads)
    base = None if index_base is None else arguments.integer("index_base", index_base, 0, 1)
    if toolbox_kind(path):
        dense = DenseTensor(read_dense_text(path))
        with naming(path):
            return as_sparse(dense, "zero", threads)
    if path == STDIN or is_text(path):
        parser = _core.TnsParser(base, options, path, None)
        with naming(shown_name(path)):
            _feed(parser, path, CHUNK_BYTES)
            tensor = parser.to_tensor()
        parser.report(notes_on(path))
        return SparseTensor._wrap(tensor, None)
    tensor = _core.read(path, options, bool(mmap))
    with naming(path):
        return SparseTensor._wrap(tensor, decode(_core.stored_labels(tensor), tensor.shape))


def write(x: SparseTensor, path: PathLike) -> None:
    """Writes a .tns, .tns.gz, SPLATT .bin or .bitif file. Only .bitif keeps labels and dtype.

    If it fails, an earlier file at `path` is left as it was.

    >>> write(SparseTensor([[0, 1]], [2.5]), "x.tns")
    >>> Path("x.tns").read_text().split()
    ['1', '2', '2.5']
    """
    tensor, path = engine_tensor(x), Path(path)
    check_output_name(path)
    if is_gzipped(path):
        with replacing(path) as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as compressed:
            _core.stream_tns(tensor, compressed.write)
    else:
        _core.write(tensor, path, encode(x._labelling))

"""Work that the processes of an mpi4py communicator share."""

import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from .. import _core
from .._common import arguments
from .._common.notes import notify
from .._common.paths import is_gzipped, naming, open_bytes
from .files import CHUNK_BYTES, is_text, notes_on
from .labels import Labelling, decode, fingerprint
from .opening import TensorLike, is_array_file, opened
from .tensor import DenseTensor, SparseTensor, as_sparse


@contextmanager
def failing_as_one(comm: Any) -> Iterator[None]:
    """If the block raises on any process, it raises on all, so that none waits for another."""
    if comm is None:
        yield
        return
    try:
        yield
    except BaseException as error:
        known = isinstance(error, KeyboardInterrupt | MemoryError | OSError | ValueError)
        comm.allgather(error if known else RuntimeError(str(error)))
        raise
    for other in comm.allgather(None):
        if other is not None:
            raise other


def thread_shard(comm: Any, threads: int | None) -> int:
    """By default, this process's cores over the number of processes that may use them."""
    if not hasattr(comm, "Alltoallv"):
        raise ValueError(f"comm must be an mpi4py communicator, not {type(comm).__name__}")
    host, cores = socket.gethostname(), os.sched_getaffinity(0)
    sharers = sum(h == host and not cores.isdisjoint(c) for h, c in comm.allgather((host, cores)))
    return (
        max(1, min(len(cores) // sharers, _core.default_threads())) if threads is None else threads
    )


class Shard(SparseTensor):
    """One process's part of the nonzeros, in the whole shape."""

    comm: Any
    sent: int | None = None
    """The bytes of ghost rows that this process exchanged, in the last CP fit."""
    is_of_array = False

    def __init__(self, comm: Any, tensor: _core.Tensor, labelling: Labelling | None):
        self.comm, self._tensor, self._labelling = comm, tensor, labelling


def read_shard(
    comm: Any, path: Path, index_base: int | None, options: _core.BuildOptions, mmap: bool = True
) -> Shard:
    with failing_as_one(comm):
        is_packed = is_text(path) and is_gzipped(path)
    if len(set(comm.allgather(is_packed))) > 1:
        raise ValueError(f"{path}: the processes were given different files")
    with ExitStack() as stack:
        source: Any = path
        if is_packed:
            _core.require_same_file(comm, path)
            with failing_as_one(comm):
                source = path, partial(stack.enter_context(open_bytes(path)).read, CHUNK_BYTES // 8)
            stack.enter_context(naming(path))
        tensor = _core.shard(comm, source, index_base, options, mmap, notes_on(path))
    with naming(path):
        return Shard(comm, tensor, decode(_core.stored_labels(tensor), tensor.shape))


def as_shard(
    comm: Any, x: TensorLike, threads: int, missing: str = "zero", keep_zeros: bool = False
) -> Shard:
    if isinstance(x, Shard):
        meaning = x._labelling and x._labelling.meaning
        if missing == "unknown" and meaning and meaning.rows_by_cell is not None:
            raise ValueError(
                "the file's cells are sums of repeated readings; convert the table again, "
                "with --duplicates mean or --duplicates sum"
            )
        return x
    with failing_as_one(comm):
        is_path = isinstance(x, str | os.PathLike) and not is_array_file(Path(x))
        options = arguments.build_options("sum", "auto", None, threads)
        whole = None if is_path else opened(x, missing, threads)
        x = x if whole is None else as_sparse(whole, missing, threads, keep_zeros)
    labels = fingerprint(x._labelling) if isinstance(x, SparseTensor) else None
    if len(set(comm.allgather(labels))) > 1:
        raise ValueError("the processes must all give a path, or all tensors with the same labels")
    if isinstance(x, SparseTensor):
        shard = Shard(comm, _core.shard(comm, x._tensor, None, options, True, notify), x._labelling)
        shard.is_of_array = isinstance(whole, DenseTensor)
        return shard
    shard = read_shard(comm, Path(x), None, options)  # type: ignore[arg-type]
    return as_shard(comm, shard, threads, missing)

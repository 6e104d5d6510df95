"""Work that the processes of an mpi4py communicator share."""

import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from . import _arguments as arguments
from . import _core, _labels
from ._files import CHUNK_BYTES, is_text, notes_on
from ._notes import notify
from ._paths import is_gzipped, naming, open_bytes
from ._tensor import SparseTensor


@contextmanager
def together(comm: Any) -> Iterator[None]:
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


def thread_share(comm: Any, threads: int | None) -> int:
    """By default, this process's cores over the number of processes that may use them."""
    if not hasattr(comm, "Alltoallv"):
        raise ValueError(f"comm must be an mpi4py communicator, not {type(comm).__name__}")
    host, cores = socket.gethostname(), os.sched_getaffinity(0)
    sharers = sum(h == host and not cores.isdisjoint(c) for h, c in comm.allgather((host, cores)))
    return (
        max(1, min(len(cores) // sharers, _core.default_threads())) if threads is None else threads
    )


class Share(SparseTensor):
    """One process's part of the nonzeros, in the whole shape."""

    comm: Any
    sent = 0
    """The bytes of rows that this process borrowed and gave back, in the last fit."""

    def __init__(self, comm: Any, tensor: _core.Tensor, labelling: _labels.Labelling | None):
        self.comm, self._tensor, self._labelling = comm, tensor, labelling

    def fit(self, precision: np.dtype[Any], *rest: Any) -> "_core._Fit":
        run = _core.cp_of_share_float32 if precision == np.float32 else _core.cp_of_share_float64
        result, self.sent = run(self.comm, self._tensor, *rest)
        return result


def read_share(
    comm: Any, path: Path, index_base: int | None, options: _core.BuildOptions, mmap: bool = True
) -> Share:
    with together(comm):
        is_packed = is_text(path) and is_gzipped(path)
    if len(set(comm.allgather(is_packed))) > 1:
        raise ValueError(f"{path}: the processes were given different files")
    with ExitStack() as stack:
        source: Any = path
        if is_packed:
            _core.require_same_file(comm, path)
            with together(comm):
                source = partial(stack.enter_context(open_bytes(path)).read, CHUNK_BYTES // 8)
            stack.enter_context(naming(path))
        tensor = _core.share(comm, source, index_base, options, mmap, notes_on(path))
    with naming(path):
        return Share(comm, tensor, _labels.decode(_core.stored_labels(tensor), tensor.shape))


def as_share(comm: Any, x: object, threads: int) -> Share:
    if isinstance(x, Share):
        return x
    is_path = isinstance(x, str | os.PathLike)
    with together(comm):
        options = arguments.build_options("sum", "auto", None, threads)
        if not is_path and not isinstance(x, SparseTensor):
            raise ValueError("with comm, x must be a SparseTensor or a tensor file's path")
    labels = _labels.fingerprint(x._labelling) if isinstance(x, SparseTensor) else None
    if len(set(comm.allgather(labels))) > 1:
        raise ValueError("the processes must all give a path, or all tensors with the same labels")
    if isinstance(x, SparseTensor):
        return Share(comm, _core.share(comm, x._tensor, None, options, True, notify), x._labelling)
    return read_share(comm, Path(x), None, options)  # type: ignore[arg-type]

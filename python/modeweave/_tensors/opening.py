"""Whatever a caller gives as x."""

import os
from pathlib import Path
from typing import TypeAlias

from numpy.typing import ArrayLike

from .._common.arguments import PathLike
from .array_files import EXTENSIONS, read_variable
from .dense_text import is_dense_text, read_dense_text
from .files import read
from .foreign import from_foreign
from .tensor import DenseTensor, SparseTensor, Tensor

TensorLike: TypeAlias = SparseTensor | DenseTensor | ArrayLike | PathLike


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in EXTENSIONS or is_dense_text(path)


def read_array_file(path: Path, variable: str | None, missing: str) -> Tensor:
    if is_dense_text(path):
        return DenseTensor(read_dense_text(path))
    return read_variable(path, variable, missing)


def opened(x: TensorLike, missing: str, threads: int | None) -> Tensor:
    if not isinstance(x, str | os.PathLike):
        return from_foreign(x, missing)
    path = Path(x)
    return (
        read_array_file(path, None, missing) if is_array_file(path) else read(path, threads=threads)
    )

"""A command's dense input and outputs, which are array files, NetCDF, HDF5 or pictures."""

from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from .._common.arguments import Array
from .._common.paths import is_same_file
from .._tensors import netcdf
from .._tensors.array_files import array_format, check_fits, write_arrays
from .._tensors.images import IMAGES
from .._tensors.opening import read_array
from .outputs import check_outputs
from .videos import (
    VIDEOS,
    Pictures,
    check_picture_output,
    holds_pictures,
    read_pictures,
    write_pictures,
)


class DenseInput:
    def __init__(self, path: Path, args: Namespace, ndims: Sequence[int]) -> None:
        self.pictures: Pictures | None = None
        self.variable: netcdf.Variable | None = None
        if holds_pictures(path):
            self.pictures = read_pictures(path, args)
            self.cells = self.pictures.cells
        elif given := [flag for flag in ("frames", "size", "grey", "mask") if getattr(args, flag)]:
            raise ValueError(f"{path}: --{given[0]} is for videos and images")
        elif path.suffix.lower() in netcdf.EXTENSIONS:
            self.variable = netcdf.read_variable(path, args.variable, ndims)
            self.cells = self.variable.array.data
        else:
            self.cells = read_array(path, args.variable, ndims)

    def _is_pictures(self, path: Path) -> bool:
        return path.suffix.lower() in VIDEOS + IMAGES or self._is_folder(path)

    def _is_folder(self, path: Path) -> bool:
        return self.pictures is not None and not path.suffix

    def check_outputs(
        self, outputs: Mapping[str, Path | None], inputs: Iterable[Path | None], itemsize: int
    ) -> None:
        folders = {flag: p for flag, p in outputs.items() if p and self._is_folder(p)}
        sources = list(filter(None, inputs))
        check_outputs({flag: p for flag, p in outputs.items() if flag not in folders}, sources)
        for flag, folder in folders.items():
            others = [*sources, *(path for other, path in folders.items() if other != flag)]
            if any(folder.resolve() == p.resolve() or is_same_file(folder, p) for p in others):
                raise ValueError(f"{folder}: {flag} would overwrite the input or another output")
            if folder.is_file() or not folder.parent.is_dir():
                raise ValueError(f"{folder}: a folder cannot be made here")
        for path in filter(None, outputs.values()):
            if self._is_pictures(path):
                check_picture_output(path, self.pictures)
            else:
                array_format(path)
                check_fits(path, self.cells.size * itemsize)

    def write(self, path: Path, arrays: dict[str, Array]) -> None:
        """Pictures get the first array. If they have no sign, a sparse part is drawn by size."""
        if self.pictures and self._is_pictures(path):
            name, cells = next(iter(arrays.items()))
            by_size = name == "sparse" and self.pictures.depth.kind == "u"
            write_pictures(path, np.abs(cells) if by_size else cells, self.pictures)
        else:
            write_arrays(path, arrays)

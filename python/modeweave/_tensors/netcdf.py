"""A variable of a NetCDF or HDF5 file, and a copy of that file with the variable's gaps filled."""

import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np

from .._common.arguments import Array
from .._common.notes import notify
from .._common.paths import decoding, naming, replacing
from .variables import chosen_name

NETCDF, HDF5 = (".nc", ".nc4", ".cdf"), (".h5", ".hdf5")
EXTENSIONS = NETCDF + HDF5


@dataclass(frozen=True)
class Variable:
    path: Path
    name: str
    """With its groups, as in ocean/sst."""
    array: Any
    """An xarray.DataArray, unpacked, with NaN at the gaps."""


def _is_netcdf(path: Path) -> bool:
    return path.suffix.lower() in NETCDF


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    with decoding("a NetCDF file" if _is_netcdf(path) else "an HDF5 file", extra="netcdf"):
        yield


def _decoded(raw: Any) -> Any:
    """A count of months or years has no one meaning as a date, so it stays a number."""
    import xarray

    units = [str(x.attrs.get("units", "")).lower() for x in raw.variables.values()]
    has_dates = not any(unit.startswith(("month", "year")) and "since" in unit for unit in units)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They speak of xarray's own options.
        return xarray.decode_cf(
            raw, decode_times=has_dates, decode_timedelta=False, decode_coords="all"
        )


def read_variable(path: Path, variable: str | None, ndims: Sequence[int]) -> Variable:
    path.open("rb").close()  # So that a missing file is reported as one.
    with naming(path), ExitStack() as opened:
        with _reading(path):
            import xarray

            if _is_netcdf(path):
                import netCDF4

                how = {"engine": "netcdf4"}
            else:
                import h5netcdf  # noqa: F401

                how = {"engine": "h5netcdf", "phony_dims": "sort"}
            groups = xarray.open_groups(path.resolve(), decode_cf=False, **how)
            found = {
                f"{group}/{name}".lstrip("/"): x
                for group, raw in groups.items()
                for name, x in _decoded(opened.enter_context(closing(raw))).data_vars.items()
            }
        name = chosen_name(found, variable and variable.lstrip("/"), ndims)
        with _reading(path):
            array = found[name].load()
            if _is_netcdf(path):
                # xarray would take the default fill value, and what is out of range, for data.
                with netCDF4.Dataset(path.resolve()) as file:
                    gaps = np.ma.getmaskarray(file[name][...])
                array = array.where(~gaps) if gaps.any() else array
    return Variable(path, name, array)


def check_output(path: Path, like: Variable | None) -> None:
    if like is None or _is_netcdf(path) != _is_netcdf(like.path):
        raise ValueError(f"{path}: this kind is written only by fill, from a file of the same kind")


def _packed(values: Array, known: Array, attributes: dict[str, Any], path: Path) -> Array:
    """In the type of the `known` cells as they are stored. None may read back as a gap."""
    values = (values - attributes.get("add_offset", 0)) / attributes.get("scale_factor", 1)
    is_whole = known.dtype.kind != "f"
    limits = np.iinfo(known.dtype) if is_whole else np.finfo(known.dtype)
    low, high = attributes.get("valid_range", (limits.min, limits.max))
    low, high = attributes.get("valid_min", low), attributes.get("valid_max", high)
    marks = [attributes[name] for name in ("_FillValue", "missing_value") if name in attributes]
    marks = [float(mark) for listed in marks for mark in np.ravel(listed)] * is_whole
    low = max([low, *(mark + 1 for mark in marks if mark < known.min())])
    high = min([high, *(mark - 1 for mark in marks if mark > known.max())])
    whole = np.round(values) if is_whole else values
    if clipped := int(np.count_nonzero((whole < low) | (whole > high))):
        notify(f"{path}: {clipped:,} filled values were cut to the range that the variable allows")
    for mark in marks:
        whole = np.where(whole == mark, np.where(values < mark, mark - 1, mark + 1), whole)
    return np.asarray(np.clip(whole, low, high), known.dtype)


def _fill_in_place(
    stored: Any, attributes: dict[str, Any], gaps: Array, filled: Array, path: Path
) -> None:
    raw = np.asarray(stored[...])
    is_unsigned = str(attributes.get("_Unsigned")).lower() == "true"
    cells = raw.view(raw.dtype.str.replace("i", "u")) if is_unsigned else raw
    if is_unsigned:
        attributes = {
            name: np.asarray(x).view(cells.dtype) if np.asarray(x).dtype == raw.dtype else x
            for name, x in attributes.items()
        }
    changed = gaps & ~np.isnan(filled)
    cells[changed] = _packed(filled[changed], cells[~gaps], attributes, path)
    stored[...] = raw


def write_filled(path: Path, filled: Array, like: Variable) -> None:
    """Only the gaps change, so every attribute, group and other variable stays as it was."""
    gaps = np.isnan(like.array.data)
    with NamedTemporaryFile(suffix=path.suffix) as copy:
        shutil.copyfile(like.path, copy.name)
        if _is_netcdf(path):
            import netCDF4

            with netCDF4.Dataset(copy.name, "r+") as file:
                (stored := file[like.name]).set_auto_maskandscale(False)
                usual = {"_FillValue": netCDF4.default_fillvals[stored.dtype.str[1:]]}
                _fill_in_place(stored, usual | stored.__dict__, gaps, filled, path)
        else:
            import h5py

            with h5py.File(copy.name, "r+") as file:
                _fill_in_place(file[like.name], dict(file[like.name].attrs), gaps, filled, path)
        with replacing(path) as output:
            shutil.copyfileobj(copy, output)

"""The command that fills the gaps of an array, or the absent rows of a long table."""

import math
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .._common.arguments import Array
from .._common.paths import extension, naming
from .._models.fill import FillInfo, fill_cells
from .._tensors import netcdf
from .._tensors.array_files import EXTENSIONS, check_fits, write_arrays
from .._tensors.files import BINARY_EXTENSIONS, TEXT_EXTENSIONS, check_output_name, write
from .._tensors.foreign import from_foreign
from .._tensors.labels import CYCLES, Labelling, mode_names
from .._tensors.opening import is_array_file
from .._tensors.tensor import DenseTensor, SparseTensor, Tensor, as_sparse
from . import videos
from .array_axes import labelled
from .dense_io import DenseInput
from .fit_options import add_device
from .inputs import input_name, names_modes, read_sparse_input, tensor_file
from .outputs import check_outputs
from .text import Outcome, columns, note

MOST_CELLS = 10**8


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--out", type=Path, required=True, metavar="FILE", help="an array file, or the input's kind"
    )
    add("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    add("--keep-gaps", metavar="MODE", help="leave cells that are never known along this mode")
    add_device(parser)
    videos.add_options(parser)


def _with_gaps(x: SparseTensor) -> DenseTensor:
    if (size := math.prod(x.shape)) > MOST_CELLS:
        raise ValueError(
            f"its labels make {size:,} cells, and the limit is {MOST_CELLS:,}; "
            "use cp with --missing unknown, and then predict"
        )
    coords, values = x.to_coo()
    dense = np.full(x.shape, np.nan, values.dtype)
    dense[tuple(coords.T)] = values
    return DenseTensor(dense, x._labelling)


def _column_names(labelling: Labelling | None, order: int) -> list[str]:
    """An hour of the day is no time, so it does not go under the name of the column of times."""
    names = [m.name if m.bins in CYCLES else m.column for m in labelling.modes] if labelling else []
    return names if len(set(names)) == order else mode_names(labelling, order)


def _write_table(path: Path, x: DenseTensor, gaps: Array) -> None:
    """It is wide if the input was."""
    import pandas as pd

    from .._tables.export import with_zones, writing_table

    labelling, names = x._labelling, _column_names(x._labelling, len(x.shape))
    labels = [m.labels for m in labelling.modes] if labelling else list(map(np.arange, x.shape))

    def rows(places: list[int]) -> pd.DataFrame:
        keys = pd.MultiIndex.from_product(
            [labels[p] for p in places], names=[names[p] for p in places]
        )
        return with_zones(keys.to_frame(index=False), labelling)

    if labelling and labelling.dialect.wide in names:
        wide = names.index(labelling.dialect.wide)
        cells = np.moveaxis(x.cells, wide, -1).reshape(-1, x.shape[wide])
        values = pd.DataFrame(cells, columns=rows([wide])[names[wide]].astype(str))
        table = pd.concat([rows([p for p in range(len(names)) if p != wide]), values], axis=1)
    else:
        table = rows(list(range(len(names))))
        table[(labelling and labelling.value_column) or "value"] = x.cells.ravel()
        table["was filled" if "filled" in table else "filled"] = gaps.ravel()
    with writing_table(path) as write_rows:
        write_rows(table)


def _is_tensor_name(path: Path) -> bool:
    return extension(path) in TEXT_EXTENSIONS + BINARY_EXTENSIONS


def _read_dense(args: Namespace) -> tuple[Tensor, DenseInput]:
    if len(args.files) > 1:
        raise ValueError(f"{args.files[0]}: give an array file, a video or a folder alone")
    tensor_file(args, False)  # Which refuses the flags of tables.
    source = DenseInput(args.files[0], args, range(2, 9))
    if args.out.suffix.lower() in netcdf.EXTENSIONS:
        netcdf.check_output(args.out, source.variable)
    if args.out.suffix.lower() in netcdf.EXTENSIONS or _is_tensor_name(args.out):
        check_outputs({"--out": args.out}, [*args.files, args.mask])
    else:
        source.check_outputs({"--out": args.out}, [*args.files, args.mask], 8)
    with naming(args.files[0]):
        x = from_foreign(source.variable.array if source.variable else source.cells, "unknown")
        return labelled(x, args.modes) if args.modes else x, source


def _read_sparse(args: Namespace) -> DenseTensor:
    if names_modes(args) and not (args.value or args.wide):
        raise ValueError("name the column to fill with --value")
    check_outputs({"--out": args.out}, args.files)
    if not (_is_tensor_name(args.out) or args.out.suffix.lower() in EXTENSIONS):
        from .._tables.export import check_table_name

        check_table_name(args.out)
    args.missing = "unknown"  # So repeated cells are averaged.
    x = read_sparse_input(args, keeps_labels=True)[0]
    with naming(input_name(args)):
        return _with_gaps(x)


def _write(args: Namespace, x: DenseTensor, gaps: Array, source: DenseInput | None) -> None:
    suffix = args.out.suffix.lower()
    if _is_tensor_name(args.out):
        write(as_sparse(x, "unknown", args.threads), args.out)
    elif source and source.variable and suffix in netcdf.EXTENSIONS:
        netcdf.write_filled(args.out, x.cells, source.variable)
    elif source:
        source.write(args.out, {"filled": x.cells})
    elif suffix in EXTENSIONS:
        check_fits(args.out, x.cells.nbytes)
        write_arrays(args.out, {"filled": x.cells})
    else:
        _write_table(args.out, x, gaps)


def _summary(info: FillInfo, gaps: Array, seconds: float) -> Outcome:
    def known(error: float) -> float | None:
        return None if math.isnan(error) else error

    facts: dict[str, Any] = {"shape": list(gaps.shape), "missing": int(gaps.sum())}
    facts |= {"method": info.method, "expected_rmse": known(info.expected_rmse)}
    low, high = info.rmse_interval
    facts["rmse_interval"] = [known(low), known(high)]
    facts |= {"weights": info.weights, "errors": {n: known(e) for n, e in info.errors.items()}}
    rows = [[n, f"{e:.4g}", f"{info.weights.get(n, 0):.0%}"] for n, e in info.errors.items()]
    return facts | {"seconds": seconds}, [
        f"Filled {facts['missing']:,} of {gaps.size:,} cells in {seconds:.2f} s. "
        f"Expect an RMSE of {info.expected_rmse:.4g}, or from {low:.3g} to {high:.3g}.",
        "",
        *columns([["Method", "RMSE on hidden cells", "Share"], *rows]),
    ]


def run(args: Namespace) -> Outcome:
    first = args.files[0]
    if _is_tensor_name(args.out):
        check_output_name(args.out)
    is_dense = not args.format and (is_array_file(first) or videos.holds_pictures(first))
    x, source = _read_dense(args) if is_dense else (_read_sparse(args), None)
    assert isinstance(x, DenseTensor)
    started = time.perf_counter()
    with naming(input_name(args)):
        filled, info = fill_cells(x, args.keep_gaps, args.seed, True, args.threads, args.device)
    if not (gaps := np.isnan(x.cells)).any():
        note(f"{input_name(args)}: no cell is missing; mark missing cells with NaN or --mask")
    gaps &= ~(kept := np.isnan(filled))
    facts, lines = _summary(info, gaps, time.perf_counter() - started)
    if args.keep_gaps:
        facts["kept_gaps"] = int(kept.sum())
        lines.insert(1, f"Left {kept.sum():,} cells that are never known along {args.keep_gaps}.")
    _write(args, DenseTensor(filled, x._labelling), gaps, source)
    return facts, [*lines, "", f"Wrote {args.out}"]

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
from .._tensors.array_files import EXTENSIONS, write_arrays
from .._tensors.labels import mode_names
from .._tensors.tensor import SparseTensor
from . import videos
from .dense_io import DenseInput
from .fit_options import add_device
from .inputs import input_name, read_sparse_input
from .outputs import check_outputs
from .text import Outcome, columns, note

MOST_CELLS = 10**8


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--out", type=Path, required=True, metavar="FILE", help="an array file, or the input's kind"
    )
    add("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    add_device(parser)
    videos.add_options(parser)


def _with_gaps(x: SparseTensor) -> Array:
    if (size := math.prod(x.shape)) > MOST_CELLS:
        raise ValueError(
            f"its labels make {size:,} cells, and the limit is {MOST_CELLS:,}; "
            "use cp with --missing unknown, and then predict"
        )
    coords, values = x.to_coo()
    dense = np.full(x.shape, np.nan, values.dtype)
    dense[tuple(coords.T)] = values
    return dense


def _write_long_table(path: Path, x: SparseTensor | None, filled: Array, gaps: Array) -> None:
    import pandas as pd

    from .._tables.export import writing_table

    labelling = x._labelling if x else None
    labels = (x and x.labels) or [np.arange(size) for size in filled.shape]
    names = (
        [mode.column for mode in labelling.modes] if labelling else mode_names(None, len(labels))
    )
    if len(set(names)) < len(names):
        names = mode_names(labelling, len(labels))
    value = (labelling and labelling.value_column) or "value"
    table = pd.MultiIndex.from_product(labels, names=names).to_frame(index=False)
    table[value] = filled.ravel()
    table["was filled" if "filled" in table else "filled"] = gaps.ravel()
    with writing_table(path) as write:
        write(table)


def _summary(info: FillInfo, gaps: Array, seconds: float) -> Outcome:
    def known(error: float) -> float | None:
        return None if math.isnan(error) else error

    facts: dict[str, Any] = {"shape": list(gaps.shape), "missing": int(gaps.sum())}
    facts |= {"method": info.method, "expected_rmse": known(info.expected_rmse)}
    facts |= {"weights": info.weights, "errors": {n: known(e) for n, e in info.errors.items()}}
    rows = [[n, f"{e:.4g}", f"{info.weights.get(n, 0):.0%}"] for n, e in info.errors.items()]
    return facts | {"seconds": seconds}, [
        f"Filled {facts['missing']:,} of {gaps.size:,} cells in {seconds:.2f} s. "
        f"Expect an RMSE of {info.expected_rmse:.4g}.",
        "",
        *columns([["Method", "RMSE on hidden cells", "Share"], *rows]),
    ]


def run(args: Namespace) -> Outcome:
    x, source, first = None, None, args.files[0]
    if extension(first) in EXTENSIONS or videos.holds_pictures(first):
        if len(args.files) > 1:
            raise ValueError(f"{first}: give an array file, a video or a folder alone")
        source = DenseInput(first, args, (2, 3, 4))
        a = source.cells
        source.check_outputs({"--out": args.out}, [first, args.mask], 8)
    elif args.modes and not args.value:
        raise ValueError("name the column to fill with --value")
    else:
        check_outputs({"--out": args.out}, args.files)
        args.missing = "unknown"  # So repeated cells are averaged.
        x = read_sparse_input(args)[0]
    started = time.perf_counter()
    with naming(input_name(args)):
        a = a if x is None else _with_gaps(x)
        names = mode_names(x._labelling, a.ndim) if x is not None and x._labelling else []
        filled, info = fill_cells(a, names, args.seed, True, args.threads, args.device)
    if not (gaps := np.isnan(a)).any():
        note(f"{input_name(args)}: no cell is missing; mark missing cells with NaN or --mask")
    facts, lines = _summary(info, gaps, time.perf_counter() - started)
    if source:
        source.write(args.out, {"filled": filled})
    elif args.out.suffix.lower() in EXTENSIONS:
        write_arrays(args.out, {"filled": filled})
    else:
        _write_long_table(args.out, x, filled, gaps)
    return facts, [*lines, "", f"Wrote {args.out}"]

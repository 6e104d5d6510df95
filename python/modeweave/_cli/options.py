import argparse
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__, _core
from . import commands, tubal, tubal_options
from .cp import run_cp
from .text import Outcome, note


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        note(f"error: {message} (see '{self.prog} --help')")
        self.exit(2)


def _add_input(parser: argparse.ArgumentParser, name: str = "FILE") -> None:
    add = parser.add_argument
    add(
        "file",
        type=Path,
        metavar=name,
        help=".tns, .tns.gz, .bin or .bitif; with --modes, CSV, TSV or Parquet",
    )
    add("--modes", metavar="A,B,TIME:1h", help="the table's columns that become modes")
    add("--value", metavar="COLUMN", help="the table's column of values (default: count rows)")
    add(
        "--duplicates",
        choices=list(_core.Duplicates.__members__),
        default="sum",
        help="what to do with repeated cells (default: sum)",
    )
    add(
        "--traversal",
        choices=list(_core.Traversal.__members__),
        default="auto",
        help="the stored order (default: auto)",
    )
    add(
        "--index-base",
        type=int,
        choices=[0, 1],
        help="a .tns file's first index (default: 1, unless a 0 appears)",
    )


def _add_cp(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--rank", type=int, required=True, metavar="R", help="the number of components")
    add("--init", type=Path, metavar="MODEL", help="start from a saved model")
    add("--seed", type=int, default=0, metavar="N", help="of the random start (default: 0)")
    add("--max-iters", type=int, default=100, metavar="N", help="(default: 100)")
    add(
        "--tol",
        type=float,
        default=1e-5,
        metavar="X",
        help="stop when the fit changes by less (default: 1e-5)",
    )
    add("--dtype", choices=["float32", "float64"], help="the precision (default: the tensor's)")
    add("--out", type=Path, metavar="MODEL", help="save the model, as .npz")
    add("--export-splatt", type=Path, metavar="DIR", help="write modeN.mat and lambda.mat")
    add("--device", choices=list(_core.Device.__members__), default="cpu", help="(default: cpu)")


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    # Abbreviated flags would stop working as soon as a new flag shared their prefix.
    parser = Parser(prog="modeweave", description="Tensor decomposition.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"modeweave {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str,
        run: Callable[[argparse.Namespace], Outcome],
        summary: str,
        among: Any = subparsers,
    ) -> Parser:
        sub: Parser = among.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        sub.set_defaults(run=run)
        sub.add_argument("--json", action="store_true", help="print one JSON object")
        sub.add_argument("--threads", type=int, metavar="N", help="(default: all cores)")
        sub.add_argument("--verbose", action="store_true", help="log each step to stderr")
        return sub

    _add_input(
        command("info", commands.info, "Show a tensor's shape, and its size in each format.")
    )
    convert = command("convert", commands.convert, "Convert a tensor or table to a tensor file.")
    _add_input(convert, "IN")
    convert.add_argument("out", type=Path, metavar="OUT", help=".tns, .tns.gz, .bin or .bitif")
    cp = command("cp", run_cp, "Fit a CP model, and show its components.")
    _add_input(cp)
    _add_cp(cp)
    summary = "Compress, complete or clean a dense third-order array."
    group = subparsers.add_parser("tubal", help=summary, description=summary, allow_abbrev=False)
    methods = group.add_subparsers(required=True, metavar="METHOD")
    for method, add_own, summary in (
        (tubal.svd, tubal_options.add_svd, "Compress by the t-SVD, to a rank or an error."),
        (tubal.complete, tubal_options.add_complete, "Fill in the cells that are NaN."),
        (tubal.rpca, tubal_options.add_rpca, "Split into a low-rank part and sparse outliers."),
    ):
        sub = command(method.__name__, partial(tubal.run, method), summary, methods)
        tubal_options.add_shared(sub)
        add_own(sub)
    command("devices", commands.devices, "List the devices, and why any is missing.")
    return parser.parse_args(argv)

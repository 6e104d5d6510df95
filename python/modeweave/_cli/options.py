import argparse
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__, _core
from .._models.families import FAMILIES
from . import (
    alerts,
    apply,
    commands,
    daily,
    family_options,
    fill,
    fit_options,
    fits,
    study,
    table_options,
    tubal,
    tubal_options,
)
from .text import Outcome, note


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        note(f"error: {message} (see '{self.prog} --help')")
        self.exit(2)


def _add_input(parser: argparse.ArgumentParser, name: str = "FILE") -> None:
    add = parser.add_argument
    add(
        "files",
        type=Path,
        nargs="+",
        metavar=name,
        help=".tns, .tns.gz, .mtx, .bin, .bitif, .npy, .npz, .mat, .nc, .h5 or .tif; with --modes, "
        "any number of CSV, Parquet, .xlsx or .jsonl tables; - is standard input",
    )
    add(
        "--modes",
        metavar="A,B,TIME:1h",
        help="a table's columns that become modes, or an array's names: sample,nm=250:450",
    )
    add("--value", metavar="COLUMN", help="the table's column of values (default: count rows)")
    add(
        "--duplicates",
        choices=list(_core.Duplicates.__members__),
        help="what to do with repeated cells (default: sum; mean with --missing unknown)",
    )
    add(
        "--traversal",
        choices=list(_core.Traversal.__members__),
        default="auto",
        help="the stored order (default: auto)",
    )
    table_options.add_reading(parser)


def _memory(text: str) -> int:
    size = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)\s*([KMGT]?)I?B?", text.strip().upper())
    total = int(float(size[1]) * 1024 ** " KMGT".index(size[2] or " ")) if size else 0
    if total < 1 << 20:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size of 1M or more, like 256M or 2G")
    return min(total, 1 << 50)


def build_parser() -> Parser:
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
        sub: Parser = among.add_parser(
            name, help=summary, description=summary, allow_abbrev=False, conflict_handler="resolve"
        )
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
    convert.add_argument(
        "--memory", type=_memory, metavar="SIZE", help="sort on the disk, within this much: 256M"
    )
    for family in (own for own in FAMILIES.values() if own.has_command):
        name = family.fit.__name__.replace("_", "-")
        summary = re.split(r"(?<=\.) |\n", family.fit.__doc__ or name)[0]
        _add_input(sub := command(name, partial(fits.run_fit, family), summary))
        family_options.add_family(sub, family)
    _add_input(sub := command("rank", fits.run_rank, "Compare CP ranks, and recommend one."))
    fit_options.add_rank(sub)
    _add_input(
        sub := command(
            "split-half", study.run_split_half, "Compare CP models of two halves of the samples."
        )
    )
    fit_options.add_refits(sub)
    _add_input(
        sub := command("bootstrap", study.run_bootstrap, "Put bands on a CP model's loadings.")
    )
    fit_options.add_refits(sub)
    sub.add_argument("--refits", type=int, default=200, metavar="N", help="(default: 200)")
    sub.add_argument("--level", type=float, default=0.9, metavar="X", help="(default: 0.9)")
    sub.add_argument(
        "--out", type=Path, metavar="FILE", help="save the bands: CSV, .parquet, .jsonl"
    )
    fit_options.add_apply(
        sub := command(
            "diagnostics", study.run_diagnostics, "Give each sample's error and leverage."
        )
    )
    sub.add_argument("--mode", type=fit_options.one_mode, required=True, help="that of the samples")
    score = command("score", apply.run_score, "Find the rows that surprise a model.")
    fit_options.add_apply(score)
    score.add_argument(
        "--window", metavar="1h", help="find bursts: score each cell's count in each window"
    )
    fit_options.add_alerts(command("alerts", alerts.run, "Rank what is odd in new rows of a log."))
    fit_options.add_update(command("update", daily.run_update, "Take new rows into a CP model."))
    fit_options.add_top(command("top", daily.run_top, "List the labels that a model expects most."))
    predict = command("predict", apply.run_predict, "Give a model's value at each row.")
    fit_options.add_apply(predict)
    predict.add_argument(
        "--unseen",
        choices=["nan", "average"],
        help="what a new label gets (default: nan, but for complete)",
    )
    predict.add_argument("--block", type=int, metavar="N", help="of a coupled model, from 0")
    filling = command("fill", fill.run, "Fill the gaps of an array, a table, a video or images.")
    _add_input(filling)
    fill.add_options(filling)
    summary = "Compress, complete or clean a dense array, a video or images."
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
    return parser

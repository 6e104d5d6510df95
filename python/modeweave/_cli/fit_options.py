"""The flags of the commands that fit and apply models."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from .. import _core
from .._common.arguments import MAX_RANK, NUMBERED_CARD
from .._models.constraints import NAMES
from .table_options import add_reading

WHOLE_MODE = ("all", "none")


def _tucker_ranks(text: str) -> int | list[int | None]:
    parts = re.split("[,x]", text.lower())
    if not all(part.strip().isdecimal() or part.strip() in WHOLE_MODE for part in parts):
        raise ArgumentTypeError(
            f"{text!r} is not a list of whole numbers, such as 8,8,8 or 8,all,4"
        )
    ranks = [None if part.strip() in WHOLE_MODE else int(part) for part in parts]
    return ranks if len(ranks) > 1 or ranks[0] is None else ranks[0]


def mode_list(text: str) -> list[int | str]:
    """By number or by name."""
    parts = re.split("[,x]" if re.fullmatch(r"[\d\s,x]*\d\s*", text) else ",", text)
    return [int(part) if part.strip().isdecimal() else part.strip() for part in parts]


def _constraint(text: str) -> tuple[int | str, list[str]]:
    mode, equals, names = text.rpartition("=")
    if not equals or len(mode_list(mode)) != 1:
        raise ArgumentTypeError(f"{text!r} is not one mode and its constraints, as in time=smooth")
    return mode_list(mode)[0], names.split(",")


def _ranks(text: str) -> list[int]:
    if re.fullmatch(r"\s*\d+\s*(?:[,x]\s*\d+\s*)*", text):
        return [int(part) for part in re.split("[,x]", text)]
    bounds = re.fullmatch(r"(\d+)[:-](\d+)(?::([1-9]\d*))?", text.replace(" ", ""))
    if bounds is None:
        raise ArgumentTypeError(f"{text!r} is not a range such as 2:8, or a list such as 2,4,8")
    first, last = int(bounds[1]), int(bounds[2])
    if not 1 <= first <= last <= MAX_RANK:
        raise ArgumentTypeError(f"{text!r} must rise from 1 at least to {MAX_RANK} at most")
    return list(range(first, last + 1, int(bounds[3] or 1)))


class _Devices(list[str]):
    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or bool(NUMBERED_CARD.fullmatch(str(name)))


def add_device(parser: ArgumentParser) -> None:
    devices = _Devices(_core.Device.__members__)
    parser.add_argument(
        "--device", choices=devices, default="cpu", help="or cuda:1 for another card (default: cpu)"
    )


def _add_loop_options(
    parser: ArgumentParser, max_iters: int | None = 100, tol: float = 1e-5
) -> None:
    add, shown = parser.add_argument, "(default: %(default)s)"
    add("--seed", type=int, default=0, metavar="N", help=f"of the random start {shown}")
    add(
        "--max-iters",
        type=int,
        default=max_iters,
        metavar="N",
        help=shown if max_iters else "(default: 200; 2000 for PARAFAC2)",
    )
    add("--tol", type=float, default=tol, metavar="X", help=f"stop at a smaller change {shown}")
    add_device(parser)


def _add_bound_and_gaps(parser: ArgumentParser) -> None:
    add, gaps = parser.add_argument, list(_core.Missing.__members__)
    add("--nonnegative", action="store_true", help="keep all the factors at 0 or more")
    add("--missing", choices=gaps, default="zero", help="what an absent or NaN cell is")


def _add_preparation(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--center", type=one_mode, metavar="MODE", help="centre the values across this mode")
    add("--scale", type=one_mode, metavar="MODE", help="give each of its slices the same size")


def one_mode(text: str) -> int | str:
    return int(text) if text.strip().isdecimal() else text.strip()


def add_refits(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--rank", type=int, required=True, metavar="R", help="the number of components")
    add("--mode", type=one_mode, required=True, metavar="MODE", help="that of the samples")
    _add_kind(parser)
    _add_preparation(parser)
    add("--starts", type=int, metavar="N", help="how many to try (default: up to 8, if cheap)")
    _add_loop_options(parser)


def add_report(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="write one self-contained HTML page"
    )


def _add_kind(parser: ArgumentParser) -> None:
    add, losses = parser.add_argument, list(_core.Loss.__members__)
    uses = "poisson: counts; huber: outliers; bernoulli: 0 or 1; gamma: values above 0"
    add("--loss", choices=losses, default="gaussian", help=uses)
    _add_bound_and_gaps(parser)
    add(
        "--constraint",
        type=_constraint,
        action="append",
        metavar="MODE=A,B",
        help=f"of {', '.join(NAMES)}; repeat it for each mode",
    )
    goals = list(_core.Goal.__members__)
    add("--goal", choices=goals, help="(default: components, for an array or a full table)")
    add("--smoothness", type=float, metavar="X", help="its strength (default: from the data)")
    add("--reg", type=float, metavar="X", help="an L2 penalty (learnt with --missing unknown)")
    add("--l1", type=float, default=0.0, metavar="X", help="an L1 penalty")
    add(
        "--huber-delta",
        type=float,
        metavar="X",
        help="where outliers begin (default: from the noise)",
    )


def _add_running(parser: ArgumentParser) -> None:
    _add_loop_options(parser)
    parser.set_defaults(any_array=True)
    add = parser.add_argument
    add("--dtype", choices=["float32", "float64"], help="the precision (default: the tensor's)")
    add("--checkpoint", type=Path, metavar="FILE", help="save progress there as the fit goes")
    add("--resume", action="store_true", help="continue from --checkpoint, if it exists")


def add_cp(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--rank", type=int, required=True, metavar="R", help="the number of components")
    _add_kind(parser)
    _add_preparation(parser)
    add("--weights", type=Path, metavar="FILE", help="an array of each cell's weight")
    first = parser.add_mutually_exclusive_group().add_argument
    first("--init", type=Path, metavar="MODEL", help="start from a saved model, or ktensor text")
    first("--svd-start", action="store_true", help="start from the leading singular vectors")
    add("--starts", type=int, metavar="N", help="how many to try (default: up to 8, if cheap)")
    add("--frozen", type=mode_list, default=[], metavar="0,2", help="modes that keep --init's")
    _add_running(parser)
    add("--export-splatt", type=Path, metavar="DIR", help="write modeN.mat and lambda.mat")


def add_tucker(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--ranks",
        type=_tucker_ranks,
        required=True,
        metavar="8,8,8",
        help="one a mode, or one for every mode; 'all' leaves a mode whole",
    )
    _add_bound_and_gaps(parser)
    _add_preparation(parser)
    add("--init", type=Path, metavar="MODEL", help="start from a saved model")
    _add_running(parser)


def add_rank(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--ranks", type=_ranks, default="2:20", help="A:B[:STEP], with B, or a list (default: 2:20)"
    )
    add("--seeds", type=int, default=3, metavar="N", help="starts for each rank (default: 3)")
    _add_kind(parser)
    add("--family", choices=["cp", "parafac2"], help="(default: cp)")
    _add_loop_options(parser, None, 1e-6)
    add_report(parser)


def add_apply(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="from --out")
    tables = "tables with the model's columns, or a tensor file; - is standard input"
    add("files", type=Path, nargs="+", metavar="FILE", help=tables)
    add("--out", type=Path, metavar="FILE", help="save the rows and results: CSV, .parquet, .jsonl")
    add_reading(parser)
    add_device(parser)


def add_alerts(parser: ArgumentParser) -> None:
    add_apply(parser)
    parser.add_argument("--window", default="1h", metavar="1h", help="(default: 1h)")
    add_report(parser)


def add_update(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="from --out")
    add("files", type=Path, nargs="+", metavar="FILE", help="tables with the model's columns")
    add("--out", type=Path, required=True, metavar="MODEL", help="the new model; it may be MODEL")
    add("--forget", type=float, default=1.0, metavar="X", help="multiplies the past (default: 1)")
    add_reading(parser)


def add_top(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="from --out")
    add("--mode", required=True, metavar="NAME", help="the mode whose labels are ranked")
    add(
        "--given",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=LABEL",
        help="other modes' labels",
    )
    add("-k", type=int, default=10, metavar="N", help="how many (default: 10)")
    add(
        "--exclude",
        dest="files",
        type=Path,
        nargs="+",
        default=[],
        metavar="FILE",
        help="known cells",
    )
    add("--out", type=Path, metavar="FILE", help="save the list: CSV, .parquet, .jsonl")
    add_reading(parser)

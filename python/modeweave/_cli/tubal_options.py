from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import _core
from . import videos
from .fit_options import add_device


def _number_or_auto(kind: type) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        return "auto" if text.lower() == "auto" else kind(text)

    parse.__name__ = f"{kind.__name__} or 'auto'"  # argparse names it in its error.
    return parse


def add_shared(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help=".npy, .npz or .mat; a video, image or folder")
    add(
        "--out", type=Path, required=True, metavar="FILE", help="an array file, or the input's kind"
    )
    add("--variable", metavar="NAME", help="the array to use, if the file holds several")
    add(
        "--axis",
        type=_number_or_auto(int),
        choices=[-1, 0, 1, 2, 3, "auto"],
        default=-1,
        help="of the tubes (default: -1); auto is for complete",
    )
    add(
        "--transform",
        default="fft",
        metavar="T",
        help="fft (the default), dct or a matrix's file; for complete, also learnt or auto",
    )
    add("--reference", type=Path, metavar="FILE", help="the true array, to report PSNR against")
    add("--reference-variable", metavar="NAME", help="as --variable, for the reference")
    add("--picture", type=Path, metavar="FILE", help="draw a slice before and after, as .png")
    add("--slice", type=int, metavar="N", help="the one to draw (default: the middle one)")
    add_device(parser)
    add("--scheme", choices=list(_core.Scheme.__members__), default="auto", help="on CUDA")
    videos.add_options(parser)


def add_svd(parser: ArgumentParser) -> None:
    target = parser.add_mutually_exclusive_group().add_argument
    target("--rank", type=int, metavar="R", help="the tubal rank to keep (default: all)")
    target("--error", type=float, metavar="X", help="the lowest rank within this relative error")
    parser.add_argument("--exact", action="store_true", help="never use the randomised method")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")


def add_complete(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--max-iters", type=int, default=500, metavar="N", help="(default: 500)")
    add("--tol", type=float, metavar="X", help="the residual to stop at (default: 1e-7)")


def add_rpca(parser: ArgumentParser) -> None:
    add_complete(parser)
    add = parser.add_argument
    add(
        "--sparsity",
        type=_number_or_auto(float),
        default="auto",
        metavar="X",
        help="a larger weight finds fewer outliers (default: auto, from how they clump)",
    )
    add("--sparse-out", type=Path, metavar="FILE", help="save the sparse part on its own")

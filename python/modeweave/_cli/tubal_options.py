from argparse import ArgumentParser
from pathlib import Path

from .. import _core
from .fit_options import add_device


def add_shared(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a third-order array, in .npy, .npz or .mat")
    add("--out", type=Path, required=True, metavar="FILE", help=".npy, .npz or .mat")
    add("--variable", metavar="NAME", help="the array to use, if the file holds several")
    add("--axis", type=int, choices=[-1, 0, 1, 2], default=-1, help="of the tubes (default: -1)")
    add("--transform", default="fft", metavar="T", help="fft (the default), dct or a matrix's file")
    add("--reference", type=Path, metavar="FILE", help="the true array, to report PSNR against")
    add("--reference-variable", metavar="NAME", help="as --variable, for the reference")
    add("--picture", type=Path, metavar="FILE", help="draw a slice before and after, as .png")
    add("--slice", type=int, metavar="N", help="the one to draw (default: the middle one)")
    add_device(parser)
    add("--scheme", choices=list(_core.Scheme.__members__), default="auto", help="on CUDA")


def add_svd(parser: ArgumentParser) -> None:
    target = parser.add_mutually_exclusive_group().add_argument
    target("--rank", type=int, metavar="R", help="the tubal rank to keep (default: all)")
    target("--error", type=float, metavar="X", help="keep the least rank with this relative error")
    parser.add_argument("--exact", action="store_true", help="never use the randomised method")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")


def add_complete(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--max-iters", type=int, default=500, metavar="N", help="(default: 500)")
    add("--tol", type=float, metavar="X", help="the residual to stop at (default: 1e-7)")


def add_rpca(parser: ArgumentParser) -> None:
    add_complete(parser)
    add = parser.add_argument
    add("--sparsity", type=float, metavar="X", help="a larger weight finds fewer outliers")
    add("--sparse-out", type=Path, metavar="FILE", help="save the sparse part on its own")

"""The `tubal` commands."""

import time
import warnings
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import tubal
from .._common import arguments
from .._common.arguments import Array
from .._common.paths import naming
from ..tubal._operands import Options, working_dtype
from .array_files import array_format, check_fits, read_array, write_arrays
from .outputs import check_outputs
from .picture import check_picture_name, draw_slices
from .text import Outcome, note, printable


@dataclass
class Result:
    # The first is the restored tensor.
    arrays: dict[str, Array]
    facts: dict[str, Any]
    summary: str


Method = Callable[[Array, Namespace, Options], Result]


def svd(a: Array, args: Namespace, options: Options) -> Result:
    rank = args.rank
    if rank is None and args.error is None:
        rank = min(np.delete(a.shape, args.axis))
    found = tubal.compress(a, rank, error=args.error, exact=args.exact, seed=args.seed, **options)
    if array_format(args.out) == ".npy":
        note(f"{args.out}: this holds the approximation; a .npz or .mat file also holds u, s and v")
    return Result(
        {"approximation": found.to_array(), "u": found.u, "s": found.s, "v": found.v},
        {"rank": found.rank, "error": found.error, "ratio": found.ratio},
        f"Tubal rank {found.rank}: relative error {found.error:.3g}, "
        f"compression ratio {found.ratio:.3g}",
    )


def _recover(
    call: Callable[..., Any], names: list[str], args: Namespace, **keywords: Any
) -> Result:
    def log(done: int, residual: float) -> None:
        note(f"iteration {done}: residual {residual:.2e}")

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tubal.ConvergenceWarning)
        *arrays, info = call(
            max_iters=args.max_iters,
            tol=args.tol,
            return_info=True,
            progress=log if args.verbose else True,
            **keywords,
        )
    if not info.converged:
        note(f"did not converge in {info.iterations} iterations; raise --max-iters or --tol")
    ending = "converged" if info.converged else "stopped at --max-iters"
    return Result(
        dict(zip(names, arrays, strict=True)),
        asdict(info),
        f"Tubal rank {info.rank}: residual {info.residual:.1e} "
        f"after {info.iterations} iterations ({ending})",
    )


def complete(a: Array, args: Namespace, options: Options) -> Result:
    missing = int(np.isnan(a).sum())
    if missing == 0:
        note(f"{args.file}: no cell is missing; mark missing cells with NaN")
    result = _recover(tubal.complete, ["completed"], args, a=a, **options)
    result.facts["missing"] = missing
    result.summary = f"Filled {missing:,} of {a.size:,} cells. {result.summary}"
    return result


def rpca(a: Array, args: Namespace, options: Options) -> Result:
    names = ["low_rank", "sparse"]
    result = _recover(tubal.robust_pca, names, args, a=a, sparsity=args.sparsity, **options)
    result.facts["outliers"] = outliers = int(np.count_nonzero(result.arrays["sparse"]))
    result.summary = f"{outliers:,} of {a.size:,} cells are outliers. {result.summary}"
    return result


def _read_reference(args: Namespace, shape: tuple[int, ...]) -> Array:
    reference = read_array(args.reference, args.reference_variable)
    reference = reference.astype(np.result_type(reference, float))
    if reference.shape != shape:
        raise ValueError(
            f"{args.reference}: its shape is {reference.shape}, but the input's is {shape}"
        )
    if not (np.isfinite(reference).all() and reference.any()):
        raise ValueError(f"{args.reference}: a reference must be finite, and not all zeros")
    return reference


def _psnr(restored: Array, reference: Array) -> float | None:
    """In decibels, with the reference's largest magnitude as the peak. None if they are equal."""
    squares = np.mean(np.abs((restored - reference) / np.abs(reference).max()) ** 2)
    return float(-10 * np.log10(squares)) if squares else None


def run(method: Method, args: Namespace) -> Outcome:
    flags = {"--out": args.out, "--sparse-out": getattr(args, "sparse_out", None)}
    outputs = [path for path in flags.values() if path]
    for path in outputs:
        array_format(path)
    if args.picture:
        check_picture_name(args.picture)
    # The two parts of robust PCA add up to the input, so one of them may take its place.
    is_lossless = len(outputs) == 2 and array_format(args.file) == ".npy"
    inputs = [None if is_lossless else args.file, args.reference, Path(args.transform)]
    check_outputs(flags | {"--picture": args.picture}, inputs)
    check_outputs({"--picture": args.picture}, [args.file])
    a = read_array(args.file, args.variable)
    for path in outputs:
        check_fits(path, a.size * np.dtype(working_dtype(a.dtype)).itemsize)
    reference = _read_reference(args, a.shape) if args.reference else None
    length = a.shape[args.axis]
    shown = (
        length // 2
        if args.slice is None
        else arguments.integer("--slice", args.slice, 0, length - 1)
    )
    named = args.transform.lower() in ("fft", "dct")
    if not named and not Path(args.transform).suffix:
        raise ValueError(
            f"--transform is {args.transform!r}, but must be fft, dct or a matrix's file"
        )
    options = Options(
        transform=args.transform.lower() if named else read_array(Path(args.transform), None, (2,)),
        axis=args.axis,
        threads=args.threads,
        device=args.device,
        scheme=args.scheme,
    )

    started = time.perf_counter()
    with naming(args.file):
        result = method(a, args, options)
    facts = {"shape": list(a.shape), **result.facts, "seconds": time.perf_counter() - started}
    write_arrays(args.out, result.arrays)
    for path in outputs[1:]:
        write_arrays(path, {"sparse": result.arrays["sparse"]})

    panels = {"Before": a, "After": next(iter(result.arrays.values()))}
    lines = [f"{' x '.join(map(str, a.shape))}, in {facts['seconds']:.2f} s", result.summary]
    caption = f"{printable(args.file.name)}, slice {shown}"
    if reference is not None:
        facts["psnr"] = psnr = _psnr(panels["After"], reference)
        lines.append("It equals the reference" if psnr is None else f"PSNR {psnr:.2f} dB")
        panels["Reference"] = reference
        caption += f". {lines[-1]}"
    if args.picture:
        slices = {title: x.take(shown, args.axis) for title, x in panels.items()}
        draw_slices(args.picture, slices, caption)
    return facts, [
        *lines,
        f"Wrote {', '.join(str(path) for path in [*outputs, args.picture] if path)}",
    ]

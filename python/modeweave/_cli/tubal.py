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
from .._common.paths import is_same_file, naming
from .._tensors.opening import read_array
from ..tubal._operands import Options, working_dtype
from .dense_io import DenseInput
from .outputs import check_outputs
from .picture import check_picture_name, draw_slices
from .text import Outcome, note, printable
from .videos import holds_pictures, read_pictures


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
    if args.out.suffix.lower() == ".npy":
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
    if "auto" in (args.axis, args.transform.lower()):
        result.summary += f". Chose axis {result.facts['axis']} and {result.facts['transform']}"
    return result


def rpca(a: Array, args: Namespace, options: Options) -> Result:
    names = ["low_rank", "sparse"]
    result = _recover(tubal.robust_pca, names, args, a=a, sparsity=args.sparsity, **options)
    result.facts["outliers"] = outliers = int(np.count_nonzero(result.arrays["sparse"]))
    result.summary = f"{outliers:,} of {a.size:,} cells are outliers. {result.summary}"
    return result


def _read_reference(args: Namespace, shape: tuple[int, ...]) -> Array:
    if holds_pictures(args.reference):
        reference = read_pictures(args.reference, args, masked=False).cells
    else:
        reference = read_array(args.reference, args.reference_variable, (len(shape),))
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


def _transform(text: str) -> Any:
    if text.lower() in ("fft", "dct", "learnt", "auto"):
        return text.lower()
    if not Path(text).suffix:
        raise ValueError(
            f"--transform is {text!r}, but must be fft, dct or a matrix's file, "
            "or for complete learnt or auto"
        )
    return read_array(Path(text), None, (2,))


def _shown_slice(a: Array, axis: int, index: int) -> Array:
    """Of order 4, colours are averaged."""
    matrix: Array = a.take(index, axis)
    return matrix.mean(2) if matrix.ndim == 3 else matrix


def run(method: Method, args: Namespace) -> Outcome:
    flags = {"--out": args.out, "--sparse-out": getattr(args, "sparse_out", None)}
    outputs = [path for path in flags.values() if path]
    if args.picture:
        check_picture_name(args.picture)
    source = DenseInput(args.file, args, (3,) if method is svd else (3, 4))
    a = source.cells
    # The two parts of robust PCA add up to the input, so one of them may take its place.
    is_lossless = len(outputs) == 2 and args.file.suffix.lower() == ".npy"
    inputs = [None if is_lossless else args.file, args.reference, args.mask, Path(args.transform)]
    source.check_outputs(flags, inputs, np.dtype(working_dtype(a.dtype)).itemsize)
    check_outputs({"--picture": args.picture}, [args.file, *inputs])
    if args.picture and (
        same := [f for f, p in flags.items() if p and is_same_file(p, args.picture)]
    ):
        raise ValueError(f"{same[0]} and --picture name the same file")
    reference = _read_reference(args, a.shape) if args.reference else None
    is_free = args.axis == "auto" and method is complete
    axis = -1 if is_free else arguments.integer("--axis", args.axis, -1, a.ndim - 1)
    length = a.shape[axis]
    shown = (
        length // 2
        if args.slice is None
        else arguments.integer("--slice", args.slice, 0, length - 1)
    )
    options = Options(
        transform=_transform(args.transform),
        axis=args.axis,
        threads=args.threads,
        device=args.device,
        scheme=args.scheme,
    )

    started = time.perf_counter()
    with naming(args.file):
        result = method(a, args, options)
    facts = {"shape": list(a.shape), **result.facts, "seconds": time.perf_counter() - started}
    source.write(args.out, result.arrays)
    for path in outputs[1:]:
        source.write(path, {"sparse": result.arrays["sparse"]})

    panels = {"Before": a, "After": next(iter(result.arrays.values()))}
    lines = [f"{' x '.join(map(str, a.shape))}, in {facts['seconds']:.2f} s", result.summary]
    caption = f"{printable(args.file.name)}, slice {shown}"
    if reference is not None:
        facts["psnr"] = psnr = _psnr(panels["After"], reference)
        lines.append("It equals the reference" if psnr is None else f"PSNR {psnr:.2f} dB")
        panels["Reference"] = reference
        caption += f". {lines[-1]}"
    if args.picture:
        slices = {title: _shown_slice(x, axis, shown) for title, x in panels.items()}
        draw_slices(args.picture, slices, caption)
    return facts, [
        *lines,
        f"Wrote {', '.join(str(path) for path in [*outputs, args.picture] if path)}",
    ]

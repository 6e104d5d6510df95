from argparse import Namespace

from .. import _core
from .._common import arguments
from .._common.paths import extension
from .._tensors.files import BINARY_EXTENSIONS, check_output_name, convert_on_disk, write
from .._tensors.opening import is_array_file
from .inputs import build_options, names_modes, read_sparse_input, tensor_file
from .outputs import check_outputs
from .text import Outcome, describe, note

FORMAT_NAMES = {"bitif": "Bit-IF", "coo": "COO", "csf": "CSF", "hicoo": "HiCOO"}


def info(args: Namespace) -> Outcome:
    x, facts = read_sparse_input(args)
    index = x._tensor.index_bytes(arguments.thread_count(args.threads))
    whole = {name: size + x.nnz * x.dtype.itemsize for name, size in index.items()}
    whole["bitif"] = x.nbytes
    count = max(x.nnz, 1)
    facts |= {
        "dtype": x.dtype.name,
        "traversal": x.traversal,
        "nbytes": x.nbytes,
        "bytes_per_nonzero": {name: size / count for name, size in whole.items()},
        "index_bytes_per_nonzero": {name: size / count for name, size in index.items()},
    }
    return facts, [
        f"{describe(x)}, {x.dtype}, {x.traversal} traversal",
        "",
        "Bytes a nonzero    index  with values",
        *(
            f"{title:<15}{index[name] / count:>9.2f}{whole[name] / count:>13.2f}"
            for name, title in FORMAT_NAMES.items()
        ),
    ]


def _convert_on_disk(args: Namespace) -> Outcome:
    source = tensor_file(args, names_modes(args))
    if (
        not source
        or extension(source) in BINARY_EXTENSIONS
        or is_array_file(source)
        or extension(args.out) != ".bitif"
    ):
        raise ValueError("--memory is for converting a .tns or .tns.gz file to .bitif")
    options = build_options(args)
    shape, nnz = convert_on_disk(source, args.out, args.memory, args.index_base, options)
    size = args.out.stat().st_size
    line = f"Wrote {args.out}: {' x '.join(map(str, shape))}, {nnz:,} nonzeros, {size:,} bytes"
    return {"shape": shape, "nnz": nnz, "file_bytes": size}, [line]


def convert(args: Namespace) -> Outcome:
    check_output_name(args.out)
    # Another traversal of a .bitif file loses nothing, so it may take the file's place.
    is_lossless = [extension(path) for path in (*args.files, args.out)] == [".bitif"] * 2
    check_outputs({"OUT": args.out}, [] if is_lossless else args.files)
    if args.memory:
        return _convert_on_disk(args)
    x, facts = read_sparse_input(args)
    write(x, args.out)
    if x.labels is not None and extension(args.out) != ".bitif":
        note(f"{args.out}: this format has no labels; .bitif keeps them")
    size = args.out.stat().st_size
    return facts | {"file_bytes": size}, [f"Wrote {args.out}: {describe(x)}, {size:,} bytes"]


def devices(_: Namespace) -> Outcome:
    found = _core.devices()
    facts = {name: {"available": ready, "detail": detail} for name, ready, detail in found}
    lines = [f"{name:<10}{'ready' if ready else 'missing':<9}{why}" for name, ready, why in found]
    return facts, lines

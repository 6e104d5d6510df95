"""Measures the CUDA back end, and saves the times as JSON. `make gpu-check` runs it."""

import argparse
import ctypes
import json
import os
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import modeweave as mw
import numpy as np
import torch
from contenders import after_the_first, output_of, write_alto_binary
from modeweave import tubal
from timing import Contenders, cpu_name, race

SIZES = [(n, n3) for n in (32, 128, 512, 1000) for n3 in (32, 128)]
LARGE_SHAPE, LARGE_NONZEROS = (30_000, 10_000, 12_000), 70_000_000
SCHEMES = ["auto", "batched", "streamed"]
Results = dict[str, dict[str, float]]


@contextmanager
def plain_loops(native: Path, a: Any, b: Any, tube_by_tube: bool) -> Iterator[Contenders]:
    """The baseline's two operations. Each returns its last output, with the tubes first."""
    library = ctypes.CDLL(str(native / "libmodeweave_gpu_loops.so"))
    library.make_loops.restype = ctypes.c_void_p
    loops = ctypes.c_void_p(library.make_loops(*a.shape[1:], tube_by_tube))
    left, right = (np.ascontiguousarray(x.transpose(2, 0, 1)) for x in (a, b))

    def call(routine: Callable[..., None], inputs: list[Any], outputs: int) -> Any:
        arrays = inputs + [np.empty_like(left) for _ in range(outputs)]
        routine(loops, *(ctypes.c_void_p(x.ctypes.data) for x in arrays))
        return arrays[len(inputs) + outputs // 2]

    yield {
        "product": partial(call, library.loop_product, [left, right], 1),
        "svd": partial(call, library.loop_svd, [left], 3),
    }
    library.free_loops(loops)


def with_transfers(n: int, n3: int, args: argparse.Namespace) -> Results:
    rng = np.random.default_rng(0)
    a, b = rng.random((2, n, n, n3)) - 0.5
    ours = {"product": partial(tubal.product, a, b), "svd": partial(tubal.svd, a)}
    found = {}
    with (
        plain_loops(args.native, a, b, False) as loop,
        plain_loops(args.native, a, b, True) as by_tube,
    ):
        for name, call in ours.items():
            contenders: Contenders = {s: partial(call, device="cuda", scheme=s) for s in SCHEMES}
            contenders["cpu"] = call
            if name == "product" or n**3 * n3 < 512**3 * 128:
                contenders["loop"] = loop[name]
            if name == "svd" and n**3 * n3 > 1000**3 * 32:
                del contenders["streamed"]
            if n <= 128:
                contenders["loop_by_tube"] = by_tube[name]
                expected = call(device="cuda") if name == "product" else call(device="cuda")[1]
                for baseline in (loop, by_tube):
                    np.testing.assert_allclose(
                        baseline[name]().transpose(1, 2, 0), expected, atol=1e-9
                    )
            found[name] = race(contenders, args.rounds, args.patience)
    return found


def resident(n: int, n3: int, args: argparse.Namespace) -> Results:
    a, b = torch.randn((2, n, n, n3), dtype=torch.float64, device="cuda")

    def slices(x: Any) -> Any:
        return torch.fft.rfft(x).permute(2, 0, 1)

    def tubes(x: Any) -> Any:
        return torch.fft.irfft(x.permute(1, 2, 0), n3)

    def svd() -> Any:
        u, values, vh = torch.linalg.svd(slices(a), full_matrices=False)
        s = torch.diag_embed(torch.fft.irfft(values.T, n3).T).permute(1, 2, 0)
        return tubes(u), s, tubes(vh.mH)

    def finished(call: Callable[[], object]) -> None:
        call()
        torch.cuda.synchronize()

    operations = {
        "fft": (partial(tubal.fft, a), lambda: torch.fft.fft(a)),
        "product": (partial(tubal.product, a, b), lambda: tubes(slices(a) @ slices(b))),
        "qr": (partial(tubal.qr, a), lambda: [tubes(x) for x in torch.linalg.qr(slices(a))]),
        "inv": (partial(tubal.inv, a), lambda: tubes(torch.linalg.inv(slices(a)))),
        "svd": (partial(tubal.svd, a), svd),
    }
    found = {}
    for name, (ours, theirs) in operations.items():
        if name == "svd" and n**3 * n3 > 1000**3 * 32:
            continue
        schemes = SCHEMES if name in ("product", "qr", "inv") else ["auto"]
        contenders: Contenders = {s: partial(ours, scheme=s) for s in schemes}
        contenders["torch"] = partial(finished, theirs)
        found[name] = race(
            contenders, args.rounds * (4 if n <= 128 and name != "svd" else 1), args.patience
        )
    torch.cuda.empty_cache()
    return found


def sparse(path: Path, args: argparse.Namespace) -> Results:
    output = subprocess.check_output([args.native / "modeweave_gpu_mttkrp", path], text=True)
    rounds = defaultdict(list)
    for line in output.splitlines():
        kernel, rank, mode, taken = line.split()
        rounds[f"mttkrp{rank}", f"{kernel}{mode}"].append(float(taken))
    found: Results = defaultdict(dict)
    for (case, name), times in rounds.items():
        found[case][name] = median(times)
    x = mw.read(path)
    on_card = x.to("cuda")
    found["als"] = {"cuda": iteration(on_card), "cpu": iteration(x)}
    ttv = partial(mw.ttv, vector=np.ones(x.shape[-1]), mode=len(x.shape) - 1)
    found["ttv"] = race({"cuda": partial(ttv, on_card), "cpu": partial(ttv, x)}, 3, args.patience)
    if args.blco:
        add_blco(args.blco, x, found)
    return found


def iteration(x: mw.SparseTensor, **options: Any) -> float:
    clock: list[float] = []
    settings = {"max_iters": 8, "tol": 0, "starts": 1} | options
    mw.cp(x, 16, progress=lambda *_: clock.append(time.perf_counter()), **settings)
    return median(np.diff(clock))


def add_blco(program: Path, x: mw.SparseTensor, found: Results) -> None:
    """By its own clocks, with the kernel that it picks."""
    with TemporaryDirectory() as folder:
        write_alto_binary(x, path := Path(folder, "x.bin"))
        command = [program, "-k", 10, "--rank", 16, "-m", 8, "-b", path]
        cores = len(os.sched_getaffinity(0))
        output = output_of([*command, "-e", 1e-300], cores)
        found["als"]["blco"] = after_the_first(r"--> Iter.*time = ([\d.]+)", output)
        for mode in range(len(x.shape)):
            output = output_of([*command, "-p", "-t", mode], cores)
            each = re.findall(r"time per iter: ([\d.]+) ms", output)
            found["mttkrp16"][f"blco{mode}"] = float(each[-1]) / 1e3


def large_tensor() -> mw.SparseTensor:
    """Skewed modes whose popular indices are scattered, drawn and counted on the card."""
    torch.manual_seed(0)
    keys = torch.zeros(LARGE_NONZEROS * 11 // 10, dtype=torch.int64, device="cuda")
    for size in LARGE_SHAPE:
        draws = (torch.rand(len(keys), dtype=torch.float64, device="cuda") ** 3 * size).long()
        keys = keys * size + torch.randperm(size, device="cuda")[draws]
    keys, counts = torch.unique(keys, return_counts=True)
    kept = torch.randperm(len(keys), device="cuda")[:LARGE_NONZEROS]
    coords = torch.stack(torch.unravel_index(keys[kept], LARGE_SHAPE), 1).int()
    return mw.SparseTensor(coords.cpu().numpy(), counts[kept].cpu().numpy(), LARGE_SHAPE)


def large_poisson(x: Callable[[], mw.SparseTensor], _: argparse.Namespace) -> Results:
    options = {"loss": "poisson", "tol": 1e-9, "max_iters": 4}
    return {
        "poisson": {"cuda": iteration(x().to("cuda"), **options), "cpu": iteration(x(), **options)}
    }


def large_products(x: Callable[[], mw.SparseTensor], args: argparse.Namespace) -> Results:
    with TemporaryDirectory() as folder:
        mw.write(x(), path := Path(folder, "x.bitif"))
        return sparse(path, args)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--tensor", dest="tensors", action="append", default=[], type=Path, help="a .bitif file")
    add("--native", type=Path, required=True, help="the folder of the baselines' builds")
    add("--json", type=Path, required=True)
    add("--suites", nargs="*", default=["transfers", "resident", "sparse", "large"])
    add("--blco", type=Path, help="the path of BLCO's cpd64")
    add("--largest", type=int, default=1000, help="the largest n")
    add("--rounds", type=int, default=7)
    add("--patience", type=float, default=1.2, help="seconds past which a call runs only once")
    args = parser.parse_args()
    sizes = [size for size in SIZES if size[0] <= args.largest]
    large = cache(large_tensor)
    suites = {
        "large": {"counts": partial(large_poisson, large), "large": partial(large_products, large)},
        "transfers": {f"{n}x{n}x{n3}": partial(with_transfers, n, n3) for n, n3 in sizes},
        "resident": {f"{n}x{n}x{n3}": partial(resident, n, n3) for n, n3 in sizes},
        "sparse": {path.stem: partial(sparse, path) for path in args.tensors},
    }
    cores = len(os.sched_getaffinity(0))
    results: dict[str, Any] = {
        "gpu": mw._core.devices()[1][2],
        "cpu": f"{cores} cores of {cpu_name()}",
    }
    started = time.perf_counter()
    for suite in args.suites:
        for case, measure in suites[suite].items():
            results.setdefault(suite, {})[case] = found = measure(args)
            for name, times in found.items():
                listed = " ".join(f"{who}={1e3 * taken:.4g}" for who, taken in times.items())
                print(
                    f"[{time.perf_counter() - started:.0f} s] {case} {name}, ms: {listed}",
                    flush=True,
                )
            args.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()

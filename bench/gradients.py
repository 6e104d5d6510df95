"""A forward and backward pass of a CP model's values, against PyTorch's own indexing."""

import statistics
import time
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import modeweave as mw
import numpy as np
from markdown_tables import markdown

SHAPE, NONZEROS, RANK = (20_000, 5_000, 500), 1_000_000, 16


def kilobytes(field: str) -> int:
    return int(Path("/proc/self/status").read_text().split(field)[1].split()[1])


def one_pass(way: str, threads: int) -> tuple[float, float]:
    """The median seconds, and the megabytes by which the process grew."""
    import modeweave.torch as mt
    import torch

    torch.set_num_threads(threads)
    cells = np.random.default_rng(0).integers(0, SHAPE, (NONZEROS, 3))
    x = mw.SparseTensor(cells, np.ones(NONZEROS, np.float32), SHAPE)
    coords, values = map(torch.as_tensor, x.to_coo())
    indices = coords.T.contiguous()
    factors = [torch.rand(size, RANK, requires_grad=True) for size in SHAPE]
    gathers = {
        "indexing": lambda factor, rows: factor[rows],
        "index_select": lambda factor, rows: factor.index_select(0, rows),
        "embedding": lambda factor, rows: torch.nn.functional.embedding(rows, factor),
    }

    def timed() -> float:
        started = time.perf_counter()
        if way == "modeweave":
            model = mt.cp_values(factors, x)
        else:
            a, b, c = map(gathers[way], factors, indices)
            model = (a * b * c).sum(1)
        torch.autograd.grad((model - values).square().sum(), factors)
        return time.perf_counter() - started

    Path("/proc/self/clear_refs").write_text("5")
    before = kilobytes("VmRSS")
    return statistics.median(timed() for _ in range(7)), (kilobytes("VmHWM") - before) / 1e3


def gradients(_: Namespace) -> str:
    rows = [["Way", "Milliseconds, one thread", "Two threads", "More memory, MB"]]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for way in ("modeweave", "indexing", "index_select", "embedding"):
            (one, memory), (two, _) = (pool.submit(one_pass, way, n).result() for n in (1, 2))
            rows.append([way, f"{1e3 * one:.0f}", f"{1e3 * two:.0f}", f"{memory:.0f}"])
    return markdown(rows)

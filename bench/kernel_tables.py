"""Turns the kernels' timings into tables and a chart."""

import math
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from kernels import measure
from markdown_tables import PAGES, geometric_mean, markdown, mean_and_range, number
from timing import cpu_name

Tensors = dict[str, dict[str, Any]]
Cell = Callable[[dict[str, Any]], float]
CASES = [(rank, threads) for rank in (16, 32) for threads in (1, 2)]
TRAVERSALS = ["auto", "lexicographic", "z", "hilbert", "tiled"]


def median(suite: str, name: str) -> Cell:
    return lambda tensor: float(np.median(tensor.get(suite, {}).get(name, math.nan)))


def per_nonzero(suite: str, name: str, unit: float = 1e9) -> Cell:
    return lambda tensor: unit * median(suite, name)(tensor) / tensor["nnz"]


def ratio(suite: str, top: str, bottom: str, unit: float = 1) -> Cell:
    return lambda tensor: unit * median(suite, top)(tensor) / median(suite, bottom)(tensor)


def by_tensor(tensors: Tensors, title: str, rows: dict[str, Cell]) -> str:
    lines = [[title, *tensors, "Geometric mean"]]
    for label, cell in rows.items():
        values = [cell(tensor) for tensor in tensors.values()]
        lines.append([label, *map(number, values), f"**{number(geometric_mean(values))}**"])
    return markdown(lines)


def in_ranges(tensors: Tensors, heads: list[str], rows: dict[str, list[Cell]]) -> str:
    """Each figure's geometric mean over the tensors, and its range."""
    lines = [
        [label, *(mean_and_range(map(cell, tensors.values())) for cell in cells)]
        for label, cells in rows.items()
    ]
    return markdown([heads, *lines])


def case_name(rank: int, threads: int) -> str:
    return f"rank {rank}, {threads} thread{'s' * (threads > 1)}"


def speedups(tensors: Tensors, suite: str, peers: list[str]) -> str:
    rows = {
        f"{peer}, rank {r}": [
            ratio(suite, f"{peer}.r{r}.t{t}", f"modeweave.r{r}.t{t}") for t in (1, 2)
        ]
        for peer in peers
        for r in (16, 32)
    }
    return in_ranges(tensors, ["Their time over ours", "One thread", "Two"], rows)


def iteration(args: Namespace) -> str:
    draw_chart(tensors := measure("iteration", args), cpu_name(), PAGES / "iteration.png")
    return speedups(tensors, "iteration", ["ALTO", "SPLATT"])


def python_peers(args: Namespace) -> str:
    return speedups(measure("python_peers", args), "python_peers", ["pyttb", "pygenten"])


def cliffs(args: Namespace) -> str:
    rows: dict[str, Cell] = {}
    for t in (1, 2):
        for rank, above in ((10, 16), (20, 32), (50, 64)):
            rows[f"Time at rank {rank} over {case_name(above, t)}"] = ratio(
                "cliffs", f"float64.r{rank}.t{t}", f"float64.r{above}.t{t}"
            )
    for r in (16, 32):
        rows[f"Speed of two threads over one, rank {r}"] = ratio(
            "cliffs", f"float64.r{r}.t1", f"float64.r{r}.t2"
        )
    for r, t in CASES:
        rows[f"Speed of float32 over float64, {case_name(r, t)}"] = ratio(
            "cliffs", f"float64.r{r}.t{t}", f"float32.r{r}.t{t}"
        )
    return by_tensor(measure("cliffs", args), "Ratio", rows)


def formats(args: Namespace) -> str:
    names = {"coo": "COO", "csf": "CSF", "hicoo": "HiCOO"}
    comparisons = [
        (f"{kernel.upper()}: {title}", f"{kernel}.{name}", f"{kernel}.bitif")
        for kernel in ("ttv", "mttkrp")
        for name, title in names.items()
    ]
    comparisons += [
        ("MTTKRP: tiled COO", "mttkrp.tiled_coo", "mttkrp.bitif"),
        ("Conversion: HiCOO, against ours in order", "convert.hicoo", "convert.bitif_ordered"),
        ("Conversion: HiCOO, against our default", "convert.hicoo", "convert.bitif"),
        ("Conversion: CSF, against our default", "convert.csf", "convert.bitif"),
    ]
    rows = {
        label: [ratio("formats", f"{theirs}.t{t}", f"{ours}.t{t}") for t in (1, 2)]
        for label, theirs, ours in comparisons
    }
    return in_ranges(measure("formats", args), ["Their time over ours", "One thread", "Two"], rows)


def sizes(args: Namespace) -> str:
    names = {"bitif": "Bit-IF", "coo": "COO", "csf": "CSF", "hicoo": "HiCOO"}
    rows = {
        f"{title}'s index, bytes a nonzero": [per_nonzero("sizes", name, 1)]
        for name, title in names.items()
    }
    rows["The whole tensor, % of COO with float64 values"] = [
        lambda t: 100 * median("sizes", "whole")(t) / (median("sizes", "coo")(t) + 8 * t["nnz"])
    ]
    return in_ranges(measure("sizes", args), ["Size", "Geometric mean (range)"], rows)


def traversals(args: Namespace) -> str:
    measures = {
        "index_bytes": "Index, bytes",
        "convert": "Build, ns",
        "mttkrp": "MTTKRP, ns",
        "ttv": "TTV, ns",
    }
    rows = {
        f"{title}: {name}": per_nonzero(
            "traversals", f"{key}.{name}.t1", 1 if key == "index_bytes" else 1e9
        )
        for key, title in measures.items()
        for name in TRAVERSALS
    }
    return by_tensor(measure("traversals", args), "A nonzero", rows)


def limits(args: Namespace) -> str:
    """A kernel's limit is a loop that only touches the same memory, from ready indices."""
    kernels = {
        "MTTKRP": "mttkrp.bitif",
        "MTTKRP with its copies": "mttkrp.public",
        "First TTV": "ttv.bitif",
        "Planned TTV": "ttv.planned",
        "TTM": "ttm.bitif",
    }
    rows: dict[str, Cell] = {}
    for title, name in kernels.items():
        rows[f"{title}: ns a nonzero, 1 thread"] = per_nonzero("limits", f"{name}.t1")
        for t in (1, 2):
            rows[f"{title}: over its limit, {t} thread{'s' * (t > 1)}"] = ratio(
                "limits", f"{name}.t{t}", f"{name.split('.')[0]}.limit.t{t}"
            )
    # These are counted from the real schedules.
    for title, name in {
        "the busiest one's work over the mean": "work",
        "the same in the worst mode": "worst_mode",
        "private copies of the longest factor": "longest_copies",
    }.items():
        rows[f"At 64 threads, {title}"] = median("limits", f"balance.{name}.t1")
    return by_tensor(measure("limits", args), "All modes", rows)


def whole_runs(args: Namespace) -> str:
    tensors = measure("whole_runs", args)
    rows = [["From .tns to ten iterations", "Seconds", "On two threads", "Peak MB"]]
    for name, run, label in [
        ("trigrams", "modeweave", "trigrams"),
        ("trigrams", "SPLATT", "trigrams, by SPLATT"),
        ("skewed", "tenth", "skewed, 2 million nonzeros"),
        ("skewed", "modeweave", "skewed, 20 million"),
    ]:
        one, two, peak = (
            median("whole_runs", key)(tensors[name])
            for key in (f"seconds.{run}.t1", f"seconds.{run}.t2", f"bytes.{run}.t2")
        )
        rows.append([label, *map(number, (one, two, peak / 1e6))])
    return markdown(rows)


def draw_chart(tensors: Tensors, cpu: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.subplots()
    places = np.arange(len(tensors))
    for shift, (name, colour) in enumerate(
        {"modeweave": "#1b6ca8", "ALTO": "#e08a1e", "SPLATT": "#8a8a8a"}.items()
    ):
        times = [per_nonzero("iteration", f"{name}.r16.t1")(tensor) for tensor in tensors.values()]
        axes.bar_label(
            axes.bar(places + 0.27 * (shift - 1), times, 0.27, label=name, color=colour), fmt="%.0f"
        )
    axes.set_xticks(places, list(tensors))
    axes.set_ylabel("nanoseconds a nonzero")
    axes.set_title(
        f"One CP-ALS iteration at rank 16 (shorter is faster)\none thread of {cpu}", fontsize=10
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)

"""Turns the benchmark's results into the tables and the chart of docs/performance.md."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from markdown_tables import geometric_mean, markdown, number, replace_tables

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


def case_name(rank: int, threads: int) -> str:
    return f"rank {rank}, {threads} thread{'s' * (threads > 1)}"


def speedups(suite: str, peer: str) -> dict[str, Cell]:
    return {
        f"{peer}, {case_name(r, t)}": ratio(suite, f"{peer}.r{r}.t{t}", f"modeweave.r{r}.t{t}")
        for r, t in CASES
    }


def iteration_tables(tensors: Tensors) -> dict[str, str]:
    own = {case_name(r, t): per_nonzero("iteration", f"modeweave.r{r}.t{t}") for r, t in CASES}
    peers = speedups("iteration", "ALTO") | speedups("iteration", "SPLATT")
    for name in ("pyttb", "pygenten"):
        peers |= speedups("python_peers", name)
    cliffs: dict[str, Cell] = {}
    for t in (1, 2):
        for rank, above in ((10, 16), (20, 32), (50, 64)):
            cliffs[f"Time at rank {rank} over rank {above}, {t} thread{'s' * (t > 1)}"] = ratio(
                "cliffs", f"float64.r{rank}.t{t}", f"float64.r{above}.t{t}"
            )
    for r in (16, 32):
        cliffs[f"Speed of two threads over one, rank {r}"] = ratio(
            "cliffs", f"float64.r{r}.t1", f"float64.r{r}.t2"
        )
    for r, t in CASES:
        cliffs[f"Speed of float32 over float64, {case_name(r, t)}"] = ratio(
            "cliffs", f"float64.r{r}.t{t}", f"float32.r{r}.t{t}"
        )
    balance = {
        "Busiest thread's work over the mean": median("limits", "balance.work.t1"),
        "The same, in the worst mode": median("limits", "balance.worst_mode.t1"),
        "Private copies of the longest factor, all threads together": median(
            "limits", "balance.longest_copies.t1"
        ),
    }
    return {
        "iteration": by_tensor(tensors, "Nanoseconds a nonzero", own),
        "peers": by_tensor(tensors, "Their time over ours", peers),
        "cliffs": by_tensor(tensors, "Ratio", cliffs),
        "balance": by_tensor(tensors, "At 64 threads", balance),
    }


def format_tables(tensors: Tensors) -> dict[str, str]:
    names = {"coo": "COO", "csf": "CSF", "hicoo": "HiCOO"}
    comparisons = [
        (f"{kernel.upper()}: {title}", f"{kernel}.{name}", f"{kernel}.bitif")
        for kernel in ("ttv", "mttkrp")
        for name, title in names.items()
    ]
    comparisons += [
        ("MTTKRP: tiled COO", "mttkrp.tiled_coo", "mttkrp.bitif"),
        (
            "Conversion: HiCOO, against ours from ordered input",
            "convert.hicoo",
            "convert.bitif_ordered",
        ),
        ("Conversion: HiCOO, against our default", "convert.hicoo", "convert.bitif"),
        ("Conversion: CSF, against our default", "convert.csf", "convert.bitif"),
    ]
    formats = {
        f"{label}, {t} thread{'s' * (t > 1)}": ratio("formats", f"{theirs}.t{t}", f"{ours}.t{t}")
        for label, theirs, ours in comparisons
        for t in (1, 2)
    }
    sizes = {
        f"{title} index, bytes a nonzero": per_nonzero("sizes", name, 1)
        for name, title in {"bitif": "Bit-IF", **names}.items()
    }
    sizes["Bit-IF index, % of COO's"] = ratio("sizes", "bitif", "coo", 100)
    sizes["Whole tensor, % of COO with float64 values"] = lambda t: (
        100 * median("sizes", "whole")(t) / (median("sizes", "coo")(t) + 8 * t["nnz"])
    )
    measures = {
        "index_bytes": "Index, bytes",
        "convert": "Build, ns",
        "mttkrp": "MTTKRP, ns",
        "ttv": "TTV, ns",
    }
    traversals = {
        f"{title}: {name}": per_nonzero(
            "traversals", f"{measure}.{name}.t1", 1 if measure == "index_bytes" else 1e9
        )
        for measure, title in measures.items()
        for name in TRAVERSALS
    }
    kernels = {
        "MTTKRP": "mttkrp.bitif",
        "MTTKRP with its copies": "mttkrp.public",
        "First TTV": "ttv.bitif",
        "Planned TTV": "ttv.planned",
        "TTM": "ttm.bitif",
    }
    limits: dict[str, Cell] = {}
    for title, name in kernels.items():
        limits[f"{title}: ns a nonzero, 1 thread"] = per_nonzero("limits", f"{name}.t1")
        for t in (1, 2):
            limits[f"{title}: over its limit, {t} thread{'s' * (t > 1)}"] = ratio(
                "limits", f"{name}.t{t}", f"{name.split('.')[0]}.limit.t{t}"
            )
    return {
        "formats": by_tensor(tensors, "Their time over ours", formats),
        "sizes": by_tensor(tensors, "Size", sizes),
        "traversals": by_tensor(tensors, "A nonzero", traversals),
        "limits": by_tensor(tensors, "All modes", limits),
    }


def whole_run_table(tensors: Tensors) -> str:
    rows = [
        [
            "Run",
            "Threads",
            "Seconds",
            "Peak MB",
            "Time over the row above",
            "Memory over the row above",
        ]
    ]
    pairs = {
        "trigrams": {"modeweave": "trigrams, modeweave", "SPLATT": "trigrams, SPLATT"},
        "skewed": {
            "tenth": "skewed, 2 million nonzeros",
            "modeweave": "skewed, 20 million nonzeros",
        },
    }
    for name, runs in pairs.items():
        for t in (1, 2):
            above = None
            for run, label in runs.items():
                here = np.array(
                    [
                        median("whole_runs", f"{m}.{run}.t{t}")(tensors.get(name, {}))
                        for m in ("seconds", "bytes")
                    ]
                )
                ratios = ["", ""] if above is None else [f"**{number(r)}**" for r in here / above]
                rows.append([label, str(t), number(here[0]), number(here[1] / 1e6), *ratios])
                above = here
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


def redraw(results: dict[str, Any], page: Path) -> None:
    tensors = results["tensors"]
    data = [
        [name, " x ".join(map(str, t["shape"])), f"{t['nnz']:,}"] for name, t in tensors.items()
    ]
    tables = {
        "machine": f"Measured on {results['cpu']} ({results['kernels']}).",
        "data": markdown([["Tensor", "Shape", "Nonzeros"], *data]),
        "whole_runs": whole_run_table(tensors),
        **iteration_tables(tensors),
        **format_tables(tensors),
    }
    replace_tables(page, tables)
    draw_chart(tensors, results["cpu"], page.with_suffix(".png"))

"""Measures the tables that are named, or all those in docs/benchmarks, and redraws them there.

A table that no page shows is only printed. docs/benchmarks/index.md lists the data's files.
"""

import argparse
import importlib
import os
import sys
import traceback
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from markdown_tables import replace_table, shown_tables
from timing import cpu_name

# For each file, the functions that give its tables.
ONE_THREAD = {
    "whole_call": "sparse_cp dense_cp",
    "families": "other_families shifting_peak sparse_slices",
    "predicting": "completion links recommendations serving growth",
    "fpga": "fpga_cycles fpga_activities fpga_costs",
}
TWO_THREADS = {
    "dense": "traps dense_gaps",
    "poisson": "poisson_race",
    "models": "poisson_pyttb other_fits model_memory",
    "losses": "losses bernoulli_links",
    "constraints": "recovery constrained_fits tucker_gaps",
    "daily": "attacks updates queries",
    "filling": "hangzhou fill_baselines fill_methods video",
    "kernel_tables": "iteration python_peers cliffs formats sizes traversals limits whole_runs",
    "tubal_speed": "tubal_operations robust_pca",
    "gradients": "gradients",
    "tables": "reading",
    "scaling": "processes traffic projection past_memory",
    "fpga_synthesis": "area clock",
}
FILES = {name: file for file, names in (ONE_THREAD | TWO_THREADS).items() for name in names.split()}
# These count cycles, cells or bytes, or judge a result, so the CPU does not matter.
UNTIMED = [
    "area",
    "clock",
    "sizes",
    "projection",
    "recovery",
    "attacks",
    "shifting_peak",
    "fill_methods",
]
# It takes hours, and changes only with the RTL.
ONLY_BY_NAME = ("area", "clock")


def measured(name: str, args: argparse.Namespace) -> str:
    warnings.simplefilter("ignore")
    table = getattr(importlib.import_module(FILES[name]), name)(args)
    return table if name in UNTIMED else f"{table}\n\n*{cpu_name()}.*"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Tables: {', '.join(FILES)}.")
    parser.add_argument("data", type=Path, metavar="FOLDER")
    parser.add_argument("tables", nargs="*", metavar="TABLE")
    parser.add_argument("--alto", type=Path, help="the path of ALTO's cpd64")
    parser.add_argument("--splatt", type=Path, help="the path of SPLATT's splatt")
    args = parser.parse_args()
    if unknown := set(args.tables) - set(FILES):
        parser.error(f"there is no table {unknown.pop()}")
    failed = []
    for name in args.tables or [name for name in shown_tables() if name not in ONLY_BY_NAME]:
        threads = "1" if FILES[name] in ONE_THREAD else "2"
        os.environ.update(OMP_NUM_THREADS=threads, OPENBLAS_NUM_THREADS=threads)
        # In a process of its own, a table meets no other library's threads or memory.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            try:
                table = pool.submit(measured, name, args).result()
            except Exception:
                traceback.print_exc()
                failed.append(name)
                continue
        print(f"{name}\n{table}\n", flush=True)
        replace_table(name, table)
    if failed:
        print("These were not redrawn:", *failed, file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())

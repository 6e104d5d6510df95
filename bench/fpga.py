"""Counts the simulated accelerator's cycles, and redraws docs/fpga.md's tables."""

import argparse
import math
import subprocess
from pathlib import Path

import datasets
import modeweave as mw
import numpy as np
import pandas as pd
from markdown_tables import markdown, number, replace_tables
from timing import cpu_name

ROOT = Path(__file__).resolve().parents[1]
CLOCKS = (90e6, 250e6)
BUS_BYTES_A_SECOND = 12e9
DEFAULT = "4x4"
BUILDS = {
    "4x1": "4 units on 1 channel",
    DEFAULT: "4 units on 4 channels",
    "8x4": "8 units on 4 channels",
}
ACTIVITIES = ["load", "compute", "stall", "store"]
HOST = ["cpu", "first_seconds", "first_bytes", "each_seconds", "each_bytes"]


def simulate(folder: Path, path: Path, build: str) -> pd.Series:
    """The sums over the modes of what bench/native/fpga_cycles.cpp prints."""
    program = folder / f"bench/native/modeweave_fpga_{build}"
    output = subprocess.check_output([program, path], text=True)
    return pd.Series(np.loadtxt(output.splitlines()).sum(0), ["cycles", *ACTIVITIES, *HOST])


def costs(run: pd.Series) -> list[str]:
    first = run.first_seconds + run.first_bytes / BUS_BYTES_A_SECOND
    moving = run.each_bytes / BUS_BYTES_A_SECOND
    cells = [number(1e3 * seconds) for seconds in (run.cpu, first, run.each_seconds, moving)]
    for clock in CLOCKS:
        gain = run.cpu - run.each_seconds - moving - run.cycles / clock
        pays = f"{math.ceil(first / gain)}" if gain > 0 else "never"
        cells.append(f"{number(1e3 * run.cycles / clock)}; {pays}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="more .tns or .tns.gz files")
    parser.add_argument("--build", type=Path, default=ROOT / "build/fpga")
    args = parser.parse_args()
    names = [*args.files, "flights3", "flights5", "scattered", "trigram-sample", "skewed3"]
    paths = [datasets.tns_path(name, ROOT / "build/data") for name in names]
    tensors = {path.stem: mw.read(path) for path in paths}
    runs = {build: [simulate(args.build, path, build) for path in paths] for build in BUILDS}

    cycles = [["Simulated cycles a nonzero", *tensors]]
    for build, found in runs.items():
        pairs = zip(found, tensors.values(), strict=True)
        cells = (f"{run.cycles / x.nnz / len(x.shape):.3f}" for run, x in pairs)
        cycles.append([BUILDS[build], *cells])
    split = [["Share of a unit's cycles", *(name.title() for name in ACTIVITIES)]]
    times = [["Milliseconds for all modes", "CPU", "Preparing, once", "Host", "Transfers"]]
    times[0] += [f"Card at {clock / 1e6:.0f} MHz; pays after" for clock in CLOCKS]
    for name, run in zip(tensors, runs[DEFAULT], strict=True):
        split.append([name, *(f"{share:.1%}" for share in run[ACTIVITIES] / run[ACTIVITIES].sum())])
        times.append([name, *costs(run)])
    data = [[name, " x ".join(map(str, x.shape)), f"{x.nnz:,}"] for name, x in tensors.items()]
    tables = {
        "data": markdown([["Tensor", "Shape", "Nonzeros"], *data]),
        "cycles": markdown(cycles),
        "split": markdown(split),
        "times": f"{markdown(times)}\n\nThe CPU and the host are one thread of an {cpu_name()}.",
    }
    print(*tables.values(), sep="\n\n")
    replace_tables(ROOT / "docs/fpga.md", tables)


if __name__ == "__main__":
    main()

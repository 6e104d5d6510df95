"""Counts the simulated accelerator's cycles, and redraws docs/fpga.md's tables."""

import argparse
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import datasets
import modeweave as mw
import numpy as np
from markdown_tables import markdown, number, replace_tables
from timing import cpu_name

ROOT = Path(__file__).resolve().parents[1]
CLOCK = 250e6
# Units x channels, tile rows, snake order and ping-pong buffers.
SETUPS = {
    "**4 units, 4 channels**": ("4x4", 4096, 1, 1),
    "**4 units, 1 channel**": ("4x1", 4096, 1, 1),
    "1 unit, 1 channel": ("1x1", 4096, 1, 1),
    "8 units, 4 channels": ("8x4", 4096, 1, 1),
    "4 and 4, tiles of 2048 rows": ("4x4", 2048, 1, 1),
    "4 and 4, tiles of 1024 rows": ("4x4", 1024, 1, 1),
    "4 and 4, no snake order": ("4x4", 4096, 0, 1),
    "4 and 4, no ping-pong buffers": ("4x4", 4096, 1, 0),
}


def simulate(path: Path, build: str, *settings: int) -> np.ndarray:
    """One row a mode, as bench/native/fpga_cycles.cpp prints them."""
    program = ROOT / f"build/fpga/bench/native/modeweave_fpga_{build}"
    output = subprocess.check_output([program, path, *map(str, settings)], text=True)
    return np.loadtxt(output.splitlines())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="more .tns or .tns.gz files, of order 3")
    names = [*parser.parse_args().files, "flights3", "skewed3"]
    paths = [datasets.tns_path(name, ROOT / "build/data") for name in names]
    tensors = {path.stem: mw.read(path) for path in paths}
    first, *others = SETUPS
    # The first also times the CPU, so it runs alone.
    runs = {first: [simulate(path, *SETUPS[first]) for path in paths]}
    with ThreadPoolExecutor(2) as pool:
        waiting = {s: [pool.submit(simulate, path, *SETUPS[s]) for path in paths] for s in others}
    runs |= {setup: [run.result() for run in found] for setup, found in waiting.items()}

    cycles = [["Simulated cycles a nonzero (tiles)", *tensors]]
    split = [["Share of a unit's simulated cycles", "Load", "Compute", "Stall", "Store"]]
    for setup, found in runs.items():
        pairs = zip(found, tensors.values(), strict=True)
        cycles.append(
            [setup, *(f"{r[:, 1].mean() / x.nnz:.3f} ({r[:, 0].mean():,.0f})" for r, x in pairs)]
        )
        for name, run in zip(tensors, found, strict=True) if setup in list(SETUPS)[:3] else []:
            shares = run[:, 2:6].sum(0) / run[:, 2:6].sum()
            split.append([f"{name}, {setup.strip('*')}", *(f"{share:.1%}" for share in shares)])
    times = [["Milliseconds: simulated / one CPU thread", "Mode 0", "Mode 1", "Mode 2"]]
    for name, run in zip(tensors, runs[first], strict=True):
        times.append([name, *(f"{number(1e3 * m[1] / CLOCK)} / {number(1e3 * m[6])}" for m in run)])
    data = [[name, " x ".join(map(str, x.shape)), f"{x.nnz:,}"] for name, x in tensors.items()]
    tables = {
        "data": markdown([["Tensor", "Shape", "Nonzeros"], *data]),
        "cycles": markdown(cycles),
        "split": markdown(split),
        "times": f"{markdown(times)}\n\nThe clock is an assumed {CLOCK / 1e6:.0f} MHz. The CPU, "
        f"which was measured, is an {cpu_name()}.",
    }
    print(*tables.values(), sep="\n\n")
    replace_tables(ROOT / "docs/fpga.md", tables)


if __name__ == "__main__":
    main()

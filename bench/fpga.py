"""Counts the simulated accelerator's cycles, and sets them beside SPLATT and our own CPU."""

import math
import re
import subprocess
from argparse import Namespace
from pathlib import Path

import contenders
import datasets
import modeweave as mw
import numpy as np
import pandas as pd
from datasets import CACHE
from markdown_tables import markdown, number

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/fpga"
CLOCKS = (90e6, 300e6)  # An ECP5 passes the first, and the thesis ran at the second.
BUS_BYTES_A_SECOND = 12e9
DEFAULT = "4x4"
BUILDS = {
    "4x1": "4 units on 1 channel",
    DEFAULT: "4 units on 4 channels",
    "8x4": "8 units on 4 channels",
}
ACTIVITIES = ["load", "compute", "stall", "store"]
HOST = ["cpu", "first_seconds", "first_bytes", "each_seconds", "each_bytes"]


def simulate(path: Path, build: str) -> pd.Series:
    """The sums over the modes of what bench/native/fpga_cycles.cpp prints."""
    program = BUILD / f"bench/native/modeweave_fpga_{build}"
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


def built(args: Namespace) -> list[Path]:
    """Builds the simulators, and gives the tensors' files."""
    options = ["-DMODEWEAVE_CUDA=OFF", "-DMODEWEAVE_BENCH=ON", "-DMODEWEAVE_FPGA_SWEEP=ON"]
    targets = [f"modeweave_fpga_{build}" for build in BUILDS]
    for words in (
        ["--preset", "release", "-B", BUILD, *options],
        ["--build", BUILD, "--target", *targets],
    ):
        subprocess.run(["cmake", *words], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    names = [
        str(args.data / "lastfm.tns.gz"),
        "flights3",
        "flights5",
        "scattered",
        "trigram-sample",
        "skewed3",
    ]
    return [datasets.tns_path(name, CACHE) for name in names]


def splatt_seconds(program: Path, path: Path) -> float:
    """Its own clock's time for every mode's MTTKRP on one thread, with its best flags."""
    command, times = contenders.splatt_command(program, path, 16, iterations := 30, 1), []
    for flags in contenders.SPLATT_FLAGS:
        output = contenders.output_of([*command, *flags, "-v"], 1)
        times.append(float(re.findall(r"MTTKRP +([\d.]+)s", output)[-1]) / iterations)
    return min(times)


def fpga_cycles(args: Namespace) -> str:
    paths, splatt = built(args), contenders.peer(args, "splatt")
    sizes = np.array([x.nnz * len(x.shape) for x in map(mw.read, paths)])
    cycles = {build: np.array([simulate(path, build).cycles for path in paths]) for build in BUILDS}
    rows = [["Simulated cycles a nonzero", *(path.stem for path in paths)]]
    rows += [[BUILDS[build], *map(number, own / sizes)] for build, own in cycles.items()]
    theirs = np.array([splatt_seconds(splatt, path) for path in paths])
    title = "4 on 4 at an assumed 300 MHz: times one SPLATT thread's speed"
    return markdown([*rows, [title, *map(number, theirs * CLOCKS[1] / cycles[DEFAULT])]])


def fpga_activities(args: Namespace) -> str:
    rows = [["Share of a unit's cycles", *(name.title() for name in ACTIVITIES)]]
    for path in built(args):
        spent = simulate(path, DEFAULT)[ACTIVITIES]
        rows.append([path.stem, *(f"{share:.1%}" for share in spent / spent.sum())])
    return markdown(rows)


def fpga_costs(args: Namespace) -> str:
    heads = ["Milliseconds for all modes", "CPU", "Preparing, once", "Host", "Transfers"]
    heads += [f"Card at {clock / 1e6:.0f} MHz; pays after" for clock in CLOCKS]
    return markdown(
        [heads, *([path.stem, *costs(simulate(path, DEFAULT))] for path in built(args))]
    )

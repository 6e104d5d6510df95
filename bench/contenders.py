"""Runs each program once, and returns what it measured."""

import os
import re
import subprocess
import sys
import time
from argparse import Namespace
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import modeweave as mw
import numpy as np

BENCH = Path(__file__).parent
NATIVE = BENCH.parent / "build/test/bench/native/modeweave_bench"
SPLATT_FLAGS = [[*trees, *tile] for trees in ([], ["--csf", "all"]) for tile in ([], ["--tile"])]
# A child's peak memory starts from its parent's, so a small process stands between.
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write_alto_binary(x: mw.SparseTensor, path: Path) -> None:
    """BLCO reads it too."""
    coords, values = x.to_coo()
    with path.open("wb") as file:
        for array in (np.array([len(x.shape), *x.shape, x.nnz]), *coords.T, values):
            file.write(array.tobytes())


@dataclass
class Tensor:
    """A .tns file, with binary copies in `cache` so that no contender waits on parsing."""

    tns: Path
    cache: Path

    def __post_init__(self) -> None:
        self.name = self.tns.stem
        self.x = mw.read(self.tns)
        self.large = self.x.nnz > 1_000_000
        self.splatt_bin = self.cache / f"{self.name}.splatt.bin"
        self.alto_bin = self.cache / f"{self.name}.alto.bin"
        ordered = mw.read(self.tns, traversal="lexicographic")
        mw.write(ordered, self.splatt_bin)
        write_alto_binary(ordered, self.alto_bin)

    @property
    def iterations(self) -> int:
        """Enough that the peers' rounded timings average out."""
        return 30 if not self.large else 3 if self.x.nnz < 10_000_000 else 2


def output_of(command: list[object], threads: int, **settings: str) -> str:
    names = ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
    counts = dict.fromkeys(names, str(threads)) | settings
    result = subprocess.run(
        [str(part) for part in command],
        env=os.environ | counts,
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode != 0:
        raise RuntimeError(f"{command} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def after_the_first(pattern: str, output: str) -> float:
    times = [float(seconds) for seconds in re.findall(pattern, output)[1:]]
    if not times:
        raise RuntimeError(f"found no iteration times in:\n{output}")
    return float(np.mean(times))


def modeweave_iteration(tensor: Tensor, rank: int, threads: int, dtype: str = "float64") -> float:
    clock: list[float] = []
    mw.cp(
        tensor.x,
        rank,
        tol=0,
        max_iters=tensor.iterations,
        threads=threads,
        dtype=dtype,
        progress=lambda *_: clock.append(time.perf_counter()),
    )
    return float(np.mean(np.diff(clock)))


def alto_iteration(program: Path, tensor: Tensor, rank: int, threads: int) -> float:
    command = [program, "-b", tensor.alto_bin, "-r", rank, "-m", tensor.iterations, "-e", 1e-300]
    command += ["-l", "ALS"]  # It has no default, and picks by chance.
    return after_the_first(r"it: \d+.*time\(for MTTKRP\): (\S+)", output_of(command, threads))


def splatt_command(
    program: Path, path: Path, rank: int, iterations: int, threads: int
) -> list[object]:
    return [
        program,
        "cpd",
        path,
        "-r",
        rank,
        "-i",
        iterations,
        "-t",
        threads,
        "--tol",
        0,
        "--nowrite",
    ]


def splatt_iteration(
    program: Path, tensor: Tensor, rank: int, threads: int, flags: list[str]
) -> float:
    command = splatt_command(program, tensor.splatt_bin, rank, tensor.iterations, threads) + flags
    output = output_of(command, threads, OPENBLAS_NUM_THREADS="1")
    return after_the_first(r"its = +\d+ \((\S+)s\)", output)


def best_splatt_flags(program: Path, tensor: Tensor, threads: int) -> list[str]:
    return min(
        SPLATT_FLAGS, key=lambda flags: splatt_iteration(program, tensor, 16, threads, flags)
    )


def peer_iteration(name: str, tensor: Tensor, rank: int, threads: int) -> float:
    """A threaded BLAS would fight GenTen's own threads."""
    is_genten = name == "pygenten"
    iterations = tensor.iterations if is_genten else 1 if tensor.large else 2
    command = [sys.executable, BENCH / "peers.py", name, tensor.splatt_bin, rank, iterations]
    settings = {"OPENBLAS_NUM_THREADS": "1", "OMP_PROC_BIND": "spread"} if is_genten else {}
    return float(re.findall(r"^seconds (\S+)", output_of(command, threads, **settings), re.M)[-1])


def modeweave_command(path: Path, rank: int, iterations: int, threads: int) -> list[object]:
    options = ["--rank", rank, "--max-iters", iterations, "--tol", 0, "--threads", threads]
    return [sys.executable, "-m", "modeweave", "cp", path, *options]


def whole_run(command: list[object], threads: int) -> tuple[float, float]:
    """Wall-clock seconds and peak resident bytes."""
    seconds, peak = output_of([sys.executable, "-c", MEASURE, *command], threads).split()
    return float(seconds), float(peak)


def native(suite: str, tensor: Tensor, threads: int, rounds: int) -> dict[str, list[float]]:
    samples = defaultdict(list)
    for line in output_of(
        [NATIVE, suite, tensor.splatt_bin, threads, rounds], threads
    ).splitlines():
        name, value = line.split()
        samples[name].append(float(value))
    return samples


def peer(args: Namespace, name: str) -> Path:
    if getattr(args, name) is None:
        raise FileNotFoundError(f"this table needs --{name}")
    return getattr(args, name)

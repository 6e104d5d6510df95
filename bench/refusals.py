"""Gives the command line input past each limit, under a memory cap, and times each refusal."""

import gzip
import io
import os
import resource
import struct
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

CAP = 400 << 20
# A command, and the cause that its message must name.
CASES = {
    "info order.tns": "order",
    "info order.bin": "order",
    "info index.tns": "4294967295",
    "info count.bin": "truncated",
    "info line.tns.gz": "line 2",
    "info line.csv.gz --modes a,b": "line 1",
    "info later.csv.gz --modes a,b": "line 100",
    "info times.csv --modes a,time:1s": "50,000,000 bins",
    "cp small.tns --rank 4097": "4096",
    "cp long.tns --rank 16": "GB of memory",
    "cp long.tns --rank 16 --loss poisson": "GB of memory",
    "cp long.tns --rank 16 --missing unknown": "GB of memory",
    "tucker long.tns --ranks 1": "GB of memory",
    "tucker wide.tns --ranks 300": "2^24",
    "rank small.tns --ranks 2:99999999999": "4096",
    "predict huge.npz small.tns": "huge.npz: ",
}


def write_files(folder: Path) -> None:
    header = struct.pack("<iQQ", 0, 8, 8)
    endless = gzip.compress(b"1" * (1 << 24), 1) * 64
    files = {
        "order.tns": b"1 " * 10,
        "order.bin": header + struct.pack("<Q", 10**9),
        "index.tns": b"1 4294967297 1\n",
        "count.bin": header + struct.pack("<4Q", 2, 9, 9, 10**15),
        "line.tns.gz": gzip.compress(b"1 1 1\n") + endless,
        "line.csv.gz": endless,
        "later.csv.gz": gzip.compress(b"a,b\n" * 99) + endless,
        "times.csv": b"a,time\nx,1900-01-01\nx,2200-01-01\n",
        "small.tns": b"1 1 1\n",
        "long.tns": b"1 1 1\n4000000000 1 1\n",
        "wide.tns": b"300 300 300 1\n",
    }
    for name, contents in files.items():
        (folder / name).write_bytes(contents)
    np.savez(folder / "huge.npz", format_version=2, kind="cp", order=1)
    claim = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        claim, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    )
    with zipfile.ZipFile(folder / "huge.npz", "a") as archive:
        archive.writestr("weights.npy", claim.getvalue())


def attempt(command: str, folder: str) -> dict[str, Any]:
    started = time.perf_counter()
    result = subprocess.run(
        [sys.executable, "-m", "modeweave", *command.split()],
        cwd=folder,
        # Each BLAS would reserve memory for every core.
        env=os.environ | {"OMP_NUM_THREADS": "2"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
        capture_output=True,
        text=True,
    )
    seconds = time.perf_counter() - started
    return {"status": result.returncode, "message": result.stderr, "seconds": seconds}


def try_all() -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder))
        return [attempt(command, folder) | {"cause": cause} for command, cause in CASES.items()]


if __name__ == "__main__":
    for command, outcome in zip(CASES, try_all(), strict=True):
        print(f"{outcome['seconds']:.2f} s  {command}\n        {outcome['message'].strip()}")

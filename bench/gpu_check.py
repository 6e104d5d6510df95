"""Runs a card's tests side by side, and then its benchmarks in turn, until time is up.

Each job's output is saved as it comes, and one page of results is rewritten after each job.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Lock

from markdown_tables import markdown

ROOT = Path(__file__).resolve().parents[1]
SMOKE_SECONDS = 60
SHARDS = 4
Jobs = dict[str, list[object]]


class Check:
    def __init__(self, folder: Path) -> None:
        self.folder, self.rows, self.lock = folder, [["Job", "Result", "Seconds"]], Lock()
        self.figures: list[str] = []
        folder.mkdir(parents=True, exist_ok=True)

    def run(self, name: str, command: list[object], deadline: float) -> None:
        started, path = time.time(), self.folder / f"{name}.log"
        with path.open("w") as log:
            try:
                result = self._wait(command, log.fileno(), deadline - started)
            except OSError as error:
                result = f"failed to start: {error.strerror}"
        figures = [
            line for line in path.read_text(errors="replace").splitlines() if ", ms: " in line
        ]
        with self.lock:
            self.rows.append([name, result, f"{time.time() - started:.0f}"])
            self.figures += [f"- {line}" for line in figures]
            (self.folder / "results.md").write_text(self.page())

    @staticmethod
    def _wait(command: list[object], log: int, seconds: float) -> str:
        if seconds <= 0:
            return "no time left"
        job = subprocess.Popen(
            list(map(str, command)), cwd=ROOT, stdout=log, stderr=log, start_new_session=True
        )
        try:
            return "passed" if job.wait(seconds) == 0 else "failed"
        except subprocess.TimeoutExpired:
            os.killpg(job.pid, signal.SIGKILL)
            job.wait()
            return "out of time"

    def side_by_side(self, jobs: Jobs, deadline: float) -> None:
        with ThreadPoolExecutor(len(jobs)) as pool:
            list(pool.map(self.run, jobs, jobs.values(), [deadline] * len(jobs)))

    def in_turn(self, jobs: Jobs, deadline: float) -> None:
        """Each may take an even share of what is left."""
        for left, (name, command) in zip(range(len(jobs), 0, -1), jobs.items(), strict=True):
            self.run(name, command, time.time() + (deadline - time.time()) / left)

    def page(self) -> str:
        return "\n".join([markdown(self.rows), "", *self.figures, ""])

    def has_passed(self) -> bool:
        """A benchmark that is cut short has still given figures."""
        return all(
            result == "passed" or (name.startswith("bench") and result == "out of time")
            for name, result, _ in self.rows[1:]
        )


def test_jobs(tests: list[object]) -> Jobs:
    jobs: Jobs = {
        f"conformance-{shard}": [
            *("env", f"GTEST_TOTAL_SHARDS={SHARDS}", f"GTEST_SHARD_INDEX={shard}"),
            *(*tests, "--gtest_filter=*Gpu*"),
        ]
        for shard in range(SHARDS)
    }
    files = sorted(ROOT.glob("tests/python/test_tubal*.py"))
    jobs["python-tubal"] = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        *files,
        "-k",
        "cuda",
    ]
    sanitizer = ["compute-sanitizer", "--error-exitcode", "1", "--tool"]
    slow = "*EveryLength*:*Recover*/GpuChunked:*Recover*/GpuStreamed"
    jobs["memcheck"] = [*sanitizer, "memcheck", *tests, f"--gtest_filter=*Gpu*:-{slow}"]
    # Races are sought in the project's own kernels, on the tests that reach them all.
    reaching = "*OnePanel*/GpuBatched:*Recover*/GpuBatched:*Gpu_order3:*Sparse*/Gpu"
    own = ["--kernel-name", "kns=run_kernel"]
    jobs["racecheck"] = [*sanitizer, "racecheck", *own, *tests, f"--gtest_filter={reaching}"]
    return jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--deadline", type=float, required=True, help="in seconds since 1970")
    args, for_benchmarks = parser.parse_known_args()
    check, tests = Check(args.out), [args.build / "tests/cpp/modeweave_tests", "--gtest_brief=1"]
    smoke = [*tests, "--gtest_filter=*Smoke*/Gpu*"]
    check.run("smoke", smoke, min(time.time() + SMOKE_SECONDS, args.deadline))
    check.side_by_side(test_jobs(tests), (time.time() + args.deadline) / 2)
    # These fill the card's memory, or watch how much of it is free.
    alone = [sys.executable, "-m", "pytest", "-q", "--tb=short", "tests/python/test_gpu.py"]
    bench = [
        sys.executable,
        "bench/gpu.py",
        "--native",
        args.build / "bench/native",
        *for_benchmarks,
    ]
    suites = {
        f"bench-{suite}": [*bench, "--suites", suite, "--json", args.out / f"{suite}.json"]
        for suite in ("sparse", "large", "resident", "transfers")
    }
    check.in_turn({"python-arrays": alone, **suites}, args.deadline)
    print(check.page())
    sys.exit(0 if check.has_passed() else 1)


if __name__ == "__main__":
    main()

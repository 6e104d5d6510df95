"""Runs a card's tests side by side, and then its benchmarks in turn, until time is up.

It leaves one archive, which is rewritten after each job. That has each job's output, and one page
of results with the end of each failed log.
"""

import argparse
import os
import signal
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Lock

from markdown_tables import markdown

ROOT = Path(__file__).resolve().parents[1]
SMOKE_SECONDS = 60
SHARDS = 4
# The whole page should fit a terminal's scrollback.
FAILURE_CHARACTERS = 7000
Jobs = dict[str, list[object]]


class Check:
    def __init__(self, folder: Path, archive: Path) -> None:
        self.folder, self.rows, self.lock = folder, [["Job", "Result", "Seconds"]], Lock()
        self.figures: list[str] = []
        self.archive = archive
        for own in (folder, archive.parent):
            own.mkdir(parents=True, exist_ok=True)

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
            with tarfile.open(partial := self.archive.with_suffix(".partial"), "w:gz") as archive:
                for done in ["results", *(row[0] for row in self.rows[1:])]:
                    for file in self.folder.glob(f"{done}.*"):
                        archive.add(file, f"gpu-results/{file.name}")
            partial.replace(self.archive)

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
        failed, ends = self.failures(), []
        for name in failed:
            log = (self.folder / f"{name}.log").read_text(errors="replace")
            ends += ["", f"## {name}", "```", log[-FAILURE_CHARACTERS // len(failed) :], "```"]
        return "\n".join([markdown(self.rows), "", *self.figures, *ends, ""])

    def failures(self) -> list[str]:
        """A benchmark that is cut short has still given figures."""
        return [
            name
            for name, result, _ in self.rows[1:]
            if result != "passed" and not (name.startswith("bench") and result == "out of time")
        ]


def test_jobs(tests: list[object]) -> Jobs:
    jobs: Jobs = {
        f"conformance-{shard}": [
            *("env", f"GTEST_TOTAL_SHARDS={SHARDS}", f"GTEST_SHARD_INDEX={shard}"),
            *(*tests, "--gtest_filter=*Gpu*"),
        ]
        for shard in range(SHARDS)
    }
    files = [*sorted(ROOT.glob("tests/python/test_tubal*.py")), "tests/python/test_torch.py"]
    jobs["python-products"] = [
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
    # Races are sought in the project's own kernels, with the test that reaches them all.
    reaching = "*EveryKernel*/Gpu"
    own = ["--kernel-name", "kns=run_kernel"]
    jobs["racecheck"] = [*sanitizer, "racecheck", *own, *tests, f"--gtest_filter={reaching}"]
    return jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--deadline", type=float, required=True, help="in seconds since 1970")
    args, for_benchmarks = parser.parse_known_args()
    check = Check(args.build / "logs", args.out / "gpu-results.tar.gz")
    tests = [args.build / "tests/cpp/modeweave_tests", "--gtest_brief=1"]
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
        f"bench-{suite}": [
            *bench,
            "--suites",
            suite,
            "--json",
            check.folder / f"bench-{suite}.json",
        ]
        for suite in ("sparse", "large", "resident", "transfers")
    }
    check.in_turn({"python-arrays": alone, **suites}, args.deadline)
    print(check.page())
    sys.exit(1 if check.failures() else 0)


if __name__ == "__main__":
    main()

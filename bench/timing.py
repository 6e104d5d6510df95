"""What the benchmarks share."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

Contenders = dict[str, Callable[[], object]]


def cpu_name() -> str:
    """Virtual machines often give no more of a name than the maker's, so the model is added."""
    facts = dict(re.findall(r"(.*?)\s*: (.*)", Path("/proc/cpuinfo").read_text()))
    return f"{facts.get('model name')}, family {facts.get('cpu family')} model {facts.get('model')}"


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def timed(call: Callable[..., object], *arguments: object, **options: object) -> tuple:
    """The result, and its CPU seconds."""
    started = time.process_time()
    return call(*arguments, **options), time.process_time() - started


def race(contenders: Contenders, rounds: int, patience: float, rest: float = 0) -> dict[str, float]:
    """Each contender's median seconds over interleaved rounds, after a call to warm it up.

    One that takes longer than `patience` keeps its first time, and one that takes a fifth of that
    runs three rounds. A `rest` before each turn lets the last contender's threads stop spinning.
    """
    first = {name: seconds(call) for name, call in contenders.items()}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for turn in range(rounds):
        for name, call in contenders.items():
            if first[name] < (patience if turn < 3 else patience / 5):
                time.sleep(rest)
                if times[name] and times[name][0] < 0.02:
                    call()  # Wakes its threads, which would otherwise be much of its time.
                times[name].append(seconds(call))
    return {name: median(found or [first[name]]) for name, found in times.items()}

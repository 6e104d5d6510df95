"""Times the command line on large logs: CPU seconds and peak memory, over interleaved rounds."""

import os
import shlex
import subprocess
import sys
from argparse import Namespace
from multiprocessing import Process
from pathlib import Path
from statistics import median

from markdown_tables import markdown, number

ROWS, ROUNDS = 5_000_000, 5
FOLDER = Path(__file__).resolve().parents[1] / "build/tables"
MODES = "--modes user,host,time:1h"
CASES = {
    "ISO times": f"convert iso.csv x.bitif {MODES}",
    "%m/%d/%Y times": f"convert us.csv x.bitif {MODES}",
    "a tenth of the rows": f"convert tenth.csv x.bitif {MODES}",
    "that tenth, ten times over": f"convert repeated.csv x.bitif {MODES}",
    "score a tenth": "score model.npz tenth.csv --out /dev/null",
    "score all": "score model.npz iso.csv --out /dev/null",
}


def write_logs(folder: Path) -> None:
    """A month of events by 50,000 users on 2,000 hosts, with a few of each far the busiest."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    users, hosts = ((rng.random(ROWS) ** 3 * count).astype(int) for count in (50_000, 2_000))
    seconds = np.sort(rng.integers(0, 30 * 86400, ROWS))
    log = pd.DataFrame(
        {
            "user": np.array([f"user{n:05}" for n in range(50_000)], object)[users],
            "host": np.array([f"srv{n:04}" for n in range(2_000)], object)[hosts],
            "time": pd.Timestamp("2024-03-01") + pd.to_timedelta(seconds, "s"),
        }
    )
    log.to_csv(folder / "iso.csv", index=False)
    log.to_csv(folder / "us.csv", index=False, date_format="%m/%d/%Y %H:%M:%S")
    log[::10].to_csv(folder / "tenth.csv", index=False)
    pd.concat([log[::10]] * 10).to_csv(folder / "repeated.csv", index=False)


def cost(command: list[str], folder: Path) -> tuple[float, float]:
    """CPU seconds and peak megabytes."""
    child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"{shlex.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def reading(_: Namespace) -> str:
    ours = [sys.executable, "-m", "modeweave"]
    if not (FOLDER / "model.npz").exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        # A child's peak starts from its parent's size, so this process stays small.
        (writer := Process(target=write_logs, args=[FOLDER])).start()
        writer.join()
        cost([*ours, *f"cp iso.csv {MODES} --rank 8 --max-iters 5 --out model.npz".split()], FOLDER)
    rounds = [
        {name: cost([*ours, *line.split()], FOLDER) for name, line in CASES.items()}
        for _ in range(ROUNDS)
    ]
    seconds, peaks = ({n: median(r[n][k] for r in rounds) for n in CASES} for k in (0, 1))
    tenfold = peaks["that tenth, ten times over"] / peaks["a tenth of the rows"]
    limits = {
        "Peak MB": (peaks["ISO times"], 600),
        "%m/%d/%Y's time over ISO's": (seconds["%m/%d/%Y times"] / seconds["ISO times"], 2),
        "Memory's growth with ten times the rows": (tenfold, 2),
        "The same for score": (peaks["score all"] / peaks["score a tenth"], 2),
    }
    for name, (found, most) in limits.items():
        print(f"{name}: {found:.3g}, {'within' if found <= most else 'PAST'} {most:.3g}")
    rows = [[name, number(seconds[name]), number(peaks[name])] for name in CASES]
    return markdown([["Five million rows of CSV", "CPU seconds", "Peak MB"], *rows])

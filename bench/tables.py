"""Times the command line on large logs: CPU seconds and peak memory, over interleaved rounds."""

import argparse
import os
import shlex
import subprocess
import sys
from multiprocessing import Process
from pathlib import Path
from statistics import median

from timing import cpu_name

ROWS = 5_000_000
MODES = "--modes user,host,time:1h"
CASES = {
    "ISO times": f"convert iso.csv x.bitif {MODES}",
    "%m/%d/%Y times": f"convert us.csv x.bitif {MODES}",
    "a tenth of the rows": f"convert tenth.csv x.bitif {MODES}",
    "that tenth, ten times over": f"convert repeated.csv x.bitif {MODES}",
    "score a tenth": "score model.npz tenth.csv --out /dev/null",
    "score all": "score model.npz iso.csv --out /dev/null",
}
EARLIER = "ISO times, earlier release"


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
        sys.exit(f"{shlex.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("build/tables"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--earlier", help="the command of an earlier release, to compare with")
    args = parser.parse_args()
    ours = [sys.executable, "-m", "modeweave"]
    if not (args.folder / "model.npz").exists():
        args.folder.mkdir(parents=True, exist_ok=True)
        # A child's peak starts from its parent's size, so this process stays small.
        (writer := Process(target=write_logs, args=[args.folder])).start()
        writer.join()
        fit = f"cp iso.csv {MODES} --rank 8 --max-iters 5 --out model.npz"
        cost([*ours, *fit.split()], args.folder)

    commands = {name: [*ours, *line.split()] for name, line in CASES.items()}
    if args.earlier:
        commands[EARLIER] = [*shlex.split(args.earlier), *CASES["ISO times"].split()]
    rounds = [{n: cost(c, args.folder) for n, c in commands.items()} for _ in range(args.rounds)]
    seconds, peaks = ({n: median(r[n][k] for r in rounds) for n in commands} for k in (0, 1))
    print(f"{cpu_name()}; {ROWS:,} rows, {(args.folder / 'iso.csv').stat().st_size / 1e6:.0f} MB")
    for name in commands:
        print(f"{name:<30}{seconds[name]:6.2f} CPU s{peaks[name]:7.0f} MB")

    tenfold = peaks["that tenth, ten times over"] / peaks["a tenth of the rows"]
    limits = {
        "peak MB": (peaks["ISO times"], 600),
        "%m/%d/%Y's time over ISO's": (seconds["%m/%d/%Y times"] / seconds["ISO times"], 2),
        "memory's growth with ten times the rows": (tenfold, 2),
        "the same for score": (peaks["score all"] / peaks["score a tenth"], 2),
    }
    if args.earlier:
        limits["time over the earlier release's"] = seconds["ISO times"] / seconds[EARLIER], 1
    for name, (found, most) in limits.items():
        print(f"{name}: {found:.3g}, {'within' if found <= most else 'PAST'} {most:.3g}")


if __name__ == "__main__":
    main()

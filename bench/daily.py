"""Measures the daily job: anomalies on DARPA, updates on the flights, and the speed of queries."""

import runpy
import tempfile
import time
from argparse import Namespace
from pathlib import Path
from statistics import median

import modeweave as mw
import numpy as np
import pandas as pd
from markdown_tables import markdown, number
from sklearn.metrics import average_precision_score, roc_auc_score
from timing import race, seconds

ROOT = Path(__file__).resolve().parents[1]
SEEDS = 3


def judged_days(log: pd.DataFrame, days: int, seed: int) -> list[float]:
    """Fits the first days, and then judges each day before taking it in.

    A log has two columns of labels, `time` and `attack`. A pair in one hour is an attack if any of
    its rows is. The swaps are harmless pairs of known labels, with the second label shuffled.
    """
    pair, date = list(log)[:2], log.time.dt.floor("D")
    past, keys = date < date.min() + pd.Timedelta(days=days), [*pair, "window"]
    x = mw.from_frame(log[past], [*pair, "time:hour"])
    model = first = mw.cp(x, 32, loss="poisson", seed=seed)
    judged, swaps = [], []
    for _, day in log[~past].groupby(date):
        rows = day[[*pair, "time"]]
        scores = {"updated": model.score(rows).surprise, "first": first.score(rows).surprise}
        cells = day.assign(window=day.time.dt.floor("h"), **scores).groupby(keys)
        cells = cells[["attack", *scores]].max().join(model.alerts(rows).set_index(keys).surprise)
        judged.append(cells)
        known = cells[~cells.attack].reset_index()
        known = known[known[pair[0]].isin(x.labels[0]) & known[pair[1]].isin(x.labels[1])]
        swapped = known.sample(min(len(known), 72), random_state=seed)[keys]
        swapped[pair[1]] = np.random.default_rng(seed).permutation(swapped[pair[1]].to_numpy())
        both = model.alerts(pd.concat([rows, swapped.rename(columns={"window": "time"})]))
        swaps += [own[keys].merge(both).assign(swap=n) for n, own in enumerate((known, swapped))]
        model = model.update(rows, forget=0.99)
    cells, swapped = pd.concat(judged), pd.concat(swaps)
    precisions = [average_precision_score(cells.attack, cells[c]) for c in ("surprise", *scores)]
    return [*precisions, roc_auc_score(swapped.swap, swapped.surprise)]


def attacks(args: Namespace) -> str:
    sites = pd.read_parquet(args.data / "alerts.parquet").groupby("site")
    logs = {
        "DARPA": ([pd.read_parquet(args.data / "darpa-june.parquet")], 14),
        "Four testbeds": ([log.drop(columns="site") for _, log in sites], 2),
    }
    table = [
        [
            "Average precision",
            "`alerts`",
            "`score`",
            "`score`, never updated",
            "Swaps: AUC of `alerts`",
        ]
    ]
    for name, (own, days) in logs.items():
        runs = [np.mean([judged_days(log, days, s) for log in own], axis=0) for s in range(SEEDS)]
        table.append([name, *(f"{median(figures):.3f}" for figures in zip(*runs, strict=True))])
    return markdown(table)


def a_day(rows: int, pairs: int) -> float:
    """The CPU seconds of a day's alerts and update, among 10,000 users and 1,000 hosts."""
    rng = np.random.default_rng(0)
    users, hosts = (rng.integers(0, count, pairs).astype(str) for count in (10**4, 10**3))

    def day(number: int) -> pd.DataFrame:
        chosen = (pairs * rng.random(rows) ** 3).astype(int)
        when = pd.to_datetime(86400 * number + np.sort(rng.integers(0, 86400, rows)), unit="s")
        return pd.DataFrame({"user": users[chosen], "host": hosts[chosen], "time": when})

    x = mw.from_frame(day(0), ["user", "host", "time:hour"])
    model, today = mw.cp(x, 32, loss="poisson", max_iters=10).update(day(1)), day(2)
    started = time.process_time()
    model.alerts(today, threads=1)
    model.update(today, forget=0.99, threads=1)
    return time.process_time() - started


def updates(_: Namespace) -> str:
    """From 60 days, it takes in the next 30 one by one, and is tested on the week after."""
    flights = runpy.run_path(str(ROOT / "examples/flights.py"))["load_flights"]().dropna(
        subset="tailnum"
    )
    day = flights.time.dt.dayofyear
    week, table = (
        flights[day.between(91, 97)],
        [
            [
                "Flights, rank 16",
                "Mean surprise: never updated",
                "Updated",
                "Refitted",
                "Last update, ms",
                "Times faster",
            ]
        ],
    )
    for modes in (["carrier", "origin", "dest", "time:hour"], ["tailnum", "dest", "time:weekday"]):
        runs = []
        for seed in range(SEEDS):

            def fit(last: int, modes: list[str] = modes, seed: int = seed) -> mw.CPModel:
                return mw.cp(
                    mw.from_frame(flights[day <= last], modes), 16, loss="poisson", seed=seed
                )

            model = first = fit(60)
            for today in range(61, 91):
                rows, before = flights[day == today], model
                model = model.update(rows)
            times = race(
                {"update": lambda m=before, r=rows: m.update(r), "refit": lambda: fit(90)}, 1, 60
            )
            surprises = [m.score(week).surprise.mean() for m in (first, model, fit(90))]
            runs.append([*surprises, 1e3 * times["update"], times["refit"] / times["update"]])
        middle = np.median(runs, axis=0)
        table.append(
            [" x ".join(modes), *(f"{s:.3f}" for s in middle[:3]), *map(number, middle[3:])]
        )
    return markdown(table)


def queries(_: Namespace) -> str:
    rng = np.random.default_rng(0)
    users = pd.Series(np.arange(10**6)).astype(str).radd("u")
    log = pd.DataFrame(
        {
            "user": users,
            "host": rng.integers(0, 1000, 10**6),
            "time": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(0, 86400, 10**6), "s"),
        }
    )
    with tempfile.TemporaryDirectory() as folder:
        mw.cp(
            mw.from_frame(log, ["user", "host", "time:hour"]), 16, loss="poisson", max_iters=2
        ).save(f"{folder}/m.npz")
        model = mw.load(f"{folder}/m.npz")
    times = [seconds(lambda row=log[n : n + 1]: model.score(row)) for n in range(50)]

    cells = np.column_stack([rng.integers(0, 10**4, 10**6), rng.integers(0, 10**5, 10**6)])
    shop = mw.cp(mw.SparseTensor(cells, np.ones(10**6)), 16, max_iters=2)
    people, items = shop.factors[0] * shop.weights, shop.factors[1]

    def with_numpy() -> None:
        for first in range(0, len(people), 100):
            np.argpartition(people[first : first + 100] @ items.T, -10, axis=1)[:, -10:]

    asked = pd.DataFrame({0: np.arange(len(people))})
    top = race({"ours": lambda: shop.top(1, asked), "numpy": with_numpy}, 2, 30)
    return markdown(
        [
            ["Rank 16", "Seconds"],
            ["`score` of one row against a million labels", f"{median(times):.4f}"],
            ["The first such call, which indexes the labels", number(times[0])],
            [
                "`alerts` and `update` of a million rows of 5,000 pairs, at rank 32",
                number(a_day(10**6, 5000)),
            ],
            ["The same of 200,000 pairs", number(a_day(10**6, 200_000))],
            ["`top` for 10,000 users over 100,000 items", number(top["ours"])],
            ["NumPy's product and `argpartition`, 100 users at a time", number(top["numpy"])],
        ]
    )

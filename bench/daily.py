"""Measures the daily job: anomalies on DARPA, updates on the flights, and the speed of queries."""

import argparse
import runpy
import tempfile
import warnings
from pathlib import Path
from statistics import median
from typing import Any

import modeweave as mw
import numpy as np
import pandas as pd
from markdown_tables import markdown, number, replace_tables
from sklearn.metrics import average_precision_score, roc_auc_score
from timing import cpu_name, race, seconds

ROOT = Path(__file__).resolve().parents[1]


def rarity(train: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
    """The baseline adds up, over the modes, minus the log of each label's share."""
    train, rows = (frame.assign(time=frame.time.dt.hour) for frame in (train, rows))
    counts = [
        rows[c].map(train[c].value_counts()).astype(float).fillna(0) for c in ("src", "dst", "time")
    ]
    return -np.log((np.array(counts) + 0.5) / len(train)).sum(axis=0)


def attacks(path: Path, seeds: int) -> str:
    log = pd.read_parquet(path).astype({"src": str, "dst": str})
    train, rest = log[log.time < "1998-06-15"], log[log.time >= "1998-06-15"]
    test = rest.groupby(["src", "dst", rest.time.dt.floor("h")]).attack.any().reset_index()
    known = test[~test.attack & test.src.isin(set(train.src)) & test.dst.isin(set(train.dst))]
    x = mw.from_frame(train, ["src", "dst", "time:hour"])

    def judged(score: Any, seed: int) -> tuple[float, float]:
        swapped = known.sample(1000, random_state=seed)
        swapped["dst"] = np.random.default_rng(seed).permutation(swapped.dst.to_numpy())
        is_swapped = np.repeat([0, 1], [len(known), len(swapped)])
        return (
            average_precision_score(test.attack, score(test)),
            roc_auc_score(is_swapped, score(pd.concat([known, swapped]))),
        )

    found = {
        "Each label's rarity": [judged(lambda rows: rarity(train, rows), s) for s in range(seeds)]
    }
    for rank in (8, 32):
        models = [mw.cp(x, rank, loss="poisson", seed=seed) for seed in range(seeds)]
        found[f"Poisson, rank {rank}"] = [
            judged(lambda rows, m=model: m.score(rows).surprise, seed)
            for seed, model in enumerate(models)
        ]
    table = [["DARPA: median (least)", "Attacks: average precision", "Swapped destinations: AUC"]]
    table += [
        [name, *(f"{median(f):.3f} ({min(f):.3f})" for f in zip(*runs, strict=True))]
        for name, runs in found.items()
    ]
    return markdown(table)


def updates(seeds: int) -> str:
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
        for seed in range(seeds):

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


def queries() -> str:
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
            ["`top` for 10,000 users over 100,000 items", number(top["ours"])],
            ["NumPy's product and `argpartition`, 100 users at a time", number(top["numpy"])],
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--darpa", type=Path, help="a Parquet file with src, dst, time and attack")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    tables = {"attacks": attacks(args.darpa, args.seeds)} if args.darpa else {}
    tables |= {"updates": updates(args.seeds), "queries": queries()}
    tables["machine"] = f"Measured on {cpu_name()} ({mw._core.devices()[0][2]})."
    print(*tables.values(), sep="\n\n")
    replace_tables(ROOT / "docs/anomalies.md", tables)


if __name__ == "__main__":
    main()

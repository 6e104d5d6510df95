"""Measures `fill` beside the published method and plain baselines, and redraws docs/filling.md."""

import argparse
import runpy
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd
import scipy.io
from markdown_tables import geometric_mean, markdown, number, replace_tables
from timing import cpu_name, seconds

ROOT = Path(__file__).resolve().parents[1]
# The share that is missing, whether by whole days, and LRTC-TNN's RMSE as transdim publishes it.
MASKS = [
    (0.3, False, 24.9),
    (0.7, False, 29.5),
    (0.9, False, 38.1),
    (0.3, True, 47.6),
    (0.7, True, 41.8),
]


def rmse(filled: np.ndarray, truth: np.ndarray, cells: np.ndarray) -> float:
    return float(np.sqrt(np.mean((filled - truth)[cells] ** 2)))


def lrtc_tnn(x: np.ndarray) -> np.ndarray:
    """100 steps of ADMM on the unfoldings, with the top tenth of the singular values unshrunk."""
    gaps, current = np.isnan(x), np.nan_to_num(x)
    parts, duals, penalty = np.zeros((3, *x.shape)), np.zeros((3, *x.shape)), 1e-5
    for _ in range(100):
        penalty *= 1.05
        for axis, size in enumerate(x.shape):
            moved = np.moveaxis(current - duals[axis] / penalty, axis, 0)
            flat, cut = moved.reshape(size, -1), 1 / (3 * penalty)
            u, squares, _ = np.linalg.svd(flat @ flat.T)
            values = np.sqrt(squares)
            shrunk = np.where(np.arange(size) < np.ceil(size / 10), 1, 1 - cut / values)
            low_rank = (u * (shrunk * (values > cut))) @ (u.T @ flat)
            parts[axis] = np.moveaxis(low_rank.reshape(moved.shape), 0, axis)
        current[gaps] = (parts + duals / penalty).mean(axis=0)[gaps]
        duals += penalty * (parts - current)
    return current


def hangzhou(path: Path) -> str:
    truth = scipy.io.loadmat(path)["tensor"].transpose(0, 2, 1).astype(float)
    rows = [
        [
            "Hangzhou, RMSE",
            "LRTC-TNN, published",
            "`fill`",
            "It expected",
            "Seconds",
            "Over one NumPy LRTC-TNN",
        ]
    ]
    ratios = []
    for share, by_days, published in MASKS:
        draws = np.random.RandomState(1000).rand(*((80, 1, 25) if by_days else truth.shape))
        kept = np.broadcast_to(np.round(draws + 0.5 - share) == 1, truth.shape)
        x = np.where(kept & (truth != 0), truth, np.nan)
        started = time.perf_counter()
        filled, info = mw.fill(x, return_info=True)
        taken, error = time.perf_counter() - started, rmse(filled, truth, ~kept & (truth != 0))
        ratios.append(error / published)
        figures = [
            published,
            error,
            info.expected_rmse,
            taken,
            taken / seconds(lambda x=x: lrtc_tnn(x)),
        ]
        rows.append([f"{share:.0%} {'of days' if by_days else 'at random'}", *map(number, figures)])
        print(rows[-1], info.method, flush=True)
    return markdown(
        [*rows, ["**Geometric mean**", "1", f"{geometric_mean(ratios):.3f}", "", "", ""]]
    )


def masks(shape: tuple[int, ...]) -> Iterator[tuple[str, np.ndarray]]:
    """For axes of places, days and hours."""
    rng = np.random.default_rng(0)
    yield "30% at random", rng.random(shape) < 0.3
    yield "30% of whole days", np.broadcast_to(rng.random((*shape[:2], 1)) < 0.3, shape)
    yield (
        "20% in blocks of 4 hours",
        np.broadcast_to((rng.random((shape[1], shape[2] // 4)) < 0.2).repeat(4, axis=1), shape),
    )


def flights() -> str:
    log = runpy.run_path(str(ROOT / "examples/flights.py"))["load_flights"]()
    log = log[log.dest.isin(log.dest.value_counts().index[:20]) & log.time.dt.hour.between(6, 21)]
    truth = np.zeros((20, 365, 16))
    np.add.at(
        truth, (pd.factorize(log.dest)[0], log.time.dt.dayofyear - 1, log.time.dt.hour - 6), 1
    )
    rows = [
        [
            "Flights, RMSE",
            "Interpolation",
            "Historical average",
            "`tubal.complete`",
            "`fill`",
            "It expected",
        ]
    ]
    for name, gaps in masks(truth.shape):
        x = np.where(gaps, np.nan, truth)
        series = pd.DataFrame(x.reshape(len(x), -1).T).interpolate(limit_direction="both")
        average = np.where(gaps, np.nanmean(x, axis=1, keepdims=True), x)
        filled, info = mw.fill(x, return_info=True)
        found = [series.to_numpy().T.reshape(x.shape), average, mw.tubal.complete(x), filled]
        rows.append(
            [
                name,
                *(f"{e:.3f}" for e in [*(rmse(f, truth, gaps) for f in found), info.expected_rmse]),
            ]
        )
        print(rows[-1], info.method, flush=True)
    return markdown(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hangzhou", type=Path, help="transdim's file of metro passengers")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    tables = {"hangzhou": hangzhou(args.hangzhou)} if args.hangzhou else {}
    tables["flights"] = flights()
    tables["machine"] = f"Measured on {cpu_name()} ({mw._core.devices()[0][2]})."
    print(*tables.values(), sep="\n\n")
    replace_tables(ROOT / "docs/filling.md", tables)


if __name__ == "__main__":
    main()

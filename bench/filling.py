"""`fill` beside the published method and plain baselines, and robust PCA of a video."""

import itertools
import runpy
import time
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd
import scipy.io
from markdown_tables import geometric_mean, markdown, number
from matplotlib.figure import Figure
from tensorly.datasets import load_indian_pines
from timing import seconds

ROOT = Path(__file__).resolve().parents[1]
VIDEO = Path("/usr/share/doc/opencv-doc/examples/data/vtest.avi")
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


def hangzhou(args: Namespace) -> str:
    truth = scipy.io.loadmat(args.data / "hangzhou.mat")["tensor"].transpose(0, 2, 1).astype(float)
    rows = [
        [
            "Hangzhou, RMSE",
            "LRTC-TNN, published",
            "`fill`",
            "It expected",
            "Its interval",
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
        rows[-1].insert(4, " to ".join(map(number, info.rmse_interval)))
    return markdown(
        [*rows, ["**Geometric mean**", "1", f"{geometric_mean(ratios):.3f}", *[""] * 4]]
    )


def masks(shape: tuple[int, ...], seed: int) -> Iterator[tuple[str, np.ndarray]]:
    """The last axis is hours or spectral bands. Blocks hit all of the first axis at once."""
    rng = np.random.default_rng(seed)
    yield "50% at random", rng.random(shape) < 0.5
    yield "30% of fibers", np.broadcast_to(rng.random((*shape[:2], 1)) < 0.3, shape)
    blocks = (rng.random((shape[1], shape[2] // 4)) < 0.2).repeat(4, axis=1)
    yield "20% in blocks of 4", np.broadcast_to(blocks, shape)


def hourly_flights() -> np.ndarray:
    log = runpy.run_path(str(ROOT / "examples/flights.py"))["load_flights"]()
    log = log[log.dest.isin(log.dest.value_counts().index[:20]) & log.time.dt.hour.between(6, 21)]
    counts = np.zeros((20, 365, 16))
    np.add.at(
        counts, (pd.factorize(log.dest)[0], log.time.dt.dayofyear - 1, log.time.dt.hour - 6), 1
    )
    return counts


def interpolated(x: np.ndarray, axis: int) -> np.ndarray:
    moved = np.moveaxis(x, axis, 0)
    lines = pd.DataFrame(moved.reshape(len(moved), -1)).interpolate(limit_direction="both")
    return np.moveaxis(lines.fillna(np.nanmean(x)).to_numpy().reshape(moved.shape), 0, axis)


def fill_baselines(_: Namespace) -> str:
    """Interpolation and the average each get their best axis. Later seeds run only fill."""
    arrays = {
        "Flights": hourly_flights(),
        "Indian Pines": np.asarray(load_indian_pines().tensor, float),
    }
    heads = ["Interpolation", "Average", "`tubal.complete`", "`fill`", "It expected", "Seconds"]
    rows, ratios = [["RMSE", *heads]], []
    for (name, truth), seed in itertools.product(arrays.items(), range(3)):
        if seed and truth.size > 10**6:
            continue
        for pattern, gaps in masks(truth.shape, seed):
            x = np.where(gaps, np.nan, truth)
            started = time.perf_counter()
            filled, info = mw.fill(x, return_info=True)
            taken, error = time.perf_counter() - started, rmse(filled, truth, gaps)
            ratios.append(info.expected_rmse / error)
            if seed:
                continue
            means = [np.nan_to_num(np.nanmean(x, axis, keepdims=True)) for axis in range(3)]
            figures = [
                min(rmse(interpolated(x, axis), truth, gaps) for axis in range(3)),
                min(rmse(mean, truth, gaps) for mean in means),
                rmse(mw.tubal.complete(x.astype(np.float32), tol=1e-4), truth, gaps),
                *(error, info.expected_rmse, taken),
            ]
            rows.append([f"{name}, {pattern}", *map(number, figures)])
            psnr = 20 * np.log10(truth.max() / np.sqrt(np.mean((filled - truth) ** 2)))
            print(rows[-1], f"{psnr:.1f} dB", info.method, flush=True)
    close = sum(abs(ratio - 1) < 0.25 for ratio in ratios)
    return (
        f"{markdown(rows)}\n\nWith other draws of the flights' gaps, `expected_rmse` was within "
        f"25% of the true error in {close} cases of {len(ratios)}."
    )


def video(_: Namespace) -> str:
    import imageio.v3 as iio
    from PIL import Image

    frames = [
        np.asarray(Image.fromarray(frame).convert("L").resize((80, 60), Image.Resampling.BOX))
        for frame in iio.imiter(VIDEO, plugin="FFMPEG")
    ]
    rows = [["100 frames, taking every", "Ghosts, textbook", 'Ghosts, `"auto"`', "Times faster"]]
    for step in (8, 4, 1):
        a = np.stack(frames[: 100 * step : step], 2).astype(float)
        background = np.median(a, 2, keepdims=True)
        people = abs(a - background) > 25
        runs = [
            partial(mw.tubal.robust_pca, a, sparsity=None),
            partial(mw.tubal.robust_pca, a.astype(np.float32), sparsity="auto"),
        ]
        ghosts = [rmse(run()[0], background, people) for run in runs]
        speed = np.median(
            [seconds(runs[0]) / seconds(runs[1]) for _ in range(3 if step == 4 else 1)]
        )
        rows.append([{8: "8th", 4: "4th", 1: "one"}[step], *map(number, [*ghosts, speed])])
    return markdown(rows)


def fill_methods(_: Namespace) -> str:
    rng = np.random.default_rng(0)
    waves = np.sin(
        np.arange(200) / rng.uniform(8, 30, (40, 40, 1)) + rng.uniform(0, 6, (40, 40, 1))
    )
    pulse = np.convolve(rng.standard_normal(69), np.ones(6), "valid")
    delays = np.add.outer(rng.integers(0, 32, 40), rng.integers(0, 32, 40))[..., None]
    arrays = {
        "Unrelated smooth series": waves[:12, :12],
        "Flight schedules": hourly_flights()[:, :120],
        "Hyperspectral image": np.asarray(load_indian_pines().tensor, float)[:48, :48, ::3],
        "One signal, many delays": pulse[(np.arange(64) - delays) % 64],
    }
    kinds = ["interpolation", "average", "unfoldings", "CP", "tubal"]
    figure = Figure(figsize=(12, 4.6), dpi=80, layout="constrained")
    for (name, a), (top, bottom) in zip(arrays.items(), figure.subplots(2, 4).T, strict=True):
        x = np.where(
            rng.random(a.shape) < 0.3, np.nan, a + 0.02 * a.std() * rng.normal(size=a.shape)
        )
        errors = mw.fill(x, return_info=True)[1].errors
        best = (
            np.array([min(e for n, e in errors.items() if kind in n) for kind in kinds]) / a.std()
        )
        top.imshow(x[..., 20] if "image" in name else x[1], aspect="auto", interpolation="nearest")
        top.set(title=name, xticks=[], yticks=[])
        bars = bottom.barh(kinds, best, color=np.where(best == best.min(), "#2f6fde", "#b5bdc9"))
        bottom.bar_label(bars, fmt="%.2f", padding=2)
        bottom.set(xlim=(0, 1.3), ylim=(4.6, -0.6), xlabel="RMSE over the standard deviation")
    figure.savefig(ROOT / "docs/benchmarks/filling.png")
    return "![Four kinds of data, each with gaps, and each method's error on them](filling.png)"

"""Default completion beside an earlier install's. Run as a program, it makes one fit."""

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import modeweave as mw
import numpy as np
from markdown_tables import markdown, number

Cells = tuple[np.ndarray, np.ndarray]


def ratings(count: int, shape: tuple[int, ...] = (6040, 3706, 36)) -> Cells:
    """Made-up stars, in MovieLens's shape: two biases, eight fading tastes, and much noise."""
    rng = np.random.default_rng(0)
    popularity = [1 / (np.arange(size) + size / 30) for size in shape]
    draws = [rng.choice(len(p), count + count // 4, p=p / p.sum()) for p in popularity]
    cells = rng.permutation(np.unique(np.ravel_multi_index(draws, shape)))[:count]
    coords = np.unravel_index(cells, shape)
    user, film, month = (
        rng.standard_normal((n, 10))[i] for n, i in zip(shape, coords, strict=True)
    )
    tastes = (user * film * (1 + 0.3 * month))[:, 2:] @ (0.3 * 0.8 ** np.arange(8))
    stars = 3.5 + 0.4 * user[:, 0] + 0.5 * film[:, 1] + tastes + 0.8 * rng.standard_normal(count)
    return np.column_stack(coords), np.clip(stars.round(), 1, 5)


def problems(tensors: dict[str, mw.SparseTensor]) -> Iterator[tuple[str, Cells]]:
    for name, x in tensors.items():
        coords, values = x.to_coo()
        if values.std() > 0.1 * values.mean():  # Ones alone leave nothing to predict.
            yield name, (coords, values)
    yield "made-up ratings, 100,000", ratings(10**5)
    yield "made-up ratings, 1,000,000", ratings(10**6)


def held_out(count: int) -> np.ndarray:
    return np.random.default_rng(1).random(count) < 0.1


def error_of_mean(values: np.ndarray) -> float:
    hidden = held_out(len(values))
    return float(np.sqrt(np.mean((values[hidden] - values[~hidden].mean()) ** 2)))


def fit_once(path: str, seed: int, threads: int) -> None:
    coords, values = np.load(path).values()
    hidden = held_out(len(values))
    x = mw.SparseTensor(coords[~hidden], values[~hidden], coords.max(axis=0) + 1)
    warnings.simplefilter("ignore")
    started = time.perf_counter()
    model = mw.cp(x, 16, missing="unknown", seed=seed, threads=threads)
    seconds = time.perf_counter() - started
    print(seconds, np.sqrt(np.mean((model.predict(coords[hidden]) - values[hidden]) ** 2)))


def completion(tensors: dict[str, mw.SparseTensor], earlier: str, seeds: int) -> str:
    rows = [["Completion", "RMSE: the mean's", "Earlier", "Now", "Seconds", "Times sooner"]]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cells.npz"
        for name, cells in problems(tensors):
            np.savez(path, *cells)
            pairs = [
                [
                    [
                        float(n)
                        for n in subprocess.check_output(
                            [python, __file__, path, str(seed), str(1 + seed % 2)]
                        ).split()
                    ]
                    for python in (earlier, sys.executable)
                ]
                for seed in range(seeds)
            ]
            (_, error_before), (seconds, error) = np.median(pairs, axis=0)
            ratio = median(before[0] / now[0] for before, now in pairs)
            errors = (f"{e:.4g}" for e in (error_of_mean(cells[1]), error_before, error))
            rows.append([name, *errors, number(seconds), number(ratio)])
    return markdown(rows)


if __name__ == "__main__":
    fit_once(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))

"""Default completion, beside predicting the mean."""

import time
from collections.abc import Iterator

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


def completion(tensors: dict[str, mw.SparseTensor], seeds: int) -> str:
    rows = [["Completion", "RMSE of the mean", "RMSE of the model", "Worst seed", "Seconds"]]
    for name, (coords, values) in problems(tensors):
        hidden = np.random.default_rng(1).random(len(values)) < 0.1
        x = mw.SparseTensor(coords[~hidden], values[~hidden], coords.max(axis=0) + 1)
        seconds, guesses = [], [values[~hidden].mean()]
        for seed in range(seeds):
            started = time.perf_counter()
            model = mw.cp(x, 16, missing="unknown", seed=seed, threads=2, progress=False)
            seconds.append(time.perf_counter() - started)
            guesses.append(model.predict(coords[hidden]))
        of_mean, *ours = (np.sqrt(np.mean((guess - values[hidden]) ** 2)) for guess in guesses)
        errors = (f"{error:.4g}" for error in (of_mean, np.median(ours), max(ours)))
        rows.append([name, *errors, number(np.median(seconds))])
    return markdown(rows)

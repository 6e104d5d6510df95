import json
import runpy
import subprocess
import sys
from functools import cache
from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[2]
TRAVERSALS = ["auto", "lexicographic", "z", "hilbert", "tiled"]
LETTERS = "abcdefgh"


def random_dense(shape, density=0.4, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal(shape) * (rng.random(shape) < density)


def random_factors(shape, rank, seed=1):
    rng = np.random.default_rng(seed)
    return [rng.standard_normal((size, rank)) for size in shape]


def sparse(dense, **options):
    return mw.SparseTensor(np.argwhere(dense), dense[dense != 0], dense.shape, **options)


def skewed_counts(shape, events):
    draws = np.random.default_rng(0).random((events, len(shape))) ** 2
    return mw.SparseTensor((draws * shape).astype(int), np.ones(events), shape)


def office_log(days, rate=1.0, drift=0, clumping=0, seed=0):
    """Three teams of ten users and four hosts, each with its own eight hours of the day.

    Each cell has a mean of `rate` events an hour, and a variance of m + clumping m + drift m^2.
    """
    rng, days = np.random.default_rng([seed, *days]), np.array(days)
    day, team, user, host, hour = np.indices((len(days), 3, 10, 4, 8)).reshape(5, -1)
    odds = clumping + drift * rate
    counts = rng.poisson(
        rng.gamma(rate / odds, odds, len(day)) if odds else np.full(len(day), rate)
    )
    hours, minutes = 24 * days[day] + 8 * team + hour, rng.integers(0, 60, counts.sum())
    return pd.DataFrame(
        {
            "user": np.array([f"u{n}" for n in range(30)])[(10 * team + user).repeat(counts)],
            "host": np.array([f"h{n}" for n in range(12)])[(4 * team + host).repeat(counts)],
            "time": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(60 * hours.repeat(counts) + minutes, "min"),
        }
    )


@cache
def flights():
    return runpy.run_path(ROOT / "examples/flights.py")["load_flights"]()


def densify(x):
    coords, values = x.to_coo()
    dense = np.zeros(x.shape, values.dtype)
    dense[tuple(coords.T)] = values
    return dense


def cells(x):
    """Each stored cell's value, by its labels if it has any."""
    coords, values = x.to_coo()
    columns = (
        coords.T if x.labels is None else [a[i] for a, i in zip(x.labels, coords.T, strict=True)]
    )
    return dict(zip(zip(*(c.tolist() for c in columns), strict=True), values.tolist(), strict=True))


def full(weights, factors):
    modes = LETTERS[: len(factors)]
    return np.einsum(
        f"r,{','.join(m + 'r' for m in modes)}->{modes}", weights, *factors, dtype=float
    )


def run_python(code, **options):
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=120, **options
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


class Command:
    """Runs the command line in this process."""

    def __init__(self, capture):
        self.capture = capture

    def run(self, *args):
        from modeweave._cli import main

        try:
            status = main([str(arg) for arg in args])
        except SystemExit as stop:
            status = stop.code
        return (status, *self.capture.readouterr())

    def json(self, *args):
        status, out, err = self.run(*args, "--json")
        assert status == 0, err
        return json.loads(out)

    def apart(self, *args):
        """Runs it in a new process."""
        subprocess.run([sys.executable, "-m", "modeweave", *map(str, args)], check=True)

    def tensor(self, *args):
        """What these files and flags give, which is left in x.bitif."""
        flags = next((n for n, arg in enumerate(args) if str(arg).startswith("--")), len(args))
        self.json("convert", *args[:flags], "x.bitif", *args[flags:])
        return mw.read("x.bitif", mmap=False)

    def error(self, *args):
        status, out, err = self.run(*args)
        assert (status, out, err.count("\n")) == (2, "", 1), err
        return err

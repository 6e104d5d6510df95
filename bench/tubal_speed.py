"""The CPU's tubal operations, beside NumPy and mprod-package."""

import subprocess
import sys
from argparse import Namespace
from functools import partial

import numpy as np
import scipy.fft
import tubal_numpy
from markdown_tables import markdown, mean_and_range, number
from modeweave import tubal
from mprod import generate_dct, m_prod
from mprod.decompositions import svdm
from timing import race

SHAPES = [
    (10, 10, 5000),
    (21, 21, 1001),
    (47, 47, 365),
    (101, 101, 99),
    (200, 200, 60),
    (400, 400, 40),
]
THREADS, ROUNDS = 2, 5
PEAK = """
import re, sys, numpy as np
from modeweave import tubal
def kilobytes(name):
    return int(re.search(name + r":\\s+(\\d+)", open("/proc/self/status").read())[1])
before = kilobytes("VmRSS")
a, b = np.ones([2, *map(int, sys.argv[1:])])
tubal.product(a, b, threads=2)
print((kilobytes("VmHWM") - before) * 1024 / (3 * a.nbytes))
"""


def measure_shape(shape: tuple[int, int, int]) -> dict[str, float]:
    a, b = np.random.default_rng(0).standard_normal((2, *shape))
    dct = generate_dct(shape[2])
    np.testing.assert_allclose(tubal.product(a, b), tubal_numpy.product(a, b), atol=1e-9)
    rows = {}
    for name, ours, numpy, mprod, turns in (
        (
            "t-product",
            partial(tubal.product, a, b),
            partial(tubal_numpy.product, a, b),
            partial(m_prod, a, b, *dct),
            3 * ROUNDS,
        ),
        (
            "t-SVD",
            partial(tubal.svd, a),
            partial(tubal_numpy.svd, a),
            partial(svdm, a, *dct),
            ROUNDS,
        ),
    ):
        ours = partial(ours, threads=THREADS)
        contenders = {
            "ours": ours,
            "numpy": numpy,
            "dct": partial(ours, transform="dct"),
            "mprod": mprod,
        }
        if name == "t-SVD" and shape == SHAPES[-1]:
            contenders["rank 10"] = partial(ours, rank=10)
        times = race(contenders, turns, patience=20, rest=0.15)
        rows[f"{name}: milliseconds"] = 1e3 * times["ours"]
        rows[f"{name}: times NumPy's speed"] = times["numpy"] / times["ours"]
        rows[f"{name} under the DCT: times mprod's speed"] = times["mprod"] / times["dct"]
    rows["Rank-10 t-SVD: times NumPy's full one"] = times["numpy"] / times.get("rank 10", np.nan)
    peak = subprocess.check_output([sys.executable, "-c", PEAK, *map(str, shape)])
    return rows | {"t-product: peak memory over inputs plus output": float(peak)}


def robust_pca(_: Namespace) -> str:
    rng = np.random.default_rng(0)
    n = 100
    clean = tubal_numpy.product(
        rng.standard_normal((n, 10, n)) / n, rng.standard_normal((10, n, n)) / n
    )
    a = clean + rng.choice([-1.0, 1.0], clean.shape) * (rng.random(clean.shape) < 0.1)
    contenders = {
        "modeweave": partial(tubal.robust_pca, a, sparsity=None, threads=THREADS, progress=False),
        "NumPy": partial(tubal_numpy.robust_pca, a),
        "NumPy, whole SVDs": partial(tubal_numpy.robust_pca, a, is_partial=False),
    }
    with scipy.fft.set_workers(THREADS):
        times = race(contenders, 3, patience=60, rest=0.15)
    rows = [["Robust PCA", "Seconds", "Error", "Times NumPy's speed"]]
    for name, call in contenders.items():
        error = np.linalg.norm(call()[0] - clean) / np.linalg.norm(clean)
        rows.append(
            [name, number(times[name]), f"{error:.1e}", number(times["NumPy"] / times[name])]
        )
    return markdown(rows)


def tubal_operations(_: Namespace) -> str:
    with scipy.fft.set_workers(THREADS):
        columns = [measure_shape(shape) for shape in SHAPES]
    rows = [["float64, two threads", "Geometric mean (range)"]]
    rows += [[name, mean_and_range([column[name] for column in columns])] for name in columns[0]]
    return markdown(rows)

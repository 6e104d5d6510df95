"""Measures the CPU's tubal operations beside NumPy and mprod-package, and redraws their tables."""

import argparse
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import scipy.fft
import tubal_numpy
from markdown_tables import geometric_mean, markdown, number, replace_tables
from modeweave import tubal
from mprod import generate_dct, m_prod
from mprod.decompositions import svdm
from threadpoolctl import threadpool_limits
from timing import cpu_name, race

SHAPES = [
    (10, 10, 5000),
    (21, 21, 1001),
    (47, 47, 365),
    (101, 101, 99),
    (200, 200, 60),
    (400, 400, 40),
]
THREADS = 2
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


def measure_shape(shape: tuple[int, int, int], rounds: int) -> dict[str, float]:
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
            3 * rounds,
        ),
        (
            "t-SVD",
            partial(tubal.svd, a),
            partial(tubal_numpy.svd, a),
            partial(svdm, a, *dct),
            rounds,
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


def measure_robust_pca(rounds: int) -> str:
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
    times = race(contenders, min(rounds, 3), patience=60, rest=0.15)
    rows = [["Robust PCA", "Seconds", "Error", "Times NumPy's speed"]]
    for name, call in contenders.items():
        error = np.linalg.norm(call()[0] - clean) / np.linalg.norm(clean)
        rows.append(
            [name, number(times[name]), f"{error:.1e}", number(times["NumPy"] / times[name])]
        )
    return markdown(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--page", type=Path, default=Path(__file__).parents[1] / "docs/tubal-performance.md"
    )
    args = parser.parse_args()
    with scipy.fft.set_workers(THREADS), threadpool_limits(THREADS):
        columns = [measure_shape(shape, args.rounds) for shape in SHAPES]
        robust_pca = measure_robust_pca(args.rounds)
    rows = [["float64", *("x".join(map(str, shape)) for shape in SHAPES), "Geometric mean"]]
    for name in columns[0]:
        values = [column[name] for column in columns]
        rows.append([name, *map(number, values), f"**{number(geometric_mean(values))}**"])
    machine = f"Measured on {THREADS} threads of {cpu_name()}, with NumPy {np.__version__}."
    tables = {"machine": machine, "operations": markdown(rows), "robust_pca": robust_pca}
    print(*tables.values(), sep="\n\n")
    replace_tables(args.page, tables)


if __name__ == "__main__":
    main()

"""Threads, pickling, and other libraries' BLAS and OpenMP in the same process."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import modeweave as mw
import numpy as np
import pandas as pd
import pytest
from helpers import cells, full, run_python, skewed_counts
from modeweave import tubal


def test_calls_from_several_threads_at_once_give_the_same_bits_as_alone():
    x = skewed_counts((5000, 60, 40), 20_000)
    a = np.random.default_rng(0).standard_normal((50, 45, 12))
    options = {"max_iters": 5, "threads": 2}
    calls = [
        lambda: mw.cp(x, 8, **options).factors[0],
        lambda: mw.cp(a, 8, **options).factors[0],
        lambda: mw.cp(x, 4, loss="poisson", **options).factors[0],
        lambda: mw.cp(x, 4, nonnegative=True, **options).factors[0],
        lambda: mw.cp(x, 4, missing="unknown", **options).factors[0],
        lambda: mw.tucker(x, 4, **options).core,
        lambda: mw.ttv(x, np.arange(60), 1, threads=2).to_coo()[1],
        lambda: mw.SparseTensor(*x.to_coo(), traversal="z").to_coo()[0],
        lambda: tubal.svd(a, threads=2)[0],
        lambda: tubal.product(a, tubal.transpose(a), threads=2),
    ]
    alone = [call() for call in calls]
    with ThreadPoolExecutor(7) as pool:
        together = list(pool.map(lambda call: call(), calls * 4))
    for found, expected in zip(together, itertools.cycle(alone)):
        np.testing.assert_array_equal(found, expected)


def test_tensors_models_and_results_pickle(tmp_path):
    rows = pd.DataFrame({"a": list("xyx"), "b": [1, 2, 2], "n": np.float32([1, 2, 0.5])})
    mw.write(mw.from_frame(rows, ["a", "b"], "n"), tmp_path / "x.bitif")
    x, a = mw.read(tmp_path / "x.bitif"), np.random.default_rng(0).random((4, 3, 5))

    def copy(thing):
        return pickle.loads(pickle.dumps(thing))

    assert (cells(copy(x)), copy(x).dtype) == (cells(x), np.float32)
    for model in (mw.cp(x, 1, loss="poisson"), mw.tucker(x, 1)):
        np.testing.assert_array_equal(copy(model).predict(rows), model.predict(rows))
    fibers = mw.ttm(x, np.ones((3, 2)), 0)
    np.testing.assert_array_equal(copy(fibers).to_dense(), fibers.to_dense())
    np.testing.assert_allclose(copy(tubal.compress(a, 3)).to_array(), a)
    for transform in ("fft", "dct", np.triu(np.ones((5, 5)))):
        spectrum = copy(tubal.Spectrum(a, transform=transform))
        expected = tubal.product(a, tubal.transpose(a, transform=transform), transform=transform)
        np.testing.assert_allclose((spectrum @ tubal.transpose(spectrum)).to_array(), expected)


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_joblibs_workers_take_tensors_and_give_back_models(backend):
    x = skewed_counts((50, 40, 30), 3000)
    expected = [full(*mw.cp(x, 2, seed=seed, threads=2)) for seed in range(2)]
    fits = (joblib.delayed(mw.cp)(x, 2, seed=seed, threads=2) for seed in range(2))
    models = joblib.Parallel(2, backend=backend)(fits)
    np.testing.assert_array_equal([full(*model) for model in models], expected)


@pytest.mark.parametrize(
    "imports", list(itertools.permutations(["modeweave", "scipy.linalg", "sklearn.cluster"]))
)
def test_other_libraries_work_and_keep_their_thread_counts_in_any_import_order(imports):
    output = run_python(f"""
import {", ".join(imports)}, numpy as np, threadpoolctl
a = np.random.default_rng(0).random((90, 80, 6))
def others():
    points = a.reshape(-1, 6)
    means = sklearn.cluster.KMeans(2, random_state=0).fit(points)
    return [means.inertia_, scipy.linalg.svdvals(points)[0], np.linalg.norm(points.T @ points)]
def counts():
    return sorted((p["filepath"], p["num_threads"]) for p in threadpoolctl.threadpool_info())
results = others()
with threadpoolctl.threadpool_limits(3):
    before, during = counts(), []
    fit = modeweave.cp(a, 3, threads=2, progress=lambda *_: during.extend(counts())).fit
    modeweave.tubal.svd(a, threads=5)
    changed = [path for path, count in set(during) - set(before) if "modeweave" not in path]
    print(fit > 0.5, counts() == before, changed, np.allclose(others(), results))
""")
    assert output == "True True [] True\n"

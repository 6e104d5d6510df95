"""PARAFAC2, against planted models, plain NumPy and TensorLy."""

from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from tensorly.parafac2_tensor import parafac2_to_slices
from tensorly.random import random_parafac2


def planted(seed, noise=0.0, gaps=0.0, count=8):
    """Three peaks, which shift from slice to slice."""
    rng = np.random.default_rng(seed)
    scores, loadings = rng.random((count, 3)) + 0.2, rng.random((15, 3))
    truth = [
        np.exp(-(((np.arange(30 + k)[:, None] - [10, 14, 18] - rng.integers(-3, 4)) / 2.5) ** 2))
        * scores[k]
        @ loadings.T
        for k in range(count)
    ]
    size = noise * np.vstack(truth).std()
    noisy = [own + size * rng.standard_normal(own.shape) for own in truth]
    slices = [np.where(rng.random(own.shape) < gaps, np.nan, own) for own in noisy]
    return slices, truth, (None, [scores, loadings])


def distance(ours, theirs):
    return np.linalg.norm(np.vstack(ours) - np.vstack(theirs)) / np.linalg.norm(np.vstack(theirs))


def long_table(slices):
    rows = [
        (f"run {k}", 0.5 * i, 200 + j, value)
        for k, own in enumerate(slices)
        for (i, j), value in np.ndenumerate(own)
        if not np.isnan(value)
    ]
    return pd.DataFrame(rows, columns=["run", "time", "nm", "level"])


@pytest.mark.parametrize("nonnegative", [False, [0, 2], True])
@pytest.mark.parametrize("gaps", [0, 0.3])
def test_it_recovers_planted_models(nonnegative, gaps):
    found = 0
    for seed in range(20):
        slices, truth, parts = planted(seed, 0.01, gaps)
        model = mw.parafac2(slices, 3, nonnegative=nonnegative, seed=seed)
        score = mw.match(parts, (None, model.factors[::2])).score
        found += score > 0.98 and distance(model.to_dense(), truth) < 0.02
        bounded = [*model.factors[::2], *model.profiles * (nonnegative is True)]
        assert not nonnegative or min(own.min() for own in bounded) >= 0
        products = [own.T @ own for own in model.profiles]
        assert np.ptp(products, axis=0).max() < (1e-3 if nonnegative is True else 1e-9)
    assert found >= 19


def test_it_is_a_fixed_point_of_the_textbook_method():
    slices = planted(0, 0.1)[0]
    model = mw.parafac2(slices, 3, tol=1e-12, max_iters=20_000)
    weights, (a, h, c), _ = model.to_tensorly()
    a, projected = a * weights, []
    for x, scores in zip(slices, a, strict=True):
        u, _, vt = np.linalg.svd(x @ c * scores @ h.T, full_matrices=False)
        projected.append((u @ vt).T @ x)
    again = np.einsum("ksj,kr,sr->jr", projected, a, h) @ np.linalg.inv((a.T @ a) * (h.T @ h))
    np.testing.assert_allclose(again, c, atol=1e-5)
    assert model.fit == pytest.approx(1 - distance(model.to_dense(), slices))
    errors = [np.linalg.norm(m - x) for m, x in zip(model.to_dense(), slices, strict=True)]
    np.testing.assert_allclose(model.slice_errors(slices), errors)
    scaled = [np.linalg.pinv(f * np.cbrt(weights)) for f in (model.factors[0], h, c)]
    core = np.einsum("ksj,ak,bs,cj->abc", projected, *scaled) - np.eye(3)[:, None] * np.eye(3)
    assert model.core_consistency(slices) == pytest.approx(100 - 100 * (core**2).sum() / 3, 1e-4)


def test_it_converts_to_and_from_tensorly():
    theirs = random_parafac2([(6 + k, 5) for k in range(4)], 3, random_state=0)
    ours = mw.from_tensorly(theirs)
    assert distance(ours.to_dense(), parafac2_to_slices(theirs)) < 1e-12
    assert distance(parafac2_to_slices(ours.to_tensorly()), ours.to_dense()) < 1e-10


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_it_projects_new_slices(nonnegative, gaps):
    slices, truth, _ = planted(1, 0.003, gaps, count=12)
    whole, model = (mw.parafac2(own, 3, nonnegative=nonnegative) for own in (slices, slices[:8]))
    order = mw.match(*((None, own.factors[2:]) for own in (whole, model))).order
    scores = (model.project(slices[8:]) * model.weights)[:, order]
    assert distance([scores], [(whole.factors[0] * whole.weights)[8:]]) < 0.02
    assert distance(model.for_slices(slices[8:]).to_dense(), truth[8:]) < 0.01


@pytest.mark.parametrize("rank", [3, 11])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_sparse_slices_give_the_dense_ones_iterations(rank, gaps):
    dense = [np.where(np.abs(own) < 0.1, 0, own) for own in planted(2, 0.2, gaps)[0]]
    kinds = [scipy.sparse.csr_array, scipy.sparse.coo_matrix, scipy.sparse.csc_array, np.array]
    mixed = [kinds[k % 4](own) for k, own in enumerate(dense)]
    ours, theirs = (mw.parafac2(own, rank, tol=0, max_iters=5) for own in (mixed, dense))
    assert distance(ours.to_dense(), theirs.to_dense()) < 1e-6


def test_sparse_slices_stay_sparse():
    cells = np.random.default_rng(0).integers(0, 10**5, (3, 2, 2000))
    slices = [scipy.sparse.coo_array((np.ones(2000), own), (10**5, 10**5)) for own in cells]
    assert 0 < mw.parafac2(slices, 2, tol=0, max_iters=2).fit < 0.01


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_every_kind_of_input_gives_one_model(gaps, cli):
    slices = planted(3, 0.01, gaps)[0]
    expected, table = mw.parafac2(slices, 3), long_table(slices)
    padded = np.array(
        [np.pad(s, [(0, 37 - len(s)), (0, 0)], constant_values=np.nan) for s in slices]
    )
    frames = {
        run: own.pivot(index="time", columns="nm", values="level").iloc[
            :, :: 1 - 2 * (run > "run 3")
        ]
        for run, own in table.groupby("run")
    }
    table.to_csv("long.csv", index=False)
    for k, frame in enumerate(frames.values()):
        np.save(f"s{k}.npy", slices[k])
        frame.to_csv(f"run{k}.csv")
    commands = [
        ["long.csv", "--modes", "run,time,nm", "--value", "level"],
        [*sorted(Path().glob("run*.csv")), "--file-mode", "run", "--modes", "time", "--wide", "nm"],
        sorted(Path().glob("s*.npy")),
    ]
    given = [padded, frames, mw.from_frame(table, ["run", "time", "nm"], "level"), commands[2]]
    models = [mw.parafac2(own, 3) for own in given]
    for flags in commands:
        cli.json("parafac2", *flags, "--rank", 3, "--out", "m.npz", "--report", "m.html")
        models.append(mw.load("m.npz"))
    for model in models:
        np.testing.assert_allclose(model.factors[0], expected.factors[0], atol=1e-6)
    np.testing.assert_array_equal(
        np.isnan(models[0].to_dense()), np.isnan(padded).all(2, keepdims=True) | np.zeros(15, bool)
    )
    assert distance([models[2].predict(table)], [table.level]) < 0.02
    np.testing.assert_allclose(
        models[2].project(table[table.run == "run 5"])[0], expected.factors[0][5], atol=1e-3
    )


def test_choose_rank_finds_the_planted_rank(cli):
    slices = planted(4, 0.05)[0]
    choice = mw.choose_rank(slices, range(1, 6))
    assert (choice.best, choice.for_prediction) == (3, 3)
    np.save("x.npy", [own[:30] for own in slices])
    assert cli.json("rank", "x.npy", "--family", "parafac2", "--ranks", "2:4")["best"] == 3
    with pytest.raises(ValueError, match="PARAFAC2 does not take the option loss"):
        mw.choose_rank(slices, [2], loss="poisson")


@pytest.mark.parametrize(
    ("slices", "message"),
    [
        ([np.ones((5, 4)), np.ones((6, 3))], "slice 1 has 3 columns, but slice 0 has 4"),
        ([np.ones((5, 4)), np.ones((1, 4))], "slice 1 has 1 rows, which is fewer than the rank, 2"),
        ([np.ones((5, 1))], "1 columns, which is fewer than the rank"),
        ([np.ones((5, 4)), np.ones(4)], "slice 1: it must be a matrix"),
        ([np.ones((5, 4)), np.ones((0, 4))], "slice 1 is empty"),
        ([np.ones((5, 4)), np.full((5, 4), np.nan)], "slice 1 has no known cell"),
        ([np.full((5, 4), np.inf)], "infinity"),
        ([np.zeros((5, 4))], "all zeros"),
        ([], "no slices"),
        (np.ones((5, 4)), "needs slices, rows and columns"),
        ([pd.DataFrame(np.ones((3, 2)), columns=list(n)) for n in ("ab", "ac")], "slice 1: .*'c'"),
        (pd.DataFrame({"a": [1]}), "from_frame"),
    ],
)
def test_bad_slices_are_refused_by_their_cause(slices, message):
    with pytest.raises(ValueError, match=message):
        mw.parafac2(slices, 2)


def test_a_ragged_list_points_from_cp_to_parafac2():
    with pytest.raises(ValueError, match="use parafac2"):
        mw.cp(planted(0)[0], 2)

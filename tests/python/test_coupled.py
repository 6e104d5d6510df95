"""Coupled CP, against planted models and plain NumPy."""

from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
import xarray as xr


def planted(seed, gaps=0.0, noise=0.02):
    """The matrix lacks the third component, and has far larger units."""
    rng = np.random.default_rng(seed)
    a, b, c, d = (rng.standard_normal((size, 3)) for size in (40, 10, 8, 12))
    truth = [np.einsum("ir,jr,kr->ijk", a, b, c), 1e4 * a[:, :2] @ d[:, :2].T]
    noisy = [x + noise * x.std() * rng.standard_normal(x.shape) for x in truth]
    return [np.where(rng.random(x.shape) < gaps, np.nan, x) for x in noisy], truth, [a, b, c]


def distance(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(b)


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_it_recovers_planted_models_and_what_they_share(gaps):
    found = 0
    for seed in range(20):
        blocks, truth, factors = planted(seed, gaps)
        model = mw.coupled(blocks, 3, seed=seed)
        match = mw.match((None, factors), model.blocks[0])
        is_shared = (model.shares[1, match.order] > 0.01).tolist() == [True, True, False]
        found += (
            match.score > 0.99 and is_shared and max(map(distance, model.to_dense(), truth)) < 0.02
        )
    assert found >= 19


def test_the_scores_solve_each_block_by_its_own_noise():
    blocks, truth, _ = planted(0, noise=0.01)
    blocks[1] += 0.1 * truth[1].std() * np.random.default_rng(1).standard_normal(truth[1].shape)
    model = mw.coupled(blocks, 3, tol=1e-9)
    tensor, matrix = model.blocks
    noises = [np.std(x - own) for x, own in zip(blocks, truth, strict=True)]
    assert model.noise == pytest.approx(noises, rel=0.1)
    designs = [
        np.einsum("r,jr,kr->jkr", tensor.weights, *tensor.factors[1:]).reshape(-1, 3),
        matrix.factors[1] * matrix.weights,
    ]
    design = np.vstack([own / noise for own, noise in zip(designs, model.noise, strict=True)])
    cells = np.hstack([x.reshape(40, -1) / n for x, n in zip(blocks, model.noise, strict=True)])
    assert distance(np.linalg.lstsq(design, cells.T)[0].T, model.factors[0]) < 1e-4


def test_an_absent_subject_is_predicted_as_far_as_the_blocks_are_related():
    blocks, truth, _ = planted(1, 0.3)
    blocks[1][:8] = np.nan
    assert distance(mw.coupled(blocks, 3).to_dense()[1][:8], truth[1][:8]) < 0.05
    errors = []
    for seed in range(5):
        x, unrelated = planted(seed)[0][0] + 5, np.random.default_rng(99 + seed).random((40, 25))
        hidden = np.where(np.arange(40)[:, None, None] < 10, np.nan, x)
        estimate = mw.coupled([hidden, unrelated], 4).to_dense()[0][:10]
        errors.append(distance(estimate, x[:10]) / distance(x[10:].mean(axis=0), x[:10]))
    assert np.mean(errors) < 1.03


def labelled():
    (x, y), truth, _ = planted(2)
    people = np.array([f"p{n:02}" for n in range(40)])
    tensor = xr.DataArray(x[3:], {"who": people[3:], "gene": range(10), "day": range(8)})
    matrix = pd.DataFrame(y, pd.Index(people, name="who")).rename_axis(columns="sugar").iloc[35::-1]
    return tensor.transpose("gene", "who", "day"), matrix, truth


def test_labels_are_aligned_by_name():
    tensor, matrix, truth = labelled()
    model = mw.coupled([tensor, matrix], 3, shared="who")
    first, second = (own.sortby("who").transpose("who", ...) for own in model.to_xarray())
    assert first.shape == (40, 10, 8) and distance(first[3:], truth[0][3:]) < 0.02
    assert distance(second, truth[1]) < 0.03
    asked = pd.DataFrame({"who": ["p39"], "sugar": [4]})
    assert model.predict(asked) == pytest.approx(second[39, 4].item())


def test_the_command_takes_a_table_for_each_block(cli):
    tensor, matrix, _ = labelled()
    tensor.to_dataframe("level").to_csv("x.csv")
    matrix.to_csv("y.csv")
    first = ["--modes", "who,gene,day", "--value", "level", "--wide", ""]
    second = ["--modes", "who", "--value", "", "--wide", "sugar"]
    outputs = ["--out", "m.npz", "--report", "m.html"]
    cli.json("coupled", "x.csv", "y.csv", *first, *second, "--shared", "who", "--rank", 3, *outputs)
    page = Path("m.html").read_text()
    assert page.count("<td>shared by blocks 0, 1") == 2 and "only in block 0" in page
    found = cli.json("predict", "m.npz", "x.csv", "--block", 0)["results"]
    assert distance(np.array([row["prediction"] for row in found]), tensor.values.ravel()) < 0.03
    assert "give the block" in cli.error("predict", "m.npz", "x.csv")


def test_bad_blocks_are_refused_by_their_cause():
    tensor, matrix, _ = labelled()
    for blocks, shared, message in [
        ([tensor, matrix.rename(index=str.upper)], "who", "no label of the shared mode in common"),
        ([tensor, matrix], "day", "block 1: there is no mode 'day'"),
        ([tensor, matrix.iloc[[0, 0, 1]]], "who", "block 1 has a label of 'who' twice"),
        ([np.ones((4, 3)), np.ones((5, 3))], 0, "block 1 has dimension 5 in the shared mode"),
        ([np.ones((4, 3)), np.full((4, 3), np.nan)], 0, "block 1 has no known cell"),
        ([np.ones((4, 3))], 0, "two blocks or more"),
    ]:
        with pytest.raises(ValueError, match=message):
            mw.coupled(blocks, 2, shared=shared)

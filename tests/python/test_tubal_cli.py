import runpy
import sys
from pathlib import Path

import h5py
import matplotlib.image
import numpy as np
import pytest
import scipy.io
from helpers import ROOT
from tubal_reference import circulant_product, corrupted, draw, error, hidden, low_rank

CLEAN = low_rank(30, 24, 6, 2) * 100


def save_as_matlab_7_3(path, a):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["cube"] = a.T
        file["note"] = np.zeros((1, 1))


SAVERS = {
    "in.npy": np.save,
    "IN.NPY": lambda path, a: np.save(path.open("wb"), np.asfortranarray(a).astype(">f8")),
    "in.npz": lambda path, a: np.savez_compressed(path, cube=a, bands=np.arange(6)),
    "in.mat": lambda path, a: scipy.io.savemat(path, {"cube": a, "title": "x", "n": 3}),
    "big.mat": save_as_matlab_7_3,
}


@pytest.mark.thorough
def test_indian_pines_is_restored_from_half_of_its_cells(cli, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", "."])
    runpy.run_path(ROOT / "examples/indian_pines.py")
    command = "tubal complete pines-half.npy --out out.npy --reference pines.npy --picture p.png"
    facts = cli.json(*command.split(), "--tol", 1e-4)  # The default takes twice as long.
    image = np.load("pines.npy").astype(float)
    psnr = 10 * np.log10(image.max() ** 2 / np.mean((np.load("out.npy") - image) ** 2))
    assert facts["psnr"] == pytest.approx(psnr)
    assert psnr >= 40.5
    assert facts["converged"]
    before, after, _ = np.array_split(matplotlib.image.imread("p.png"), 3, axis=1)
    assert (before[..., 0] > 2 * before[..., 1]).mean() > 0.2
    assert (after[..., 0] > 2 * after[..., 1]).mean() < 0.01


@pytest.mark.parametrize("name", SAVERS)
def test_every_kind_of_file_gives_the_same_completion(cli, name):
    SAVERS[name](Path(name), hidden(CLEAN, 0.6))
    assert cli.json("tubal", "complete", name, "--out", "out.mat")["rank"] == 2
    assert error(scipy.io.loadmat("out.mat")["completed"], CLEAN) < 1e-6


def test_rpca_writes_both_parts_and_may_replace_its_input(cli):
    observed = np.moveaxis(corrupted(CLEAN, 0.03), 2, 0)
    np.save("x.npy", observed)
    facts = cli.json(
        "tubal", "rpca", "x.npy", "--axis", 0, "--out", "x.npy", "--sparse-out", "s.npy"
    )
    assert error(np.moveaxis(np.load("x.npy"), 0, 2), CLEAN) < 1e-6
    assert error(np.load("x.npy") + np.load("s.npy"), observed) < 1e-6
    assert facts["outliers"] == np.count_nonzero(corrupted(0 * CLEAN, 0.03))


@pytest.mark.parametrize(("flags", "rank"), [(["--rank", 2], 2), (["--error", 1e-9], 2), ([], 24)])
def test_svd_writes_factors_whose_product_is_the_input(cli, flags, rank):
    np.save("x.npy", CLEAN)
    assert cli.json("tubal", "svd", "x.npy", "--out", "o.npz", *flags)["rank"] == rank
    found = np.load("o.npz")
    assert (
        error(circulant_product(found["u"], found["s"]), circulant_product(CLEAN, found["v"]))
        < 1e-9
    )
    assert error(found["approximation"], CLEAN) < 1e-9


def test_a_transform_may_come_from_a_file(cli):
    matrix = np.linalg.qr(draw((6, 6)))[0]
    np.save("m.npy", matrix)
    np.save("x.npy", low_rank(9, 8, 6, 3, matrix))
    command = ["tubal", "svd", "x.npy", "--out", "o.npy", "--error", 1e-9]
    assert cli.json(*command, "--transform", "m.npy")["rank"] == 3


def test_stopping_early_is_said_and_logged(cli):
    np.save("x.npy", hidden(CLEAN, 0.5))
    status, out, err = cli.run(
        "tubal", "complete", "x.npy", "--out", "o.npy", "--max-iters", 2, "--verbose"
    )
    assert status == 0
    assert "stopped at --max-iters" in out
    assert "iteration 2: residual" in err
    assert "did not converge in 2 iterations" in err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("svd none.mat", "none.mat: No such file"),
        ("svd x.csv", "x.csv: an array file's name ends in .npy"),
        ("svd cut.npy", "cut.npy: this is not a .npy file of numbers, or it is damaged"),
        ("svd cut.mat", "cut.mat: this is not a .mat file of numbers, or it is damaged"),
        ("svd empty.npy", "empty.npy: this is not a .npy file"),
        ("svd objects.npy", "objects.npy: this is not a .npy file of numbers"),
        ("svd flat.npy", "3 dimensions is needed, but it holds (30, 24)"),
        ("svd two.mat", "it holds a (30, 24, 6), b (30, 24, 6); name the one"),
        ("svd two.mat --variable c", "there is no array 'c'"),
        ("svd x.npy --rank 99", "x.npy: rank is 99"),
        ("svd x.npy --transform haar", "must be fft, dct or"),
        ("svd x.npy --picture p.doc", "p.doc: a picture's name"),
        ("svd x.npy --slice 6", "--slice is 6"),
        ("svd x.npy --reference nan.npy", "nan.npy: a reference must be finite"),
        ("svd x.npy --reference small.npy", "its shape is (2, 24, 6)"),
        ("rpca nan.npy", "nan.npy: every cell is NaN"),
        ("rpca x.npy --sparse-out out.npy", "the same file"),
        ("complete nan.npy", "nan.npy: every cell is NaN"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_the_output_alone(cli, command, message):
    arrays = {"x": CLEAN, "flat": CLEAN[..., 0], "nan": CLEAN * np.nan, "small": CLEAN[:2]}
    for name, a in (arrays | {"objects": np.array([{}])}).items():
        np.save(name, a)
    scipy.io.savemat("two.mat", {"a": CLEAN, "b": CLEAN})
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:999])
    Path("cut.mat").write_bytes(Path("two.mat").read_bytes()[:999])
    Path("empty.npy").touch()
    Path("out.npy").write_text("kept")
    assert message in cli.error("tubal", *command.split(), "--out", "out.npy")
    assert Path("out.npy").read_text() == "kept"

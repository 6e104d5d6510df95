"""Other libraries' tensors, models and files."""

from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
import pyttb
import scipy.io
import scipy.sparse
import tensorly as tl
import xarray as xr
from helpers import full, random_dense, random_factors

import sparse as pydata

X = random_dense((6, 5, 4))
TOOLBOX_SPARSE = {"subs": np.argwhere(X) + 1, "vals": X[X != 0][:, None], "size": X.shape}


def fit(x):
    return mw.cp(x, 2, tol=0, max_iters=5).fit


@pytest.mark.parametrize(
    "wrap",
    [
        xr.DataArray,
        pydata.COO,
        pydata.GCXS,
        pyttb.tensor,
        scipy.sparse.coo_array,
        lambda x: pyttb.tensor(x).to_sptensor(),
        lambda x: xr.DataArray(pydata.COO(x)),
    ],
)
def test_any_library_s_tensor_gives_the_same_fit(wrap):
    assert fit(wrap(X)) == pytest.approx(fit(X))
    assert mw.tucker(wrap(X), 2).fit == pytest.approx(mw.tucker(X, 2).fit)
    model = mw.cp(X, 2)
    np.testing.assert_allclose(model.slice_errors(wrap(X), 0), model.slice_errors(X, 0))


def test_a_sparse_matrix_is_a_tensor_of_order_two():
    assert fit(scipy.sparse.csr_matrix(X[0])) == pytest.approx(fit(X[0]))


FILES = {
    "x.npy": lambda path: np.save(path, X),
    "x.npz": lambda path: np.savez(path, cube=X, axis=np.arange(6)),
    "pydata.npz": lambda path: pydata.save_npz(path, pydata.COO(X)),
    "x.mat": lambda path: scipy.io.savemat(path, {"X": X, "axis": np.ones((2, 6))}),
    "tensor.mat": lambda path: scipy.io.savemat(path, {"X": {"data": X, "size": X.shape}}),
    "sptensor.mat": lambda path: scipy.io.savemat(path, {"X": TOOLBOX_SPARSE}),
    "x.tns": lambda path: pyttb.export_data(pyttb.tensor(X), path),
}


@pytest.mark.parametrize("name", FILES)
def test_every_fitting_command_reads_array_files(cli, name):
    FILES[name](name)
    assert cli.json("cp", name, "--rank", 2, "--tol", 0, "--max-iters", 5)["fit"] == pytest.approx(
        fit(X)
    )
    assert cli.json("tucker", name, "--ranks", "2,2,2")["fit"] == pytest.approx(mw.tucker(X, 2).fit)
    assert cli.json("rank", name, "--ranks", "1:2", "--seeds", 1)["shape"] == [6, 5, 4]
    assert fit(name) == pytest.approx(fit(X))


def test_dense_text_may_be_untidy_and_its_faults_are_placed(cli):
    Path("x.tns").write_bytes(b"\xef\xbb\xbf\r\nTENSOR\r\n2\r\n2\t2\r\n\r\n1\r\n2\r\n3\r\n6")
    np.testing.assert_allclose(mw.cp("x.tns", 1).to_dense(), [[1, 3], [2, 6]])
    Path("x.tns").write_text("tensor\n2\n2 2\n1\n2\nthree\n6\n")
    assert "x.tns: line 6: 'three'" in cli.error("cp", "x.tns", "--rank", 1)
    Path("x.tns").write_text("tensor\n2\n2 2\n1\n2\n3\n")
    assert "4 cells, but it holds 3" in cli.error("cp", "x.tns", "--rank", 1)


def test_xarray_s_labels_come_back(tmp_path):
    coords = {
        "sample": list("fedcba"),
        "nm": np.linspace(3, 4, 5),
        "day": np.arange(4).astype("M8[D]"),
    }
    x = xr.DataArray(X, coords, list(coords), name="light")
    for model in (mw.cp(x, 2), mw.tucker(x, 2)):
        model.save(tmp_path / "m.npz")
        back = mw.load(tmp_path / "m.npz").to_xarray()
        xr.testing.assert_allclose(back, x.copy(data=model.to_dense()))
    model = mw.cp(x, 2)
    np.testing.assert_allclose(model.to_dense(), full(*model), atol=1e-12)
    with pytest.raises(ValueError, match="other labels for 'sample'"):
        model.slice_errors(x[::-1], "nm")


@pytest.mark.parametrize(
    "wrap", [tl.cp_tensor.CPTensor, lambda parts: pyttb.ktensor(parts[1], parts[0])]
)
def test_another_library_s_model_is_a_start_and_can_be_matched(wrap):
    weights, factors = np.array([3.0, 2, 1]), random_factors((6, 5, 4), 3)
    model = mw.cp(full(weights, factors), 3, init=wrap((weights, factors)), max_iters=1)
    assert model.fit > 1 - 1e-6
    assert mw.match(model, wrap((weights, factors))).score == pytest.approx(1)


@pytest.mark.parametrize("seed", range(5))
def test_match_finds_the_best_pairing(seed):
    from scipy.optimize import linear_sum_assignment

    a, b = random_factors((5, 4, 3), 5, seed), random_factors((5, 4, 3), 7, seed + 10)
    unit = [[f / np.linalg.norm(f, axis=0) for f in model] for model in (a, b)]
    cosines = np.prod([np.abs(p.T @ q) for p, q in zip(*unit, strict=True)], axis=0)
    rows, partners = linear_sum_assignment(cosines, maximize=True)
    found = mw.match((None, a), (None, b))
    assert found.order.tolist() == partners.tolist()
    assert found.score == pytest.approx(cosines[rows, partners].mean())


COORDINATES = {
    "cftime": xr.date_range("2000-02-27", periods=6, calendar="360_day", use_cftime=True),
    "zoned": pd.date_range("2024-10-27", periods=6, freq="h", tz="Europe/Paris"),
    "period": pd.period_range("2020-01", periods=6, freq="M"),
    "bytes": [b"a", b"b", b"c", b"\xff", b"\xfe", "é".encode()],
    "dates": list(pd.date_range("2024-01-01", periods=6).date),
    "intervals": pd.interval_range(0.0, 3.0, 6),
    "categories": pd.CategoricalIndex([5, 4, 3, 2, 1, 0]),
    "stacked": None,
}


@pytest.mark.parametrize("kind", COORDINATES)
def test_a_model_s_array_lines_up_with_coordinates_of_any_kind(kind, tmp_path):
    cube = np.where(X, X, np.nan)
    if kind == "stacked":
        places = {"site": [*"abc"], "depth": [0.5, 2]}
        x = xr.DataArray(cube.reshape(3, 2, 5, 4), places, [*places, "b", "c"]).stack(a=[*places])
    else:
        x = xr.DataArray(cube, {"a": COORDINATES[kind]}, [*"abc"])
    mw.cp(x, 1, missing="unknown").save(tmp_path / "m.npz")
    model = mw.load(tmp_path / "m.npz")
    np.testing.assert_array_equal(
        x.fillna(model.to_xarray()), np.where(x.isnull(), model.to_dense(), x)
    )
    assert model.to_frames()[x.dims.index("a")].index.tolist() == x.indexes["a"].tolist()


def test_tensorly_s_other_models_are_never_taken_for_cp():
    for other in (tl.random.random_parafac2([(7, 5)] * 4, 2), tl.random.random_tt((4, 7, 5), 2)):
        # A PARAFAC2 model converts to one of our own.
        uses = [lambda m: mw.match(m, m), lambda m: mw.cp(X, 2, init=m), mw.from_tensorly]
        for use in uses[: 2 if hasattr(other, "projections") else 3]:
            with pytest.raises(ValueError, match="neither a CP nor a Tucker model"):
                use(other)

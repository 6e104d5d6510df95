"""Arrays in MATLAB's, pydata's, Tensor Toolbox's, NetCDF and HDF5 files."""

import gzip
from pathlib import Path

import h5py
import modeweave as mw
import netCDF4
import numpy as np
import pytest
import pyttb
import scipy.io
import scipy.sparse
import xarray as xr
from helpers import densify, full, random_dense, random_factors

import sparse as pydata

X = random_dense((6, 5, 4))
MATRIX = X[:, :, 0]


def read(cli, *args):
    return densify(cli.tensor(*args))


def with_class(node, kind, **attributes):
    node.attrs.update({"MATLAB_class": np.bytes_(kind), **attributes})
    return node


def save_7_3(name, fill):
    with h5py.File(name, "w", userblock_size=512) as file:
        note = np.frombuffer(("a note " * 6).encode("utf-16-le"), np.uint16).reshape(-1, 2)
        with_class(file.create_dataset("note", data=note), "char")
        fill(file)


def test_a_version_7_3_sparse_matrix_is_read_and_its_note_is_not(cli):
    def fill(file):
        matrix = scipy.sparse.csc_array(MATRIX)
        group = with_class(file.create_group("A"), "double", MATLAB_sparse=np.uint64(6))
        group.update({"data": matrix.data, "ir": matrix.indices, "jc": matrix.indptr})

    save_7_3("x.mat", fill)
    np.testing.assert_array_equal(read(cli, "x.mat"), MATRIX)
    save_7_3("x.mat", lambda file: None)
    assert "it holds no numbers" in cli.error("cp", "x.mat", "--rank", 1)


@pytest.mark.parametrize("version", [5, 7.3])
def test_arrays_inside_structs_and_cells_have_matlab_s_names(cli, version):
    def fill(file):
        struct = with_class(file.create_group("s"), "struct")
        struct.update({"data": X.T, "size": [7.0]})
        parts = [file.create_dataset(f"#refs#/{n}", data=n * MATRIX.T).ref for n in (1, 2)]
        with_class(file.create_dataset("c", data=[parts], dtype=h5py.ref_dtype), "cell")

    cell = np.empty(2, object)
    cell[:] = MATRIX, 2 * MATRIX
    contents = {"s": {"data": X, "size": 7, "note": "text"}, "c": cell}
    scipy.io.savemat("x.mat", contents) if version == 5 else save_7_3("x.mat", fill)
    for flags, expected in (
        ([], X),
        (["--variable", "s.data"], X),
        (["--variable", "c{2}"], 2 * MATRIX),
    ):
        np.testing.assert_array_equal(read(cli, "x.mat", *flags), expected)
    assert "s.data (6, 5, 4)" in cli.error("info", "x.mat", "--variable", "s")


def test_nothing_is_read_in_the_place_of_data_that_cannot_be_used(cli):
    def fill(file):
        file["axes"] = MATRIX
        with_class(
            file.create_dataset("T", data=np.ones((6, 2), np.uint32)),
            "table",
            MATLAB_object_decode=3,
        )

    save_7_3("x.mat", fill)
    assert "T is a MATLAB table" in cli.error("info", "x.mat")
    np.testing.assert_array_equal(read(cli, "x.mat", "--variable", "axes"), MATRIX.T)
    np.savez("x.npz", data=np.ones([2] * 9), axes=MATRIX)
    assert "data (2, 2, 2" in cli.error("info", "x.npz")


@pytest.mark.parametrize("axes", [[0], [1], [0, 2]])
def test_pydata_s_compressed_arrays_are_read(cli, axes):
    pydata.save_npz("x.npz", pydata.GCXS.from_numpy(X, compressed_axes=axes))
    np.testing.assert_array_equal(read(cli, "x.npz"), X)


def test_pydata_s_fill_value_is_never_taken_for_zero(cli):
    pydata.save_npz("x.npz", pydata.COO.from_numpy(X + 1, fill_value=1))
    assert "x.npz: the sparse array's fill_value is 1" in cli.error("cp", "x.npz", "--rank", 1)
    pydata.save_npz("x.npz", pydata.COO.from_numpy(np.where(X, X, np.nan), fill_value=np.nan))
    assert cli.json("cp", "x.npz", "--rank", 1, "--missing", "unknown")["nnz"] == (X != 0).sum()


def test_toolbox_s_matrix_is_read_as_its_writer_meant_it(cli):
    pyttb.export_data(MATRIX, "pyttb.tns")
    Path("matlab.tns").write_text(
        "matrix\n2 \n6 5 \n" + "".join(f"{x:.16e}\n" for x in MATRIX.T.flat)
    )
    for name in ("pyttb.tns", "matlab.tns"):
        np.testing.assert_allclose(read(cli, name), MATRIX)
    Path("rows.txt").write_text("matrix\n2\n2 3\n1 2 3\n4 5 6\n")
    assert read(cli, "rows.txt").tolist() == [[1, 2, 3], [4, 5, 6]]


def test_toolbox_s_ktensor_is_a_start_and_never_data(cli):
    weights, factors = np.array([3.0, 2, 1]), random_factors(X.shape, 3)
    np.save("x.npy", full(weights, factors))
    pyttb.export_data(pyttb.ktensor(factors, weights), "k.tns")
    fit = ["cp", "x.npy", "--rank", 3, "--max-iters", 1, "--init", "k.tns"]
    assert cli.json(*fit)["fit"] > 1 - 1e-6
    assert "k.tns: this is a CP model" in cli.error("cp", "k.tns", "--rank", 1)
    Path("k.tns").write_text(Path("k.tns").read_text()[:-60])
    assert "k.tns: it ends" in cli.error(*fit)


def test_a_text_tensor_that_contradicts_its_name_or_its_header_is_refused(cli):
    Path("x.mtx").write_text("3 3 2\n1 1 5\n2 3 6\n")
    Path("x.mtx.gz").write_bytes(gzip.compress(Path("x.mtx").read_bytes()))
    for name in ("x.mtx", "x.mtx.gz"):
        assert f"{name}: line 1: a .mtx file begins like" in cli.error("info", name)
    Path("x.tns").write_text("sptensor indices-start-at-one\n2\n3 3\n2\n0 1 5\n2 2 6\n")
    assert "line 5: index 0" in cli.error("info", "x.tns")


SEA = 280 + np.einsum("i,j,k->ijk", *(2 + np.sin(np.arange(n) / 3) for n in (12, 8, 9)))
LAND = np.broadcast_to(np.add.outer(np.arange(8), np.arange(9)) < 4, SEA.shape)
CLOUD = (np.random.default_rng(0).random(SEA.shape) < 0.15) & ~LAND


def save_sea(name, kind="f4", form="NETCDF4", fill_value=None, **attributes):
    with netCDF4.Dataset(name, "w", format=form) as file:
        file.title = "Sea"
        for dim, size in zip(["time", "lat", "lon", "ends"], [*SEA.shape, 2], strict=True):
            file.createDimension(dim, size)
        time = file.createVariable("time", "f8", "time")
        time.setncatts({"units": "days since 2000-02-25", "calendar": "noleap", "bounds": "spans"})
        time[:] = np.arange(12)
        file.createVariable("spans", "f8", ["time", "ends"])[:] = 1
        sst = file.createVariable("sst", kind, ["time", "lat", "lon"], fill_value=fill_value)
        sst.setncatts({"units": "K", **attributes})
        sst[:] = np.ma.array(SEA, mask=LAND | CLOUD)


def test_masks_are_gaps_in_a_list_and_in_a_netcdf_variable(cli):
    save_sea("x.nc", "f8", fill_value=-9999)
    gappy = np.where(LAND | CLOUD, np.nan, SEA)
    with netCDF4.Dataset("x.nc") as file:
        slices = list(file["sst"][:])
        for given in (file["sst"], slices, [list(rows) for rows in slices]):
            assert mw.cp(given, 2, missing="unknown").fit == mw.cp(gappy, 2, missing="unknown").fit
            with pytest.raises(ValueError, match="masked cells"):
                mw.cp(given, 2)
            with pytest.raises(ValueError, match="masked cells"):
                mw.tubal.svd(given)
        np.testing.assert_array_equal(mw.fill(file["sst"]), mw.fill(gappy))
        np.testing.assert_array_equal(mw.tubal.complete(slices), mw.tubal.complete(gappy))


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"form": "NETCDF3_CLASSIC", "fill_value": -9999},
        {"kind": "i2", "fill_value": -32768, "scale_factor": 0.01, "add_offset": 273.15},
        {
            "kind": "i1",
            "fill_value": -1,
            "scale_factor": 0.125,
            "add_offset": 278.0,
            "_Unsigned": "true",
        },
    ],
)
def test_fill_gives_netcdf_back_with_its_attributes_and_its_land(cli, how):
    save_sea("x.nc", **how)
    facts = cli.json("fill", "x.nc", "--keep-gaps", "time", "--out", "y.nc")
    assert (facts["missing"], facts["kept_gaps"]) == (CLOUD.sum(), LAND.sum())
    with netCDF4.Dataset("x.nc") as before, netCDF4.Dataset("y.nc") as after:
        assert (after.title, after.data_model) == ("Sea", before.data_model)
        assert after["sst"].__dict__ == before["sst"].__dict__ and after["spans"][:].all()
        filled, known = after["sst"][:], ~(LAND | CLOUD)
        np.testing.assert_array_equal(filled[known], before["sst"][:][known])
    np.testing.assert_array_equal(filled.mask, LAND)
    error = np.sqrt(np.mean((filled - SEA)[CLOUD] ** 2))
    assert error < 0.3 and facts["expected_rmse"] < 0.3
    assert cli.json("fill", "x.nc", "--out", "y.nc")["missing"] == (LAND | CLOUD).sum()


def test_a_fit_takes_a_netcdf_file_s_names_and_labels(cli):
    save_sea("x.nc")
    facts = cli.json("cp", "x.nc", "--rank", 2, "--missing", "unknown", "--out", "m.npz")
    assert facts["modes"] == ["time", "lat", "lon"] and facts["nnz"] == (~(LAND | CLOUD)).sum()
    with xr.open_dataset("x.nc") as file:
        assert mw.load("m.npz").to_xarray().indexes["time"].equals(file.indexes["time"])
    Path("bad.nc").write_text("no")
    assert "bad.nc: this is not a NetCDF file" in cli.error("info", "bad.nc")
    assert "of the same kind" in cli.error("fill", "x.nc", "--out", "y.h5")


def test_fill_gives_hdf5_back_with_its_groups(cli):
    with h5py.File("x.h5", "w") as file:
        file["sea/sst"] = np.where(CLOUD, np.nan, SEA)[:, None, None]
        file["sea/sst"].attrs["units"], file["sea/salt"], file["note"] = "K", SEA, "text"
    assert "sea/salt (12, 8, 9), sea/sst" in cli.error("fill", "x.h5", "--out", "y.h5")
    cli.json("fill", "x.h5", "--variable", "/sea/sst", "--out", "y.h5")
    with h5py.File("y.h5") as file:
        assert file["sea/sst"].attrs["units"] == "K" and file["note"][()] == b"text"
        assert abs(file["sea/sst"][:, 0, 0] - SEA).mean() < 0.05

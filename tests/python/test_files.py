import gzip
import io
import struct
import zlib
from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
import pyttb
import scipy.io
from helpers import cells, densify, random_dense, sparse

CLEAN = "1 2 3 1.5\n2 1 1 -2\n2 2 4 300\n"
CELLS = {(0, 1, 2): 1.5, (1, 0, 0): -2, (1, 1, 3): 300}


def read_text(tmp_path, text, **options):
    (tmp_path / "x.tns").write_bytes(text.encode())
    return mw.read(tmp_path / "x.tns", **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n\n   "),
        CLEAN.replace("\n", " # note\n% note\n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", ","),
        CLEAN.replace(" ", ", ") + ",,,\n",
        CLEAN.replace(" ", ";"),
        "Counts for 2024\n\ni j k value\n" + CLEAN,
        "0 1 2 1.5\n1 0 0 -2\n1 1 3 300\n",
        "1.0 2.000e+00 +3 +1.5\n2 1 1 -2.\n2 2 4 3E2\n",
        "3\n2 2 4\n" + CLEAN,
        "3 3\n2 2 4\n" + CLEAN,
        "sptensor\n3\n2 2 4\n3\n" + CLEAN,
    ],
)
def test_each_spelling_of_a_tns_file_gives_the_same_tensor(tmp_path, text):
    x = read_text(tmp_path, text)
    assert (x.shape, cells(x)) == ((2, 2, 4), CELLS)


@pytest.mark.parametrize(
    ("text", "shape", "expected"),
    [
        ("2 2\n5 6\n1 1 7\n2 2 8\n", (5, 6), {(0, 0): 7, (1, 1): 8}),
        ("2\n5 6\n1 1 7\n", (5, 6), {(0, 0): 7}),
        ("2 2\n5 6\n", (5,), {(1,): 2, (4,): 6}),
        ("3 0\n4 5 6\n", (4, 5, 6), {}),
        ("4294967295 1 1\n", (2**32 - 1, 1), {(2**32 - 2, 0): 1}),
    ],
)
def test_size_headers_are_told_from_entries(tmp_path, text, shape, expected):
    x = read_text(tmp_path, text)
    assert (x.shape, cells(x)) == (shape, expected)


@pytest.mark.parametrize("value", [0.0, -0.0, 65535.0, 65536.0, -1.0, 2.5])
def test_values_at_the_edge_of_small_counts_are_read_exactly(tmp_path, value):
    assert read_text(tmp_path, f"1 1 {value}\n").to_coo()[1][0].hex() == value.hex()


def test_index_base_can_be_stated(tmp_path):
    assert cells(read_text(tmp_path, "1 2 5\n", index_base=0)) == {(1, 2): 5}
    with pytest.raises(ValueError, match="line 2: index 0 in column 2 is outside"):
        read_text(tmp_path, "1 2 5\n1 0 5\n", index_base=1)


def test_tensor_toolbox_files_from_pyttb_are_read(tmp_path):
    dense = random_dense((4, 5, 6))
    pyttb.export_data(pyttb.tensor(dense).to_sptensor(), str(tmp_path / "x.tns"))
    np.testing.assert_array_equal(densify(mw.read(tmp_path / "x.tns")), dense)


@pytest.mark.parametrize("name", ["x.tns", "x.tns.gz", "X.TNS.GZ", "x.bin", "x.bitif"])
@pytest.mark.parametrize("density", [0, 0.5])
def test_files_keep_values_and_trailing_empty_slices(tmp_path, name, density):
    dense = np.pad(random_dense((30, 20, 10), density), (0, 2))
    mw.write(sparse(dense), tmp_path / name)
    np.testing.assert_array_equal(densify(mw.read(tmp_path / name)), dense)


@pytest.mark.parametrize("index", ["<u4", "<u8"])
@pytest.mark.parametrize("value", ["<f4", "<f8"])
def test_splatt_binaries_of_each_width_are_read(tmp_path, index, value):
    numbers = np.r_[3, 2, 2, 4, 3, np.array(list(CELLS)).T.ravel()].astype(index)
    values = np.array(list(CELLS.values()), value)
    header = struct.pack("<iQQ", 0, numbers.itemsize, values.itemsize)
    (tmp_path / "x.bin").write_bytes(header + numbers.tobytes() + values.tobytes())
    assert cells(mw.read(tmp_path / "x.bin")) == CELLS


def test_a_bitif_file_is_mapped_and_has_a_version_and_a_standard_checksum(tmp_path):
    path = tmp_path / "x.bitif"
    mw.write(sparse(random_dense((9, 9, 9)).astype(np.float32), traversal="hilbert"), path)
    data = path.read_bytes()
    assert struct.unpack("<8sIIQ", data[:24]) == (
        b"BITIF\r\n\x1a",
        1,
        zlib.crc32(data[24:]),
        len(data),
    )
    x = mw.read(path)
    assert (x.dtype, x.traversal) == (np.float32, "hilbert")
    assert str(path) in Path("/proc/self/maps").read_text()
    mw.write(mw.read(path, traversal="z"), path)
    assert cells(mw.read(path)) == cells(x)


def test_labels_of_every_kind_survive_tensor_and_model_files(tmp_path):
    times = pd.to_datetime(["2024-03-01 10:00:00.25", "2024-03-03 11:30:00.00"])
    frame = pd.DataFrame(
        {
            "text": ["007", "é\0\n"],
            "int": [2**62, -1],
            "float": [0.1, np.inf],
            "flag": [True, False],
            "time": times,
        }
    )
    x = mw.from_frame(frame, [*frame.columns, "time:1d", "time:hour"])
    mw.write(x, tmp_path / "x.bitif")
    model = mw.cp(mw.read(tmp_path / "x.bitif"), 2)
    model.save(tmp_path / "model")
    loaded = mw.load(tmp_path / "model")
    for before, after in zip(
        [*x.labels, model.weights, *model.factors],
        [*loaded.labels, loaded.weights, *loaded.factors],
        strict=True,
    ):
        assert before.dtype == after.dtype and np.array_equal(before, after)
    assert (loaded.history, loaded.stop_reason) == (model.history, model.stop_reason)
    with np.load(tmp_path / "model", allow_pickle=False) as stored:
        assert all(array.dtype != object for array in stored.values())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 9}, "version 9.*newer modeweave"),
        ({"reg": [-1.0]}, "reg is impossible"),
        ({"column_norms": [1.0]}, "column_norms is impossible"),
        ({"factor_1": np.ones((3, 5))}, "do not match"),
        ({"weights": [1, np.nan]}, "not finite"),
        ({"order": 3}, "factor_2"),
        ({"labels": np.frombuffer(b"{}", np.uint8)}, "labels cannot be read"),
        ({"weights": np.array([None, None])}, "pickle"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, change, message):
    mw.cp(random_dense((3, 3), 1), 2).save(tmp_path / "m.npz")
    with np.load(tmp_path / "m.npz") as stored:
        arrays = {**stored, **change}
    np.savez(tmp_path / "m.npz", **arrays)
    with pytest.raises(ValueError, match=f"m.npz: .*{message}"):
        mw.load(tmp_path / "m.npz")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "1 -1 1 1\n", "line 4: index '-1' is negative"),
        (CLEAN + "1 1.5 1 1\n", "line 4: index '1.5' is not a whole number"),
        (CLEAN + "1 x 1 1\n", "line 4: index 'x' is not a number"),
        ("x 1 1 1\n" + CLEAN, "line 1: index 'x' is not a number"),
        (CLEAN + "1 4294967296 1 1\n", "line 4: index '4294967296' is past the limit"),
        ("0 4294967295 1\n", "line 1: index 4294967295 in column 2 is outside"),
        ("3\n2 2 3\n" + CLEAN, "line 5: index 4 in column 3 is outside the shape"),
        ("3 4\n2 2 4\n" + CLEAN, "states 4 entries, but the file has 3"),
        (CLEAN + "1 1 1 NaN\n", "line 4: value 'NaN' is not finite"),
        (CLEAN + "1 1 1 -inf\n", "line 4: value '-inf' is not finite"),
        (CLEAN + "1 1 1 1e999\n", "line 4: value '1e999' is outside"),
        (
            "1 1 1 0,5\n2 2 2 1,5\n",
            "line 1: value '0,5' is not a number; write it with a decimal point",
        ),
        (CLEAN + "1 1 1\n", "line 4: expected 4 fields"),
        ("1 1 1\n" + CLEAN, "line 1: expected 4 fields"),
        (CLEAN + "1 1 1 1 1\n", "line 4: expected 4 fields"),
        ("1 " * 10, "line 1: the order is 9"),
        (CLEAN.replace("\n", "\r"), "line 1: lines end in CR alone"),
        ("", "empty"),
        ("# nothing\n\n", "empty"),
        pytest.param("1" * 2**21, "line 1: it is longer than the limit", id="long"),
        ("4000000000 4000000000 1 1\n", "GB of memory"),
    ],
)
def test_a_bad_tns_file_gets_one_error_naming_file_line_and_cause(cli, text, message):
    Path("bad.tns").write_text(text)
    error = cli.error("cp", "bad.tns", "--rank", 64)
    assert "bad.tns: " in error and message in error


def test_a_duplicate_is_named_by_its_line(cli):
    Path("x.tns").write_text(CLEAN + "\n2 1 1 9\n")
    assert "x.tns: line 5: " in cli.error("info", "x.tns", "--duplicates", "error")


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("x.bitif", lambda data: data[:-9], "truncated"),
        ("x.bitif", lambda data: data[:5], "truncated"),
        ("x.bitif", lambda data: b"", "empty"),
        ("x.bitif", lambda data: data[:300] + b"??" + data[302:], "checksum"),
        ("x.bitif", lambda data: data[:8] + b"\2" + data[9:], "version 2"),
        ("x.bitif", lambda data: CLEAN.encode(), "not a .bitif file"),
        ("x.bin", lambda data: data[:-1], "truncated"),
        ("x.bin", lambda data: data[:40] + b"\xff" + data[41:], "entry 0: index 255 of mode 0"),
        ("x.bin", lambda data: data[:-8] + struct.pack("d", np.nan), "not finite"),
        ("x.tns.gz", lambda data: data[:-20], "truncated or corrupt"),
        ("x.tns.gz", gzip.decompress, "Not a gzipped file"),
        ("x.tns", gzip.compress, "not plain text"),
    ],
)
def test_a_damaged_file_gets_one_error(cli, name, damage, message):
    mw.write(sparse(random_dense((9, 9, 9))), name)
    Path(name).write_bytes(damage(Path(name).read_bytes()))
    error = cli.error("info", name)
    assert f"{name}: " in error and message in error


@pytest.mark.parametrize("name", ["x.tns", "x.mtx", "x.mtx.gz"])
@pytest.mark.parametrize(
    "text",
    [
        "real general\n4 5 2\n1 1 2.5\n2 3 1.5\n",
        "integer symmetric\n% A comment\n\n3 3 2\n1 1 2\n3 2 7\n",
        "real skew-symmetric\n3 3 1\n3 1 0.5\n",
        "pattern general\n2 9 2\n1 2\n2 1\n",
    ],
)
def test_matrix_market_is_read_as_scipy_reads_it(tmp_path, name, text):
    data = f"%%MatrixMarket matrix coordinate {text}".encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    expected = scipy.io.mmread(io.BytesIO(data)).toarray()
    np.testing.assert_array_equal(densify(mw.read(tmp_path / name)), expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("array real general\n1 1\n1\n", "line 1: "),
        ("coordinate complex general\n1 1 1\n1 1 1 1\n", "line 1: "),
        ("coordinate real general\n2 2 2\n1 1 1\n", "2"),
        ("coordinate real general\n2 2 1\n3 1 1\n", "line 3: "),
    ],
)
def test_matrix_market_that_cannot_be_read_whole_is_refused(tmp_path, text, cause):
    (tmp_path / "x.mtx").write_text(f"%%MatrixMarket matrix {text}")
    with pytest.raises(ValueError, match=rf"x\.mtx: .*{cause}"):
        mw.read(tmp_path / "x.mtx")


def test_a_header_may_say_that_indices_start_at_zero(tmp_path):
    (tmp_path / "x.tns").write_text(
        "sptensor indices-start-at-zero\n3\n4 4 4\n2\n1 1 1 5\n2 3 2 7\n"
    )
    assert cells(mw.read(tmp_path / "x.tns")) == {(1, 1, 1): 5, (2, 3, 2): 7}


def test_zeros_in_only_some_modes_get_a_note_on_the_base(cli):
    Path("x.tns").write_text("0 1 1 5\n2 3 2 7\n")
    with pytest.warns(UserWarning, match="x.tns: .* 0"):
        assert cells(mw.read("x.tns")) == {(0, 1, 1): 5, (2, 3, 2): 7}
    assert "--index-base" in cli.run("convert", "x.tns", "x.bitif", "--memory", "9M")[2]
    assert cli.run("info", "x.tns", "--index-base", 0)[2] == ""

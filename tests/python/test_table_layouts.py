"""Wide tables, one file a sample, untidy headers, and keys that are made from columns."""

import codecs
import datetime as dt
from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import cells

WIDE = pd.DataFrame(
    np.outer([1, 2], [0.5, 1.5, 4]), pd.Index(["a", "b"], name="sample"), ["950.5", "1000", "90"]
)
WIDE_CELLS = {(sample, float(nm)): y for (sample, nm), y in WIDE.stack().items()}
FLAGS = ["--modes", "sample", "--wide", "nm"]
NAMELESS = WIDE.rename_axis(None)
SAVERS = {
    "t.csv": WIDE.to_csv,
    "nameless.csv": NAMELESS.to_csv,
    "numbered.csv": WIDE.reset_index().to_csv,
    "comma.csv": lambda name: Path(name).write_text(NAMELESS.to_csv(sep=";").replace(".", ",")),
    "titled.csv": lambda name: Path(name).write_text("Spectra,,,\n\n" + NAMELESS.to_csv()),
    "trailing.csv": lambda name: Path(name).write_text(WIDE.to_csv().replace("\n", ",\n")),
    "r.txt": lambda name: NAMELESS.to_csv(name, sep=" ", index_label=False, quoting=2),
    "t.parquet": WIDE.to_parquet,
    "nameless.parquet": NAMELESS.to_parquet,
    "t.xlsx": WIDE.rename(columns=float).to_excel,
    "nameless.xlsx": NAMELESS.to_excel,
    "t.jsonl": lambda name: WIDE.reset_index().to_json(name, orient="records", lines=True),
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_wide_table_s_other_columns_are_labels(cli, name):
    SAVERS[name](name)
    x = cli.tensor(name, *FLAGS)
    assert cells(x) == WIDE_CELLS and x.labels[1].tolist() == [90, 950.5, 1000]


def test_a_wide_frame_gives_the_same_tensor():
    for frame in (WIDE, NAMELESS, WIDE.reset_index(), pa.table(WIDE.reset_index())):
        assert cells(mw.from_frame(frame, ["sample"], wide="nm")) == WIDE_CELLS


def test_a_wide_table_s_words_keep_their_order_and_its_mode_may_be_placed_or_binned(cli):
    Path("t.csv").write_text("id,t2,t10,t1\na,1,2,3\n")
    labels = cli.tensor("t.csv", "--modes", "t,id", "--wide", "t").labels
    assert [own.tolist() for own in labels] == [["t2", "t10", "t1"], ["a"]]
    WIDE.to_csv("t.csv")
    x = cli.tensor("t.csv", "--modes", "sample", "--wide", "nm:1000")
    assert cells(x) == {("a", 0): 4.5, ("a", 1000): 1.5, ("b", 0): 9, ("b", 1000): 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,1,2\na,1,oops\n", "t.csv: line 2, under '2': 'oops'"),
        ("sample,1,1\na,1,2\n", "2 columns are named '1'"),
        ("sample,age,1,2\na,30,1,2\n", "column 'age' would be a label of 'nm'"),
        ("sample,1,,3\na,1,2,3\n", "line 2: '2' in column 3 has no name above it"),
        ("sample,nm,y\na,1,2\n", "there is a column 'nm' already"),
        ("sample\na\n", "no column is left"),
        ("name,1,2\na,1,2\n", "there is no column 'sample'"),
    ],
)
def test_a_bad_wide_table_is_refused_with_its_cause(cli, text, message):
    Path("t.csv").write_text(text)
    assert message in cli.error("info", "t.csv", *FLAGS)


def test_a_model_of_a_wide_table_reads_wide_and_long_ones(cli):
    WIDE.to_csv("t.csv")
    cli.json("cp", "t.csv", *FLAGS, "--rank", 1, "--out", "m.npz")
    cli.json("predict", "m.npz", "t.csv", "--out", "long.csv")
    for name in ("t.csv", "long.csv"):
        found = [row["expected"] for row in cli.json("score", "m.npz", name)["results"]]
        assert found == pytest.approx(WIDE.to_numpy().ravel())
    assert mw.load("m.npz").score(WIDE)["expected"]["b", "90"] == pytest.approx(8)
    Path("other.csv").write_text("sample,wavelength,y\na,90,4\n")
    assert "no column 'nm', nor one for any" in cli.error("score", "m.npz", "other.csv")


def test_fill_gives_a_wide_table_back_as_one(cli):
    whole = pd.DataFrame(np.outer(np.arange(1.0, 9), np.arange(1, 7)), columns=[*"uvwxyz"])
    whole.mask(whole == 25).rename_axis("sample").to_csv("t.csv")
    assert cli.json("fill", "t.csv", *FLAGS, "--out", "f.csv")["missing"] == 1
    found = pd.read_csv("f.csv", index_col="sample")
    pd.testing.assert_frame_equal(found, whole.rename_axis("sample"), atol=0.05)


def test_a_wide_frame_keeps_its_labels_in_a_fit(tmp_path):
    frame = WIDE.rename(columns=float).rename_axis(columns="nm")
    for model in (mw.cp(frame, 1), mw.tucker(frame, 1)):
        model.save(tmp_path / "m.npz")
        model = mw.load(tmp_path / "m.npz")
        pd.testing.assert_frame_equal(model.to_xarray().to_pandas(), frame)
        assert model.predict(frame.iloc[::-1, :1]) == pytest.approx([1, 0.5])
    model = mw.cp(frame, 1)
    assert model.top("nm", {"sample": "b"}, 1).values.tolist() == [[90, pytest.approx(8)]]
    assert model.project(frame[1:] * 3, "sample") == pytest.approx(3 * model.factors[0][1:])
    assert mw.cp(pd.DataFrame(frame.to_numpy()), 1).labels is None


def test_each_file_may_be_one_sample(cli):
    Path("runs").mkdir()
    for size in (10, 2):
        Path(f"runs/{size}.csv").write_text(f"Instrument 7\n,300,310\n400,{size},0\n405,0,{size}\n")
    flags = ["--file-mode", "run", "--modes", "emission", "--wide", "excitation"]
    for files in (["runs"], ["runs/10.csv", "runs/2.csv"]):
        x = cli.tensor(*files, *flags)
        assert x.shape == (2, 2, 2) and x.labels[0].tolist() == [2, 10]
        assert (cells(x)[10, 405, 310], cells(x)[2, 400, 300], cells(x)[2, 400, 310]) == (10, 2, 0)
    cli.json("cp", "runs", *flags, "--rank", 2, "--out", "m.npz")
    assert cli.json("score", "m.npz", "runs/2.csv")["unseen"] == 0
    Path("runs/2.csv").rename("7.csv")
    assert cli.json("update", "m.npz", "7.csv", "--out", "m.npz")["new_labels"] == [1, 0, 0]


def test_samples_of_one_name_are_told_apart_by_their_folders(cli):
    for folder in "ab":
        Path(folder).mkdir()
        Path(folder, "scan.txt").write_text("400\t1\n405\t2\n")
    flags = ["--file-mode", "run", "--columns", "nm,y", "--modes", "nm", "--value", "y"]
    assert cli.tensor("a/scan.txt", "b/scan.txt", *flags).labels[0].tolist() == ["a/scan", "b/scan"]
    assert "both be the label" in cli.error("info", "a/scan.txt", "a/scan.txt", *flags)


@pytest.mark.parametrize(
    ("name", "text", "flags"),
    [
        ("t.csv", "a,b\nx,y\n", []),
        ("t.csv", '"a","b"\r\n"x","y"\r\n', []),
        ("t.csv", "x,y\n", ["--columns", "a,b"]),
        ("t.jsonl", '{"a": "x", "b": "y"}\n', []),
    ],
)
def test_files_with_byte_order_marks_may_be_joined(cli, name, text, flags):
    Path(name).write_bytes((codecs.BOM_UTF8 + text.encode()) * 2)
    assert cells(cli.tensor(name, "--modes", "a,b", *flags)) == {("x", "y"): 2}


def test_a_merged_key_serves_all_of_its_rows(cli):
    index = pd.MultiIndex.from_product([[*"abc"], [1, 2], [*"wxyz"]], names=["p", "q", "r"])
    series = pd.Series(np.arange(1.0, 25), index, name="y")
    series.to_excel("t.xlsx")
    assert cells(cli.tensor("t.xlsx", "--modes", "p,q,r", "--value", "y")) == series.to_dict()


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ('"user" "host" "n"\n"1" "al b" "db" 2\n"2" "bo" "db" 3\n', []),
        ('"user","host","n"\n"1","al b","db",2\n"2","bo","db",3\n', []),
        ("user\thost\tn\nr1\tal b\tdb\t2\nr2\tbo\tdb\t3\n", []),
        ("Visits, by user\nMay\n\nal b,db,2\nbo,db,3\n", ["--columns", "user,host,n"]),
        ("Visits;;\nal b;db;2\nbo;db;3\n", ["--columns", "user,host,n"]),
    ],
)
def test_r_s_short_header_and_titles_above_no_header_are_read(cli, text, flags):
    Path("t.csv").write_text(text)
    x = cli.tensor("t.csv", "--modes", "user,host", "--value", "n", *flags)
    assert cells(x) == {("al b", "db"): 2, ("bo", "db"): 3}


@pytest.mark.parametrize("rows", ["al,db,1,5\nbo,db,2,5\n", "al,db,1,\nbo,db,2,\n"])
def test_a_field_too_many_is_not_always_a_row_name(cli, rows):
    Path("t.csv").write_text("user,host,n\n" + rows)
    assert "line 2: expected 3 fields" in cli.error("info", "t.csv", "--modes", "user,host")


MOMENTS = pd.Series(pd.to_datetime(["2024-01-13 09:30:00", "2024-02-01 00:00:00"]))
APART = {
    "text": {"Date": MOMENTS.dt.strftime("%d/%m/%Y"), "Time": MOMENTS.dt.strftime("%H:%M")},
    "objects": {"Date": MOMENTS.dt.date, "Time": MOMENTS.dt.time},
    "typed": {"Date": MOMENTS.dt.normalize(), "Time": MOMENTS - MOMENTS.dt.normalize()},
    "fields": {name: getattr(MOMENTS.dt, name) for name in ("year", "month", "day", "hour")},
}


@pytest.mark.parametrize("kind", APART)
def test_a_time_may_come_from_several_columns(cli, kind):
    frame, name = pd.DataFrame(APART[kind]).assign(user="al"), "+".join(APART[kind])
    expected = {("al", dt.datetime(2024, 1, 13, 9)): 1, ("al", dt.datetime(2024, 2, 1)): 1}
    assert cells(mw.from_frame(frame, ["user", f"{name}:1h"])) == expected
    assert mw.from_frame(frame, [name]).labels[0][1] == MOMENTS[1]
    frame.to_csv("t.csv", index=False)
    frame.to_parquet("t.parquet")
    for table in ("t.csv", "t.parquet"):
        assert cells(cli.tensor(table, "--modes", f"user,{name.lower()}:1h")) == expected
    cli.json("cp", "x.bitif", "--rank", 1, "--out", "m.npz")
    assert mw.load("m.npz").predict(frame) == pytest.approx([1, 1])
    assert mw.load("m.npz").top("user", frame)["expected"].tolist() == pytest.approx([1, 1])
    assert cli.run("score", "m.npz", "t.csv")[1].startswith("2 rows, of which 0")


@pytest.mark.parametrize("dtype", ["float64", "float32", "str"])
def test_numbers_fall_in_the_bin_that_their_decimals_say(dtype):
    tenths = np.arange(-50, 50)
    frame = pd.DataFrame({"t": np.append(tenths / 10, 5.29)}).astype(dtype)
    x = mw.from_frame(frame, ["t:0.1"])
    assert cells(x) == {(n / 10,): 1 for n in [*tenths, 52]} and x.shape == (103,)
    assert cells(mw.from_frame(frame, ["t:5"])) == {(-5,): 50, (0,): 50, (5,): 1}


def test_a_model_bins_new_numbers_as_it_binned_its_own(cli):
    Path("t.csv").write_text("trial;t\na;0,5\na;12\nb;3\nb;19,9\n")
    Path("new.csv").write_text("trial;t\na;9,99\nb;35\n")
    cli.json("cp", "t.csv", "--modes", "trial,t:10", "--rank", 1, "--out", "m.npz")
    assert [row["unseen"] for row in cli.json("score", "m.npz", "new.csv")["results"]] == [0, 1]
    assert "needs a model with a mode of times" in cli.error(
        "score", "m.npz", "t.csv", "--window", "1h"
    )
    cli.json("update", "m.npz", "new.csv", "--out", "m.npz")
    assert mw.load("m.npz").labels[1].tolist() == [0, 10, 20, 30]
    Path("t.csv").write_text("trial,t\na,1\na,2\na,1e12\n")
    assert "line 4: " in cli.error("info", "t.csv", "--modes", "trial,t:10")


def test_times_may_be_binned_by_milliseconds():
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta([0, 9.999, 10, 35], "ms")
    frame = pd.DataFrame({"unit": "a", "t": times})
    for held in (frame, frame.astype(str)):
        x = mw.from_frame(held, ["unit", "t:10ms"])
        assert [(t.microsecond, n) for (_, t), n in sorted(cells(x).items())] == [
            (0, 2),
            (10_000, 1),
            (30_000, 1),
        ]
    bursts = mw.cp(x, 1, loss="poisson").score(frame, window="20ms")
    assert bursts["observed"].tolist() == [3, 1]
    assert bursts["expected"].tolist() == pytest.approx([3, 1], rel=0.05)

"""The same rows give the same tensor, whatever holds them, and what is written reads back."""

import datetime as dt
import json
from collections import Counter
from decimal import Decimal
from pathlib import Path

import duckdb
import modeweave as mw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from helpers import ROOT, cells
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

RELEASED = ROOT / "tests/stored/d05d726"
KEYS = {
    "text": st.text("xyzé@=' -,\"", min_size=1, max_size=6).filter(
        lambda text: text.strip() and text.strip()[0] not in "='"
    ),
    # A workbook holds integers as float64.
    "integer": st.integers(-(2**53), 2**53),
    "decimal": st.floats(-1e9, 1e9).map(lambda number: float(f"{number:.12g}")),
    "time": st.datetimes(dt.datetime(1970, 1, 1), dt.datetime(2200, 1, 1)).map(
        lambda time: time.replace(microsecond=0, fold=0)
    ),
}


def save_json_lines(frame, name):
    rows = frame.to_dict("records")
    Path(name).write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))


SAVERS = {
    "t.csv": lambda frame, name: frame.to_csv(name, index=False),
    "comma.csv": lambda frame, name: frame.to_csv(name, index=False, sep=";", decimal=","),
    "t.parquet": pd.DataFrame.to_parquet,
    "t.xlsx": lambda frame, name: frame.to_excel(name, index=False),
    "t.jsonl": save_json_lines,
}
LIBRARIES = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype(object),
    "categories": lambda frame: frame.astype(dict.fromkeys(frame.columns[:-1], "category")),
    "arrow": pa.Table.from_pandas,
    "batches": lambda frame: pa.Table.from_pandas(frame).to_reader(max_chunksize=2),
    "polars": pl.from_pandas,
    "duckdb": lambda frame: duckdb.from_arrow(pa.Table.from_pandas(frame)),
}


@st.composite
def tables(draw):
    pools = [draw(st.lists(keys, min_size=1, max_size=4)) for keys in KEYS.values()]
    row = st.tuples(*map(st.sampled_from, pools), st.integers(1, 99).map(lambda n: n / 4))
    return draw(st.lists(row, min_size=1, max_size=8))


def described(x):
    return [(labels.dtype.kind, labels.tolist()) for labels in x.labels], cells(x)


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(tables())
def test_a_random_table_gives_one_tensor_from_every_format_and_library(cli, rows):
    frame, sums = pd.DataFrame(rows, columns=[*KEYS, "amount"]), Counter()
    for text, *others, amount in rows:
        sums[(text.strip(), *others)] += amount
    labels = [sorted(set(column)) for column in zip(*sums, strict=True)]
    kinds = "Oi" + ("i" if all(x % 1 == 0 for x in labels[2]) else "f") + "M"
    expected = list(zip(kinds, labels, strict=True)), sums
    for name, convert in LIBRARIES.items():
        assert described(mw.from_frame(convert(frame), KEYS, "amount")) == expected, name
    for name, save in SAVERS.items():
        save(frame, name)
        mark = ["--decimal", ","] * (name == "comma.csv")
        x = cli.tensor(name, "--modes", ",".join(KEYS), "--value", "amount", *mark)
        assert described(x) == expected, name


def labels_of(cli, keys, *flags, sep=","):
    rows = [f"key{sep}other", *(f'"{key}"{sep}x' for key in keys)]
    Path("t.csv").write_text("\n".join(rows), "utf-8")
    return cli.tensor("t.csv", "--modes", "key,other", *flags).labels[0].tolist()


@pytest.mark.parametrize(
    ("keys", "labels"),
    [
        (["10.0", "1.50", "2e3", "1.5", "-.5", "+2.5"], [-0.5, 1.5, 2.5, 10, 2000]),
        (["10,5", "2", "0,5"], [0.5, 2, 10.5]),
        (["1,200.5", "300"], [300, 1200.5]),
        (["10", "NA", "2.5"], [2.5, 10]),
        ([2**64 - 1, 2**64 - 2], [2**64 - 2, 2**64 - 1]),
        (["TRUE", "false"], [False, True]),
        (["13/01/2024", "2/2/2024"], [dt.datetime(2024, 1, 13), dt.datetime(2024, 2, 2)]),
        (["2024-01-01 01:00+01:00", "2024-01-01T00:00Z"], [dt.datetime(2024, 1, 1)]),
    ],
)
def test_keys_that_all_spell_numbers_or_times_are_those(cli, keys, labels):
    assert labels_of(cli, keys) == labels


@pytest.mark.parametrize(
    "keys",
    [
        ["007", "1.5"],
        ["+4420", "+4421"],
        ["1.1", "1.10", "beta"],
        ["1.2.13", "1.2.14"],
        ["192.168.100.200", "192.168.100.201"],
        ["0.5", str(2**60), str(2**60 + 1)],
        ["1e999", "2"],
        ["NA"],
        ["2024-01-01 00:00:00.000000001", "2024-01-01 00:00:00.000000002"],
        ["2024-01-01", "never"],
    ],
)
def test_keys_that_only_resemble_numbers_or_times_stay_as_typed(cli, keys):
    assert labels_of(cli, keys) == keys


@pytest.mark.parametrize(
    ("key", "flag", "setting", "label"),
    [
        ("1,250", "--decimal", ",", 1.25),
        ("1,250", "--decimal", ".", 1250),
        ("01/02/2024", "--time-format", "%d/%m/%Y", dt.datetime(2024, 2, 1)),
    ],
)
def test_an_ambiguous_key_is_refused_at_its_line_until_a_flag_settles_it(
    cli, key, flag, setting, label
):
    assert labels_of(cli, [key], flag, setting) == [label]
    error = cli.error("info", "t.csv", "--modes", "key,other")
    assert f"t.csv: line 2: '{key}' in column 'key' is ambiguous" in error and flag in error
    cli.json("cp", "x.bitif", "--rank", 1, "--out", "m.npz")
    assert cli.json("score", "m.npz", "t.csv")["unseen"] == 0


def test_a_stray_word_among_numbers_is_pointed_out_and_leaves_them_in_order(cli):
    assert labels_of(cli, ["10.5", "#DIV/0!", "2", "0.5"]) == ["0.5", "2", "10.5", "#DIV/0!"]
    assert "t.csv: line 3: '#DIV/0!'" in cli.run("info", "t.csv", "--modes", "key,other")[2]


def test_versions_stay_apart_wherever_they_are_marked_as_text(cli):
    frame = pd.DataFrame({"version": ["3.1", "3.10"], "other": "x"})
    for name in ("t.parquet", "t.xlsx", "t.jsonl", "t.csv"):
        SAVERS[name](frame, name)
        labels = cli.tensor(name, "--modes", "version,other").labels[0].tolist()
        assert labels == ([3.1] if name == "t.csv" else ["3.1", "3.10"])
    assert "'3.1' and '3.10'" in cli.run("info", "t.csv", "--modes", "version,other")[2]
    model = mw.cp(mw.from_frame(frame[:1], ["version", "other"]), 1)
    assert model.score(frame)["unseen"].tolist() == [False, True]


def test_a_peak_over_decimal_keys_is_fitted_and_filled_in_their_order(cli):
    at = np.arange(30) / 2
    peak = np.outer(np.exp(-((at - 8) ** 2) / 8), [1, 2, 3])
    frame = pd.DataFrame({"at": at.repeat(3), "run": [*"abc"] * 30, "y": peak.ravel()})
    frame.to_csv("t.csv", index=False)
    table = ["t.csv", "--modes", "at,run", "--value", "y"]
    assert cli.json("cp", *table, "--rank", 1, "--constraint", "at=unimodal")["fit"] > 0.9999
    frame.assign(y=frame["at"].mask(frame["at"] == 2)).to_csv("t.csv", index=False)
    cli.json("fill", *table, "--out", "f.csv")
    assert pd.read_csv("f.csv").query("filled")["y"].tolist() == pytest.approx([2] * 3)


@pytest.mark.parametrize(
    ("keys", "labels"),
    [
        (pa.array([0.1, 10.25], pa.float32()), [0.1, 10.25]),
        (pa.array([Decimal("10.00"), Decimal("1.50")]), [1.5, 10]),
        (pa.array([dt.date(2024, 1, 2)]), [dt.datetime(2024, 1, 2)]),
    ],
)
def test_typed_keys_equal_their_spelling_in_csv(cli, keys, labels):
    table = pa.table({"key": keys, "other": ["x"] * len(keys)})
    assert labels_of(cli, map(str, labels)) == labels
    for held in (table, table.to_pandas()):
        assert mw.from_frame(held, ["key", "other"]).labels[0].tolist() == labels


def test_parquet_s_old_times_periods_and_empty_parts_are_read(cli):
    far = dt.datetime(9999, 12, 31)
    pyarrow.parquet.write_table(
        pa.table({"t": [far]}), "far.parquet", use_deprecated_int96_timestamps=True
    )
    assert cli.tensor("far.parquet", "--modes", "t").labels[0].tolist() == [far]
    frame = pd.DataFrame({"p": pd.period_range("2020-01", periods=2, freq="M"), "c": ["x", "y"]})
    Path("parts").mkdir()
    for count in (0, 2):
        frame.astype({"c": "category"})[:count].to_parquet(f"parts/{count}.parquet")
    # Only a new process shows it, since this one has taught Arrow about periods by writing them.
    cli.apart("convert", "parts", "x.bitif", "--modes", "p,c")
    assert cells(mw.read("x.bitif")) == {("2020-01", "x"): 1, ("2020-02", "y"): 1}


def test_decimal_keys_in_the_names_of_folders_are_numbers(cli):
    pd.DataFrame({"at": [10.5, 2.0], "c": "x"}).to_parquet("parts", partition_cols=["at"])
    assert cli.tensor("parts", "--modes", "at,c").labels[0].tolist() == [2, 10.5]


@pytest.mark.parametrize("name", SAVERS)
def test_a_released_model_with_numbers_and_dates_as_text_still_matches_its_rows(cli, name):
    frame = pd.read_csv(RELEASED / "decimals.csv", parse_dates=["day"])
    model = mw.load(RELEASED / "decimals.npz")
    assert model.labels[0].tolist() == ["0.50", "10.00", "2.25"] and model.labels[1].dtype == object
    assert model.predict(frame) == pytest.approx(frame["y"])
    SAVERS[name](frame, name)
    for table in (name, RELEASED / "decimals.csv"):
        found = cli.json("predict", RELEASED / "decimals.npz", table)["results"]
        assert [row["prediction"] for row in found] == pytest.approx(frame["y"])
    grown = cli.json("update", RELEASED / "decimals.npz", name, "--out", "m.npz")
    assert grown["new_labels"] == [0, 0]


def test_new_keys_join_a_model_s_as_numbers(cli):
    Path("t.csv").write_text("at,run\n1,a\n2,a\n")
    Path("new.csv").write_text("at,run\n10.5,a\n2.0,a\n3.50,a\n3.5,a\n")
    cli.json("cp", "t.csv", "--modes", "at,run", "--rank", 1, "--out", "m.npz")
    cli.json("update", "m.npz", "new.csv", "--out", "m.npz")
    assert mw.load("m.npz").labels[0].tolist() == [1, 2, 3.5, 10.5]


@pytest.mark.parametrize("library", ["arrow", "polars", "duckdb"])
def test_every_call_that_takes_a_frame_takes_an_arrow_stream(library):
    frame = pd.DataFrame({"user": [*"aabc"], "item": [1, 2, 1, 2], "y": [1.0, 2, 3, 4]})
    table, new = LIBRARIES[library](frame), frame.assign(user="d")
    model = mw.cp(mw.from_frame(table, ["user", "item"], "y"), 1, missing="unknown")
    np.testing.assert_array_equal(model.predict(table), model.predict(frame))
    pd.testing.assert_frame_equal(model.score(table), model.score(frame))
    best = [model.top("item", rows, exclude=rows).values.tolist() for rows in (table, frame)]
    assert best[0] == best[1] != []
    for grow in (model.update, lambda rows: model.with_rows(rows, "user")):
        np.testing.assert_array_equal(
            grow(LIBRARIES[library](new)).to_dense(), grow(new).to_dense()
        )
    numbers = frame[["item", "y"]]
    assert mw.cp(LIBRARIES[library](numbers), 1).fit == mw.cp(numbers.to_numpy(), 1).fit


TIMES = pd.date_range("2024-10-27", periods=5, freq="h", tz="Europe/Paris")
AWKWARD = pd.MultiIndex.from_product(
    [["@al", "'@al", "=1+1", " bo", "-5"], [0.1 + 0.2, 1e-20], TIMES], names=["who", "at", "t"]
).to_frame(index=False)


@pytest.mark.parametrize("name", ["f.csv", "f.tsv", "f.jsonl", "f.parquet", "f.bitif"])
@pytest.mark.parametrize("time", ["t", "t:1h", "t:1d", "t:hour"])
def test_what_fill_writes_reads_back_with_the_same_labels(cli, name, time):
    AWKWARD.assign(y=np.arange(50.0))[1:].to_parquet("t.parquet")
    table = ["t.parquet", "--modes", f"who,at,{time}", "--value", "y"]
    cli.json("cp", *table, "--rank", 1, "--missing", "unknown", "--out", "m.npz")
    cli.json("fill", *table, "--out", name)
    found = [row["prediction"] for row in cli.json("predict", "m.npz", name)["results"]]
    assert sorted(found) == pytest.approx(sorted(mw.load("m.npz").to_dense().ravel()))


def test_a_model_of_decimal_commas_reads_our_own_decimal_points(cli):
    Path("t.csv").write_text("a;b;y\n1,125;x;0,5\n2,375;x;1,125\n")
    cli.json("cp", "t.csv", "--modes", "a,b", "--value", "y", "--rank", 1, "--out", "m.npz")
    cli.json("fill", "t.csv", "--modes", "a,b", "--value", "y", "--out", "f.csv")
    scores = cli.json("score", "m.npz", "f.csv")["results"]
    assert [row["expected"] for row in scores] == pytest.approx([0.5, 1.125])


def test_an_output_has_the_format_that_its_name_says_or_is_refused(cli):
    Path("t.csv").write_text("a,b,y\nx,p,1\nx,q,2\ny,p,3\ny,q,4\n")
    table = ["t.csv", "--modes", "a,b", "--value", "y"]
    for name in ("f.tns", "f.tns.gz", "f.bin"):
        cli.json("fill", *table, "--out", name)
        assert cells(mw.read(name)) == {(0, 0): 1, (0, 1): 2, (1, 0): 3, (1, 1): 4}
    cli.json("cp", *table, "--rank", 1, "--out", "m.npz")
    for name in ("s.tns", "s.npy", "s.nc", "s.png"):
        assert "name a .csv" in cli.error("score", "m.npz", "t.csv", "--out", name)
    assert "name a .csv" in cli.error("fill", *table, "--out", "f.nc")


@pytest.mark.parametrize("blank", ["", "NaN", "NA"])
def test_fill_keeps_a_day_and_a_sensor_that_have_no_value(cli, blank):
    rows = [
        f"{sensor},2024-01-0{day},{blank if day == 6 or sensor == 'c' else 7}"
        for sensor in "abc"
        for day in range(1, 7)
    ]
    Path("t.csv").write_text("\n".join(["sensor,day,y", *rows]))
    for modes in ("sensor,day", "sensor,day:1d"):
        facts = cli.json("fill", "t.csv", "--modes", modes, "--value", "y", "--out", "f.csv")
        assert (facts["shape"], facts["missing"]) == ([3, 6], 8)
        assert pd.read_csv("f.csv")["y"].tolist() == pytest.approx([7] * 18, rel=1e-3)

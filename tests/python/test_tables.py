import gzip
from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
from helpers import cells

TABLE = """user,host,when,bytes
007,2,2024-01-13 10:00,1.5
NA,10,2024-01-15 23:59,1200
007,2,2024-01-13 11:00,2
"""
DAY = np.datetime64("2024-01-13", "s")
CELLS = {("007", 2, DAY.item()): 3.5, ("NA", 10, (DAY + 2 * 86400).item()): 1200}
OPTIONS = ["--modes", "user,host,when:1d", "--value", "bytes"]


def convert(cli, name):
    return cli.tensor(name, *OPTIONS)


def test_rows_are_counted_under_sorted_labels():
    frame = pd.DataFrame({"a": ["y", "x", "y"], "b": pd.Categorical([10, 2, 10], [10, 5, 2])})
    before = frame.copy()
    x = mw.from_frame(frame, ["a", "B"])
    assert [labels.tolist() for labels in x.labels] == [["x", "y"], [2, 10]]
    assert cells(x) == {("y", 10): 2, ("x", 2): 1}
    assert cells(mw.ttv(x, [1, 1], 0)) == {(10,): 2, (2,): 1}
    pd.testing.assert_frame_equal(frame, before)


def test_values_agree_with_a_pandas_group_by():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 9, (500, 2))).assign(v=rng.random(500, np.float32))
    x = mw.from_frame(frame, [0, 1], "v", duplicates="mean")
    assert x.dtype == np.float32
    assert cells(x) == pytest.approx(frame.groupby([0, 1])["v"].mean().to_dict())


def test_rows_with_an_empty_key_or_value_are_counted_in_a_warning():
    frame = pd.DataFrame(
        {"a": ["x", None, "", "z"], "b": pd.array([1, 1, None, 2]), "v": [1, 2, 3, np.nan]}
    )
    with pytest.warns(UserWarning, match="3 of 4 rows"):
        assert cells(mw.from_frame(frame, ["a", "b"], "v")) == {("x", 1): 1}


def test_time_bins_keep_empty_bins_across_a_change_of_clocks():
    times = pd.to_datetime(["2024-11-03 05:30", "2024-11-03 06:30", "2024-11-05 04:30"], utc=True)
    frame = pd.DataFrame({"t": times.tz_convert("America/New_York")})
    x = mw.from_frame(frame, ["t:1h", "t:1d", "t:hour", "t:weekday", "t:month"])
    assert x.shape == (48, 2, 24, 7, 12)
    assert sorted(x.to_coo()[0].tolist()) == [
        [0, 0, 1, 6, 10],
        [1, 0, 1, 6, 10],
        [47, 1, 23, 0, 10],
    ]


def test_one_instant_in_two_zones_is_one_bin():
    frame = pd.DataFrame({"t": ["2024-01-01T23:30:00-05:00", "2024-01-02T05:30:00+01:00"]})
    assert mw.from_frame(frame, ["t:1h", "t:1d"]).shape == (1, 1)


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", " , "),
        TABLE.replace(",", ";").replace("1.5", "1,5").replace("1200", "1.200"),
        TABLE.replace("1200", '"1,200"'),
        "Logins by user, host and day\n\n" + TABLE,
        "Report,,,\n,,,\n" + TABLE.replace("\n", "\n\n,,,\n  \n"),
        TABLE.replace("user,host", "USER,Host"),
        TABLE.replace("2024-01-13", "13/01/2024").replace("2024-01-15", "15/01/2024"),
        TABLE.replace("2024-01-13", "1/13/24").replace("2024-01-15", "1/15/24"),
        TABLE.replace("2024-01-13", "13.01.2024"),
        TABLE.replace("2024-01-13", "13 Jan 2024"),
    ],
)
def test_each_spelling_of_a_table_gives_the_same_tensor(cli, text):
    Path("t.csv").write_bytes(text.encode())
    x = convert(cli, "t.csv")
    assert (x.shape, cells(x), x.labels[1].tolist()) == ((2, 2, 3), CELLS, [2, 10])


def test_gzipped_and_parquet_tables_are_read(cli):
    Path("t.csv.gz").write_bytes(gzip.compress(TABLE.encode()))
    frame = pd.read_csv(
        "t.csv.gz", dtype={"user": str}, keep_default_na=False, parse_dates=["when"]
    )
    frame.set_index("user").to_parquet("t.parquet")
    assert cells(convert(cli, "t.csv.gz")) == cells(convert(cli, "t.parquet")) == CELLS


@pytest.mark.parametrize("twin", ["JOSÉ", "Jose\u0301", "José.", "\uff2aosé"])
def test_labels_that_look_alike_stay_apart_and_are_pointed_out(cli, twin):
    Path("t.csv").write_text(f"a,b\nJosé,x\n{twin},y\n", encoding="utf-8")
    _, out, err = cli.run("info", "t.csv", "--modes", "a,b")
    assert out.startswith("2 x 2") and twin in err and err.count("separate labels") == 1


def test_the_command_line_reports_rows_that_it_leaves_out(cli):
    Path("t.csv").write_text(TABLE + "x,,2024-01-13,1\nx,1,2024-01-13,NA\nx,1,2024-01-13,NaN\n")
    assert cli.json("info", "t.csv", *OPTIONS)["dropped_rows"] == 3
    assert "left out 3 of 6 rows" in cli.run("info", "t.csv", *OPTIONS)[2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("host", "machine"), "no column 'host'; the columns are 'user', 'machine'"),
        (TABLE.replace("host", "user"), "2 columns are named 'user'"),
        ("Title\n" + TABLE + "\nx,1\n", "line 7: expected 4 fields"),
        (
            TABLE + '"two\nlines",1,2024-01-13,1\n\nx,1,2024-01-13,abc\n',
            "line 8: 'abc' in column 'bytes'",
        ),
        (TABLE.replace("1200", "inf"), "line 3: 'inf' in column 'bytes' is not a finite number"),
        (TABLE.replace("1.5", '"1,234"'), "line 2: '1,234' in column 'bytes' is ambiguous"),
        (
            TABLE.replace("1200", '"1,5"'),
            "line 3: '1,5' in column 'bytes' does not use the decimal",
        ),
        (
            TABLE.replace("2024-01-15", "01/02/2024"),
            "line 3: '01/02/2024 23:59' in column 'when' is ambiguous",
        ),
        (
            TABLE.replace("2024-01-15", "2024-02-30"),
            "line 3: '2024-02-30 23:59' in column 'when' is not a date",
        ),
        (TABLE.replace("2024-01-15 ", ""), "line 3: '23:59' in column 'when' is not a date"),
        (
            TABLE.replace("23:59", "23:59Z"),
            "line 2: '2024-01-13 10:00' in column 'when' has no time zone",
        ),
        (TABLE.replace("NA", "Jos\udce9"), "not UTF-8"),
        (TABLE.splitlines()[0] + "\n", "empty"),
        ("", "empty"),
    ],
)
def test_a_bad_table_gets_one_error_naming_file_line_and_cause(cli, text, message):
    Path("t.csv").write_bytes(text.encode(errors="surrogateescape"))
    error = cli.error("info", "t.csv", *OPTIONS)
    assert "t.csv: " in error and message in error


@pytest.mark.parametrize(
    ("modes", "options", "message"),
    [
        (["t:fortnight"], {}, "names no bins"),
        (["a:1h"], {}, "holds numbers"),
        (["t:1s"], {}, "limit of 50,000,000 bins"),
        (["a"], {"duplicates": "error"}, "row second: .* duplicate"),
        (["a"], {"value": "v"}, "row second: 'inf'"),
        ([], {}, "at least one"),
    ],
)
def test_a_bad_frame_is_refused(modes, options, message):
    columns = {"a": [1, 1], "t": ["1900-01-01", "2024-01-01"], "v": [1, np.inf]}
    with pytest.raises(ValueError, match=message):
        mw.from_frame(pd.DataFrame(columns, index=["first", "second"]), modes, **options)

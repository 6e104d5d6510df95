"""Tables in each format and dialect, through the command line."""

import csv
import gzip
import io
import json
import subprocess
import sys
import uuid
from collections import Counter
from datetime import datetime
from pathlib import Path

import modeweave as mw
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from helpers import cells
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

VISITS = pd.DataFrame({"user": ["al", "José", "al"], "host": [2, 10, 2], "n": [1.5, 1234, 2]})
CELLS = {("al", 2): 3.5, ("José", 10): 1234}
COLUMNS = ["--modes", "user,host", "--value", "n"]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("modeweave._tables.readers.text.BLOCK", 1 << 10)


def piped(data, *args):
    command = [sys.executable, "-m", "modeweave", *map(str, args), "--json"]
    return json.loads(subprocess.run(command, input=data, stdout=-1, check=True).stdout)


def save_workbook(name, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_every_row_of_a_pipe_is_read(cli, name):
    text = "a,b\n" + "".join(f"user{i},host{i % 7}\n" for i in range(2000))
    assert piped(text.encode(), "info", name, "--modes", "a,b")["nnz"] == 2000


def test_standard_input_may_be_a_tensor_or_a_table_of_any_format(cli):
    assert piped(b"1 1 2\n3 4 5\n", "info", "-")["shape"] == [3, 4]
    assert piped(VISITS.to_parquet(), "info", "-", "--format", "parquet", *COLUMNS)["nnz"] == 2


def test_parquet_and_the_same_rows_piped_as_csv_give_the_same_model(cli):
    rng = np.random.default_rng(0)
    times = pd.Timestamp("1998-06-01") + pd.to_timedelta(rng.integers(0, 9000, 500), "min")
    frame = pd.DataFrame(
        {"a": rng.integers(0, 30, 500), "b": rng.choice([*"xyz"], 500), "t": times}
    )
    frame.to_parquet("t.parquet")
    fit = ["--modes", "a,b,t:1h", "--rank", 2, "--threads", 1]
    from_csv = piped(frame.to_csv(index=False).encode(), "cp", "-", *fit)
    assert from_csv["components"] == cli.json("cp", "t.parquet", *fit)["components"]


@pytest.mark.parametrize(
    "rows",
    [
        'a,x,"oops\nb,y,ok\nc,z,ok\n',
        'a,x,"oops\nb,y,"ok"\nc,z,ok\n',
        'a,"x,oops\nb,y,ok\n',
        'a,x,"',
    ],
)
def test_an_unclosed_quote_is_refused_at_its_line(cli, rows):
    Path("t.csv").write_text("u,h,note\n" + rows)
    assert "t.csv: line 2: a quote is opened" in cli.error("info", "t.csv", "--modes", "u,h")


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(*[st.text('pq,;" \né', min_size=1, max_size=40)] * 2), min_size=1, max_size=60
    ),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_is_read_back(cli, small_blocks, rows, sep, quoting):
    rows = [(f"<{a}>", f"<{b}>") for a, b in rows]
    text = io.StringIO()
    csv.writer(text, delimiter=sep, quoting=quoting).writerows([("left", "right"), *rows])
    Path("t.csv").write_bytes(text.getvalue().encode())
    assert cells(cli.tensor("t.csv", "--modes", "left,right")) == Counter(rows)


def test_line_numbers_hold_across_blocks(cli, small_blocks):
    Path("t.csv").write_text("user,host,n\n" + 'al,"two\nlines",1\n\nbo,x,2\n' * 500 + "al,x,no\n")
    assert "line 2002: 'no' in column 'n'" in cli.error("info", "t.csv", *COLUMNS)


def test_a_second_header_is_passed_over_with_a_note(cli):
    Path("t.csv").write_text("user,host\nal,db\n" + "\ufeffuser,host\nbo,db\n", "utf-8")
    assert cells(cli.tensor("t.csv", "--modes", "user,host")) == {("al", "db"): 1, ("bo", "db"): 1}
    assert "line 3: passed over a repeat" in cli.run("info", "t.csv", "--modes", "user,host")[2]


def test_a_second_header_in_another_order_is_refused(cli):
    Path("t.csv").write_text("user,host\nal,db\nhost,user\ndb,bo\n")
    assert "line 3: this header has" in cli.error("info", "t.csv", "--modes", "user,host")


def test_a_blank_before_a_quote_is_no_part_of_the_label(cli):
    Path("t.csv").write_text('"user", "host"\n"al", "db"\n"bo", "a, b"\n')
    found = cells(cli.tensor("t.csv", "--modes", "user,host"))
    assert found == {("al", "db"): 1, ("bo", "a, b"): 1}


def test_a_row_of_totals_is_pointed_out(cli):
    Path("t.csv").write_text("user,host,n\nal,db,1\nbo,db,2\nTotal,Total,3\n")
    assert (
        "line 4: 'Total' in column 'user' looks like a total"
        in cli.run("info", "t.csv", *COLUMNS)[2]
    )


@pytest.mark.parametrize(
    ("contents", "flag", "value"),
    [
        (VISITS.to_csv(index=False).encode("cp1252"), "--encoding", "cp1252"),
        (VISITS.to_csv(index=False, sep="\t").encode("utf-16"), "--encoding", "utf-16"),
        (VISITS.to_csv(index=False).encode("utf-16-le"), "--encoding", "utf-16-le"),
        (VISITS.to_csv(index=False, header=False).encode(), "--columns", "user,host,n"),
        (VISITS.to_csv(index=False, sep=" ").encode(), "--sep", "space"),
        (VISITS.to_csv(index=False, sep="^").encode(), "--sep", "^"),
        ('user,host,n\nal,2,"3,500"\nJosé,10,1234\n'.encode(), "--decimal", ","),
    ],
)
def test_what_cannot_be_known_is_asked_for_and_then_remembered(cli, contents, flag, value):
    Path("t.csv").write_bytes(contents)
    assert flag in cli.error("info", "t.csv", *COLUMNS)
    assert cells(cli.tensor("t.csv", *COLUMNS, flag, value)) == CELLS
    cli.json("cp", "x.bitif", "--rank", 2, "--tol", 0, "--out", "m.npz")
    found = cli.json("predict", "m.npz", "t.csv")["results"]
    assert [row["prediction"] for row in found[:2]] == pytest.approx([3.5, 1234], abs=1e-3)
    assert cli.json("score", "m.npz", "t.csv")["unseen"] == 0


def test_a_comma_may_be_named_as_the_mark_of_thousands(cli):
    Path("t.csv").write_text('user,host,n\nal,2,"1,234"\n')
    assert cells(cli.tensor("t.csv", *COLUMNS, "--decimal", ".")) == {("al", 2): 1234}


def test_a_late_row_settles_the_decimal_mark_of_the_earlier_ones(cli, small_blocks):
    Path("t.csv").write_text("user;host;n\n" + "al;2;1.000\n" * 500 + "bo;2;0,5\n")
    assert cells(cli.tensor("t.csv", *COLUMNS)) == {("al", 2): 500_000, ("bo", 2): 0.5}


@pytest.mark.parametrize(
    ("header", "modes"),
    [('"user\nname",host', "user name,host"), ('"name, first",host', "name, first,host")],
)
def test_a_header_may_hold_a_line_break_or_a_comma(cli, header, modes):
    Path("t.csv").write_text(f"{header}\nal,db\n")
    assert cells(cli.tensor("t.csv", "--modes", modes)) == {("al", "db"): 1}


def test_a_cell_of_200_kb_is_read(cli):
    Path("t.csv").write_text(f'a,b,note\nx,y,"{"z" * 200_000}"\n\nx,y,\n')
    assert cells(cli.tensor("t.csv", "--modes", "a,b")) == {("x", "y"): 2}


def test_several_files_of_any_formats_are_one_table(cli):
    VISITS[:1].to_csv("1.csv", sep=";", index=False)
    VISITS[1:2].rename(columns=str.upper).iloc[:, ::-1].to_parquet("2.parquet")
    VISITS[2:].to_json("3.jsonl.gz", orient="records", lines=True)
    VISITS[:0].to_excel("4.xlsx", index=False)
    names = ["1.csv", "2.parquet", "3.jsonl.gz", "4.xlsx"]
    assert cells(cli.tensor(*names, *COLUMNS)) == CELLS
    cli.json("cp", *names, *COLUMNS, "--rank", 1, "--out", "m.npz")
    assert cli.json("score", "m.npz", *names, "--out", "s.csv") == {"rows": 3, "unseen": 0}
    pd.testing.assert_frame_equal(pd.read_csv("s.csv").iloc[:, :3], VISITS)
    Path("bad.csv").write_text("user,host,n\nal,2,x\n")
    assert "bad.csv: line 2: " in cli.error("info", "1.csv", "bad.csv", *COLUMNS)
    assert "a tensor file alone" in cli.error("info", "x.bitif", "x.bitif")


def test_a_parquet_folder_is_read_with_the_columns_in_its_paths(cli):
    VISITS.to_parquet("parts", partition_cols=["host"])
    Path("parts/_SUCCESS").touch()
    assert cells(cli.tensor("parts", *COLUMNS)) == CELLS


@pytest.mark.parametrize(
    ("keys", "labels"),
    [
        (pa.array([2**60 + 1, 2**60 + 2, 2**60 + 3, None]), [2**60 + 1, 2**60 + 2, 2**60 + 3]),
        (pa.array([2**64 - 1, 2**64 - 2, None], pa.uint64()), [2**64 - 2, 2**64 - 1]),
        (pa.array([True, None, False]), [False, True]),
        (pa.array([b"al", b"\xff\x00", None]), ["0xff00", "al"]),
        (pa.array([uuid.UUID(int=1).bytes], pa.binary(16)), [uuid.UUID(int=1).bytes.decode()]),
        (pa.array([uuid.UUID(int=7).bytes, None], pa.uuid()), [str(uuid.UUID(int=7))]),
        (pa.array(["b", None, "a"]).dictionary_encode(), ["a", "b"]),
    ],
)
def test_parquet_keys_of_any_type_stay_apart(cli, keys, labels):
    pyarrow.parquet.write_table(pa.table({"key": keys}), "t.parquet")
    assert cli.tensor("t.parquet", "--modes", "key").labels[0].tolist() == labels


def test_a_parquet_index_that_is_also_a_column_is_read_once(cli):
    VISITS.set_index("user", drop=False).to_parquet("t.parquet")
    assert cells(cli.tensor("t.parquet", *COLUMNS)) == CELLS


def test_json_lines_keep_large_keys_and_name_a_bad_line(cli):
    text = f'{{"a": {2**60 + 1}, "b": "x"}}\n\n{{"b": "y"}}\n{{"b": "x", "a": {2**60 + 2}}}\n'
    Path("t.jsonl").write_text(text)
    assert cells(cli.tensor("t.jsonl", "--modes", "a,b")) == {(2**60 + n, "x"): 1 for n in (1, 2)}
    Path("t.jsonl").write_text(text + '{"a": 1,\n')
    assert "t.jsonl: line 5: this is not JSON" in cli.error("info", "t.jsonl", "--modes", "a,b")


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(cli):
    day = datetime(2024, 2, 3)
    rows = [
        ["Visits"],
        [],
        ["User", "Host", "n", "t"],
        ["al", 2, 1.5, day],
        [],
        ["al ", "2", "2", "2024-02-03"],
    ]
    save_workbook("t.xlsx", Notes=[["Read me"]], Visits=rows)
    found = cells(cli.tensor("t.xlsx", "--modes", "user,host,t:1d", "--value", "n"))
    assert found == {("al", 2, day): 3.5}
    save_workbook("t.xlsx", May=rows, June=rows[:4])
    assert "'May' or 'June'; choose with --sheet" in cli.error("info", "t.xlsx", *COLUMNS)
    assert cells(cli.tensor("t.xlsx", *COLUMNS, "--sheet", "june")) == {("al", 2): 1.5}


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.jsonl", "t.csv.gz"])
def test_a_file_that_is_not_what_its_name_says_is_refused(cli, name):
    Path(name).write_text("user,host,n\nal,2,1\n")
    assert f"error: {name}: " in cli.error("info", name, *COLUMNS)


@pytest.mark.parametrize("typed", ["1.0", "1.00", "1"])
def test_a_whole_number_is_known_however_it_is_typed(cli, typed):
    Path("t.csv").write_text("a,b\n1,x\n2,x\n")
    Path("new.csv").write_text(f"a,b\n{typed},x\n1.5,x\n")
    cli.json("cp", "t.csv", "--modes", "a,b", "--rank", 1, "--out", "m.npz")
    assert [row["unseen"] for row in cli.json("score", "m.npz", "new.csv")["results"]] == [0, 1]


def test_whole_numbers_saved_with_a_point_are_the_same_labels(cli):
    VISITS.astype({"host": float}).to_csv("t.csv", index=False)
    VISITS.astype({"host": float}).assign(user=" " + VISITS["user"]).to_json(
        "t.jsonl", orient="records", lines=True
    )
    for name in ("t.csv", "t.jsonl"):
        x = cli.tensor(name, *COLUMNS)
        assert cells(x) == CELLS and x.labels[1].dtype == np.int64


def test_scoring_in_batches_shows_and_saves_what_one_frame_gives(cli, small_blocks):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"user": rng.integers(0, 9, 2000), "host": rng.integers(0, 9, 2000)})
    frame.assign(n=np.arange(2000) % 7 + 900 * (np.arange(2000) == 1500)).to_csv(
        "t.csv", index=False
    )
    cli.json("cp", "t.csv", *COLUMNS, "--rank", 1, "--missing", "unknown", "--out", "m.npz")
    _, out, _ = cli.run("score", "m.npz", "t.csv", "--out", "s.parquet")
    assert out.splitlines()[4].split()[2] == "902"
    expected = mw.load("m.npz").score(pd.read_csv("t.csv"))
    pd.testing.assert_frame_equal(pd.read_parquet("s.parquet")[expected.columns], expected)


def test_memory_follows_the_distinct_cells_and_not_the_text(cli):
    rows = gzip.compress(f"al,db,{'x' * 93}\n".encode() * 100_000, 1)
    Path("t.csv.gz").write_bytes(gzip.compress(b"a,b,note\n") + rows * 60)
    limited = ["prlimit", f"--data={500 << 20}", sys.executable, "-m", "modeweave"]
    command = [*limited, "convert", "t.csv.gz", "x.bitif", "--modes", "a,b", "--threads", "1"]
    subprocess.run(command, check=True, env={"OMP_NUM_THREADS": "1"})
    assert cells(mw.read("x.bitif")) == {("al", "db"): 6_000_000}

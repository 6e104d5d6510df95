"""From a table to an answer on the command line, and the files that it writes for people."""

import csv
import gzip
import re
from html.parser import HTMLParser
from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd
import pytest

TRAPS = ["=1+1", "@cmd", "-x", "<script>alert(1)</script>", 'a"b,c', "007", "NA"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attrs):
        self.tags |= {tag, *dict(attrs)}

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def log(cli):
    rng = np.random.default_rng(0)
    user = rng.integers(0, len(TRAPS), 900)
    table = pd.DataFrame(
        {
            "user": np.array(TRAPS)[user],
            "<b>host": np.where(user < 3, "db", "web"),
            "time": pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 20, 900), "D"),
            "size": (user + 1) * 1.5,
        }
    )
    table.to_csv("log.csv", index=False)
    return table


def fit(cli, *flags):
    return cli.json("cp", "log.csv", "--modes", "user,<b>host,time:1d", "--rank", 2, *flags)


def test_the_report_is_self_contained_and_keeps_labels_as_text(cli, log):
    fit(cli, "--loss", "poisson", "--report", "r.html")
    page = Page("r.html")
    assert not page.tags & {"script", "b", "link", "img", "src", "href"}
    assert {"polyline", "table"} <= page.tags
    assert {*TRAPS, "Convergence"} <= set(page.texts)
    assert not re.search(r"url\(|@import", Path("r.html").read_text())


def test_the_report_lists_a_planted_outlier_first(cli, log):
    pd.concat([log, *[log[:1].assign(user="NA", **{"<b>host": "db"})] * 9]).to_csv("log.csv")
    fit(cli, "--loss", "poisson", "--report", "r.html")
    texts = Page("r.html").texts
    first = texts.index("Surprise") + 1
    assert texts[first : first + 5] == ["NA", "db", str(log.time[0].date()), "<b>host", "9"]


def test_exported_labels_cannot_run_as_formulas(cli, log):
    fit(cli, "--export-csv", "out", "--out", "m.npz")
    header, *rows = csv.reader(Path("out/mode1.csv").read_text().splitlines())
    assert header == ["user", "component 1", "component 2"]
    assert [row[0] for row in rows] == ["'" * (t[0] in "=@-") + t for t in sorted(TRAPS)]
    model = mw.load("m.npz")
    np.testing.assert_array_equal(np.array(rows)[:, 1:].astype(float), model.factors[0])
    np.testing.assert_allclose(pd.read_csv("out/weights.csv").weight, model.weights)


def test_score_writes_each_row_with_its_surprise(cli, log):
    assert fit(cli, "--loss", "poisson", "--out", "m.npz")["log_likelihood"] == pytest.approx(
        mw.load("m.npz").log_likelihood
    )
    text = "\ufeffNew rows\n\nUSER;<b>host;Time\n007;web;02.03.2024\n\n=1+1;web;02.03.2024\n"
    Path("new.csv.gz").write_bytes(gzip.compress(f"{text}eve;db;02.03.2024\n".encode()))
    assert cli.json("score", "m.npz", "new.csv.gz", "--out", "s.csv") == {"rows": 3, "unseen": 1}
    scores = pd.read_csv("s.csv", dtype={"USER": str})
    assert scores.USER.tolist() == ["007", "'=1+1", "eve"]
    assert scores.unseen.tolist() == [False, False, True]
    assert scores.surprise[0] + 4 < min(scores.surprise[1:])


def test_unknown_cells_average_repeats_and_are_predicted(cli, log):
    fit(cli, "--value", "size", "--missing", "unknown", "--out", "m.npz")
    log.drop(columns="size").to_parquet("ask.parquet")
    cli.json("predict", "m.npz", "ask.parquet", "--out", "p.csv")
    np.testing.assert_allclose(pd.read_csv("p.csv").prediction, log["size"], rtol=0.01)


def test_tucker_saves_a_model_that_predicts_a_tensor_file(cli):
    Path("x.tns").write_text("1 1 1 3\n1 1 2 4\n2 1 1 6\n2 1 2 8\n")
    facts = cli.json("tucker", "x.tns", "--ranks", "1,1,1", "--out", "t.npz", "--export-csv", "t")
    assert facts["fit"] == pytest.approx(1)
    results = cli.json("predict", "t.npz", "x.tns")["results"]
    assert sorted(row["prediction"] for row in results) == pytest.approx([3, 4, 6, 8])
    assert pd.read_csv("t/core.csv").value.tolist() == pytest.approx([125**0.5])
    assert "only CP models score" in cli.error("score", "t.npz", "x.tns")


def test_rank_recommends_the_planted_rank(cli):
    dense = np.einsum("ir,jr,kr->ijk", *np.random.default_rng(0).standard_normal((3, 20, 3)))
    mw.write(mw.SparseTensor(np.argwhere(dense), dense.ravel()), "x.bitif")
    facts = cli.json("rank", "x.bitif", "--ranks", "2:5")
    assert (facts["best"], [row["rank"] for row in facts["table"]]) == (3, [2, 3, 4, 5])
    assert "Recommended rank: 3" in cli.run("rank", "x.bitif", "--ranks", "2,3,4")[1]
    assert "Recommended rank: 3" in cli.run("rank", "x.bitif", "--ranks", "2-4")[1]
    assert "such as 2:8" in cli.error("rank", "x.bitif", "--ranks", "two")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("user,time,size\nNA,2024-03-01,1\n", "no column '<b>host'; the columns are 'user'"),
        ("user,<b>host,time,size\nNA,db,2024-03-01,1\nNA,db,soon,1\n", "line 3: 'soon'"),
        ("user,<b>host,time,size\nNA,db,01/02/2024,1\n", "line 2: '01/02/2024'"),
        ("user,<b>host,time,size\n\nNA,db,2024-03-01,-1\n", "line 3: a Poisson model needs counts"),
    ],
)
def test_a_bad_table_to_score_names_its_line_and_cause(cli, log, text, cause):
    fit(cli, "--value", "size", "--loss", "poisson", "--out", "m.npz")
    Path("bad.csv").write_text(text)
    message = cli.error("score", "m.npz", "bad.csv", "--out", "s.csv")
    assert "bad.csv: " in message and cause in message
    assert not Path("s.csv").exists()

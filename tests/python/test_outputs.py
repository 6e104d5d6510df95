"""What a command writes, and what it must leave alone."""

import io
import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
from helpers import run_python

FIT = ["cp", "in.csv", "--modes", "a,b", "--rank", 1]


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def command(*args, **options):
    line = [sys.executable, "-m", "modeweave", *map(str, args)]
    return subprocess.run(line, capture_output=True, timeout=100, **options)


@pytest.fixture
def inputs(cli):
    Path("in.csv").write_text("a,b,c\nx,y,p\nx,z,q\n")
    Path("x.tns").write_text("1 1 1\n2 2 2\n")
    np.save("a.npy", np.ones((3, 3, 3)))
    cli.json(*FIT, "--out", "m.npz")


@pytest.mark.parametrize(
    "line",
    [
        "cp in.csv --modes a,b --rank 1 --out in.csv",
        "cp in.csv --modes a,b --rank 1 --out link",
        "cp in.csv --modes a,b --rank 1 --report hard",
        "cp in.csv --modes a,b --rank 1 --checkpoint ./in.csv",
        "cp in.csv --modes a,b --rank 1 --init m.npz --report m.npz",
        "cp in.csv --modes a,b --rank 1 --out m.npz --checkpoint m.npz",
        "cp mode3.csv --modes a,b --rank 1 --export-csv .",
        "cp parts --modes a,b --rank 1 --out parts/0.parquet",
        "tucker in.csv --modes a,b --ranks 1 --out in.csv",
        "convert x.tns x.tns",
        "score m.npz in.csv --out in.csv",
        "predict m.npz in.csv --out m.npz",
        "tubal svd a.npy --out a.npy",
        "tubal rpca a.npy --out b.npy --sparse-out b.npy",
    ],
)
def test_no_output_may_overwrite_an_input_or_another_output(cli, inputs, line):
    Path("link").symlink_to("in.csv")
    Path("hard").hardlink_to("in.csv")
    Path("mode3.csv").write_text("a,b\nx,y\n")
    Path("parts").mkdir()
    pd.read_csv("in.csv").to_parquet("parts/0.parquet")
    before, error = contents(), cli.error(*line.split())
    assert "the input" in error or "the same file" in error
    assert contents() == before


def test_a_redirected_input_and_a_checkpoint_in_python_are_guarded_too(inputs):
    with Path("in.csv").open() as source:
        result = command("cp", "-", *FIT[2:], "--out", "in.csv", stdin=source)
    assert b"would overwrite the input, standard input" in result.stderr
    with pytest.raises(ValueError, match="would overwrite the input"):
        mw.cp("x.tns", 1, checkpoint="x.tns")


def test_a_model_and_a_bitif_may_be_replaced_by_their_successors(cli, inputs):
    cli.json(*FIT, "--init", "m.npz", "--out", "m.npz")
    cli.json("convert", "x.tns", "x.bitif")
    cli.json("convert", "x.bitif", "x.bitif", "--traversal", "z")
    assert (mw.load("m.npz").rank, mw.read("x.bitif").traversal) == (1, "z")


WRITERS = {
    "o.npz": ([*FIT, "--out"], lambda data: np.load(io.BytesIO(data))["weights"].shape == (1,)),
    "o.tns": (["convert", "x.tns"], lambda data: data.endswith(b"2 2 2\n")),
    "o.bitif": (["convert", "x.tns"], lambda data: len(data) > 64),
    "o.csv": (["score", "m.npz", "in.csv", "--out"], lambda data: data.count(b"\n") == 3),
    "o.npy": (
        ["tubal", "svd", "a.npy", "--out"],
        lambda data: np.load(io.BytesIO(data)).size == 27,
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_link_or_a_pipe_is_written_through_and_a_mode_is_kept(cli, inputs, name):
    line, is_whole = WRITERS[name]
    Path("private").touch(0o600)
    Path(name).symlink_to("private")
    cli.json(*line, name)
    assert Path(name).is_symlink() and is_whole(Path("private").read_bytes())
    assert stat.S_IMODE(Path("private").stat().st_mode) == 0o600
    Path(name).unlink()
    os.mkfifo(name)
    with ThreadPoolExecutor() as reader:
        received = reader.submit(Path(name).read_bytes)
        cli.json(*line, name)
    assert Path(name).is_fifo() and is_whole(received.result())


def test_results_sent_to_standard_output_are_not_mixed_with_the_summary(inputs):
    result = command("predict", "m.npz", "in.csv", "--out", "/dev/stdout")
    assert pd.read_csv(io.BytesIO(result.stdout))["prediction"].tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("s.parquet", pd.read_parquet),
        ("s.jsonl", lambda path: pd.read_json(path, lines=True)),
        ("s.csv.gz", pd.read_csv),
        ("s.tsv", pd.read_table),
    ],
)
def test_results_have_the_format_that_their_name_says(cli, inputs, name, read):
    cli.json("predict", "m.npz", "in.csv", "--out", name)
    saved = read(name)
    assert saved["c"].tolist() == ["p", "q"] and saved["prediction"].tolist() == pytest.approx(
        [1, 1]
    )


def test_an_export_leaves_nothing_of_an_earlier_model(cli, inputs):
    folders = ["--export-csv", "out", "--export-splatt", "out"]
    cli.json("tucker", "in.csv", "--modes", "a,b,c", "--ranks", 1, *folders[:2])
    cli.json("cp", "in.csv", "--modes", "a,b,c", "--rank", 1, *folders[2:])
    Path("out/notes.csv").touch()
    cli.json(*FIT, *folders)
    kept = "lambda.mat mode1.csv mode1.mat mode2.csv mode2.mat notes.csv weights.csv"
    assert sorted(path.name for path in Path("out").iterdir()) == kept.split()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_while_saving_leaves_no_temporary_file(inputs, number):
    code = f"""
import os, numpy as np, modeweave as mw
np.savez = lambda *_, **__: os.kill(os.getpid(), {int(number)})
mw.load("m.npz").save("m.npz")
"""
    before = contents()
    handled_by_default = {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    assert subprocess.run([sys.executable, "-c", code], **handled_by_default).returncode == -number
    assert contents() == before


@pytest.mark.parametrize("name", ["full.npy", "full.npz", "full.mat"])
def test_a_full_disk_is_named_as_the_cause(cli, name):
    np.save("a.npy", np.ones((30, 30, 3)))
    output = run_python(f"""
import resource, sys
from modeweave._cli import main
sys.stderr = sys.stdout
sys.dont_write_bytecode = True  # The limit would cut a cached module short.
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
main("tubal svd a.npy --out {name}".split())
""")
    assert f"error: {name}: File too large" in output
    assert list(contents()) == [Path("a.npy")]


def test_a_bitif_that_is_read_into_memory_outlives_its_file(cli):
    mw.write(mw.SparseTensor(np.arange(9000)[:, None], np.arange(9000.0)), "x.bitif")
    assert cli.json("info", "x.bitif", "--no-mmap")["nnz"] == 9000
    x = mw.read("x.bitif", mmap=False)
    os.truncate("x.bitif", 0)
    assert x.to_coo()[1].sum() == 8999 * 4500


def test_labels_are_escaped_for_an_ascii_terminal_and_long_ones_are_cut_short(cli):
    Path("in.csv").write_text(f"a,b\nZoë,y\n{'w' * 50_000},y\n", "utf-8")
    ascii_only = {"env": os.environ | {"PYTHONIOENCODING": "ascii"}}
    for line in ([*FIT, "--out", "m.npz", "--report", "r.html"], ["score", "m.npz", "in.csv"]):
        result = command(*line, **ascii_only)
        assert result.returncode == 0 and b"Zo\\xeb" in result.stdout and len(result.stdout) < 999
    assert Path("r.html").stat().st_size < 20_000
    assert len(mw.load("m.npz").labels[0][1]) == 50_000


def test_every_fitting_command_gives_its_fit_and_processes(cli):
    mw.write(mw.SparseTensor(np.argwhere(np.ones((5, 5, 5))), np.ones(125)), "x.tns")
    for line in ("cp --rank 1", "tucker --ranks 1", "rank --ranks 1:2"):
        facts = cli.json(*line.split(), "x.tns")
        assert (facts["fit"], facts["processes"]) == (pytest.approx(1, abs=0.2), 1)


def test_eight_updates_at_once_lose_no_row(cli):
    Path("in.csv").write_text("a,b\nx,y\n")
    cli.json(*FIT, "--loss", "poisson", "--out", "m.npz")
    for n in range(8):
        Path(f"{n}.csv").write_text("a,b\n" + f"user{n},y\n" * (n + 1))
    with ThreadPoolExecutor(8) as pool:
        runs = pool.map(
            lambda n: command("update", "m.npz", f"{n}.csv", "--out", "m.npz"), range(8)
        )
    assert [run.returncode for run in runs] == [0] * 8
    model = mw.load("m.npz")
    events = dict(zip(model.labels[0], model.to_dense()[:, 0], strict=True))
    assert events == pytest.approx({"x": 1} | {f"user{n}": n + 1 for n in range(8)})


def test_a_label_cannot_steer_a_report_or_a_plot(cli):
    Path("in.csv").write_text("a\u202e,b\nx\x1b[2J,y\nab\u202ecd,z\n", "utf-8")
    fit = ["cp", "in.csv", "--modes", "a\u202e,b", "--rank", 1]
    cli.json(*fit, "--report", "r.html", "--out", "m.npz")
    mw.load("m.npz").plot().savefig("p.svg")
    for name in ("r.html", "p.svg"):
        page = Path(name).read_text("utf-8")
        assert not {"\x1b", "\u202e"} & set(page) and r"x\x1b[2J" in page and r"ab\u202ecd" in page

"""Checkpoints, and converting on the disk."""

import gzip
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import modeweave as mw
import numpy as np
import pytest
from helpers import (
    TRAVERSALS,
    full,
    random_dense,
    random_factors,
    run_python,
    skewed_counts,
    sparse,
)

KINDS = [{}, {"nonnegative": True, "reg": 0.1}, {"loss": "poisson"}, {"missing": "unknown"}]
KINDS += [{"loss": "huber", "missing": "unknown", "dtype": "float32"}]


def mirrored(x):
    """Only its cells' places tell it from x."""
    coords, values = x.to_coo()
    return mw.SparseTensor(np.array(x.shape) - 1 - coords, values, x.shape)


def assert_same(model, expected):
    assert (model.history, model.stop_reason) == (expected.history, expected.stop_reason)
    for ours, theirs in zip(model.factors, expected.factors, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_that_is_stopped_at_every_iteration_ends_with_the_same_bits(kind, tmp_path):
    x = skewed_counts((5000, 40, 30), 8000)
    options = {"max_iters": 40, "tol": 1e-4, "starts": 2, **kind}

    def stop(*_):
        raise KeyboardInterrupt

    for _ in range(81):
        try:
            model = mw.cp(x, 3, checkpoint=tmp_path / "c", resume=True, progress=stop, **options)
            break
        except KeyboardInterrupt:
            pass
    assert_same(model, mw.cp(x, 3, **options))


@pytest.mark.parametrize("form", ["sparse", "dense"])
def test_a_finished_fit_goes_on_with_more_iterations(form, tmp_path):
    x = skewed_counts((30, 20, 10), 900)
    x = x if form == "sparse" else x.to_scipy().toarray()
    mw.cp(x, 3, tol=0, max_iters=2, checkpoint=tmp_path / "c")
    done = []
    saving = {"checkpoint": tmp_path / "c", "progress": lambda iteration, _: done.append(iteration)}
    resumed = mw.cp(x, 3, tol=0, max_iters=6, resume=True, **saving)
    assert done == [3, 4, 5, 6]
    assert_same(resumed, mw.cp(x, 3, tol=0, max_iters=6))


def test_tucker_resumes_to_the_same_bits_and_refuses_cps_checkpoint(tmp_path):
    x, done = skewed_counts((5000, 20, 10), 3000), []
    saving = {"checkpoint": tmp_path / "c", "progress": lambda iteration, _: done.append(iteration)}
    mw.tucker(x, (4, 3, 2), tol=0, max_iters=2, **saving)
    resumed = mw.tucker(x, (4, 3, 2), tol=0, max_iters=4, resume=True, **saving)
    assert done == [1, 2, 3, 4]
    assert_same(resumed, mw.tucker(x, (4, 3, 2), tol=0, max_iters=4))
    mw.cp(x, 2, **saving)
    with pytest.raises(ValueError, match="another kind of model"):
        mw.tucker(x, 2, resume=True, **saving)


def test_resuming_after_kill_9_at_random_moments_gives_the_uninterrupted_result(cli):
    x = skewed_counts((3000, 300, 40), 60_000)
    mw.write(x, "x.bitif")
    flags = "--rank 8 --tol 0 --max-iters 1500 --threads 1 --checkpoint c --resume --verbose"
    command = [sys.executable, "-m", "modeweave", "cp", "x.bitif", *flags.split(), "--out", "m.npz"]
    moments = random.Random(0)
    for _ in range(6):
        with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
            assert any(b"iteration" in line for line in process.stderr)
            time.sleep(moments.uniform(0, 0.03))
            process.kill()
        assert process.returncode == -signal.SIGKILL
    log = subprocess.run(command, capture_output=True, check=True).stderr
    assert b"iteration 6:" not in log
    assert_same(mw.load("m.npz"), mw.cp(x, 8, tol=0, max_iters=1500, threads=1))
    assert {path.name for path in Path().iterdir()} == {"x.bitif", "c", "m.npz"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rank": 3}, "another rank"),
        ({"seed": 1}, "another seed"),
        ({"nonnegative": True}, "another kind of model"),
        ({"x": mirrored(skewed_counts((30, 20, 10), 900))}, "another tensor"),
        ({"dtype": "float32"}, "another dtype"),
    ],
)
def test_another_fits_checkpoint_is_refused_and_kept(tmp_path, change, cause):
    options = {"x": skewed_counts((30, 20, 10), 900), "rank": 2, "checkpoint": tmp_path / "c"}
    mw.cp(**options)
    saved = (tmp_path / "c").read_bytes()
    with pytest.raises(ValueError, match=cause):
        mw.cp(**options | change, resume=True)
    assert (tmp_path / "c").read_bytes() == saved


@pytest.mark.parametrize("form", [np.array, sparse])
def test_a_checkpoint_knows_its_tensor_from_another_of_equal_norm(tmp_path, form):
    dense, saving = np.arange(24.0).reshape(2, 3, 4), {"checkpoint": tmp_path / "c", "resume": True}
    mw.cp(form(dense), 2, max_iters=2, **saving)
    with pytest.raises(ValueError, match="another tensor"):
        mw.cp(form(dense[::-1]), 2, **saving)
    assert (
        mw.cp(sparse(dense, traversal="hilbert"), 2, tol=0, max_iters=3, **saving).iterations == 3
    )


def test_a_checkpoint_knows_its_frozen_factors(tmp_path):
    x, saving = skewed_counts((30, 20, 10), 900), {"checkpoint": tmp_path / "c", "resume": True}
    mw.cp(x, 2, init=random_factors(x.shape, 2), frozen=[1], max_iters=2, **saving)
    with pytest.raises(ValueError, match="frozen"):
        mw.cp(x, 2, init=random_factors(x.shape, 2, seed=5), frozen=[1], **saving)


@pytest.mark.parametrize("validation", [0, 0.1])
def test_a_finished_completion_goes_on_with_more_iterations(tmp_path, validation):
    dense = full(np.ones(3), random_factors((20, 20, 20), 3)) * (random_dense((20, 20, 20)) != 0)
    options = {"x": sparse(dense), "rank": 3, "missing": "unknown", "validation": validation}
    short = mw.cp(**options, max_iters=3, checkpoint=tmp_path / "c")
    longer = mw.cp(**options, max_iters=60, checkpoint=tmp_path / "c", resume=True)
    assert longer.iterations > short.iterations and short.fit < 0.99 < longer.fit


def test_a_damaged_checkpoint_is_refused(tmp_path):
    options = {"x": skewed_counts((30, 20, 10), 900), "rank": 2, "checkpoint": tmp_path / "c"}
    mw.cp(**options)
    saved = (tmp_path / "c").read_bytes()
    for damaged in (saved[:-8], saved[:-1] + bytes([saved[-1] ^ 1]), b"text" * 20):
        (tmp_path / "c").write_bytes(damaged)
        with pytest.raises(ValueError, match=r"cannot resume from .*/c: "):
            mw.cp(**options, resume=True)


@pytest.mark.parametrize("traversal", TRAVERSALS)
@pytest.mark.parametrize("duplicates", ["sum", "mean"])
def test_converting_on_the_disk_writes_the_same_file(cli, traversal, duplicates):
    rng = np.random.default_rng(0)
    coords = (rng.random((90_000, 3)) ** 3 * [5000, 300, 40]).astype(int) + 1
    np.savetxt("x.tns", np.column_stack([coords, rng.random(len(coords))]), "%d %d %d %.17g")
    Path("x.tns.gz").write_bytes(gzip.compress(Path("x.tns").read_bytes(), 1))
    flags = ["--traversal", traversal, "--duplicates", duplicates]
    expected = cli.json("convert", "x.tns", "whole.bitif", *flags)
    for source in ("x.tns", "x.tns.gz"):
        assert cli.json("convert", source, "x.bitif", "--memory", "1M", *flags) == expected
        assert Path("x.bitif").read_bytes() == Path("whole.bitif").read_bytes()
    assert len(list(Path().iterdir())) == 4


@pytest.mark.parametrize(
    ("last_line", "flags", "cause"),
    [
        ("1 x 1", [], "x.tns: line 50001: "),
        ("7 7 1", ["--duplicates", "error"], "x.tns: line 50001: "),
        ("90000000 1 1", [], "allow that much"),
        ("1 2 1", ["--memory", "1K"], "1M or more"),
    ],
)
def test_a_conversion_that_fails_leaves_nothing(cli, last_line, flags, cause):
    Path("x.tns").write_text("".join(f"{i} {i % 99} 1\n" for i in range(50_000)) + last_line)
    budget = "1M" if "allow" in cause else "4M"
    assert cause in cli.error("convert", "x.tns", "x.bitif", "--memory", budget, *flags)
    assert [path.name for path in Path().iterdir()] == ["x.tns"]


def test_a_full_disk_leaves_the_earlier_checkpoint_and_conversion_whole(cli):
    mw.write(skewed_counts((3000, 300, 40), 20_000), "x.tns")
    cli.json("cp", "x.tns", "--rank", 4, "--max-iters", 2, "--checkpoint", "c")
    Path("x.bitif").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    statuses = run_python("""
import resource, sys
from modeweave._cli import main
sys.dont_write_bytecode = True  # The limit would cut a cached module short.
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
print(main("cp x.tns --rank 4 --checkpoint c --resume".split()))
print(main("convert x.tns x.bitif --memory 1M".split()))
""")
    assert statuses.split() == ["2", "2"]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before

"""Forks, signals, terminals and thread settings, each in a process of its own."""

import os
import pty
import signal
import subprocess
import sys

import modeweave as mw
import numpy as np
import pytest
from helpers import random_dense, run_python, sparse

ENDLESS = ["--rank", "8", "--tol", "0", "--max-iters", str(10**9)]


def test_a_fit_works_in_a_child_forked_after_a_fit():
    output = run_python("""
import multiprocessing, numpy as np, modeweave as mw
rng = np.random.default_rng(0)
x = mw.SparseTensor(rng.integers(0, 5000, (50_000, 3)), rng.random(50_000))
dense = rng.random((60, 70, 80))
def fit(_):
    return mw.cp(x, 8, max_iters=3, threads=4).fit + mw.cp(dense, 8, max_iters=3, threads=4).fit
before = fit(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(before, *pool.map(fit, range(2)), fit(0))
""")
    assert len(output.split()) == 4 and len(set(output.split())) == 1


def test_ctrl_c_stops_a_fit_that_has_no_callback():
    output = run_python("""
import os, signal, threading, numpy as np, modeweave as mw
x = np.random.default_rng(0).random((40, 40, 40))
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    mw.cp(x, 8, tol=0, max_iters=10**9)
except KeyboardInterrupt:
    print("stopped", mw.cp(x, 1, max_iters=2).iterations)
""")
    assert output == "stopped 2\n"


@pytest.mark.parametrize(
    "call",
    [
        "mw.tubal.svd(rng.random((300, 300, 400)), threads=1)",
        "mw.tubal.complete(np.where(rng.random((200, 200, 400)) < 0.5, np.nan, 1), threads=1)",
        "mw.cp(x, 200, missing='unknown', threads=1)",
    ],
)
def test_ctrl_c_is_heard_within_a_step_and_not_only_after_it(call):
    # The handler runs only when the engine asks, so it counts the chances to stop.
    output = run_python(f"""
import signal, numpy as np, modeweave as mw
rng, chances = np.random.default_rng(0), []
x = mw.SparseTensor(rng.integers(0, 20_000, (400_000, 3)), rng.random(400_000))
def count(_, frame):
    chances.append((frame.f_code.co_filename, frame.f_lasti))
    if len(chances) > 2 and len(set(chances[-3:])) == 1:
        signal.setitimer(signal.ITIMER_REAL, 0)
        raise KeyboardInterrupt
signal.signal(signal.SIGALRM, count)
signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
steps = []
try:
    {call[:-1]}{"" if "svd" in call else ", progress=lambda *step: steps.append(step)"})
except KeyboardInterrupt:
    print("stopped after", len(steps))
""")
    assert output == "stopped after 0\n"


def test_a_terminal_shows_a_bar_and_ctrl_c_exits_cleanly(tmp_path):
    mw.write(sparse(random_dense((20, 20, 20))), tmp_path / "x.tns")
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "modeweave", "cp", "x.tns", *ENDLESS, "--out", "m.npz"],
        cwd=tmp_path,
        stderr=terminal,
        env={"TERM": "xterm"},
        preexec_fn=lambda: (signal.signal(signal.SIGINT, signal.SIG_DFL), signal.alarm(60)),
    ) as process:
        os.close(terminal)
        shown = b""
        while b"fit 0." not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        while b"interrupted" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert process.returncode == 130 and b"Traceback" not in shown
    assert [path.name for path in tmp_path.iterdir()] == ["x.tns"]


def test_default_threads_follow_the_affinity_mask_and_omp_num_threads():
    show = "from modeweave import _core; print(_core.devices()[0][2])"
    assert run_python(show, env={"OMP_NUM_THREADS": "1"}).startswith("1 thread")
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    assert run_python(pin + show, env={}).startswith("1 thread")


def test_a_fit_leaves_subnormal_arithmetic_on():
    mw.cp(sparse(random_dense((5, 5, 5))), 2)
    assert np.float64(1e-300) * np.float64(1e-20) > 0


def test_a_full_disk_leaves_earlier_files_whole(tmp_path):
    output = run_python(
        """
import pathlib, resource, sys, numpy as np, modeweave as mw
rng = np.random.default_rng(0)
x = mw.SparseTensor(rng.integers(0, 900, (9000, 3)), rng.random(9000))
model = mw.cp(x, 2, max_iters=1)
sys.dont_write_bytecode = True  # The limit would cut a cached module short.
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
for name in ["x.tns", "x.tns.gz", "x.bin", "x.bitif", "m.npz"]:
    pathlib.Path(name).write_text("earlier")
    try:
        model.save(name) if name == "m.npz" else mw.write(x, name)
    except OSError as error:
        print(error.filename)
""",
        cwd=tmp_path,
    )
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == dict.fromkeys(
        output.split(), "earlier"
    )
    assert len(output.split()) == 5

"""Fits over several processes, with the test environment's own mpiexec."""

import json
import os
import subprocess
import sys
from pathlib import Path

import modeweave as mw
import numpy as np
import pytest
from helpers import full, office_log, skewed_counts

MPIEXEC = Path(sys.executable).with_name("mpiexec")
PROLOGUE = """
import json, numpy as np, modeweave as mw
from mpi4py.MPI import COMM_WORLD as comm
def report(found):
    everyones = comm.gather(found)
    if comm.rank == 0:
        print(json.dumps(everyones))
"""
KINDS = [{}, {"nonnegative": True, "l1": 0.01}, {"loss": "poisson"}, {"missing": "unknown"}]
FIXED_RUN = {"seed": 3, "tol": 0, "max_iters": 4}


def launch(processes, *args, **options):
    command = list(map(str, [MPIEXEC, "-n", processes, sys.executable, *args]))
    return subprocess.run(command, capture_output=True, text=True, timeout=100, **options)


def reports(processes, code):
    result = launch(processes, "-c", PROLOGUE + code)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def x(cli):
    tensor = skewed_counts((6000, 300, 40), 30_000)
    for name in ("x.tns", "x.tns.gz", "x.bin", "x.bitif"):
        mw.write(tensor, name)
    return tensor


@pytest.mark.parametrize("processes", [1, 2, 3, 4])
def test_every_process_gets_the_single_process_model_from_any_source(x, processes):
    found = reports(
        processes,
        f"""
whole = mw.read("x.bitif")
coords, values = whole.to_coo()
# The last process, if there are several, brings no nonzeros.
mine = np.arange(whole.nnz) % max(comm.size - 1, 1) == comm.rank
sources = ["x.tns", "x.tns.gz", "x.bin", "x.bitif", whole]
sources.append(mw.SparseTensor(coords[mine], values[mine], whole.shape))
models = [[mw.cp(x, 5, comm=comm, **kind, **{FIXED_RUN}) for x in sources] for kind in {KINDS}]
report([[[m.fit, *m.predict(coords[::999])] for m in row] for row in models])
""",
    )
    assert len(found) == processes
    for place, kind in enumerate(KINDS):
        alone = mw.cp(x, 5, **kind, **FIXED_RUN)
        expected = [alone.fit, *alone.predict(x.to_coo()[0][::999])]
        np.testing.assert_allclose(np.array(found)[:, place] - expected, 0, atol=1e-8)


def test_rows_that_take_several_rounds_to_exchange_give_the_same_model(cli):
    rng = np.random.default_rng(0)
    x = mw.SparseTensor(rng.integers(0, 30_000, (120_000, 3)), 9 * rng.random(120_000))
    mw.write(x, "x.bitif")
    course = FIXED_RUN | {"max_iters": 2}
    found = reports(
        3,
        f"""
options = {course} | {{"comm": comm, "threads": 1 + comm.rank % 2}}
models = [mw.cp("x.bitif", 45, **kind, **options) for kind in {KINDS[:2]}]
report([[m.fit, *np.ravel([factor.sum(axis=0) for factor in m.factors])] for m in models])
""",
    )
    for place, kind in enumerate(KINDS[:2]):
        alone = mw.cp(x, 45, **kind, **course)
        expected = [alone.fit, *np.ravel([factor.sum(axis=0) for factor in alone.factors])]
        np.testing.assert_allclose(np.array(found)[:, place] - expected, 0, atol=1e-7)


def test_the_poisson_search_takes_the_same_turns_on_several_processes(x):
    code = 'report(mw.cp("x.bitif", 3, loss="poisson", tol=0.003, comm=comm).history)'
    np.testing.assert_allclose(
        reports(2, code), [mw.cp(x, 3, loss="poisson", tol=0.003).history] * 2
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_large_default_fit_is_alike_on_several_processes(cli, kind):
    x, options = skewed_counts((6000, 300, 200), 200_000), {"max_iters": 20, **kind}
    mw.write(x, "x.bitif")
    found = reports(3, f"report(mw.cp('x.bitif', 16, comm=comm, **{options}).history[-1])")
    assert found == pytest.approx([mw.cp(x, 16, **options).history[-1]] * 3, rel=1e-3)


def test_more_processes_than_nonzeros_still_agree(cli):
    Path("few.tns").write_text("1 1 1 3\n2 2 3 4\n")
    found = reports(
        4,
        f"""
models = [mw.cp("few.tns", 2, comm=comm, **kind, **{FIXED_RUN}) for kind in {KINDS}]
report([model.predict([[1, 1, 2]])[0] for model in models])
""",
    )
    alone = [full(*mw.cp("few.tns", 2, **kind, **FIXED_RUN))[1, 1, 2] for kind in KINDS]
    np.testing.assert_allclose(found, [alone] * 4, atol=1e-8)


def test_the_command_prints_and_writes_once_and_balances_nonzeros(cli, x):
    command = ["cp", "x.tns", "--rank", 4, "--max-iters", 5, "--tol", 0]
    result = launch(4, "-m", "modeweave", *command, "--json", "--out", "m.npz")
    facts, alone = json.loads(result.stdout), cli.json(*command)
    assert (facts["processes"], facts["nnz"], result.stderr) == (4, x.nnz, "")
    assert facts["fit"] == mw.load("m.npz").fit == pytest.approx(alone["fit"], abs=1e-8)
    assert max(facts["process_nnz"]) < 1.1 * x.nnz / 4
    # Far less than each process sending and getting whole factors.
    assert 0 < facts["exchanged_bytes"] < 5 * 2 * sum(x.shape) * 4 * 8 / 2


def test_a_table_is_fitted_with_its_labels(cli):
    Path("t.csv").write_text("a,b\n" + "".join(f"u{i % 7},h{i % 5}\n" for i in range(50)))
    command = ["cp", "t.csv", "--modes", "a,b", "--rank", 1]
    together = json.loads(launch(3, "-m", "modeweave", *command, "--json", "--out", "m.npz").stdout)
    assert together["fit"] == pytest.approx(cli.json(*command)["fit"], abs=1e-8)
    assert mw.load("m.npz").labels[1].tolist() == ["h0", "h1", "h2", "h3", "h4"]


def test_a_shared_fit_keeps_every_shard_s_events_for_alerts(cli):
    mw.write(mw.from_frame(office_log(range(7)), ["user", "host", "time:1h"]), "x.bitif")
    command = ["cp", "x.bitif", "--rank", 3, "--tol", 0, "--max-iters", 20, "--out"]
    assert launch(2, "-m", "modeweave", *command, "together.npz").returncode == 0
    cli.json(*command, "alone.npz")
    together, alone = (mw.load(f"{n}.npz").alerts(office_log([7])) for n in ("together", "alone"))
    np.testing.assert_allclose(together.surprise, alone.surprise, atol=1e-6)


def test_tucker_and_dense_arrays_are_shared_too(x):
    flags = ["--ranks", "4,3,2", "--seed", 3, "--tol", 0, "--max-iters", 4, "--checkpoint", "c"]
    result = launch(3, "-m", "modeweave", "tucker", "x.tns", *flags, "--out", "m.npz", "--json")
    assert json.loads(result.stdout)["processes"] == 3, result.stderr
    alone = mw.tucker(x, (4, 3, 2), **FIXED_RUN)
    np.testing.assert_allclose(mw.load("m.npz").core, alone.core, atol=1e-8)

    np.save("dense.npy", dense := np.random.default_rng(0).random((9, 8, 7)))
    fit = f"mw.cp(np.load('dense.npy'), 2, loss='huber', comm=comm, **{FIXED_RUN})"
    expected = mw.cp(dense, 2, loss="huber", **FIXED_RUN).history
    np.testing.assert_allclose(reports(2, f"report({fit}.history)"), [expected] * 2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["late.tns"], "late.tns: line 25001: "),
        (["flipped.bitif"], "flipped.bitif: the file is corrupt"),
        (["cut.tns.gz"], "cut.tns.gz: the file is truncated"),
        (["absent.tns"], "absent.tns: No such file"),
        (["negative.tns", "--loss", "poisson"], "needs counts"),
        (["x.tns", "--out", "no/m.npz"], "does not exist"),
        (["x.tns", "--device", "fpga-sim"], "over MPI does not run"),
    ],
)
def test_bad_input_on_one_process_ends_all_with_one_message(x, arguments, cause):
    lines = Path("x.tns").read_text().splitlines(keepends=True)
    Path("late.tns").write_text("".join([*lines[:25_000], "1 1 x 1\n", *lines[25_000:]]))
    Path("negative.tns").write_text("".join([*lines, "1 1 1 -1e6\n"]))
    stored = Path("x.bitif").read_bytes()
    Path("flipped.bitif").write_bytes(stored[:-99] + bytes([stored[-99] ^ 1]) + stored[-98:])
    Path("cut.tns.gz").write_bytes(Path("x.tns.gz").read_bytes()[:-999])
    result = launch(3, "-m", "modeweave", "cp", *arguments, "--rank", 2)
    ours = result.stderr.split("-" * 70)[0]  # Open MPI adds a notice of the exit status.
    assert (result.returncode, result.stdout, ours.count("\n")) == (2, "", 1), result
    assert cause in ours


def test_an_error_on_one_process_is_raised_on_all(x):
    found = reports(
        3,
        """
def failure(x="x.bitif", rank=2, **options):
    try:
        mw.cp(x, rank, comm=comm, **options)
    except Exception as error:
        return str(error)
def stop(iteration, fit):
    if comm.rank == 1 and iteration == 2:
        raise RuntimeError("enough")
odd = comm.rank == 1
report([
    failure(rank=2 + odd),
    failure(tol="small" if odd else 0),
    failure("absent.tns" if odd else "x.tns"),
    failure(mw.SparseTensor([[0, 0]], [1], (2, 2 + odd))),
    failure(progress=stop),
    str(failure()),
])
""",
    )
    causes = ["different ranks", "tol must be", "absent.tns", "differ in shape", "enough", "None"]
    for messages in found:
        assert all(c in m for c, m in zip(causes, messages, strict=True)), messages


@pytest.mark.parametrize("kind", [[], ["--nonnegative"], ["--loss", "poisson"]])
def test_a_checkpoint_resumes_on_another_number_of_processes(cli, x, kind):
    command = ["cp", "x.bitif", "--rank", 3, "--tol", 0, *kind, "--json"]
    saving = [*command, "--checkpoint", "c", "--resume"]
    assert launch(3, "-m", "modeweave", *saving, "--max-iters", 2).returncode == 0
    resumed = launch(2, "-m", "modeweave", *saving, "--max-iters", 5, "--verbose")
    assert resumed.stderr.count("iteration ") == 3
    expected = cli.json(*command, "--max-iters", 5)["fit"]
    assert json.loads(resumed.stdout)["fit"] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("name", ["x.tns", "x.tns.gz", "x.bin", "x.bitif", "x.csv"])
def test_processes_that_see_different_files_at_one_path_are_refused(cli, name):
    command = []
    for value in (1, 2):
        Path(folder := f"node{value}").mkdir()
        if name == "x.csv":
            Path(folder, name).write_text(f"a,b,n\nx,x,{value}\ny,y,3\n")
        else:
            mw.write(mw.SparseTensor([[0, 0], [1, 1]], [value, 3]), Path(folder, name))
        command += [":", "-n", "1", "-wdir", folder, sys.executable, "-m", "modeweave", "cp", name]
        command += ["--rank", "1", *["--modes", "a,b", "--value", "n"] * (name == "x.csv")]
    result = subprocess.run([MPIEXEC, *command[1:]], capture_output=True, text=True, timeout=100)
    assert (result.returncode, result.stdout) == (2, "") and "different files" in result.stderr


def test_the_first_process_reads_standard_input_for_all(cli):
    command = ["-m", "modeweave", "cp", "-", "--modes", "a,b", "--rank", 1, "--json"]
    facts = json.loads(launch(2, *command, input="a,b\nx,y\nx,z\n").stdout)
    assert (facts["processes"], facts["nnz"], facts["fit"]) == (2, 2, pytest.approx(1))


def test_a_launcher_that_is_reached_by_a_port_gives_one_fit(x):
    fit = [sys.executable, "-m", "modeweave", "cp", "x.bitif", "--rank", "2", "--json"]
    printed = subprocess.check_output([MPIEXEC, "-pmi-port", "-n", "2", *fit], timeout=100)
    assert json.loads(printed)["processes"] == 2


def test_a_launcher_that_sets_only_pmix_rank_gives_one_fit(x):
    code = """
import os, sys
from modeweave._cli import main
for name in ("PMI_RANK", "PMI_SIZE", "OMPI_COMM_WORLD_RANK"):
    os.environ.pop(name, None)
os.environ["PMIX_RANK"] = str(comm.rank)
sys.exit(main("cp x.bitif --rank 2 --max-iters 2 --json".split()))
"""
    assert reports(2, code)["processes"] == 2


@pytest.mark.parametrize(
    "inherited",
    [{"PMI_RANK": "1", "PMI_SIZE": "2"}, {"PMIX_RANK": "1", "SLURM_STEP_NUM_TASKS": "2"}],
)
def test_inherited_ranks_never_silence_a_command(x, inherited):
    def run(*args):
        command = [sys.executable, "-m", "modeweave", *args]
        return subprocess.run(command, env=os.environ | inherited, capture_output=True, text=True)

    assert "Wrote y.bin" in run("convert", "x.bitif", "y.bin").stdout
    assert mw.read("y.bin").nnz == x.nnz
    unjoined = run("cp", "x.bitif", "--rank", "1")
    assert unjoined.returncode != 0 and unjoined.stdout == "" and unjoined.stderr

"""The FPGA devices as users meet them. The C++ tests cover the kernels' corner cases."""

import subprocess

import modeweave as mw
import numpy as np
import pytest
from helpers import ROOT, random_dense, random_factors, sparse
from tubal_reference import error

DEVICES = {name: (ready, detail) for name, ready, detail in mw._core.devices()}
pytestmark = pytest.mark.skipif(not DEVICES["fpga-sim"][0], reason=DEVICES["fpga-sim"][1])


@pytest.mark.parametrize("scale", [1, 1e-90, 1e90])
def test_mttkrp_matches_numpy_at_any_scale(scale):
    dense = random_dense((9, 14, 11)) * scale
    factors = [factor * scale for factor in random_factors(dense.shape, 20)]
    for mode, inputs in enumerate(["jr,kr->ir", "ir,kr->jr", "ir,jr->kr"]):
        expected = np.einsum(f"ijk,{inputs}", dense, *factors[:mode], *factors[mode + 1 :])
        assert error(mw.mttkrp(sparse(dense), factors, mode, device="fpga-sim"), expected) < 1e-6


def test_modes_longer_than_the_chips_buffers_are_tiled():
    rng = np.random.default_rng(0)
    shape = (40_000, 35_000, 34_000)
    coords = np.column_stack([rng.permutation(36_000) % size for size in shape])
    x = mw.SparseTensor(coords, rng.standard_normal(len(coords)), shape)
    factors = random_factors(shape, 16)
    assert error(mw.mttkrp(x, factors, 0, device="fpga-sim"), mw.mttkrp(x, factors, 0)) < 1e-6


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_cp_reaches_the_cpus_fit(dtype):
    planted = np.einsum("ir,jr,kr->ijk", *random_factors((8, 9, 10), 2))
    for dense, rank in [(random_dense((12, 15, 9)), 18), (planted, 2), (planted, 5)]:
        x = sparse(dense.astype(dtype))
        model, expected = (
            mw.cp(x, rank, max_iters=20, tol=0, device=d) for d in ("fpga-sim", "cpu")
        )
        assert model.fit == pytest.approx(expected.fit, abs=1e-3)
        assert model.weights.dtype == dtype
        assert expected.cycles_per_nonzero is None


def test_the_command_line_reports_cycles(cli):
    mw.write(sparse(random_dense((40, 50, 30))), "x.bitif")
    facts = cli.json("cp", "x.bitif", "--rank", 16, "--max-iters", 2, "--device", "fpga-sim")
    assert 0.25 < facts["cycles_per_nonzero"] < 0.36  # Four units can do no better than 0.25.


@pytest.mark.parametrize("shape", [(3, 4), (5, 3, 4, 2), (4, 3, 2, 5, 3), (2,) * 8])
def test_other_orders_match_the_cpu(shape):
    x, factors = sparse(random_dense(shape)), random_factors(shape, 3)
    assert error(mw.mttkrp(x, factors, 1, device="fpga-sim"), mw.mttkrp(x, factors, 1)) < 1e-6
    fits = [mw.cp(x, 2, max_iters=5, tol=0, device=device).fit for device in ("fpga-sim", "cpu")]
    assert fits[0] == pytest.approx(fits[1], abs=1e-3)


def test_work_that_the_accelerator_does_not_do_is_refused():
    dense = random_dense((3, 3, 3))
    for call in (
        lambda **on: mw.ttv(sparse(dense), np.ones(3), 0, **on),
        lambda **on: mw.cp(dense, 1, missing="unknown", **on),
        lambda **on: mw.tubal.svd(dense, **on),
    ):
        with pytest.raises(RuntimeError, match="does not run on device 'fpga-sim'"):
            call(device="fpga-sim")


def test_xrt_says_that_there_is_no_card(cli, monkeypatch):
    if DEVICES["fpga"][0] or "no XRT" in DEVICES["fpga"][1]:
        pytest.skip(DEVICES["fpga"][1])
    mw.write(sparse(random_dense((3, 3, 3))), "x.bitif")
    command = ["cp", "x.bitif", "--rank", 1, "--device", "fpga"]
    monkeypatch.delenv("MODEWEAVE_XCLBIN", raising=False)
    assert "set MODEWEAVE_XCLBIN" in cli.error(*command)
    monkeypatch.setenv("MODEWEAVE_XCLBIN", "rtl.xclbin")
    status, _, err = cli.run(*command)  # XRT prints lines of its own.
    assert status == 2 and "XRT cannot open an FPGA card" in err


@pytest.mark.parametrize(
    "top",
    [
        ["--top-module", "mttkrp", "+1364-2001ext+v", "hardware/vitis/mttkrp.v"],
        ["--top-module", "timed_unit", "hardware/ecp5/timed_unit.sv"],
        ["--top-module", "mttkrp_core", "-GUNITS=6", "-GCHANNELS=1", "-GINTEGER=1", "-GSLOTS=64"],
    ],
)
def test_verilators_lint_is_clean(top):
    command = ["verilator", "--lint-only", "-Wall", "-F", "hardware/rtl/files.f", *top]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")

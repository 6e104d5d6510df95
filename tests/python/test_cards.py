"""What can be shown of GPUs without one."""

import runpy
import sys
import time

import modeweave as mw
import numpy as np
import pytest
from helpers import ROOT, sparse
from modeweave._common import card_arrays


def test_a_card_that_is_not_there_is_refused(cli):
    x = sparse(np.eye(2))
    assert x.to("cpu").device == "cpu"
    for call in (lambda: x.to("cuda:99"), lambda: mw.cp(x, 1, device="cuda:99")):
        with pytest.raises(RuntimeError, match="'cuda' is not available"):
            call()
    with pytest.raises(ValueError, match="must be one of"):
        x.to("cuda:first")
    mw.write(x, "x.tns")
    assert "not available" in cli.error("cp", "x.tns", "--rank", 1, "--device", "cuda:99")


def test_the_libraries_of_nvidia_s_packages_are_found(tmp_path, monkeypatch):
    folders = [tmp_path / "nvidia" / name / "lib" for name in ("cu13", "cublas")]
    for folder in folders:
        folder.mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "nvidia", raising=False)
    assert card_arrays.pip_library_folders()[:2] == list(map(str, folders))


def test_the_check_goes_on_past_a_failure_and_ends_on_time(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    check = runpy.run_path(ROOT / "bench/gpu_check.py")["Check"](tmp_path)
    jobs = {"wrong": ["false"], "absent": ["no-such-program"], "timed": ["echo", "svd, ms: 3"]}
    check.side_by_side(jobs, time.time() + 60)
    check.in_turn({"slow": ["sleep", "600"]}, time.time() + 0.5)
    page = (tmp_path / "results.md").read_text()
    for line in ("wrong | failed", "absent | failed to start", "timed | passed", "- svd, ms: 3"):
        assert line in page
    assert check.rows[-1][1] in ("out of time", "no time left") and not check.has_passed()

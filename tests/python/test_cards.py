"""What can be shown of GPUs without one."""

import runpy
import sys
import tarfile
import time
from types import SimpleNamespace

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
    check = runpy.run_path(ROOT / "bench/gpu_check.py")["Check"](
        tmp_path / "logs", tmp_path / "out/all.tar.gz"
    )
    jobs = {
        "wrong": ["sh", "-c", "seq 9999; false"],
        "absent": ["no-such-program"],
        "timed": ["echo", "svd, ms: 3"],
    }
    check.side_by_side(jobs, time.time() + 60)
    check.in_turn({"slow": ["sleep", "600"]}, time.time() + 0.5)
    (only,) = (tmp_path / "out").iterdir()
    with tarfile.open(only) as archive:
        page = archive.extractfile("gpu-results/results.md").read().decode()
        assert len(archive.getnames()) == 5 and "9998\n9999" in page and len(page) < 8000
    for line in ("wrong | failed", "absent | failed to start", "timed | passed", "- svd, ms: 3"):
        assert line in page
    assert check.rows[-1][1] in ("out of time", "no time left") and "wrong" in check.failures()


class CardArray(np.ndarray):
    """Stands in for CuPy's arrays, whose ravel keeps a vector's stride."""

    def ravel(self):
        return self.reshape(-1)


def test_a_strided_vector_is_packed_in_its_own_precision():
    vector = np.arange(8, dtype=np.float32).view(CardArray)[::2]
    packed = card_arrays.packed(vector, np)
    assert not vector.ravel().flags.c_contiguous
    assert packed.flags.c_contiguous and packed.dtype == np.float32 and list(packed) == [0, 2, 4, 6]


def test_an_array_on_a_card_is_fitted_there_and_copied_only_for_other_work():
    cells, copies = np.random.default_rng(0).random((4, 5, 6)), []

    class Resident:
        shape, dtype = cells.shape, cells.dtype

        def __dlpack_device__(self):
            return card_arrays.DLPACK_CUDA, 99

        def __array_namespace__(self):
            return SimpleNamespace(
                __name__="cupy",
                float64=float,
                asarray=lambda a, dtype: cells,
                ascontiguousarray=np.ascontiguousarray,
            )

        def get(self):
            copies.append(cells)
            return cells

    for fit in (mw.cp, mw.tucker):
        with pytest.raises(ValueError, match="NVIDIA GPU"):
            fit(Resident(), 2)
    assert not copies
    assert mw.cp(Resident(), 2, loss="huber").fit == mw.cp(cells, 2, loss="huber").fit
    assert len(copies) == 1

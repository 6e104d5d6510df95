"""The product as others get it: installed, and on other CPUs. It needs `make native-all`."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys

import modeweave as mw
import numpy as np
import pytest
from helpers import ROOT

pytestmark = pytest.mark.thorough
NATIVE = ROOT / "build/test"
RANK_ONE = "1 1 1 3\n1 1 2 4\n"
DEVICES = """
#include <cstdio>
#include <modeweave/resources.hpp>
int main() { for (const auto& device : modeweave::devices()) std::puts(device.detail.c_str()); }
"""
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates from x86-64")


def run(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def cached(name):
    return re.search(f"^{name}:\\w+=(.*)", (NATIVE / "CMakeCache.txt").read_text(), re.M)[1]


def test_a_wheel_built_from_a_git_url_works_outside_the_checkout(tmp_path, monkeypatch):
    # Another version of CMake would order the flags differently, and miss the compiler cache.
    monkeypatch.setenv("CMAKE_EXECUTABLE", cached("CMAKE_COMMAND"))
    run("make", "wheel", f"SOURCE=git+{ROOT.as_uri()}", f"DIST={tmp_path}", cwd=ROOT)
    (unbundled,), (bundled,) = tmp_path.glob("unbundled/*.whl"), tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv", "install", "--no-compile"]
    (tmp_path / "t.csv").write_text("a,b,n\nx,y,3\nx,z,4\n")
    command = ["cp", "t.csv", "--modes", "a,b", "--value", "n", "--rank", "1", "--json"]
    for wheel in ([unbundled], ["--force-reinstall", "--no-deps", bundled]):
        run(*pip, *wheel)
        facts = json.loads(run(tmp_path / "venv/bin/modeweave", *command, cwd=tmp_path))
        assert facts["components"][0]["weight"] == pytest.approx(5)
    devices = run(tmp_path / "venv/bin/modeweave", "devices")
    assert devices.count("this build has no") == (0 if shutil.which("nvcc") else 1)

    assert "manylinux" in bundled.name and "manylinux" in run("auditwheel", "show", bundled)
    (engine,) = tmp_path.glob("venv/lib/*/site-packages/modeweave/_core*.so")
    assert re.search(r"libg?omp\S* => (\S+)", run("ldd", engine))[1].startswith(str(tmp_path))
    licensed = {
        path.name.removeprefix("LICENSE-") for path in engine.parent.glob("_libs/LICENSE-*")
    }
    assert licensed >= {"openblas", "nanobind", "pocketfft", "robin_map", "libgomp", "verilator"}
    assert ("cudart" in licensed) == bool(shutil.which("nvcc"))


def test_an_optional_part_that_is_old_or_broken_is_left_out_with_a_note(tmp_path):
    nvcc = tmp_path / "nvcc"
    nvcc.write_text("#!/bin/sh\necho 'Cuda compilation tools, release 11.8, V11.8.89'\nexit 1\n")
    nvcc.chmod(0o755)
    (tmp_path / "xrt").mkdir()
    (tmp_path / "xrt/xrt_kernel.h").write_text("")
    (tmp_path / "verilator-config.cmake").write_text('message(FATAL_ERROR "broken")\n')
    (tmp_path / "verilator-config-version.cmake").write_text("set(PACKAGE_VERSION_COMPATIBLE ON)\n")
    faults = {
        "CMAKE_CUDA_COMPILER": nvcc,
        "MODEWEAVE_XRT_HEADERS": tmp_path,
        "verilator_DIR": tmp_path,
    }
    settings = [f"-D{name}={path}" for name, path in faults.items()]
    command = [
        "cmake",
        "-S",
        ROOT,
        "-B",
        tmp_path / "build",
        f"-DPython_EXECUTABLE={sys.executable}",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        "-GNinja",
    ]
    result = subprocess.run([*command, *settings], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for cause in (
        "CUDA is left out: nvcc is broken",
        "VERILATOR is left out",
        "calls that the driver uses",
    ):
        assert cause in result.stderr
    compiled = "".join(path.read_text() for path in (tmp_path / "build").rglob("unity_*.cxx"))
    for device in ("cuda", "fpga"):
        folders = set(re.findall(rf"backends/({device}.*)/\w+\.cpp", compiled))
        assert folders <= {f"{device}/absent"}
    assert "backends/cuda/absent/" in compiled
    run("cmake", "--build", tmp_path / "build")
    (tmp_path / "devices.cpp").write_text(DEVICES)
    libraries = [tmp_path / "build/src/libmodeweave.a", "-fopenmp", "-lopenblas"]
    whole = ["-Wl,--whole-archive", libraries[0], "-Wl,--no-whole-archive", *libraries[1:]]
    run("c++", "-std=c++20", f"-I{ROOT}/include", "devices.cpp", *whole, cwd=tmp_path)
    assert run(tmp_path / "a.out").count("this build has no") == 3


def build_example(name, folder):
    run("cmake", "--install", NATIVE, "--prefix", folder / "prefix")
    run("cmake", ROOT / "examples" / name, f"-DCMAKE_PREFIX_PATH={folder}/prefix", cwd=folder)
    run("cmake", "--build", folder)
    (folder / "x.tns").write_text(RANK_ONE)
    return folder / "decompose", folder / "x.tns"


def test_the_cpp_example_builds_against_the_installed_package(tmp_path):
    assert run(*build_example("cpp", tmp_path), "1") == "2 nonzeros, fit 1, weights 5\n"


def test_the_mpi_example_builds_against_the_installed_package(tmp_path):
    assert run("mpiexec", "-n", "3", *build_example("mpi", tmp_path)) == "weight 5\n"


@on_x86
@pytest.mark.parametrize(("cpu", "kernels"), [("Nehalem", "baseline"), ("Haswell", "avx2")])
def test_the_package_runs_on_an_older_cpu(cpu, kernels):
    python = ["qemu-x86_64", "-cpu", cpu, sys.executable, "-c"]
    pinned = os.environ.get("OPENBLAS_CORETYPE")
    if pinned and subprocess.run([*python, "import numpy"], capture_output=True).returncode:
        pytest.skip(f"OPENBLAS_CORETYPE={pinned} stops NumPy itself from loading on a {cpu}")
    code = """
import numpy as np, modeweave as mw
dense = np.einsum("i,j,k->ijk", *(np.arange(1.0, n) for n in (5, 9, 40)))
x = mw.SparseTensor(np.argwhere(dense), dense.ravel())
assert np.allclose(mw.ttm(x, np.ones((1, 8)), 1).to_dense()[:, 0], dense.sum(1))
assert np.allclose(mw.ttv(x, np.ones(4), 0).to_coo()[1].sum(), dense.sum())
assert mw.cp(x, 2).fit > 0.9999 and mw.cp(x, 1, dtype="float32").fit > 0.999
a = np.random.default_rng(0).random((14, 14, 16))
u, s, v = mw.tubal.svd(a)
assert np.allclose(mw.tubal.product(u, s), mw.tubal.product(a, v))
print(mw._core.devices()[0][2])
"""
    assert kernels in run(*python, code)


@on_x86
@pytest.mark.parametrize("isa", ["avx2", "avx512"])
def test_the_linker_cannot_share_code_between_instruction_sets(isa):
    kernels = NATIVE.glob(f"src/CMakeFiles/modeweave_{isa}.dir/**/*.o")
    symbols = run("nm", "--demangle", "--defined-only", *kernels)
    assert f"kernels_{isa}" in symbols
    assert [name for name in re.findall(r" [TW] (.*)", symbols) if f"::{isa}::" not in name] == []


@on_x86
def test_the_baseline_kernels_compile_for_arm(tmp_path):
    flags = [
        "-std=c++20",
        "-fopenmp",
        "-DMODEWEAVE_ISA=baseline",
        f"-I{ROOT}/src",
        f"-I{ROOT}/include",
        f"-I{NATIVE}/generated",
        f'-DMODEWEAVE_POCKETFFT="{cached("MODEWEAVE_POCKETFFT")}"',
    ]
    sources = [
        ROOT / "src/backends/cpu" / name
        for name in (
            "simd/table.cpp",
            "simd/lane_table.cpp",
            "kernel_table.cpp",
            "mttkrp_engine.cpp",
        )
    ]
    run("aarch64-linux-gnu-g++", "-c", *flags, *sources, cwd=tmp_path)
    assert "AArch64" in run("readelf", "-h", tmp_path / "table.o")


def test_the_cuda_back_end_is_built_for_ampere_and_hopper_and_links():
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not on PATH")
    linked = (NATIVE / "src/libmodeweave_cuda_linked.so").read_bytes()
    assert set(re.findall(rb"-arch (sm_\d+)", linked)) == {b"sm_80", b"sm_90"}
    assert "no CUDA" not in mw._core.devices()[1][2]
    assert "libcu" not in run("ldd", mw._core.__file__)


@pytest.mark.parametrize("suite", ["formats", "traversals", "limits"])
def test_the_benchmarks_baselines_agree_with_the_engine(tmp_path, suite):
    rng = np.random.default_rng(0)
    coords = rng.integers(0, [5000, 7, 300, 40], (40_000, 4))
    mw.write(mw.SparseTensor(coords, rng.random(len(coords))), tmp_path / "x.bin")
    # The program compares results itself, and fails if they differ.
    output = run(NATIVE / "bench/native/modeweave_bench", suite, tmp_path / "x.bin", "2", "1")
    assert "mttkrp." in output

"""Runs clang-tidy on every C++ source file, with the flags that it is built with."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# PyPI's clang-tidy has no omp.h of its own, and sees deprecations inside GCC's library.
GCC_HEADERS = subprocess.check_output(["c++", "-print-file-name=include"], text=True).strip()
QUIET = ["-Wno-deprecated-declarations", "-Wno-unknown-warning-option"]
EXTRA_FLAGS = [f"--extra-arg={flag}" for flag in (f"-idirafter{GCC_HEADERS}", *QUIET)]


def cuda_flags() -> list[str]:
    """Clang does not know nvcc's flags, so it gets its own."""
    toolkit = Path(shutil.which("nvcc") or "").resolve().parents[1]
    return [
        *("-xcuda", "--cuda-host-only", f"--cuda-path={toolkit}", "-Wno-unknown-cuda-version"),
        *("-std=c++20", f"-I{ROOT}/src", f"-I{ROOT}/include", f"-I{ROOT}/build/test/generated"),
    ]


def tidy(build: Path, source: Path) -> bool:
    command = ["clang-tidy", "--quiet", *EXTRA_FLAGS, str(source)]
    command += ["--", *cuda_flags()] if source.suffix == ".cu" else ["-p", str(build)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout, result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    # Each build has its own copy of the file that joins a folder's sources. One is enough.
    found: dict[str, tuple[Path, Path]] = {}
    for build in (ROOT / "build/python", ROOT / "build/test"):
        for entry in json.loads((build / "compile_commands.json").read_text()):
            source = Path(entry["file"])
            if source.is_relative_to(ROOT) and not source.is_relative_to(ROOT / ".venv"):
                found[str(source).removeprefix(str(build))] = (build, source)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(lambda job: tidy(*job), found.values())).count(False)
    print(f"clang-tidy: {failures} of {len(found)} files have findings")
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())

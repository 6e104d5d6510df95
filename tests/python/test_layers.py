import re

from helpers import ROOT

BELOW_BACK_ENDS = {"modeweave", "core", "sparse", "io", "kernels"}
# What each folder may include, besides itself. Algorithms and back ends do not know each other.
ALLOWED = {
    "include/modeweave": set(),
    "src/core": {"modeweave"},
    "src/sparse": {"modeweave", "core"},
    "src/io": {"modeweave", "core", "sparse"},
    "src/kernels": {"modeweave", "core", "sparse"},
    "src/cpu": BELOW_BACK_ENDS,
    "src/cuda": BELOW_BACK_ENDS,
    "src/fpga": BELOW_BACK_ENDS,
    "src/mpi": BELOW_BACK_ENDS,
    "src/tucker": BELOW_BACK_ENDS,
    "src/cp": BELOW_BACK_ENDS,
    "src/tubal": BELOW_BACK_ENDS,
    "src/api": BELOW_BACK_ENDS | {"cpu", "cuda", "fpga", "mpi", "cp", "tucker", "tubal"},
}


def test_each_folder_includes_only_the_layers_under_it():
    for path in [*ROOT.glob("src/*/**/*.[ch]*"), *ROOT.glob("include/**/*.hpp")]:
        top, folder = path.relative_to(ROOT).parts[:2]
        included = set(re.findall(r'#include "([^/"]+)', path.read_text()))
        assert included <= ALLOWED[f"{top}/{folder}"] | {folder}, path

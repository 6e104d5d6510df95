"""Each folder uses only the layers under it, in C++ and in Python."""

import ast
import re
from graphlib import TopologicalSorter

from helpers import ROOT

SHARED = ["core", "dense", "sparse", "io", "objective", "engine"]
# What each folder may include, besides itself. Models and back ends do not know each other.
ALLOWED = {name: SHARED[:place] for place, name in enumerate(SHARED)} | {
    "backends/cpu": SHARED,
    "backends/cuda": [*SHARED, "backends/cpu"],
    "backends/fpga": [*SHARED, "backends/cpu"],
    "backends/distributed": [*SHARED, "backends/cpu"],
    "solve": SHARED,
    **{f"models/{family.name}": [*SHARED, "solve"] for family in ROOT.glob("src/models/*")},
    "analysis": [*SHARED, "solve", "models"],
    "api": [*SHARED, "backends", "solve", "models", "analysis"],
}
PYTHON_LAYERS = ["_core", "_engine", "_common", "_tensors", "tubal", "_tables", "_report"]
PYTHON_LAYERS += ["_models", "_moved", "_cli"]
PACKAGE = ROOT / "python/modeweave"


def test_each_folder_includes_only_the_layers_under_it():
    # A family's bindings are compiled with the others, on top of everything.
    for path in set(ROOT.glob("src/*/**/*.[ch]*")) - set(ROOT.glob("src/models/*/python/*")):
        (folder,) = (name for name in ALLOWED if path.is_relative_to(ROOT / "src" / name))
        allowed = tuple(f"{name}/" for name in ["modeweave", folder, *ALLOWED[folder]])
        for included in re.findall(r'#include "(.+)"', path.read_text()):
            assert included.startswith(allowed), path
    for path in ROOT.glob("include/**/*.hpp"):
        assert set(re.findall(r'#include "([^/"]+)', path.read_text())) <= {"modeweave"}, path


def modules_imported_by(path):
    """Those inside functions too. Names from the package itself are left out."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for target in (base, *(base / name.name for name in node.names)):
                if target != PACKAGE and target.with_suffix(".py").exists():
                    yield target.with_suffix(".py")


def test_python_imports_only_the_layers_under_it_and_has_no_circle():
    def layer(path):
        return PYTHON_LAYERS.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))

    imports = {path: set(modules_imported_by(path)) for path in PACKAGE.glob("*/**/*.py")}
    assert PACKAGE / "_report/model_page.py" in imports[PACKAGE / "_models/factor_model.py"]
    for path, imported in imports.items():
        assert all(layer(other) <= layer(path) for other in imported), path
    TopologicalSorter(imports).prepare()

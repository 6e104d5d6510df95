"""Saves the GPU benchmark's tensors as .bitif files. Usage: gpu_tensors.py FOLDER [FILE ...]"""

import sys
from pathlib import Path

import datasets
import modeweave as mw

CACHE = Path(__file__).resolve().parents[1] / "build/data"

for name in ["flights3", "flights5", "trigrams", "skewed-tenth", *sys.argv[2:]]:
    path = datasets.tns_path(name, CACHE)
    mw.write(mw.read(path), Path(sys.argv[1]) / f"{path.stem}.bitif")

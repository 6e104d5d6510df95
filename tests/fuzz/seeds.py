"""Writes small valid files of each format into FOLDER/tns, FOLDER/bin and FOLDER/bitif."""

import itertools
import sys
from pathlib import Path

import modeweave as mw
import numpy as np

TEXTS = [
    "3\n2 2 2\n1 1 1 1.5\n2 2 2 -1e3\n",
    "sptensor\n2\n3 3\n1\n1 2 4\n",
    "\ufeffA title\r\n# note\r\n0,1;2\t7 % note\r\n",
    "# modeweave shape: 9 9\n1 1 1\n1 1 2\n",
    "%%MatrixMarket matrix coordinate real symmetric\n% note\n4 4 2\n1 1 2.5\n3 2 1.5\n",
    "%%MatrixMarket matrix coordinate pattern general\n4 5 1\n2 3\n",
    "sptensor indices-start-at-zero\n2\n4 4\n1\n1 1 5\n",
]
SHAPES = [(9,), (5, 4), (9000, 3, 70), (3, 4, 2, 5, 2, 2, 3, 2), (2**32 - 1, 2**31, 5)]

folder, rng = Path(sys.argv[1]), np.random.default_rng(0)
cases = itertools.product(SHAPES, ["auto", "z", "hilbert"], [3, 40, 600])
for number, (shape, traversal, nnz) in enumerate(cases):
    values = [rng.integers(0, 5, nnz), rng.random(nnz), rng.random(nnz, np.float32)][number % 4 % 3]
    x = mw.SparseTensor(rng.integers(0, shape, (nnz, len(shape))), values, traversal=traversal)
    for kind in ["tns", "bin", "bitif"] if nnz < 100 else ["bitif"]:
        (folder / kind).mkdir(parents=True, exist_ok=True)
        mw.write(x, folder / kind / f"{number}.{kind}")
for number, text in enumerate(TEXTS):
    (folder / "tns" / f"text{number}.tns").write_text(text, "utf-8")

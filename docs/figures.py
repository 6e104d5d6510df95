"""Redraws the figure of a CP model, and the tutorials' plots by running their code."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

DOCS = Path(__file__).resolve().parent
COMPONENTS = {
    "Blues": ([1, 0.7, 0, 0], [1, 0.8, 0.3, 0, 0], [1, 1, 1, 1, 1, 0.3, 0.3]),
    "Oranges": ([0, 0, 0.6, 1], [0, 0.2, 0.4, 1, 0.8], [0.3, 0.2, 0.2, 0.3, 0.7, 1, 1]),
}


def draw_box(axes: Axes, cells: np.ndarray, colours: str, title: str) -> None:
    faces = plt.get_cmap(colours)(0.85 * cells)
    axes.voxels(np.ones(cells.shape, bool), facecolors=faces, edgecolors="0.7", shade=False)
    axes.set(xticks=[], yticks=[], zticks=[], title=title, box_aspect=cells.shape)
    axes.set(xlabel="carrier", ylabel="destination", zlabel="day")
    for axis in (axes.xaxis, axes.yaxis, axes.zaxis):
        axis.labelpad = -12


def draw_concepts() -> None:
    figure = plt.figure(figsize=(10, 4.6), layout="constrained")
    grid = figure.add_gridspec(2, 9, height_ratios=[5, 1])
    boxes = [np.einsum("i,j,k", *vectors) for vectors in COMPONENTS.values()]
    draw_box(figure.add_subplot(grid[0, :3], projection="3d"), sum(boxes), "Greys", "The tensor")
    for n, (colours, vectors) in enumerate(COMPONENTS.items(), 1):
        axes = figure.add_subplot(grid[0, 3 * n : 3 * n + 3], projection="3d")
        draw_box(axes, boxes[n - 1], colours, f"{'=+'[n - 1]} component {n}")
        for m, name in enumerate(("carrier", "destination", "day")):
            bars = figure.add_subplot(grid[1, 3 * n + m], xticks=[], yticks=[], xlabel=name)
            bars.bar(range(len(vectors[m])), vectors[m], color=plt.get_cmap(colours)(0.7))
    figure.savefig(DOCS / "concepts.png", dpi=90)


def run_tutorial(page: Path) -> None:
    code = "".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S))
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-c", code], cwd=folder, check=True)
        shutil.copy(Path(folder, f"{page.stem}.png"), page.parent)


if __name__ == "__main__":
    draw_concepts()
    for tutorial in DOCS.glob("tutorials/*.md"):
        run_tutorial(tutorial)

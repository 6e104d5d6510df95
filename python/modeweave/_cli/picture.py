from pathlib import Path

import numpy as np

from .._common.arguments import Array
from .._common.paths import replacing

EXTENSIONS = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


def check_picture_name(path: Path) -> None:
    if path.suffix.lower() not in EXTENSIONS:
        raise ValueError(f"{path}: a picture's name ends in {', '.join(EXTENSIONS)}")


def draw_slices(path: Path, panels: dict[str, Array], caption: str) -> None:
    """Draws matrices side by side, on the second one's scale, with missing cells in red."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    shown = [np.abs(x) if np.iscomplexobj(x) else x.astype(float) for x in panels.values()]
    low, high = np.percentile(shown[1], [0.5, 99.5])
    colours = colormaps["gray"].with_extremes(bad="#b2182b")
    figure = Figure(figsize=(3.4 * len(panels), 3.9), dpi=110, layout="constrained")
    for axes, title, matrix in zip(figure.subplots(1, len(panels)), panels, shown, strict=True):
        axes.imshow(matrix, cmap=colours, vmin=low, vmax=high, interpolation="nearest")
        axes.set(title=title, xticks=[], yticks=[])
    figure.supxlabel(caption, fontsize="medium", parse_math=False)
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix.lower()[1:])

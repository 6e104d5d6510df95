"""Names and scales for the modes of an array file, which has none of its own."""

import math

import numpy as np

from .._tensors.labels import Labelling, Mode
from .._tensors.tensor import Tensor, with_labelling


def _mode(text: str, size: int) -> Mode:
    """From "sample", or from "emission=250:450" for evenly spaced labels."""
    name, has_scale, scale = (part.strip() for part in text.partition("="))
    if not has_scale:
        return Mode(name, np.arange(size))
    try:
        first, last = map(float, scale.split(":"))
    except ValueError:
        first = last = math.nan
    if not math.isfinite(last - first) or (first == last and size > 1):
        raise ValueError(
            f"--modes has {text!r}; give the first and last label, as in {name}=250:450"
        )
    return Mode(name, np.linspace(first, last, size))


def labelled(x: Tensor, listed: str) -> Tensor:
    texts = listed.split(",")
    if len(texts) != len(x.shape):
        raise ValueError(f"--modes has {len(texts)} names, but the array has shape {x.shape}")
    modes = tuple(map(_mode, texts, x.shape))
    if len({mode.name for mode in modes} - {""}) < len(modes):
        raise ValueError("--modes must give each mode a name of its own")
    return with_labelling(x, Labelling(modes, "value"))

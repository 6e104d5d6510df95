"""Saves the Indian Pines hyperspectral image, and a copy with half of its cells removed.

The image is by Baumgardner, Biehl and Landgrebe (Purdue University Research Repository, 2015,
doi:10.4231/R7RX991C, CC BY 3.0), as the tensorly package carries it.
"""

import sys
from pathlib import Path

import numpy as np
from tensorly.datasets import load_indian_pines

folder = Path(sys.argv[1])
# float32 holds these 16-bit readings exactly, and is completed in about half the time.
image = np.asarray(load_indian_pines().tensor, np.float32)
np.save(folder / "pines.npy", image)
seen = np.random.default_rng(0).random(image.shape) < 0.5
np.save(folder / "pines-half.npy", np.where(seen, image, np.nan))

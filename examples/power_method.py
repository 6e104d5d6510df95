"""The higher-order power method: the best rank-one approximation of a year of flights."""

import modeweave as mw
import numpy as np
from flights import load_flights

MODES = ["carrier", "dest", "time:hour"]
x = mw.from_frame(load_flights(), modes=MODES)
vectors = [np.ones(size) for size in x.shape]

for _ in range(20):
    for mode, size in enumerate(x.shape):
        others = [m for m in range(len(MODES)) if m != mode]
        coords, values = mw.ttv(x, [vectors[m] for m in others], others).to_coo()
        vectors[mode] = np.bincount(coords[:, 0], values / np.linalg.norm(values), size)

print(f"weight {mw.ttv(x, vectors, range(len(MODES))):.1f}")
print("busiest:", *(labels[v.argmax()] for labels, v in zip(x.labels, vectors, strict=True)))

"""Fits CP under a loss that `cp` lacks: one whose values are each cell's 90th percentile."""

import modeweave as mw
import modeweave.torch as mt
import numpy as np
import torch

rng = np.random.default_rng(0)
shape, cells = (300, 200, 24), np.unique(rng.integers(0, (300, 200, 24), (100_000, 3)), axis=0)
x = mw.SparseTensor(cells, rng.exponential(1 + cells[:, 0] / 100 * (cells[:, 2] > 8)), shape)

values = torch.as_tensor(x.to_coo()[1])
factors = [torch.tensor(rng.random((size, 4)), requires_grad=True) for size in x.shape]
optimiser = torch.optim.Adam(factors, lr=0.03)
for _ in range(200):
    optimiser.zero_grad()
    errors = values - mt.cp_values(factors, x)
    torch.maximum(0.9 * errors, -0.1 * errors).mean().backward()
    optimiser.step()
print(f"{(errors < 0).double().mean():.1%} of the values lie below the model's")

"""Pickles name the module that each class was in when they were written."""

import sys

from ._models import cp_model, tucker_model
from ._tensors import labels, products, tensor

sys.modules |= {
    "modeweave._labels": labels,
    "modeweave._model": cp_model,
    "modeweave._products": products,
    "modeweave._tensor": tensor,
    "modeweave._tucker": tucker_model,
}

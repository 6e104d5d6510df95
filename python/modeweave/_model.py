import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _arguments as arguments
from . import _core, _labels
from ._arguments import Array, PathLike
from ._paths import naming, replacing

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class CPModel:
    """A sum of rank-one tensors, from `cp` or `load`. It unpacks as `weights, factors`."""

    weights: Array
    """Largest first."""
    factors: list[Array]
    """One (shape[mode], rank) matrix a mode, with columns of unit norm."""
    history: list[float]
    """The fit after each iteration."""
    stop_reason: str
    """Either "converged" or "max_iters"."""
    _labelling: _labels.Labelling | None
    cycles_per_nonzero: float | None = None
    """From a fit on "fpga-sim": the mean of an MTTKRP's cycles over the nonzeros. It is not saved."""

    @property
    def fit(self) -> float:
        """1 - |X - M| / |X|, in the Frobenius norm."""
        return self.history[-1]

    @property
    def iterations(self) -> int:
        return len(self.history)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(factor) for factor in self.factors)

    @property
    def rank(self) -> int:
        return len(self.weights)

    @property
    def labels(self) -> list[Array] | None:
        """The tensor's labels: labels[mode][i] names row i of factors[mode]."""
        return _labels.labels_of(self._labelling)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.weights, self.factors))

    def __repr__(self) -> str:
        return f"CPModel(shape={self.shape}, rank={self.rank}, fit={self.fit:.6g})"

    def predict(
        self, coords: ArrayLike, *, threads: int | None = None, device: str = "cpu"
    ) -> Array:
        """The model's value at each row of `coords`."""
        cells = arguments.coordinates(coords, len(self.factors))
        return _core.predict(
            self.weights, self.factors, cells, arguments.resources(threads, device)
        )

    def save(self, path: PathLike) -> None:
        """Writes an .npz file, labels included, that `load` reads. It holds no pickle."""
        arrays: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "kind": "cp",
            "order": len(self.factors),
            "weights": self.weights,
            **{f"factor_{mode}": factor for mode, factor in enumerate(self.factors)},
            "history": self.history,
            "stop_reason": self.stop_reason,
            "labels": np.frombuffer(_labels.encode(self._labelling).encode(), np.uint8),
        }
        with replacing(Path(path)) as file:
            np.savez(file, **arrays)


def _from_arrays(stored: Any) -> CPModel:
    version, kind = stored["format_version"].item(), str(stored["kind"])
    if version != FORMAT_VERSION or kind != "cp":
        raise ValueError(
            f"it holds a {kind!r} model of format version {version}, and this modeweave reads "
            f"'cp' models of version {FORMAT_VERSION}; try a newer modeweave"
        )
    weights = arguments.real_array("weights", stored["weights"], ndim=1)
    order = arguments.integer("order", stored["order"].item(), 1, 8)
    factors = [
        arguments.real_array("a factor", stored[f"factor_{m}"], ndim=2) for m in range(order)
    ]
    history = arguments.real_array("history", stored["history"], ndim=1)
    if any(factor.shape[1] != len(weights) for factor in factors):
        raise ValueError("its factors' shapes do not match its weights")
    if not all(array.size and np.isfinite(array).all() for array in [weights, history, *factors]):
        raise ValueError("it has an array that is empty or not finite")
    dtype = arguments.precision(weights.dtype)
    return CPModel(
        arguments.as_dtype(weights, dtype),
        [arguments.as_dtype(factor, dtype) for factor in factors],
        history.tolist(),
        str(stored["stop_reason"]),
        _labels.decode(stored["labels"].tobytes(), [len(factor) for factor in factors]),
    )


def load(path: PathLike) -> CPModel:
    """Reads a model that `save` wrote."""
    path = Path(path)
    with naming(path), path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise ValueError("this is not a modeweave model, or it is truncated")
        file.seek(0)
        try:
            return _from_arrays(np.load(file, allow_pickle=False))
        except KeyError as error:
            raise ValueError(f"this is not a modeweave model: {error.args[0]}") from None
        except (NotImplementedError, OSError, RuntimeError) as error:
            raise ValueError(f"the file is corrupt: {error}") from None

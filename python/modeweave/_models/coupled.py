"""CP models of several blocks of data, which share one mode."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.frames import as_pandas, is_frame
from .._common.paths import naming
from .._common.progress import Report, reporting
from .._report import charts, listing, misfits, model_page, page
from .._report.axes import Axis
from .._report.numbers import share_text
from .._tensors.labels import Labelling, Mode, decode, encode, for_model, mode_place
from .._tensors.opening import opened
from .._tensors.tensor import SparseTensor, Tensor, as_dense, as_readings, as_sparse, engine_tensor
from .aligning import absent_cells, aligned, moved
from .arrays import checked_parts, stored_array
from .cp_model import CPModel
from .families import FamilyModel, family
from .fit_options import fit_settings, with_settings

if TYPE_CHECKING:
    import pandas as pd

# A block has a component if that is this share of its sum of squares.
PRESENT = 0.01


def _block(
    weights: Any,
    shares: Any,
    fit: float,
    noise: float,
    factors: list[Array],
    labelling: Labelling | None,
) -> CPModel:
    settings = json.dumps({"shares": list(shares)})
    own: dict[str, Any] = {
        "missing": "unknown",
        "_fit": fit,
        "_noise": noise,
        "_settings": settings,
    }
    return CPModel(np.array(weights), factors, [], "imported", labelling, **own)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CoupledModel(FamilyModel):
    """`factors` has the one factor that the blocks share."""

    _family = "coupled CP"
    blocks: list[CPModel]
    """Each block's own model, with its weights, factors, labels and fit."""
    shared_modes: list[int]
    """The place of the shared mode in each block."""

    @property
    def rank(self) -> int:
        """The number of components."""
        return self.blocks[0].rank

    @property
    def shares(self) -> Array:
        """Each component's part of each block's sum of squares, with a row for each block."""
        return np.array([block.settings["shares"] for block in self.blocks])

    @property
    def noise(self) -> list[float]:
        """The standard deviation that each block learnt."""
        return [block._noise for block in self.blocks]

    def predict(self, coords: Any, *, block: int | None = None, **options: Any) -> Array:
        """As one block's `predict`. A data frame needs no `block` if its columns tell which."""
        columns = list(as_pandas(coords).columns) if is_frame(coords) else None
        return self._block_for(block, columns).predict(coords, **options)

    def to_dense(self, *, threads: int | None = None) -> Any:
        """A list, with each block's value at every cell."""
        return [block.to_dense(threads=threads) for block in self.blocks]

    def to_xarray(self, *, threads: int | None = None) -> Any:
        """The same, as labelled arrays."""
        return [block.to_xarray(threads=threads) for block in self.blocks]

    def _block_for(self, number: int | None, columns: list[Any] | None = None) -> CPModel:
        if number is not None:
            return self.blocks[arguments.integer("block", number, 0, len(self.blocks) - 1)]
        from .._tables.columns import has_column

        found = [
            block
            for block in self.blocks
            if columns
            and block._labelling
            and all(has_column(m.column, columns) for m in block._labelling.modes)
        ]
        if len(found) != 1:
            raise ValueError(f"give the block to predict, from 0 to {len(self.blocks) - 1}")
        return found[0]

    def _stored_arrays(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {"shared_modes": self.shared_modes, "shares": self.shares}
        arrays["weights"] = [block.weights for block in self.blocks]
        arrays["figures"] = [[len(b.factors), b.fit, b._noise] for b in self.blocks]
        for b, block in enumerate(self.blocks):
            arrays |= {f"block_{b}_factor_{m}": own for m, own in enumerate(block.factors)}
            arrays[f"block_{b}_labels"] = np.frombuffer(encode(block._labelling).encode(), np.uint8)
        return arrays

    @classmethod
    def _stored_fields(cls, stored: Mapping[str, Array], factors: list[Array]) -> dict[str, Any]:
        places, blocks = stored_array(stored, "shared_modes", -1, kind=int).tolist(), []
        sizes = max(len(places), 2), factors[0].shape[1]
        weights, shares = (stored_array(stored, name, *sizes) for name in ("weights", "shares"))
        for b, (order, fit, noise) in enumerate(
            stored_array(stored, "figures", len(places), 3).tolist()
        ):
            own = [stored[f"block_{b}_factor_{m}"] for m in range(int(order))]
            shape = [len(factor) for factor in checked_parts(weights[b], own, "weights")[1]]
            if shape[arguments.integer("a mode", places[b], 0, len(shape) - 1)] != len(factors[0]):
                raise ValueError("its blocks do not match its scores")
            labelling = decode(stored[f"block_{b}_labels"].tobytes(), shape)
            blocks.append(_block(weights[b], shares[b].tolist(), fit, noise, own, labelling))
        return {"blocks": blocks, "shared_modes": places}

    def _axes(self) -> list[Axis]:
        axes = super()._axes()
        axes[0].name = axes[0].name if self._labelling else "shared mode"
        for b, (block, place) in enumerate(zip(self.blocks, self.shared_modes, strict=True)):
            for axis in (own := block._axes())[:place] + own[place + 1 :]:
                axis.name = f"{axis.name} (block {b})"
                axes.append(axis)
        return axes

    def _fitted_axes(self) -> list[Axis]:
        return self._axes()

    def _description(self) -> list[str]:
        return [f"Coupled CP of rank {self.rank}", f"{len(self.blocks)} blocks"]

    def _sharing(self) -> list[str]:
        """For each component, in words."""
        found = [[str(b) for b in np.flatnonzero(own >= PRESENT)] for own in self.shares.T]
        words = {0: "faint in every block", 1: "only in block {}"}
        return [words.get(len(own), "shared by blocks {}").format(", ".join(own)) for own in found]

    def _sections(self, axes: list[Axis], most: int) -> list[str]:
        header = ["Component", "Where", *(f"Block {b}" for b in range(len(self.blocks)))]
        rows = [
            [str(r + 1), words, *map(share_text, self.shares[:, r])]
            for r, words in enumerate(self._sharing())
        ]
        rows.append(["All", "", *(share_text(block.explained_variance) for block in self.blocks)])
        table = page.section(
            "What is shared", charts.table(header, rows, 2), "of each block's sum of squares"
        )
        return [table, *model_page.by_component(axes, self._sharing()[:most])]

    def _data(self, given: Any, threads: int | None) -> Any:
        listed, found = arguments.items("blocks", given), []
        if len(listed) != len(self.blocks):
            raise ValueError(
                f"there are {len(listed)} blocks, but the model has {len(self.blocks)}"
            )
        for block, own in zip(self.blocks, listed, strict=True):
            x = _known_cells(block._data(own, threads), self.settings.get("missing"), threads)
            found.append(
                aligned(x, dict(enumerate(block._labelling.modes if block._labelling else ())))
            )
        return found

    def _checks(self, x: Any, threads: int | None) -> tuple[list[str], list[str]]:
        sections = []
        for b, (block, own, place) in enumerate(
            zip(self.blocks, x, self.shared_modes, strict=True)
        ):
            cells = _core.marginals(own._tensor, _core.Missing.unknown)[place]
            errors = block.slice_errors(own, place, threads=threads) / np.sqrt(cells.clip(1))
            axis = block._axes()[place]
            axis.name = f"{axis.name} (block {b})"
            sections.append(misfits.odd_samples([axis], {0: errors}.__getitem__))
        return [], sections

    def _outline(self) -> tuple[str, dict[str, Any], list[str]]:
        fits = [block.fit for block in self.blocks]
        lines = [f"Block {b}: fit {fit:.4f}" for b, fit in enumerate(fits)]
        lines += [f"Component {r + 1} is {words}" for r, words in enumerate(self._sharing())]
        facts = {"rank": self.rank, "block_fits": fits, "shares": self.shares.tolist()}
        return f"Rank {self.rank}", facts, lines + listing.by_mode(self._axes())

    def _own_tables(self, modes: list[str]) -> "dict[str, pd.DataFrame]":
        return {
            f"block{b}_{name}": table
            for b, block in enumerate(self.blocks)
            for name, table in block._tables().items()
        }


def _known_cells(x: Tensor, missing: str | None, threads: int | None) -> SparseTensor:
    if isinstance(x, SparseTensor) and (missing or absent_cells(x)) == "unknown":
        return as_readings(x, threads)
    return as_sparse(as_dense(x, "zero"), "unknown", threads)


def _joined(blocks: list[Tensor], places: list[int]) -> tuple[list[Tensor], Mode | None]:
    """With every block's labels of the shared mode, if all have labels."""
    modes = [
        x._labelling.modes[place] for x, place in zip(blocks, places, strict=True) if x._labelling
    ]
    if len(modes) < len(blocks):
        return blocks, modes[0] if modes else None
    from .._tables.known_labels import KnownLabels

    whole, found = modes[0], []
    for number, mode in enumerate(modes):
        if len(set(mode.labels.tolist())) < len(mode.labels):
            raise ValueError(f"block {number} has a label of {mode.name!r} twice")
        own, whole = KnownLabels(whole).extended(mode.labels)
        found.append(own)
    return [
        moved(x, place, own, replace(whole, column=mode.column))
        for x, place, own, mode in zip(blocks, places, found, modes, strict=True)
    ], whole


@family(CoupledModel)
def coupled(
    blocks: Iterable[Any],
    rank: int,
    *,
    shared: int | str | Iterable[int | str] = 0,
    missing: str | None = None,
    starts: int | None = None,
    seed: int = 0,
    max_iters: int = 2000,
    tol: float = 1e-5,
    progress: bool | Report = True,
    threads: int | None = None,
    device: str = "cpu",
) -> CoupledModel:
    """Fits CP to tensors and matrices that share a mode, such as several assays of the same people.

    Each block has its own noise and its own size for each component, so none needs scaling. NaN
    marks a gap, and a subject may be absent from whole blocks.

    shared: that mode's name or number, or one for each block. If every block has labels, they are
        aligned. Otherwise the blocks go by position.
    missing: what a sparse block's absent cells are. By default they are "unknown" in a table of
        values, and otherwise "zero".

    The rest is as in `parafac2`.

    >>> people = np.arange(1.0, 6)
    >>> model = coupled([np.outer(people, [1, 2]), np.outer(people, [5, 3, 1])], 1)
    >>> model.to_dense()[1][0].round(2)
    array([5., 3., 1.])
    """
    resources, rank = arguments.resources(threads, device), arguments.integer("rank", rank, 1)
    if missing is not None:
        arguments.choice("missing", missing, _core.Missing)
    if not isinstance(blocks, list | tuple):
        raise ValueError(f"blocks must be a list, not {type(blocks).__name__}")
    keys = list(shared) if isinstance(shared, list | tuple) else [shared] * len(blocks)
    if len(keys) != len(blocks):
        raise ValueError(f"shared has {len(keys)} modes, but there are {len(blocks)} blocks")
    data: list[Tensor] = []
    places = []
    for number, (block, key) in enumerate(zip(blocks, keys, strict=True)):
        with naming(f"block {number}"):
            x = opened(block, "zero" if isinstance(block, SparseTensor) else "unknown", threads)
            data.append(_known_cells(x, missing, threads))
            places.append(mode_place(x._labelling, len(x.shape), key))
    data, mode = _joined(data, places)
    with reporting(progress, max_iters, "Coupled CP", "fit {:.6f}") as report:
        settings = fit_settings(seed, max_iters, tol, starts, report)
        fields = _core.coupled(list(map(engine_tensor, data)), places, rank, settings, resources)
    fields = with_settings(
        fields, rank=rank, missing=missing, seed=seed, max_iters=max_iters, tol=tol
    )
    fields["blocks"] = [
        _block(*own, for_model(x._labelling))  # type: ignore[call-arg]
        for own, x in zip(fields["blocks"], data, strict=True)
    ]
    factors, labelling = [fields.pop("scores")], Labelling((mode,), "value") if mode else None
    return CoupledModel(
        factors, **fields, _labelling=labelling, shared_modes=places, missing="unknown"
    )

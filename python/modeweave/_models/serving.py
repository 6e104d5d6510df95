"""What the models that recommend share."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.frames import as_pandas
from .._tensors.opening import TensorLike
from .factor_model import FactorModel

if TYPE_CHECKING:
    import pandas as pd


class Recommender(FactorModel):
    def top(
        self,
        mode: int | str,
        given: "Mapping[Any, Any] | pd.DataFrame | None" = None,
        k: int = 10,
        exclude: "pd.DataFrame | TensorLike | None" = None,
        *,
        threads: int | None = None,
    ) -> "pd.DataFrame":
        """The k labels of `mode` that the model expects most of, best first, and their `expected`.

        given: labels of other modes, such as {"user": "al"}, or a frame with one query a row. The
            remaining modes are averaged, or summed over by a CP model whose absent cells are zeros.
        exclude: a tensor or frame of known cells. A label that one of them has with the given
            labels is left out. A frame may lack some of the given modes, such as a context. The
            model indexes them once, so pass the same object to each call.
        """
        from .recommending import top_frame

        place, count = self._place(mode), arguments.integer("k", k, 1)
        return top_frame(self, place, as_pandas(given), count, exclude, threads)

    @cached_property
    def _served(self) -> dict[tuple[str, int], Any]:
        """What has been worked out for serving, by its name and the one mode that it depends on."""
        return {}

    def _inherit(self, older: "Recommender", changed: int) -> None:
        """From a model that differs only in that mode's rows."""
        self._served.update(
            {key: own for key, own in older._served.items() if key[1] not in (changed, -1)}
        )

    def _best(
        self, place: int, queries: Array, k: int, excluded: _core.Exclusions, on: _core.Resources
    ) -> tuple[Array, ...]:
        """The indices and their values. A query's stand-in for a mode is negative."""
        raise NotImplementedError

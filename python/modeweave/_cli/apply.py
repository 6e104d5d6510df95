"""The commands that apply a saved model to new rows."""

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _arguments as arguments
from .._factors import FactorModel
from .._files import read
from .._labels import mode_names
from .._model import CPModel
from .._model_files import load
from .._paths import naming
from .._tensor import SparseTensor
from .inputs import check_outputs, is_tensor_file
from .text import Outcome, columns

if TYPE_CHECKING:
    import pandas as pd

SHOWN_ROWS = 10


@contextmanager
def _rows(
    model: FactorModel, args: Namespace, with_values: bool
) -> Iterator["tuple[pd.DataFrame, SparseTensor | None, bool]"]:
    """The rows to show, the tensor if the file is one, and whether 1.234 is a decimal."""
    import pandas as pd

    from .._tables.files import open_table

    check_outputs([args.out])
    if is_tensor_file(args.file):
        x = read(args.file, args.index_base, threads=args.threads)
        with naming(args.file):
            model._is_extended_by(x)
            coords, values = x.to_coo()
            keys = [
                coords[:, m] if x.labels is None else x.labels[m][coords[:, m]]
                for m in range(len(x.shape))
            ]
            names = [*mode_names(x._labelling, len(keys)), "value"]
            yield pd.DataFrame(dict(enumerate([*keys, values]))).set_axis(names, axis=1), x, True
    elif model._labelling is None:
        raise ValueError(f"{args.model}: this model has no labels, so it needs a tensor file")
    else:
        value = model._labelling.value_column if with_values else None
        with open_table(args.file, mode_names(model._labelling, 0), value) as (df, point):
            yield df, None, point


def _finish(
    df: "pd.DataFrame", found: "pd.DataFrame", unseen: int, shown: Any, args: Namespace
) -> Outcome:
    import pandas as pd

    from .._tables.export import write_csv

    # The results keep their names, whatever the input's columns are called.
    kept = df.rename(columns=lambda name: f"input {name}" if name in found.columns else name)
    table = pd.concat([kept.reset_index(drop=True), found.reset_index(drop=True)], axis=1)
    lines = [f"{len(table):,} rows, of which {unseen:,} have a label that the model has not seen"]
    if args.out:
        write_csv(table, args.out)
        lines.append(f"Wrote {args.out}")
    elif len(table) > SHOWN_ROWS:
        lines.append("Add --out FILE to save them all")
    cells = table.iloc[shown].map(lambda x: f"{x:.6g}" if isinstance(x, float) else str(x))
    lines += ["", *columns([[str(name) for name in table.columns], *cells.to_numpy().tolist()])]
    facts = {"rows": len(table), "unseen": unseen}
    if args.json and not args.out:
        facts["results"] = json.loads(found.to_json(orient="records", double_precision=15))
    return facts, lines


def run_score(args: Namespace) -> Outcome:
    model, resources = load(args.model), arguments.resources(args.threads, args.device)
    from .._tables.scoring import score, score_rows

    if not isinstance(model, CPModel):
        raise ValueError(f"{args.model}: this is a Tucker model, and only CP models score")
    with _rows(model, args, True) as (df, x, point):
        found = score_rows(model, df, resources, point) if x is None else score(model, x, resources)
    strangest = np.argsort(-found["surprise"].to_numpy(), kind="stable")[:SHOWN_ROWS]
    return _finish(df, found, int(found["unseen"].sum()), strangest, args)


def run_predict(args: Namespace) -> Outcome:
    model, resources = load(args.model), arguments.resources(args.threads, args.device)
    # Imported only now, so that a bad model is refused at once.
    import pandas as pd

    from .._tables.scoring import expected_at, locate

    with _rows(model, args, False) as (df, x, _):
        values = expected_at(model, locate(model, df) if x is None else x.to_coo()[0], resources)
    found = pd.DataFrame({"prediction": values})
    return _finish(df, found, int(np.isnan(values).sum()), slice(SHOWN_ROWS), args)

"""The commands that apply a saved model to new rows, a batch at a time."""

import json
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._common import arguments
from .._common.paths import naming, shown_name
from .._models.cp_model import CPModel
from .._models.factor_model import FactorModel
from .._models.model_files import load
from .._tensors.files import read
from .._tensors.labels import mode_names
from .inputs import table_rows, tensor_file
from .outputs import check_outputs
from .text import Outcome, columns

if TYPE_CHECKING:
    import pandas as pd

    from .._tables.locating import Located

SHOWN_ROWS = 10


def _located(model: FactorModel, args: Namespace, with_values: bool) -> "Iterator[Located]":
    import pandas as pd

    from .._tables.columns import with_first_columns
    from .._tables.locating import locate, located_cells, request_for

    if path := tensor_file(args, model._labelling is not None):
        x = read(path, args.index_base, threads=args.threads, mmap=not args.no_mmap)
        with naming(shown_name(path)):
            model._is_extended_by(x)
        cells = located_cells(*x.to_coo(), shown_name(path))
        keys = [c if x.labels is None else x.labels[m][c] for m, c in enumerate(cells.coords.T)]
        names = [*mode_names(x._labelling, len(keys)), "value"]
        frame = pd.DataFrame(dict(enumerate([*keys, cells.observed]))).set_axis(names, axis=1)
        return iter([replace(cells, rows=replace(cells.rows, frame=frame))])
    if model._labelling is None:
        raise ValueError(f"{args.model}: this model has no labels, so it needs a tensor file")
    batches, request = table_rows(args, request_for(model._labelling, with_values))
    return locate(with_first_columns(batches), request)


def _beside(rows: "pd.DataFrame", found: "pd.DataFrame") -> "pd.DataFrame":
    import pandas as pd

    # The results keep their names, whatever the input's columns are called.
    kept = rows.rename(columns=lambda name: f"input {name}" if name in found.columns else name)
    return pd.concat([kept.reset_index(drop=True), found], axis=1)


def _finish(batches: "Iterable[tuple[Located, pd.DataFrame]]", args: Namespace) -> Outcome:
    """Saves each batch of rows and results, and shows the strangest, or else the first."""
    from .._tables.export import writing_table

    count, unseen, results = 0, 0, []
    shown: list[tuple[float, list[str]]] = []
    with ExitStack() as stack:
        write = args.out and stack.enter_context(writing_table(args.out))
        for located, found in batches:
            table, is_scored = _beside(located.rows.frame, found), "surprise" in found
            count += len(table)
            unseen += int((found["unseen"] if is_scored else found["prediction"].isna()).sum())
            places = -found["surprise"].to_numpy() if is_scored else np.zeros(len(found))
            best = np.argsort(places, kind="stable")[:SHOWN_ROWS]
            shown += zip(places[best], _texts(table.iloc[best]), strict=True)
            shown = sorted(shown, key=lambda row: row[0])[:SHOWN_ROWS]
            if write:
                write(table)
            elif args.json:
                results += json.loads(found.to_json(orient="records", double_precision=15))
    facts: dict[str, Any] = {"rows": count, "unseen": unseen}
    lines = [f"{count:,} rows, of which {unseen:,} have a label that the model has not seen"]
    if args.out:
        lines.append(f"Wrote {args.out}")
    else:
        facts["results"] = results
        lines += ["Add --out FILE to save them all"] * (count > SHOWN_ROWS)
    header = [str(name) for name in table.columns]
    return facts, [*lines, "", *columns([header, *(cells for _, cells in shown)])]


def _texts(table: "pd.DataFrame") -> list[list[str]]:
    import pandas as pd

    def text(cell: object) -> str:
        if isinstance(cell, float | np.floating):
            return f"{cell:.6g}"
        return "" if cell is None or cell is pd.NA else str(cell)

    return [[text(cell) for cell in row] for row in table.itertuples(index=False, name=None)]


def _load(args: Namespace) -> Any:
    check_outputs({"--out": args.out}, [args.model, *args.files])
    return load(args.model)


def run_score(args: Namespace) -> Outcome:
    model, resources = _load(args), arguments.resources(args.threads, args.device)
    if not isinstance(model, CPModel):
        raise ValueError(f"{args.model}: this is a Tucker model, and only CP models score")
    batches = _located(model, args, True)
    return _finish(((rows, model._scores_at(rows, resources)) for rows in batches), args)


def run_predict(args: Namespace) -> Outcome:
    model, resources = _load(args), arguments.resources(args.threads, args.device)
    # Imported only now, so that a bad model is refused at once.
    import pandas as pd

    def predictions(rows: "Located") -> pd.DataFrame:
        return pd.DataFrame({"prediction": model._expected_at(rows.coords, resources)})

    return _finish(((rows, predictions(rows)) for rows in _located(model, args, False)), args)

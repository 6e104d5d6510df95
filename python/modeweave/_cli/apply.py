"""The commands that apply a saved model to new rows, a batch at a time."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .. import _core
from .._common import arguments
from .._common.paths import naming, shown_name
from .._models.coupled import CoupledModel
from .._models.cp_model import CPModel
from .._models.factor_model import FactorModel
from .._models.families import expect
from .._models.model_files import load
from .._models.npls import NPLSModel
from .._tensors.labels import mode_names
from .._tensors.tensor import SparseTensor
from .inputs import (
    input_name,
    labels_for_tables,
    read_like,
    read_tensor_file,
    table_rows,
    tensor_file,
)
from .outputs import check_outputs
from .text import Outcome, cell_texts, columns, json_records

if TYPE_CHECKING:
    import pandas as pd

    from .._models.alerts import WindowedRows
    from .._tables.locating import Located

SHOWN_ROWS = 10


def _located(model: FactorModel, args: Namespace, with_values: bool) -> "Iterator[Located]":
    import pandas as pd

    from .._tables.columns import with_first_columns
    from .._tables.export import with_zones
    from .._tables.locating import locate, located_cells, request_for

    if path := tensor_file(args, model._labelling is not None):
        x = read_tensor_file(path, args, model.missing)
        with naming(shown_name(path)):
            model._is_extended_by(x)
            if isinstance(x, SparseTensor):
                cells, labelling = located_cells(*x.to_coo(), shown_name(path)), x._labelling
            else:
                from .._models.scoring import located_array

                cells, labelling = located_array(x, model, shown_name(path)), model._labelling
        keys = [
            labelling.modes[m].labels[c] if labelling else c for m, c in enumerate(cells.coords.T)
        ]
        names = [*mode_names(labelling, len(keys)), "value"]
        frame = pd.DataFrame(dict(enumerate([*keys, cells.observed]))).set_axis(names, axis=1)
        frame = with_zones(frame, labelling)
        return iter([replace(cells, rows=replace(cells.rows, frame=frame))])
    wanted = request_for(labels_for_tables(model._labelling, args), with_values)
    batches, request = table_rows(args, wanted)
    return locate(with_first_columns(batches), request)


def _beside(rows: "pd.DataFrame", found: "pd.DataFrame") -> "pd.DataFrame":
    import pandas as pd

    # The results keep their names, whatever the input's columns are called.
    kept = rows.rename(columns=lambda name: f"input {name}" if name in found.columns else name)
    return pd.concat([kept.reset_index(drop=True), found], axis=1)


def _finish(
    batches: "Iterable[tuple[Located, pd.DataFrame]]", args: Namespace, model: FactorModel
) -> Outcome:
    """Saves each batch of rows and results, and shows the strangest, or else the first."""
    from .._tables.export import writing_table
    from .strangest import Strangest

    count, unseen, results = 0, 0, []
    strangest, firsts = Strangest(SHOWN_ROWS), list[list[str]]()
    with ExitStack() as stack:
        write = args.out and stack.enter_context(writing_table(args.out))
        for located, found in batches:
            table, is_scored = _beside(located.rows.frame, found), "surprise" in found
            count += len(table)
            is_outside = ((located.coords < 0) | (located.coords >= model.shape)).any(axis=1)
            unseen += int((found["unseen"] if is_scored else is_outside).sum())
            if is_scored:
                strangest.add(table, _label_columns(model, located.rows.frame))
            else:
                firsts += cell_texts(table.head(SHOWN_ROWS - len(firsts)))
            if write:
                write(table)
            elif args.json:
                results += json_records(found)
    facts: dict[str, Any] = {"rows": count, "unseen": unseen}
    lines = [f"{count:,} rows, of which {unseen:,} have a label that the model has not seen"]
    if args.out:
        lines.append(f"Wrote {args.out}")
    else:
        facts["results"] = results
        lines += ["Add --out FILE to save them all"] * (count > SHOWN_ROWS)
    header = [str(name) for name in table.columns] + ["rows"] * is_scored
    return facts, [*lines, "", *columns([header, *firsts, *strangest.rows()])]


def _label_columns(model: FactorModel, rows: "pd.DataFrame") -> "pd.DataFrame":
    """Those of the modes that are not binned. A tensor's cells are all different."""
    from .._tables.columns import find_column, has_column, source_columns

    names, modes = list(rows.columns), model._labelling.modes if model._labelling else ()
    if not modes or not all(has_column(mode.column, names) for mode in modes):
        return rows
    parts = [p for mode in modes if not mode.bins for p in source_columns(mode.column, names)]
    return rows.iloc[:, [find_column(part, names) for part in parts]]


def windowed_rows(model: CPModel, args: Namespace) -> "WindowedRows":
    from .._models.alerts import WindowedRows, windows_for

    with naming(args.model):
        windows = windows_for(model, args.window)
    if path := tensor_file(args, True):
        raise ValueError(f"{shown_name(path)}: --window needs each row's time, so give a table")
    _core.require_analysis(arguments.resources(args.threads, args.device))
    return WindowedRows(model, windows, read_like(windows.request.like, args, "sum"))


def _score_windows(model: CPModel, args: Namespace) -> Outcome:
    from .._tables.export import writing_table

    table = windowed_rows(model, args).bursts()
    facts: dict[str, Any] = {"rows": len(table)}
    lines = [f"{len(table):,} cells and windows of {args.window} have events"]
    if args.out:
        with writing_table(args.out) as write:
            write(table)
        lines.append(f"Wrote {args.out}")
    elif args.json:
        facts["results"] = json_records(table)
    shown = cell_texts(table.nlargest(SHOWN_ROWS, "surprise"))
    return facts, [*lines, "", *columns([list(table.columns), *shown])]


def _load(args: Namespace) -> Any:
    check_outputs({"--out": args.out}, [args.model, *args.files])
    return load(args.model)


def run_score(args: Namespace) -> Outcome:
    loaded, resources = _load(args), arguments.resources(args.threads, args.device)
    with naming(args.model):
        model = expect(loaded, CPModel, "score")
    if args.window is not None:
        return _score_windows(model, args)
    from .._models.scoring import Scoring

    scoring = Scoring(model, resources, not tensor_file(args, model._labelling is not None))
    outcome = _finish(((rows, scoring(rows)) for rows in _located(model, args, True)), args, model)
    scoring.conclude()
    return outcome


def _predict_responses(model: NPLSModel, args: Namespace) -> Outcome:
    from .._tables.export import writing_table

    path = tensor_file(args, model._labelling is not None)
    given = (
        read_tensor_file(path, args, "unknown")
        if path
        else read_like(model._labelling, args, "mean")
    )
    with naming(input_name(args)):
        x = model._data(given, args.threads)
        table = model._frame_of(x, model._responses_of(x)).reset_index(allow_duplicates=True)
    if args.out:
        with writing_table(args.out) as write:
            write(table)
    lines = columns([list(map(str, table.columns)), *cell_texts(table.head(SHOWN_ROWS))])
    lines = [f"{len(table):,} samples", *[f"Wrote {args.out}"] * bool(args.out), "", *lines]
    return {"rows": len(table), "results": json_records(table)}, lines


def run_predict(args: Namespace) -> Outcome:
    model, resources = _load(args), arguments.resources(args.threads, args.device)
    if isinstance(model, NPLSModel):
        return _predict_responses(model, args)
    if isinstance(model, CoupledModel):
        with naming(args.model):
            model = model._block_for(args.block)
    # Imported only now, so that a bad model is refused at once.
    import pandas as pd

    def predictions(rows: "Located") -> pd.DataFrame:
        return pd.DataFrame(
            {
                "prediction": model._expected_at(
                    rows.coords, resources, *[args.unseen] * bool(args.unseen)
                )
            }
        )

    return _finish(
        ((rows, predictions(rows)) for rows in _located(model, args, False)), args, model
    )

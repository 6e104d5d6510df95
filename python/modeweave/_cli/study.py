"""The commands that check a model: by halves, by the bootstrap, and sample by sample."""

from argparse import Namespace
from typing import TYPE_CHECKING

from .._common.paths import naming
from .._models.cp import cp
from .._models.model_files import load
from .._models.resampling import bootstrap, split_half
from .._models.samples import SampleModel
from .._tensors.labels import mode_names, mode_place, repeats_in
from .fits import keywords
from .inputs import input_name, read_input, read_like, read_tensor_file, tensor_file
from .outputs import check_outputs
from .text import Outcome, cell_texts, columns, json_records

if TYPE_CHECKING:
    import pandas as pd

SHOWN_ROWS = 10


def _table_outcome(
    table: "pd.DataFrame", shown: "pd.DataFrame", args: Namespace, first: str
) -> Outcome:
    from .._tables.export import writing_table

    if args.out:
        with writing_table(args.out) as write:
            write(table)
    last = f"Wrote {args.out}" if args.out else "Add --out FILE to save them all"
    lines = columns([list(map(str, table.columns)), *cell_texts(shown.head(SHOWN_ROWS))])
    return {"results": json_records(table)}, [first, last, "", *lines]


def run_split_half(args: Namespace) -> Outcome:
    x, facts = read_input(args)
    with naming(input_name(args)):
        found = split_half(x, mode=args.mode, **keywords(cp, args, "iteration", "fit"))
    names = mode_names(x._labelling, len(x.shape))
    del names[mode_place(x._labelling, len(x.shape), args.mode)]
    rows = [[str(r), *(f"{c:.3f}" for c in own)] for r, own in enumerate(found.congruence, 1)]
    verdict = "find the same components" if found.passes else "differ, so try a lower rank"
    facts |= {"score": found.score, "passes": found.passes, "congruence": found.congruence.tolist()}
    return facts, [
        f"The halves {verdict}: their match is {found.score:.3f}",
        "",
        *columns([["Component", *names], *rows]),
    ]


def run_bootstrap(args: Namespace) -> Outcome:
    check_outputs({"--out": args.out}, args.files)
    x = read_input(args)[0]
    with naming(input_name(args)):
        found = bootstrap(
            x,
            mode=args.mode,
            n=args.refits,
            level=args.level,
            **keywords(cp, args, "step", "score"),
        )
    first = (
        f"{args.refits} refits, whose match with the model is {found.scores.mean():.3f} on average"
    )
    return _table_outcome(table := found.to_frame(), table, args, first)


def run_diagnostics(args: Namespace) -> Outcome:
    check_outputs({"--out": args.out}, [args.model, *args.files])
    if not isinstance(model := load(args.model), SampleModel):
        raise ValueError(f"{args.model}: a {model._family} model has no diagnostics by label")
    path = tensor_file(args, model._labelling is not None)
    duplicates = repeats_in(model._labelling, model.missing)
    x = (
        read_tensor_file(path, args, "unknown")
        if path
        else read_like(model._labelling, args, duplicates)
    )
    with naming(input_name(args)):
        table = model.diagnostics(x, args.mode, threads=args.threads).reset_index(
            allow_duplicates=True
        )
    worst = table.iloc[(-table.iloc[:, -2]).argsort(kind="stable")]
    return _table_outcome(table, worst, args, f"{len(table):,} labels, the worst fitted first")

"""The command that lists a day's alerts, an incident a line."""

from argparse import Namespace

from .._common.paths import naming
from .._models.cp_model import CPModel
from .._models.families import expect
from .._models.model_files import load
from .apply import SHOWN_ROWS, windowed_rows
from .outputs import check_outputs
from .text import Outcome, cell_texts, columns, json_records


def run(args: Namespace) -> Outcome:
    check_outputs({"--out": args.out, "--report": args.report}, [args.model, *args.files])
    loaded = load(args.model)
    with naming(args.model):
        model = expect(loaded, CPModel, "give alerts")
    from .._report.alerts_page import ALARM, incidents_of, write_alerts_report
    from .._tables.export import writing_table

    rows = windowed_rows(model, args)
    with naming(args.model):
        table, blamed = rows.alerts()
    incidents = incidents_of(table, blamed, rows.hours)
    alarms = int((table["surprise"] >= ALARM).sum())
    lines = [
        f"{len(table):,} cells and windows of {args.window} have events, and {alarms:,} reach a "
        f"surprise of {ALARM:g}, in {int((incidents['surprise'] >= ALARM).sum()):,} incidents"
    ]
    facts = {"rows": len(table), "alarms": alarms, "incidents": json_records(incidents)}
    if args.out:
        with writing_table(args.out) as write:
            write(table)
    if args.report:
        write_alerts_report(table, incidents, rows.hours, args.report)
    lines += [f"Wrote {path}" for path in (args.out, args.report) if path]
    shown = incidents.head(SHOWN_ROWS)
    figures = shown.drop(columns="reason").round({"surprise": 1})
    listed = columns([list(figures.columns), *cell_texts(figures)])
    return facts, [
        *lines,
        "",
        *map("  ".join, zip(listed, ["reason", *shown["reason"]], strict=True)),
    ]

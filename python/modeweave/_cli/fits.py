"""The commands that fit models."""

import inspect
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import _core
from .._common.paths import naming, taking_turns
from .._common.progress import Report
from .._models.arrays import checked_parts
from .._models.choose_rank import choose_rank
from .._models.families import Family
from .._models.fit_options import is_likelihood, keeps_zeros
from .._models.model_files import load
from .._tensors.labels import mode_names
from .._tensors.opening import read_array
from .._tensors.shards import Shard, failing_as_one, thread_shard
from .._tensors.tensor import Tensor
from .._tensors.toolbox_text import read_ktensor_text, toolbox_kind
from .daily import digest
from .family_inputs import READERS, one_tensor, slices
from .inputs import input_name, read_input_shard, read_like
from .launch import leads, world
from .outputs import check_outputs
from .text import Outcome, columns, describe, note

TEST_LINE = "Test rows: MRR {:.4f} and recall at 10 {:.4f}, against popularity's {:.4f} and {:.4f}"
ENDINGS = {
    "converged": "converged",
    "max_iters": "stopped at --max-iters",
    "validation": "the held-out error stopped falling",
}


def keywords(
    fit: Callable[..., Any], args: Namespace, step: str, score: str, **more: Any
) -> dict[str, Any]:
    """The flags, and those of `more`, that the function has arguments for."""

    def log(done: int, value: float) -> None:
        note(f"{step} {done}: {score} {value:.9f}")

    progress: bool | Report = log if args.verbose else True
    given: dict[str, Any] = vars(args) | more | {"progress": progress}
    for mode, listed in given.get("constraint") or []:
        given.setdefault("constraints", {}).setdefault(mode, []).extend(listed)
    return {name: given[name] for name in inspect.signature(fit).parameters if name in given}


def _save(model: Any, x: Tensor, args: Namespace) -> None:
    color = None
    if args.metadata:
        from .sample_tables import colours_of

        color = colours_of(model, args)
    if args.out and hasattr(model, "_sources"):
        model = replace(model, _sources=tuple(filter(None, map(digest, args.files))))
    if args.out:
        model.save(args.out)
    if args.export_csv:
        model.to_csv(args.export_csv)
    if args.report:
        model.report(
            args.report, None if isinstance(x, Shard) else x, color=color, threads=args.threads
        )
    if getattr(args, "export_splatt", None):
        _core.export_splatt(model.weights, model.factors, args.export_splatt)


def _check_outputs(args: Namespace) -> None:
    flags = ["report", "checkpoint", "export_csv", "export_splatt"]
    others = {f"--{flag.replace('_', '-')}": getattr(args, flag) for flag in flags if flag in args}
    check_outputs(
        {"--out": getattr(args, "out", None)} | others,
        [
            *args.files,
            *(getattr(args, flag, None) for flag in ("response", "test", "weights", "metadata")),
        ],
    )
    # A model may be replaced by one that continues it.
    check_outputs(others, [getattr(args, "init", None)])


def run_fit(family: Family, args: Namespace) -> Outcome:
    """Checks what can be checked before reading."""
    comm, flags = world(), vars(args)
    with failing_as_one(comm):
        if leads():
            _check_outputs(args)
        if bool(args.metadata) != bool(args.color) or (args.color and not args.report):
            raise ValueError("--metadata, --color and --report go together")
        if args.metadata:
            from .sample_tables import read_small_table

            args.metadata_rows = read_small_table(args.metadata, [args.color], args)
        if flags.get("resume") and not args.checkpoint:
            raise ValueError("--resume needs --checkpoint FILE")
        if flags.get("resume") and not args.checkpoint.exists():
            note(f"{args.checkpoint}: there is no checkpoint yet, so the fit starts afresh")
        if comm is not None and "comm" not in inspect.signature(family.fit).parameters:
            raise ValueError(f"{family.model._family} is fitted by one process; leave out mpirun")
    if comm is not None:
        args.threads = thread_shard(comm, args.threads)
    # An update that ran meanwhile would overwrite this model, or be overwritten by it.
    with taking_turns(args.out if leads() else None):
        return _fit(family, args, comm)


def _start(path: Path) -> Any:
    if toolbox_kind(path) != "ktensor":
        return load(path)
    parts = read_ktensor_text(path)
    with naming(path):
        return checked_parts(*parts, "weights")


def _fit(family: Family, args: Namespace, comm: Any) -> Outcome:
    flags, loss = vars(args), getattr(args, "loss", None)
    with failing_as_one(comm):
        named = "svd" if flags.get("svd_start") else "random"
        init = _start(args.init) if flags.get("init") else named
    weights = read_array(args.weights, None, range(1, 9)) if flags.get("weights") else None
    keep_zeros = loss is not None and keeps_zeros(loss)
    if comm is None:
        given, facts, description = READERS.get(family.model._family, one_tensor)(args)
    else:
        shard, facts = read_input_shard(args, comm, keep_zeros)
        given, description = (shard,), describe(shard, facts["nnz"])
    x = given[0]
    started, score = time.perf_counter(), "log-likelihood" if is_likelihood(loss) else "fit"
    with naming(input_name(args)):
        model: Any = family.fit(
            *given,
            **keywords(family.fit, args, "iteration", score, init=init, comm=comm, weights=weights),
        )
    seconds, exchanges = time.perf_counter() - started, []
    facts["processes"] = 1 if comm is None else comm.size
    if isinstance(x, Shard) and x.sent is not None:
        facts["exchanged_bytes"] = sent = comm.allreduce(x.sent)
        exchanges.append(f"{comm.size} processes exchanged {sent:,} bytes of rows")
    if not leads():
        return {}, []
    _save(model, x, args)
    title, own, lines = model._outline()
    facts |= {name: getattr(model, name) for name in ("fit", "iterations", "stop_reason")}
    facts |= {"modes": mode_names(model._labelling, len(model.factors)), "seconds": seconds}
    ending = f"{model.iterations} iterations in {seconds:.2f} s ({ENDINGS[model.stop_reason]})"
    summary = f"{title}: fit {model.fit:.6f} after {ending}"
    held_out = [text[0].upper() + text[1:] for text in model._held_out_facts()]
    if flags.get("test"):
        rows = read_like(model._labelling, Namespace(**flags | {"files": [args.test]}), "sum")
        found = model.evaluate(rows, x, threads=args.threads)
        facts["test"] = vars(found)
        held_out.append(TEST_LINE.format(*facts["test"].values()))
    facts["validation"] = model.validation and model.validation._asdict()
    facts |= own | {"settings": model.settings}
    return facts, [description, summary, *held_out, *exchanges, *lines]


def run_rank(args: Namespace) -> Outcome:
    _check_outputs(args)
    (x,), facts, description = (slices if args.family == "parafac2" else one_tensor)(args)
    with naming(input_name(args)):
        choice = choose_rank(x, **keywords(choose_rank, args, "rank number", "held-out error"))
    if args.report:
        choice.report(args.report)
    rows = [
        [str(rank), f"{fit:.4f}", f"{error:.4f}", f"{agreement:.2f}", f"{consistency:.4g}"]
        for rank, fit, error, agreement, consistency in choice.table.itertuples(index=False)
    ]
    header = ["Rank", "Fit", "Held-out error", "Agreement", "Core consistency"]
    lines = [
        description,
        "",
        *columns([header, *rows]),
        "",
        f"Recommended rank: {choice.best}",
        choice.reason,
    ]
    table = choice.table.astype(object).where(choice.table.notna(), None)
    fit = table["fit"][table["rank"] == choice.best].iloc[0]
    facts |= {
        "best": choice.best,
        "for_components": choice.for_components,
        "for_prediction": choice.for_prediction,
        "reason": choice.reason,
        "fit": fit,
        "processes": 1,
        "table": table.to_dict("records"),
    }
    return facts, lines

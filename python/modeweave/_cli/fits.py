"""The commands that fit models."""

import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .. import _core
from .._common.notes import shortened
from .._common.paths import naming, taking_turns
from .._common.progress import Report
from .._models.choose_rank import choose_rank
from .._models.cp import cp
from .._models.factor_model import FactorModel
from .._models.fit_options import is_likelihood, keeps_zeros
from .._models.model_files import checked_parts, load
from .._models.tucker import tucker
from .._report.axes import Axis, axes_of, is_left_whole
from .._report.components import label_texts
from .._tensors.labels import mode_names
from .._tensors.shares import Share, failing_as_one, thread_share
from .._tensors.tensor import Tensor
from .._tensors.toolbox_text import read_ktensor_text, toolbox_kind
from .daily import digest
from .inputs import input_name, read_input, read_input_share
from .launch import leads, world
from .outputs import check_outputs
from .text import Outcome, columns, describe, note

TOP_LABELS = 4
ENDINGS = {
    "converged": "converged",
    "max_iters": "stopped at --max-iters",
    "validation": "the held-out error stopped falling",
}


def _shared_options(args: Namespace, step: str, figure: str) -> dict[str, Any]:
    def log(done: int, value: float) -> None:
        note(f"{step} {done}: {figure} {value:.9f}")

    progress: bool | Report = log if args.verbose else True
    names = ["seed", "max_iters", "tol", "threads", "device", "loss", "nonnegative", "missing"]
    names += ["reg", "l1", "huber_delta", "dtype", "checkpoint", "resume", "starts", "smoothness"]
    given = {name: getattr(args, name) for name in names if name in args}
    for mode, listed in getattr(args, "constraint", None) or []:
        given.setdefault("constraints", {}).setdefault(mode, []).extend(listed)
    return given | {"progress": progress}


def _save(model: FactorModel, x: Tensor, args: Namespace) -> None:
    if args.out:
        model.save(args.out)
    if args.export_csv:
        model.to_csv(args.export_csv)
    if args.report:
        model.report(args.report, None if isinstance(x, Share) else x, threads=args.threads)


def _summary(model: FactorModel, title: str, seconds: float) -> Outcome:
    facts = {
        "modes": mode_names(model._labelling, len(model.factors)),
        "fit": model.fit,
        "iterations": model.iterations,
        "stop_reason": model.stop_reason,
        "seconds": seconds,
        "processes": 1,
    }
    ending = f"{model.iterations} iterations in {seconds:.2f} s ({ENDINGS[model.stop_reason]})"
    return facts, [f"{title}: fit {model.fit:.6f} after {ending}"]


def _top(axis: Axis, column: int) -> list[dict[str, Any]]:
    rows = axis.top_rows[column][:TOP_LABELS]
    pairs = zip(
        label_texts(axis.mode.labels[rows]), axis.factor[rows, column].tolist(), strict=True
    )
    return [{"label": label, "loading": loading} for label, loading in pairs]


def _listed(axis: Axis, column: int) -> str:
    rows = axis.top_rows[column][:TOP_LABELS]
    pairs = zip(axis.texts(rows), axis.factor[rows, column], strict=True)
    return ", ".join(f"{shortened(label)} ({loading:.2f})" for label, loading in pairs)


def _check_outputs(args: Namespace) -> None:
    flags = ["report", "checkpoint", "export_csv", "export_splatt"]
    others = {f"--{flag.replace('_', '-')}": getattr(args, flag) for flag in flags if flag in args}
    check_outputs({"--out": getattr(args, "out", None)} | others, args.files)
    # A model may be replaced by one that continues it.
    check_outputs(others, [getattr(args, "init", None)])


def _run(fit: Callable[[Namespace, Any], Outcome], args: Namespace) -> Outcome:
    """Checks what can be checked before reading. `fit` gets the communicator, if there is one."""
    comm = world()
    with failing_as_one(comm):
        if leads():
            _check_outputs(args)
        if args.resume and not args.checkpoint:
            raise ValueError("--resume needs --checkpoint FILE")
        if args.resume and not args.checkpoint.exists():
            note(f"{args.checkpoint}: there is no checkpoint yet, so the fit starts afresh")
    if comm is not None:
        args.threads = thread_share(comm, args.threads)
    # An update that ran meanwhile would overwrite this model, or be overwritten by it.
    with taking_turns(args.out if leads() else None):
        return fit(args, comm)


def _start(path: Path) -> Any:
    if toolbox_kind(path) != "ktensor":
        return load(path)
    parts = read_ktensor_text(path)
    with naming(path):
        return checked_parts(*parts, "weights")


def _cp(args: Namespace, comm: Any) -> Outcome:
    with failing_as_one(comm):
        init = _start(args.init) if args.init else "svd" if args.svd_start else "random"
    x, facts = (
        read_input(args) if comm is None else read_input_share(args, comm, keeps_zeros(args.loss))
    )
    started = time.perf_counter()
    with naming(input_name(args)):
        figure = "log-likelihood" if is_likelihood(args.loss) else "fit"
        options = _shared_options(args, "iteration", figure)
        model = cp(x, args.rank, init=init, frozen=args.frozen, comm=comm, **options)
    found, lines = _summary(model, f"Rank {model.rank}", time.perf_counter() - started)
    facts |= found | {"rank": model.rank}
    if isinstance(x, Share):
        facts |= {"processes": comm.size, "exchanged_bytes": comm.allreduce(x.sent)}
        lines.append(f"{comm.size} processes exchanged {facts['exchanged_bytes']:,} bytes of rows")
    if not leads():
        return {}, []
    if args.out:
        model = replace(model, _sources=tuple(filter(None, map(digest, args.files))))
    _save(model, x, args)
    if args.export_splatt:
        _core.export_splatt(model.weights, model.factors, args.export_splatt)

    if model.log_likelihood is not None:
        facts["log_likelihood"] = model.log_likelihood
        lines.append(f"Log-likelihood {model.log_likelihood:.10g}")
    if model.huber_delta is not None:
        facts["huber_delta"] = model.huber_delta
        lines.append(f"Errors past {model.huber_delta:.6g} counted as outliers")
    if model.cycles_per_nonzero:
        facts["cycles_per_nonzero"] = model.cycles_per_nonzero
        lines.append(f"Each MTTKRP took {model.cycles_per_nonzero:.3f} simulated cycles a nonzero")
    axes, weights = axes_of(model), model.weights.tolist()
    facts["components"] = [
        {"weight": weight, "top": [_top(axis, r) for axis in axes]}
        for r, weight in enumerate(weights)
    ]
    width = max(len(shortened(axis.name)) for axis in axes)
    for r, weight in enumerate(weights):
        lines += ["", f"Component {r + 1}, weight {weight:.6g}"]
        lines += [f"  {shortened(axis.name):<{width}}  {_listed(axis, r)}" for axis in axes]
    return facts, [describe(x, facts["nnz"]), *lines]


def _tucker(args: Namespace, comm: Any) -> Outcome:
    with failing_as_one(comm):
        init = args.init and _start(args.init)
    x, facts = read_input(args) if comm is None else read_input_share(args, comm)
    started = time.perf_counter()
    with naming(input_name(args)):
        ranks = args.ranks[0] if len(args.ranks) == 1 else args.ranks
        model = tucker(x, ranks, init=init, comm=comm, **_shared_options(args, "iteration", "fit"))
    if not leads():
        return {}, []
    title = f"Ranks {' x '.join(map(str, model.ranks))}"
    found, lines = _summary(model, title, time.perf_counter() - started)
    _save(model, x, args)
    for axis in axes_of(model):
        listed = (f"  {r + 1:>3}  {_listed(axis, r)}" for r in range(axis.factor.shape[1]))
        lines += ["", axis.name, *(["  left whole"] if is_left_whole(axis.factor) else listed)]
    facts |= found | {"ranks": model.ranks, "processes": 1 if comm is None else comm.size}
    return facts, [describe(x, facts["nnz"]), *lines]


run_cp, run_tucker = partial(_run, _cp), partial(_run, _tucker)


def run_rank(args: Namespace) -> Outcome:
    _check_outputs(args)
    x, facts = read_input(args)
    with naming(input_name(args)):
        options = _shared_options(args, "rank number", "held-out error")
        choice = choose_rank(x, args.ranks, seeds=args.seeds, **options)
    if args.report:
        choice.report(args.report)
    rows = [
        [str(rank), f"{fit:.4f}", f"{error:.4f}", f"{agreement:.2f}", f"{consistency:.4g}"]
        for rank, fit, error, agreement, consistency in choice.table.itertuples(index=False)
    ]
    header = ["Rank", "Fit", "Held-out error", "Agreement", "Core consistency"]
    lines = [
        describe(x),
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
        "reason": choice.reason,
        "fit": fit,
        "processes": 1,
        "table": table.to_dict("records"),
    }
    return facts, lines

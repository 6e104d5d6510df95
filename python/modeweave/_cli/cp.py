import time
from argparse import Namespace
from typing import Any

import numpy as np

from .. import _core
from .._cp import cp
from .._model import CPModel, load
from .._paths import naming
from .inputs import check_writable, read_input
from .text import Outcome, describe, mode_names, note

TOP_LABELS = 4


def _top_labels(model: CPModel, mode: int) -> list[list[dict[str, Any]]]:
    """For each component, the rows of largest magnitude. Without labels, their 0-based indices."""
    factor = model.factors[mode]
    # Few rows can be among the top ones, so only those that reach a sample's top are sorted.
    floors = np.sort(np.abs(factor[:: len(factor) // 1024 + 1]), axis=0)[-TOP_LABELS:][0]
    floors = np.maximum(floors, np.finfo(factor.dtype).tiny)
    rows, components = np.divmod(
        np.flatnonzero((factor >= floors) | (factor <= -floors)), model.rank
    )
    tops = []
    for component, column in enumerate(factor.T):
        candidates = rows[components == component]
        best = candidates[np.argsort(-np.abs(column[candidates]), kind="stable")[:TOP_LABELS]]
        labels = best if model.labels is None else model.labels[mode][best]
        if labels.dtype.kind == "M":
            labels = np.datetime_as_string(labels, unit="auto")
        tops.append(
            [
                {"label": str(label), "loading": float(column[row])}
                for label, row in zip(labels, best, strict=True)
            ]
        )
    return tops


def run_cp(args: Namespace) -> Outcome:
    if args.out:
        check_writable(args.out)
    if args.export_splatt and args.export_splatt.is_file():
        raise ValueError(f"{args.export_splatt}: this is a file; give a folder's name")
    init = load(args.init) if args.init else "random"
    x, facts = read_input(args)
    started = time.perf_counter()
    with naming(args.file):
        model = cp(
            x,
            args.rank,
            init=init,
            seed=args.seed,
            max_iters=args.max_iters,
            tol=args.tol,
            dtype=args.dtype,
            progress=(lambda done, fit: note(f"iteration {done}: fit {fit:.9f}"))
            if args.verbose
            else True,
            threads=args.threads,
            device=args.device,
        )
    seconds = time.perf_counter() - started
    if args.out:
        model.save(args.out)
    if args.export_splatt:
        _core.export_splatt(model.weights, model.factors, args.export_splatt)

    names = mode_names(x)
    tops = [_top_labels(model, mode) for mode in range(len(names))]
    components = list(zip(model.weights.tolist(), zip(*tops, strict=True), strict=True))
    facts |= {
        "modes": names,
        "rank": model.rank,
        "fit": model.fit,
        "iterations": model.iterations,
        "stop_reason": model.stop_reason,
        "processes": 1,
        "seconds": seconds,
        "components": [{"weight": weight, "top": top} for weight, top in components],
    }
    ending = "converged" if model.stop_reason == "converged" else "stopped at --max-iters"
    lines = [
        describe(x),
        f"Rank {model.rank}: fit {model.fit:.6f} after {model.iterations} iterations "
        f"in {seconds:.2f} s ({ending})",
    ]
    if model.cycles_per_nonzero:
        facts["cycles_per_nonzero"] = model.cycles_per_nonzero
        lines.append(f"Each MTTKRP took {model.cycles_per_nonzero:.3f} simulated cycles a nonzero")
    width = max(map(len, names))
    for number, (weight, top) in enumerate(components, 1):
        lines += ["", f"Component {number}, weight {weight:.6g}"]
        for name, entries in zip(names, top, strict=True):
            listed = ", ".join(f"{entry['label']} ({entry['loading']:.2f})" for entry in entries)
            lines.append(f"  {name:<{width}}  {listed}")
    return facts, lines

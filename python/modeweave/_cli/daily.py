"""The commands that keep a saved model up to date, and that ask it for its best labels."""

import hashlib
import os
import shutil
import tempfile
import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._common import arguments
from .._common.paths import STDIN, naming, shown_name, taking_turns
from .._models.cp_model import CPModel
from .._models.families import expect
from .._models.model_files import load
from .._models.serving import Recommender
from .._models.updating import check_updatable
from .._tensors.labels import repeats_in
from .inputs import input_name, read_like
from .outputs import check_outputs
from .text import Outcome, cell_texts, columns, json_records, note


def digest(path: Path) -> str | None:
    """Of a file's bytes, or of a folder's files. A pipe can be read only once, so it has none."""
    if path == STDIN or not (path.is_file() or path.is_dir()):
        return None
    total = hashlib.sha256()
    for part in sorted(p for p in path.rglob("*") if p.is_file()) if path.is_dir() else [path]:
        with part.open("rb") as file:
            while chunk := file.read(1 << 20):
                total.update(chunk)
    return total.hexdigest()[:32]


def _spooled(path: Path, folder: Path) -> Path:
    """A pipe's bytes in a file, so that they can be fingerprinted first."""
    if path != STDIN and not path.is_fifo():
        return path
    folder.mkdir()
    copy = folder / ("input" if path == STDIN else path.name)
    with (
        open(0 if path == STDIN else path, "rb", closefd=path != STDIN) as pipe,
        copy.open("wb") as file,
    ):
        shutil.copyfileobj(pipe, file)
    if path == STDIN:
        with copy.open("rb") as file:
            os.dup2(file.fileno(), 0)
    return copy


def run_update(args: Namespace) -> Outcome:
    check_outputs({"--out": args.out}, args.files)
    with tempfile.TemporaryDirectory() as folder:
        copies = [_spooled(path, Path(folder, str(n))) for n, path in enumerate(args.files)]
        # Each run must go on from the model that the last one wrote.
        with taking_turns(args.out):
            return _update(args, copies)


def _update(args: Namespace, copies: list[Path]) -> Outcome:
    loaded, started = load(args.model), time.perf_counter()
    with naming(args.model):
        check_updatable(model := expect(loaded, CPModel, "can be updated"))
    sources, fresh, skipped = list(model._sources), [], []
    for path, copy in zip(args.files, copies, strict=True):
        if (found := digest(copy)) in sources:
            note(f"{shown_name(path)}: the model has already taken in this file, so it is left out")
            skipped.append(str(path))
        else:
            fresh.append(path if path == STDIN else copy)
            sources += [found] if found else []
    newer, cells = model, 0
    if fresh:
        args.files = fresh
        x = read_like(
            model._labelling, args, repeats_in(model._labelling, model.missing), model.missing
        )
        with naming(input_name(args)):
            newer = model.update(x, forget=args.forget, threads=args.threads)
        cells = x.nnz
    replace(newer, _sources=tuple(sources)).save(args.out)
    added = [new - old for old, new in zip(model.shape, newer.shape, strict=True)]
    seconds = time.perf_counter() - started
    facts: dict[str, Any] = {"shape": list(newer.shape), "nnz": cells, "new_labels": added}
    facts |= {"skipped": skipped, "fit": newer.fit, "seconds": seconds, "processes": 1}
    return facts, [
        f"Took in {cells:,} cells and {sum(added):,} new labels in {seconds:.2f} s",
        f"Wrote {args.out}",
    ]


def run_top(args: Namespace) -> Outcome:
    check_outputs({"--out": args.out}, [args.model, *args.files])
    loaded, given = load(args.model), {}
    with naming(args.model):
        if not isinstance(model := loaded, Recommender):
            raise ValueError(f"this is a {loaded._family} model, which cannot rank labels")
    for pair in args.given:
        name, equals, label = pair.partition("=")
        if not equals or name in given:
            raise ValueError(f"--given {pair}: write each mode once, as in --given user=al")
        given[name] = label
    k = arguments.integer("-k", args.k, 1)
    exclude = read_like(model._labelling, args, "sum", model.missing) if args.files else None
    with naming(args.model):
        best = model.top(args.mode, given, k, exclude, threads=args.threads)
    if args.out:
        from .._tables.export import with_zones, writing_table

        with writing_table(args.out) as write:
            write(with_zones(best, model._labelling))
    return {"results": json_records(best)}, columns([list(best.columns), *cell_texts(best)])

"""The promise to programs. surface.txt lists what is public: lines may be added, never changed."""

import argparse
import doctest
import inspect
import re
from pathlib import Path

import modeweave as mw
import pytest
from modeweave._cli.options import build_parser
from modeweave.tubal._operands import Options

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (mw, mw.tubal)
    for name in module.__all__
    if name != "tubal"
}
MADE_BY_USERS = (mw.SparseTensor, mw.tubal.Spectrum)


def parameters(name, function):
    """One line a parameter, so that a new keyword only adds a line."""
    listed = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, p in enumerate(listed):
        default = "" if p.default is p.empty else f"={p.default!r}"
        if p.kind is p.VAR_KEYWORD:
            yield from (f"{name}(*: {keyword})" for keyword in Options.__annotations__)
        else:
            yield f"{name}({'*' if p.kind is p.KEYWORD_ONLY else place}: {p.name}{default})"


def members(cls):
    declared = [name for base in cls.__mro__ for name in inspect.get_annotations(base)]
    names = {*dir(cls), *declared} - set(dir(Warning))
    return [name for name in sorted(names) if not name.startswith("_")]


def python_lines():
    for name, thing in PUBLIC.items():
        yield name
        if inspect.isfunction(thing) or thing in MADE_BY_USERS:
            yield from parameters(name, thing)
        for member in members(thing) if inspect.isclass(thing) else []:
            yield f"{name}.{member}"
            if inspect.isfunction(method := getattr(thing, member, None)):
                yield from parameters(f"{name}.{member}", method)


def command_lines(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from command_lines(command)
        elif action.dest != "help":
            default = (
                "" if action.default in (None, False, argparse.SUPPRESS) else f"={action.default}"
            )
            flag = f"{parser.prog} {' '.join(action.option_strings) or action.metavar}"
            yield flag + default
            yield from (f"{flag} {choice}" for choice in action.choices or [])


def test_the_public_names_signatures_and_flags_are_the_listed_ones():
    listed = set(Path(__file__).with_name("surface.txt").read_text().splitlines())
    found = {*python_lines(), *command_lines(build_parser())}
    assert not listed - found, "programs that use these would break"
    assert not found - listed, "make these private, or add them to surface.txt"


def test_nothing_else_looks_public():
    for module in (mw, mw.tubal):
        names = {name for name in vars(module) if not name.startswith("_")}
        assert names - {"sklearn", "torch"} == set(module.__all__)


@pytest.mark.parametrize("name", PUBLIC)
def test_each_public_name_is_documented_and_its_examples_hold(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    thing = PUBLIC[name]
    methods = [getattr(thing, m, None) for m in members(thing)] if inspect.isclass(thing) else []
    for documented in [thing, *filter(inspect.isfunction, methods)]:
        assert inspect.getdoc(documented), documented
    if inspect.isfunction(thing):
        assert re.search("^>>> ", inspect.getdoc(thing), re.M), "it has no example"
    runner = doctest.DocTestRunner()
    for examples in doctest.DocTestFinder().find(thing):
        runner.run(examples)
    assert runner.failures == 0

"""The flags that say how an input is written."""

import csv
import io
from argparse import ArgumentParser, ArgumentTypeError

NAMED_SEPARATORS = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _separator(text: str) -> str:
    sep = NAMED_SEPARATORS.get(text.lower(), text)
    if len(sep) != 1 or not sep.isascii() or sep in '"\r\n\0':
        raise ArgumentTypeError(f"{text!r} is not one ASCII character, 'tab' or 'space'")
    return sep


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise ArgumentTypeError(f"{name!r} is not an encoding, such as cp1252 or utf-16") from None
    return name


def _names(listed: str) -> list[str]:
    names = [name.strip() for name in next(csv.reader(listed.splitlines()), [])]
    if not any(names):
        raise ArgumentTypeError("name every column in order, such as user,host,time")
    return names


def add_reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("how the input is written").add_argument
    kinds = ["csv", "jsonl", "parquet", "xlsx"]
    add("--format", choices=kinds, help="a table's (default: from its name, or else csv)")
    add("--sep", type=_separator, metavar="C", help="between cells (default: , ; tab or |)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    add("--encoding", type=_encoding, metavar="NAME", help="such as cp1252 (default: utf-8)")
    add("--columns", type=_names, metavar="A,B,C", help="their names, if there is no header")
    add("--wide", metavar="MODE", help="the other columns are this mode's labels, and hold values")
    add("--file-mode", metavar="MODE", help="each file is one label of this mode")
    add("--sheet", metavar="NAME", help="a workbook's sheet, by its name or number")
    add("--time-format", metavar="F", help="such as %%d/%%m/%%Y, or s or ms since 1970")
    add("--timezone", metavar="ZONE", help="the clock that bins follow, such as Europe/Paris")
    add(
        "--index-base",
        type=int,
        choices=[0, 1],
        help="a .tns file's first index (default: 1, unless a 0 appears)",
    )
    add(
        "--variable",
        metavar="NAME",
        help="the array to use, if a file holds several: x, s.data, a/b",
    )
    add("--no-mmap", action="store_true", help="read a .bitif file into memory")

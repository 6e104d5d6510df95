"""The strptime format that one cell is written in. Parsing is left to time_parsing.py."""

import re
from typing import NamedTuple

from .._common.zones import offset_seconds

MONTHS = "january february march april may june july august september october november december"
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
WORDS = {
    spelling: directive
    for names, short, whole in ((MONTHS, "%b", "%B"), (WEEKDAYS, "%a", "%A"))
    for name in names.split()
    for spelling, directive in ((name, whole), (name[:3], short))
} | {"sept": "%bt", "tues": "%as", "thurs": "%ars"}
FILLERS = {*" \t\xa0\u202f,;./-\0", "t", "at", "of", "st", "nd", "rd", "th"}
SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y", "%e": "%d"}
YEAR_DIRECTIVES = "YyGxcFD"
QUARTER = re.compile(r"%Y-?Q([1-4])")
CLOCK = re.compile(
    r"""(?P<digits> (?<![\d:]) \d\d? (?: (?::\d\d?){1,2} | h\d\d | (?=\s?[AP]\.?M) )
                  | (?: (?<=\d{8}[T ]) | (?<=\d{4}-\d\d-\d\d[T ]) ) (?:\d\d){1,3} (?![\d:])
                  | (?<=^(?:19|20)\d{6}) (?:\d\d){2,3} $ )
        (?P<fraction> [.,] (?=\d) )? (?(fraction) \d+ )
        (?P<half> \s?[AP](?:M|\.M\.) )?
        (?P<zone> \ ? (?P<offset> (?:UTC|GMT)? \ ? [+-] \d\d? (?::?\d\d)? | Z | UTC | GMT )
                  (?: \ [A-Z]{3,5} $ | \ \( [\w ]+ \) $ )? )?""",
    re.VERBOSE | re.IGNORECASE,
)


class Spelling(NamedTuple):
    """A zone is literal text in the format, so that parsing gives the clock as written."""

    format: str
    offset: int | None = None


def expanded(time_format: str) -> str:
    return re.sub("%.", lambda found: SHORTHANDS.get(found[0], found[0]), time_format)


def directives(time_format: str) -> str:
    return "".join(re.findall("%(.)", time_format)).replace("%", "")


def has_day_first(time_format: str) -> bool | None:
    """None if the format does not show which way its writer would mean 01/02/2024."""
    return {"dm": True, "md": False}.get(re.sub("[^dmyY]", "", directives(time_format))[:2])


def _date_fields(widths: list[int], has_month_name: bool, day_first: bool) -> list[str]:
    """A directive for each number in a date, or none if they make no date."""
    shape = "".join({1: "n", 2: "n", 4: "Y", 8: "8"}.get(width, "?") for width in widths)
    if has_month_name:
        fields = {"Y": "%Y", "nY": "%d %Y", "Yn": "%Y %d", "nn": "%d %y"}
    else:
        order = "%d %m" if day_first else "%m %d"
        fields = {"8": "%Y%m%d", "Yn": "%Y %m", "nY": "%m %Y", "Ynn": "%Y %m %d"}
        fields |= {"nnY": f"{order} %Y", "nnn": f"{order} %y"}
    return fields.get(shape, "").split()


def _date_format(text: str, day_first: bool) -> str | None:
    tokens = re.findall(r"[0-9]+|[a-zA-Z]+|.", text, re.DOTALL)
    known = [WORDS.get(token.lower(), token) for token in tokens]
    has_month_name = any(token[:2] in ("%b", "%B") for token in known)
    widths = [len(token) for token in tokens if token.isdigit()]
    fields = _date_fields(widths, has_month_name, day_first)
    if not fields or not all(t.isdigit() or t.lower() in {*FILLERS, *WORDS} for t in tokens):
        return None
    found = "".join(fields.pop(0) if token.isdigit() else token for token in known)
    return None if "%m.%d.%" in found else found  # Dates with full stops have their day first.


def _clock_format(clock: re.Match[str]) -> str:
    fields = ["%I" if clock["half"] else "%H", "%M", "%S"]
    digits = re.sub(r"\d\d?", lambda _: fields.pop(0), clock["digits"])
    fraction = f"{clock['fraction']}%f" if clock["fraction"] and not fields else ""
    half = re.sub(r"\S+", "%p", clock["half"] or "")
    return digits + fraction + half + (clock["zone"] or "")


def found_spelling(cell: str, day_first: bool) -> Spelling | None:
    """None unless the cell has a date with its year, and perhaps a clock."""
    if QUARTER.fullmatch(quarterly := re.sub(r"^\d{4}", "%Y", cell)):
        return Spelling(quarterly)
    clock = CLOCK.search(cell)
    date = _date_format(cell if clock is None else CLOCK.sub("\0", cell, 1), day_first)
    if date is None or clock is None:
        return None if date is None else Spelling(date)
    offset = offset_seconds(clock["offset"]) if clock["offset"] else None
    if clock["offset"] and offset is None:
        return None
    return Spelling(date.replace("\0", _clock_format(clock)), offset)


def named_spelling(cell: str, time_format: str) -> Spelling | None:
    """The user's format, with this cell's zone in place of %Z and %z."""
    offset = None
    for directive, zone in (("%Z", "UTC|GMT|Z"), ("%z", r"Z|[+-]\d\d(?::?\d\d)?")):
        if directive in time_format:
            zones = re.findall(zone, cell)
            if not zones or (offset := offset_seconds(zones[-1])) is None:
                return None
            time_format = time_format.replace(directive, zones[-1])
    return Spelling(time_format, offset)

"""What one key's text spells. A column is numbers or times only if every key spells one."""

import re
import unicodedata
from functools import cache

from .time_formats import found_spelling

PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,19}")
# As a column of integers is saved once it has a gap. 1.000 may be a thousand.
WHOLE_NUMBER = re.compile(r"(-?[0-9]+)[.,](?!000$)0+")
# Versions and part numbers look like these too. Months and quarters sort rightly as text.
CODE = re.compile(r"[\d.Q-]{0,7}|\d\d-\d\d-\d\d")
# Times are kept to the microsecond, which would run such keys together.
NANOSECONDS = re.compile(r":\d\d[.,]\d{6}0*[1-9]")
# What a spreadsheet would run, after any apostrophes. Exports put one more in front.
FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"
GUARDED = re.compile(f"^'({FORMULA})")


@cache
def _number_pattern(mark: str) -> re.Pattern[str]:
    """007 and +4420 are names. So is an address, which is why thousands stop at two marks."""
    thousands = rf"[{',' if mark == '.' else '.'} '\xa0\u202f]"
    whole = rf"(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:{thousands}[0-9]{{3}}){{1,2}})"
    digits = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    return re.compile(rf"(?:[-\u2212]|\+(?=.*[{mark}eE]))?{digits}(?:[eE][+-]?[0-9]{{1,3}})?")


def as_number(text: str, marks: str = ".,") -> int | float | None:
    """By the first of these decimal marks that fits."""
    if PLAIN_INTEGER.fullmatch(text):
        return int(text)
    for mark in marks if len(text) < 40 else "":
        if _number_pattern(mark).fullmatch(text):
            plain = re.sub(rf"[^0-9{mark}eE+-]", "", text.replace("\u2212", "-")).replace(mark, ".")
            whole = re.fullmatch(r"(-?[0-9]+)(?:\.0*)?", plain)
            return int(whole[1]) if whole else float(plain)
    return None


def may_be_time(text: str) -> bool:
    if len(text) > 80 or CODE.fullmatch(text):
        return False
    return any(found_spelling(text, day_first) for day_first in (True, False))


def unpadded(text: str) -> str:
    """A binary key may begin or end with the byte of a blank."""
    tight = text.strip()
    return tight if tight is text or tight.isprintable() else text


def unguarded(text: str) -> str:
    return GUARDED.sub(r"\1", text)


def usual_spelling(label: str) -> str:
    """Systems differ in how they save an accent and a whole number."""
    if whole := WHOLE_NUMBER.fullmatch(label := unpadded(unguarded(label))):
        return whole[1]
    return unicodedata.normalize("NFC", label)

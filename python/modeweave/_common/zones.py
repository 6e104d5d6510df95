"""Time zones' names as they are stored: "UTC", "UTC+01:00" or a place such as "Europe/Paris"."""

import re
from datetime import tzinfo

OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(\d\d?)(?::?(\d\d))?|Z|UTC|GMT", re.IGNORECASE)


def offset_seconds(text: str) -> int | None:
    """East of Greenwich, for spellings such as Z, +0200 and GMT+2. None for any other text."""
    parts = OFFSET.fullmatch(text.strip())
    if parts is None or (hours := int(parts[2] or 0)) > 23 or (minutes := int(parts[3] or 0)) > 59:
        return None
    return (hours * 60 + minutes) * (-60 if parts[1] == "-" else 60)


def offset_name(seconds: int) -> str:
    hours, minutes = divmod(abs(seconds) // 60, 60)
    return f"UTC{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}" if seconds else "UTC"


def portable_name(printed: str) -> str:
    """From what a zone of dateutil or pytz prints, which is what version 1 of the labels holds."""
    if fixed := re.fullmatch(r"(tzoffset|pytz\.FixedOffset)\((?:.*, )?(-?\d+)\)", printed):
        return offset_name(int(fixed[2]) * (1 if fixed[1] == "tzoffset" else 60))
    if place := re.fullmatch(r"(?:tzfile\('|dateutil/)(?:.*zoneinfo[^/]*/)?(.*?)(?:'\))?", printed):
        return place[1]
    return "UTC" if printed == "tzutc()" else printed


def zone_name(zone: tzinfo) -> str:
    # A fixed offset may carry any name, such as CET, which would load as a zone with summer time.
    fixed = zone.utcoffset(None)
    return portable_name(str(zone)) if fixed is None else offset_name(int(fixed.total_seconds()))

"""Things that a user should know about their input, which do not stop the work."""

import inspect
import re
import warnings
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# Control characters, and those that turn the direction of the text after them.
STEERING = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


class InputNote(UserWarning):
    """The command line prints these as notes."""


class FitWarning(InputNote):
    """The model may not be the one that was wanted."""


def notify(message: str, kind: type[InputNote] = InputNote) -> None:
    """Warns from the line of the user's own code that made the call."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and Path(frame.f_code.co_filename).is_relative_to(PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, kind, stacklevel=level)


def shortened(text: str, most: int = 60) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def inert(text: str) -> str:
    """For a page or a picture. Spaces and joiners stay, since some scripts need them."""
    return STEERING.sub(lambda found: ascii(found[0])[1:-1], text)

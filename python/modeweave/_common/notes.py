"""Things that a user should know about their input, which do not stop the work."""

import inspect
import warnings
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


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

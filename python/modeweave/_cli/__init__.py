"""The `modeweave` command."""

import atexit
import gc
import json
import os
import sys
from collections.abc import Sequence

from .options import build_parser
from .outputs import is_stdout
from .text import note, printable, printing_notes, say


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        # Searching pandas's modules for garbage, as they load and at exit, would take 0.15 s.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    args = build_parser().parse_args(argv)
    try:
        # A summary must not run into a result that goes down the same pipe.
        stream = sys.stderr if is_stdout(getattr(args, "out", None)) else sys.stdout
        with printing_notes():
            facts, lines = args.run(args)
        say(json.dumps(facts) if args.json else "\n".join(map(printable, lines)), stream)
    except KeyboardInterrupt:
        note("interrupted")
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or exit flushes it again.
        return 141
    except OSError as error:
        note(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return 2
    except (MemoryError, RuntimeError, ValueError) as error:
        note(f"error: {str(error) or 'out of memory'}")
        return 2
    return 0

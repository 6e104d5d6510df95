"""The `modeweave` command."""

import json
import os
import sys
from collections.abc import Sequence

from .fits import run_cp
from .launch import place
from .options import build_parser
from .text import note, printable


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    leads = place()[0] == 0
    if not leads and args.run is not run_cp:
        return 0
    try:
        facts, lines = args.run(args)
        if leads:
            print(json.dumps(facts) if args.json else "\n".join(map(printable, lines)), flush=True)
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

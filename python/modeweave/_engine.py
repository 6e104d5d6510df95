"""Loads the engine before any other module does."""

import os

import numpy  # noqa: F401  Its own BLAS must see the user's setting.

# The engine's private OpenBLAS only ever runs on its caller's thread. Left alone, it would start
# a thread for each core as it loads, and reserve 40 MB for each.
_users_setting = os.environ.get("OPENBLAS_NUM_THREADS")
os.environ["OPENBLAS_NUM_THREADS"] = "1"
try:
    from . import _core  # noqa: F401
finally:
    del os.environ["OPENBLAS_NUM_THREADS"]
    if _users_setting is not None:
        os.environ["OPENBLAS_NUM_THREADS"] = _users_setting

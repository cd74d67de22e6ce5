"""How much to do at once."""

import os

_MOST = 8  # more workers than one decoder can feed


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST)

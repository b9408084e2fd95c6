"""Finding the processes that a test started, by a mark in the environment that they inherited."""

import time
from contextlib import suppress
from pathlib import Path


def marked(mark):
    """The live processes that inherited `mark` in their environment."""
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if mark.encode() in environment.read_bytes():
                found.append(int(environment.parent.name))
    return found


def eventually(condition, timeout_s=20):
    deadline_s = time.monotonic() + timeout_s
    while not condition() and time.monotonic() < deadline_s:
        time.sleep(0.02)
    return condition()

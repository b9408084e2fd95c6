"""Gives a real-time lab the machine to itself, among all the sweeps and Dask workers on it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bierlab.backends.lab.spec import BACKENDS as IN_MININET

LOCKS = Path("/tmp/bierlab-cores")
"""Not under TMPDIR, which batch systems set apart for each job on one machine."""


@contextmanager
def claimed(backend: str) -> Iterator[None]:
    """Points in virtual time share the cores. Those that come later queue behind a lab."""
    with ExitStack() as stack:
        with _locked(LOCKS.with_suffix(".queue"), fcntl.LOCK_EX):
            mode = fcntl.LOCK_EX if backend in IN_MININET else fcntl.LOCK_SH
            stack.enter_context(_locked(LOCKS.with_suffix(".lock"), mode))
        yield


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    """An empty folder, since other users may open it, as they may not a file in /tmp."""
    with suppress(FileExistsError):
        folder.mkdir()
        folder.chmod(0o755)  # whatever the umask
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)

"""Gives a real-time lab the machine to itself, among all the sweeps and Dask workers on it."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bierlab.backends.lab.spec import BACKENDS as IN_MININET
from bierlab.locks import locked

LOCKS = Path("/tmp/bierlab-cores")
"""Not under TMPDIR, which batch systems set apart for each job on one machine."""


@contextmanager
def claimed(backend: str) -> Iterator[None]:
    """Points in virtual time share the cores. Those that come later queue behind a lab."""
    if sys.platform != "linux":  # where no lab runs
        yield
        return
    with ExitStack() as stack:
        with locked(_made(LOCKS.with_suffix(".queue"))):
            cores = _made(LOCKS.with_suffix(".lock"))
            stack.enter_context(locked(cores, shared=backend not in IN_MININET))
        yield


def _made(folder: Path) -> Path:
    """An empty folder, since other users may open it, as they may not a file in /tmp."""
    with suppress(FileExistsError):
        folder.mkdir()
        folder.chmod(0o755)  # whatever the umask
    return folder

"""Runs a command inside a lab, and passes on its streams, signals and exit status.

As a program: python -m bierlab.backends.lab.caller.enter LAB NODE FOLDER COMMAND...
"""

import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from bierlab.backends.lab import needs
from bierlab.backends.lab.rpc.interfaces import Stubs
from bierlab.backends.lab.system import linux

LAB_VARIABLE, HOST_VARIABLE = "BIERLAB_LAB", "BIERLAB_HOST"
"""They tell the command where it runs."""
_PASSED_ON = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
}
_SI_KERNEL = 0x80
_NOT_RUNNABLE, _NOT_FOUND, _KILLED = 126, 127, 128
"""Exit statuses as shells give them."""


def enter(lab: str, node: str, folder: Path, command: Sequence[str]) -> int:
    """Returns the exit status. The caller must have one thread, and stays in the namespaces."""
    namespaces = Stubs(lab).emulation.namespaces(node)
    os.environ.update({LAB_VARIABLE: lab, HOST_VARIABLE: node})
    foreign = [
        descriptor
        for kind, descriptor in zip(namespaces.value, namespaces.descriptors, strict=True)
        if os.fstat(descriptor).st_ino != Path(f"/proc/self/ns/{kind}").stat().st_ino
    ]
    for descriptor in foreign:
        linux.setns(descriptor)
    awaited = {*_PASSED_ON, signal.SIGCHLD}
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    child = os.fork()  # Only a new process can be in the lab's PID namespace, and end with it.
    if child == 0:
        _become(command, folder)
    while True:
        received = signal.sigwaitinfo(awaited)
        if received.si_signo != signal.SIGCHLD:
            if received.si_code != _SI_KERNEL:  # The terminal's signals reach the child anyway.
                os.kill(child, received.si_signo)
        elif (waited := os.waitpid(child, os.WNOHANG))[0]:
            status = os.waitstatus_to_exitcode(waited[1])
            return status if status >= 0 else _KILLED - status


def _become(command: Sequence[str], folder: Path) -> NoReturn:
    linux.die_with_parent()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    try:
        os.chdir(folder)
        os.execvpe(command[0], list(command), {**os.environ, "PATH": needs.search_path()})
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        print(
            f"bierlab: cannot run {command[0]!r} in {folder}: {reason}", file=sys.stderr, flush=True
        )
        os._exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE)


if __name__ == "__main__":
    from bierlab.errors import BierlabError

    try:
        sys.exit(enter(sys.argv[1], sys.argv[2], Path(sys.argv[3]), sys.argv[4:]))
    except BierlabError as failure:
        print(f"bierlab: {failure}", file=sys.stderr)
        sys.exit(failure.exit_status)

"""The lab's first process. It outlives the supervisor by a moment, and the lab lives no longer.

It does nothing that can block, so a lab ends with its caller whatever the supervisor is doing.
"""

import os
import signal
import socket

from bierlab.backends.lab.rpc import channel
from bierlab.backends.lab.spec import Spec
from bierlab.backends.lab.system import linux


def main() -> None:
    starter = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    spec, (listener_fd, caller) = channel.receive(starter)
    assert isinstance(spec, Spec)
    listener = socket.socket(fileno=listener_fd)
    listener.listen(socket.SOMAXCONN)  # Clients learn this process's id, to wait for its end.
    supervisor = os.fork()
    if supervisor == 0:
        linux.die_with_parent()
        from bierlab.backends.lab.supervisor.server import serve

        serve(spec, starter, listener)
        os._exit(0)
    starter.close()
    watched = [linux.pidfd(supervisor)]
    if spec.name.startswith(channel.PRIVATE_PREFIX):
        watched.append(caller)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps orphans for us.
    linux.readable(watched)
    os._exit(0)


if __name__ == "__main__":
    main()

"""The supervisor's one loop: answers clients, and restarts what has died."""

import os
import socket
from contextlib import suppress

from bierlab.backends.lab import channel, deaths, linux
from bierlab.backends.lab.spec import REMOTE, Spec
from bierlab.backends.lab.supervisor import Supervisor
from bierlab.errors import BierlabError

_CLIENT_TIMEOUT_S = 5


def serve(spec: Spec, starter: socket.socket, listener: socket.socket) -> None:
    """Build the lab, tell `starter` how that went, and serve until the lab is killed."""
    listeners = {listener.fileno(): listener}
    supervisor = channel.outcome_of(_build, spec, listeners)
    failed = isinstance(supervisor, BierlabError)
    with starter:
        channel.send(starter, supervisor if failed else None)
    if failed:
        return
    while True:
        ready = linux.readable([*listeners, *supervisor.sentinels()])
        supervisor.revive()
        for descriptor in listeners.keys() & ready:
            connection, _ = listeners[descriptor].accept()
            with connection, suppress(OSError, EOFError):  # The client gave up.
                _answer(supervisor, connection)


def _build(spec: Spec, listeners: dict[int, socket.socket]) -> Supervisor:
    """Adds a listener for each namespace of the lab."""
    supervisor = Supervisor(spec)
    if spec.backend != REMOTE:
        network = supervisor.emulation.network
        with deaths.blaming(network.shells):
            inside = [_listen_in(pid, spec) for pid in (os.getpid(), *network.host_pids.values())]
        listeners.update({listener.fileno(): listener for listener in inside})
    return supervisor


def _listen_in(pid: int, spec: Spec) -> socket.socket:
    """An abstract socket is seen from one network namespace. These serve commands in the lab."""
    with linux.in_network_of(pid):
        listener = socket.socket(socket.AF_UNIX)
    listener.bind(channel.address(spec.name))
    listener.listen(socket.SOMAXCONN)
    return listener


def _answer(supervisor: Supervisor, connection: socket.socket) -> None:
    if channel.peer(connection).uid != os.geteuid():
        return
    connection.settimeout(_CLIENT_TIMEOUT_S)
    (method, arguments), _ = channel.receive(connection)
    outcome = channel.outcome_of(lambda: getattr(supervisor, method)(*arguments))
    if not isinstance(outcome, channel.Handover):
        channel.send(connection, outcome)
        return
    try:
        channel.send(connection, outcome.value, outcome.descriptors)
    finally:
        for descriptor in outcome.descriptors:
            os.close(descriptor)

"""The supervisor's one loop: answers clients, and restarts what has died."""

import os
import socket
from contextlib import suppress

from bierlab.backends.lab.rpc import channel
from bierlab.backends.lab.rpc.calls import Call, outcome_of
from bierlab.backends.lab.spec import Spec
from bierlab.backends.lab.supervisor.supervisor import Supervisor
from bierlab.backends.lab.system import deaths, linux
from bierlab.errors import BierlabError

_CLIENT_TIMEOUT_S = 5


def serve(spec: Spec, starter: socket.socket, listener: socket.socket) -> None:
    """Build the lab, tell `starter` how that went, and serve until the lab is killed."""
    listeners = {listener.fileno(): listener}
    supervisor = outcome_of(_build, spec, listeners)
    with starter:
        channel.send(starter, supervisor if isinstance(supervisor, BierlabError) else None)
    if isinstance(supervisor, BierlabError):
        return
    while True:
        ready = linux.readable([*listeners, *supervisor.sentinels()])
        supervisor.repair()
        for descriptor in listeners.keys() & ready:
            connection, _ = listeners[descriptor].accept()
            with connection, suppress(OSError, EOFError):  # The client gave up.
                _answer(supervisor, connection)


def _build(spec: Spec, listeners: dict[int, socket.socket]) -> Supervisor:
    """Adds a listener for each namespace of the lab."""
    supervisor = Supervisor(spec)
    if emulation := supervisor.state.emulation:
        network = emulation.network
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
    call, _ = channel.receive(connection)
    if isinstance(call, Call):
        channel.reply(connection, outcome_of(supervisor.answer, call))

"""A child process that makes one object, and calls its methods on request."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Generic, Protocol, TypeVar

from bierlab.backends.lab.rpc.calls import Call, outcome_of, result_of, stub
from bierlab.backends.lab.system import deaths, linux
from bierlab.backends.lab.system.child import Child
from bierlab.errors import BierlabError, RunFailed

Api = TypeVar("Api")


class Server(Protocol):
    def until_asked(self, requests: Connection) -> None:
        """Do what there is to do between requests, and return when one is waiting."""


class ServerProcess(Child, Generic[Api]):
    def __init__(
        self,
        name: str,
        interface: Callable[[], Api],
        make: Callable[[], Server],
        keep: Sequence[int] = (),
    ) -> None:
        """Returns at once. Call `wait_until_ready` before using `api`."""
        self._name, self._interface = name, interface
        self.api = stub(interface, self._call)
        self._connection, theirs = Pipe()
        with theirs:
            super().__init__(lambda: _serve(theirs, make), [theirs.fileno(), *keep])

    def wait_until_ready(self) -> None:
        """Raises what `make` raised."""
        self._result()

    def api_needing(self, needed: Mapping[str, deaths.Process]) -> Api:
        """Its calls fail as soon as one of these dies, and then leave the reply unread."""
        return stub(self._interface, partial(self._call_needing, needed))

    def end(self) -> str:
        self._connection.close()
        return super().end()

    def _call(self, call: Call) -> object:
        self._send(call)
        return self._result()

    def _call_needing(self, needed: Mapping[str, deaths.Process], call: Call) -> object:
        self._send(call)
        linux.readable([self._connection.fileno(), *(each.sentinel for each in needed.values())])
        deaths.check_alive(needed)
        with deaths.blaming(needed):
            return self._result()

    def _send(self, call: Call) -> None:
        with suppress(ConnectionError):  # `_result` reports it.
            self._connection.send(call)

    def _result(self) -> object:
        try:
            outcome: object = self._connection.recv()
        except (EOFError, ConnectionError):
            raise RunFailed(f"the {self._name} died ({self.ending()})") from None
        return result_of(outcome)


def _serve(requests: Connection, make: Callable[[], Server]) -> None:
    server = outcome_of(make)
    if isinstance(server, BierlabError):
        requests.send(server)
        return
    requests.send(None)
    while True:
        server.until_asked(requests)
        call: Call = requests.recv()
        requests.send(outcome_of(call.on, server))

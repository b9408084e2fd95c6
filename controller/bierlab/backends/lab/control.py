"""The controller's process: the Controller, its connections, and the probes' frames."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from bierlab.backends.lab import probe_frames
from bierlab.control.controller import Controller
from bierlab.control.p4runtime import P4RuntimeDevice
from bierlab.control.wanted import check_fits
from bierlab.errors import RunFailed
from bierlab.program import P4Program
from bierlab.topology.graph import Link, Remote, Topology

_POLL_EVERY_S = 1
_CONNECTIONS_AT_ONCE = 32


class Control:
    """Each public method is a request. Those that it lacks are the Controller's own."""

    def __init__(self) -> None:
        self._elsewhere: list[str] = []
        self._lost: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["_controller"], name)

    def check(self, topology: Topology) -> None:
        check_fits(topology)

    def start(
        self,
        topology: Topology,
        remotes: Mapping[str, Remote],
        program: P4Program,
        down: Iterable[Link],
    ) -> None:
        self._program = program
        with ThreadPoolExecutor(_CONNECTIONS_AT_ONCE) as pool:
            devices = pool.map(lambda remote: P4RuntimeDevice(remote, program), remotes.values())
            self._devices = dict(zip(remotes, devices, strict=True))
        self._controller = Controller(topology, self._devices, down=down)
        self._controller.reconcile()
        self._elsewhere = [switch.name for switch in topology.switches if switch.remote]

    def refill(self, switch: str) -> None:
        """Connect again to a switch that has restarted, and fill it."""
        old = self._devices[switch]
        self._devices[switch] = P4RuntimeDevice(old.remote, self._program, timeout_s=0.2)
        old.close()
        self._controller.set_device(switch, self._devices[switch])

    def until_asked(self, requests: Connection) -> None:
        """No one tells us when a switch that runs elsewhere restarts, so ask each in turn."""
        while self._elsewhere and not requests.poll(_POLL_EVERY_S):
            self._lost.update(s for s in self._elsewhere if not self._devices[s].is_current())
            for switch in sorted(self._lost):
                with suppress(RunFailed):
                    self.refill(switch)
                    self._lost.remove(switch)

    def lost(self) -> list[str]:
        return sorted(self._lost)

    def fail(self, links: list[Link], backups: bool) -> None:
        if backups:
            for link in links:
                self._controller.fail_over(link)
        else:
            self._controller.down |= set(links)

    def mend(self, links: list[Link]) -> None:
        self._controller.down -= set(links)

    def reconverge(self) -> list[str]:
        self._controller.reconverge()
        return self._controller.unreachable()

    def probing(self, function: str, *arguments: Any) -> Any:
        """Probes are built and read here, as Scapy takes a client a second to import."""
        work: Callable[..., Any] = getattr(probe_frames, function)
        return work(self._controller, *arguments)

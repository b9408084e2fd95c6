"""The controller's process: the Controller, its connections, and the probes' frames."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from bierlab.backends.lab import probe_frames
from bierlab.backends.lab.accounting import with_accounting
from bierlab.backends.lab.losses import Losses, cells_for
from bierlab.backends.lab.spec import LOST_ON_LINK
from bierlab.control.controller import Controller
from bierlab.control.describe import SwitchTables
from bierlab.control.device import Device
from bierlab.control.p4runtime import P4RuntimeDevice
from bierlab.control.wanted import check_fits
from bierlab.errors import RunFailed
from bierlab.program import P4Program
from bierlab.switch.entries import Entry, Update
from bierlab.topology.graph import Link, Remote, Topology

_POLL_EVERY_S = 1
_CONNECTIONS_AT_ONCE = 32


class _Absent:
    """Stands in for a switch that does not answer, so that changes still reach the others."""

    def __init__(self, switch: str) -> None:
        self._switch = switch

    def write(self, updates: Iterable[Update]) -> None:
        pass

    def read(self) -> list[Entry]:
        return []

    def counter(self, name: str) -> dict[int, tuple[int, int]]:
        raise RunFailed(f"switch {self._switch} does not answer; see `bierlab status`")


class Control:
    """Each public method is a request. Those that it lacks are the Controller's own."""

    def __init__(self) -> None:
        self._elsewhere = False
        self._poll_at_s = 0.0
        self._losses: Losses | None = None
        self._connected: dict[str, P4RuntimeDevice] = {}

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
        first: bool,
        accounted: bool,
    ) -> None:
        """Fill the switches. At a lab's `first` start, all of them must answer.

        If `accounted`, the switches or their links may lose frames that nothing else counts.
        """
        if accounted:
            program = with_accounting(program, cells := cells_for(topology))
            self._losses = Losses(cells, self._connected)
        self._remotes, self._program = remotes, program
        self._elsewhere = any(switch.remote for switch in topology.switches)
        with ThreadPoolExecutor(_CONNECTIONS_AT_ONCE) as pool:
            list(pool.map(self._connect if first else self._try_to_connect, remotes))
        self._controller = Controller(topology, self._devices(), down=down)
        self._controller.reconcile()
        self._watch_links(remotes)

    def refill(self, switch: str) -> None:
        """Connect again to a switch that has restarted, and fill it."""
        self._disconnect(switch)
        try:
            self._connect(switch)
        finally:
            self.change("set_device", switch, self._devices()[switch])

    def until_asked(self, requests: Connection) -> None:
        """No one tells us when a switch that runs elsewhere restarts, so ask each in turn."""
        while self._elsewhere and not requests.poll(max(0, self._poll_at_s - time.monotonic())):
            before = dict(self._connected)
            self._drop_the_lost()
            for switch in self.lost():
                self._try_to_connect(switch)
            if self._connected != before:
                with suppress(RunFailed):  # The next round, or the next change, tries again.
                    self._recover()
                self._watch_links(
                    [s for s in self._remotes if self._connected.get(s) != before.get(s)]
                )
            self._poll_at_s = time.monotonic() + _POLL_EVERY_S

    def lost(self) -> list[str]:
        return [switch for switch in self._remotes if switch not in self._connected]

    def _watch_links(self, switches: Iterable[str]) -> None:
        """A lab's own links count what they lose."""
        if self._losses and self._elsewhere:
            ends, arcs = set(switches), self._controller.topology.arcs
            self._losses.watch(arc for arc in arcs if ends & {arc.src.node, arc.dst.node})

    def tables(self, switch: str) -> SwitchTables:
        tables = self._controller.tables(switch)
        if losses := self._losses:
            lost = {f"{LOST_ON_LINK}{peer}": n for peer, n in losses.on_links(switch).items()}
            tables["drops"] |= +Counter(queue_full=losses.in_queues(switch), **lost)
        return tables

    def queue_drops(self, known: Mapping[str, int]) -> dict[str, int]:
        """For each switch that answers, what its egress queues have dropped since it started."""
        found: dict[str, int] = {}

        def read(switch: str) -> None:
            with suppress(RunFailed):
                if self._losses:
                    found[switch] = self._losses.in_queues(switch, known.get(switch, 0))

        with ThreadPoolExecutor(_CONNECTIONS_AT_ONCE) as pool:
            list(pool.map(read, list(self._connected)))
        return found

    def all_drops(self) -> dict[str, dict[str, int]]:
        found = {}
        for switch in self._connected:
            with suppress(RunFailed):
                found[switch] = self._controller.drops(switch)
        return found

    def change(self, method: str, *arguments: Any) -> None:
        """Have the Controller make a change, even if a switch has gone or was edited by hand."""
        try:
            getattr(self._controller, method)(*arguments)
        except RunFailed:
            self._recover()

    def fail(self, links: list[Link], backups: bool) -> None:
        self._controller.down |= set(links)
        for link in links if backups else ():
            self.change("fail_over", link)

    def mend(self, links: list[Link]) -> None:
        self._controller.down -= set(links)

    def reconverge(self) -> list[str]:
        self.change("reconverge")
        return self._controller.unreachable()

    def probing(self, function: str, *arguments: Any) -> Any:
        """Probes are built and read here, as Scapy takes a client a second to import."""
        work: Callable[..., Any] = getattr(probe_frames, function)
        return work(self._controller, *arguments)

    def _recover(self) -> None:
        """Go on with the switches that answer, and trust no record of what they hold."""
        self._drop_the_lost()
        topology, down = self._controller.topology, self._controller.down
        self._controller = Controller(topology, self._devices(), down=down)
        self._controller.reconcile()

    def _devices(self) -> dict[str, Device]:
        return {name: self._connected.get(name) or _Absent(name) for name in self._remotes}

    def _connect(self, switch: str, **patience: float) -> None:
        self._connected[switch] = P4RuntimeDevice(self._remotes[switch], self._program, **patience)

    def _try_to_connect(self, switch: str) -> None:
        with suppress(RunFailed):
            self._connect(switch, timeout_s=0)

    def _disconnect(self, switch: str) -> None:
        """While the old channel is open, gRPC makes a new one share its back-off."""
        if device := self._connected.pop(switch, None):
            device.close()

    def _drop_the_lost(self) -> None:
        for switch, device in list(self._connected.items()):
            if not device.is_current():
                self._disconnect(switch)

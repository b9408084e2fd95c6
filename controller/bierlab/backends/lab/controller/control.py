"""The controller's process: the Controller, its connections, and the probes' frames."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from bierlab.backends.lab.controller import probe_frames
from bierlab.backends.lab.controller.accounting import with_accounting
from bierlab.backends.lab.controller.losses import Losses, cells_for
from bierlab.backends.lab.rpc.interfaces import ControllerAdminApi
from bierlab.backends.lab.spec import LOST_ON_LINK, REMOTE, Bits, Probe, Spec
from bierlab.control.controller import Controller
from bierlab.control.describe import SwitchTables
from bierlab.control.device import Device
from bierlab.control.p4runtime import P4RuntimeDevice
from bierlab.control.wanted import check_fits
from bierlab.errors import RunFailed
from bierlab.routing.trees import RunTables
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


class Control(ControllerAdminApi):
    def __init__(self) -> None:
        self._elsewhere = False
        self._poll_at_s = 0.0
        self._losses: Losses | None = None
        self._connected: dict[str, P4RuntimeDevice] = {}

    def check(self, topology: Topology) -> None:
        check_fits(topology)

    def start(
        self,
        spec: Spec,
        remotes: Mapping[str, Remote],
        down: set[Link],
        for_runs: RunTables,
        first: bool,
    ) -> None:
        self._remotes, self._program = remotes, spec.program
        self._elsewhere = spec.backend == REMOTE
        if spec.backend != "builtin":  # It has no egress queue, and its links count their losses.
            cells = cells_for(spec.topology)
            self._program = with_accounting(spec.program, cells)
            self._losses = Losses(cells, self._connected)
        with ThreadPoolExecutor(_CONNECTIONS_AT_ONCE) as pool:
            list(pool.map(self._connect if first else self._try_to_connect, remotes))
        self._controller = Controller(spec.topology, self._devices(), down=down, for_runs=for_runs)
        self._controller.reconcile()
        self._watch_links(remotes)

    def refill(self, switch: str) -> None:
        self._disconnect(switch)
        try:
            self._connect(switch)
        finally:
            with self._recovering():
                self._controller.set_device(switch, self._devices()[switch])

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
        found: dict[str, int] = {}

        def read(switch: str) -> None:
            with suppress(RunFailed):
                if self._losses:
                    found[switch] = self._losses.in_queues(switch, known.get(switch, 0))

        with ThreadPoolExecutor(_CONNECTIONS_AT_ONCE) as pool:
            list(pool.map(read, list(self._connected)))
        return found

    def drops(self) -> dict[str, dict[str, int]]:
        found = {}
        for switch in self._connected:
            with suppress(RunFailed):
                found[switch] = self._controller.drops(switch)
        return found

    def prepare(self, topology: Topology) -> None:
        self._controller.prepare(topology)

    def set_topology(self, topology: Topology) -> None:
        self._controller.set_topology(topology)

    def set_run_tables(self, tables: RunTables) -> RunTables:
        with self._recovering():
            self._controller.set_run_tables(tables)
        return self._controller.for_runs

    def set_group(self, address: str, members: Sequence[str]) -> None:
        with self._recovering():
            self._controller.set_group(address, members)

    def remove_group(self, address: str) -> None:
        with self._recovering():
            self._controller.remove_group(address)

    def fail(self, links: Collection[Link], backups: bool) -> None:
        self._controller.down |= set(links)
        for link in links if backups else ():
            with self._recovering():
                self._controller.fail_over(link)

    def mend(self, links: Collection[Link]) -> None:
        self._controller.down -= set(links)

    def reconverge(self) -> list[str]:
        with self._recovering():
            self._controller.reconverge()
        return self.unreachable()

    def unreachable(self) -> list[str]:
        return self._controller.unreachable()

    def probe_frames(self, probe: Probe, payload: bytes) -> tuple[list[str], list[bytes]]:
        return probe_frames.build(self._controller, probe, payload)

    def reply_frames(self, probe: Probe, payloads: dict[str, bytes]) -> dict[str, bytes]:
        return probe_frames.replies(self._controller, probe, payloads)

    def read_bits(self, frames: Sequence[bytes]) -> list[Bits | None]:
        return probe_frames.read(self._controller, frames)

    @contextmanager
    def _recovering(self) -> Iterator[None]:
        """Make the block's change even if a switch has gone, or was edited by hand."""
        try:
            yield
        except RunFailed:
            self._recover()

    def _recover(self) -> None:
        """Go on with the switches that answer, and trust no record of what they hold."""
        self._drop_the_lost()
        topology, down = self._controller.topology, self._controller.down
        for_runs = self._controller.for_runs
        self._controller = Controller(topology, self._devices(), down=down, for_runs=for_runs)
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

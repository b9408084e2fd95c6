"""The controller's process: a built-in app's Controller, and the probes' frames."""

import sys
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection

from bierlab.backends.lab.controller.accounting import COUNTER
from bierlab.backends.lab.controller.connections import AT_ONCE, Connections
from bierlab.backends.lab.controller.losses import Losses, cells_for
from bierlab.backends.lab.controller.rehearsal import rehearse
from bierlab.backends.lab.rpc.interfaces import ControllerAdminApi
from bierlab.backends.lab.spec import LOST_ON_LINK, REMOTE, Bits, Probe, Spec
from bierlab.backends.lab.system import linux
from bierlab.control.apps import contents
from bierlab.control.apps.built_in import BUILT_IN
from bierlab.control.apps.p4switch import P4Switch
from bierlab.control.controller import Controller
from bierlab.control.describe import SwitchTables
from bierlab.control.device import Absent, Device
from bierlab.control.encoding import codec_of
from bierlab.errors import BadInput, RunFailed
from bierlab.routing.trees import RunTables
from bierlab.topology.graph import Link, Remote, Topology

_POLL_EVERY_S = 1
_WIRE = "bierlab.wire.bier"


class Control(Connections, ControllerAdminApi):
    def __init__(self, spec: Spec, first: bool) -> None:
        """`first` is false for the successor of a controller that has ended."""
        if spec.app.built_in:
            BUILT_IN[spec.app.built_in].check_fits(spec.topology)
        # The built-in switch has no egress queue, and its links count their losses.
        counted = spec.app.built_in and spec.backend != "builtin"
        self._cells = cells_for(spec.topology) if counted else None
        super().__init__(spec, self._cells)
        self._first = first
        self._rehearsal = rehearse(spec, self._programs) if first else iter(())
        self._elsewhere = False
        self._poll_at_s = 0.0
        self._losses: Losses | None = None
        self._built_in: Controller | None = None
        """None if every switch runs a user's own program."""

    @property
    def _controller(self) -> Controller:
        if self._built_in is None:
            raise BadInput(
                "that needs BIER, and this lab runs your own program; "
                "use its hosts with `bierlab exec`, and its switches with `bierlab table`"
            )
        return self._built_in

    def start(
        self, spec: Spec, remotes: Mapping[str, Remote], down: set[Link], for_runs: RunTables
    ) -> None:
        self._app, self._elsewhere = spec.app, spec.backend == REMOTE
        self._connect_all(spec, remotes, self._first)
        self._losses = Losses(self._cells, self._connected) if self._cells else None
        self._reconcile(spec.topology, down, for_runs)
        self._watch_links(remotes)

    def _reconcile(self, topology: Topology, down: Iterable[Link], for_runs: RunTables) -> None:
        if self._app.built_in:
            make = BUILT_IN[self._app.built_in].controller
            self._built_in = make(topology, self._devices(), down=down, for_runs=for_runs)
            self._built_in.reconcile()

    def refill(self, switch: str) -> None:
        self._disconnect(switch)
        try:
            self._connect(switch)
        finally:
            if self._built_in:
                with self._recovering():
                    self._built_in.set_device(switch, self._devices()[switch])

    def until_asked(self, requests: Connection) -> None:
        for _ in self._rehearsal:
            if requests.poll():
                break
        self._rehearsal = iter(())
        self._poll_those_elsewhere(requests)

    def _poll_those_elsewhere(self, requests: Connection) -> None:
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

    def _watch_links(self, switches: Iterable[str]) -> None:
        """A lab's own links count what they lose."""
        if self._losses and self._elsewhere:
            ends, arcs = set(switches), self._controller.topology.arcs
            self._losses.watch(arc for arc in arcs if ends & {arc.src.node, arc.dst.node})

    def tables(self, switch: str, names: Sequence[str], everything: bool) -> SwitchTables:
        schema, app = self.schema(switch), self._apps[switch].built_in
        tables = SwitchTables(switch=switch, bift=[], ports=[], groups=[], drops={}, sections=[])
        parts = contents.named_parts(schema, names) or contents.parts(schema)
        if app and not names:
            tables = self._summary(switch)
            usual = [] if everything else contents.parts(codec_of(BUILT_IN[app].program()).schema)
            parts = [part for part in parts if part not in usual and part.name != COUNTER]
        reader = P4Switch(self._device(switch), schema)
        tables["sections"] = [
            contents.section(reader, part, self._lack(switch, part.kind)) for part in parts
        ]
        return tables

    def _summary(self, switch: str) -> SwitchTables:
        self._import_scapy()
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

        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(read, self._managed()))
        return found

    def drops(self) -> dict[str, dict[str, int]]:
        found = {}
        for switch in self._managed():
            with suppress(RunFailed):
                found[switch] = self._controller.drops(switch)
        return found

    def prepare(self, topology: Topology) -> None:
        if self._built_in:
            self._built_in.prepare(topology)

    def set_topology(self, topology: Topology) -> None:
        if self._built_in:
            self._built_in.set_topology(topology)

    def set_run_tables(self, tables: RunTables) -> RunTables:
        with self._recovering():
            self._controller.set_run_tables(tables)
        return self._controller.for_runs

    def remove_trees(self) -> RunTables:
        with self._recovering():
            self._controller.remove_trees()
        return self._controller.for_runs

    def set_group(self, address: str, members: Sequence[str]) -> None:
        with self._recovering():
            self._controller.set_group(address, members)

    def remove_group(self, address: str) -> None:
        with self._recovering():
            self._controller.remove_group(address)

    def fail(self, links: Collection[Link], backups: bool) -> None:
        if self._built_in is None:
            return
        self._controller.down |= set(links)
        for link in links if backups else ():
            with self._recovering():
                self._controller.fail_over(link)

    def mend(self, links: Collection[Link]) -> None:
        if self._built_in:
            self._built_in.down -= set(links)

    def reconverge(self) -> list[str]:
        if self._built_in:
            with self._recovering():
                self._built_in.reconverge()
        return self.unreachable()

    def unreachable(self) -> list[str]:
        return self._built_in.unreachable() if self._built_in else []

    def probe_frames(self, probe: Probe, payload: bytes) -> tuple[list[str], list[bytes]]:
        self._import_scapy()
        from bierlab.backends.lab.controller import probe_frames

        if self._built_in is None:
            return probe_frames.unicast(self._app, probe, payload)
        return probe_frames.build(self._controller, probe, payload)

    def reply_frames(self, probe: Probe, payloads: dict[str, bytes]) -> dict[str, bytes]:
        from bierlab.backends.lab.controller import probe_frames

        return probe_frames.replies(self._controller, probe, payloads)

    def read_bits(self, frames: Sequence[bytes]) -> list[Bits | None]:
        from bierlab.backends.lab.controller import probe_frames

        return probe_frames.read((self._built_in or self._app).topology, frames)

    def _import_scapy(self) -> None:
        """Late, to spare every start. It reads each interface, which in a large lab is seconds."""
        if _WIRE not in sys.modules and not self._elsewhere:
            with linux.in_empty_network():
                import_module(_WIRE)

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
        if old := self._built_in:
            self._reconcile(old.topology, old.down, old.for_runs)

    def _managed(self) -> list[str]:
        return [switch for switch in self._connected if self._apps[switch].built_in]

    def _devices(self) -> dict[str, Device]:
        managed = {name: self._connected[name] for name in self._managed()}
        return {name: managed.get(name) or Absent(name) for name in self._remotes}

"""The controller's connections, and what users read and write over them, for any program."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from bierlab.backends.lab.controller.accounting import Cells, with_accounting
from bierlab.backends.lab.controller.registers import DoorDevice
from bierlab.backends.lab.rpc.interfaces import SwitchAdminApi
from bierlab.backends.lab.spec import Spec, Written
from bierlab.control.apps.built_in import BUILT_IN
from bierlab.control.guest import GuestDevice
from bierlab.control.p4runtime import P4RuntimeDevice, PartlyWritten
from bierlab.errors import BadInput, RunFailed, unknown
from bierlab.program import P4Program
from bierlab.switch.entries import E, Entity, Entry, RegisterCell, TableEntry, Update, ValueSet
from bierlab.switch.explain.steps import Explanation
from bierlab.switch.schema import Schema
from bierlab.topology.graph import Remote

AT_ONCE = 32
_KINDS: dict[type, str] = {RegisterCell: "register", ValueSet: "value set"}
_DOOR_SHUT = (
    "BMv2's registers are out of reach once your controller has loaded a program; "
    "use --backend builtin"
)


class Connections(SwitchAdminApi):
    """A built-in app's switches are held as their primary controller, and others as a guest."""

    def __init__(self, spec: Spec, cells: Cells | None) -> None:
        """`cells` are those of the accounting counter, if a built-in app's switches need it."""
        self._connected: dict[str, P4RuntimeDevice] = {}
        plain = {name: app.program for name, app in spec.app.switches.items() if app.built_in}
        counted = {p: with_accounting(p, cells) if cells else p for p in set(plain.values())}
        self._programs = {name: counted[program] for name, program in plain.items()}

    def _connect_all(self, spec: Spec, remotes: Mapping[str, Remote], first: bool) -> None:
        self._remotes, self._apps = remotes, spec.app.switches
        self._on_bmv2, self._doors = spec.backend == "bmv2", spec.register_doors()
        for switch, app in self._apps.items() if first else ():
            for update, held in zip(app.ledger.updates(), app.ledger.contents(), strict=True):
                self._check(switch, update.entry, f"{held.place}: ")
        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(self._connect_first if first else self._try_to_connect, remotes))

    def _connect_first(self, switch: str) -> None:
        self._connect(switch, afresh=True)

    def _try_to_connect(self, switch: str) -> None:
        with suppress(RunFailed, BadInput):
            self._connect(switch, timeout_s=0)

    def _connect(self, switch: str, timeout_s: float = 10, afresh: bool = False) -> None:
        app, remote = self._apps[switch], self._remotes[switch]
        if app.built_in:
            program, clean = self._programs[switch], afresh and bool(app.ledger)
            device = P4RuntimeDevice(remote, program, timeout_s, afresh=clean)
        elif door := self._doors.get(switch):
            device = DoorDevice(remote, app.program, door, timeout_s, afresh=afresh)
        else:
            device = GuestDevice(remote, app.program, timeout_s, afresh=afresh)
        self._connected[switch] = device
        if device.is_fresh:
            for index, why in _written(device, app.ledger.updates()).refused.items():
                place = app.ledger.contents()[index].place or "an entry"
                raise BadInput(f"{place}: {switch} refuses it: {why}")

    def _disconnect(self, switch: str) -> None:
        """While the old channel is open, gRPC makes a new one share its back-off."""
        if device := self._connected.pop(switch, None):
            device.close()

    def _drop_the_lost(self) -> None:
        for switch, device in list(self._connected.items()):
            if not device.is_current():
                self._disconnect(switch)

    def lost(self) -> list[str]:
        return [switch for switch in self._remotes if switch not in self._connected]

    def _device(self, switch: str) -> P4RuntimeDevice:
        if switch not in self._remotes:
            raise unknown("switch", switch, self._remotes)
        if switch not in self._connected:
            raise RunFailed(f"switch {switch} does not answer; see `bierlab status`")
        return self._connected[switch]

    def schema(self, switch: str) -> Schema:
        if isinstance(device := self._device(switch), GuestDevice):
            device.follow()
        return device.schema

    def program(self, switch: str) -> P4Program:
        device = self._device(switch)
        return device.program() if isinstance(device, GuestDevice) else self._apps[switch].program

    def fetch(self, switch: str, kind: type[E], name: str, cell: int | None) -> list[E]:
        self._check_served(switch, kind)
        return self._device(switch).fetch(kind, name, cell)

    def default_entry(self, switch: str, table: str) -> TableEntry:
        return self._device(switch).default_entry(table)

    def explain(self, switch: str, port: int, frame: bytes) -> Explanation:
        return self._device(switch).explain(port, frame)

    def write(self, switch: str, updates: Sequence[Update]) -> Written:
        device = self._device(switch)
        for update in updates:
            self._check(switch, update.entry)
        written = _written(device, updates)
        self._apps[switch].ledger.note_lasting(written.taken)
        return written

    def _check(self, switch: str, entity: Entity, place: str = "") -> None:
        self._check_served(switch, type(entity), place)
        app = self._apps[switch].built_in
        is_default = isinstance(entity, TableEntry) and not entity.key
        if app and isinstance(entity, Entry) and not is_default and BUILT_IN[app].owns(entity):
            what = f"the table {entity[0]}" if isinstance(entity, TableEntry) else f"id {entity[0]}"
            raise BadInput(
                f"{place}the lab's controller owns {what}, and would undo this; "
                "to try it anyway, use `bierlab shell --write`"
            )

    def _check_served(self, switch: str, kind: type, place: str = "") -> None:
        if lack := self._lack(switch, _KINDS.get(kind, "")):
            raise BadInput(place + lack)

    def _lack(self, switch: str, kind: str) -> str:
        if kind == "register" and switch in self._doors:
            device = self._connected.get(switch)
            return _DOOR_SHUT if isinstance(device, DoorDevice) and not device.is_open() else ""
        if self._on_bmv2 and kind in _KINDS.values():
            return f"BMv2 serves no {kind}s over P4Runtime; use --backend builtin"
        return ""


def _written(device: P4RuntimeDevice, given: Iterable[Update]) -> Written:
    updates = list(given)
    try:
        device.write(updates)
    except PartlyWritten as error:
        tried = enumerate(updates[: error.tried])
        return Written([each for index, each in tried if index not in error.refused], error.refused)
    return Written(updates, {})

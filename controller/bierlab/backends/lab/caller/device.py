"""One switch of a lab, as a client reaches it."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from bierlab.backends.lab.caller.enter import LAB_VARIABLE
from bierlab.backends.lab.rpc.interfaces import Stubs
from bierlab.backends.lab.spec import REMOTE
from bierlab.control.apps.p4switch import P4Switch
from bierlab.errors import BadInput, unknown
from bierlab.switch.entries import E, TableEntry, Update

if TYPE_CHECKING:
    from bierlab.control.p4runtime import P4RuntimeDevice


class LabDevice:
    """What is written here is written again when the switch restarts."""

    def __init__(self, rpc: Stubs, switch: str) -> None:
        self._rpc, self._switch = rpc, switch

    def write(self, updates: Iterable[Update]) -> None:
        self._rpc.entries.write(self._switch, list(updates))

    def fetch(self, kind: type[E], name: str = "", cell: int | None = None) -> list[E]:
        return self._rpc.controller.fetch(self._switch, kind, name, cell)

    def default_entry(self, table: str) -> TableEntry:
        return self._rpc.controller.default_entry(self._switch, table)


def p4_switch(rpc: Stubs, switch: str) -> P4Switch:
    return P4Switch(LabDevice(rpc, switch), rpc.controller.schema(switch))


def connect(rpc: Stubs, switch: str) -> "P4RuntimeDevice":
    from bierlab.control.guest import PrimaryDevice

    status = rpc.supervisor.status()
    if switch not in status.programs:
        raise unknown("switch with a program of yours", switch, status.programs)
    if status.backend != REMOTE and os.environ.get(LAB_VARIABLE) != status.name:
        raise BadInput("a lab's switches listen only inside it; run this with `bierlab controller`")
    return PrimaryDevice(rpc.supervisor.remote(switch), rpc.controller.program(switch))

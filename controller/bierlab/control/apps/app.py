"""A topology, with the program and the entries of each of its switches."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from bierlab.control.apps.ledger import Ledger
from bierlab.errors import BadInput
from bierlab.program import P4Program
from bierlab.topology.graph import Topology
from bierlab.topology.importers.p4_setup import Setup

_DROP_PORT = 511


class SwitchApp(NamedTuple):
    program: P4Program
    source: str
    """The program's file, or a built-in app's name."""
    built_in: str | None
    """The app whose controller fills it. With none, it has only the user's entries."""
    ledger: Ledger
    """The user's entries."""

    @property
    def has_registers(self) -> bool:
        """Whether it is a user's own program, and has any."""
        return not self.built_in and bool(_compiled(self.program).get("register_arrays"))

    @property
    def reads_queue_depth(self) -> bool:
        """Whether it is a user's own program, and looks at how full its egress queue is."""
        return not self.built_in and _reads_queue_depth(self.program)


class App(NamedTuple):
    topology: Topology
    switches: Mapping[str, SwitchApp]
    setup: Setup

    @property
    def built_in(self) -> str | None:
        """The built-in app that runs on any of the switches. There is at most one."""
        return next((each.built_in for each in self.switches.values() if each.built_in), None)

    def with_cpu_port(self, port: int) -> "App":
        """Packet-in and packet-out use this port on every switch."""
        if not 1 <= port < _DROP_PORT:
            raise BadInput(f"the CPU port is a number from 1 to {_DROP_PORT - 1}, not {port}")
        own = {name: self.setup.of_switch(name)._replace(cpu_port=port) for name in self.switches}
        return self._replace(setup=self.setup._replace(switches=own))

    @property
    def program(self) -> P4Program:
        """That of the first switch."""
        return next(iter(self.switches.values())).program


@lru_cache(maxsize=8)
def _compiled(program: P4Program) -> Any:
    return json.loads(program.bmv2_json)


@lru_cache(maxsize=8)
def _reads_queue_depth(program: P4Program) -> bool:
    compiled = _compiled(program)
    return 'q_qdepth"]' in json.dumps([compiled["actions"], compiled["pipelines"]])

"""What a back end offers for changing circuits, and the record that it keeps of the changes."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from bierlab.optical.circuits import Ends
from bierlab.topology.graph import Link, Topology
from bierlab.transport.stepped.conductor import Change, Conductor


@dataclass
class Log:
    darks_s: list[tuple[Change, float]] = field(default_factory=list)
    """Each change, with the time from its first link going down to its last coming up."""
    carried_bytes: Counter[Ends] = field(default_factory=Counter)
    """What crossed each circuit."""


class Switchboard(Protocol):
    """The optical switches of one running Network."""

    def settle(self, circuits: Sequence[Link], routed: Topology | None = None) -> None:
        """Give the idle network these circuits, and their tables or else those of `routed`."""

    def conducting(self, conductor: Conductor) -> AbstractContextManager[Log]:
        """For one execution on a network with no circuits: make and change them as it says."""

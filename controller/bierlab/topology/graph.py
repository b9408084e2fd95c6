"""A topology as a plain, immutable graph, apart from any live network."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

from bierlab.errors import unknown


class Port(NamedTuple):
    """A host's only port is 0; a switch's ports count from 1."""

    node: str
    number: int

    def __str__(self) -> str:
        return f"{self.node}:{self.number}"


@dataclass(frozen=True)
class Host:
    """An end point with one link. Its rank is its place in `Topology.hosts`."""

    name: str
    bfr_id: int
    """Always its rank plus one."""
    ip: str
    mac: str


@dataclass(frozen=True)
class Remote:
    """Where a switch that runs elsewhere serves P4Runtime."""

    address: str
    device_id: int = 0
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None


@dataclass(frozen=True)
class Switch:
    name: str
    remote: Remote | None = None
    at: tuple[float, float] | None = None
    """Where to draw it, in any unit."""


@dataclass(frozen=True)
class Link:
    """A cable or a standing circuit. A setting left as None takes the run's default."""

    a: Port
    b: Port
    rate_bps: float | None = None
    delay_s: float | None = None
    loss: float | None = None
    width: float = 1
    """How many times the default rate it carries, where `rate_bps` is None."""
    ocs: str | None = None
    """The optical circuit switch that makes it, if it is a circuit."""
    one_way: bool = False
    """Whether it carries frames from `a` to `b` only."""
    management: bool = False
    """Whether it is kept for feedback and barriers."""


@dataclass(frozen=True)
class Ocs:
    """An optical circuit switch, and the packet-switch ports that are cabled to it."""

    name: str
    ports: tuple[Port, ...]
    rate_bps: float | None = None
    """Like the next two, the setting of those of its circuits that have none of their own."""
    delay_s: float | None = None
    loss: float | None = None


_Part = TypeVar("_Part", Link, Ocs)


class Arc(NamedTuple):
    """One direction of a link."""

    src: Port
    dst: Port
    link: Link


@dataclass(frozen=True)
class Topology:
    name: str
    hosts: tuple[Host, ...]
    switches: tuple[Switch, ...]
    links: tuple[Link, ...]
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Member hosts by IPv4 multicast address."""
    optical: tuple[Ocs, ...] = ()
    rate_bps: float | None = None
    """What a link of width 1 carries in the real cluster that this stands for."""

    @cached_property
    def arcs(self) -> tuple[Arc, ...]:
        """Every directed link. Arrays of link loads and counters are in this order."""
        arcs = []
        for link in self.links:
            arcs.append(Arc(link.a, link.b, link))
            if not link.one_way:
                arcs.append(Arc(link.b, link.a, link))
        return tuple(arcs)

    @cached_property
    def two_way(self) -> bool:
        """Whether every link carries frames in both directions."""
        return not any(link.one_way for link in self.links)

    @cached_property
    def attachment(self) -> Mapping[str, Port]:
        """The switch port that each host is cabled to."""
        return {arc.src.node: arc.dst for arc in self.arcs if arc.src.node in self._hosts}

    @cached_property
    def _hosts(self) -> Mapping[str, Host]:
        return {host.name: host for host in self.hosts}

    def host(self, name: str) -> Host:
        if name not in self._hosts:
            raise unknown("host", name, self._hosts)
        return self._hosts[name]

    def with_defaults(self, rate_bps: float, delay_s: float, loss: float) -> "Topology":
        """The same graph with the rate, delay and loss of every link and OCS filled in."""
        optical = {ocs.name: _filled(ocs, 1, rate_bps, delay_s, loss) for ocs in self.optical}

        def filled(link: Link) -> Link:
            if link.ocs is None:
                return _filled(link, link.width, rate_bps, delay_s, loss)
            ocs = optical[link.ocs]
            return _filled(link, link.width, ocs.rate_bps, ocs.delay_s, ocs.loss)

        return replace(self, links=tuple(map(filled, self.links)), optical=tuple(optical.values()))


def _filled(
    part: _Part, width: float, rate_bps: float | None, delay_s: float | None, loss: float | None
) -> _Part:
    return replace(
        part,
        rate_bps=part.rate_bps or (rate_bps and rate_bps * width),
        delay_s=delay_s if part.delay_s is None else part.delay_s,
        loss=loss if part.loss is None else part.loss,
    )

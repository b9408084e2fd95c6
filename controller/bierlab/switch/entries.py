"""What a controller puts in a switch, as plain values that use the P4Info's short names."""

from enum import Enum
from typing import NamedTuple


class Lpm(NamedTuple):
    value: int
    prefix_len: int


class Ternary(NamedTuple):
    value: int
    mask: int


class Range(NamedTuple):
    low: int
    high: int


Match = int | Lpm | Ternary | Range | None
"""An integer is an exact or optional match; None matches anything."""


class TableEntry(NamedTuple):
    """`key` and `params` are in the order in which the P4 program declares them."""

    table: str
    key: tuple[Match, ...]
    action: str
    params: tuple[int, ...] = ()
    priority: int = 0


class Replica(NamedTuple):
    port: int
    instance: int = 0


class MulticastGroup(NamedTuple):
    id: int
    replicas: tuple[Replica, ...]


class CloneSession(NamedTuple):
    id: int
    replicas: tuple[Replica, ...]


Entry = TableEntry | MulticastGroup | CloneSession


class Change(Enum):
    INSERT = 1
    MODIFY = 2
    DELETE = 3


class Update(NamedTuple):
    change: Change
    entry: Entry

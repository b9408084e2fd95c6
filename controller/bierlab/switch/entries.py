"""What a controller puts in a switch, as plain values that use the P4Info's short names."""

from collections.abc import Hashable
from enum import Enum
from typing import NamedTuple, TypeVar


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


class WeightedAction(NamedTuple):
    """One of the actions among which a selector picks. It is left out while its port is down."""

    action: str
    params: tuple[int, ...] = ()
    weight: int = 1
    watch_port: int | None = None


class TableEntry(NamedTuple):
    """`key` and `params` are in the order in which the P4 program declares them.

    An empty key names the default entry. In a table with an action profile, `action` is empty and
    the entry has the id of a `member` or of a `group`, or its own `action_set`.
    """

    table: str
    key: tuple[Match, ...]
    action: str
    params: tuple[int, ...] = ()
    priority: int = 0
    idle_timeout_ns: int = 0
    member: int = 0
    group: int = 0
    action_set: tuple[WeightedAction, ...] = ()


class Replica(NamedTuple):
    port: int
    instance: int = 0


class MulticastGroup(NamedTuple):
    id: int
    replicas: tuple[Replica, ...]


class CloneSession(NamedTuple):
    id: int
    replicas: tuple[Replica, ...]


class ProfileMember(NamedTuple):
    """Ids of members and of groups start at 1."""

    profile: str
    id: int
    action: str
    params: tuple[int, ...] = ()


class GroupMember(NamedTuple):
    id: int
    weight: int = 1
    watch_port: int | None = None


class ProfileGroup(NamedTuple):
    profile: str
    id: int
    members: tuple[GroupMember, ...]
    max_size: int = 0


class Rates(NamedTuple):
    """The committed and the peak rate a second, with their bursts, in the meter's unit."""

    cir: int
    cburst: int
    pir: int
    pburst: int


class MeterCell(NamedTuple):
    """Without rates, all is green. Here and in other cells, no index writes the whole array."""

    meter: str
    cell: int | None
    rates: Rates | None


class CounterCell(NamedTuple):
    counter: str
    cell: int | None
    packets: int = 0
    octets: int = 0


class RegisterCell(NamedTuple):
    """`value` is the cell's bits, and so never negative."""

    register: str
    cell: int | None
    value: int = 0


class DirectMeter(NamedTuple):
    table: str
    key: tuple[Match, ...]
    rates: Rates | None
    priority: int = 0


class DirectCounter(NamedTuple):
    table: str
    key: tuple[Match, ...]
    packets: int = 0
    octets: int = 0
    priority: int = 0


class ValueSet(NamedTuple):
    """All that a parser's value set holds. A member has a match for each field."""

    name: str
    members: tuple[tuple[Match, ...], ...]


class DigestConfig(NamedTuple):
    """A digest is sent only while its config is in the switch. By default, each at once."""

    name: str
    max_timeout_ns: int = 0
    max_list_size: int = 1
    ack_timeout_ns: int = 0


Entry = TableEntry | MulticastGroup | CloneSession
Cell = MeterCell | CounterCell | RegisterCell
Setting = Cell | DirectMeter | DirectCounter | ValueSet
"""What always exists, and so can only be modified."""
Entity = Entry | ProfileMember | ProfileGroup | DigestConfig | Setting
"""Groups and sessions apart, the first field of each is the name of an object in the program."""
E = TypeVar("E", bound=Entity)


class Change(Enum):
    INSERT = 1
    MODIFY = 2
    DELETE = 3


class Update(NamedTuple):
    change: Change
    entry: Entity


class Digest(NamedTuple):
    """What one call of `digest` sent: the fields of its struct, in order."""

    name: str
    values: tuple[int, ...]


class Idle(NamedTuple):
    """An entry that no packet has hit for its `idle_timeout_ns`. It comes without its action."""

    entry: TableEntry


class PacketIn(NamedTuple):
    payload: bytes
    metadata: dict[str, int]


Notice = Digest | Idle | PacketIn
"""What a switch tells its controller unasked."""


def identity(entity: Entity) -> Hashable:
    """What two entities share if one would replace the other."""
    if isinstance(entity, TableEntry):
        return (*entity[:2], entity.priority) if entity.priority else entity[:2]
    kind = type(entity).__name__
    if isinstance(entity, DirectMeter | DirectCounter):
        return kind, entity.table, entity.key, entity.priority
    alone = isinstance(entity, MulticastGroup | CloneSession | ValueSet | DigestConfig)
    return kind, *entity[: 1 if alone else 2]

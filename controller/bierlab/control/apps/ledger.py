"""What a user has put in one switch, kept so that it can be put there again."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple, cast

from bierlab.errors import BadInput
from bierlab.switch.entries import (
    Cell,
    Change,
    CounterCell,
    DirectCounter,
    DirectMeter,
    E,
    Entity,
    ProfileGroup,
    ProfileMember,
    Setting,
    TableEntry,
    Update,
    identity,
)

_ORDER: dict[type, int] = {ProfileMember: -2, ProfileGroup: -1, DirectMeter: 1, DirectCounter: 1}
"""Each kind comes after those that it refers to."""


class Held(NamedTuple):
    entity: Entity
    place: str
    """The file and line that it came from, if any."""


class Ledger:
    """It can stand in for a switch, and then refuses what clashes with its contents."""

    def __init__(self) -> None:
        self._held: defaultdict[type, dict[Hashable, Held]] = defaultdict(dict)

    def __len__(self) -> int:
        return sum(map(len, self._held.values()))

    def write(self, updates: Iterable[Update], place: str = "") -> None:
        for update in updates:
            self._check(*update)
            self.note(update, place)

    def note(self, update: Update, place: str = "") -> None:
        """Record an update that a switch has taken."""
        change, entity = update
        held = self._held[type(entity)]
        if isinstance(entity, Cell) and entity.cell is None:
            for key in [key for key, old in held.items() if old.entity[0] == entity[0]]:
                del held[key]
        if change is not Change.DELETE:
            held[identity(entity)] = Held(entity, place)
            return
        held.pop(identity(entity), None)
        if isinstance(entity, TableEntry):
            table, key, priority = entity.table, entity.key, entity.priority
            self._held[DirectMeter].pop(identity(DirectMeter(table, key, None, priority)), None)
            self._held[DirectCounter].pop(identity(DirectCounter(table, key, 0, 0, priority)), None)

    def note_lasting(self, updates: Iterable[Update]) -> None:
        """Record those that a restarted switch should get again. Counts start from nothing."""
        for update in updates:
            if not isinstance(update.entry, CounterCell | DirectCounter):
                self.note(update)

    def _check(self, change: Change, entity: Entity) -> None:
        if _always_exists(entity):
            return
        old = self._held[type(entity)].get(identity(entity))
        if old and change is Change.INSERT:
            where = f", from {old.place}" if old.place else ""
            raise BadInput(f"that entry is there already{where}; keep one")
        if not old and change is not Change.INSERT:
            raise BadInput("there is no such entry")

    def fetch(self, kind: type[E], name: str = "", cell: int | None = None) -> list[E]:
        found = (held.entity for held in self._held[kind].values())
        named = [each for each in found if name in ("", each[0]) and not _is_default(each)]
        return cast(list[E], [each for each in named if cell in (None, each[1])])

    def default_entry(self, table: str) -> TableEntry:
        unset = TableEntry(table, (), "")
        return cast(TableEntry, self._held[TableEntry].get(identity(unset), [unset])[0])

    def contents(self) -> list[Held]:
        """In an order in which an empty switch takes them."""
        kinds = sorted(self._held, key=lambda kind: _ORDER.get(kind, 0))
        return [held for kind in kinds for held in self._held[kind].values()]

    def updates(self) -> list[Update]:
        """One for each of `contents`."""
        return [
            Update(Change.MODIFY if _always_exists(entity) else Change.INSERT, entity)
            for entity, _ in self.contents()
        ]


def _is_default(entity: Entity) -> bool:
    return isinstance(entity, TableEntry) and not entity.key


def _always_exists(entity: Entity) -> bool:
    return isinstance(entity, Setting) or _is_default(entity)

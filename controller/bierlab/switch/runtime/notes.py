"""What a controller wrote that means nothing to packets, kept so that it reads back the same."""

from collections.abc import Hashable
from typing import Any

from bierlab.switch.entries import (
    Change,
    CloneSession,
    Entity,
    MulticastGroup,
    ProfileGroup,
    TableEntry,
    Update,
    identity,
)


class Notes:
    """Metadata, the order of replicas, and whether each port was a number or a byte string."""

    def __init__(self) -> None:
        self._written: dict[Hashable, bytes] = {}

    def keep(self, update: Update, message: Any) -> None:
        change, entity = update
        self._written.pop(identity(entity), None)
        if isinstance(entity, TableEntry):
            entry = message.table_entry
            matters = entry.metadata or entry.controller_metadata or entity.action_set
        else:
            matters = isinstance(entity, MulticastGroup | CloneSession | ProfileGroup)
        if matters and change is not Change.DELETE:
            self._written[identity(entity)] = message.SerializeToString()

    def add_to(self, message: Any, entity: Entity) -> Any:
        if (kept := self._written.get(identity(entity))) is None:
            return message
        written = message.FromString(kept)
        if isinstance(entity, TableEntry):
            entry, noted = message.table_entry, written.table_entry
            entry.metadata, entry.controller_metadata = noted.metadata, noted.controller_metadata
            _copy_watches(
                *(
                    each.action.action_profile_action_set.action_profile_actions
                    for each in (entry, noted)
                )
            )
        elif isinstance(entity, ProfileGroup):
            members = sorted(written.action_profile_group.members, key=lambda m: m.member_id)
            _copy_watches(message.action_profile_group.members, members)
        else:
            return written
        return message


def _copy_watches(members: Any, written: Any) -> None:
    for member, noted in zip(members, written, strict=False):
        if form := noted.WhichOneof("watch_kind"):
            setattr(member, form, getattr(noted, form))

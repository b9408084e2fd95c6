"""An action profile or selector: its members, groups and action sets (P4Runtime, section 9.2)."""

import struct
from collections import Counter
from collections.abc import Iterable, Sequence

from bierlab.switch import layout
from bierlab.switch.entries import (
    Change,
    GroupMember,
    ProfileGroup,
    ProfileMember,
    TableEntry,
    WeightedAction,
)
from bierlab.switch.layout import Layout
from bierlab.switch.objects.candidates import Candidate, Handles, Lists
from bierlab.switch.objects.changes import check_presence
from bierlab.switch.schema import Profile, checked_call
from bierlab.switch.status import Code, Refused
from bierlab.switch.store import Store


class Choices:
    def __init__(self, store: Store, described: Profile, plan: Layout) -> None:
        self._described, self._layout = described, plan.profiles[described.full_name]
        self._name, self._lists = described.name, Lists(store, self._layout, described.name)
        self._members: dict[int, ProfileMember] = {}
        self._groups: dict[int, ProfileGroup] = {}
        self._choices: dict[tuple[str, int], int] = {}
        self._action_sets: set[int] = set()
        self._entries: Counter[int] = Counter()
        """How many table entries use each choice."""
        self._weights: dict[int, dict[int, int]] = {}
        """Each member's weight in each group that has it."""
        self._handles, self._handles_of = Handles(), dict[int, list[int]]()
        self.set_ports_down = self._lists.set_ports_down

    def read(self, kind: type, _: object) -> Iterable[ProfileMember | ProfileGroup]:
        return (self._members if kind is ProfileMember else self._groups).values()

    def write(self, change: Change, entity: ProfileMember | ProfileGroup) -> None:
        kind = "member" if isinstance(entity, ProfileMember) else "group"
        choice, what = (
            self._choices.get((kind, entity.id), 0),
            f"{kind} {entity.id} of {self._name}",
        )
        self._check_one_style(bool(self._action_sets))
        if not 0 < entity.id < 2**32:
            raise Refused(f"a {kind}'s id is from 1 to {2**32 - 1}, not {entity.id}")
        check_presence(change, bool(choice), what)
        in_group = kind == "member" and self._weights.get(entity.id)
        if change is Change.DELETE and (self._entries[choice] or in_group):
            raise Refused(f"{what} is still in use", Code.FAILED_PRECONDITION)
        if change is Change.DELETE:
            self._delete(entity)
            self._lists.remove(self._choices.pop((kind, entity.id)))
        elif isinstance(entity, ProfileMember):
            self._put_member(entity, choice)
        else:
            self._put_group(entity, choice)

    def acquire(self, entry: TableEntry) -> int:
        """The choice for a table entry, which is in use until it is released."""
        if entry.action or sum(map(bool, (entry.member, entry.group, entry.action_set))) != 1:
            raise Refused(
                f"{entry.table} has the action profile {self._name}, so an entry takes a member,"
                " a group or an action set"
            )
        self._check_one_style(bool(self._choices if entry.action_set else self._action_sets))
        if entry.action_set:
            return self._put_action_set(entry.action_set)
        kind, number = ("member", entry.member) if entry.member else ("group", entry.group)
        choice = self._choices.get((kind, number), 0)
        check_presence(Change.MODIFY, bool(choice), f"{kind} {number} of {self._name}")
        if not self._lists.candidates[choice]:
            raise Refused(f"group {number} of {self._name} is empty", Code.FAILED_PRECONDITION)
        self._entries[choice] += 1
        return choice

    def release(self, choice: int) -> None:
        if choice in self._action_sets:
            self._action_sets.remove(choice)
            self._handles.resize([each.handle for each in self._lists.remove(choice)], 0)
        else:
            self._entries[choice] -= 1

    def _check_one_style(self, has_other: bool) -> None:
        if has_other:
            raise Refused(f"{self._name} takes members and groups, or action sets, but not both")

    def _call(self, call: ProfileMember | WeightedAction) -> bytes:
        name = checked_call(self._name, self._described.actions, call.action, call.params).full_name
        number = struct.pack("=I4x", list(self._layout.actions).index(name))
        return number + layout.packed(call.params, self._layout.actions[name])

    def _put_member(self, member: ProfileMember, choice: int) -> None:
        candidate = Candidate(0, self._call(member), None)
        self._lists.check_room(1, choice)
        if not choice:
            self._weights[member.id], self._handles_of[member.id] = {}, [self._handles.take()]
        self._members[member.id] = member
        self._choices["member", member.id] = self._lists.put(choice, [candidate])
        for group in self._weights[member.id]:
            self._lists.put(self._choices["group", group], self._candidates(self._groups[group]))

    def _put_group(self, group: ProfileGroup, choice: int) -> None:
        old, limit = self._groups.get(group.id, group), self._described.max_group_size
        if group.max_size not in (0, old.max_size):
            raise Refused(f"the max_size of group {group.id} cannot change from {old.max_size}")
        if not 0 <= group.max_size <= (limit or 2**31 - 1):
            raise Refused(f"a group of {self._name} cannot have a max_size of {group.max_size}")
        members = tuple(sorted(group.members, key=lambda member: member.id))
        self._check_weights(members, old.max_size or limit, choice)
        for member in members:
            exists = member.id in self._members
            check_presence(Change.MODIFY, exists, f"member {member.id} of {self._name}")
        if len({member.id for member in members}) < len(members):
            raise Refused(f"group {group.id} has a member twice; give it a weight instead")
        self._reweigh(group.id, members)
        self._groups[group.id] = group = old._replace(members=members)
        self._choices["group", group.id] = self._lists.put(choice, self._candidates(group))

    def _put_action_set(self, actions: Sequence[WeightedAction]) -> int:
        calls = list(map(self._call, actions))
        self._check_weights(actions, self._described.max_group_size, 0)
        candidates = [
            Candidate(self._handles.take(), call, action.watch_port)
            for action, call in zip(actions, calls, strict=True)
            for _ in range(action.weight)
        ]
        self._action_sets.add(choice := self._lists.put(0, candidates))
        return choice

    def _check_weights(
        self, members: Sequence[GroupMember | WeightedAction], limit: int, choice: int
    ) -> None:
        if not self._layout.has_selector:
            raise Refused(f"{self._name} is not a selector, so it has only single members")
        for member in members:
            if member.weight <= 0 or not 0 <= (member.watch_port or 0) < layout.PORTS:
                raise Refused(f"a weight is above 0, and a watched port below {layout.PORTS}")
        total = sum(member.weight for member in members)
        if total > limit > 0:
            raise Refused(f"the weights come to more than {limit}", Code.RESOURCE_EXHAUSTED)
        self._lists.check_room(total, choice)

    def _candidates(self, group: ProfileGroup) -> list[Candidate]:
        return [
            Candidate(handle, single.call, member.watch_port)
            for member in group.members
            for single in self._lists.candidates[self._choices["member", member.id]]
            for handle in self._handles_of[member.id][: member.weight]
        ]

    def _reweigh(self, group: int, members: Sequence[GroupMember]) -> None:
        """A member has as many handles as its greatest weight."""
        before = self._groups[group].members if group in self._groups else ()
        for member in before:
            del self._weights[member.id][group]
        for member in members:
            self._weights[member.id][group] = member.weight
            handles = self._handles_of[member.id]
            self._handles.resize(handles, max(len(handles), member.weight))
        for member in before:
            greatest = max(self._weights[member.id].values(), default=1)
            self._handles.resize(self._handles_of[member.id], greatest)

    def _delete(self, entity: ProfileMember | ProfileGroup) -> None:
        if isinstance(entity, ProfileGroup):
            self._reweigh(entity.id, ())
            del self._groups[entity.id]
        else:
            self._handles.resize(self._handles_of.pop(entity.id), 0)
            del self._members[entity.id], self._weights[entity.id]

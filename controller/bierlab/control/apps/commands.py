"""Command files for BMv2's `simple_switch_CLI`, such as s1-commands.txt.

Its handles count from 0 in the order of creation, and P4Runtime's ids from 1. Its lowest priority
wins, and P4Runtime's highest.
"""

import inspect
import logging
import re
from collections import defaultdict
from math import isclose, isfinite
from pathlib import Path

from bierlab.control.apps import values
from bierlab.control.apps.copy_commands import CopyCommands
from bierlab.control.apps.draft import Draft
from bierlab.control.apps.p4switch import call
from bierlab.control.apps.values import find, whole
from bierlab.documents import MAX_BYTES
from bierlab.errors import BadInput, unknown
from bierlab.files import read_text
from bierlab.switch import entries
from bierlab.switch.entries import Change, Entity, Rates, TableEntry, Update
from bierlab.switch.layout import MAX_PRIORITY
from bierlab.switch.schema import Profile, Table

_ONLY_PRINTS = re.compile(
    r"show_\w+|\w+_(dump\w*|read|info|get|get_rates|num_entries|show_actions)"
)
_ONLY_THRIFT = re.compile(r"set_(queue_\w+|crc\d+_parameters)|mc_set_lag\w+|port_(add|remove)")
_COMMENT = re.compile(r"(^|\s)(#|//).*")
_REUSED = 1 << 24
"""BMv2 adds this to an entry's handle each time that its place is used again."""


def read_commands(path: Path, draft: Draft) -> None:
    commands = _Commands(draft)
    for number, line in enumerate(read_text(path, MAX_BYTES).splitlines(), 1):
        if words := _COMMENT.sub("", line).replace("=>", " => ").split():
            with draft.at(f"{path}: line {number}"):
                commands.run(*words)


class _Commands(CopyCommands):
    """Each method whose name starts with `do_` is a command, and takes its words."""

    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        self._draft, self._switch, self._schema = draft, draft.switch, draft.switch.schema
        self._entries: defaultdict[str, dict[int, TableEntry]] = defaultdict(dict)
        self._freed: defaultdict[str, list[int]] = defaultdict(list)

    def run(self, name: str, *words: str) -> None:
        if _ONLY_PRINTS.fullmatch(name):
            return self._tell(f"{name} only prints, and is skipped; see `bierlab tables`")
        if _ONLY_THRIFT.fullmatch(name):
            raise BadInput(f"P4Runtime has nothing like {name}; remove the line")
        if (command := getattr(self, f"do_{name}", None)) is None:
            raise unknown("command", name, [n[3:] for n in dir(self) if n.startswith("do_")])
        try:
            inspect.signature(command).bind(*words)
        except TypeError:
            usage = " ".join(inspect.signature(command).parameters).upper()
            raise BadInput(f"write it as `{name} {usage}`") from None
        return command(*words)  # type: ignore[no-any-return]

    def _tell(self, note: str) -> None:
        logging.getLogger("bierlab.apps").warning(f"bierlab: {self._draft.place()}: {note}")

    def _write(self, change: Change, entity: Entity) -> None:
        self._draft.write([Update(change, entity)])

    # Tables

    def do_table_add(self, table: str, action: str, *keys_and_params: str) -> None:
        found = self._switch.table(table)
        entry, params = _keyed(found, keys_and_params)
        name, arguments = call(found.actions, action, params)
        self._insert(entry._replace(action=name, params=arguments))

    def _insert(self, entry: TableEntry) -> None:
        self._write(Change.INSERT, entry)
        held, freed = self._entries[entry.table], self._freed[entry.table]
        freed.sort(key=lambda handle: -(handle % _REUSED))
        held[freed.pop() + _REUSED if freed else len(held)] = entry

    def do_table_modify(self, table: str, action: str, handle: str, *params: str) -> None:
        given = [word for word in params if word != "=>"]
        name, arguments = call(self._switch.table(table).actions, action, given)
        self._change(table, handle, action=name, params=arguments)

    def do_table_set_timeout(self, table: str, handle: str, milliseconds: str) -> None:
        self._change(table, handle, idle_timeout_ns=whole(milliseconds) * 10**6)

    def _change(self, table: str, handle: str, **changes: object) -> None:
        entry = self._entry(table, handle)._replace(**changes)  # type: ignore[arg-type]
        self._write(Change.MODIFY, entry)
        self._entries[entry.table][whole(handle)] = entry

    def _entry(self, table: str, handle: str) -> TableEntry:
        if entry := self._entries[self._switch.table(table).name].get(whole(handle)):
            return entry
        raise BadInput(f"this file has given {table} no entry with the handle {handle}")

    def do_table_delete(self, table: str, handle: str) -> None:
        self._write(Change.DELETE, entry := self._entry(table, handle))
        del self._entries[entry.table][whole(handle)]
        self._freed[entry.table].append(whole(handle))

    def do_table_clear(self, table: str) -> None:
        self._switch.clear(table)
        for handles in self._entries, self._freed:
            handles.pop(self._switch.table(table).name, None)

    def do_table_set_default(self, table: str, action: str, *params: str) -> None:
        self._switch.set_default(table, action, [word for word in params if word != "=>"])

    def do_table_reset_default(self, table: str) -> None:
        self._switch.set_default(table, None)

    # Action profiles

    def _profile(self, name: str) -> Profile:
        return find("action profile", name, self._schema.profiles.values())

    def do_act_prof_create_member(self, profile: str, action: str, *params: str) -> None:
        found = self._profile(profile)
        new_id = len(self._draft.fetch(entries.ProfileMember, found.name)) + 1
        member = entries.ProfileMember(found.name, new_id, *call(found.actions, action, params))
        self._write(Change.INSERT, member)

    def do_act_prof_create_group(self, profile: str) -> None:
        name = self._profile(profile).name
        new_id = len(self._draft.fetch(entries.ProfileGroup, name)) + 1
        self._write(Change.INSERT, entries.ProfileGroup(name, new_id, ()))

    def do_act_prof_add_member_to_group(self, profile: str, member: str, group: str) -> None:
        name, added = self._profile(profile).name, entries.GroupMember(whole(member) + 1)
        for old in self._draft.fetch(entries.ProfileGroup, name, whole(group) + 1):
            return self._write(Change.MODIFY, old._replace(members=(*old.members, added)))
        raise BadInput(f"{name} has no group with the handle {group}")

    def do_table_indirect_add(self, table: str, *keys_and_member: str) -> None:
        entry, handle = _keyed(self._switch.table(table), keys_and_member)
        self._insert(entry._replace(member=whole(" ".join(handle)) + 1))

    def do_table_indirect_add_with_group(self, table: str, *keys_and_group: str) -> None:
        entry, handle = _keyed(self._switch.table(table), keys_and_group)
        self._insert(entry._replace(group=whole(" ".join(handle)) + 1))

    # Meters, registers, counters and value sets

    def do_meter_array_set_rates(self, meter: str, committed: str, peak: str) -> None:
        self._switch.set_meter(meter, Rates(*self._rate(committed), *self._rate(peak)))

    def do_meter_set_rates(self, meter: str, index: str, committed: str, peak: str) -> None:
        rates = Rates(*self._rate(committed), *self._rate(peak))
        for table in self._schema.tables.values():
            if f".{table.direct_meter}".endswith(f".{meter}"):
                entry = self._entry(table.name, index)
                cell = entries.DirectMeter(table.name, entry.key, rates, entry.priority)
                return self._write(Change.MODIFY, cell)
        return self._switch.set_meter(meter, rates, whole(index))

    def _rate(self, text: str) -> tuple[int, int]:
        """The file's rates are a microsecond, and P4Runtime's are whole numbers a second."""
        rate, _, burst = text.partition(":")
        try:
            exact = float(rate) * 1e6
        except ValueError:
            exact = -1
        if not (isfinite(exact) and exact >= 0):
            raise BadInput(f"write {text!r} as RATE:BURST, such as 0.001:10")
        if not isclose(rounded := max(round(exact), int(exact > 0)), exact):
            self._tell(f"P4Runtime's rates are whole, so {exact:g} a second becomes {rounded}")
        return rounded, whole(burst)

    def do_register_write(self, register: str, index: str, value: str) -> None:
        self._switch.set_register(register, value, whole(index))

    def do_register_reset(self, register: str) -> None:
        self._switch.set_register(register, 0)

    def do_counter_reset(self, counter: str) -> None:
        self._switch.reset_counter(counter)

    def do_pvs_add(self, value_set: str, value: str) -> None:
        found = find("value set", value_set, self._schema.value_sets.values())
        if len(found.fields) > 1:
            raise BadInput(f"{found.name} has several fields; fill it from Python")
        held = [m for old in self._draft.fetch(entries.ValueSet, found.name) for m in old.members]
        members = (*held, (values.match(found.fields[0], value),))
        self._write(Change.MODIFY, entries.ValueSet(found.name, members))


def _keyed(table: Table, words: tuple[str, ...]) -> tuple[TableEntry, list[str]]:
    """An entry without its action, and the words between `=>` and its priority."""
    arrow = words.index("=>") if "=>" in words else len(table.fields)
    keys, rest, priority = words[:arrow], [word for word in words[arrow:] if word != "=>"], 0
    if not table.fields or len(keys) != len(table.fields):
        names = ", ".join(field.name for field in table.fields) or "none; use table_set_default"
        raise BadInput(f"{len(keys)} values do not fit the keys of {table.name}: {names}")
    if table.has_priorities:
        if not rest:
            raise BadInput(f"an entry of {table.name} ends with its priority; add one")
        priority = MAX_PRIORITY - whole(rest.pop())
    key = (values.match(*pair, masking=True) for pair in zip(table.fields, keys, strict=True))
    return TableEntry(table.name, tuple(key), "", (), priority), rest

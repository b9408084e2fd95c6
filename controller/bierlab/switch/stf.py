"""p4c's Simple Test Framework: a file of entries, packets to send and packets to expect."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import zip_longest
from typing import TypeVar

from bierlab.errors import BadInput, unknown
from bierlab.switch.entries import (
    Change,
    CloneSession,
    Entity,
    Lpm,
    Match,
    MulticastGroup,
    Range,
    RegisterCell,
    Replica,
    TableEntry,
    Ternary,
    Update,
)
from bierlab.switch.kernel.target import KernelTarget
from bierlab.switch.layout import PORTS
from bierlab.switch.schema import Field, Table
from bierlab.switch.target import Target

T = TypeVar("T")
_ADD = re.compile(r"(\S+)\s+(\d+\s)?(.*?)(\S+?)\s*\((.*)\)\s*(?:=\s*\S+)?")
_PAIR = re.compile(r"([^\s:,]+)\s*:\s*([^\s,]+)")
_BITS_A_DIGIT = {"0x": 4, "0o": 3, "0b": 1}
_SILENT = ("wait", "mirroring_get", "register_read", "counter_read")
"""Commands that wait or print on BMv2. Here nothing is ever pending, and they check nothing."""


def run_stf(target: Target | KernelTarget, text: str) -> list[str]:
    """How the outputs differ from those expected: empty if the test passes."""
    test = _Test(target)
    for number, line in enumerate(text.splitlines(), 1):
        command, *rest = line.partition("#")[0].split(maxsplit=1) or ["wait"]
        if command.lower() in _SILENT:
            continue
        try:
            test.command(command.lower())("".join(rest).strip())
        except BadInput as error:
            raise BadInput(f"line {number}: {error}") from None
        except (ValueError, LookupError):
            raise BadInput(f"line {number}: cannot make sense of {line.strip()[:80]!r}") from None
    if not test.packets:
        raise BadInput("the test sends no packet, so it checks nothing; add a `packet` line")
    return test.differences()


class _Test:
    """The method `do_NAME` carries out the command NAME."""

    def __init__(self, target: Target | KernelTarget) -> None:
        self._target, self._tables = target, target.program.schema.tables.values()
        self._expected: defaultdict[int, list[str]] = defaultdict(list)
        self._sent: defaultdict[int, list[str]] = defaultdict(list)
        self._nodes: list[list[Replica]] = []
        self._groups: dict[int, list[Replica]] = {}
        self._sessions: dict[int, list[Replica]] = {}
        self.packets = 0

    def command(self, name: str) -> Callable[[str], None]:
        known = {each[3:]: getattr(self, each) for each in dir(self) if each.startswith("do_")}
        if name not in known:
            raise unknown("STF command", name, [*known, *_SILENT])
        return known[name]  # type: ignore[no-any-return]

    def differences(self) -> list[str]:
        found = [f"{count} lost: {fault.value}" for fault, count in self._target.faults().items()]
        for port in sorted({*self._expected, *self._sent}):
            if "" in self._expected[port]:  # a bare `expect` takes whatever comes
                continue
            pairs = zip_longest(self._expected[port], self._sent[port])
            found += [
                f"port {port}, packet {index}: expected {wanted or 'none'}, got {got or 'none'}"
                for index, (wanted, got) in enumerate(pairs, 1)
                if wanted is None or got is None or not re.match(wanted.replace("*", "."), got)
            ]
        return found

    def do_packet(self, arguments: str) -> None:
        port, data = _port_and_data(arguments)
        self.packets += 1
        for out, frame in self._target.process(port, bytes.fromhex(data)):
            self._sent[out].append(frame.hex())

    def do_expect(self, arguments: str) -> None:
        """A frame may go on beyond the pattern, unless that ends with $."""
        port, pattern = _port_and_data(arguments)
        if not re.fullmatch(r"[0-9a-f*]*\$?", pattern):
            raise ValueError(pattern)
        self._expected[port].append(pattern)

    def do_add(self, arguments: str) -> None:
        table, priority, given, entry = self._parse_entry(arguments)
        names = {field.name: field for field in table.fields}
        texts = {_find("match field", _field_name(name), names): text for name, text in given}
        key = tuple(_match(field, texts.get(field)) for field in table.fields)
        self._write(
            Change.INSERT, entry._replace(key=key, priority=priority * table.has_priorities)
        )

    def do_setdefault(self, arguments: str) -> None:
        self._write(Change.MODIFY, self._parse_entry(arguments)[-1])

    def _parse_entry(self, arguments: str) -> tuple[Table, int, list[tuple[str, str]], TableEntry]:
        if not (parts := _ADD.fullmatch(arguments.replace('"', ""))):
            raise ValueError(arguments)
        table = _find("table", parts[1], {table.full_name: table for table in self._tables})
        action = _find("action", parts[4], {a.full_name: a for a in table.actions.values()})
        names = {param.name: param for param in action.params}
        values = {_find("parameter", name, names): text for name, text in _PAIR.findall(parts[5])}
        params = tuple(_integer(values.get(param, "0")) for param in action.params)
        entry = TableEntry(table.name, (), action.name, params)
        return table, int(parts[2] or 0) + 1, _PAIR.findall(parts[3]), entry

    def do_mc_mgrp_create(self, arguments: str) -> None:
        self._groups[_integer(arguments)] = []
        self._write(Change.INSERT, MulticastGroup(_integer(arguments), ()))

    def do_mc_node_create(self, arguments: str) -> None:
        instance, *ports = map(_integer, arguments.split())
        self._nodes.append([Replica(port, instance) for port in ports])

    def do_mc_node_associate(self, arguments: str) -> None:
        group, node = map(_integer, arguments.split())
        self._groups[group] += self._nodes[node]
        self._write(Change.MODIFY, MulticastGroup(group, tuple(self._groups[group])))
        for session, replicas in self._sessions.items():
            self._write(Change.MODIFY, CloneSession(session, tuple(replicas)))

    def do_mirroring_add(self, arguments: str) -> None:
        session, port = map(_integer, arguments.split())
        self._mirror(session, [Replica(port)])

    def do_mirroring_add_mc(self, arguments: str) -> None:
        session, group = map(_integer, arguments.split())
        self._mirror(session, self._groups[group])

    def _mirror(self, session: int, replicas: list[Replica]) -> None:
        change = Change.MODIFY if session in self._sessions else Change.INSERT
        self._sessions[session] = replicas
        self._write(change, CloneSession(session, tuple(replicas)))

    def do_register_write(self, arguments: str) -> None:
        name, index, value = arguments.split()
        cell = RegisterCell(self._register(name), _integer(index), _integer(value))
        self._write(Change.MODIFY, cell)

    def do_register_reset(self, name: str) -> None:
        self._write(Change.MODIFY, RegisterCell(self._register(name), None))

    def _register(self, name: str) -> str:
        registers = self._target.program.schema.registers.values()
        return _find("register", name, {each.full_name: each.name for each in registers})

    def _write(self, change: Change, entry: Entity) -> None:
        self._target.write([Update(change, entry)])


def _port_and_data(arguments: str) -> tuple[int, str]:
    port, *data = arguments.split()
    if not 0 <= _integer(port) < PORTS:
        raise BadInput(f"ports are numbered from 0 to {PORTS - 1}")
    return _integer(port), "".join(data).lower()


def _find(kind: str, name: str, known: dict[str, T]) -> T:
    """By its whole name, or by the end of it."""
    matches = [name] if name in known else [each for each in known if each.endswith(f".{name}")]
    if len(matches) > 1:
        raise BadInput(f"the {kind} {name!r} could be any of {', '.join(matches)}")
    if not matches:
        raise unknown(kind, name, known)
    return known[matches[0]]


def _field_name(name: str) -> str:
    return re.sub(r"\bvalid$", "$valid$", re.sub(r"\$(\d+)", r"[\1]", name))


def _integer(text: str) -> int:
    return int(text, 0 if text[:2].lower() in _BITS_A_DIGIT else 10)


def _match(field: Field, text: str | None) -> Match:
    if text is None:
        return 0 if field.kind == "exact" else None
    if field.kind == "range":
        ends = text.split("->")
        return Range(_integer(ends[0]), _integer(ends[-1]))
    if "/" in text:
        value, length = text.split("/")
        return Lpm(_integer(value), _integer(length))
    if "&&&" in text:
        number, mask = map(_integer, text.split("&&&"))
        return Ternary(number & mask, mask)
    if field.kind in ("exact", "optional"):
        return _integer(text)
    number, mask = _integer(text.replace("*", "0")), (1 << field.bits) - 1
    if step := _BITS_A_DIGIT.get(text[:2].lower()):  # a digit that is left out matches anything
        mask &= int("".join(("0" if digit == "*" else "1") * step for digit in text[2:]), 2)
    if field.kind == "ternary":
        return Ternary(number, mask)
    return Lpm(number, field.bits - text.count("*") * (step or 0))

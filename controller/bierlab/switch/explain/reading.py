"""From the notes that a recording pipeline leaves to the steps of an explanation."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import PurePath

from bierlab.switch import layout
from bierlab.switch.compiled import Event, Legend
from bierlab.switch.entries import Lpm, Match, Range, Ternary
from bierlab.switch.explain.steps import Explanation, Step, number
from bierlab.switch.layout import Row
from bierlab.switch.store import Store

_TEMPORARY = re.compile(r"(tmp|key|retval|hasReturned|hasExited|_padding)(_\d+)?")
_DROP_FIELD = "standard_metadata.egress_spec"


class Reader:
    """The method `on_KIND` makes the step for an event of that kind, if it has one."""

    def __init__(
        self, legend: Legend, store: Store, row_at: Callable[[str, int], Row | None]
    ) -> None:
        self._legend, self._store, self._row_at = legend, store, row_at
        self._before = self._now = bytes(legend.packet_bytes)
        self._steps: list[Step] = []
        self._dropped_at, self._in_action, self._resume_at = "", False, (0, "")

    def read(self, results: Iterable[tuple[int, bytes]]) -> Explanation:
        outputs, notes = [], 0
        for port, content in results:
            if port < layout.PORTS:
                outputs.append((port, content))
                text = f"sent {len(content)} bytes to port {port}"
                self._steps.append(Step("send", text, values={"port": port}))
                continue
            event, notes = self._legend.events[port - layout.PORTS], notes + 1
            self._before, self._now = self._now, content[8:]
            word = int.from_bytes(content[:8], "big")
            if step := getattr(self, f"on_{event.kind}")(event, word):
                self._add(step)
            if notes == self._legend.most_notes:
                self._steps.append(Step("stage", f"only sends are told after {notes:,} steps"))
        return Explanation(self._steps, outputs)

    def _add(self, step: Step) -> None:
        """p4c makes several primitives of one statement."""
        last = self._steps[-1] if self._steps else None
        if last and last.kind == step.kind == "statement" and last.source == step.source:
            again = last.changes.keys() & step.changes.keys()
            if not again and (step.name in last.name or last.name in step.name):
                name, changes = max(last.name, step.name, key=len), {**last.changes, **step.changes}
                step = replace(self._steps.pop(), name=name, changes=changes)
        self._steps.append(step)

    def _value(self, name: str, packet: bytes) -> int:
        start, bits = self._legend.fields[name]
        covering = packet[start // 8 : (start + bits + 7) // 8]
        return int.from_bytes(covering, "big") >> -(start + bits) % 8 & (1 << bits) - 1

    def _changes(self) -> dict[str, tuple[int, int]]:
        names = self._legend.fields if self._before != self._now else ()
        pairs = ((n, self._value(n, self._before), self._value(n, self._now)) for n in names)
        return {n: (a, b) for n, a, b in pairs if a != b and not _TEMPORARY.fullmatch(n)}

    def on_stage(self, event: Event, _: int) -> Step:
        self._dropped_at, self._in_action = "", False
        port = self._value("standard_metadata.egress_port", self._now)
        return Step("stage", event.name.format(port=port))

    def on_state(self, event: Event, _: int) -> Step:
        changes = self._changes()
        headers = [name.rpartition(".")[0] for name in changes if name.endswith(".$valid$")]
        fields = [name for name in self._legend.fields if name.rpartition(".")[0] in headers]
        values = {name: self._value(name, self._now) for name in fields if "$" not in name}
        rest = {name: pair for name, pair in changes.items() if name not in fields}
        return Step("state", event.name, ", ".join(headers), _where(event), values, rest)

    def on_reject(self, _: Event, __: int) -> Step:
        code = self._value("standard_metadata.parser_error", self._now)
        return Step("traffic", f"the parser stops with {self._legend.errors.get(code, code)}")

    def on_if(self, event: Event, truth: int) -> Step:
        return Step("if", event.name, "true" if truth else "false", _where(event))

    def on_table(self, event: Event, record: int) -> Step:
        key = {name: self._value(field, self._now) & mask for name, field, mask in event.parts}
        outcome = "hit" if record else "miss"
        if record and (row := self._row_at(event.name, record)):
            outcome += f" [{', '.join(map(_match, row.key))}]"
            outcome += f" of priority {row.priority}" * bool(row.priority)
        return Step("table", event.name, outcome, _where(event), key)

    def on_action(self, event: Event, record: int) -> Step:
        params, self._in_action = {}, True
        for name, bits, given in event.parts:
            at, size = record + given, layout.container_bytes(bits)
            params[name] = (
                int.from_bytes(self._store.memory[at : at + size], "big") if record else given
            )
        return Step("action", event.name, "", _where(event), params)

    def on_statement(self, event: Event, _: int) -> Step:
        changes = self._changes()
        if changes.get(_DROP_FIELD, (0, -1))[1] == self._store.word(layout.DROP_PORT):
            self._dropped_at = _where(event)
        return Step(
            "statement", event.name, "", _where(event), changes=changes, in_action=self._in_action
        )

    def on_block(self, *_: object) -> None:
        self._in_action = False

    def on_effect(self, event: Event, _: int) -> Step | None:
        changes = self._changes()
        return Step("statement", event.name, changes=changes) if changes else None

    def on_traffic(self, event: Event, word: int) -> Step:
        return Step("traffic", event.name.format(word))

    def on_clone(self, event: Event, session: int) -> Step:
        self._resume_at = len(self._steps) + 1, self._dropped_at
        return self.on_traffic(event, session)

    def on_resume(self, *_: object) -> None:
        """An ingress clone is parsed again, just as its original was."""
        count, self._dropped_at = self._resume_at
        self._steps[count:] = [step for step in self._steps[count:] if step.kind == "drop"]

    def on_drop(self, event: Event, word: int) -> Step:
        return Step("drop", event.name.format(word))

    def on_marked(self, event: Event, _: int) -> Step:
        return Step("drop", event.name, source=self._dropped_at)


def _where(event: Event) -> str:
    return f"{PurePath(event.file).name}:{event.line}" if event.file else ""


def _match(match: Match) -> str:
    match match:
        case Lpm(value, length):
            return f"{number(value)}/{length}"
        case Ternary(value, mask):
            return f"{number(value)} &&& {number(mask)}"
        case Range(low, high):
            return f"{number(low)}..{number(high)}"
    return "_" if match is None else number(match)

"""An explanation, as plain values, as text and as JSON."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Literal

Kind = Literal["stage", "state", "if", "table", "action", "statement", "traffic", "drop", "send"]
_LONGEST_HEX = 66  # 256 bits are shown whole


@dataclass(frozen=True)
class Step:
    kind: Kind
    name: str
    """Of the stage, state, table or action; a condition's or statement's text; or what happened."""
    outcome: str = ""
    """The headers that a state extracted, `true` or `false`, or `miss` or `hit` with the entry."""
    source: str = ""
    """FILE:LINE."""
    values: Mapping[str, int] = field(default_factory=dict)
    """What a state extracted, a table's key, an action's parameters, or the `port` of a send."""
    changes: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """Each field that changed, before and after. A header's validity is its field `$valid$`."""
    in_action: bool = False
    """Whether a statement belongs to the last action, rather than to an `apply` block."""

    @property
    def title(self) -> str:
        values = ", ".join(f"{name}={number(value)}" for name, value in self.values.items())
        return {
            "state": f"state {self.name}",
            "if": f"if ({self.name})",
            "table": f"table {self.name} [{values}]",
            "action": f"action {self.name}({values})",
            "drop": f"dropped: {self.name}",
        }.get(self.kind, self.name)

    @property
    def results(self) -> str:
        changes = (f"{name} {number(a)} -> {number(b)}" for name, (a, b) in self.changes.items())
        return ", ".join(filter(None, (self.outcome, *changes)))

    def __str__(self) -> str:
        results = f"  => {self.results}" * bool(self.results)
        return self.title + results + f"  ({self.source})" * bool(self.source)


@dataclass(frozen=True)
class Explanation:
    steps: list[Step]
    outputs: list[tuple[int, bytes]]
    """What `process` would give."""

    @property
    def drops(self) -> list[Step]:
        return [step for step in self.steps if step.kind == "drop"]

    def lines(self) -> Iterator[str]:
        return ("  " * ((step.kind != "stage") + step.in_action) + str(step) for step in self.steps)

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def to_json(self) -> str:
        """Numbers are in hex, as Python limits the length of decimal ones."""
        steps = [
            asdict(step)
            | {
                "values": {name: hex(value) for name, value in step.values.items()},
                "changes": {name: list(map(hex, pair)) for name, pair in step.changes.items()},
            }
            for step in self.steps
        ]
        return json.dumps([steps, [(port, frame.hex()) for port, frame in self.outputs]])

    @classmethod
    def from_json(cls, text: str | bytes) -> "Explanation":
        steps, outputs = json.loads(text)
        for step in steps:
            step["values"] = {name: int(value, 16) for name, value in step["values"].items()}
            step["changes"] = {n: (int(a, 16), int(b, 16)) for n, (a, b) in step["changes"].items()}
        return cls([Step(**step) for step in steps], [(p, bytes.fromhex(f)) for p, f in outputs])


def number(value: int) -> str:
    text = str(value) if value < 1024 else hex(value)
    return text if len(text) <= _LONGEST_HEX else f"{text[:18]}...{text[-8:]}"

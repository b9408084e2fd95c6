"""The events that tables, actions and statements note. Only a recording pipeline keeps them."""

import re
from collections.abc import Sequence
from typing import Any

from bierlab.switch.compiled import Event
from bierlab.switch.layout import TableLayout
from bierlab.switch.lowering.code import Code
from bierlab.switch.lowering.packet import field_name
from bierlab.switch.lowering.places import Place
from bierlab.switch.lowering.words import Word

_WRAPPER = re.compile(r"\w*\d|act")
"""The names of the actions that p4c puts plain statements in."""


def of(kind: str, node: Any, name: str | None = None, parts: tuple[Any, ...] = ()) -> Event:
    """Without a name, it goes by its text in the source."""
    info = node.get("source_info") or {}
    text = " ".join(info.get("source_fragment", "").split()) or node.get("name") or node.get("op")
    return Event(kind, name or text, info.get("filename", ""), info.get("line", 0), parts)


def table(code: Code, spec: Any, plan: TableLayout, found: Word) -> None:
    parts = tuple(
        (each.get("name") or field_name(*each["target"]), field_name(*each["target"]), field.mask)
        for each, field in zip(spec["key"], plan.key, strict=True)
    )
    code.note(of("table", spec, spec["name"], parts), found)


def action(code: Code, spec: Any, params: Sequence[Place | int], is_fixed: bool) -> None:
    """Each parameter is a constant, or lies at an offset from the event's word in the store."""
    if is_fixed and _WRAPPER.fullmatch(spec["name"]):
        code.note(Event("block", ""))
        return
    parts = tuple(
        (each["name"], each["bitwidth"], p if isinstance(p, int) else p.address.offset)
        for each, p in zip(spec["runtime_data"], params, strict=True)
    )
    record = next((p.address.index for p in params if isinstance(p, Place)), None)
    code.note(of("action", spec, spec["name"], parts), record or 0)

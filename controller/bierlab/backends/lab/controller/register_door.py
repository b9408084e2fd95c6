"""Adds a door to a compiled program's registers, as BMv2's P4Runtime server has no way to them.

A frame that comes in by the door's port skips the program. It names an operation, which reads or
writes a run of cells, and goes back out with their values. No other frame is changed.
"""

import json
from typing import NamedTuple

from bierlab.backends.lab.controller.bmv2_json import (
    Json,
    add_table,
    append,
    field,
    free_id,
    operand,
    operation,
    primitive,
    wrapped,
)
from bierlab.program import P4Program

_NAME = "bierlab_registers"
_STANDARD = "standard_metadata"
_VALUES_BYTES, _MOST_CELLS = 1024, 128
TAG_BYTES, OPERATION_BYTES, INDEX_BYTES = 14, 2, 4
"""A frame has these, and then the cells. The tag lies where Ethernet's header would."""


class Array(NamedTuple):
    size: int
    run: int
    """The cells that `read` and `fill` take, from the index on."""
    read: int
    fill: int
    write: int
    """Like `read` and `fill`, an operation's number. It takes one cell."""


class Layout(NamedTuple):
    arrays: dict[str, Array]
    """By full name."""
    cell_bytes: int
    cells: int
    """In each frame."""


def with_door(program: P4Program, port: int) -> tuple[P4Program, Layout]:
    source = json.loads(program.bmv2_json)
    layout = _layout(source["register_arrays"])
    _add_header(source, layout)
    _parse_at(port, source["parsers"][0])
    source["deparsers"][0]["order"].insert(0, _NAME)
    for pipeline in source["pipelines"]:
        is_ingress = pipeline["name"] == "ingress"
        if is_ingress:
            _add_operations(source, pipeline, layout, port)
        _branch_first(source, pipeline, _NAME if is_ingress else None)
    return P4Program(json.dumps(source), program.p4info_text), layout


def _layout(registers: list[Json]) -> Layout:
    cell_bytes = -(-max(each["bitwidth"] for each in registers) // 8)
    cells = max(1, min(_MOST_CELLS, _VALUES_BYTES // cell_bytes))
    arrays = {
        each["name"]: Array(each["size"], min(cells, each["size"]), *range(3 * n, 3 * n + 3))
        for n, each in enumerate(registers)
    }
    return Layout(arrays, cell_bytes, cells)


def _add_header(source: Json, layout: Layout) -> None:
    sizes = {"tag": TAG_BYTES, "operation": OPERATION_BYTES, "index": INDEX_BYTES}
    sizes |= {f"cell{at}": layout.cell_bytes for at in range(layout.cells)}
    fields = [[name, 8 * size, False] for name, size in sizes.items()]
    append(source["header_types"], name=_NAME, fields=fields)
    append(source["headers"], name=_NAME, header_type=_NAME, metadata=False, pi_omit=True)


def _parse_at(port: int, parser: Json) -> None:
    def otherwise(state: str | None) -> Json:
        return {"type": "default", "value": None, "mask": None, "next_state": state}

    states = parser["parse_states"]
    extract = primitive("extract", {"type": "regular", "value": _NAME})
    append(
        states, name=_NAME, parser_ops=[extract], transition_key=[], transitions=[otherwise(None)]
    )
    by_door = {"type": "hexstr", "value": f"{port:#06x}", "mask": None, "next_state": _NAME}
    append(
        states,
        name=f"{_NAME}_or_not",
        parser_ops=[],
        transition_key=[field(_STANDARD, "ingress_port")],
        transitions=[by_door, otherwise(parser["init_state"])],
    )
    parser["init_state"] = f"{_NAME}_or_not"


def _add_operations(source: Json, ingress: Json, layout: Layout, port: int) -> None:
    back = primitive("assign", field(_STANDARD, "egress_spec"), operand(port))
    ids = [
        append(source["actions"], name=f"{_NAME}_{n}", runtime_data=[], primitives=[*steps, back])
        for n, steps in enumerate(
            steps for name, array in layout.arrays.items() for steps in _operations(name, array.run)
        )
    ]
    key = {"match_type": "exact", "name": "operation", "target": [_NAME, "operation"], "mask": None}
    entries = [
        {
            "match_key": [{"match_type": "exact", "key": f"{number:#06x}"}],
            "action_entry": {"action_id": action_id, "action_data": []},
            "priority": number + 1,
        }
        for number, action_id in enumerate(ids)
    ]
    add_table(source, ingress, _NAME, ids).update(key=[key], entries=entries)


def _operations(register: str, run: int) -> list[list[Json]]:
    """Read, fill and write."""
    array = {"type": "register_array", "value": register}
    places = [wrapped(operation("+", field(_NAME, "index"), at)) for at in range(run)]
    cells = [field(_NAME, f"cell{at}") for at in range(run)]
    fill = [primitive("register_write", array, place, cells[0]) for place in places]
    pairs = zip(cells, places, strict=True)
    return [[primitive("register_read", cell, array, at) for cell, at in pairs], fill, fill[:1]]


def _branch_first(source: Json, pipeline: Json, table: str | None) -> None:
    name = f"{_NAME}_{pipeline['name']}"
    pipeline["conditionals"].append(
        {
            "name": name,
            "id": free_id([node for each in source["pipelines"] for node in each["conditionals"]]),
            "expression": operation("==", field(_NAME, "$valid$"), 1),
            "true_next": table,
            "false_next": pipeline["init_table"],
        }
    )
    pipeline["init_table"] = name

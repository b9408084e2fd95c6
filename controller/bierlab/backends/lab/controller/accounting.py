"""Adds a counter to a compiled P4 program, from which the frames that a switch loses follow.

BMv2 drops at a full egress queue without a trace, and so does a link whose MTU is too small. So
the end of ingress counts what goes into the queues, and the end of egress what came out, and by
which port. The counting changes no packet, and suits any v1model program.
"""

import json
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from bierlab.backends.lab.controller.bmv2_json import (
    Json,
    add_table,
    append,
    field,
    operand,
    operation,
    primitive,
    wrapped,
)
from bierlab.program import P4Program

COUNTER = "bierlab_accounting"
_COUNTER_ID = 0x12FFFFFF
"""In the range of counters (P4Runtime, section 6.3)."""
_DROP_PORT = 511
_STANDARD = "standard_metadata"
_FLAGS = {"resubmit": "ingress", "recirculate": "egress"}
_CLONES = {"clone_ingress_pkt_to_egress": "ingress", "clone_egress_pkt_to_egress": "egress"}


class Cells(NamedTuple):
    """What each index of the counter counts. Index 0 takes what is of no interest."""

    queued: range
    """By multicast group, with unicast as group 0."""
    cloned: range
    """By session."""
    received: range
    """By port."""
    sent: range
    """By port. Port 0, which no switch has, stands for all that egress did not send."""

    @classmethod
    def of(cls, groups: int, sessions: int, ports: int) -> "Cells":
        """For ids below these."""
        starts = list(accumulate([groups, sessions, ports, ports], initial=1))
        return cls(*map(range, starts, starts[1:]))


def with_accounting(program: P4Program, cells: Cells) -> P4Program:
    source = json.loads(program.bmv2_json)
    size = cells.sent.stop
    append(source["counter_arrays"], name=COUNTER, size=size, is_direct=False)
    fields = [
        [f"{gress}_{what}", 32, False] for gress in _FLAGS.values() for what in ("again", "clone")
    ]
    append(source["header_types"], name=COUNTER, fields=fields)
    append(source["headers"], name=COUNTER, header_type=COUNTER, metadata=True, pi_omit=True)
    for pipeline in source["pipelines"]:
        counting = [_count(index) for index in _indexes(pipeline["name"], cells)]
        own = {action_id for table in pipeline["tables"] for action_id in table["action_ids"]}
        for action in source["actions"]:
            if action["id"] in own:
                action["primitives"] = _noting(action["primitives"], counting)
        _end_with(source, pipeline, counting)
    preamble = f'preamble {{ id: {_COUNTER_ID} name: "{COUNTER}" alias: "{COUNTER}" }}'
    declared = f"\ncounters {{ {preamble} spec {{ unit: BOTH }} size: {size} }}\n"
    return P4Program(json.dumps(source), program.p4info_text + declared)


def _indexes(gress: str, cells: Cells) -> Iterator[Json]:
    """The cells in which a packet is counted at the end of ingress or egress."""
    goes_round = operation("!=", field(COUNTER, f"{gress}_again"), 0)
    dropped = operation("==", field(_STANDARD, "egress_spec"), _DROP_PORT)
    session = field(COUNTER, f"{gress}_clone")
    yield _choose(operation("==", session, 0), 0, _cell(cells.cloned, session))
    if gress == "ingress":
        group, port = field(_STANDARD, "mcast_grp"), field(_STANDARD, "ingress_port")
        nowhere = operation("or", goes_round, operation("and", dropped, operation("==", group, 0)))
        yield _choose(nowhere, 0, _cell(cells.queued, group))
        is_new = operation("==", field(_STANDARD, "instance_type"), 0)
        yield _choose(is_new, _cell(cells.received, port), 0)
    else:
        sent = _cell(cells.sent, field(_STANDARD, "egress_port"), otherwise=cells.sent[0])
        yield _choose(operation("or", goes_round, dropped), cells.sent[0], sent)


def _noting(primitives: list[Json], counting: list[Json]) -> list[Json]:
    """An action that counts before it exits, and notes what the standard metadata does not show."""
    pieces = [[*_before(call, counting), call] for call in primitives]
    starts = [0, *accumulate(map(len, pieces))]
    for call in primitives:
        if call["op"] in ("_jump", "_jump_if_zero"):
            call["parameters"][-1] = operand(starts[int(call["parameters"][-1]["value"], 16)])
    return [call for piece in pieces for call in piece]


def _before(call: Json, counting: list[Json]) -> list[Json]:
    op = call["op"]
    if op in _FLAGS:
        return [primitive("assign", field(COUNTER, f"{_FLAGS[op]}_again"), operand(1))]
    if op in _CLONES:
        return [primitive("assign", field(COUNTER, f"{_CLONES[op]}_clone"), call["parameters"][0])]
    return counting if op == "exit" else []


def _end_with(source: Json, pipeline: Json, primitives: list[Json]) -> None:
    """Lead every way out of a pipeline through a last table, which runs `primitives`."""
    name = f"{COUNTER}_{pipeline['name']}"
    _lead_to(name, pipeline, "init_table")
    for branch in pipeline["conditionals"]:
        _lead_to(name, branch, "true_next", "false_next")
    for table in pipeline["tables"]:
        _lead_to(name, table, "base_default_next")
        _lead_to(name, table["next_tables"], *table["next_tables"])
    action_id = append(source["actions"], name=name, runtime_data=[], primitives=primitives)
    add_table(source, pipeline, name, [action_id])


def _lead_to(name: str, node: Json, *exits: str) -> None:
    node.update({key: name for key in exits if node[key] is None})


def _count(index: Json) -> Json:
    return primitive("count", {"type": "counter_array", "value": COUNTER}, wrapped(index))


def _cell(cells: range, number: Json, otherwise: int = 0) -> Json:
    return _choose(
        operation("<", number, len(cells)), operation("+", number, cells.start), otherwise
    )


def _choose(condition: Json, then: Json | int, otherwise: Json | int) -> Json:
    return wrapped(operation("?", then, otherwise)["value"] | {"cond": condition})

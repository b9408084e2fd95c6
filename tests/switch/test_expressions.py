"""Random expressions, of any width and sign, against Python's own integers."""

import json
import operator
import random
from functools import cache

import pytest

from bierlab.program import P4Program
from support import features

WIDTHS = {"a": 1, "b": 7, "c": 13, "d": 32, "e": 63, "f": 64, "g": 65, "h": 128, "i": 203}
WIDTHS |= {"j": 520, "s": 9, "t": 64, "u": 71}
SIGNED = "stu"
BYTES = sum(WIDTHS.values()) // 8
BINARY = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "/": operator.floordiv,
    "%": operator.mod,
    "two_comp_mod": lambda value, bits: (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1),
    "sat_cast": lambda value, bits: max(-(2 ** (bits - 1)), min(value, 2 ** (bits - 1) - 1)),
    "usat_cast": lambda value, bits: max(0, min(value, 2**bits - 1)),
}
RELATIONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def field(name):
    return {"type": "field", "value": ["values", name]}


def constant(value):
    return {"type": "hexstr", "value": hex(value)}


def node(op, left, right, **more):
    return {"type": "expression", "value": {"op": op, "left": left, "right": right, **more}}


def expression(rng, depth):
    def operand():
        return expression(rng, depth - 1)

    if depth == 0:
        if rng.randrange(5):
            return field(rng.choice(list(WIDTHS)))
        return constant(rng.choice([1, -1]) * rng.getrandbits(rng.choice([3, 64, 130])))
    match op := rng.choice([*BINARY, "~", "?", "b2d"]):
        case "~":
            return node(op, None, operand())
        case "?":
            relation = node(rng.choice(list(RELATIONS)), operand(), operand())
            return node(op, operand(), operand(), cond=relation)
        case "b2d":
            return node(op, None, node(rng.choice(list(RELATIONS)), operand(), operand()))
        case "<<" | ">>":
            fixed = constant(rng.choice([0, 1, 63, 64, 65, 200]))
            variable = node("&", field(rng.choice("bcd")), constant(rng.choice([31, 511])))
            return node(op, operand(), rng.choice([fixed, variable]))
        case "*":
            return node(op, field(rng.choice("cefghstu")), field(rng.choice("bdfgt")))
        case "/" | "%":
            return node(
                op, field(rng.choice("def")), node("|", field(rng.choice("bf")), constant(1))
            )
        case "two_comp_mod" | "sat_cast" | "usat_cast":
            return node(op, operand(), constant(rng.choice([2, 8, 64, 65, 128])))
    return node(op, operand(), operand())


def evaluate(tree, values):
    kind, value = tree["type"], tree["value"]
    if kind != "expression":
        return values[value[1]] if kind == "field" else int(value, 16)
    op, right = value["op"], evaluate(value["right"], values)
    if value["left"] is None:
        return ~right if op == "~" else int(right)
    left = evaluate(value["left"], values)
    if op == "?":
        return left if evaluate(value["cond"], values) else right
    return (BINARY.get(op) or getattr(operator, RELATIONS[op]))(left, right)


@cache
def assignments():
    """The target is often an operand too, and often not aligned."""
    rng = random.Random(0)
    in_place = [node(op, field("j"), constant(n)) for op in ("<<", ">>") for n in (3, 64, 131)]
    in_place += [node(op, field("j"), field("b")) for op in ("<<", ">>", "+", "-")]
    drawn = [(rng.choice(list(WIDTHS)), expression(rng, rng.choice([1, 2, 3]))) for _ in range(150)]
    return [("j", tree) for tree in in_place] + drawn


@cache
def program():
    """The frame's port picks an assignment. All else is the skeleton of a real program."""
    document = json.loads(features.FEATURES.bmv2_json)
    fields = [[name, bits, name in SIGNED] for name, bits in WIDTHS.items()]
    document["header_types"].append({"name": "values_t", "fields": fields})
    document["headers"].append(
        {"name": "values", "id": 999, "header_type": "values_t", "metadata": False}
    )
    port, primitives = {"type": "field", "value": ["standard_metadata", "ingress_port"]}, []
    for number, (target, tree) in enumerate(assignments()):
        skip = [node("b2d", None, node("==", port, constant(number))), constant(2 * number + 2)]
        primitives.append({"op": "_jump_if_zero", "parameters": skip})
        primitives.append({"op": "assign", "parameters": [field(target), tree]})
    extract = {"op": "extract", "parameters": [{"type": "regular", "value": "values"}]}
    state = {"name": "start", "parser_ops": [extract], "transition_key": [], "transitions": []}
    table = {"name": "t", "key": [], "max_size": 1, "with_counters": False, "action_ids": [0]}
    table["default_entry"] = {"action_id": 0, "action_data": [], "action_entry_const": True}
    ingress = {"name": "ingress", "init_table": "t", "conditionals": []}
    document |= {
        "parsers": [{"init_state": "start", "parse_states": [state]}],
        "deparsers": [{"order": ["values"]}],
        "actions": [{"id": 0, "name": "a", "runtime_data": [], "primitives": primitives}],
        "pipelines": [
            ingress | {"tables": [table | {"next_tables": {"a": None}}]},
            ingress | {"name": "egress", "init_table": None, "tables": []},
        ],
        "checksums": [],
    }
    return P4Program(json.dumps(document), "")


def packed(values):
    bits = "".join(f"{values[name] % 2**width:0{width}b}" for name, width in WIDTHS.items())
    return int(bits, 2).to_bytes(BYTES, "big")


def edgy(rng, name):
    bits = WIDTHS[name]
    raw = rng.choice([0, 1, 2**bits - 1, 2 ** (bits - 1), 2 ** min(bits, 64) - 1])
    raw = rng.choice([raw, rng.getrandbits(bits)])
    return BINARY["two_comp_mod"](raw, bits) if name in SIGNED else raw


@features.in_both
def test_an_assignment_stores_the_low_bits_of_the_exact_result_and_touches_nothing_else(make):
    switch, rng = make(program()), random.Random(1)
    for port, (target, tree) in enumerate(assignments()):
        for _ in range(40):
            values = {name: edgy(rng, name) for name in WIDTHS}
            expected = packed(values | {target: evaluate(tree, values)})
            if switch.process(port, packed(values)) != [(0, expected)]:
                pytest.fail(f"{target} = {json.dumps(tree)} is wrong for {values}")

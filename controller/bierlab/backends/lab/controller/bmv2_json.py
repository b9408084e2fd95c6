"""Adding to the JSON that BMv2 runs."""

from typing import Any

Json = dict[str, Any]


def add_table(source: Json, pipeline: Json, name: str, action_ids: list[int]) -> Json:
    """A table with no key, whose default is the first action, and which ends its pipeline."""
    actions = [action["name"] for action in source["actions"] if action["id"] in action_ids]
    default = {"action_const": True, "action_data": [], "action_entry_const": True}
    table = {
        "name": name,
        "id": free_id([table for each in source["pipelines"] for table in each["tables"]]),
        "key": [],
        "match_type": "exact",
        "type": "simple",
        "max_size": len(actions),
        "with_counters": False,
        "support_timeout": False,
        "direct_meters": None,
        "action_ids": action_ids,
        "actions": actions,
        "base_default_next": None,
        "next_tables": dict.fromkeys(actions),
        "default_entry": {"action_id": action_ids[0], **default},
    }
    pipeline["tables"].append(table)
    return table


def append(objects: list[Json], **attributes: object) -> int:
    objects.append({"id": (new_id := free_id(objects)), **attributes})
    return new_id


def free_id(objects: list[Json]) -> int:
    return int(1 + max((each["id"] for each in objects), default=-1))


def operation(op: str, left: Json | int, right: Json | int) -> Json:
    return wrapped({"op": op, "left": operand(left), "right": operand(right)})


def wrapped(value: Json) -> Json:
    return {"type": "expression", "value": value}


def operand(value: Json | int) -> Json:
    return {"type": "hexstr", "value": hex(value)} if isinstance(value, int) else value


def field(header: str, name: str) -> Json:
    return {"type": "field", "value": [header, name]}


def primitive(op: str, *parameters: Json) -> Json:
    return {"op": op, "parameters": list(parameters)}

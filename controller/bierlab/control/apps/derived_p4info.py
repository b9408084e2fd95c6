"""A P4Info for a compiled program that came without one, as those for BMv2's Thrift CLI do.

The JSON does not say enough for digests, value sets, packet-in or packet-out.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from google.protobuf import text_format
from p4.config.v1 import p4info_pb2

Json = dict[str, Any]
_IDS = p4info_pb2.P4Ids


def p4info_for(compiled: Json) -> str:
    info = p4info_pb2.P4Info()
    profiles = [each for gress in compiled["pipelines"] for each in gress["action_profiles"]]
    for profile, preamble in _named(profiles, _IDS.ACTION_PROFILE):
        selects = "selector" in profile
        info.action_profiles.add(preamble=preamble, with_selector=selects, size=profile["max_size"])
    _add_tables(info, compiled)
    _add_arrays(info, compiled)
    return str(text_format.MessageToString(info))


def _named(objects: list[Json], prefix: int) -> Iterator[tuple[Json, Json]]:
    """Each with its preamble. The alias is the last part of the name, where no other has it."""
    uses = Counter(each["name"].rpartition(".")[2] for each in objects)
    for number, each in enumerate(objects, 1):
        name, last = each["name"], each["name"].rpartition(".")[2]
        alias = last if uses[last] == 1 else name
        yield each, {"id": prefix << 24 | number, "name": name, "alias": alias}


def _add_tables(info: Any, compiled: Json) -> None:
    every = (table for gress in compiled["pipelines"] for table in gress["tables"])
    tables = [table for table in every if not _is_compilers(table)]
    used = {name for table in tables for name in table["actions"]}
    actions = {each["name"]: each for each in compiled["actions"] if each["name"] in used}
    for action, preamble in _named(list(actions.values()), _IDS.ACTION):
        params = [{"id": n, **param} for n, param in enumerate(action["runtime_data"], 1)]
        info.actions.add(preamble=preamble, params=params)
    action_ids, widths = _ids(info.actions), _widths(compiled)
    for table, preamble in _named(tables, _IDS.TABLE):
        added = info.tables.add(
            preamble=preamble,
            match_fields=[_match(n, key, widths) for n, key in enumerate(table["key"], 1)],
            action_refs=[{"id": action_ids[name]} for name in table["actions"]],
            size=table["max_size"],
            is_const_table="entries" in table,
            idle_timeout_behavior=int(table["support_timeout"]),
        )
        for profile in info.action_profiles:
            if profile.preamble.name == table.get("action_profile"):
                added.implementation_id = profile.preamble.id
                profile.table_ids.append(added.preamble.id)


def _is_compilers(table: Json) -> bool:
    """p4c makes tables of its own for `apply` blocks and `switch` statements."""
    return "." not in table["name"] and table["name"].startswith(("tbl_", "switch_"))


def _ids(described: Any) -> dict[str, int]:
    return {each.preamble.name: each.preamble.id for each in described}


def _widths(compiled: Json) -> dict[tuple[str, ...], int]:
    types = {each["name"]: each["fields"] for each in compiled["header_types"]}
    return {
        (header["name"], name): bits
        for header in compiled["headers"]
        for name, bits, *_ in [*types[header["header_type"]], ("$valid$", 1)]
    }


def _match(number: int, key: Json, widths: dict[tuple[str, ...], int]) -> Json:
    return {
        "id": number,
        "name": key.get("name") or ".".join(key["target"]),
        "bitwidth": widths[tuple(key["target"])],
        "match_type": key["match_type"].upper(),
    }


def _add_arrays(info: Any, compiled: Json) -> None:
    tables = {table.preamble.name: table for table in info.tables}
    for kind in ("counter", "meter"):
        arrays = compiled[f"{kind}_arrays"]
        direct = [each for each in arrays if each["is_direct"]]
        for array, preamble in _named(direct, getattr(_IDS, f"DIRECT_{kind.upper()}")):
            table = tables[array["binding"]]
            table.direct_resource_ids.append(preamble["id"])
            getattr(info, f"direct_{kind}s").add(
                preamble=preamble, spec=_unit(array), direct_table_id=table.preamble.id
            )
        indexed = [each for each in arrays if not each["is_direct"]]
        for array, preamble in _named(indexed, getattr(_IDS, kind.upper())):
            getattr(info, f"{kind}s").add(preamble=preamble, spec=_unit(array), size=array["size"])
    for array, preamble in _named(compiled["register_arrays"], _IDS.REGISTER):
        bits = {"bitstring": {"bit": {"bitwidth": array["bitwidth"]}}}
        info.registers.add(preamble=preamble, size=array["size"], type_spec=bits)


def _unit(array: Json) -> Json:
    return {"unit": array.get("type", "both").upper()}

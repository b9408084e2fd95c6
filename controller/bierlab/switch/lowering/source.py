"""A program's JSON, indexed, with the layout of its packet and of its store."""

from itertools import starmap
from typing import Any

from bierlab.switch import layout
from bierlab.switch.entries import Lpm, Match, Range, Ternary
from bierlab.switch.layout import Array, KeyField, Layout, RegisterLayout, Row, TableLayout
from bierlab.switch.lowering import widths
from bierlab.switch.lowering.packet import Packet
from bierlab.switch.status import Code, Refused, damaged, unsupported

MAX_STORE_BYTES = 1 << 30
QUEUE_DEPTHS = ("enq_qdepth", "deq_qdepth")
_UNSUPPORTED = {
    "meter_arrays": "meter",
    "learn_lists": "digest",
    "parse_vsets": "value set",
    "extern_instances": "extern",
    "action_profiles": "action profile",
    "action_calls": "action call",
}


class Source:
    def __init__(self, document: Any) -> None:
        self.document = document
        self.pipelines = {pipeline["name"]: pipeline for pipeline in document["pipelines"]}
        for part in (document, *self.pipelines.values()):
            for key, construct in _UNSUPPORTED.items():
                for found in part.get(key, ()):
                    raise unsupported(f"the {construct} {found['name']}")
        if set(self.pipelines) != {"ingress", "egress"} or len(document["parsers"]) != 1:
            raise unsupported("an architecture other than v1model")
        self.actions = {action["id"]: action for action in document["actions"]}
        self.calculations = {each["name"]: each for each in document["calculations"]}
        self.errors: dict[str, int] = dict(document["errors"])
        nodes = objects_in(document)
        widths.check_declared(nodes)
        self.packet = Packet(document)
        self.primitives = {node["op"] for node in nodes if "parameters" in node}
        self._fields = {
            tuple(node[key])
            for node in nodes
            for key in ("value", "target")
            if isinstance(node.get(key), list) and node[key][:1] == ["standard_metadata"]
        }
        self._end = layout.REPLICAS.end
        self.layout = self._lay_out()

    def mentions(self, *standard_metadata: str) -> bool:
        return any(("standard_metadata", name) in self._fields for name in standard_metadata)

    def _array(self, item_bytes: int, length: int) -> Array:
        array = Array(self._end, item_bytes, length)
        self._end = (array.end + 63) // 64 * 64
        if self._end > MAX_STORE_BYTES:
            raise Refused(
                f"the tables, counters and registers need more than {MAX_STORE_BYTES >> 20} MiB;"
                " declare smaller sizes",
                Code.RESOURCE_EXHAUSTED,
            )
        return array

    def _lay_out(self) -> Layout:
        tables = {
            table["name"]: self._table(table)
            for pipeline in self.pipelines.values()
            for table in pipeline["tables"]
        }
        counters = {
            counter["name"]: self._array(layout.COUNTER_BYTES, counter["size"])
            for counter in self.document["counter_arrays"]
            if not counter["is_direct"]
        }
        registers = {
            register["name"]: RegisterLayout(
                self._array(layout.container_bytes(register["bitwidth"]), register["size"]),
                register["bitwidth"],
            )
            for register in self.document["register_arrays"]
        }
        return Layout(tables, counters, registers, self._end + 64, self.mentions(*QUEUE_DEPTHS))

    def _table(self, table: Any) -> TableLayout:
        key = tuple(map(self._key_field, table["key"]))
        actions = {
            self.actions[number]["name"]: tuple(
                param["bitwidth"] for param in self.actions[number]["runtime_data"]
            )
            for number in table["action_ids"]
        }
        if len(actions) < len(set(table["action_ids"])):
            raise damaged(f"two actions of {table['name']} have one name")
        default = self._row(table, (), 0, table["default_entry"])
        initial = self._initial(table, key)
        size = max(table["max_size"], len(initial)) if key else 0
        key_bytes = sum(field.size_bytes for field in key)
        bounds_bytes = sum(2 * field.size_bytes for field in key if field.kind == "range")
        params_at = layout.RECORD_KEY + key_bytes + bounds_bytes
        params_bytes = max(sum(map(layout.container_bytes, bits)) for bits in actions.values())
        shapes = 1 if all(field.kind == "exact" for field in key) else size
        default_is_const = bool(table["default_entry"].get("action_entry_const"))
        spare = layout.SPARE if key or not default_is_const else 1
        links = self._array(4, 2)
        return TableLayout(
            name=table["name"],
            key=key,
            actions=actions,
            size=size,
            default=default,
            default_is_const=default_is_const,
            initial=initial,
            default_at=links.start,
            first_shape_at=links.start + 4,
            params_at=params_at,
            shapes=self._array(layout.SHAPE_MASK + key_bytes, shapes + spare),
            buckets=self._array(4, 2 << size.bit_length()),
            records=self._array((params_at + params_bytes + 7) // 8 * 8, size + spare),
            counters=self._array(layout.COUNTER_BYTES, size + spare)
            if table["with_counters"]
            else None,
        )

    def _key_field(self, field: Any) -> KeyField:
        if field["match_type"] not in ("exact", "lpm", "ternary", "range", "optional"):
            raise unsupported(f"the match kind {field['match_type']}")
        bits = self.packet.field(*field["target"]).bits
        return KeyField(field["match_type"], bits, int(field["mask"] or "-1", 16) % (1 << bits))

    def _initial(self, table: Any, key: tuple[KeyField, ...]) -> tuple[Row, ...]:
        """In the JSON the lowest priority wins, and in P4Runtime the highest."""
        entries = sorted(table.get("entries", ()), key=lambda each: each.get("priority", 0))
        ranked = layout.has_priorities(field.kind for field in key)
        return tuple(
            self._row(
                table,
                tuple(starmap(_match, zip(key, entry["match_key"], strict=True))),
                len(entries) - rank if ranked else 0,
                entry["action_entry"],
            )
            for rank, entry in enumerate(entries)
        )

    def _row(self, table: Any, key: tuple[Match, ...], priority: int, call: Any) -> Row:
        action = self.actions[call["action_id"]]
        if action["id"] not in table["action_ids"]:
            raise damaged(f"{action['name']} is not an action of {table['name']}")
        values = zip(call["action_data"], action["runtime_data"], strict=True)
        params = tuple(int(text, 16) % (1 << param["bitwidth"]) for text, param in values)
        return Row(key, priority, action["name"], params)


def _match(field: KeyField, given: Any) -> Match:
    ones = (1 << field.bits) - 1
    if given["match_type"] == "range":
        return Range(int(given["start"], 16) & ones, int(given["end"], 16) & ones)
    value = int(given["key"], 16) & ones
    if given["match_type"] == "lpm":
        return Lpm(value & ~(ones >> given["prefix_length"]), given["prefix_length"])
    if "mask" in given:
        mask = int(given["mask"], 16) & ones
        return Ternary(value & mask, mask)
    return value


def objects_in(tree: Any) -> list[Any]:
    found = [tree]
    for value in found:
        children = value.values() if isinstance(value, dict) else value
        found += [child for child in children if isinstance(child, dict | list)]
    return [value for value in found if isinstance(value, dict)]

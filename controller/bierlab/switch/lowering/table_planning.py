"""Room in the store, and a table's share of it."""

from collections.abc import Iterable
from itertools import starmap
from typing import Any

from bierlab.switch import layout
from bierlab.switch.entries import Lpm, Match, Range, Ternary
from bierlab.switch.layout import Array, KeyField, Row, TableLayout
from bierlab.switch.lowering.packet import Packet
from bierlab.switch.status import Code, Refused, damaged, unsupported

MAX_STORE_BYTES = 1 << 30


class TablePlanner:
    def __init__(self, document: Any, packet: Packet) -> None:
        self._document, self.packet, self._end = document, packet, layout.REPLICAS.end
        self.actions = {action["id"]: action for action in document["actions"]}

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
        profile, initial = table.get("action_profile") or "", self._initial(table, key)
        if profile and (initial or "default_entry" in table):
            raise unsupported(f"entries in the source for {table['name']}, which has a profile")
        default = Row((), 0, "", ()) if profile else self._row(table, (), 0, table["default_entry"])
        size = max(table["max_size"], len(initial)) if key else 0
        key_bytes = sum(field.size_bytes for field in key)
        bounds_bytes = sum(2 * field.size_bytes for field in key if field.kind == "range")
        params_at = layout.RECORD_KEY + key_bytes + bounds_bytes
        params_bytes = 0 if profile else max(map(size_bytes, actions.values()))
        shapes = 1 if all(field.kind == "exact" for field in key) else size
        default_is_const = bool(profile or table["default_entry"].get("action_entry_const"))
        spare = layout.SPARE if key or not default_is_const else 1
        links, direct_bytes = self._array(4, 2), _direct_bytes(table)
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
            records=self._array(aligned(params_at + params_bytes), size + spare),
            direct=self._array(direct_bytes, size + spare) if direct_bytes else None,
            profile=profile,
            has_counters=bool(table["with_counters"]),
            has_meters=bool(table.get("direct_meters")),
            has_timeouts=bool(table.get("support_timeout")),
        )

    def _key_field(self, field: Any) -> KeyField:
        if field["match_type"] not in ("exact", "lpm", "ternary", "range", "optional"):
            raise unsupported(f"the match kind {field['match_type']}")
        bits = self.packet.field(*field["target"]).bits
        return KeyField(field["match_type"], bits, int(field["mask"] or "-1", 16) % (1 << bits))

    def _initial(self, table: Any, key: tuple[KeyField, ...]) -> tuple[Row, ...]:
        """In the JSON the lowest priority wins, or the first of equals. BMv2 reverses them so."""
        entries = sorted(table.get("entries", ()), key=lambda each: each.get("priority", 0))
        ranked, rows, priority = (
            layout.has_priorities(f.kind for f in key),
            [],
            layout.MAX_PRIORITY + 1,
        )
        for entry in entries:
            priority = min(priority - 1, layout.MAX_PRIORITY - entry.get("priority", 0))
            matches = tuple(starmap(_match, zip(key, entry["match_key"], strict=True)))
            rows.append(self._row(table, matches, priority if ranked else 0, entry["action_entry"]))
        return tuple(rows)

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


def _direct_bytes(table: Any) -> int:
    if table.get("direct_meters"):
        return layout.DIRECT_METER + layout.METER_BYTES
    if table.get("support_timeout"):
        return layout.DIRECT_METER
    return layout.COUNTER_BYTES if table["with_counters"] else 0


def size_bytes(widths: Iterable[int]) -> int:
    return sum(map(layout.container_bytes, widths))


def aligned(size: int) -> int:
    return (size + 7) // 8 * 8

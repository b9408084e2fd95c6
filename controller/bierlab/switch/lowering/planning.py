"""Where in the store each of a program's tables and externs goes."""

from collections.abc import Iterable
from typing import Any

from bierlab.switch import layout
from bierlab.switch.layout import (
    Array,
    DigestLayout,
    Layout,
    ProfileLayout,
    RegisterLayout,
    TableLayout,
    ValueSetLayout,
)
from bierlab.switch.lowering.headers import Union
from bierlab.switch.lowering.table_planning import TablePlanner, aligned, size_bytes
from bierlab.switch.status import damaged, unsupported

_CANDIDATES, _CANDIDATES_A_MEMBER = 4096, 8
"""BMv2 does not hold a profile to its declared size, and groups repeat their members."""


class Planner(TablePlanner):
    def lay_out(self, reads_queue_depth: bool) -> Layout:
        document, pipelines = self._document, self._document["pipelines"]
        tables = {t["name"]: self._table(t) for each in pipelines for t in each["tables"]}
        return Layout(
            tables=tables,
            profiles={
                profile["name"]: self._profile(profile, tables.values())
                for each in pipelines
                for profile in each.get("action_profiles", ())
            },
            counters=self._indexed(document["counter_arrays"], layout.COUNTER_BYTES),
            meters=self._indexed(document.get("meter_arrays", ()), layout.METER_BYTES),
            registers={each["name"]: self._register(each) for each in document["register_arrays"]},
            value_sets=self._value_sets(),
            digests={each["id"]: self._digest(each) for each in document.get("learn_lists", ())},
            size_bytes=self._end + 64,
            reads_queue_depth=reads_queue_depth,
        )

    def _indexed(self, specs: Any, item_bytes: int) -> dict[str, Array]:
        return {s["name"]: self._array(item_bytes, s["size"]) for s in specs if not s["is_direct"]}

    def _register(self, spec: Any) -> RegisterLayout:
        bits = spec["bitwidth"]
        return RegisterLayout(self._array(layout.container_bytes(bits), spec["size"]), bits)

    def _profile(self, spec: Any, tables: Iterable[TableLayout]) -> ProfileLayout:
        actions: dict[str, tuple[int, ...]] = {}
        for table in tables:
            for name, widths in table.actions.items() if table.profile == spec["name"] else ():
                if actions.setdefault(name, widths) != widths:
                    raise damaged(f"two actions of {spec['name']} have one name")
        capacity = _CANDIDATES + _CANDIDATES_A_MEMBER * spec["max_size"]
        size = aligned(layout.CANDIDATE_PARAMS + max(map(size_bytes, actions.values()), default=0))
        choices, candidates = (
            self._array(4, capacity + layout.SPARE),
            self._array(size, 2 * capacity),
        )
        return ProfileLayout(actions, "selector" in spec, capacity, choices, candidates)

    def _value_sets(self) -> dict[str, ValueSetLayout]:
        """Their fields are those of the `select` that uses them."""
        sizes = {each["name"]: each["max_size"] for each in self._document.get("parse_vsets", ())}
        keys = {
            transition["value"]: state["transition_key"]
            for state in self._document["parsers"][0]["parse_states"]
            for transition in state["transitions"]
            if transition.get("type") == "parse_vset"
        }
        return {name: self._value_set(key, sizes[name]) for name, key in keys.items()}

    def _value_set(self, key: Any, size: int) -> ValueSetLayout:
        widths = tuple(map(self._bits, key))
        item_bytes = aligned(layout.MEMBER_MATCHES + 3 * size_bytes(widths))
        members = self._array(item_bytes, 2 * size + layout.SPARE)
        return ValueSetLayout(widths, size, self._array(4, 1).start, members)

    def _digest(self, spec: Any) -> DigestLayout:
        widths = tuple(map(self._bits, spec["elements"]))
        ring = self._array(aligned(size_bytes(widths) or 1), layout.MAX_WAITING_DIGESTS)
        return DigestLayout(spec["name"], widths, self._array(8, 3).start, ring)

    def _bits(self, node: Any) -> int:
        value = node["value"]
        match node["type"]:
            case "field":
                return self.packet.field(*value).bits
            case "lookahead":
                return int(value[1])
            case "hexstr":
                return int(value, 16).bit_length()
            case "stack_field" | "union_stack_field":
                first = self.packet.stacks[value[0]].first
                header = first.members[value[1]] if isinstance(first, Union) else first
                return header.field(value[-1]).bits
        raise unsupported(f"a digest or a value set of a {node['type']}")

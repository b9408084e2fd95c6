"""A program's JSON, indexed, with the layout of its packet and of its store."""

from typing import Any

from bierlab.switch.lowering import widths
from bierlab.switch.lowering.packet import Packet
from bierlab.switch.lowering.planning import Planner
from bierlab.switch.status import unsupported

QUEUE_DEPTHS = ("enq_qdepth", "deq_qdepth")
_UNSUPPORTED = {"extern_instances": "extern", "action_calls": "action call"}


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
        for pipeline in self.pipelines.values():
            for profile in pipeline.get("action_profiles", ()):
                if "selector" in profile:
                    self.calculations[f"selector {profile['name']}"] = profile["selector"]
        self.meters = {meter["name"]: meter for meter in document.get("meter_arrays", ())}
        for name, meter in self.meters.items():
            if meter["rate_count"] != 2:
                raise unsupported(f"the meter {name}, which does not have two rates")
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
        self.layout = Planner(document, self.packet).lay_out(self.mentions(*QUEUE_DEPTHS))

    def mentions(self, *standard_metadata: str) -> bool:
        return any(("standard_metadata", name) in self._fields for name in standard_metadata)


def objects_in(tree: Any) -> list[Any]:
    found = [tree]
    for value in found:
        children = value.values() if isinstance(value, dict) else value
        found += [child for child in children if isinstance(child, dict | list)]
    return [value for value in found if isinstance(value, dict)]

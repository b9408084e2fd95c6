"""A link's rate, delay and loss among the attributes of a graph's edge.

Neither GML nor GraphML names these, so programs differ in their keys and in their units.
"""

import re
from collections.abc import Mapping
from typing import Any

from bierlab.errors import BadInput
from bierlab.units import parse_fraction, parse_rate, parse_time

_KEYS = {
    "rate": "(?:link)?(?:speedraw|bandwidth|bw|capacity|datarate|rate)|speed",
    "delay": "(?:link|propagation)?(?:delay|latency)",
    "loss": "(?:link|packet)?loss(?:rate)?|errorrate",
}
_UNITS = {"rate": "[kmgt]?(?:bps|bits?)", "delay": "[num]?s", "loss": "percent"}
_PARSE = {"rate": (parse_rate, " bit/s"), "delay": (parse_time, " s"), "loss": (parse_fraction, "")}
_EXAMPLES = {"rate": "Mbit", "delay": "ms", "loss": "%"}
UNIT_OPTIONS = [f"{setting}_unit" for setting in _KEYS]


def folded(key: Any) -> str:
    return re.sub("[-_ ]", "", str(key).lower())


class EdgeSettings:
    """Reads edges, and remembers which keys and options served."""

    def __init__(self, graph_attributes: Mapping[str, Any], options: Mapping[str, str]) -> None:
        self._of_graph = {folded(key): str(value) for key, value in graph_attributes.items()}
        self._options = options
        self.used_keys: set[str] = set()
        self.used_options: set[str] = set()

    def read(self, attributes: Mapping[str, Any]) -> dict[str, str]:
        """The settings that an edge gives, each in one spelling, so that edges can be compared."""
        settings = {}
        for setting in _KEYS:
            given = {
                key: self._value(setting, key, str(value).strip(), match[1])
                for key, value in attributes.items()
                if (match := re.fullmatch(f"(?:{_KEYS[setting]})({_UNITS[setting]})?", folded(key)))
                and str(value).strip()
            }
            if len(set(given.values())) > 1:
                raise BadInput(f"{' and '.join(given)} give different values; keep one")
            self.used_keys.update(given)
            if value := next(iter(given.values()), ""):
                settings[setting] = value
        return settings

    def _value(self, setting: str, key: str, text: str, unit_in_key: str | None) -> str:
        if setting == "rate" and re.fullmatch("[0.]+", text):  # the Zoo's mark for "not known"
            return ""
        unit = self._unit(setting, key, unit_in_key) if text[-1].isdigit() else ""
        parse, base_unit = _PARSE[setting]
        try:
            value = parse(text + unit)
        except BadInput as error:
            if unit or not re.fullmatch("[0-9.]+", text):
                raise BadInput(f"{key}: {error}") from None
            remedy = (
                f"put `:{setting}_unit={_EXAMPLES[setting]}`, or its unit, after the file's name"
            )
            raise BadInput(f"{key} {text} has no unit; {remedy}") from None
        return "100%" if setting == "loss" and value == 1 else f"{value!r}{base_unit}"

    def _unit(self, setting: str, key: str, unit_in_key: str | None) -> str:
        """From the key (`delay_ms`), from the graph (FNSS's `delay_unit`), or from the user."""
        if folded(key) == "linkspeedraw":
            return "bit"
        if unit := unit_in_key or self._of_graph.get(f"{folded(key)}unit"):
            return unit.replace("percent", "%")
        self.used_options.add(f"{setting}_unit")
        return self._options.get(f"{setting}_unit", "")

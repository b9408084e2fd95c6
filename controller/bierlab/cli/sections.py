"""Groups `--help` by task. What no section names comes last."""

from collections.abc import Mapping
from typing import Any

from typer.core import TyperCommand, TyperGroup

COMMANDS = {
    "Get started": "demo doctor topo",
    "Measure and publish": "run job sweep report rerun record",
    "Run a live lab": "up down status exec prompt",
    "Change a lab": "group link ocs restart",
    "See what packets do": "send ping trace watch tables dissector",
    "Use your own P4": "p4 table multicast clone counter register meter shell controller switch",
}
RUN_OPTIONS = {
    "Arguments": "op job",
    "The work": "algo size minbytes maxbytes stepfactor flows groups chains dtype",
    "The network": "topo backend name link_rate link_delay loss host_delay p4",
    "Routing and transport": "routes cc paths queue repair slots",
    "Scenario": "background background_size place start_skew slow_host fail react",
    "Optical circuits": "ocs reconfig",
    "Mixture of experts": "model tokens experts top_k token_bytes skew "
    "trace layer trace_fields trace_axes keep_warm_up",
    "Repeats": "seed iters",
    "Output": "json report csv pcap perfetto save",
}
OPTIONS = {"run": RUN_OPTIONS, "job": RUN_OPTIONS}
"""By command. The others have few enough for one list."""
_WHOLE_SENTENCE = 200


class SectionedGroup(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = {
            name: (name, command.get_short_help_str(_WHOLE_SENTENCE))
            for name, command in self.commands.items()
        }
        _write(formatter, rows, COMMANDS, rest="Other commands")


class SectionedCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        if self.name not in OPTIONS:
            return super().format_options(ctx, formatter)
        records = ((each.name, each.get_help_record(ctx)) for each in self.get_params(ctx))
        rows = {name: record for name, record in records if name and record}
        return _write(formatter, rows, OPTIONS[self.name], rest="Other options")


def _write(
    formatter: Any, rows: Mapping[str, tuple[str, str]], sections: Mapping[str, str], rest: str
) -> None:
    left = dict(rows)
    for title, names in {**sections, rest: " ".join(rows)}.items():
        if chosen := [left.pop(name) for name in names.split() if name in left]:
            with formatter.section(title):
                formatter.write_dl(chosen)

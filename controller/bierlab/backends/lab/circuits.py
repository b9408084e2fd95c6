"""Changing the circuits of a lab that is up, and under traffic."""

from collections.abc import Callable, Sequence
from time import monotonic, sleep
from typing import NamedTuple

from bierlab.backends.lab.caller.flush import flush
from bierlab.backends.lab.client import Lab
from bierlab.errors import BadInput
from bierlab.optical.circuits import (
    Ends,
    arcs_of,
    circuits_of,
    label,
    rounds,
    wired_like,
    with_circuits,
)
from bierlab.topology.graph import Link, Topology
from bierlab.units import format_time

RECONFIG_S = 0.02
SHORTEST_RECONFIG_S = 0.01


class Round(NamedTuple):
    """Circuits that changed together."""

    removed: list[str]
    made: list[str]
    drain_s: float
    """From the first table write until the old circuits were empty."""
    dark_s: float
    """From the first link going down until the last was up."""
    tables_s: float
    """What it then took to route over the new circuits."""


def check_reconfig(reconfig_s: float) -> None:
    if reconfig_s < SHORTEST_RECONFIG_S:
        raise BadInput(
            f"Mininet cannot hold a dark time as short as {format_time(reconfig_s)}; give "
            f"--reconfig {format_time(SHORTEST_RECONFIG_S).replace(' ', '')} or more, or use "
            "`bierlab run --backend sim`, which takes any"
        )


def wiring(lab: Lab) -> Topology:
    """The lab's graph with the circuits that are patched now, even in the middle of a run."""
    topology = lab.rpc.supervisor.topology()
    if not topology.optical:
        raise BadInput(f"{topology.name} has no optical switch; try `bierlab up railx`")
    return with_circuits(topology, lab.rpc.emulation.circuits())


def set_circuits(lab: Lab, model: Topology, reconfig_s: float = RECONFIG_S) -> list[Round]:
    """Give the lab the circuits of `model`. Those that it already has carry on.

    Traffic is routed off the old circuits before they go dark, so none is lost between hosts that
    other links still join.
    """
    check_reconfig(reconfig_s)
    topology = wiring(lab)
    changes, standing = [], circuits_of(topology)
    for removed, made in rounds(topology, wired_like(topology, model)):
        lab.rpc.links.remove_idle_trees()
        kept = [link for link in standing if link not in removed]
        changes.append((removed, made, kept))
        standing = kept + made
        for circuits in kept, standing:
            lab.rpc.controller.prepare(with_circuits(topology, circuits))
    # A run that was killed may have left circuits dark.
    lab.rpc.emulation.light(arcs_of(circuits_of(topology)))
    try:
        return [_change(lab, *change, reconfig_s) for change in changes]
    finally:
        route_over(lab, circuits_of(wiring(lab)))


def route_over(lab: Lab, circuits: Sequence[Link], routed: Topology | None = None) -> None:
    lab.rpc.links.set_circuits(circuits, routed)
    vars(lab).pop("topology", None)


def rewire(
    lab: Lab,
    old: Sequence[Link],
    new: Sequence[Link],
    reconfig_s: float,
    meanwhile: Callable[[], None] | None = None,
) -> tuple[float, dict[Ends, int]]:
    """Toggle the links, each dark for at least `reconfig_s`: the time, and what `old` carried."""
    old_arcs, new_arcs = arcs_of(old), arcs_of(new)
    darkened = lab.rpc.emulation.darken(old_arcs, new_arcs)
    try:
        if meanwhile:
            meanwhile()
        sleep(max(0, darkened.all_down_s + reconfig_s - monotonic()))
    finally:
        lit_s = lab.rpc.emulation.light(new_arcs)
    carried = zip(old_arcs, darkened.carried_bytes, strict=True)
    return lit_s - darkened.first_down_s, {(arc.src, arc.dst): count for arc, count in carried}


def _change(
    lab: Lab, removed: list[Link], made: list[Link], kept: list[Link], reconfig_s: float
) -> Round:
    start_s = monotonic()
    route_over(lab, kept)
    flush(lab.rpc.emulation, {arc.src.node for arc in arcs_of(removed)})
    drain_s = monotonic() - start_s
    dark_s, _ = rewire(lab, removed, made, reconfig_s)
    lit_s = monotonic()
    route_over(lab, kept + made)
    return Round([*map(label, removed)], [*map(label, made)], drain_s, dark_s, monotonic() - lit_s)

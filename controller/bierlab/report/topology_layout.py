"""Where the nodes of a topology go in a drawing, and how its links bend."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from bierlab.topology.graph import Ocs, Topology

Points = NDArray[np.complex128]
"""x + iy"""

CURVE_POINTS = 17
_MAX_FOR_STRESS_LAYOUT = 300
_MAX_FOR_BENDING = 4_000_000
"""Links times switches. Beyond it a drawing is too dense for bends to help."""


@dataclass(frozen=True)
class Layout:
    at: dict[str, complex]
    """Hosts, switches, and the optical switches that have no circuit."""
    gap: float
    """The room that a host has."""
    switch_scale: float
    """How many times as much room a switch has."""
    bend: float
    """How far a link bows to get round a switch, for its length."""


def lay_out(topology: Topology) -> Layout:
    at = _switch_positions(topology)
    hosts_of = defaultdict(list)
    for host in topology.hosts:
        hosts_of[topology.attachment[host.name].node].append(host.name)
    in_one_row = len({at[switch].imag for switch in hosts_of}) == 1
    return (_in_tiers if in_one_row else _in_the_plane)(topology, at, hosts_of)


def idle_optical(topology: Topology) -> list[Ocs]:
    """The optical switches that would not show, having no circuit."""
    busy = {link.ocs for link in topology.links}
    return [ocs for ocs in topology.optical if ocs.name not in busy]


def curves(topology: Topology, layout: Layout) -> Points:
    """[links, CURVE_POINTS] from `a` to `b`, bent around switches and apart from parallel links."""
    ends = [(link.a.node, link.b.node) for link in topology.links]
    a, b = np.array([[layout.at[node] for node in pair] for pair in ends]).T
    switches = np.array([layout.at[switch.name] for switch in topology.switches])
    # Take every link from left to right, so that bends go to one side whichever end is first.
    forwards = np.round((b - a) * (1 + 0.01j), 9).real > 0
    left, span = np.where(forwards, [a, b - a], [b, a - b])
    bend = layout.bend * _way_round(left, span, switches, layout.gap * layout.switch_scale / 4)
    bend[[link.management for link in topology.links]] = 0
    pairs = [tuple(sorted(pair)) for pair in ends]
    total, seen = Counter(pairs), Counter[tuple[str, ...]]()
    for i, pair in enumerate(pairs):
        spread = min(0.16, 0.4 / total[pair]) * (0.4 if bend[i] else 1)
        bend[i] += spread * (seen[pair] - (total[pair] - 1) / 2)
        seen[pair] += 1
    t = np.linspace(0, 1, CURVE_POINTS)
    bow = (1j * span * bend)[:, None] * 2 * t * (1 - t)
    return np.asarray(a[:, None] + (b - a)[:, None] * t + bow)


def _way_round(start: Points, span: Points, switches: Points, clearance: float) -> Any:
    """For each link, 0 if it runs over no switch, else 1 to pass on the left or -1 on the right."""
    if len(start) * len(switches) > _MAX_FOR_BENDING:
        return np.zeros(len(start))
    relative = (switches - start[:, None]) / np.where(span == 0, 1, span)[:, None]
    to_the_left = relative.imag * np.abs(span)[:, None]
    hit = (np.abs(relative.real - 0.5) < 0.499) & (np.abs(to_the_left) < clearance)
    return hit.any(axis=1) * np.where((to_the_left * hit).sum(axis=1) > clearance / 100, -1.0, 1.0)


def _switch_positions(topology: Topology) -> dict[str, complex]:
    given = {switch.name: switch.at for switch in topology.switches if switch.at}
    if len(given) == len(topology.switches):
        return {name: complex(*point) for name, point in given.items()}
    graph = nx.Graph((link.a.node, link.b.node) for link in topology.links)
    graph.add_nodes_from(switch.name for switch in topology.switches)
    graph.remove_nodes_from(host.name for host in topology.hosts)
    if len(set(given.values())) * 2 > len(graph):
        return _near_neighbours(graph, {name: complex(*point) for name, point in given.items()})
    edges = list(dict.fromkeys(port.node for port in topology.attachment.values()))
    tiers = list(nx.bfs_layers(graph, edges))
    tier_of = {name: i for i, tier in enumerate(tiers) for name in tier}
    if len(tier_of) == len(graph) and all(tier_of[a] != tier_of[b] for a, b in graph.edges):
        order = {switch.name: i for i, switch in enumerate(topology.switches)}
        rows = [sorted(tier, key=order.__getitem__) for tier in tiers]
        return {
            n: complex((i + 0.5) / len(r), y) for y, r in enumerate(rows) for i, n in enumerate(r)
        }
    place = nx.kamada_kawai_layout if len(graph) <= _MAX_FOR_STRESS_LAYOUT else nx.circular_layout
    return {name: complex(*point) for name, point in place(graph).items()}


def _near_neighbours(graph: nx.Graph, at: dict[str, complex]) -> dict[str, complex]:
    """Put each switch that has no position beside its neighbours that have one."""
    gap = _usual_gap(np.array(list(at.values())))
    found = [name for tier in nx.bfs_layers(graph, list(at)) for name in tier]
    for i, name in enumerate([*found, *graph]):
        if name not in at:
            around = [at[peer] for peer in graph[name] if peer in at] or list(at.values())
            at[name] = complex(np.mean(around) + gap * np.exp(2.4j * i))
    return at


def _usual_gap(points: Points) -> float:
    sample = points[:: len(points) // 200 + 1]
    distances = np.abs(sample[:, None] - points)
    nearest = np.where(distances > 0, distances, np.inf).min(axis=1)
    return float(np.median(nearest)) if np.isfinite(nearest).all() else 1.0


def _in_tiers(topology: Topology, at: dict[str, complex], hosts_of: dict[str, list[str]]) -> Layout:
    """Hosts in a row below their switches, in a drawing about twice as wide as it is high."""
    xs = np.unique([at[switch].real for switch in hosts_of])
    room = float(np.diff(xs).min()) if len(xs) > 1 else 1.0
    gap = room / max(len(hosts) + 0.4 * (len(hosts) > 1) for hosts in hosts_of.values())
    left, width = xs[0] - room / 2, xs[-1] - xs[0] + room
    low, high = at[next(iter(hosts_of))].imag, max(point.imag for point in at.values())
    tier = width * max(0.14, min(0.5, gap / width * 1.6))
    rise = tier * min(len({point.imag for point in at.values()}) - 1, 2.6) * 1.2
    at = {n: complex(p.real, rise * (p.imag - low) / (high - low or 1)) for n, p in at.items()}
    switch_gap = min(room, _usual_gap(np.array(list(at.values()))))
    floor = min(point.imag for point in at.values())
    floor -= 0.45 * tier if floor else 0.7 * tier
    for switch, hosts in hosts_of.items():
        for i, host in enumerate(hosts):
            at[host] = complex(at[switch].real + gap * (i - (len(hosts) - 1) / 2), floor)
    # Generators leave the right-hand end of the top row to the management switch.
    idle = idle_optical(topology)
    row = [left + width * (i + 0.5) / (len(idle) + 1) for i in range(len(idle))]
    free = all(p.real > x + gap / 2 for p in at.values() if p.imag == rise for x in row[-1:])
    for ocs, x in zip(idle, row, strict=True):
        at[ocs.name] = complex(x, rise if free else rise + tier)
    return Layout(at, gap, max(1, switch_gap / gap * 0.7), bend=0.5)


def _in_the_plane(
    topology: Topology, at: dict[str, complex], hosts_of: dict[str, list[str]]
) -> Layout:
    points = np.array([at[switch] for switch in hosts_of])
    gap, centre = _usual_gap(np.array(list(at.values()))), complex(points.mean())
    in_a_grid = len(set(points.real)) * len(set(points.imag)) == len(points) > 4
    neighbours = defaultdict(list)
    for arc in topology.arcs:
        if arc.dst.node in at:
            neighbours[arc.src.node].append(at[arc.dst.node])
    for switch, hosts in hosts_of.items():
        # A grid's long links bow up and to the right, which leaves the lower left free.
        around = [at[switch] + way for way in (-1, 1j, 1, -1j)] if in_a_grid else neighbours[switch]
        away_from = at[switch] + 1 + 1j if in_a_grid else centre
        at |= zip(hosts, _fan(at[switch], around, away_from, len(hosts), gap), strict=True)
    top = max(point.imag for point in at.values()) + gap
    for i, ocs in enumerate(idle := idle_optical(topology)):
        at[ocs.name] = complex(centre.real + gap * (i - (len(idle) - 1) / 2), top)
    crowd = max(1, max(map(len, hosts_of.values())) / 2)
    return Layout(at, gap * 0.42 / crowd, crowd, bend=0.22)


def _fan(
    switch: complex, neighbours: list[complex], centre: complex, count: int, gap: float
) -> list[complex]:
    """Places for a switch's hosts in the widest angle between its links, outwards if in doubt."""
    starts = np.sort(np.angle(np.array(neighbours or [centre]) - switch))
    widths = np.diff(starts, append=starts[0] + 2 * np.pi)
    outward = np.cos(starts + widths / 2 - np.angle(switch - centre))
    best = np.argmax(widths + 0.01 * outward)
    middle, spread = starts[best] + widths[best] / 2, min(widths[best], 0.55 * count, 1.7)
    angles = middle + spread * ((np.arange(count) + 0.5) / count - 0.5)
    reach = gap * (0.75 if widths[best] > 2 and count > 1 else 0.45)
    return [complex(switch + reach * np.exp(1j * angle)) for angle in angles]

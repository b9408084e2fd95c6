"""What a write's routes cost, in a form that is quick to draw up and to add.

The hosts' own links are on every route, so they are listed once. The links between switches come
from the atlas, in any order. A sum of these rows differs from that of an `Offer` by rounding alone.
"""

from typing import NamedTuple

import numpy as np

from bierlab.arrays import Floats, Ints
from bierlab.routing.arcs import Arcs
from bierlab.routing.atlas import Atlas, page, survey, view_for
from bierlab.routing.offers import Traffic, hop_s, shunned_s
from bierlab.routing.prices import growth
from bierlab.routing.routing import Routing
from bierlab.routing.walk import Tables, Walk, new_walk

_WRITE, _VIEW, _HOMES, _MARK = range(4)
_OUT, _BACK, _PEAK, _SHARP = range(4)


class Sketches(NamedTuple):
    """Of the write at hand. The first is of the hosts' links, and the rest are of routes."""

    route: Ints
    latency_s: Floats
    late_s: Floats
    """Room for what that latency costs."""
    added_s: Floats
    """On all its links together."""
    end: Ints
    """Sketch i has the rows from `end[i]` to `end[i + 1]` of the next two."""
    arc: Ints
    growth_s: Floats
    place: Ints
    """By route number: its place here, or -1."""


class Easel(NamedTuple):
    """Room to sketch."""

    arcs: Arcs
    tables: Tables
    traffic: Traffic
    way: Walk
    atlas: Atlas
    sketches: Sketches
    numbers: Ints
    terms: Floats
    """A piece's bytes and those of its replies; the peak and the sharpness."""
    home: Ints
    """The sender's switch, and then the other switches that have receivers."""
    resident: Ints
    """For each home, a receiver there."""
    unknown: Ints
    """Those of them that the atlas lacks."""
    nearer: Ints
    """Where each arc of the sketch at hand begins."""
    # By node:
    last_hop_s: Floats
    seen: Ints
    # By arc, for frames and then for replies:
    priced_s: Floats
    """The added time that `growth_s` is for."""
    growth_s: Floats


def new_easel(routing: Routing, traffic: Traffic) -> Easel:
    arcs, routes = routing.arcs, len(routing.tables.retraced)
    rows = 2 * (arcs.hosts + 1 + routes * (arcs.nodes - arcs.hosts))
    route, end = np.zeros((2, routes + 2), np.int64)
    latency_s, late_s, added_s = np.zeros((3, routes + 1))
    by_row = np.zeros(rows, np.int64), np.zeros(rows)
    home, resident, unknown, nearer, seen = np.zeros((5, arcs.nodes), np.int64)
    priced_s, growth_s = np.zeros((2, 2 * len(arcs.tail)))
    return Easel(
        arcs,
        routing.tables,
        traffic,
        way=new_walk(arcs),
        atlas=routing.atlas,
        sketches=Sketches(route, latency_s, late_s, added_s, end, *by_row, np.full(routes, -1)),
        numbers=np.zeros(4, np.int64),
        terms=np.zeros(4),
        home=home,
        resident=resident,
        unknown=unknown,
        nearer=nearer,
        last_hop_s=np.zeros(arcs.nodes),
        seen=seen,
        priced_s=priced_s,
        growth_s=growth_s,
    )


def set_terms(easel: Easel, peak_s: float, sharp: float) -> None:
    easel.terms[_PEAK], easel.terms[_SHARP] = peak_s, sharp
    for each in range(len(easel.priced_s)):
        easel.priced_s[each] = 0.0


def begin(easel: Easel, write: int, pieces: int) -> None:
    """Turn to a write, and sketch its hosts' links."""
    arcs, traffic, rows = easel.arcs, easel.traffic, easel.sketches.arc
    out, back = traffic.frame_bytes[write], traffic.reply_bytes[write]
    frames, first_row = traffic.chunks[write] / pieces, traffic.first_row[write]
    easel.terms[_OUT], easel.terms[_BACK] = frames * out, frames * back
    rows[0], count, homes, mark = arcs.up[traffic.sender[write]], 1, 1, _new_mark(easel)
    easel.home[0], easel.resident[0] = arcs.head[rows[0]], traffic.receiver[first_row]
    easel.seen[easel.home[0]], easel.last_hop_s[easel.home[0]] = mark, 0.0
    for row in range(first_row, traffic.first_row[write + 1]):
        receiver = traffic.receiver[row]
        if easel.seen[receiver] != mark:
            down = arcs.reverse[arcs.up[receiver]]
            home, easel.seen[receiver], rows[count], count = arcs.tail[down], mark, down, count + 1
            if easel.seen[home] != mark:
                easel.home[homes], easel.resident[homes], homes = home, receiver, homes + 1
                easel.seen[home], easel.last_hop_s[home] = mark, 0.0
            easel.last_hop_s[home] = max(easel.last_hop_s[home], hop_s(arcs, down, out, back))
    easel.numbers[_WRITE], easel.numbers[_HOMES] = write, homes
    easel.numbers[_VIEW] = view_for(arcs, easel.tables, easel.atlas, traffic, write)
    _finish(easel, 0, count)


def sketch(easel: Easel, count: int, route: int) -> int:
    """Add a route if it reaches the write's receivers. Returns how many sketches there are."""
    atlas, sketches = easel.atlas, easel.sketches
    cells, latency_s = page(easel.arcs, atlas, easel.numbers[_VIEW], route), 0.0
    if not _surveyed(easel, route, cells):
        return count
    for each in range(easel.numbers[_HOMES]):
        home = easel.home[each]
        latency_s = max(latency_s, atlas.at_s[cells + home] + easel.last_hop_s[home])
    sketches.route[count], sketches.place[route] = route, count
    sketches.latency_s[count] = latency_s + shunned_s(easel.tables, route, easel.terms[_BACK])
    _finish(easel, count, _climb(easel, cells, sketches.end[count]))
    return count + 1


def _climb(easel: Easel, cells: int, first: int) -> int:
    """List the arcs from the homes back to the sender's switch, from row `first`. Returns the end.

    All homes climb together and without branches, which the CPU could not predict.
    """
    came, tail, rows, nearer = easel.atlas.came, easel.arcs.tail, easel.sketches.arc, easel.nearer
    seen, mark, count = easel.seen, _new_mark(easel), easel.numbers[_HOMES] - 1
    seen[easel.home[0]] = mark
    for each in range(count):
        home = easel.home[each + 1]
        arc = came[cells + home]
        rows[first + each], nearer[each], seen[home] = arc, tail[arc], mark
    each = 0
    while each < count:
        switch = nearer[each]
        arc = came[cells + switch]
        rows[first + count], nearer[count] = arc, tail[arc]
        each, count, seen[switch] = each + 1, count + (seen[switch] != mark), mark
    end: int = first + count
    return end


def _new_mark(easel: Easel) -> int:
    mark: int = easel.numbers[_MARK] + 1
    easel.numbers[_MARK] = mark
    return mark


def _surveyed(easel: Easel, route: int, cells: int) -> bool:
    """See that the atlas has the way to every home. Returns whether there is one."""
    atlas, view, count = easel.atlas, easel.numbers[_VIEW], 0
    edition = atlas.edition[view]
    for each in range(easel.numbers[_HOMES]):
        easel.unknown[count] = easel.resident[each]
        count += atlas.known[cells + easel.home[each]] != edition
    if not count:
        return True
    sender, receivers = easel.traffic.sender[easel.numbers[_WRITE]], easel.unknown[:count]
    return survey(easel.arcs, easel.tables, easel.way, atlas, view, route, sender, receivers)


def _finish(easel: Easel, place: int, end: int) -> None:
    """Price a sketch whose arcs reach to row `end`, and add those of its replies."""
    sketches, first = easel.sketches, easel.sketches.end[place]
    added_s = _price(easel, first, end, _OUT)
    if easel.terms[_BACK]:
        for row in range(first, end):
            sketches.arc[end + row - first] = easel.arcs.reverse[sketches.arc[row]]
        first, end = end, 2 * end - first
        added_s += _price(easel, first, end, _BACK)
    sketches.end[place + 1], sketches.added_s[place] = end, added_s


def _price(easel: Easel, first: int, end: int, side: int) -> float:
    """Returns the time that those rows add."""
    size, total_s, sketches = easel.terms[side], 0.0, easel.sketches
    for row in range(first, end):
        arc = sketches.arc[row]
        added_s, kept = size * easel.arcs.byte_s[arc], side * len(easel.arcs.tail) + arc
        if easel.priced_s[kept] != added_s:
            easel.priced_s[kept] = added_s
            easel.growth_s[kept] = growth(added_s, easel.terms[_PEAK], easel.terms[_SHARP])
        sketches.growth_s[row], total_s = easel.growth_s[kept], total_s + added_s
    return total_s

"""What a write would put on the links, on each route that it may take."""

from typing import NamedTuple

import numpy as np

from bierlab.arrays import Floats, Ints
from bierlab.routing.arcs import Arcs
from bierlab.routing.walk import NO_WAY, Tables, Walk, follow

_DETOUR = 20.0


class Traffic(NamedTuple):
    """Writes. One that crosses no link has no chunks."""

    stage: Ints
    sender: Ints
    chunks: Ints
    frame_bytes: Floats
    """The mean length of a frame."""
    reply_bytes: Floats
    """Of a sum, if one comes back for each frame."""
    first_row: Ints
    receiver: Ints
    """Write i has those from `first_row[i]` to `first_row[i + 1]`."""


class Offer(NamedTuple):
    """The routes that one write may take."""

    route: Ints
    end: Ints
    """Route i has the rows from `end[i]` to `end[i + 1]` of the next two."""
    arc: Ints
    added_s: Floats
    latency_s: Floats
    place: Ints
    """By route number: its place here, or -1."""
    at_s: Floats
    """By node: room for when a frame arrives."""


def new_offer(arcs: Arcs, count: int) -> Offer:
    room = 2 * count * arcs.nodes
    return Offer(
        route=np.zeros(count, np.int64),
        end=np.zeros(count + 1, np.int64),
        arc=np.zeros(room, np.int64),
        added_s=np.zeros(room),
        latency_s=np.zeros(count),
        place=np.full(count, -1),
        at_s=np.zeros(arcs.nodes),
    )


def add_route(
    arcs: Arcs,
    tables: Tables,
    way: Walk,
    traffic: Traffic,
    offer: Offer,
    count: int,
    write: int,
    route: int,
    pieces: int,
) -> int:
    """Offer a route if it reaches the write's receivers. Returns how many are on offer."""
    sender, reply_bytes = traffic.sender[write], traffic.reply_bytes[write]
    receivers = traffic.receiver[traffic.first_row[write] : traffic.first_row[write + 1]]
    crossed = follow(arcs, tables, way, route, sender, receivers)
    if crossed == NO_WAY:
        return count
    row, frames, frame_bytes = (
        offer.end[count],
        traffic.chunks[write] / pieces,
        traffic.frame_bytes[write],
    )
    offer.at_s[sender] = latency_s = 0.0
    for step in range(crossed):
        arc = way.arcs[step]
        offer.arc[row], offer.added_s[row] = arc, frames * frame_bytes * arcs.byte_s[arc]
        row += 1
        if reply_bytes:
            back = arcs.reverse[arc]
            offer.arc[row], offer.added_s[row] = back, frames * reply_bytes * arcs.byte_s[back]
            row += 1
        at_s = offer.at_s[arcs.tail[arc]] + hop_s(arcs, arc, frame_bytes, reply_bytes)
        offer.at_s[arcs.head[arc]], latency_s = at_s, max(latency_s, at_s)
    offer.route[count], offer.place[route], offer.end[count + 1] = route, count, row
    offer.latency_s[count] = latency_s + shunned_s(tables, route, reply_bytes)
    return count + 1


def add_routes(
    arcs: Arcs, tables: Tables, way: Walk, traffic: Traffic, offer: Offer, write: int, first: int
) -> int:
    """Offer the whole write on each route from `first` on. Returns how many are on offer."""
    count = 0
    for route in range(first, len(tables.retraced)):
        count = add_route(arcs, tables, way, traffic, offer, count, write, route, 1)
    return count


def hop_s(arcs: Arcs, arc: int, frame_bytes: float, reply_bytes: float) -> float:
    """For a frame to cross an arc, and its reply to come back, if it has one."""
    time_s: float = arcs.delay_s[arc] + frame_bytes * arcs.byte_s[arc]
    if reply_bytes:
        back = arcs.reverse[arc]
        time_s += arcs.delay_s[back] + reply_bytes * arcs.byte_s[back]
    return time_s


def shunned_s(tables: Tables, route: int, reply_bytes: float) -> float:
    """A sum that cannot retrace its request by the tables holds a slot in every switch."""
    return 1.0 if reply_bytes > 0 and not tables.retraced[route] else 0.0


def detour_cost_s(detour_s: float, peak_s: float) -> float:
    """The slowest piece ends a stage, so a detour costs more the less time there is to hide it."""
    return detour_s * (1 + _DETOUR * detour_s / peak_s)

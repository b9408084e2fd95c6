"""Stage by stage, each piece of each write moves in turn to the route on which it costs least at
the links' present prices, until the loads are even.

Even loads are worth little if a stage has so few chunks that its slowest route decides when it
ends. If a detour alone takes longer than the whole stage would have, its pieces all go back.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from bierlab.arrays import Floats, Ints
from bierlab.routing.offers import Offer, Traffic, add_route, detour_cost_s, new_offer
from bierlab.routing.prices import growth, peak, price_s, sharpness, weight
from bierlab.routing.routing import Routing
from bierlab.routing.sketches import Easel, Sketches, begin, new_easel, set_terms, sketch

RECENT = 8
"""When it does not try all routes, a write picks among so many that its sender chose last."""
_BETTER = 1 - 1e-9
"""A route must cost so much less than an earlier one to replace it."""
_ROUNDING = 1e-15
"""For each link, the most by which two orders of adding up a cost can differ."""
_PEAK, _SHARP, _TOTAL, _BYTES, _SLOWEST = range(5)


class Pieces(NamedTuple):
    """Write w has `period[w]` of them, from `start[w]` on."""

    route: Ints
    start: Ints
    period: Ints


class Desk(NamedTuple):
    routes: Ints
    """All that may be taken."""
    rounds: int
    stride: int
    """Every so many visits, a write is offered all routes."""
    pieces: Pieces
    began: Ints
    """The route of each piece before any moved."""
    easel: Easel
    offer: Offer
    offered: Ints
    """How many routes `offer` has, as its only item."""
    recent: Ints
    """`[rank, RECENT]`"""
    terms: Floats
    # By arc:
    load_s: Floats
    weight: Floats
    former_load_s: Floats
    """Most pieces go back where they were, which spares working out a weight."""
    former_weight: Floats


def new_desk(routing: Routing, traffic: Traffic, pieces: Pieces, rounds: int, stride: int) -> Desk:
    arcs, count = routing.arcs, len(routing.tables.retraced)
    routes = np.arange(routing.first_route, count)
    room = new_easel(routing, traffic), new_offer(arcs, count), np.zeros(1, np.int64)
    recent, by_arc = np.full((arcs.hosts, RECENT), -1), np.zeros((4, len(arcs.tail)))
    began = pieces.route.copy()
    return Desk(routes, rounds, stride, pieces, began, *room, recent, np.zeros(5), *by_arc)


def settle(desk: Desk, writes: Ints, ends: Ints) -> None:
    """`writes` are by stage, and `ends` says where each stage's begin and end."""
    for stage in range(len(ends) - 1):
        for arc in range(len(desk.load_s)):
            desk.load_s[arc] = 0.0
        desk.terms[_BYTES] = desk.terms[_SLOWEST] = 0.0
        for visit in range(ends[stage], ends[stage + 1]):
            _load(desk, writes[visit])
        unsettled_s = peak(desk.load_s) + desk.terms[_SLOWEST]
        for turn in range(desk.rounds):
            peak_s, desk.terms[_SLOWEST] = peak(desk.load_s), 0.0
            _set_prices(desk, peak_s if peak_s else 1.0, sharpness(turn, desk.rounds))
            for visit in range(ends[stage], ends[stage + 1]):
                _move(desk, writes[visit], (visit + turn) % desk.stride == 0)
        if desk.terms[_SLOWEST] > unsettled_s:
            for visit in range(ends[stage], ends[stage + 1]):
                _put_back(desk, writes[visit])


def _put_back(desk: Desk, write: int) -> None:
    pieces = desk.pieces
    for piece in range(pieces.start[write], pieces.start[write] + pieces.period[write]):
        pieces.route[piece] = desk.began[piece]


def _set_prices(desk: Desk, peak_s: float, sharp: float) -> None:
    total = 0.0
    for arc in range(len(desk.load_s)):
        desk.weight[arc], desk.former_load_s[arc] = weight(desk.load_s[arc], peak_s, sharp), inf
        total += desk.weight[arc]
    desk.terms[_PEAK], desk.terms[_SHARP], desk.terms[_TOTAL] = peak_s, sharp, total
    set_terms(desk.easel, peak_s, sharp)


def _load(desk: Desk, write: int) -> None:
    """Put a write's pieces on the routes that they begin with."""
    offer, pieces, size = desk.offer, desk.pieces, _piece_bytes(desk, write)
    for piece in range(pieces.start[write], pieces.start[write] + pieces.period[write]):
        held = _offered(desk, write, pieces.route[piece])
        if held >= 0:  # Or it has no way, which the loads will tell.
            desk.terms[_BYTES] += size
            desk.terms[_SLOWEST] = max(desk.terms[_SLOWEST], offer.latency_s[held])
            for row in range(offer.end[held], offer.end[held + 1]):
                desk.load_s[offer.arc[row]] += offer.added_s[row]
    _withdraw(desk)


def _move(desk: Desk, write: int, widely: bool) -> None:
    """Put each of a write's pieces on the route that costs least."""
    pieces, sketches = desk.pieces, desk.easel.sketches
    own = pieces.route[pieces.start[write] : pieces.start[write] + pieces.period[write]]
    favourites, count = desk.recent[desk.easel.traffic.sender[write]], 1
    others = desk.routes if widely or favourites[0] < 0 else favourites
    begin(desk.easel, write, len(own))
    for each in range(len(own) + len(others)):
        route = own[each] if each < len(own) else others[each - len(own)]
        if route >= 0 and sketches.place[route] < 0:
            count = sketch(desk.easel, count, route)
    share, least_s = _piece_bytes(desk, write) / desk.terms[_BYTES], inf
    for each in range(1, count):
        least_s = min(least_s, sketches.latency_s[each])
    for each in range(1, count):
        detour_s = sketches.latency_s[each] - least_s
        sketches.late_s[each] = share * detour_cost_s(detour_s, desk.terms[_PEAK])
    for piece in range(len(own)):
        if sketches.place[own[piece]] >= 0:
            _shift(desk, _offered(desk, write, own[piece]), -1.0)
            own[piece] = sketches.route[_cheapest(desk, write, count)]
            _remember(favourites, own[piece])
            held = _offered(desk, write, own[piece])
            _shift(desk, held, 1.0)
            desk.terms[_SLOWEST] = max(desk.terms[_SLOWEST], desk.offer.latency_s[held])
    for each in range(1, count):
        sketches.place[sketches.route[each]] = -1
    _withdraw(desk)


def _piece_bytes(desk: Desk, write: int) -> float:
    traffic = desk.easel.traffic
    size = traffic.chunks[write] * (traffic.frame_bytes[write] + traffic.reply_bytes[write])
    return float(size / desk.pieces.period[write])


def _offered(desk: Desk, write: int, route: int) -> int:
    """A route's place in the offer, or -1 if it has no way."""
    easel, offer, count, pieces = desk.easel, desk.offer, desk.offered[0], desk.pieces.period[write]
    if offer.place[route] < 0:
        desk.offered[0] = add_route(
            easel.arcs, easel.tables, easel.way, easel.traffic, offer, count, write, route, pieces
        )
    place: int = offer.place[route]
    return place


def _withdraw(desk: Desk) -> None:
    for each in range(desk.offered[0]):
        desk.offer.place[desk.offer.route[each]] = -1
    desk.offered[0] = 0


def _shift(desk: Desk, held: int, sign: float) -> None:
    """Put a piece on a route, or take it off."""
    offer, peak_s, sharp, total = (
        desk.offer,
        desk.terms[_PEAK],
        desk.terms[_SHARP],
        desk.terms[_TOTAL],
    )
    for row in range(offer.end[held], offer.end[held + 1]):
        arc = offer.arc[row]
        old_s, old = desk.load_s[arc], desk.weight[arc]
        new_s, new = old_s + sign * offer.added_s[row], desk.former_weight[arc]
        if new_s != desk.former_load_s[arc]:
            new = weight(new_s, peak_s, sharp)
        desk.load_s[arc], desk.former_load_s[arc] = new_s, old_s
        desk.weight[arc], desk.former_weight[arc] = new, old
        total = max(total + new - old, 1e-6)
    desk.terms[_TOTAL] = total


def _cheapest(desk: Desk, write: int, count: int) -> int:
    """By the sketches. Where their rounding could decide, the offers do, whose order is fixed."""
    sketches, links, total = desk.easel.sketches, len(desk.load_s), desk.terms[_TOTAL]
    hosts_s = price_s(1.0, total, _weighed_s(desk, sketches, 0), sketches.added_s[0], links)
    best, best_s = 1, inf
    for each in range(1, count):
        cost_s = hosts_s + sketches.late_s[each]
        if cost_s < best_s:
            weighed_s = _weighed_s(desk, sketches, each)
            cost_s += price_s(1.0, total, weighed_s, sketches.added_s[each], links)
            better = cost_s < best_s * _BETTER
            if abs(cost_s - best_s * _BETTER) < cost_s * links * _ROUNDING:
                better = _cost_s(desk, write, each) < _cost_s(desk, write, best) * _BETTER
            if better:
                best, best_s = each, cost_s
    return best


def _weighed_s(desk: Desk, sketches: Sketches, place: int) -> float:
    weighed_s = 0.0
    for row in range(sketches.end[place], sketches.end[place + 1]):
        weighed_s += desk.weight[sketches.arc[row]] * sketches.growth_s[row]
    return weighed_s


def _cost_s(desk: Desk, write: int, place: int) -> float:
    offer, sketches, terms, links = desk.offer, desk.easel.sketches, desk.terms, len(desk.load_s)
    held = _offered(desk, write, sketches.route[place])
    cost_s: float = sketches.late_s[place]
    for row in range(offer.end[held], offer.end[held + 1]):
        added_s = offer.added_s[row]
        growth_s = growth(added_s, terms[_PEAK], terms[_SHARP])
        cost_s += price_s(desk.weight[offer.arc[row]], terms[_TOTAL], growth_s, added_s, links)
    return cost_s


def _remember(favourites: Ints, route: int) -> None:
    """Move a route to the front."""
    carried = route
    for place in range(len(favourites)):
        carried, favourites[place] = favourites[place], carried
        if carried == route:
            return

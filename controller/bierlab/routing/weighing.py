"""Shares a few large writes among the routes by a linear program."""

import numpy as np
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import csc_array, hstack, vstack

from bierlab.arrays import Floats, Ints
from bierlab.compiled.kernels import for_steps
from bierlab.routing.offers import Traffic, add_routes, detour_cost_s, new_offer
from bierlab.routing.prices import IDLE
from bierlab.routing.routing import Routing
from bierlab.routing.walk import new_walk


def weighed(traffic: Traffic, routing: Routing, writes: Ints, pieces: Ints) -> Ints:
    """The route of each piece of each of `writes`, which form one stage."""
    arcs, routes = routing.arcs, len(routing.tables.retraced)
    way, columns, owner, route, detour_s = new_walk(arcs), [], [], [], []
    offer_from = for_steps(add_routes, len(writes) * routes * arcs.nodes)
    for place, write in enumerate(writes.tolist()):
        offer = new_offer(arcs, routes)
        count = offer_from(arcs, routing.tables, way, traffic, offer, write, routing.first_route)
        if not count:  # It has no way, which the loads will tell.
            return np.full(pieces.sum(), routing.first_route)
        rows = slice(offer.end[count])
        matrix = offer.added_s[rows], offer.arc[rows], offer.end[: count + 1]
        columns.append(csc_array(matrix, (len(arcs.tail), count)))
        owner += [place] * count
        route += offer.route[:count].tolist()
        detour_s += (offer.latency_s[:count] - offer.latency_s[:count].min()).tolist()
    load_s, whose = hstack(columns), np.array(owner)
    spent_s = IDLE * load_s.mean(axis=0)
    peak_s = float((load_s @ _shares(load_s, whose, spent_s)).max())
    late_s = np.array([detour_cost_s(each, peak_s) for each in detour_s]) / len(writes)
    marks = np.cumsum(_shares(load_s, whose, spent_s + late_s) * pieces[whose])
    return np.repeat(route, np.diff(np.rint(marks), prepend=0).astype(np.int64))


def _shares(load_s: csc_array, owner: Ints, cost_s: Floats) -> Floats:
    """Each write's add up to 1. They make the busiest link's time, plus their costs, the least."""
    unit_s, (links, count) = load_s.max(), load_s.shape
    whole = csc_array((np.ones(count), (owner, np.arange(count))), (owner[-1] + 1, count + 1))
    within = hstack([load_s / unit_s, -np.ones((links, 1))])
    ones = np.ones(owner[-1] + 1)
    rule = LinearConstraint(
        vstack([within, whole]), [*[-np.inf] * links, *ones], [*[0] * links, *ones]
    )
    shares = milp(np.append(cost_s / unit_s, 1), constraints=rule).x[:-1].clip(0)
    return np.asarray(shares / np.bincount(owner, shares)[owner])

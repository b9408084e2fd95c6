"""The ways that earlier frames took, kept for later ones that set out alike.

Frames of one size that enter one switch at one time see each route as the same tree, with the same
arrival times. That is a view, and it is filled in only as far as they have gone.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bierlab.arrays import Floats, Ints
from bierlab.routing.arcs import Arcs
from bierlab.routing.offers import Traffic, hop_s
from bierlab.routing.walk import NO_WAY, Tables, Walk, follow

_MOST_CELLS = 1 << 21
"""Beyond so many, senders take turns with one view for copies and one for sums."""


class Atlas(NamedTuple):
    routes: int
    subject: Floats
    """`[view, 4]`: the first switch, the time to it, and the bytes of a frame and of its reply."""
    edition: Ints
    """By view, how many subjects it has had."""
    # A cell for each view, route and switch:
    known: NDArray[np.int32]
    """The edition that the next two are for."""
    came: NDArray[np.int32]
    """The arc into the switch."""
    at_s: Floats


def new_atlas(arcs: Arcs, tables: Tables) -> Atlas:
    routes = len(tables.retraced)
    views, cells = 2 * (int(tables.column.max()) + 1), routes * (arcs.nodes - arcs.hosts)
    views = views if views * cells <= _MOST_CELLS else 2
    known, came = np.zeros((2, views * cells), np.int32)
    subject, edition = np.full((views, 4), -1.0), np.zeros(views, np.int64)
    return Atlas(routes, subject, edition, known, came, np.zeros(views * cells))


def view_for(arcs: Arcs, tables: Tables, atlas: Atlas, traffic: Traffic, write: int) -> int:
    sender, views = traffic.sender[write], len(atlas.edition) >> 1
    out, back, up = traffic.frame_bytes[write], traffic.reply_bytes[write], arcs.up[sender]
    view: int = tables.column[sender] % views + views * (back > 0)
    was, first, first_s = atlas.subject[view], arcs.head[up], hop_s(arcs, up, out, back)
    if was[0] != first or was[1] != first_s or was[2] != out or was[3] != back:
        was[0], was[1], was[2], was[3] = first, first_s, out, back
        atlas.edition[view] += 1
    return view


def page(arcs: Arcs, atlas: Atlas, view: int, route: int) -> int:
    """Add a switch's node to get its cell."""
    return (view * atlas.routes + route) * (arcs.nodes - arcs.hosts) - arcs.hosts


def survey(
    arcs: Arcs,
    tables: Tables,
    way: Walk,
    atlas: Atlas,
    view: int,
    route: int,
    sender: int,
    receivers: Ints,
) -> bool:
    """Fill in the way to some receivers. Returns whether there is one."""
    crossed = follow(arcs, tables, way, route, sender, receivers)
    cells, out, back = (
        page(arcs, atlas, view, route),
        atlas.subject[view, 2],
        atlas.subject[view, 3],
    )
    for step in range(crossed):
        arc = way.arcs[step]
        if arcs.head[arc] >= arcs.hosts:
            cell, left_s = (
                cells + arcs.head[arc],
                atlas.at_s[cells + arcs.tail[arc]] if step else 0.0,
            )
            atlas.known[cell], atlas.came[cell] = atlas.edition[view], arc
            atlas.at_s[cell] = left_s + hop_s(arcs, arc, out, back)
    return crossed != NO_WAY

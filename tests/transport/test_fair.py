import numpy as np
import pytest

from bierlab.collectives.schedule import unicast
from bierlab.routing.routing import Routing
from bierlab.topology.load import load_topology
from bierlab.transport.fair import Sharing
from bierlab.transport.routed import routed
from bierlab.wire.frames import CHUNK_BYTES, HEADER_BYTES

STAR = load_topology("leaf-spine:leaves=1,hosts=6,spines=1").with_defaults(100e9, 1e-6, 0)
FRAME_S = (HEADER_BYTES + CHUNK_BYTES) * 8 / 100e9


def ends(*flows):
    """Flows are (sender, receiver, frames, start). Times are in frames."""
    sender, receiver, frames, start = np.array(flows).T
    schedule = unicast(
        sender=sender,
        source=0,
        length=frames * CHUNK_BYTES,
        receiver=receiver,
        address=1 << 30,
        start_s=start * FRAME_S,
    )
    routing, once = Routing(STAR), np.ones(len(flows), np.int64)
    sharing = Sharing(routed(schedule, routing), routing, routing.arcs.byte_s)
    return sharing.times_s(once, once * 1.0) / FRAME_S


def test_flows_that_never_meet_keep_their_own_pace():
    assert ends((0, 1, 100, 0), (2, 3, 5, 0), (0, 1, 10, 500)) == pytest.approx([100, 5, 510])


def test_a_short_flow_takes_half_a_link_while_it_lasts():
    assert ends((0, 1, 100, 0), (2, 1, 10, 20)) == pytest.approx([110, 40])


def test_a_flow_takes_what_one_that_is_held_back_elsewhere_leaves():
    into_one = [(sender, 1, 100, 0) for sender in (0, 2, 3)]
    assert ends(*into_one, (0, 4, 100, 0)) == pytest.approx([300, 300, 300, 150])

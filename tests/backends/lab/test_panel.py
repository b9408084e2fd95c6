"""Links: their counters, queues, rate and loss."""

import math

import pytest
from scapy.layers.l2 import Ether

from bierlab.backends.lab import needs
from bierlab.backends.lab.client import Lab
from bierlab.backends.lab.spec import HOST_MTU
from bierlab.errors import BadInput
from bierlab.topology.load import load_topology
from bierlab.wire.bier import BIER, ETHERTYPE, Proto

pytestmark = pytest.mark.mininet


def frame_to(*bfr_ids, size):
    bier = BIER(proto=Proto.OAM, bitstring=sum(1 << bfr_id - 1 for bfr_id in bfr_ids))
    headers = Ether(src="02:00:00:00:00:01", dst="ff:ff:ff:ff:ff:ff") / bier
    return bytes(headers).ljust(size, b"x")


def carried(lab, frames_by_host, times=1):
    """What arrived, and the growth of each counter that grew."""
    before, arrivals = lab.link_bytes(), []
    with lab.watch() as watch:
        for _ in range(times):
            for host, frames in frames_by_host.items():
                lab.inject(host, frames)
            arrivals += watch.until_quiet()
    counts = zip(lab.topology.arcs, before, lab.link_bytes(), strict=True)
    return arrivals, {(arc.src.node, arc.dst.node): b - a for arc, a, b in counts if b != a}


def test_a_full_frame_is_counted_once_on_each_link_of_its_tree(lab):
    size = HOST_MTU + 14
    _, grown = carried(lab, {"h1": [frame_to(2, 3, size=size)]})
    tree = [("h1", "l1"), ("l1", "h2"), ("l1", "s1"), ("s1", "l2"), ("l2", "h3")]
    assert grown == dict.fromkeys(tree, size)


def test_trace_gives_each_frame_as_it_arrived(lab):
    hops = lab.trace("h1", frame_to(2, 3, size=100))
    bitstrings = {(hop.src, hop.dst): Ether(hop.frame)[BIER].bitstring for hop in hops}
    assert len(hops) == 5
    assert bitstrings["h1", "l1"] == 0b110
    assert bitstrings["l2", "h3"] == 0b100


def test_a_host_socket_gets_what_is_sent_to_it_and_not_what_it_sends(any_lab):
    with any_lab.socket("h1", ETHERTYPE) as h1, any_lab.socket("h6", ETHERTYPE) as h6:
        h1.send(frame_to(6, size=4400))
        h6.settimeout(10)
        assert len(h6.recv(9000)) == 4400
        h1.setblocking(False)
        with pytest.raises(BlockingIOError):
            h1.recv(9000)


def test_loss_takes_its_share_in_both_directions_and_lost_bytes_are_counted(any_lab):
    any_lab.set_loss("l1", "h1", 0.25)
    frames, bursts = 200, 5  # BMv2 queues 64 frames a port.
    sent = {"h1": [frame_to(2, size=100)] * 40, "h2": [frame_to(1, size=150)] * 40}
    arrivals, grown = carried(any_lab, sent, bursts)
    five_sigma = 5 * math.sqrt(frames * 0.25 * 0.75)
    for host in sent:
        delivered = sum(arrival.arc.dst.node == host for arrival in arrivals)
        assert abs(delivered - 0.75 * frames) < five_sigma
    assert (grown["h1", "l1"], grown["l1", "h1"]) == (100 * frames, 150 * frames)


def test_a_link_is_never_faster_than_its_rate(any_lab):
    arrivals, _ = carried(any_lab, {"h1": [frame_to(2, size=4000)] * 50})
    times_ns = [arrival.time_ns for arrival in arrivals if arrival.arc.src.node == "h1"]
    rate_bps, burst_frames = any_lab.topology.links[0].rate_bps, 3
    assert len(times_ns) == 50
    assert (times_ns[-1] - times_ns[0]) / 1e9 >= (50 - burst_frames) * 4000 * 8 / rate_bps


def test_a_hundred_large_frames_can_meet_at_one_port(lab):
    burst, drops = [frame_to(1, size=4400)] * 20, lab.queue_drops()
    _, grown = carried(lab, dict.fromkeys(["h2", "h3", "h4", "h5", "h6"], burst))
    assert grown["l1", "h1"] == 100 * 4400
    assert lab.queue_drops() == drops


def test_what_a_full_queue_drops_is_reported_and_not_counted_as_carried(any_lab):
    frames, drops = 2 * any_lab.queue_bytes // 4400, any_lab.queue_drops()
    _, grown = carried(any_lab, {"h1": [frame_to(size=4400)] * frames})
    dropped = any_lab.queue_drops() - drops
    assert dropped > 0
    assert grown == {("h1", "l1"): (frames - dropped) * 4400}


def test_a_frame_above_the_mtu_is_refused(any_lab):
    with pytest.raises(BadInput, match="cannot send a frame of 9000 B"):
        any_lab.inject("h1", [frame_to(2, size=9000)])


def test_a_rate_that_the_kernel_cannot_hold_is_refused(any_lab):
    with pytest.raises(BadInput, match="cannot hold h1:0 to 5 bit/s"):
        Lab.start(load_topology("single-switch").with_defaults(5, 0, 0))


def test_a_delay_is_applied_or_refused_but_never_ignored():
    if reason := needs.missing("builtin"):
        pytest.skip(reason)
    topology = load_topology("single-switch:hosts=2").with_defaults(20e6, 0.02, 0)
    if needs.missing_delay():
        with pytest.raises(BadInput, match="sch_netem"):
            Lab.start(topology, "builtin")
        return
    with Lab.start(topology, "builtin") as delayed:
        (first, second), _ = carried(delayed, {"h1": [frame_to(2, size=100)]})
    assert second.time_ns - first.time_ns >= 0.02e9

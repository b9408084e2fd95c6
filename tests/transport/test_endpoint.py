"""Endpoints wired straight to each other, with a hand on every frame."""

import numpy as np
import pytest
from scapy.layers.l2 import Ether

from bierlab.collectives.schedule import multicast
from bierlab.errors import RunFailed
from bierlab.routing.routing import Routing
from bierlab.topology.load import load_topology
from bierlab.transport.endpoint import Endpoint
from bierlab.transport.planning import plan
from bierlab.wire.bier import BIER, bfr_ids
from bierlab.wire.frames import CHUNK_BYTES
from bierlab.wire.multiwrite import Kind, MultiWrite

CHUNKS = 100
OP = 5


class Broadcast:
    """h1 writes to h2, h3 and h4. `lose(bfr_id, header)` says which copies vanish."""

    def __init__(self, lose=lambda bfr_id, header: False):
        topology = load_topology("single-switch:hosts=4").with_defaults(1e9, 0, 0)
        size = CHUNKS * CHUNK_BYTES
        schedule = multicast(sender=0, source=0, length=size, receivers=[1, 2, 3], addresses=0)
        self.memories = np.zeros((4, size), np.uint8)
        self.memories[0] = np.random.default_rng(0).integers(1, 256, size)
        parts = plan(schedule, Routing(topology), 1 << 16, ">i4").parts
        self.hosts = [Endpoint(p, OP, m.data) for p, m in zip(parts, self.memories, strict=True)]
        self.lose, self.sent, self.now_s = lose, [], 0.0

    def step(self):
        host = min(self.hosts, key=lambda host: host.wake_s)
        self.now_s = max(self.now_s, host.wake_s)
        for frame in map(bytes, host.poll(self.now_s)):
            packet = Ether(frame[:200])
            receivers = bfr_ids(packet[BIER].bitstring)
            self.sent.append((packet[MultiWrite].kind, packet[MultiWrite].seq, receivers, frame))
            for bfr_id in receivers:
                if not self.lose(bfr_id, packet[MultiWrite]):
                    self.hosts[bfr_id - 1].receive(frame, self.now_s)

    def run(self):
        while not all(host.done for host in self.hosts):
            self.step()
        return self

    @property
    def exact(self):
        return (self.memories == self.memories[0]).all()

    def writes(self):
        return [(seq, to) for kind, seq, to, _ in self.sent if kind == Kind.WRITE]


def once(losses):
    losses = set(losses)

    def lose(bfr_id, header):
        key = bfr_id, header.seq
        return header.kind == Kind.WRITE and key in losses and not losses.remove(key)

    return lose


def test_acks_are_coalesced_and_nothing_is_resent_without_loss():
    run = Broadcast().run()
    assert run.exact
    assert len(run.writes()) == CHUNKS
    assert run.hosts[0].report.feedback_frames == 3 * 13


def test_a_resend_goes_only_to_the_receivers_that_missed_the_chunk():
    run = Broadcast(once([(2, 10), (4, 10), (3, CHUNKS - 1)])).run()
    assert run.exact
    assert [w for w in run.writes() if w[1] != [2, 3, 4]] == [(10, [2, 4]), (CHUNKS - 1, [3])]
    assert len(run.writes()) == CHUNKS + 2


def test_lost_acks_cost_no_payload():
    acks = iter(range(10_000))
    run = Broadcast(lambda _, header: header.kind == Kind.ACK and next(acks) < 30).run()
    assert run.exact
    assert run.hosts[0].report.retransmitted_bytes == 0


def test_a_silent_receiver_holds_the_sender_to_its_window_and_is_named():
    run = Broadcast(lambda bfr_id, _: bfr_id == 3)
    with pytest.raises(RunFailed, match=r"^h3 did not answer h1"):
        run.run()
    assert len(run.writes()) < 48


def test_a_receiver_names_a_sender_that_never_starts():
    waiting, now_s = Broadcast().hosts[1], 0.0
    with pytest.raises(RunFailed, match=r"^h1 did not answer h2"):
        while now_s < 60:
            waiting.poll(now_s := waiting.wake_s)


def test_a_path_that_drops_one_frame_for_ever_ends_the_run():
    with pytest.raises(RunFailed, match="h2 answers h1, but one frame"):
        Broadcast(lambda to, h: (to, h.kind, h.seq) == (2, Kind.WRITE, 3)).run()


def test_chunks_land_in_any_order_and_only_once():
    frames = [frame for kind, *_, frame in Broadcast().run().sent if kind == Kind.WRITE][:8]
    fresh = Broadcast()
    for frame in frames[::-1] * 2:
        fresh.hosts[1].receive(frame, 0)
    assert (fresh.memories[1] == fresh.memories[0]).sum() == 8 * CHUNK_BYTES
    assert fresh.hosts[1].report.ignored == {"duplicate": 8}


@pytest.mark.parametrize(
    ("field", "value", "reason"),
    [
        ("address", CHUNKS * CHUNK_BYTES - 1, "outside the buffer"),
        ("op", OP - 1, "stale operation"),
        ("kind", 200, "malformed"),
        ("count", 3, "malformed"),
        ("seq", 1 << 31, "malformed"),
    ],
)
def test_a_bad_write_is_counted_and_changes_no_memory(field, value, reason):
    run = Broadcast()
    packet = Ether(bytes(run.hosts[0].poll(run.hosts[0].wake_s)[0]))
    setattr(packet[MultiWrite], field, value)
    run.hosts[1].receive(bytes(packet), 0)
    assert run.hosts[1].report.ignored == {reason: 1}
    assert not run.memories[1].any()

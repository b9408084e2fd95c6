"""Merged ACKs and sums: h1 asks h2, h3 and h4, over two leaves."""

from itertools import count

import numpy as np
import pytest
from scapy.layers.l2 import Ether

from bierlab.wire import frames
from bierlab.wire.frames import AGAIN, ASK, MARK, MERGE, NARROW
from bierlab.wire.multiwrite import Kind, MultiWrite

pytestmark = pytest.mark.parametrize("program", ["bier"], indirect=True)

OPS = count(1)


class Round:
    def __init__(self, fabric, slot=7, owner=1):
        self.fabric, self.op, self.ticket = fabric, next(OPS), owner << 16 | slot

    def _send(self, bfr_id, kind, to, payload, flags, floor=0):
        host = self.fabric.topology.hosts[bfr_id - 1]
        origin = frames.Origin(bfr_id, host.mac, host.ip)
        header = frames.header(origin, 0, kind, to, 0, len(payload), reply=bfr_id != 1)
        fields = self.op, 0, 0, floor, 5, 0, self.ticket
        frame = frames.fill(header, payload, MERGE | flags, *fields)
        return self.fabric.deliveries(host.name, frame)

    def ask(self, kind=Kind.PULL, flags=0):
        return [name for name, _ in self._send(1, kind, (2, 3, 4), b"", flags)]

    def reply(self, bfr_id, payload=bytes(2048), kind=Kind.SUM, flags=0, floor=0):
        arrivals = self._send(bfr_id, kind, (1,), bytes(payload), flags, floor)
        assert {name for name, _ in arrivals} <= {"h1"}
        return [Ether(frame)[MultiWrite] for _, frame in arrivals]

    def finish(self):
        self.ask()
        return [reply for bfr_id in (2, 3, 4) for reply in self.reply(bfr_id)]


@pytest.fixture
def fabric(fabric_of):
    return fabric_of("leaf-spine:leaves=2,hosts=2,spines=1")


def test_acks_become_one_with_the_lowest_floor_and_any_mark(fabric):
    asked = Round(fabric)
    assert asked.ask(Kind.POLL, ASK) == ["h2", "h3", "h4"]
    assert asked.reply(3, b"", Kind.ACK, MARK, floor=9) == []
    assert asked.reply(2, b"", Kind.ACK, floor=12) == []
    (ack,) = asked.reply(4, b"", Kind.ACK, floor=30)
    assert (ack.receivers, ack.floor, ack.flags) == (0b1110, 9, MERGE | MARK)


@pytest.mark.parametrize(("lane", "flags", "size"), [(">i4", 0, 4096), (">i2", NARROW, 2048)])
def test_each_lane_is_added_as_numpy_adds_it(fabric, lane, flags, size):
    values = np.random.default_rng(0).integers(0, 256, (3, size), np.uint8).view(lane)
    asked = Round(fabric)
    asked.ask()
    (total,) = [r for i in range(3) for r in asked.reply(i + 2, values[i].tobytes(), flags=flags)]
    assert total.load == values.sum(axis=0).astype(lane).tobytes()
    assert total.receivers == 0b1110


def test_a_repeated_contribution_counts_once_and_a_repeated_request_asks_only_the_rest(fabric):
    ones, asked = np.ones(512, ">i4"), Round(fabric)
    asked.ask()
    assert asked.reply(3, ones) == asked.reply(3, ones) == asked.reply(2, ones) == []
    assert fabric.new_drops() == {"repeated_reply": 1}
    assert asked.ask(flags=AGAIN) == ["h4"]
    (total,) = asked.reply(4, ones)
    assert total.load == (ones * 3).astype(">i4").tobytes()


def test_without_a_slot_replies_reach_the_owner_one_by_one_until_the_slot_is_given_up(fabric):
    abandoned = Round(fabric, slot=100)
    abandoned.ask()
    abandoned.reply(3, np.ones(512, ">i4"))
    rivals = [Round(fabric, slot=100, owner=9).finish() for _ in range(4)]
    assert [[reply.receivers for reply in replies] for replies in rivals] == [[2, 4, 8]] * 3 + [
        [14]
    ]
    assert rivals[-1][0].load == bytes(2048)


def test_a_sum_of_another_length_is_dropped(fabric):
    asked = Round(fabric, slot=200)
    asked.ask()
    assert asked.reply(3, bytes(100)) == []
    assert fabric.new_drops() == {"truncated": 1}

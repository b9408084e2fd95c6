"""The last switch gives each receiver a plain write. Scapy computes what is expected."""

import pytest
from scapy.layers.inet import IP, UDP

from bierlab.wire.multiwrite import INNER_GROUP, MAX_TARGETS, UDP_PORT, MultiWrite, Target
from support.fabric import bier

pytestmark = pytest.mark.parametrize("program", ["bier"], indirect=True)


def write(bits, targets=None, *, data=b"data" * 9, ttl=64, bsl=256, udp=None, **fields):
    listed = [Target(bfr_id=i, address=address) for i, address in (targets or {}).items()]
    inner = (
        IP(src="10.0.0.1", dst=INNER_GROUP)
        / UDP(**{"sport": UDP_PORT, "dport": UDP_PORT} | (udp or {}))
        / MultiWrite(op=7, seq=9, receivers=0b1110, targets=listed, **fields)
        / data
    )
    return bier(bits, proto=4, ttl=ttl, bsl=bsl, payload=bytes(inner))


def resolved(bfr_id, address, ttl, **options):
    frame = write(1 << bfr_id - 1, address=address, ttl=ttl, udp={"chksum": 0}, **options)
    return f"h{bfr_id}", bytes(frame)


@pytest.fixture
def fabric(fabric_of):
    return fabric_of("leaf-spine:leaves=2,hosts=2,spines=1")


def test_a_shared_address_passes_untouched(fabric):
    assert fabric.deliveries("h1", write(0b0110, address=4096)) == [
        ("h2", bytes(write(0b0010, address=4096, ttl=63))),
        ("h3", bytes(write(0b0100, address=4096, ttl=61))),
    ]


@pytest.mark.parametrize("options", [{}, {"bsl": 64}, {"data": b""}])
def test_each_receiver_gets_its_own_address_and_no_list(fabric, options):
    sent = write(0b1110, {4: 0xFFFF_FFFF, 2: 0, 3: 300}, address=1, **options)
    assert fabric.deliveries("h1", sent) == [
        resolved(2, 0, 63, **options),
        resolved(3, 300, 61, **options),
        resolved(4, 0xFFFF_FFFF, 61, **options),
    ]


def test_a_receiver_is_found_at_any_place_in_a_list_of_any_length(fabric):
    for count in range(1, MAX_TARGETS + 1):
        for place in range(count) if count >= MAX_TARGETS - 1 else (0, count - 1):
            targets = {2 if i == place else 100 + i: 1000 + i for i in range(count)}
            assert fabric.deliveries("h1", write(0b10, targets)) == [resolved(2, 1000 + place, 63)]


def test_a_receiver_that_the_list_lacks_gets_nothing(fabric):
    assert fabric.receivers("h1", write(0b0110, {3: 8, 4: 16})) == ["h3"]
    assert fabric.new_drops() == {"no_target": 1}


def test_a_list_that_is_too_long_or_cut_short_is_dropped(fabric):
    too_long = write(0b10, dict.fromkeys(range(1, MAX_TARGETS + 2), 0))
    cut_short = write(0b10, {2: 0}, count=2, data=b"")
    assert fabric.receivers("h1", too_long, cut_short) == []
    assert fabric.new_drops() == {"bad_targets": 2}


def test_udp_to_another_port_is_not_taken_for_a_multiwrite(fabric):
    other = {"udp": {"dport": 5001}, "targets": {3: 8}}
    arrived = write(0b10, ttl=63, **other)
    assert fabric.deliveries("h1", write(0b10, **other)) == [("h2", bytes(arrived))]

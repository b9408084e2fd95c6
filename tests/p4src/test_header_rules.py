"""RFC 8296 section 2, field by field."""

import pytest
from scapy.layers.l2 import Ether

from bierlab.wire.bier import BIER
from support.fabric import bier

TWO_LEAVES = "leaf-spine:leaves=2,hosts=2,spines=1"


@pytest.fixture
def fabric(fabric_of):
    return fabric_of(TWO_LEAVES)


def test_only_the_ttl_and_the_bitstring_change_on_the_way(fabric):
    others = {"tc": 5, "s": 0, "nibble": 9, "entropy": 0xFEDCB, "oam": 2, "rsv": 1, "dscp": 45}
    others |= {"proto": 63, "bfir_id": 0xFFFF}
    assert fabric.deliveries("h1", bier(0b0110, ttl=9, **others)) == [
        ("h2", bytes(bier(0b0010, ttl=8, **others))),
        ("h3", bytes(bier(0b0100, ttl=6, **others))),
    ]
    assert fabric.new_drops() == {}


@pytest.mark.parametrize(("ttl", "receivers"), [(0, []), (1, ["h2"]), (2, ["h2"])])
def test_ttl_1_is_delivered_only_locally_and_ttl_0_not_at_all(fabric, ttl, receivers):
    assert fabric.receivers("h1", bier(0b1110, ttl=ttl)) == receivers
    assert fabric.new_drops() == {"ttl_expired": 1}


def test_a_ttl_of_the_number_of_switches_is_enough(fabric):
    assert fabric.receivers("h1", bier(0b1110, ttl=3)) == ["h2", "h3", "h4"]


def test_a_bad_header_is_dropped_and_counted_under_its_reason(fabric):
    unknown_length = bytearray(bytes(bier(2, bsl_field=4)))
    unknown_length[14] = 0x40
    cases = [
        (bier(2, version=1), "bad_version"),
        (bier(2, bsl_field=1), "bsl_mismatch"),
        (bier(2, bsl=64, bsl_field=3), "bsl_mismatch"),
        (bier(2, bsl_field=0), "bsl_mismatch"),
        (unknown_length, "unknown_bift"),
        (bier(2, sub_domain=7), "unknown_bift"),
        (bier(2, si=1), "unknown_bift"),
        (bier(0), "no_receiver"),
        (bier(1 << 200), "no_receiver"),
        (bier(2, bsl=64, si=1), "no_receiver"),
        (bytes(bier(2))[:10], "truncated"),
        (bytes(bier(2))[:20], "truncated"),
        (bytes(bier(2))[:57], "truncated"),
        (bytes(bier(2, bsl=64))[:33], "truncated"),
        (bytes(bier(2))[:12] + b"\x86\xdd" + bytes(50), "unknown_ethertype"),
        (bytes(bier(2))[:12] + b"\x88\xb5" + bytes(50), "bad_tunnel"),
    ]
    for frame, reason in cases:
        assert (len(fabric.send("h1", frame)), fabric.new_drops()) == (1, {reason: 1})


def test_unknown_bits_are_discarded_and_the_rest_go_on(fabric):
    crossings = fabric.send("h1", bier(1 << 255 | 1 << 4 | 0b0100))
    assert [Ether(frame)[BIER].bitstring for *_, frame in crossings[1:]] == [0b0100] * 3


@pytest.mark.parametrize("bsl", [64, 256])
def test_a_payload_of_any_length_is_carried(fabric, bsl):
    for size in (0, 1, 31, 32, 4096):
        sent = bier(0b0100, bsl=bsl, proto=4, payload=bytes(size))
        arrived = bier(0b0100, bsl=bsl, proto=4, payload=bytes(size), ttl=61)
        assert fabric.deliveries("h1", sent) == [("h3", bytes(arrived))]


def test_a_sender_that_names_itself_gets_a_copy(fabric):
    assert fabric.receivers("h1", bier(0b0001)) == ["h1"]

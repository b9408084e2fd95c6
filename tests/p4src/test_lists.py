"""A list of ids goes where a bitstring would, as one packet on each link."""

import random

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from bierlab.routing.domains import TE
from bierlab.wire.bier import BIER
from bierlab.wire.idlist import id_lists, list_header, listed_ids
from bierlab.wire.multiwrite import INNER_GROUP, UDP_PORT, MultiWrite, Target

pytestmark = pytest.mark.parametrize("program", ["bier"], indirect=True)

ETHERNET = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")


def listing(id_list, payload=b"payload" * 8, **fields):
    return ETHERNET / list_header(id_list, **{"proto": 5, "bfir_id": 1} | fields) / payload


@pytest.fixture
def fabric(fabric_of):
    return fabric_of("leaf-spine:leaves=5,hosts=60,spines=2", port_blocks=3)


def test_a_list_takes_the_links_of_its_bitstrings_once_and_delivers_the_same_frames(fabric):
    rng = random.Random(0)
    for ids in ([1, 256, 257, 300], *(rng.sample(range(1, 301), size) for size in (1, 8, 16))):
        entropy = rng.randrange(9)
        bitstrings = fabric.frames_to([f"h{i}" for i in ids], entropy=entropy)
        links = {hop[:2] for frame in bitstrings for hop in fabric.send("h2", frame)}
        sent = listing(*id_lists(ids), entropy=entropy)
        assert sorted(hop[:2] for hop in fabric.send("h2", sent)) == sorted(links)
        assert fabric.deliveries("h2", sent) == fabric.deliveries("h2", *bitstrings)
    assert fabric.new_drops() == {}


def test_a_copy_keeps_only_the_ids_that_lie_its_way(fabric):
    crossings = fabric.send("h1", listing(*id_lists([2, 61, 62, 300])))
    lists = {dst: listed_ids(Ether(frame)[BIER].bitstring) for _, dst, frame in crossings}
    assert (lists["s1"], lists["l2"], lists["l5"]) == ([61, 62, 300], [61, 62], [300])


def test_each_listed_receiver_of_a_multiwrite_gets_its_own_address(fabric):
    targets = [Target(bfr_id=i, address=10 * i) for i in (3, 299)]
    inner = IP(src="10.0.0.1", dst=INNER_GROUP) / UDP(dport=UDP_PORT) / MultiWrite(targets=targets)
    arrivals = fabric.deliveries("h1", listing(*id_lists([3, 299]), bytes(inner), proto=4))
    addresses = {name: Ether(frame)[MultiWrite].address for name, frame in arrivals}
    assert addresses == {"h3": 30, "h299": 2990}


def test_an_id_with_no_route_is_discarded_and_a_malformed_list_is_dropped(fabric):
    assert fabric.receivers("h1", listing(*id_lists([2, 301, 300]))) == ["h2", "h300"]
    cases = [
        (listing(0), "bad_list"),
        (listing(5 << 64 | 2 << 16 | 5), "bad_list"),
        (listing(2, bift_id=0xF0001), "bad_list"),
        (listing(2, sub_domain=TE), "bad_list"),
        (listing(2, bsl=3), "bsl_mismatch"),
        (listing(301), "no_receiver"),
        (listing(0xFFFF << 16 | 2), "unknown_bift"),
    ]
    for frame, reason in cases:
        assert (len(fabric.send("h1", frame)), fabric.new_drops()) == (1, {reason: 1})

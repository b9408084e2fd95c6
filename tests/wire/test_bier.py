import pytest
from scapy.layers.l2 import Ether

from bierlab.wire.bier import BIER, bift_id
from support.foreign_bier import FOREIGN, PLAIN_MPLS


@pytest.mark.parametrize("case", FOREIGN, ids=str)
def test_any_routers_header_is_read_and_written_back(case):
    packet = Ether(FOREIGN[case])
    assert (packet[BIER].bift_id, packet[BIER].bitstring) == (case.bift_id, 1 << case.bits - 1 | 5)
    assert packet["UDP"].underlayer.dst == case.destination
    packet.clear_cache()
    assert bytes(packet) == FOREIGN[case]


def test_the_bsl_field_follows_the_bift_id_unless_it_is_given():
    headers = BIER(), BIER(bift_id=bift_id(64)), BIER(bift_id=9), BIER(bift_id=9, bsl=7)
    assert [(h.bsl, bytes(h)[5] >> 4, (len(h) - 12) * 8) for h in headers] == [
        (3, 3, 256),
        (1, 1, 64),
        (3, 3, 256),
        (7, 7, 4096),
    ]


def test_mpls_without_bier_is_left_to_scapy():
    packet = Ether(PLAIN_MPLS)
    assert BIER not in packet and packet["MPLS"].label == 16

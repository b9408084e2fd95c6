"""The worked examples of RFC 8279, RFC 8296 and RFC 9262."""

import pytest
from scapy.layers.l2 import Ether

from bierlab.control.bift import Blocks, multicast_groups, te_entry
from bierlab.control.ports import to_tunnel
from bierlab.routing.domains import TE
from bierlab.switch.entries import Change, Update
from bierlab.wire.bier import BIER
from support.fabric import bier


def bits_by_link(crossings):
    bits = {f"{src}-{dst}": Ether(frame)[BIER].bitstring for src, dst, frame in crossings}
    assert len(bits) == len(crossings)
    return bits


@pytest.mark.parametrize("bsl", [64, 128, 256])
def test_rfc_8279_figure_1_link_by_link(fabric_of, bsl):
    assert bits_by_link(fabric_of("rfc8279").send("h4", bier(0b0101, bsl=bsl))) == {
        "h4-A": 0b0101,
        "A-B": 0b0101,
        "B-C": 0b0001,
        "B-E": 0b0100,
        "C-D": 0b0001,
        "D-h1": 0b0001,
        "E-h3": 0b0100,
    }


def test_rfc_8279_figure_1_has_the_rfcs_masks(fabric_of):
    controller = fabric_of("rfc8279").controller

    def masks(switch):
        rows = controller.tables(switch)["bift"]
        return {row["neighbour"]: int(row["fbm"], 16) for row in rows if row["sub_domain"] == 0}

    assert masks("A") == {"B": 0b0111, "h4": 0b1000}
    assert masks("B") == {"C": 0b0011, "E": 0b0100, "A": 0b1000}
    assert masks("C") == {"D": 0b0001, "F": 0b0010, "B": 0b1100}


def test_rfc_8279_figure_6_reaches_f_by_either_path_as_the_entropy_says(fabric_of):
    fabric = fabric_of("rfc8279-ecmp")
    trees = [bits_by_link(fabric.send("h4", bier(0b0111, entropy=e))) for e in (0, 1, 2)]
    assert {(tree["B-C"], tree["B-E"]) for tree in trees} == {(0b0011, 0b0100), (0b0001, 0b0110)}
    assert trees[0] == trees[2]
    assert all(tree["F-h2"] == 0b0010 for tree in trees)


def test_a_header_written_out_from_rfc_8296_is_forwarded(fabric_of):
    def frame(words):
        return bytes.fromhex(f"020000000002 020000000001 ab37 {words}")

    sent = frame("10000140 00112345 00040004 00000000 00000005")
    assert fabric_of("rfc8279").deliveries("h4", sent) == [
        ("h1", frame("1000013c 00112345 00040004 00000000 00000001")),
        ("h3", frame("1000013d 00112345 00040004 00000000 00000004")),
    ]


FIGURE_1 = {
    "R1": {1: "h1", 2: "R2"},
    "R2": {1: "R1", 5: "R3", 8: "R4"},
    "R3": {3: "R2", 7: "R5", 13: "h2"},
    "R4": {4: "R2", 10: "R5", 14: "h3"},
    "R5": {6: "R3", 9: "R4", 12: "R6"},
    "R6": {11: "R5", 15: "h4"},
}


def bits_of(*positions):
    return sum(1 << position - 1 for position in positions)


def rfc_9262(fabric_of, do_not_clear=0):
    """The RFC's own numbering of adjacencies, in place of the controller's."""
    fabric = fabric_of("rfc9262")
    for router, adjacencies in FIGURE_1.items():
        ports = {b.node: a.number for a, b in fabric.cables.items() if a.node == router}
        bits = {ports[peer]: bits_of(position) for position, peer in adjacencies.items()}
        entry = te_entry(TE, 0, bits, Blocks.of(ports.values()), do_not_clear)
        fabric.switches[router].write([Update(Change.MODIFY, entry)])
    return fabric


@pytest.mark.parametrize(
    ("positions", "links"),
    [
        ((2, 8, 10, 12, 15), ""),
        ((2, 5, 8, 10, 12, 13, 15), "R2-R3 R3-h2"),
        ((2, 6, 8, 10, 12, 13, 15), "R5-R3 R3-h2"),
    ],
)
def test_rfc_9262_figure_1_follows_the_adjacencies_named(fabric_of, positions, links):
    crossings = rfc_9262(fabric_of).send("h1", bier(bits_of(*positions), sub_domain=TE, bsl=64))
    assert set(bits_by_link(crossings)) == set(
        f"h1-R1 R1-R2 R2-R4 R4-R5 R5-R6 R6-h4 {links}".split()
    )


@pytest.mark.parametrize("kept", [(), (8,)])
def test_bier_te_clears_a_routers_bits_but_for_do_not_clear_in_its_own_copy(fabric_of, kept):
    sent = bier(bits_of(2, 5, 8, 13, 14), sub_domain=TE)
    bits = bits_by_link(rfc_9262(fabric_of, bits_of(*kept)).send("h1", sent))
    assert bits["R2-R3"] == bits_of(13, 14)
    assert bits["R2-R4"] == bits_of(13, 14, *kept)


def test_bier_te_forward_routed_is_a_tunnel_on_a_spare_port(fabric_of):
    """R1 gets an adjacency to R5. R2 and R4 lie on the way, and do not act on their own bits."""
    fabric = rfc_9262(fabric_of)
    port = {(a.node, b.node): a.number for a, b in fabric.cables.items()}
    route = [port["R1", "R2"], port["R2", "R4"], port["R4", "R5"]]
    bits = {port["R1", "h1"]: bits_of(1), port["R1", "R2"]: bits_of(2), 3: bits_of(16)}
    blocks = Blocks.of(bits)
    added = [to_tunnel(3, route), *multicast_groups(blocks)[3:]]
    fabric.switches["R1"].write([Update(Change.INSERT, entry) for entry in added])
    fabric.switches["R1"].write([Update(Change.MODIFY, te_entry(TE, 0, bits, blocks))])
    crossings = fabric.send("h1", bier(bits_of(1, 5, 12, 14, 15, 16), sub_domain=TE))
    links = {f"{src}-{dst}": frame for src, dst, frame in crossings}
    assert sorted(links) == ["R1-R2", "R1-h1", "R2-R4", "R4-R5", "R5-R6", "R6-h4", "h1-R1"]
    assert Ether(links["R4-R5"])[BIER].bitstring == bits_of(5, 12, 14, 15)

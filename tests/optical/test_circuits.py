import pytest

from bierlab.errors import BadInput
from bierlab.optical.circuits import (
    adding,
    circuits_of,
    connected,
    describe,
    label,
    paired,
    parse_circuit,
    plane_ports,
    rounds,
    wired_like,
    with_circuits,
)
from bierlab.topology.checks import check
from bierlab.topology.load import load_topology

PLANES = load_topology("optical:nodes=4,planes=2")


def add(topology, *circuits):
    return adding(topology, [parse_circuit(topology, text) for text in circuits])


def test_partners_share_a_two_way_circuit_and_a_ring_has_one_way_ones():
    ocs, ports = PLANES.optical[0], plane_ports(PLANES)[0]
    assert [label(c) for c in paired(ocs, ports, (1, 0, 3, 2))] == ["n1:2-n2:2", "n3:2-n4:2"]
    assert [label(c) for c in paired(ocs, ports, (1, 2, -1, -1))] == ["n1:2>n2:2", "n2:2>n3:2"]


def test_a_new_circuit_displaces_only_those_on_its_ports():
    wired = add(add(PLANES, "n1:2-n2:2", "n3:2>n4:2", "n1:3-n2:3"), "n2:2 > n3:2")
    check(wired)
    first, second = describe(wired)
    assert (first.circuits, first.idle) == (["n3:2>n4:2", "n2:2>n3:2"], ["n1:2"])
    assert second.circuits == ["n1:3-n2:3"]


@pytest.mark.parametrize(
    ("circuits", "cause"),
    [
        (["n1:2-n2:2", "n1:2-n3:2"], "port n1:2 would have two circuits"),
        (["n1:2>n2:2", "n3:2>n2:2"], "port n2:2 would have two circuits"),
        (["n1:2-n2:3"], "n1:2 is on ocs1 and n2:3 on ocs2"),
        (["n1:2-n1:2"], "to itself"),
        (["n1:1-n2:2"], "unknown optical port 'n1:1'"),
    ],
)
def test_impossible_circuits_are_refused(circuits, cause):
    with pytest.raises(BadInput, match=cause):
        add(PLANES, *circuits)


def test_the_circuits_of_another_fabric_are_refused():
    with pytest.raises(BadInput, match="another topology"):
        wired_like(PLANES, load_topology("topoopt:nodes=5"))


def test_railx_has_no_planes():
    assert plane_ports(load_topology("railx")) is None


def test_circuits_that_already_stand_are_left_alone():
    assert not list(rounds(add(PLANES, "n1:2-n2:2"), add(PLANES, "n2:2-n1:2")))


def test_planes_take_turns_when_all_change():
    old = load_topology("topoopt:nodes=5,rings=2")
    backwards = [f"{link.b}>{link.a}" for link in circuits_of(old)]
    standing, changes = circuits_of(old), list(rounds(old, add(old, *backwards)))
    assert len(changes) == 2
    for removed, made in changes:
        standing = [link for link in standing if link not in removed]
        assert connected(with_circuits(old, standing))
        standing += made
    assert sorted(map(label, standing)) == sorted(backwards)

"""Circuits that really change, in Mininet."""

import json
from contextlib import ExitStack, closing
from select import select

import pytest
from scapy.layers.l2 import Ether
from typer.testing import CliRunner

from bierlab.backends.emulated import Emulated
from bierlab.backends.lab.circuits import rewire, route_over, set_circuits, wiring
from bierlab.cli.main import app
from bierlab.collectives.schedule import together
from bierlab.errors import BadInput
from bierlab.experiment.circuits.arrangement import arrange
from bierlab.experiment.runner import prepare, run
from bierlab.experiment.spec import Experiment
from bierlab.optical.circuits import adding, circuits_of, parse_circuit
from bierlab.optical.pairings import in_pairings
from bierlab.routing.domains import TREES
from bierlab.topology.load import load_topology
from bierlab.transport.stepped.slots import split
from bierlab.wire.bier import ETHERTYPE
from bierlab.wire.multiwrite import MultiWrite
from support.processes import eventually
from support.streams import Stream, stalled

pytestmark = pytest.mark.mininet
RINGS = "topoopt:nodes=5,rings=2"
GROUP, MEMBERS = "239.1.1.1", ["h2", "h3", "h4", "h5"]


@pytest.fixture(scope="module", params=[pytest.param("bmv2", marks=pytest.mark.bmv2), "builtin"])
def rings(request, bier_lab):
    lab = bier_lab(RINGS, request.param)
    lab.add_group(GROUP, MEMBERS)
    return lab


def ocs(lab, *arguments):
    command = ["ocs", *arguments, "--name", lab.name]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == 0
    return result.output


def waiting(sock):
    while select([sock], [], [], 0)[0]:
        yield sock.recv(5000)


def test_circuits_change_under_traffic_with_nothing_lost_or_duplicated(rings):
    forwards = load_topology(RINGS)
    backwards = [parse_circuit(forwards, f"{c.b}>{c.a}") for c in circuits_of(forwards)]
    tables = rings.tables("n2")["bift"]
    with Stream(rings, "h1", GROUP, MEMBERS, interval_s=0.005, lossless=True) as stream:
        rounds = [*set_circuits(rings, adding(forwards, backwards)), *set_circuits(rings, forwards)]
        stream.until_flowing()
    assert (stream.lost(), stream.duplicates()) == (0, 0)
    assert len(rounds) == 4
    assert all(each.dark_s >= 0.02 for each in rounds)
    assert rings.tables("n2")["bift"] == tables


def test_a_circuit_stays_lit_while_a_slow_switch_holds_frames_for_it(rings, monkeypatch):
    """The switch stalls just after the routes have left its circuit."""
    forwards, states = load_topology(RINGS), []

    def stall_after(*arguments):
        route_over(*arguments)
        if not states:
            stack.enter_context(stalled(rings, "n1", 0.4))

    def note_state(*arguments):
        states.append(rings.exec("n1", ["cat", f"/proc/{pid}/status"]).stdout)
        return rewire(*arguments)

    (pid,) = [each.pid for each in rings.status().switches if each.name == "n1"]
    with monkeypatch.context() as patch, ExitStack() as stack:
        patch.setattr("bierlab.backends.lab.circuits.route_over", stall_after)
        patch.setattr("bierlab.backends.lab.circuits.rewire", note_state)
        set_circuits(rings, adding(forwards, [parse_circuit(forwards, "n1:2>n3:2")]))
    set_circuits(rings, forwards)
    assert "(stopped)" not in states[0]


def test_a_changing_circuits_ports_lose_their_carrier_and_others_do_not(rings):
    def dark_ports():
        lines = rings.exec("n1", ["ip", "-brief", "link"]).stdout.splitlines()
        return sum("NO-CARRIER" in line for line in lines)

    plane = [arc for arc in wiring(rings).arcs if arc.link.ocs == "ocs1"]
    rings.rpc.emulation.darken(plane, plane)
    try:
        assert eventually(lambda: dark_ports() == 5)
    finally:
        rings.rpc.emulation.light(plane)
    assert dark_ports() == 0


def test_set_shows_in_show_and_spares_the_other_half_of_a_port(rings):
    before = ocs(rings, "show")
    assert "2 circuits removed, 1 made" in ocs(rings, "set", "n1:2>n3:2")
    first = json.loads(ocs(rings, "show", "--json"))[0]
    assert first["circuits"] == ["n3:2>n4:2", "n4:2>n5:2", "n5:2>n1:2", "n1:2>n3:2"]
    assert first["idle"] == ["n2:2"]
    assert run(Experiment("alltoall", algo="pairwise", size="40K", name=rings.name)).exact
    ocs(rings, "set", RINGS)
    assert sorted(ocs(rings, "show").split()) == sorted(before.split())


def test_a_change_removes_a_runs_trees_unless_a_run_is_going_on(rings):
    def holds_trees():
        return any(row["sub_domain"] == TREES for row in rings.tables("n2")["bift"])

    allgather = Experiment("allgather", algo="multicast", size="40K", name=rings.name)
    assert run(allgather).exact
    with closing(Emulated(rings)):
        ocs(rings, "set", "n1:2>n3:2")
        assert holds_trees()
    ocs(rings, "set", RINGS)
    assert not holds_trees()
    assert run(allgather).exact
    assert holds_trees()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["n1:2-n2:2", "n1:2-n3:2"], "port n1:2 would have two circuits"),
        (["railx"], "another topology"),
        (["n1:2", "n2:2"], "not a circuit"),
        (["n1:2-n2:2", "--reconfig", "200us"], "--backend sim"),
    ],
)
def test_bad_input_changes_no_link(rings, arguments, cause):
    before = ocs(rings, "show")
    with pytest.raises(BadInput, match=cause):
        ocs(rings, "set", *arguments)
    assert ocs(rings, "show") == before


def test_200_planned_changes_lose_nothing_and_reach_no_wrong_host(rings):
    laps = 26 if rings.backend == "bmv2" else 2
    options = {"algo": "pairwise", "size": laps * 5 * 1024, "ocs": "strawman", "reconfig": "10ms"}
    prepared = prepare(Experiment("alltoall", name=rings.name, **options))
    # Each lap of the four pairings moves another KiB of every block.
    (case,) = prepared.cases
    pieces = [
        piece.shifted(step=4 * lap)
        for writes in in_pairings(case.schedule, 5).writes
        for lap, piece in enumerate(split(writes, [1] * laps, lane_bytes=4))
    ]
    case = type("InLaps", (type(case),), {"schedule": together(*pieces)})(*case)
    circuits = arrange(prepared.experiment, prepared.topology, rings.backend, [case], rings.slots)
    before = ocs(rings, "show")
    with ExitStack() as stack:
        hosts = rings.topology.hosts
        sockets = [stack.enter_context(rings.socket(host.name, ETHERTYPE)) for host in hosts]
        network = stack.enter_context(prepared.start())
        result = circuits.measure(prepared.backend.switchboard(network), case)
        for rank, sock in enumerate(sockets):
            addressees = [
                Ether(frame)[MultiWrite].receivers for frame in waiting(sock) if len(frame) > 500
            ]
            assert addressees == [1 << rank] * laps * 4 * 2
    assert (result.wrong, result.retransmitted_bytes) == (0, 0)
    darks_s = [change["dark_s"] for change in result.details["ocs"]["changes"]]
    assert len(darks_s) == 2 * (4 * laps - 1)
    assert min(darks_s) >= 0.01
    assert ocs(rings, "show") == before
    with Stream(rings, "h1", GROUP, MEMBERS) as stream:
        stream.until_flowing()

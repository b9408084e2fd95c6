"""Which program, entries and host settings each node gets."""

import json
import shutil
from pathlib import Path

import pytest

from bierlab.control.apps.in_process import start_switches
from bierlab.control.apps.journey import MAX_VISITS, follow
from bierlab.control.apps.loading import load_app
from bierlab.errors import BadInput

PROGRAMS = Path(__file__).parents[2] / "switch/programs"
COMMANDS = ["route add default gw 10.0.1.10 dev eth0", "arp -i eth0 -s 10.0.1.10 8:0:0:0:1:0"]
TUTORIAL = {
    "hosts": {"h1": {"ip": "10.0.1.1/24", "commands": [*COMMANDS, "touch ran"]}, "h2": {}},
    "switches": {
        "s1": {"runtime_json": "topo/s1-runtime.json", "cpu_port": "510"},
        "s2": {"program": "build/features.json"},
    },
    "links": [["h1", "s1-p2"], ["s1-p1", "s2-p1"], ["h2", "s2-p2"]],
}


@pytest.fixture
def exercise(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in "build", "externs/build":
        shutil.copytree(PROGRAMS / folder, "build", dirs_exist_ok=True)
    Path("topo").mkdir()
    Path("topo/topology.json").write_text(json.dumps(TUTORIAL))
    default = {"table": "ageing", "default_action": True, "action_name": "NoAction"}
    runtime = {"bmv2_json": "build/externs.json", "table_entries": [default]}
    Path("topo/s1-runtime.json").write_text(json.dumps(runtime))
    return "topo/topology.json"


def sources(app):
    return [Path(each.source).stem for each in app.switches.values()]


def test_a_topologys_own_programs_and_entries_are_used_from_any_folder(exercise, monkeypatch):
    assert sources(load_app(exercise)) == ["externs", "features"]
    whole = Path(exercise).absolute()
    monkeypatch.chdir("/")
    assert [len(each.ledger) for each in load_app(whole).switches.values()] == [1, 0]


def test_host_commands_are_read_and_never_run(exercise, caplog):
    host = load_app(exercise).setup.hosts["h1"]
    assert [(str(to), str(via)) for to, via in host.routes] == [("0.0.0.0/0", "10.0.1.10")]
    assert [*host.neighbours.values()] == ["08:00:00:00:01:00"]
    assert caplog.messages == [f"bierlab: {exercise}: not run on h1: 'touch ran'"]
    assert not Path("ran").exists()


def test_of_several_programs_a_given_one_replaces_its_namesake(exercise):
    Path("mine").mkdir()
    shutil.copy("build/externs.json", "mine/features.json")
    app = load_app(exercise, "mine/features.json")
    assert [each.source for each in app.switches.values()] == [
        "build/externs.json",
        "mine/features.json",
    ]
    with pytest.raises(BadInput, match="the switches run externs and features"):
        load_app(exercise, shutil.copy("build/externs.json", "other.json"))
    assert sources(load_app(exercise, {"s2": "other.json"})) == ["externs", "other"]


def test_the_built_in_app_runs_on_such_a_file_by_name(exercise):
    app = load_app(exercise, "bier")
    assert (app.built_in, app.setup.hosts) == ("bier", {})


def test_a_folder_has_a_file_for_each_switch(exercise):
    Path("other").mkdir()
    Path("other/s1-commands.txt").write_text("mirroring_add 1 1\nmirroring_add 2 1")
    app = load_app(exercise, {"s1": "build/externs.json"}, "other")
    assert [len(each.ledger) for each in app.switches.values()] == [2, 0]
    Path("other/s3-commands.txt").touch()
    with pytest.raises(BadInput, match="for s3, which the topology lacks"):
        load_app(exercise, entries="other")


@pytest.mark.parametrize(
    ("strategy", "address", "neighbours"),
    [
        ("l2", "10.0.0.3/16", {"10.0.0.1": "00:00:0a:00:00:01"}),
        ("mixed", "10.0.2.3/24", {"10.0.2.254": "00:01:0a:00:02:03"}),
        ("l3", "10.2.3.2/24", {"10.2.3.1": "00:01:0a:02:03:02"}),
    ],
)
def test_p4_utils_hands_out_addresses_and_sorted_ports(exercise, strategy, address, neighbours):
    links = [["h1", "s1"], ["s1", "s2"], ["h3", "s2"]]
    graph = {"hosts": ["h1", "h3"], "switches": ["s1", "s2"], "links": links}
    file = {"p4_src": "build/externs.json", "topology": graph | {"assignment_strategy": strategy}}
    Path("p4app.json").write_text(json.dumps(file))
    app = load_app("p4app.json")
    host = app.setup.hosts["h3"]
    assert (str(host.address), app.topology.attachment["h3"]) == (address, ("s2", 1))
    assert {str(ip): mac for ip, mac in host.neighbours.items()} == neighbours


def test_a_journey_names_a_link_that_is_down_and_ends_in_a_loop(exercise):
    app = load_app(exercise, {"s1": "build/externs.json", "s2": "build/externs.json"})
    topology, switches = app.topology, start_switches(app)  # Each sends everything to port 1.
    endless = follow(topology, switches, "h1", bytes(64))
    assert (len(endless.visits), endless.cut_short) == (MAX_VISITS, True)
    cut = follow(topology, switches, "h1", bytes(64), [topology.links[1]])
    assert str(cut).endswith("port 1 has a link that is down")

import json

import pytest

from bierlab.errors import BadInput
from bierlab.topology.checks import check
from bierlab.topology.load import load_topology
from support.mutations import accepted

TUTORIAL = {
    "hosts": {
        "h10": {"ip": "10.0.2.2/24", "mac": "08:00:00:00:02:22", "commands": ["false"]},
        "h2": {"ip": "10.0.1.1/24", "mac": "08:00:00:00:01:11"},
    },
    "switches": {"s1": {"runtime_json": "s1.json"}, "s2": {}},
    "links": [["h2", "s1-p2"], ["h10", "s2-p1", 5], ["s1-p3", "s2-p4", "0", 0.5]],
}
P4APP = {
    "p4_src": "main.p4",
    "topology": {
        "default": {"bw": 10},
        "hosts": {"h1": {}, "h2": {}},
        "switches": {"s1": {}, "s2": {}},
        "links": [
            ["h1", "s1", {"port1": 1, "port2": 7}],
            ["s1", "s2", {"bw": 20, "delay": "2ms", "loss": 1, "weight": 5}],
            ["h2", "s1"],
            ["h2", "s2"],
        ],
    },
}
GRAPHML = """<?xml version="1.0" encoding="utf-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
  <key attr.name="label" attr.type="string" for="node" id="l"/>
  <key attr.name="Longitude" attr.type="double" for="node" id="x"/>
  <key attr.name="Latitude" attr.type="double" for="node" id="y"/>
  <key attr.name="LinkSpeedRaw" attr.type="double" for="edge" id="s"/>
  <graph edgedefault="undirected">
    <node id="0"><data key="l">São Paulo</data>
      <data key="x">-46.6</data><data key="y">-23.5</data></node>
    <node id="1"><data key="l">São Paulo</data></node>
    <node id="2"><data key="l">$(h1)</data></node>
    <edge source="0" target="1"><data key="s">10000000000.0</data></edge>
    <edge source="0" target="1"/>
    <edge source="1" target="1"/>
    <edge source="1" target="2"/>
  </graph>
</graphml>
"""


@pytest.fixture
def load(tmp_path):
    def load(name, content, option=""):
        text = content if isinstance(content, str) else json.dumps(content, indent=1)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return load_topology(f"{tmp_path / name}{option}")

    return load


def rows(topology):
    return [(str(k.a), str(k.b), k.rate_bps, k.delay_s, k.loss) for k in topology.links]


def test_a_tutorial_file_keeps_its_ports_addresses_and_link_settings(load):
    topology = load("topology.json", TUTORIAL)
    assert [(h.name, h.ip) for h in topology.hosts] == [("h2", "10.0.1.1"), ("h10", "10.0.2.2")]
    assert rows(topology) == [
        ("h2:0", "s1:2", None, None, None),
        ("h10:0", "s2:1", None, 0.005, None),
        ("s1:3", "s2:4", 5e5, None, None),
    ]


def test_a_p4app_file_has_mininets_units_and_a_host_with_two_links_gets_a_switch(load):
    assert rows(load("p4app.json", P4APP)) == [
        ("h1:0", "s1:7", 1e7, None, None),
        ("s1:1", "s2:1", 2e7, 0.002, 0.01),
        ("h2-sw:1", "s1:2", 1e7, None, None),
        ("h2-sw:2", "s2:2", 1e7, None, None),
        ("h2:0", "h2-sw:3", None, None, None),
    ]


def test_a_mistake_in_an_imported_file_is_placed_in_that_file(load):
    text = json.dumps(P4APP).replace('["h2", "s2"]', '\n["h2", "s22"]')
    with pytest.raises(BadInput, match=r"line 2: topology.links\[3\]: .*did you mean 's2'"):
        load("p4app.json", text)


def test_graphml_nodes_become_safely_named_switches_with_a_host_each(load):
    topology = load("zoo.graphml", GRAPHML)
    assert [switch.name for switch in topology.switches] == ["Sao_Paulo", "Sao_Paulo-2", "h1-3"]
    assert topology.switches[0].at == (-46.6, -23.5)
    assert len(topology.hosts) == 3
    assert [link.rate_bps for link in topology.links[3:]] == [1e10, None, None]


def test_a_graph_in_parts_is_refused_unless_its_largest_is_asked_for(load):
    parts = GRAPHML.replace('<edge source="1" target="2"/>', "")
    with pytest.raises(BadInput, match=r"1 of its 3 nodes.*:largest"):
        load("zoo.graphml", parts)
    assert len(load("zoo.graphml", parts, ":largest").hosts) == 2


def test_xml_entities_are_refused(load):
    text = GRAPHML.replace("<graphml", '<!DOCTYPE g [<!ENTITY a "aaaa">]><graphml')
    with pytest.raises(BadInput, match="entities"):
        load("zoo.graphml", text)


@pytest.mark.parametrize(
    ("name", "sample"),
    [("a.json", json.dumps(TUTORIAL)), ("b.json", json.dumps(P4APP)), ("c.graphml", GRAPHML)],
    ids=["tutorial", "p4app", "graphml"],
)
def test_a_damaged_file_is_refused_or_is_a_valid_topology(tmp_path, name, sample):
    topologies = accepted(load_topology, tmp_path / name, sample.encode(), 200)
    assert topologies
    for topology in topologies:
        check(topology)

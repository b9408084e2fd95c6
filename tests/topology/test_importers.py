import json

import networkx as nx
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
GML = """Creator "igraph version 0.10"
Version 1
graph
[
  node [ id 0 label "Köln" Country "Germany" ]  # a "comment
  node [ id 1 label "Köln" ]
  Node [ ID 2 Label "node" ]
  edge [ source 0 target 1 LinkSpeedRaw 1e+10 latency "2 ms" ]
  edge [ source 0 target 1 Bandwidth "1.5Gbps" delay_us 3 packet_loss 0.01 ]
  edge [ source 1 target 2 weight 7 ]
]
"""
HPCC = """4 1 3
0
0 1 100Gbps 0.001ms 0
0 2 25Gbps 1000ns 0.000000
3 0 1GBps 2us 0.01
"""
SIMAI = """4 2 1 1 4 H100
2 3
0 2 2880Gbps 0.000025ms 0
0 3 400Gbps 0.0005ms 0
1 2 2880Gbps 0.000025ms 0
1 3 400Gbps 0.0005ms 0
"""


def gml(*edges, top=""):
    nodes = " ".join(f"node [ id {i} ]" for i in range(2))
    links = " ".join(f"edge [ source {a} target {b} {more} ]" for a, b, more in edges)
    return f"graph [ {top} {nodes} {links} ]"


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
        ("s1:2", "s2:2", 2e7, 0.002, 0.01),
        ("h2-sw:1", "s1:1", 1e7, None, None),
        ("h2-sw:2", "s2:1", 1e7, None, None),
        ("h2:0", "h2-sw:3", 2e7, 0, 0),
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


def test_p4_utils_addresses_are_taken_from_a_hosts_link(load, caplog):
    links = [
        ["h1", "s1", {"params1": {"ip": "10.7.0.5/24"}, "addr1": "00:00:00:00:00:05"}],
        ["s1", "h2", {"params1": {"ip": "10.7.0.1/24"}, "params2": {"ip": "10.7.0.6/24"}}],
    ]
    graph = {"hosts": ["h1", "h2"], "switches": ["s1"], "links": links}
    topology = load("p4app.json", {"topology": graph})
    assert [host.ip for host in topology.hosts] == ["10.7.0.5", "10.7.0.6"]
    assert topology.hosts[0].mac == "00:00:00:00:00:05"
    assert caplog.messages[0].endswith("not used: params1.ip")  # the switch's


def test_p4langs_p4app_names_its_switches_only_in_links(load):
    target = {"links": [["h1", "s1", 9], ["h2", "s1", 5]], "hosts": {"h1": {"latency": "1ms"}}}
    assert rows(load("p4app.json", {"program": "x.p4", "targets": {"multiswitch": target}})) == [
        ("h1:0", "s1:1", None, 0.001, None),
        ("h2:0", "s1:2", None, 0.005, None),
    ]


def test_gml_keeps_parallel_links_and_their_settings_and_names_the_rest(load, caplog):
    topology = load("zoo.gml", GML)
    assert rows(topology)[3:] == [
        ("Koln:2", "Koln-2:2", 1e10, 0.002, None),
        ("Koln:3", "Koln-2:3", 1.5e9, 3e-6, 0.01),
        ("Koln-2:4", "node:2", None, None, None),
    ]
    assert [message.partition("zoo.gml: ")[2] for message in caplog.messages] == [
        "1 of its 3 links give no rate, and take --link-rate",
        "1 of its 3 links give no delay, and take --link-delay",
        "not used: Country, weight",
    ]


def test_a_number_without_a_unit_is_never_guessed(load):
    edge = (0, 1, "capacity 100 delay 5")
    with pytest.raises(BadInput, match=r"capacity 100 has no unit.*:rate_unit=Mbit"):
        load("a.gml", gml(edge))
    told = load("a.gml", gml(edge), ":rate_unit=Gbit,delay_unit=us")
    declared = load("a.gml", gml(edge, top='capacity_unit "Gbps" delay_unit "us"'))
    assert rows(told)[2][2:] == rows(declared)[2][2:] == (1e11, 5e-6, None)
    with pytest.raises(BadInput, match="delay_unit would have no effect"):
        load("a.gml", gml((0, 1, 'delay "5ms"')), ":delay_unit=us")


def test_graphmls_default_value_holds_for_edges_without_their_own(load):
    text = GRAPHML.replace('id="s"/>', 'id="s"><default>2e9</default></key>')
    assert [link.rate_bps for link in load("zoo.xml", text).links[3:]] == [1e10, 2e9, 2e9]


def test_opposite_edges_of_a_directed_graph_are_one_link(load):
    ring = nx.cycle_graph(4).to_directed()
    for name, lines in (("a.graphml", nx.generate_graphml), ("a.gml", nx.generate_gml)):
        assert len(load(name, "\n".join(lines(ring))).links) == 4 + 4
    there, back = (0, 1, 'rate "1Gbps"'), (1, 0, 'rate "1000Mbps"')
    assert len(load("a.gml", gml(there, there, back, top="directed 1")).links) == 2 + 2
    with pytest.raises(BadInput, match="its opposite differ"):
        load("a.gml", gml(there, (1, 0, 'rate "2Gbps"'), top="directed 1"))


@pytest.mark.parametrize(
    "text",
    [HPCC, "\ufeff# mine\n" + HPCC.replace("\n", " \r\n\r\n"), HPCC.replace(" ", "\t").lower()],
)
def test_an_hpcc_file_keeps_its_rates_delays_and_error_rates(load, text):
    assert rows(load("topology.txt", text.replace("1gbps", "8gbps"))) == [
        ("s0:1", "h1:0", 1e11, 1e-6, None),
        ("s0:2", "h2:0", 2.5e10, 1e-6, None),
        ("h3:0", "s0:3", 8e9, 2e-6, 0.01),
    ]


def test_a_simai_gpu_gets_a_switch_and_a_link_to_it_that_costs_nothing(load):
    assert rows(load("Spectrum-X_2g_2gps_400Gbps_H100", SIMAI)) == [
        ("n1:1", "v2:1", 2.88e12, 25e-9, None),
        ("n1:2", "s3:1", 4e11, 5e-7, None),
        ("n2:1", "v2:2", 2.88e12, 25e-9, None),
        ("n2:2", "s3:2", 4e11, 5e-7, None),
        ("h1:0", "n1:3", 3.28e12, 0, 0),
        ("h2:0", "n2:3", 3.28e12, 0, 0),
    ]


def test_hosts_cabled_to_each_other_get_switches(load):
    assert rows(load("pair.txt", "2 0 1\n\n0 1 1Gbps 1us 0"))[0][:2] == ("n1:1", "n2:1")


def test_lines_after_the_counted_links_are_left_as_in_ns3_and_named(load, caplog):
    assert len(load("a.txt", HPCC + "0 4 1Gbps 1us 0\n\nFirst line: total node #").links) == 3
    assert "line 6 and on" in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("4 1 3", "4 1 4", "counts 4 links, but 3 follow"),
        ("4 1 3", "4 2 3", "line 3: the first line counts 2 switches"),
        ("4 1 3", "5 1 3", "h4 is not connected"),
        ("4 1 3", "4000000000 1 3", "limit of 65,535 hosts"),
        ("3 0", "4 0", "line 5: there is no node '4'"),
        ("25Gbps", "25", "line 4: the rate '25' needs a unit"),
        ("0.001ms", "0,001ms", "line 3: .* has 6 fields"),
    ],
)
def test_a_mistake_in_an_hpcc_file_is_named(load, old, new, cause):
    with pytest.raises(BadInput, match=cause):
        load("a.txt", HPCC.replace(old, new))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.dot", "graph g {\n a -- b [color: red];\n b: [ }"),
        ("a.xml", "<network><nodes/></network>"),
        ("a.json", '{"nodes": [], "links": []}'),
        ("a.csv", "a,b\nb,c\n"),
        ("p4app.json", '{"targets": {"mininet": {"num-hosts": 2}}}'),
    ],
)
def test_an_unknown_format_gets_the_list_of_known_ones(load, name, text):
    with pytest.raises(BadInput, match=r"unknown format.*GML, GraphML, HPCC's and SimAI's"):
        load(name, text)


@pytest.mark.parametrize(
    "sample",
    [json.dumps(TUTORIAL), json.dumps(P4APP), GRAPHML, GML, HPCC, SIMAI],
    ids=["tutorial", "p4app", "graphml", "gml", "hpcc", "simai"],
)
def test_a_damaged_file_is_refused_or_is_a_valid_topology(tmp_path, sample):
    topologies = accepted(load_topology, tmp_path / "file", sample.encode(), 200)
    assert topologies
    for topology in topologies:
        check(topology)

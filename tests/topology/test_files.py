import pytest
from hypothesis import given
from hypothesis import strategies as st

from bierlab.errors import BadInput
from bierlab.topology.catalogue import list_topologies
from bierlab.topology.files import from_yaml, to_yaml
from bierlab.topology.graph import Link, Port, Remote
from bierlab.topology.load import load_topology
from support.mutations import accepted

LAB = """\
format: 1
hosts: [h1, {name: h2, ip: 192.0.2.7/24, mac: 10-00-00-00-00-0A}]
switches:
  - s1
  - name: s2
    remote: {address: "192.0.2.1:9559", device_id: 3, ca_file: tls/ca.pem}
optical:
  - {name: ocs1, ports: [s1:5, s2:5], rate: 1Gbit}
links:
  - [h1, s1]
  - [h2, s2]
  - {ends: [s1:1, s2], rate: 10Mbit, delay: 2ms, loss: 1%}
  - {ends: [s1, s2], ocs: ocs1, one_way: true}
  - {ends: [s1, s2], management: true, width: 2}
groups:
  239.1.1.1: [h1, h2]
"""


def test_a_file_gives_ports_settings_addresses_and_groups(tmp_path):
    (tmp_path / "lab.yaml").write_text(LAB)
    topology = load_topology(tmp_path / "lab.yaml")
    assert topology.name == "lab"
    assert (topology.hosts[1].ip, topology.hosts[1].mac) == ("192.0.2.7", "10:00:00:00:00:0a")
    assert topology.switches[1].remote == Remote("192.0.2.1:9559", 3, str(tmp_path / "tls/ca.pem"))
    assert topology.links == (
        Link(Port("h1", 0), Port("s1", 2)),
        Link(Port("h2", 0), Port("s2", 1)),
        Link(Port("s1", 1), Port("s2", 2), 1e7, 0.002, 0.01),
        Link(Port("s1", 5), Port("s2", 5), ocs="ocs1", one_way=True),
        Link(Port("s1", 3), Port("s2", 3), width=2, management=True),
    )
    assert topology.groups == {"239.1.1.1": ("h1", "h2")}


def test_defaults_fill_only_what_a_link_and_its_ocs_leave_open():
    links = from_yaml(LAB).with_defaults(5e6, 1e-6, 0).links
    assert [link.rate_bps for link in links] == [5e6, 5e6, 1e7, 1e9, 1e7]
    assert [link.loss for link in links] == [0, 0, 0.01, 0, 0]


@pytest.mark.parametrize("ends", ["[h1, s1:2]", "[h1, s1: 2]", "h1 s1:2", "['h1:0', 's1:2']"])
def test_a_link_may_be_written_several_ways(ends):
    assert from_yaml(LAB.replace("[h1, s1]", ends)) == from_yaml(LAB)


@pytest.mark.parametrize("name", [listing.name for listing in list_topologies()])
def test_every_shipped_topology_survives_export(name):
    assert from_yaml(to_yaml(load_topology(name))) == load_topology(name)


@given(st.floats(1, 1e14), st.floats(1e-12, 10), st.floats(0, 1))
def test_export_loses_no_digit_of_a_setting(rate_bps, delay_s, loss):
    topology = from_yaml(LAB).with_defaults(rate_bps, delay_s, loss)
    assert from_yaml(to_yaml(topology)) == topology


@pytest.mark.parametrize("name", ["1e5", "08", "nULL"])
def test_a_name_that_looks_like_another_value_survives_export(name):
    topology = from_yaml(f"name: '{name}'\n{LAB}")
    assert from_yaml(to_yaml(topology)).name == name


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format: 1", "format: 2", "line 1: format: .*reads format 1"),
        ("links:", "lnks:", "line 9: .*did you mean 'links'"),
        ("delay:", "dealy:", r"line 12: links\[2\].dealy: .*did you mean 'delay'"),
        ("device_id", "device", "line 6: .*did you mean 'device_id'"),
        ("[h2, s2]", "[h2, s22]", r"line 11: links\[1\]: unknown node 's22'; did you mean 's2'"),
        ("[h2, s2]", "[h2, s1:1]", "line 12: .*port s1:1 is already linked to h2"),
        ("[h2, s2]", "[h1, s2]", "line 11: .*h1 already has a link"),
        ("[h2, s2]", "[h2, h1]", "line 11: .*both hosts"),
        ("[h2, s2]", "[h2, s2:0]", "line 11: .*no port s2:0"),
        ("[h2, s2]", "[h2, s2:5]", "line 11: .*cabled to ocs1"),
        ("[h2, s2]", "[h2]", "line 11: .*too few"),
        ("  - [h2, s2]\n", "", r"line 2: hosts\[1\]: h2 is not connected"),
        ("  - s1\n", "  - s1\n  - s3\n", "line 5: .*s3 is not connected"),
        ("  - s1\n", "  - h1\n", "line 4: .*used twice"),
        ("  - s1\n", "  - s1;id\n", "line 4: .*cannot be a name"),
        ("  - s1\n", '  - "s1\\n"\n', "line 4: .*cannot be a name"),
        ("192.0.2.7/24", "10.0.0.1", "line 2: .*both have 10.0.0.1"),
        ("10-00-00", "01-00-5e", "not a unicast MAC"),
        (":9559", "", "line 6: .*not HOST:PORT"),
        ("ca_file", "key_file", "give both"),
        ("loss: 1%", "loss: 1", "line 12: .*write 1%"),
        ("management: true", "ocs: ocs1", "line 14: .*port s1:5 is already linked"),
        ("management: true", "one_way: true", "only a circuit can be one-way"),
        ("ocs: ocs1", "ocs: ocs2", "did you mean 'ocs1'"),
        ("239.1.1.1", "10.1.1.1", "line 16: .*not an IPv4 multicast address"),
        ("[h1, h2]", "[h1, h22]", "line 16: .*unknown host 'h22'; did you mean 'h2'"),
    ],
)
def test_a_mistake_is_refused_with_its_place(old, new, message):
    with pytest.raises(BadInput, match=message):
        from_yaml(LAB.replace(old, new))


def test_a_host_in_another_part_is_refused():
    with pytest.raises(BadInput, match="h2 has no path to h1"):
        from_yaml("hosts: h1 h2\nswitches: a b\nlinks: [h1 a, h2 b]")


def test_a_damaged_file_is_refused_or_is_a_topology_that_exports(tmp_path):
    topologies = accepted(load_topology, tmp_path / "lab.yaml", LAB.encode(), 400)
    assert topologies
    assert [from_yaml(to_yaml(topology)) for topology in topologies] == topologies


def test_an_edited_copy_of_a_generator_does_not_replace_it(tmp_path):
    (tmp_path / "copy.py").write_text(
        "from bierlab.topology.registry import generator\n"
        "generator('single-switch')(lambda net: net.hosts_on(net.switch('s1'), 7))\n"
    )
    assert len(load_topology(tmp_path / "copy.py").hosts) == 7
    assert len(load_topology("single-switch").hosts) == 4

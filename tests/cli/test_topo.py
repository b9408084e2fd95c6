import json

from typer.testing import CliRunner

from bierlab.cli.main import app
from bierlab.topology.load import load_topology


def topo(*arguments):
    return CliRunner().invoke(app, ["topo", *arguments], catch_exceptions=False).stdout


def test_list_gives_each_generator_as_it_would_be_typed():
    assert "\ntorus:dims=4x4\n" in topo("list")
    assert {"fat-tree", "rfc8279"} < {each["name"] for each in json.loads(topo("list", "--json"))}


def test_show_gives_the_size_and_diameter():
    assert "54: 9 to hosts, 36 circuits, 9 management" in topo("show", "railx")
    assert json.loads(topo("show", "fat-tree:k=4", "--json"))["diameter"] == 6


def test_export_writes_a_file_that_loads_as_the_same_topology(tmp_path):
    topo("export", "topoopt", "--out", str(tmp_path / "t.yaml"))
    assert load_topology(tmp_path / "t.yaml") == load_topology("topoopt")
    assert topo("export", "topoopt") == (tmp_path / "t.yaml").read_text()

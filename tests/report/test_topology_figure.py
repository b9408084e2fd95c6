from dataclasses import replace

import numpy as np
import pytest

from bierlab.errors import BadInput
from bierlab.report.topology_figure import draw_topology, topology_figure
from bierlab.report.topology_layout import curves, lay_out
from bierlab.topology.catalogue import list_topologies
from bierlab.topology.load import load_topology


def without_positions(topology, keep=0):
    bare = [replace(switch, at=None) for switch in topology.switches[keep:]]
    return replace(topology, switches=(*topology.switches[:keep], *bare))


@pytest.mark.parametrize("keep", [0, 4, None], ids=["no positions", "some", "all"])
@pytest.mark.parametrize("name", [listing.name for listing in list_topologies()])
def test_nodes_and_links_are_drawn_apart(name, keep):
    topology = load_topology(name)
    topology = topology if keep is None else without_positions(topology, keep)
    layout = lay_out(topology)
    assert len({np.round(point, 5) for point in layout.at.values()}) == len(layout.at)
    paths = curves(topology, layout)
    assert paths[:, 0] == pytest.approx([layout.at[link.a.node] for link in topology.links])
    assert paths[:, -1] == pytest.approx([layout.at[link.b.node] for link in topology.links])
    assert len({frozenset(path.round(5)) for path in paths}) == len(paths)


def test_tiers_are_found_in_a_file_that_gives_no_positions():
    at = lay_out(without_positions(load_topology("fat-tree"))).at
    assert at["h1"].imag < at["e1"].imag == at["e8"].imag < at["a1"].imag < at["c1"].imag


def test_a_load_colours_the_half_of_the_link_that_it_leaves_by():
    topology = load_topology("rfc8279")
    loads = [(arc.src.node, arc.dst.node) == ("C", "B") for arc in topology.arcs]
    lines = topology_figure(topology, {"one": loads}).axes[0].collections[0]
    *idle, busy = map(tuple, lines.get_colors())
    assert len(set(idle)) == 1
    assert busy not in idle
    assert lines.get_segments()[-1][[0, -1]].tolist() == [[2, 1], [1.5, 1]]


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")]
)
def test_the_suffix_picks_the_format_and_the_name_stays_text(tmp_path, suffix, start):
    topology = replace(load_topology("optical:nodes=2"), name=r"$\nonsense{$")
    draw_topology(topology, tmp_path / f"t.{suffix}")
    assert (tmp_path / f"t.{suffix}").read_bytes().startswith(start)


def test_another_format_is_refused(tmp_path):
    with pytest.raises(BadInput, match=r"\.png, \.svg, \.pdf"):
        draw_topology(load_topology("rfc8279"), tmp_path / "t.bmp")

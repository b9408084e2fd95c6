import pytest

from bierlab import BadInput, load_topology
from bierlab.topology.link_options import overridden, with_link_options

DEFAULTS = 1e9, 1e-6


@pytest.mark.parametrize("name", ["single-switch", "optical", "two-racks"])
@pytest.mark.parametrize("option", [{"link_rate": "2Gbit"}, {"link_delay": "0"}, {"loss": "5%"}])
def test_an_option_that_every_link_overrides_is_refused(name, option):
    filled = with_link_options(load_topology(name), DEFAULTS)
    assert overridden(filled) == ["link_rate", "link_delay", "loss"]
    with pytest.raises(BadInput, match="would have no effect"):
        with_link_options(filled, DEFAULTS, **option)


def test_an_option_that_every_link_agrees_with_is_taken():
    filled = with_link_options(load_topology("single-switch"), DEFAULTS)
    assert with_link_options(filled, DEFAULTS, "1Gbit", "1us", "0") == filled


def test_a_link_keeps_its_own_setting():
    topology = load_topology("two-racks")
    filled = with_link_options(topology, DEFAULTS, link_rate="2Gbit")
    assert ({link.rate_bps for link in filled.links}, overridden(topology)) == ({10e6, 2e9}, [])

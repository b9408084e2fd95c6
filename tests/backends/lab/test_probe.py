"""A copy counts only if it is addressed to its host."""

import json
from dataclasses import replace

import pytest

from bierlab.backends.lab.probe import Probe, ping, send, trace
from bierlab.program import shipped

pytestmark = pytest.mark.mininet


@pytest.fixture(scope="module")
def wrong_bits(bier_lab):
    """Its program leaves only h3's bit on every copy for a host."""
    source = json.loads(shipped().bmv2_json)
    bits = [{"type": "field", "value": ["bier", "bits"]}, {"type": "hexstr", "value": "0x4"}]
    for action in source["actions"]:
        if action["name"] == "to_host":
            action["primitives"].append({"op": "assign", "parameters": bits})
    program = replace(shipped(), bmv2_json=json.dumps(source))
    return bier_lab("single-switch:hosts=3", "builtin", program=program)


@pytest.mark.parametrize("probe", [send, trace])
def test_a_copy_without_its_hosts_bit_is_not_delivered(wrong_bits, probe):
    delivery = probe(wrong_bits, Probe("h1"))
    assert (delivery.received, delivery.unaddressed) == ({"h3": 1}, {"h2": 1})
    assert delivery.faults == ["h2 got 0 of 1, and 1 without its bit"]


def test_nor_is_it_answered(wrong_bits):
    assert ping(wrong_bits, Probe("h3", ["h2"])) == {"h2": None}

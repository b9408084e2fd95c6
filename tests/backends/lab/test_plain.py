"""The plain router as an app."""

import pytest

import bierlab
from bierlab.backends.lab.probe import Probe, trace
from bierlab.errors import BadInput
from bierlab.program import shipped

pytestmark = pytest.mark.mininet
GROUP = "239.1.1.1"


@pytest.fixture(scope="module", params=[pytest.param("bmv2", marks=pytest.mark.bmv2), "builtin"])
def plain(request, bier_lab):
    return bier_lab("leaf-spine:leaves=2,hosts=2,spines=2", request.param, program="plain")


def test_groups_and_traces_get_round_a_cut_link_by_its_backup(plain):
    assert plain.p4_sha256 == shipped("plain").sha256
    plain.add_group(GROUP, ["h2", "h4"])
    plain.rpc.links.cut("l1", "s1", True)
    for entropy in (0, 1):
        assert trace(plain, Probe("h1", entropy=entropy)).faults == []
    with plain.udp_socket("h1") as sender, plain.delivers_exactly("h2", "h4", containing=b"hello"):
        sender.sendto(b"hello", (GROUP, 5000))


def test_a_run_in_the_lab_is_refused_if_it_needs_a_missing_stage(plain):
    with pytest.raises(BadInput, match="needs sums in the switches"):
        bierlab.run(bierlab.Experiment("allreduce", algo="multicast", name=plain.name))

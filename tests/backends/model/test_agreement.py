"""The model follows the packets of `sim`. benchmarks/agreement.py does this on more cases."""

import pytest

from bierlab.experiment.runner import run
from bierlab.experiment.spec import Experiment
from support.runs import OPS, SMALL

CASES = [
    *({"op": op} for op in OPS if not op.startswith("moe")),
    {"op": "moe-dispatch", "tokens": 32},
    {"op": "moe", "tokens": 8},
    {"op": "allgather", "algo": "multicast", "chains": 2},
    {"op": "allgather", "topo": "full-mesh:nodes=8", "groups": 2, "algo": "relay-multicast"},
    {"op": "allgather", "topo": "railx", "algo": "multicast"},
    # Each sum waits for its latest part, so contributors must keep to one order.
    {"op": "allreduce", "topo": "torus:dims=3x4", "algo": "hop-by-hop"},
    {"op": "moe", "topo": "rail-optimised", "algo": "hop-by-hop,per-server", "tokens": 16},
    # Ranks whose first partner shares their server end that step early.
    {"op": "alltoall", "topo": "rail-only:servers=2", "algo": "bruck", "size": "4M"},
    # Some pairs share a link, and are still in one step when the rest could begin the next.
    {"op": "alltoall", "topo": "slim-fly:q=3", "algo": "pairwise", "size": "4M"},
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(map(str, case.values())))
def test_the_model_is_within_2_percent_on_bytes_and_10_on_time(case):
    size = {} if "tokens" in case else {"size": "1M"}
    settings = {"topo": SMALL, "link_rate": "25Gbit", **size, **case}
    model, sim = (run(Experiment(**settings, backend=name)).results for name in ("model", "sim"))
    assert [result.algo for result in model] == [result.algo for result in sim]
    for ours, theirs in zip(model, sim, strict=True):
        assert ours.wire_bytes == pytest.approx(theirs.wire_bytes, rel=0.02), ours.algo
        assert ours.completion_s == pytest.approx(theirs.completion_s, rel=0.1), ours.algo
        assert ours.setup_bytes == pytest.approx(theirs.setup_bytes, rel=0.02)
        assert ours.setup_s == pytest.approx(theirs.setup_s, rel=0.1)
        assert ours.bound_s == theirs.bound_s

"""A user's schedule that no frame could carry out is refused, before any route is walked."""

import pytest

from bierlab import BadInput, Experiment, run
from bierlab.collectives.schedule import multicast

ALGORITHM = """
from bierlab.collectives.operations.reducing import ReduceScatter
from bierlab.collectives.registry import algorithm
from bierlab.collectives.schedule import multicast, reduction

@algorithm(ReduceScatter, "mine")
def mine(op, fabric):
    return {}
"""


@pytest.mark.parametrize(
    ("writes", "message"),
    [
        ("multicast(sender=0, source=0, length=9, receivers=[2, 1, 2], addresses=0)", "2 twice"),
        ("reduction(owner=0, address=0, length=16, contributors=[1, 2], sources=0)", "one-way"),
    ],
)
def test_it_is_refused_with_its_cause(writes, message, tmp_path):
    (path := tmp_path / "mine.py").write_text(ALGORITHM.format(writes))
    with pytest.raises(BadInput, match=message):
        run(Experiment("reducescatter", "topoopt:nodes=4", algo=str(path), backend="model"))


def test_a_sender_may_copy_to_itself_twice():
    writes = multicast(sender=0, source=0, length=8, receivers=[0, 0, 1], addresses=[8, 16, 0])
    assert writes.check(ranks=2) is None

"""Every test here runs on the built-in switch and on BMv2."""

import pytest

from bierlab.program import shipped
from bierlab.topology.load import load_topology
from support.bmv2_pipe import Bmv2Pipe
from support.fabric import Fabric, targets


@pytest.fixture(scope="session")
def bmv2_pool():
    """The processes are reused. Each test's controller replaces the entries of the last."""
    pool = []

    def take(count):
        pool.extend(Bmv2Pipe(shipped()) for _ in range(count - len(pool)))
        return pool[:count]

    yield take
    for switch in pool:
        switch.stop()


@pytest.fixture(params=["builtin", pytest.param("bmv2", marks=pytest.mark.bmv2)])
def fabric_of(request, bmv2_pool):
    def make(topology, **options):
        topology = load_topology(topology) if isinstance(topology, str) else topology
        return Fabric(topology, bmv2_pool if request.param == "bmv2" else targets, **options)

    return make

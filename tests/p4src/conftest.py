"""Every test here runs on the built-in switch and on BMv2."""

from collections import defaultdict
from functools import partial

import pytest

from bierlab.program import SHIPPED, shipped
from bierlab.topology.load import load_topology
from support.bmv2_pipe import Bmv2Pipe
from support.fabric import Fabric, targets


@pytest.fixture(scope="session")
def bmv2_pool():
    """The processes are reused. Each test's controller replaces the entries of the last."""
    pools = defaultdict(list)

    def take(count, program):
        pool = pools[program]
        pool.extend(Bmv2Pipe(program) for _ in range(count - len(pool)))
        return pool[:count]

    yield take
    for pool in pools.values():
        for switch in pool:
            switch.stop()


@pytest.fixture(params=SHIPPED)
def program(request):
    """Both routers, unless a test needs the stages that only one has."""
    return shipped(request.param)


@pytest.fixture(params=["builtin", pytest.param("bmv2", marks=pytest.mark.bmv2)])
def fabric_of(request, bmv2_pool, program):
    def make(topology, program=program, **options):
        switches = partial(bmv2_pool if request.param == "bmv2" else targets, program=program)
        topology = load_topology(topology) if isinstance(topology, str) else topology
        return Fabric(topology, switches, **options)

    return make

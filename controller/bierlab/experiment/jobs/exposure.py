"""A plan as it would run if communication took no time."""

from dataclasses import replace
from functools import cache

import numpy as np

from bierlab.arrays import Floats
from bierlab.jobs.clock import Timeline, play
from bierlab.jobs.graph import Graph
from bierlab.jobs.sharing import Fluid


def free_ends_s(graph: Graph, expected: Timeline) -> Floats:
    """By part. A rank still waits for those that it hears from, but a root not for its leaves.

    The clock takes a collective without a fluid for a barrier, which most are.
    """
    instant = cache(_instant)
    fluids = {node: paces[0].fluid for node, paces in expected.paces.items()}
    return play(graph, {n: instant(f) for n, f in fluids.items() if not f.needs[:, 1].all()}).end_s


def _instant(fluid: Fluid) -> Fluid:
    never = np.zeros_like(fluid.sent_s)
    return replace(
        fluid,
        stages_s=np.zeros(1),
        latency_s=0.0,
        roll_call_s=0.0,
        loads=np.zeros((1, 1, 1)),
        group=np.zeros_like(fluid.group),
        sent_s=never,
        arrived_s=never,
        then=fluid.then and _instant(fluid.then),
    )

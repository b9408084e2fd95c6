"""A schedule as the planner sees it: steps in which every rank sends to one other."""

from typing import NamedTuple

import numpy as np

from bierlab.collectives.collective import Collective
from bierlab.collectives.registry import Fabric, find
from bierlab.collectives.schedule import NOBODY, Schedule
from bierlab.errors import BadInput
from bierlab.optical.problem import Step
from bierlab.topology.load import load_topology

Pairing = tuple[int, ...]
"""The rank that each rank sends to, or NOBODY."""


class Stepped(NamedTuple):
    steps: tuple[Step, ...]
    """Each `pairing` is an index into `pairings`."""
    pairings: tuple[Pairing, ...]
    writes: tuple[Schedule, ...]
    """Those of each step."""


def in_pairings(schedule: Schedule, ranks: int) -> Stepped | None:
    """The schedule step by step, or None if in some step a rank has two peers in one direction."""
    order = np.argsort(schedule.step, kind="stable")
    starts = np.unique(schedule.step[order], return_index=True)[1]
    pairings: dict[Pairing, int] = {}
    steps, writes = [], []
    for rows in np.split(order, starts[1:]):
        writes.append(schedule.take(rows))
        if not (found := _as_pairing(writes[-1], ranks)):
            return None
        steps.append(Step(found[1], pairings.setdefault(found[0], len(pairings))))
    return Stepped(tuple(steps), tuple(pairings), tuple(writes))


def _as_pairing(writes: Schedule, ranks: int) -> tuple[Pairing, int] | None:
    """One step's pairing, and the most that a rank sends in it."""
    if len(writes.receiver) > len(writes) or writes.pull.any():
        return None
    remote = writes.sender != writes.receiver
    senders, receivers = writes.sender[remote], writes.receiver[remote]
    to, source = np.full((2, ranks), NOBODY)
    to[senders], source[receivers] = receivers, senders
    if not remote.any() or (to[senders] != receivers).any() or (source[receivers] != senders).any():
        return None
    return tuple(to.tolist()), int(np.bincount(senders, writes.length[remote]).max())


def steps_of(collective: Collective, algo: str) -> tuple[Step, ...]:
    """The steps of a registered algorithm, for a Problem."""
    build = find(collective.op, algo)
    fabric = Fabric(load_topology(f"single-switch:hosts={collective.ranks}"))
    if stepped := in_pairings(build(collective, fabric), collective.ranks):
        return stepped.steps
    raise BadInput(f"{algo} does not pair the ranks off in steps, so it has no circuit plan")

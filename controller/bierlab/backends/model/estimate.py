"""What a schedule would put on each link, and how long it would take."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bierlab.backends.model import timing
from bierlab.backends.model.batches import Batch, batches
from bierlab.backends.model.feedback import Feedback
from bierlab.backends.model.trees import Crossings, Trees
from bierlab.collectives.arrays import Flags, changes, distinct_pairs, largest
from bierlab.collectives.schedule import Ints, Schedule
from bierlab.routing.domains import DATA
from bierlab.topology.graph import Topology
from bierlab.transport.chunking import frame_starts
from bierlab.transport.pacing import UTILISATION, Turns, openings
from bierlab.transport.planning import can_merge, feedback_sub_domain


class Estimate(NamedTuple):
    completion_s: float
    data_bytes: Ints
    """For each of `topology.arcs`, with headers."""
    feedback_bytes: Ints
    feedback_frames: int

    @property
    def link_bytes(self) -> Ints:
        return self.data_bytes + self.feedback_bytes


class Model:
    """A topology, with every link's rate and delay set, and its routes."""

    def __init__(self, topology: Topology) -> None:
        self.topology, self._replies = topology, feedback_sub_domain(topology)
        self.trees = {each: Trees(topology, each) for each in {DATA, self._replies}}
        self._known: dict[tuple[bytes, int], Estimate] = {}

    def estimate(
        self,
        schedule: Schedule,
        sub_domain: int = DATA,
        progress: Callable[[float], None] = lambda _: None,
    ) -> Estimate:
        """`progress` is told the share of the work that is done."""
        # Algorithms can coincide, as MoE's unicast ones do where no rank has two experts.
        if (key := (schedule.digest(), sub_domain)) not in self._known:
            self._known[key] = self._estimate(schedule, sub_domain, progress)
        return self._known[key]

    def _estimate(
        self, schedule: Schedule, sub_domain: int, progress: Callable[[float], None]
    ) -> Estimate:
        trees = self.trees[sub_domain]
        feedback = Feedback(trees, self.trees[self._replies], can_merge(self.topology, sub_domain))
        loads, feedback_bytes = _Loads(schedule, trees), np.zeros(len(trees.byte_s), np.int64)
        done = 0
        for batch in batches(schedule):
            loads.add(batch)
            for _, arc, wire_bytes in feedback.crossings(batch):
                np.add.at(feedback_bytes, arc, wire_bytes)
            done += len(batch.rows)
            progress(done / len(schedule))
        return Estimate(*loads.finish(), feedback_bytes, feedback.frames)


class _Loads:
    """Adds up the data on each arc in each stage, and notes which turns use it."""

    def __init__(self, schedule: Schedule, trees: Trees) -> None:
        self._schedule, self._trees, self._arcs = schedule, trees, len(trees.byte_s)
        self._bytes = np.zeros((int(schedule.stage.max()) + 1) * self._arcs, np.int64)
        self._flow_of_write = np.empty(len(schedule), np.int64)
        self._flows = timing.Flows.room_for(len(schedule))
        self._flow_count = 0
        self._turns: list[Turns] = []

    def add(self, batch: Batch) -> None:
        flows, flow_of_row = timing.flows_of(self._schedule, batch, self._trees)
        self._flow_of_write[batch.rows] = self._flow_count + flow_of_row
        for kept, column in zip(self._flows, flows, strict=True):
            kept[self._flow_count :][: len(column)] = column
        self._flow_count += len(flows.step)

        starts, turn = frame_starts(batch.writes), flows.turn
        flow = flow_of_row[batch.origin[batch.writes.write[starts]]]
        place, owner = flows.stage[flow] * self._arcs, turn[flow]
        owners, arcs = [], []
        for stream, arc, wire_bytes in self._crossings(batch, starts):
            np.add.at(self._bytes, place[stream] + arc, wire_bytes)
            owners.append(owner[stream])
            arcs.append(arc)
        user, arc = distinct_pairs(np.concatenate(owners), np.concatenate(arcs))
        (first,) = np.nonzero(changes(turn))
        arcs_used = np.bincount(user, minlength=len(first))
        compact = arc.astype(np.min_scalar_type(self._arcs))
        untimed = np.zeros(0)
        self._turns.append(
            Turns(flows.sender[first], flows.stage[first], untimed, arcs_used, compact)
        )

    def _crossings(self, batch: Batch, starts: Flags) -> Iterator[Crossings]:
        yield from self._trees.outward(batch.sent(starts))
        if batch.writes.pull.any():
            for each in map(self._trees.inward, self._trees.outward(batch.summed(starts))):
                yield Crossings._make(column[each.wire_bytes > 0] for column in each)

    def finish(self) -> tuple[float, Ints]:
        """The completion time, and the data on each arc. The rest is let go, as it is large."""
        data_bytes = self._bytes.reshape(-1, self._arcs).sum(axis=0)
        turns = Turns._make(map(np.concatenate, zip(*map(self._timed, self._turns), strict=True)))
        del self._turns, self._bytes
        times_s = turns.length_s, openings(turns)
        del turns
        flows = timing.Flows._make(column[: self._flow_count] for column in self._flows)
        paced_s = timing.completion_s(
            self._schedule, flows, self._flow_of_write, times_s, self._trees
        )
        # However the last frames fall, a link carries no more than its rate.
        return max(paced_s, float((data_bytes * self._trees.byte_s).max())), data_bytes

    def _timed(self, turns: Turns) -> Turns:
        turn, arc = np.repeat(np.arange(len(turns.stage)), turns.arcs), turns.arc.astype(np.int64)
        load_s = self._bytes[turns.stage[turn] * self._arcs + arc] * self._trees.byte_s[arc]
        return turns._replace(length_s=largest(load_s, turn, len(turns.stage)) / UTILISATION)

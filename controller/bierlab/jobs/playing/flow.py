"""A phase of a collective under way. Its ranks advance at one speed, each from its own start."""

from math import inf

from bierlab.compiled.arena import Arena
from bierlab.compiled.heap import Heap
from bierlab.compiled.memory import WORD_BYTES, Array, Inline
from bierlab.compiled.primitives import bytes_at, copy
from bierlab.compiled.structs import Struct
from bierlab.jobs.playing.phase import Phase

_AHEAD = 1 + 1e-11
"""So that rounding never leaves a rank just short of a stage's end."""


class Point(Struct):
    time_s: float
    progress_s: float


class Flow(Struct):
    node: int
    phase: Phase
    arena: Arena
    points: Array[Point]
    """One for each change of speed, and one for the end."""
    count: int
    room: int
    speed: float
    began_s: Array[float]
    """`[2, rank]`: the progress at its start, and when all its `Fluid.leads` had started."""
    missing: Array[int]
    """`[2, rank]`: how many of `Phase.needed` have yet to start."""
    marks: Inline[Heap]
    """Ranks, by the progress that they await."""
    later_s: Array[float]
    """By rank: how long after its mark it is done."""
    unmarked: int
    last_s: float
    grain_s: float
    shared_s: float
    """The progress when its demand was last looked at."""
    change_s: float
    """The progress at which that is next due."""
    due_s: float
    changes_s: float
    drained_s: float
    company: int
    is_joined: bool
    """Whether ranks have started since the last `welcome`."""

    def begin(self, arena: Arena, now_s: float, grain: float) -> None:
        ranks = self.phase.ranks
        self.arena, self.grain_s = arena, grain * self.phase.flow_s
        self.began_s = arena.take(2 * ranks * WORD_BYTES)
        self.missing = arena.take(2 * ranks * WORD_BYTES)
        self.later_s = arena.take(ranks * WORD_BYTES)
        for cell in range(2 * ranks):
            self.began_s[cell], self.missing[cell] = inf, self.phase.needed[cell]
        self.speed, self.company, self.unmarked = 1.0, 1, ranks
        self.last_s, self.shared_s, self.change_s = inf, -inf, inf
        self._add_point(now_s, 0.0)

    def join(self, place: int, now_s: float) -> None:
        self.began_s[place], cells = self.progress_s(now_s), 2 * self.phase.ranks
        needs, missing = self.phase.needs + place * cells, self.missing
        for cell in range(cells):
            missing[cell] -= needs[cell]

    def welcome(self, now_s: float) -> bool:
        """After all who `join` at this time. Returns whether the links must be shared anew."""
        progress_s, ranks = self.progress_s(now_s), self.phase.ranks
        for place in range(ranks):
            if not self.missing[place]:
                self.missing[place], self.began_s[ranks + place] = -1, progress_s
            if not self.missing[ranks + place]:
                self.missing[ranks + place] = -1
                self._mark(place, progress_s)
        self.change_s = min(self.change_s, max(progress_s, self.shared_s + self.grain_s))
        self.aim()
        return self.change_s <= progress_s

    def has_passed(self, now_s: float) -> bool:
        """Whether the first of the `marks` has come far enough."""
        return self._time_s(self.marks.least) <= now_s

    def add_demand(self, now_s: float, demand: Array[float]) -> None:
        """A relay takes its links from the start of the last of its leads."""
        phase, self.shared_s = self.phase, self.progress_s(now_s)
        ahead_s, change_s = (self.shared_s + now_s) * _AHEAD - now_s, inf
        for place in range(phase.ranks):
            began_s = self.began_s[phase.relays[place] * phase.ranks + place]
            stage = phase.stage_after(began_s, ahead_s)
            if began_s < inf and stage < phase.stages:
                change_s = min(change_s, began_s + phase.stages_s[stage])
                phase.senders[stage * phase.groups + phase.group[place]] += 1
        self.change_s = max(change_s, self.shared_s + self.grain_s)
        phase.add_loads(demand)

    def alone(self, now_s: float) -> None:
        self.shared_s, self.change_s = inf, inf
        self.change_speed(now_s, 1.0)

    def change_speed(self, now_s: float, speed: float) -> None:
        if speed != self.speed and now_s > self.points[self.count - 1].time_s:
            self.note(now_s)
        self.speed = speed
        self.aim()

    def note(self, now_s: float) -> None:
        self._add_point(now_s, self.progress_s(now_s))

    def aim(self) -> None:
        self.changes_s = self._time_s(self.change_s)
        self.drained_s = inf if self.marks.length else self._time_s(self.last_s)
        self.due_s = min(self._time_s(self.marks.least), self.drained_s, self.changes_s)

    def progress_s(self, now_s: float) -> float:
        last = self.points[self.count - 1]
        return last.progress_s + (now_s - last.time_s) * self.speed

    def _mark(self, place: int, progress_s: float) -> None:
        """Only the flow is stretched by other traffic, and not the latency after it."""
        phase, fed_s = self.phase, -inf
        for other in range(phase.ranks):
            if phase.feeds[place * phase.ranks + other]:
                fed_s = max(fed_s, self.began_s[other])
        sent_s = self.began_s[phase.relays[place] * phase.ranks + place] + phase.sent_s[place]
        flowed_s = min(max(phase.arrived_s[place] - phase.latency_s, 0.0), phase.flow_s)
        mark_s = max(fed_s + flowed_s, sent_s, progress_s)
        self.later_s[place] = max(fed_s + phase.arrived_s[place] - mark_s, 0.0)
        self.marks.push(self.arena, mark_s, place)
        self.unmarked -= 1
        if not self.unmarked:
            self.last_s = progress_s + phase.flow_s

    def _time_s(self, progress_s: float) -> float:
        last = self.points[self.count - 1]
        return last.time_s + max(progress_s - last.progress_s, 0.0) / self.speed

    def _add_point(self, time_s: float, progress_s: float) -> None:
        if self.count == self.room:
            old, self.room = self.points, 2 * self.room + 4
            self.points = self.arena.take(self.room * Point.size_bytes)
            copy(bytes_at(self.points.at_), bytes_at(old.at_), self.count * Point.size_bytes)
        point = self.points[self.count]
        point.time_s, point.progress_s = time_s, progress_s
        self.count += 1

"""Takes each rank's part of each task from its start to its end, in order of time."""

from math import inf

from bierlab.compiled.arena import Arena
from bierlab.compiled.heap import Heap
from bierlab.compiled.memory import Array, Inline
from bierlab.compiled.structs import Struct, entry
from bierlab.jobs.playing.flow import Flow
from bierlab.jobs.playing.links import Links

_ROUNDING = 1 + 1e-12
_COUNT_DOWN, _COMPUTED, _JOIN, _GO_ON, _FINISH, _ACTIONS = range(6)


class Part(Struct):
    node: int
    rank: int
    time_s: float
    computes: bool
    first_follower: int
    end_follower: int
    waiting: int
    phase: int
    """The next that it will join."""
    start_s: float
    end_s: float


class Node(Struct):
    first_part: int
    end_part: int
    is_collective: bool
    absent: int
    first_flow: int
    phases: int
    """Zero for a collective that takes no time."""
    word_s: float


class Rank(Struct):
    queue: Inline[Heap]
    """Parts that are ready to compute."""
    is_busy: bool


class Player(Struct):
    arena: Arena
    grain: float
    parts: Array[Part]
    followers: Array[int]
    nodes: Array[Node]
    ranks: Array[Rank]
    flows: Array[Flow]
    links: Inline[Links]
    events: Inline[Heap]
    woken: Inline[Heap]
    """Ranks that may have something to compute."""
    now_s: float
    changed: bool

    @entry
    def begin(self, parts: int) -> None:
        for part in range(parts):
            if not self.parts[part].waiting:
                self._ready(part)

    @entry
    def go(self, steps: int) -> bool:
        """Returns whether more is to come."""
        while steps and self.now_s < inf:
            self._step()
            steps -= 1
        return self.now_s < inf

    def _step(self) -> None:
        """Do all that is due now, so that ties go by the jobs' order, and go to the next time."""
        limit_s, links, number = self.now_s * _ROUNDING, self.links, 0
        while number < links.flows:
            number += links.rows[number].flow.due_s > limit_s or self._advance(number, limit_s)
        while self.events.least <= limit_s:
            self._do(self.events.pop())
        while self.woken.length:
            self._compute_next(self.ranks[self.woken.pop()])
        for number in range(links.flows):
            flow = links.rows[number].flow
            if flow.is_joined:
                flow.is_joined = False
                self.changed |= flow.welcome(self.now_s)
        if self.changed:
            self.changed = False
            links.share(self.arena, self.now_s)
        self.now_s = self.events.least
        for number in range(links.flows):
            self.now_s = min(self.now_s, links.rows[number].flow.due_s)

    def _after(self, delay_s: float, action: int, part: int) -> None:
        self.events.push(self.arena, self.now_s + delay_s, part * _ACTIONS + action)

    def _do(self, event: int) -> None:
        part, action = event // _ACTIONS, event % _ACTIONS
        own = self.parts[part]
        if action == _COMPUTED:
            self.ranks[own.rank].is_busy = False
            self.woken.push(self.arena, 0.0, own.rank)
        if action == _COUNT_DOWN:
            self._count_down(part)
        elif action == _JOIN:
            self._join(part)
        elif action == _GO_ON and own.phase < self.nodes[own.node].phases:
            self._call_roll(part)
        else:
            self._finish(own)

    def _ready(self, part: int) -> None:
        own = self.parts[part]
        node, own.start_s = self.nodes[own.node], self.now_s
        if node.phases:
            self._call_roll(part)
        elif node.is_collective:
            node.absent -= 1
            for each in range(node.first_part, node.first_part if node.absent else node.end_part):
                self._after(0.0, _FINISH, each)
        elif own.computes:
            self.ranks[own.rank].queue.push_ordered(self.arena, self.now_s, part, part)
            self.woken.push(self.arena, 0.0, own.rank)
        else:
            self._after(own.time_s, _FINISH, part)

    def _finish(self, own: Part) -> None:
        word_s, own.end_s = self.nodes[own.node].word_s, self.now_s
        for place in range(own.first_follower, own.end_follower):
            follower = self.followers[place]
            if word_s and self.parts[follower].rank != own.rank:
                self._after(word_s, _COUNT_DOWN, follower)
            else:
                self._count_down(follower)

    def _count_down(self, part: int) -> None:
        self.parts[part].waiting -= 1
        if not self.parts[part].waiting:
            self._ready(part)

    def _compute_next(self, rank: Rank) -> None:
        if not rank.is_busy and rank.queue.length:
            part, rank.is_busy = rank.queue.pop(), True
            self.parts[part].start_s = self.now_s
            self._after(self.parts[part].time_s, _COMPUTED, part)

    def _next_flow(self, own: Part) -> Flow:
        return self.flows[self.nodes[own.node].first_flow + own.phase]

    def _call_roll(self, part: int) -> None:
        self._after(self._next_flow(self.parts[part]).phase.roll_call_s, _JOIN, part)

    def _join(self, part: int) -> None:
        own = self.parts[part]
        flow = self._next_flow(own)
        if not flow.count:
            flow.begin(self.arena, self.now_s, self.grain)
            self.links.add(flow)
            flow.node, self.changed = own.node, True
        flow.join(part - self.nodes[own.node].first_part, self.now_s)
        flow.is_joined, own.phase = True, own.phase + 1

    def _advance(self, number: int, limit_s: float) -> bool:
        """Returns whether that flow is still under way."""
        flow = self.links.rows[number].flow
        while flow.has_passed(limit_s):
            place = flow.marks.pop()
            self._after(flow.later_s[place], _GO_ON, self.nodes[flow.node].first_part + place)
        flow.aim()
        self.changed |= min(flow.changes_s, flow.drained_s) <= limit_s
        if flow.drained_s > limit_s:
            return True
        flow.note(self.now_s)
        self.links.remove(number)
        return False

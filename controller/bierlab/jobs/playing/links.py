"""The flows that are under way, and their speeds: max-min fair in each one's share of its busiest
link. A speed of 1 is that of a flow alone.
"""

from math import inf

from bierlab.compiled.arena import Arena
from bierlab.compiled.memory import WORD_BYTES, Array
from bierlab.compiled.primitives import bytes_at, zero
from bierlab.compiled.structs import Struct
from bierlab.jobs.playing.flow import Flow

_FULL = 1 - 1e-9


class Row(Struct):
    """For a flow that is under way."""

    flow: Flow
    demand: Array[float]
    """By link. It is only good within one `share`."""
    speed: float
    growth: float
    """How fast its speed rises beside the others'. Zero once it can rise no more."""


class Links(Struct):
    count: int
    rows: Array[Row]
    flows: int
    total: Array[float]
    """By link, like the next."""
    users: Array[int]
    contended: Array[int]
    """The links of which the flows want more than there is."""
    contested: int

    def add(self, flow: Flow) -> None:
        self.rows[self.flows].flow = flow
        self.flows += 1

    def remove(self, number: int) -> None:
        self.flows -= 1
        for later in range(number, self.flows):
            self.rows[later].flow = self.rows[later + 1].flow

    def share(self, arena: Arena, now_s: float) -> None:
        if self.flows == 1:
            self.rows[0].flow.alone(now_s)
        elif self.flows:
            self._survey(arena, now_s)
            for number in range(self.flows):
                self._enter(self.rows[number])
            while self.contested and self._rise():
                self._stop_at_full_links()
            for number in range(self.flows):
                self.rows[number].flow.change_speed(now_s, self.rows[number].speed)

    def _survey(self, arena: Arena, now_s: float) -> None:
        count, total, users = self.count, self.total, self.users
        zero(bytes_at(total.at_), count * WORD_BYTES)
        zero(bytes_at(users.at_), count * WORD_BYTES)
        for number in range(self.flows):
            row = self.rows[number]
            if not row.demand.at_:
                row.demand = arena.take(count * WORD_BYTES)
            demand = row.demand
            zero(bytes_at(demand.at_), count * WORD_BYTES)
            row.flow.add_demand(now_s, demand)
            for link in range(count):
                total[link] += demand[link]
                users[link] += demand[link] > 0
        self.contested = 0
        for link in range(count):
            if total[link] > 1:
                self.contended[self.contested] = link
                self.contested += 1

    def _enter(self, row: Row) -> None:
        most, company = 1e-12, row.flow.company
        for link in range(self.count):
            if row.demand[link] > 0:
                most, company = max(most, row.demand[link]), max(company, self.users[link])
        row.flow.company, row.growth = company, 1 / most
        row.speed = 0.0 if self.contested else 1.0

    def _rise(self) -> bool:
        """Until a link is full or a flow has its whole speed. Returns whether any could rise."""
        step = inf
        for number in range(self.flows):
            row = self.rows[number]
            if row.growth:
                step = min(step, (1 - row.speed) / row.growth)
        if step == inf:
            return False
        for place in range(self.contested):
            link, growth = self.contended[place], 0.0
            for number in range(self.flows):
                growth += self.rows[number].growth * self.rows[number].demand[link]
            if growth > 0:
                step = min(step, (1 - self._load(link)) / growth)
        for number in range(self.flows):
            row = self.rows[number]
            row.speed += row.growth * step
            if row.speed >= _FULL:
                row.growth = 0.0
        return True

    def _stop_at_full_links(self) -> None:
        for place in range(self.contested):
            link = self.contended[place]
            if self._load(link) >= _FULL:
                for number in range(self.flows):
                    if self.rows[number].demand[link]:
                        self.rows[number].growth = 0.0

    def _load(self, link: int) -> float:
        load = 0.0
        for number in range(self.flows):
            load += self.rows[number].speed * self.rows[number].demand[link]
        return load

"""A plan as the steps of each rank, and the transfers that those steps start."""

from collections.abc import Iterator

from bierlab.experiment.jobs.pacing import holds_s
from bierlab.experiment.jobs.plan import Plan
from bierlab.experiment.jobs.transfer import Transfer
from bierlab.jobs.graph import Node
from bierlab.transport.rank import Action, Step


class Script:
    def __init__(self, plan: Plan, timetabled: bool) -> None:
        """If `timetabled`, ranks hold their sending back as the plan says."""
        self._plan, self._timetabled, graph = plan, timetabled, plan.graph
        self.transfers: list[Transfer] = []
        self.steps: list[list[Step]] = [[] for _ in graph.hosts]
        """By rank."""
        self.first_step: list[int] = []
        """By part, like the next."""
        self.last_step: list[int] = []
        self._heard: dict[tuple[int, int], int] = {}
        """By node and rank, the step that ends when word of the node's end has come."""
        for index, node in enumerate(graph.nodes):
            self._add_node(index, node)
        for index, listeners in graph.listeners.items():
            self._add_word(index, listeners)
        for part, rank in enumerate(graph.rank_of):
            own, first = self.steps[rank], self.first_step[part]
            own[first] = own[first]._replace(after=self._after(part, rank))

    def _add_node(self, index: int, node: Node) -> None:
        if node.task.op is None:
            own = [[_timed(node, time_s)] for time_s in node.times_s]
        else:
            exchanges = [self._held(node, each) for each in self._transfers(index)]
            own = [*map(list, zip(*exchanges, strict=True))]
        for rank, (first, *later) in zip(node.ranks, own, strict=True):
            self.first_step.append(last := self._add(rank, first))
            for step in later:
                last = self._add(rank, step._replace(after=(last,)))
            self.last_step.append(last)

    def _transfers(self, index: int) -> Iterator[Transfer]:
        plan, work = self._plan, self._plan.works[index]
        pieces, job = work.pieces(plan.algos[index]), plan.graph.nodes[index].job
        for piece, pace in zip(pieces, plan.expected.paces[index], strict=True):
            if pace.fluid.roll_call_s:
                yield Transfer(job, plan.signals.roll_call(work.placement, pace.fluid))
            yield Transfer(job, piece, pace)

    def _held(self, node: Node, transfer: Transfer) -> list[Step]:
        """Its step, for each place in the task."""
        step = self._exchange(transfer)
        if not (self._timetabled and transfer.pace):
            return [step] * len(node.ranks)
        holds = holds_s(transfer.pace).tolist()
        return [step._replace(time_s=hold_s, earliest_s=from_s) for hold_s, from_s in holds]

    def _add_word(self, index: int, listeners: tuple[int, ...]) -> None:
        node = self._plan.graph.nodes[index]
        step = self._exchange(Transfer(node.job, self._plan.words[index]))
        for rank, part in zip(node.ranks, node.parts, strict=True):
            self._heard[index, rank] = self._add(rank, step._replace(after=(self.last_step[part],)))
        for rank in set(listeners) - set(node.ranks):
            self._heard[index, rank] = self._add(rank, step._replace(action=Action.LISTEN))

    def _after(self, part: int, rank: int) -> tuple[int, ...]:
        graph = self._plan.graph
        own = {self.last_step[each] for each in graph.waits[part] if graph.rank_of[each] == rank}
        others = {graph.node_of[each] for each in graph.waits[part] if graph.rank_of[each] != rank}
        return tuple(own | {self._heard[node, rank] for node in others})

    def _exchange(self, transfer: Transfer) -> Step:
        self.transfers.append(transfer)
        return Step(Action.EXCHANGE, (), transfer=len(self.transfers) - 1)

    def _add(self, rank: int, step: Step) -> int:
        self.steps[rank].append(step)
        return len(self.steps[rank]) - 1


def _timed(node: Node, time_s: float) -> Step:
    computes = node.task.compute is not None and time_s
    return Step(Action.COMPUTE if computes else Action.WAIT, (), time_s)

"""Lays a graph and its fluids out in memory, lets a Player run, and reads what it left there."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from bierlab.arrays import Floats, Ints
from bierlab.compiled.arena import Owner
from bierlab.compiled.memory import WORD_BYTES, view
from bierlab.compiled.structs import layout_of
from bierlab.jobs.flow import Pace
from bierlab.jobs.graph import Graph
from bierlab.jobs.playing.flow import Flow
from bierlab.jobs.playing.links import Row
from bierlab.jobs.playing.phase import phase_at
from bierlab.jobs.playing.player import Node, Part, Player, Rank
from bierlab.jobs.sharing import Fluid

_STEPS = 256
"""Between two of which Python can see an interrupt."""


class _Tables(NamedTuple):
    """Before anything has happened."""

    parts: NDArray[Any]
    nodes: NDArray[Any]
    followers: Ints


_TABLES: WeakKeyDictionary[Graph, _Tables] = WeakKeyDictionary()


class Playback(Mapping[int, list[Pace]]):
    """It is also the paces by node, which are worked out when they are first asked for."""

    def __init__(
        self, graph: Graph, fluids: Mapping[int, Fluid], grain: float, words_s: Mapping[int, float]
    ) -> None:
        if graph not in _TABLES:
            _TABLES[graph] = _tables(graph)
        parts, nodes, followers = _TABLES[graph]
        self._fluids, self._owner = dict(sorted(fluids.items())), Owner()
        self.parts, self._nodes = parts.copy(), nodes.copy()
        self._nodes["word_s"][[*words_s]] = [*words_s.values()]
        self._paces: dict[int, list[Pace]] = {}
        self._player = player = self._owner.new(
            Player,
            arena=self._owner.arena,
            grain=grain,
            parts=self._owner.keep(self.parts),
            followers=self._owner.keep(followers),
            nodes=self._owner.keep(self._nodes),
            ranks=self._owner.arena.take(len(graph.hosts) * Rank.size_bytes),
        )
        self._add_flows()
        player.begin(len(parts))
        while player.go(_STEPS):
            pass

    def __getitem__(self, node: int) -> list[Pace]:
        if node not in self._paces:
            phases = enumerate(self._fluids[node].phases, int(self._nodes["first_flow"][node]))
            self._paces[node] = [_pace(fluid, self._player.flows[at]) for at, fluid in phases]
        return self._paces[node]

    def __iter__(self) -> Iterator[int]:
        return iter(self._fluids)

    def __len__(self) -> int:
        return len(self._fluids)

    def _add_flows(self) -> None:
        counts, take = self._nodes["phases"], self._owner.arena.take
        counts[[*self._fluids]] = [len(fluid.phases) for fluid in self._fluids.values()]
        self._nodes["first_flow"] = np.cumsum(counts) - counts
        phases = [phase for fluid in self._fluids.values() for phase in fluid.phases]
        flows = np.zeros((len(phases), Flow.size_bytes // WORD_BYTES), np.int64)
        flows[:, layout_of(Flow).fields["phase"].offset // WORD_BYTES] = [*map(phase_at, phases)]
        (links,) = {phase.loads.shape[2] for phase in phases} or {0}
        self._player.flows = self._owner.keep(flows)
        self._player.links.filled(
            count=links,
            rows=take(len(phases) * Row.size_bytes),
            **{name: take(links * WORD_BYTES) for name in ("total", "users", "contended")},
        )


def _tables(graph: Graph) -> _Tables:
    parts, nodes = np.zeros(len(graph.waits), Part.dtype), np.zeros(len(graph.nodes), Node.dtype)
    nodes["absent"] = ranks = [len(node.ranks) for node in graph.nodes]
    nodes["end_part"] = np.cumsum(ranks)
    nodes["first_part"] = nodes["end_part"] - ranks
    nodes["is_collective"] = [node.task.op is not None for node in graph.nodes]
    parts["node"], parts["rank"] = graph.node_of, graph.rank_of
    parts["time_s"] = [s for node in graph.nodes for s in node.times_s or [0.0] * len(node.ranks)]
    computing = np.repeat([node.task.compute is not None for node in graph.nodes], ranks)
    parts["computes"] = computing & (parts["time_s"] > 0)
    parts["waiting"] = [*map(len, graph.waits)]
    parts["end_follower"] = np.cumsum(followers := [*map(len, graph.followers)])
    parts["first_follower"] = parts["end_follower"] - followers
    return _Tables(parts, nodes, np.fromiter(chain.from_iterable(graph.followers), np.int64))


def _pace(fluid: Fluid, flow: Flow) -> Pace:
    times_s, alone_s = _floats(flow.points.at_, flow.count, 2).T.tolist()
    began_s = _floats(flow.began_s.at_, 2, len(fluid.group))
    began_s = np.where(fluid.relays, began_s, began_s[0])
    return Pace(fluid, tuple(times_s), tuple(alone_s), began_s, flow.company)


def _floats(address: int, rows: int, columns: int) -> Floats:
    return np.frombuffer(view(address, rows * columns * WORD_BYTES)).reshape(rows, columns)

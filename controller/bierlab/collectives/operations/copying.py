"""The operations of nccl-tests that only move bytes."""

from collections.abc import Iterator

import numpy as np

from bierlab.collectives.collective import Collective, Dataset, Region, block_bytes, random_bytes
from bierlab.collectives.schedule import Ints
from bierlab.errors import BadInput


class Broadcast(Collective):
    """Rank 0's buffer goes to every rank."""

    op = "broadcast"

    def __init__(self, ranks: int, size_bytes: int) -> None:
        self.ranks, self.size_bytes = ranks, size_bytes

    @property
    def bus_factor(self) -> float:
        return 1.0

    @property
    def sources(self) -> int:
        return 1

    @property
    def usual_rows(self) -> int:
        return 2 * self.ranks * self.ranks.bit_length()

    def dataset(self, rng: np.random.Generator) -> Dataset:
        return Dataset([Region(0, 0, random_bytes(rng, self.size_bytes))], self._barrier())

    def outputs(self, dataset: Dataset) -> Iterator[Region]:
        return (Region(rank, 0, dataset.inputs[0].data) for rank in range(self.ranks))

    def crossing(self, side: Ints) -> tuple[Ints, Ints]:
        has_root = np.arange(side.max() + 1) == side[0]
        return ~has_root * self.size_bytes, has_root * self.size_bytes


class AllGather(Collective):
    """In place, in each group of consecutive ranks: member i's block i goes to all members."""

    op = "allgather"

    def __init__(self, ranks: int, size_bytes: int, groups: int = 1) -> None:
        if groups < 1 or ranks % groups or ranks == groups:
            raise BadInput(
                f"--groups must divide the {ranks} ranks into equal groups of two or more"
            )
        self.ranks, self.members = ranks, ranks // groups
        self.block_bytes = block_bytes(self.op, size_bytes, self.members)
        self.size_bytes = self.block_bytes * self.members

    @property
    def bus_factor(self) -> float:
        return (self.members - 1) / self.members

    def neighbour(self, rank: Ints, distance: Ints | int) -> Ints:
        """The rank so far to the right, round its group."""
        return np.asarray(rank - rank % self.members + (rank + distance) % self.members)

    def block(self, rank: Ints) -> Ints:
        """The address of the block that a rank starts with."""
        return rank % self.members * self.block_bytes

    @property
    def usual_rows(self) -> int:
        return self.ranks * self.members

    def dataset(self, rng: np.random.Generator) -> Dataset:
        blocks = enumerate(self.block(np.arange(self.ranks)).tolist())
        inputs = [Region(rank, at, random_bytes(rng, self.block_bytes)) for rank, at in blocks]
        return Dataset(inputs, self._barrier())

    def outputs(self, dataset: Dataset) -> Iterator[Region]:
        blocks = [region.data for region in dataset.inputs]
        gathered = np.concatenate(blocks).reshape(-1, self.size_bytes)
        return (Region(rank, 0, gathered[rank // self.members]) for rank in range(self.ranks))

    def crossing(self, side: Ints) -> tuple[Ints, Ints]:
        pairs = side * self.ranks + np.arange(self.ranks) // self.members
        present, inside = np.unique(pairs, return_counts=True)
        outside = self.members - inside
        entering, leaving = (
            np.bincount(present // self.ranks, blocks).astype(np.int64) * self.block_bytes
            for blocks in (outside, inside * (outside > 0))
        )
        return entering, leaving


class AllToAll(Collective):
    """Block j of rank i ends as block i of rank j's output, which follows its input in memory."""

    op = "alltoall"

    def __init__(self, ranks: int, size_bytes: int) -> None:
        self.ranks, self.block_bytes = ranks, block_bytes(self.op, size_bytes, ranks)
        self.size_bytes = self.block_bytes * ranks

    def dataset(self, rng: np.random.Generator) -> Dataset:
        inputs = [Region(rank, 0, random_bytes(rng, self.size_bytes)) for rank in range(self.ranks)]
        return Dataset(inputs, self._barrier())

    def outputs(self, dataset: Dataset) -> Iterator[Region]:
        blocks = [region.data.reshape(self.ranks, -1) for region in dataset.inputs]
        for rank in range(self.ranks):
            yield Region(rank, self.size_bytes, np.concatenate([of[rank] for of in blocks]))

    def crossing(self, side: Ints) -> tuple[Ints, Ints]:
        inside = np.bincount(side)
        pairs = inside * (self.ranks - inside) * self.block_bytes
        return pairs, pairs

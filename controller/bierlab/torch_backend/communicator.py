"""Collectives on flat tensors. Each works in a buffer of its own, which peers may go on reading."""

from collections.abc import Hashable, Sequence

import torch
from torch import Tensor

from bierlab.collectives.collective import ELEMENT_BYTES
from bierlab.errors import BadInput
from bierlab.torch_backend import schedules
from bierlab.torch_backend.reducing import Reducer
from bierlab.torch_backend.session import Maker, Session

_SMALL_BYTES = 512
"""Up to here one AllGather of whole tensors beats the steps of a ring."""


class Communicator:
    """`call` describes the script's call, in words that every rank must share."""

    def __init__(self, session: Session) -> None:
        self._session, self._rank, self._size = session, session.rank, session.size

    def broadcast(self, call: str, values: Tensor, root: int) -> Tensor:
        memory = values.new_empty(len(values)).copy_(values)
        self._run(call, memory, schedules.spread, root)
        return memory

    def all_gather(self, call: str, values: Tensor) -> Tensor:
        """A row a rank."""
        memory = self._blocks(values, len(values))
        memory[self._rank, : len(values)] = values
        self._run(call, memory, schedules.gather_blocks)
        return memory[:, : len(values)]

    def reduce_scatter(self, call: str, rows: Tensor, reducer: Reducer) -> Tensor:
        """This rank's row of the result."""
        width = rows.shape[1]
        if not reducer.adds_on_the_way:
            counts = torch.full((self._size, self._size), width)
            return reducer.fold(torch.stack(self.swap(call, rows.unbind(), counts)))
        memory = self._blocks(rows, width)
        memory[:, :width] = rows
        sums = self._add(call, memory, schedules.sum_blocks)
        return reducer.finish(sums[self._rank, :width], self._size)

    def all_reduce(self, call: str, values: Tensor, reducer: Reducer) -> Tensor:
        if values.nbytes <= _SMALL_BYTES:
            return reducer.fold(self.all_gather(call, values))
        memory = self._blocks(values, -(-len(values) // self._size))
        memory.view(-1)[: len(values)] = values
        if not reducer.adds_on_the_way:
            own = self.reduce_scatter(call, memory, reducer)
            return self.all_gather(call, own).flatten()[: len(values)]
        sums = self._add(call, memory, schedules.sum_and_gather_blocks)
        return reducer.finish(sums.view(-1)[: len(values)], self._size)

    def all_to_all(self, call: str, pieces: Sequence[Tensor], wanted: list[int]) -> list[Tensor]:
        """Pieces of any lengths. A schedule needs all ranks' lengths, so they go first."""
        lengths = self.all_gather(call, torch.tensor([*map(len, pieces), *wanted]))
        sent, expected = lengths[:, : self._size], lengths[:, self._size :].T
        for sender, receiver in (sent != expected).nonzero()[:1].tolist():
            raise BadInput(
                f"{call}: rank {sender} sends {sent[sender, receiver]} elements to rank "
                f"{receiver}, which has room for {expected[sender, receiver]}"
            )
        return self.swap(call, pieces, sent)

    def swap(self, call: str, pieces: Sequence[Tensor], counts: Tensor) -> list[Tensor]:
        """Rank i's piece j, of `counts[i, j]` elements, becomes rank j's piece i."""
        own, remote = pieces[self._rank], counts.clone().fill_diagonal_(0)
        arriving = remote[:, self._rank].tolist()
        leaving = [piece for rank, piece in enumerate(pieces) if rank != self._rank]
        memory = torch.cat([*leaving, own.new_empty(sum(arriving))])
        self._run(call, memory, schedules.swap, tuple((remote * own.itemsize).flatten().tolist()))
        arrived = list(memory[len(memory) - sum(arriving) :].split(arriving))
        arrived[self._rank] = own.clone()
        return arrived

    def _blocks(self, like: Tensor, width: int) -> Tensor:
        """A row a rank, padded to the whole words that schedules count in."""
        per_word = max(1, ELEMENT_BYTES // like.itemsize)
        return like.new_zeros(self._size, width + -width % per_word)

    def _add(self, call: str, memory: Tensor, make: Maker) -> Tensor:
        values = memory.numpy()
        lane = schedules.SWITCH_LANE if memory.dtype == torch.int32 else values.dtype.str
        lanes = values.astype(lane, copy=False)
        self._run(call, torch.from_numpy(lanes.view("u1")), make, lane, lane=lane)
        return torch.from_numpy(lanes.astype(values.dtype, copy=False))

    def _run(
        self, call: str, memory: Tensor, make: Maker, *shape: Hashable, lane: str = "u1"
    ) -> None:
        if self._size == 1 or not memory.numel():
            return self._session.meet(call)
        data = memory.view(-1).view(torch.uint8).numpy().data
        return self._session.run(call, data, make, *shape, lane=lane)

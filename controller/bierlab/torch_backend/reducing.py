"""PyTorch's reduce ops: which of them a type has, and how a rank applies one."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import torch
from torch import Tensor

from bierlab.errors import BadInput

_FOLDS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "SUM": torch.add,
    "AVG": torch.add,
    "PRODUCT": torch.mul,
    "MIN": torch.minimum,
    "MAX": torch.maximum,
    "BAND": torch.bitwise_and,
    "BOR": torch.bitwise_or,
    "BXOR": torch.bitwise_xor,
}
_LANES = ("float32", "float64", "int8", "uint8", "int16", "int32", "int64")
"""The types that the transport adds exactly as PyTorch does."""


def type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


class Reducer(NamedTuple):
    name: str
    dtype: torch.dtype

    @classmethod
    def of(cls, reduce_op: Any, dtype: torch.dtype) -> "Reducer":
        """Raises BadInput for a pair that has no right answer here."""
        reducer = cls(reduce_op.op.name, dtype)
        try:
            reducer.fold(torch.ones(2, 1, dtype=dtype))
        except (KeyError, RuntimeError):
            raise BadInput(
                f"the bierlab back end has no ReduceOp.{reducer.name} for {type_name(dtype)}"
            ) from None
        return reducer

    @property
    def adds_on_the_way(self) -> bool:
        return self.name in ("SUM", "AVG") and type_name(self.dtype) in _LANES

    def fold(self, rows: Tensor) -> Tensor:
        """A row a rank, in rank order. Narrow floats are rounded once, at the end."""
        narrow = self.dtype.is_floating_point and self.dtype.itemsize < 4
        total = reduce(_FOLDS[self.name], rows.float() if narrow else rows)
        return self.finish(total, len(rows)).to(self.dtype)

    def finish(self, total: Tensor, ranks: int) -> Tensor:
        # In place, division refuses integers.
        return total.clone().div_(ranks) if self.name == "AVG" else total

"""Checks of a script's tensors, and copies between them and flat ones."""

from collections.abc import Iterable, Sequence
from math import prod

import torch
from torch import Tensor

from bierlab.errors import BadInput
from bierlab.torch_backend.reducing import type_name


def describe(name: str, tensors: Sequence[Tensor], elements: int | None = None) -> str:
    """The words for a call. Raises BadInput unless the tensors are dense, and of one type."""
    for tensor in tensors:
        if tensor.layout != torch.strided or tensor.is_quantized or not tensor.is_cpu:
            raise BadInput(f"{name}: the bierlab back end takes dense, unquantized CPU tensors")
    if len(types := sorted({type_name(tensor.dtype) for tensor in tensors})) > 1:
        raise BadInput(f"{name}: the tensors mix {' and '.join(types)}; give them one type")
    return f"{name} of {types[0]}" if elements is None else f"{name} of {elements} {types[0]}"


def check_blocks(call: str, blocks: Sequence[Tensor], ranks: int, elements: int) -> None:
    """There must be one block of `elements` a rank, or one tensor that holds them all."""
    found = [block.numel() for block in blocks]
    if found not in ([elements] * ranks, [elements * ranks]):
        raise BadInput(f"{call}: {ranks} ranks need {elements} elements each, not {found}")


def split_lengths(call: str, tensor: Tensor, splits: Sequence[int], ranks: int) -> list[int]:
    """How many elements each rank's rows hold. With no `splits`, the rows are shared evenly."""
    rows = len(tensor) if tensor.dim() else 1
    splits = list(splits) or [rows // ranks] * ranks
    if len(splits) != ranks or sum(splits) != rows or min(splits) < 0:
        raise BadInput(f"{call}: the splits {splits} do not share {rows} rows among {ranks} ranks")
    return [split * prod(tensor.shape[1:]) for split in splits]


def flat(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.data.reshape(-1) for tensor in tensors])


def fill(tensors: Sequence[Tensor], values: Tensor) -> None:
    """Through `data`, as other back ends do not count as a change for autograd either."""
    pieces = values.reshape(-1).split([tensor.numel() for tensor in tensors])
    for tensor, piece in zip(tensors, pieces, strict=True):
        tensor.data.copy_(piece.view(tensor.shape))

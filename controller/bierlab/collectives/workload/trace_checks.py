"""One layer of a trace, chosen and checked."""

import re
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bierlab.collectives.workload import EMPTY, MAX_EXPERTS, MAX_SLOTS, MAX_TOP_K
from bierlab.collectives.workload.models import EXPERT_KEYS, HIDDEN_KEYS
from bierlab.collectives.workload.trace import Contents, Layer, as_numbers, first_of
from bierlab.errors import BadInput


@dataclass(frozen=True)
class Trace:
    """One checked layer, and what its file says of the model."""

    name: str
    ids: NDArray[np.int32]
    weights: NDArray[np.float32]
    highest_id: int
    experts: int | None
    hidden: int | None
    notes: tuple[str, ...]
    rows: Layer

    def check_ids(self, experts: int) -> None:
        if experts > MAX_EXPERTS:
            raise BadInput(f"there must be 1 to {MAX_EXPERTS:,} experts, not {experts}")
        if self.ids.max() >= experts:
            row, slot = np.argwhere(self.ids >= experts)[0]
            raise BadInput(
                f"{self.name}: {self.rows.place(row)}: expert id {self.ids[row, slot]} is out of "
                f"range for {experts} experts (0 to {experts - 1}, or {EMPTY} for an empty slot); "
                "check --experts and --model, and that ids count from 0"
            )


def pick(contents: Contents, layer: int | None, name: str) -> Trace:
    """Layer `layer` of a file, or its first."""
    numbers = sorted(number for number in contents.layers if number is not None)
    if numbers and None in contents.layers:
        raise BadInput(f"{contents.layers[None].place(0)}: it has no layer, but other rows do")
    if not contents.layers:
        raise BadInput("it holds no tokens")
    if layer is not None and layer not in (numbers or [0]):
        held = f"layers {', '.join(map(str, numbers[:80]))}" if numbers else "one unnumbered layer"
        raise BadInput(f"there is no layer {layer}; it has {held}")
    number = (numbers[0] if layer is None else layer) if numbers else None
    rows = contents.layers[number]
    ids = _checked_ids(rows)
    experts = _stated(EXPERT_KEYS, contents.metadata)
    highest = int(ids.max()) if experts else max(map(_highest_id, contents.layers.values()))
    name = name if number is None else f"{name}, layer {number}"
    hidden = _stated(HIDDEN_KEYS, contents.metadata)
    weights = _checked_weights(rows, ids)
    return Trace(name, ids, weights, highest, experts, hidden, contents.notes, rows)


def _stated(keys: Sequence[str], metadata: Mapping[str, Any]) -> int | None:
    if (value := first_of(keys, metadata)) is None:
        return None
    if not re.fullmatch(r"[1-9][0-9]{0,6}(\.0)?", str(value)):
        raise BadInput(f"{'/'.join(keys)} must be a count, not {reprlib.repr(value)}")
    return int(float(value))


def _highest_id(rows: Layer) -> int:
    """A faulty layer that was not asked for tells nothing of the model."""
    try:
        return int(_checked_ids(rows).max())
    except BadInput:
        return EMPTY


def _checked_ids(rows: Layer) -> NDArray[np.int32]:
    values = as_numbers(rows, rows.ids)
    if not values.size:
        raise BadInput("it holds no tokens")
    if values.ndim != 2 or values.shape[1] > MAX_TOP_K or values.size > MAX_SLOTS:
        raise BadInput(
            f"the shape {list(values.shape)} is not [tokens, k] or [tokens, layers, k], "
            f"with k up to {MAX_TOP_K} and up to {MAX_SLOTS:,} ids in a layer"
        )
    valid = (values >= EMPTY) & (values < MAX_EXPERTS) & (values == np.floor(values))
    rule = f"is not an expert id; use 0 to {MAX_EXPERTS - 1}, or {EMPTY} for an empty slot"
    _require(rows, valid, values, rule)
    ids = np.array(values, np.int32, order="C")
    ordered = np.sort(ids)
    distinct = (ordered[:, 1:] != ordered[:, :-1]) | (ordered[:, 1:] == EMPTY)
    _require(rows, distinct, ordered, f"is chosen twice; write {EMPTY} for an empty slot")
    if ids.max() == EMPTY:
        raise BadInput("every slot is empty, so there is nothing to send")
    return ids


def _checked_weights(rows: Layer, ids: NDArray[np.int32]) -> NDArray[np.float32]:
    used = ids != EMPTY
    if rows.weights is None:
        return np.array(used / np.maximum(used.sum(axis=1, keepdims=True), 1), np.float32)
    weights = as_numbers(rows, rows.weights)
    if weights.shape != ids.shape:
        raise BadInput(f"ids are {list(ids.shape)} but weights are {list(weights.shape)}")
    weights = np.where(used, weights, 0)
    _require(rows, np.abs(weights) <= np.finfo(np.float32).max, weights, "is not a weight")
    return np.array(weights, np.float32, order="C")


def _require(rows: Layer, good: NDArray[np.bool_], values: NDArray[Any], problem: str) -> None:
    if not good.all():
        row, slot = np.argwhere(~good)[0]
        raise BadInput(f"{rows.place(row)}: {values[row, slot]:g} {problem}")

"""Recorded routing, whatever file it came from: choosing a layer and checking it."""

import re
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bierlab.collectives.workload import EMPTY, MAX_EXPERTS, MAX_SLOTS, MAX_TOP_K
from bierlab.collectives.workload.models import EXPERT_KEYS, HIDDEN_KEYS
from bierlab.errors import BadInput

ID_KEYS = (
    "topk_ids", "topk_idx", "topk_indices", "expert_ids", "expert_indices", "selected_experts",
    "routed_experts", "experts", "ids", "routing",
)  # fmt: skip
WEIGHT_KEYS = ("topk_weights", "routing_weights", "expert_weights", "weights")
LAYER_KEYS = ("layer", "layer_id", "layer_idx", "layer_index")
MAX_LAYERS = 4096
_LAYER_NAME = re.compile(r"(?:[\w.]*?layers?[ _.-]?|l|arr_)?([0-9]{1,9})(?:\.[a-z_.]+)?", re.ASCII)


@dataclass
class Layer:
    """Rows as a file has them, not yet checked."""

    ids: Any
    weights: Any = None
    lines: list[int] = field(default_factory=list)
    """The line of each row, in files that have one row a line."""

    def place(self, row: int) -> str:
        return f"line {self.lines[row]}" if self.lines else f"token {row}"


@dataclass(frozen=True)
class Contents:
    """What a reader found in a file."""

    layers: Mapping[int | None, Layer]
    """By layer number, or under None if the file does not number its only layer."""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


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


def folded(key: str) -> str:
    return (
        re.sub(r"[\s-]+", "_", key.strip().lower())
        .replace("top_k_i", "topk_i")
        .replace("top_k_w", "topk_w")
    )


def first_of(keys: Sequence[str], mapping: Mapping[str, Any]) -> Any:
    return next((mapping[key] for key in keys if mapping.get(key) is not None), None)


def from_named_arrays(arrays: Mapping[str, Any]) -> Contents:
    """A JSON object or an .npz: ids and weights by name, or an entry for each layer."""
    named = {folded(key): value for key, value in arrays.items()}
    tables = {key: value for key, value in named.items() if _is_table(value)}
    if (ids := first_of(ID_KEYS, tables)) is not None and not isinstance(ids, dict):
        numbers = first_of(("layers", *LAYER_KEYS), named)
        return Contents(split_layers(ids, first_of(WEIGHT_KEYS, tables), numbers), named)
    numbered = [(_LAYER_NAME.fullmatch(key), value) for key, value in tables.items()]
    if len(tables) == 1 and not isinstance(only := next(iter(tables.values())), dict):
        if not numbered[0][0] or "arr_0" in tables:
            return Contents(split_layers(only), named)
    layers = [(int(match[1]), _layer(value)) for match, value in numbered if match]
    if len(dict(layers)) < len(layers):
        raise BadInput("two of its entries have the same layer number; keep one")
    if layers:
        return Contents(dict(layers), named)
    if isinstance(inner := first_of(("layers", *ID_KEYS), tables), dict):
        return Contents(from_named_arrays(inner).layers, named)
    raise BadInput(f"no routing among {reprlib.repr(list(arrays))}; name the ids 'topk_ids'")


def _is_table(value: Any) -> bool:
    return isinstance(value, list | dict) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _layer(value: Any) -> Layer:
    if not isinstance(value, dict):
        return Layer(value)
    named = {folded(key): item for key, item in value.items()}
    return Layer(first_of(ID_KEYS, named), first_of(WEIGHT_KEYS, named))


def split_layers(ids: Any, weights: Any = None, numbers: Any = None) -> dict[int | None, Layer]:
    """[tokens, k] as one layer, or [tokens, layers, k] as several, with these layer numbers."""
    ids = _array(Layer(ids), ids)
    count = ids.shape[1] if ids.ndim == 3 else 1
    if count > MAX_LAYERS:
        raise BadInput(f"the shape {list(ids.shape)} is not [tokens, layers, k]; transpose it")
    listed = np.ravel(numbers).tolist() if isinstance(numbers, np.ndarray | int) else numbers
    if not (
        isinstance(listed, list)
        and all(type(n) is int for n in listed)
        and len(set(listed)) == len(listed) == count
    ):
        listed = list(range(count)) if ids.ndim == 3 else [None]
    if ids.ndim != 3:
        return {listed[0]: Layer(ids, weights)}
    if weights is not None and (weights := _array(Layer(weights), weights)).shape != ids.shape:
        raise BadInput(f"ids are {list(ids.shape)} but weights are {list(weights.shape)}")
    return {
        number: Layer(ids[:, i], None if weights is None else weights[:, i])
        for i, number in enumerate(listed)
    }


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


def _array(rows: Layer, values: Any) -> NDArray[Any]:
    """`values` as numbers, or an error that names the first row that is not like the others."""
    if isinstance(values, np.ndarray):
        if values.dtype.kind not in "iuf":
            raise BadInput(f"it holds {values.dtype.name} values; save the routing as numbers")
        return values
    if not isinstance(values, list):
        raise BadInput(f"expected rows of expert ids, not {reprlib.repr(values)}")
    if (array := _numbers(values)) is not None:
        return array
    first = _numbers(values[0])
    for index, row in enumerate(values):
        place = f"{rows.place(index)}: {reprlib.repr(row)}"
        if (numbers := _numbers(row)) is None or first is None:
            raise BadInput(f"{place} is not a row of numbers")
        if numbers.shape != first.shape:
            raise BadInput(f"{place} differs in length from the first row; pad with {EMPTY}")
    raise BadInput("it nests too deep; a trace is [tokens, k] or [tokens, layers, k]")


def _numbers(values: Any) -> NDArray[np.float64] | None:
    try:
        return np.array(values, np.float64)
    except (ValueError, TypeError, OverflowError):
        return None


def _checked_ids(rows: Layer) -> NDArray[np.int32]:
    values = _array(rows, rows.ids)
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
    weights = _array(rows, rows.weights)
    if weights.shape != ids.shape:
        raise BadInput(f"ids are {list(ids.shape)} but weights are {list(weights.shape)}")
    weights = np.where(used, weights, 0)
    _require(rows, np.abs(weights) <= np.finfo(np.float32).max, weights, "is not a weight")
    return np.array(weights, np.float32, order="C")


def _require(rows: Layer, good: NDArray[np.bool_], values: NDArray[Any], problem: str) -> None:
    if not good.all():
        row, slot = np.argwhere(~good)[0]
        raise BadInput(f"{rows.place(row)}: {values[row, slot]:g} {problem}")


def layer_number(value: Any, place: str) -> int | None:
    """The number in `3` or `layer_3`."""
    if value is None:
        return None
    if not (match := _LAYER_NAME.fullmatch(str(value).strip().lower().removesuffix(".0"))):
        raise BadInput(f"{place}: {reprlib.repr(value)} is not a layer number")
    return int(match[1])

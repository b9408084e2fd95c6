"""What trace files hold, and the names that people give to its parts."""

import re
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bierlab.collectives.workload import EMPTY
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


@lru_cache(maxsize=1024)
def folded(key: str) -> str:
    """`Top-K IDs` as `topk_ids`."""
    return re.sub(r"[\s-]+", "_", key.strip().lower()).replace("top_k", "topk")


def first_of(keys: Sequence[str], mapping: Mapping[str, Any]) -> Any:
    for key in keys:
        if (value := mapping.get(key)) is not None:
            return value
    return None


def from_named_arrays(arrays: Mapping[str, Any]) -> Contents:
    """A JSON object or an .npz: ids and weights by name, or an entry for each layer."""
    named = {folded(key): value for key, value in arrays.items()}
    tables = {key: value for key, value in named.items() if _is_table(value)}
    if (ids := first_of(ID_KEYS, tables)) is not None and not isinstance(ids, dict):
        numbers = first_of(("layers", *LAYER_KEYS), named)
        return Contents(split_layers(ids, first_of(WEIGHT_KEYS, tables), numbers), named)
    numbered = [(_LAYER_NAME.fullmatch(key), value) for key, value in tables.items()]
    if len(tables) == 1 and ("arr_0" in tables or not numbered[0][0]):
        [only] = tables.values()
        layers_of_it = (
            from_named_arrays(only).layers if isinstance(only, dict) else split_layers(only)
        )
        return Contents(layers_of_it, named)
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
    ids = as_numbers(Layer(ids), ids)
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
    if weights is not None and (weights := as_numbers(Layer(weights), weights)).shape != ids.shape:
        raise BadInput(f"ids are {list(ids.shape)} but weights are {list(weights.shape)}")
    return {
        number: Layer(ids[:, i], None if weights is None else weights[:, i])
        for i, number in enumerate(listed)
    }


def as_numbers(rows: Layer, values: Any) -> NDArray[Any]:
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


def layer_number(value: Any, place: str) -> int | None:
    """The number in `3` or `layer_3`."""
    if value is None or (type(value) is int and value >= 0):
        return value
    if not (match := _LAYER_NAME.fullmatch(str(value).strip().lower().removesuffix(".0"))):
        raise BadInput(f"{place}: {reprlib.repr(value)} is not a layer number")
    return int(match[1])

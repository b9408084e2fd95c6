"""What an array's axes are: as the user or the file says, or in the only plausible order."""

from contextlib import suppress

from bierlab.collectives.workload.traces.names import Legend, folded
from bierlab.collectives.workload.traces.records import Record, depth, is_label
from bierlab.collectives.workload.traces.rows import Array
from bierlab.errors import BadInput

_MOST_LAYERS, _FEWEST_TOKENS = 128, 9
"""What makes an axis fit to be a model's layers, or a trace's tokens."""
_LAYER_COUNTS = "layers", "num_layers", "n_layers", "num_hidden_layers", "num_moe_layers"
_EXAMPLES = {
    1: "tokens,layers=24,k=8 with your model's lengths (base64 and flat lists do not give them)",
    2: "tokens,k or layers,k (or, if a field is the layer, say so with --trace-fields NAME=layer)",
    3: "tokens,layers,k or layers,tokens,k",
}


def told_shape(ids: Array, legend: Legend) -> tuple[int, ...]:
    """The lengths in `--trace-axes` give a flat array its shape."""
    told = zip(legend.sizes, ids.shape, strict=False)
    if ids.ndim == len(legend.axes) and all(size in (-1, length) for size, length in told):
        return ids.shape
    if ids.ndim == 1:
        with suppress(ValueError):
            return ids.reshape(legend.sizes).shape
    raise BadInput(f"--trace-axes does not fit its shape, {list(ids.shape)}")


def evident_axes(
    name: str, shape: tuple[int, ...], record: Record, legend: Legend, alike: bool
) -> list[str]:
    """`alike` says that the file has several records, whose first axes are all this long."""
    fields = record.fields.items()
    single = {legend.role(key) for key, value in fields if is_label(key, value)}
    lengths = [(legend.role(key), len(value)) for key, value in fields if depth(value) == 1]
    listed = {length for role, length in lengths if role == "layer"}
    layers = listed | {
        value for key, value in fields if folded(key) in _LAYER_COUNTS and type(value) is int
    }
    axes = None
    if len(shape) < 3 and (isinstance(record.lines, list) or ("token", *shape[:1]) in lengths):
        axes = ["tokens", "k"][: len(shape)]
    elif len(shape) == 2:
        axes = _of_two(shape[0], single, layers, alike)
    elif len(shape) == 3 and "layer" in single:
        axes = ["tokens", "tokens", "k"] if 1 in shape[:2] else None
    elif len(shape) == 3 and (is_served(name) or shape[1] in listed):
        axes = ["tokens", "layers", "k"]
    elif len(shape) == 3:
        axes = _of_three(*shape[:2], layers, legend)
    if axes:
        return axes
    example = _EXAMPLES.get(len(shape), "steps,layers,tokens,k")
    raise BadInput(
        f"the shape {list(shape)} could be read in several ways; "
        f"name its axes, as in --trace-axes {example}"
    )


def is_served(name: str) -> bool:
    """vLLM and SGLang reply with [tokens, layers, k] under such names."""
    return "routed_experts" in name


def _of_two(first: int, single: set[str | None], layers: set[int], alike: bool) -> list[str] | None:
    if "layer" not in single and ("token" in single or (alike and first in layers)):
        return ["layers", "k"]
    batch = single & {"layer", "sender", "rank"} or not 1 < first <= _MOST_LAYERS or not alike
    return ["tokens", "k"] if batch else None


def _of_three(first: int, second: int, layers: set[int], legend: Legend) -> list[str] | None:
    if (second in layers or second == 1) and (first not in layers or first == 1):
        return ["tokens", "layers", "k"]
    if (first in layers or first == 1) and second not in layers:
        return ["layers", "tokens", "k"]
    could_be_turned = first <= _MOST_LAYERS and second >= _FEWEST_TOKENS
    if could_be_turned or second >= min(first, _MOST_LAYERS + 1):
        return None
    legend.notes.append("its axes are taken as tokens,layers,k (set --trace-axes)")
    return ["tokens", "layers", "k"]

"""Records as rows, layer by layer."""

import re
from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np

from bierlab.arrays import rows_by_value
from bierlab.collectives.workload.traces.axes import evident_axes, is_served, told_shape
from bierlab.collectives.workload.traces.names import GROUPING, Legend, folded, unclear
from bierlab.collectives.workload.traces.records import Fields, Record, depth, id_names, is_label
from bierlab.collectives.workload.traces.rows import Array, Rows, as_numbers
from bierlab.documents import natural_key
from bierlab.errors import BadInput

MAX_LAYERS = 4096


def by_layer(records: list[Record], legend: Legend) -> dict[int | None, list[Rows]]:
    """By layer number, or under None if the file gives none."""
    firsts = [fields[id_names(fields, legend)[0]] for fields, _ in records]
    alike = len(records) > 1 and len({len(ids) if depth(ids) else 0 for ids in firsts}) == 1
    layers: dict[int | None, list[Rows]] = {}
    for record in records:
        for rows in _rows(record, legend, alike):
            for number, part in _split(rows, legend):
                layers.setdefault(number, []).append(part)
    if None in layers and len(layers) > 1:
        raise BadInput(f"{layers[None][0].place(0)}: it has no layer, but other rows do")
    return layers


def _split(rows: Rows, legend: Legend) -> list[tuple[int | None, Rows]]:
    if not (found := rows.numbers(legend, "layer")):
        return [(None, rows)]
    name, numbers = found
    if not depth(rows.labels[name]):
        return [(int(numbers[0]), rows)]
    distinct, code = np.unique(numbers, return_inverse=True)
    _check_count(len(distinct))
    return list(zip(distinct.tolist(), map(rows.take, rows_by_value(code)), strict=True))


def _check_count(layers: int) -> None:
    if layers > MAX_LAYERS:
        raise BadInput(f"{layers:,} layers pass the limit of {MAX_LAYERS:,}; are they tokens?")


def _rows(record: Record, legend: Legend, alike: bool) -> Iterator[Rows]:
    names = id_names(record.fields, legend)
    legend.used.update(names)
    if not (ids := _stacked(names, record, legend)).size:
        return
    weights = _weights(record, ids.shape, legend)
    axes = legend.axes or evident_axes(names[0], ids.shape, record, legend, alike)
    shape = told_shape(ids, legend) if legend.axes else ids.shape
    order = sorted(range(len(axes)), key=lambda i: {"layers": -1, "k": 1}.get(axes[i], 0))
    lengths = dict(zip(axes, shape, strict=True))
    grid = [(axis, n) for axis, n in zip(axes, shape, strict=True) if axis not in ("layers", "k")]
    count, layers = prod(n for _, n in grid), lengths.get("layers", 1)
    _check_count(layers)

    def arranged(array: Array) -> Array:
        return array.reshape(shape).transpose(order).reshape(layers, count, -1)

    fields = {k: v for k, v in record.fields.items() if k not in names}
    if is_served(names[0]):  # A reply's other fields, such as its token counts, are about the text.
        fields = {k: v for k, v in fields.items() if legend.role(k) in GROUPING}
    numbers = _layer_numbers(fields, layers, legend) if "layers" in axes else [{}]
    labels = _labels(fields, grid, legend)
    if isinstance(record.lines, list) and len(record.lines) != count:
        raise BadInput("--trace-axes is for arrays, and this file has a row for each token")
    places = np.where(record.lines, record.lines, -1 - np.arange(count))
    weighted = [None] * layers if weights is None else arranged(weights)
    for part, its_weights, number in zip(arranged(ids), weighted, numbers, strict=True):
        yield Rows(part, its_weights, places, labels | number, "k" not in axes)


def _stacked(names: list[str], record: Record, legend: Legend) -> Array:
    """One array, or columns such as `expert_0` and `expert_1` side by side."""
    if len(names) == 1:
        return as_numbers(record.fields[names[0]], record.lines)
    # In order, so that expert_2 meets weight_2 wherever their columns stand.
    told = list(legend.told)
    names = sorted(names, key=lambda name: natural_key(folded(name)))
    if all(folded(name) in told for name in names):
        names.sort(key=lambda name: told.index(folded(name)))
    arrays = [as_numbers(record.fields[name], record.lines) for name in names]
    stems = {_stem(name, legend) for name in names} - {""}
    if len(stems) > 1 or {array.shape for array in arrays} != {(arrays[0].size,)}:
        role = legend.role(names[0]) or ""
        raise unclear(names[0], f"and {names[-1]!r} could both hold the {role}s", role)
    return np.stack(arrays, axis=1)


def _stem(name: str, legend: Legend) -> str:
    """What the names of one array's columns share. Those that the user gave go together."""
    return "" if folded(name) in legend.told else re.sub(r"_?\d+", "", folded(name))


def _weights(record: Record, shape: tuple[int, ...], legend: Legend) -> Array | None:
    """Scores of another shape, as for all experts, are something else."""
    groups: dict[str, list[str]] = {}
    for name, value in record.fields.items():
        if legend.role(name) == "weight" and depth(value):
            groups.setdefault(_stem(name, legend), []).append(name)
    for stem in sorted(groups, key=lambda stem: (bool(stem), "weight" not in stem)):
        if (weights := _stacked(groups[stem], record, legend)).shape == shape:
            legend.used.update(groups[stem])
            return weights
        if stem in ("", "w") or "weight" in stem:
            problem = f"is {list(weights.shape)}, but the ids are {list(shape)}"
            raise unclear(groups[stem][0], problem, "weight")
    return None


def _layer_numbers(fields: Fields, count: int, legend: Legend) -> list[dict[str, Any]]:
    """A label for each place on the axis of layers: from a list beside the array, or its index."""
    for name, value in fields.items():
        if legend.role(name) == "layer" and depth(value) == 1 and len(value) == count:
            return [{name: str(number)} for number in fields.pop(name)]
    return [{"axis_layer": number} for number in range(count)]


def _labels(fields: Fields, grid: list[tuple[str, int]], legend: Legend) -> Fields:
    """The fields with one value or one for each row, and the axes of senders and steps."""
    shape = [length for _, length in grid]
    labels = {name: value for name, value in fields.items() if is_label(name, value)}
    for name, value in fields.items():
        per_row = depth(value) == 1 and len(value) == prod(shape) and legend.role(name) != "weight"
        if per_row and {list, dict}.isdisjoint(map(type, value)):
            labels[name] = np.array(value, object)
    for (axis, _), index in zip(grid, np.indices(shape, sparse=True), strict=True):
        if axis != "tokens":
            labels[axis.removesuffix("s")] = np.broadcast_to(index, shape).ravel()
    return labels

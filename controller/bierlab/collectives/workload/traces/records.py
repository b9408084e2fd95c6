"""Nested values as flat records, each with one array of expert ids and the fields around it."""

import base64
import io
import re
import reprlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from bierlab.collectives.workload.traces.files import load_arrays
from bierlab.collectives.workload.traces.names import GROUPING, Legend, folded
from bierlab.errors import BadInput

Fields = dict[str, Any]
IDS = "topk_ids"
"""The name for ids that a file leaves unnamed."""
COUNTS = (
    "looks like load counts, which say how busy each expert is but not where each token goes; "
    "give each token's experts, or generate uneven routing with --skew"
)
_MANY_ROWS = 64
_SCALARS = {int, float, str, bool}
_NUMBERED = re.compile(r"([a-z]*)_?([0-9]{1,9})")


class Record(NamedTuple):
    fields: Fields
    lines: int | list[int] = 0
    """A list if the fields are columns, with a line for each row. 0 where lines tell nothing."""


def depth(value: Any) -> int:
    if isinstance(value, list):
        return 1 + (depth(value[0]) if value else 0)
    return value.ndim if isinstance(value, np.ndarray) else 0


def is_label(name: str, value: Any) -> bool:
    """One value that holds for a record's every row. A plural's one value is a count."""
    plural = folded(name).endswith(("layers", "ranks", "tokens", "steps", "senders"))
    return not (plural or isinstance(value, list | dict | np.ndarray))


def id_names(fields: Fields, legend: Legend) -> list[str]:
    """A single number under a name such as `experts` is how many there are."""
    return [
        name
        for name, value in fields.items()
        if legend.role(name) == "expert"
        and (depth(value) or folded(name) not in ("experts", "topk", "routing"))
    ]


def records(values: list[tuple[int, Any]], legend: Legend) -> tuple[list[Record], Fields]:
    """Those of a file's top-level values, and what its values without routing say."""
    if len(values) == 1:
        if isinstance(whole := values[0][1], dict):
            _take_sole_table(whole, legend)
        values = [(0, each) for each in (whole if depth(whole) and _nests(whole) else [whole])]
    found: list[Record] = []
    about: Fields = {}
    for routed, run in groupby(_pieces(values, legend), key=lambda piece: bool(piece[2])):
        if routed:
            flat = (record for *_, inner in run for record in inner)
            found += [Record(about | f, lines) for f, lines in _in_columns(flat, legend)]
            continue
        for line, own, _ in run:
            if found and own.get("type", "route") == "route":
                raise BadInput(f"{f'line {line}' if line else 'a record'}: it has no expert ids")
            about |= own
    if not found:
        raise no_routing(about, legend)
    return found, about


def _pieces(
    values: list[tuple[int, Any]], legend: Legend
) -> Iterator[tuple[int, Fields, list[Record]]]:
    """Each value's line, fields and records. A log's many like rows are one piece, for speed."""
    for names, alike in groupby(values, key=lambda each: type(each[1]) is dict and tuple(each[1])):
        lines, nodes = zip(*alike, strict=True)
        if names and len(nodes) >= _MANY_ROWS and (columns := _as_columns(nodes, legend)):
            yield lines[0], {}, [Record(columns, list(lines))]
            continue
        for line, node in zip(lines, nodes, strict=True):
            own, inner = _flattened(node, "", legend)
            yield line, own, [Record(fields, line) for fields in inner]


def _as_columns(nodes: Sequence[Fields], legend: Legend) -> Fields | None:
    """None unless each node is one row, with nothing in it to flatten or decode."""
    columns = {name: list(map(itemgetter(name), nodes)) for name in nodes[0]}
    for name, column in list(columns.items()):
        if (kinds := set(map(type, column))) == {type(None)}:
            del columns[name]
        elif kinds == {list}:
            if not {type(value[0]) for value in column if value} <= _SCALARS:
                return None
        elif not kinds <= ({int, float} if legend.role(name) == "expert" else _SCALARS):
            return None
    own, inner = _flattened(nodes[0], "", legend)
    return (
        columns if inner == [own] and own.keys() == columns.keys() and _form(own, legend) else None
    )


def no_routing(names: Collection[str], legend: Legend) -> BadInput:
    if not names:
        return BadInput("it holds no tokens")
    for name in names:
        if legend.role(name) == "count":
            return BadInput(f"{name!r} {COUNTS}")
    return BadInput(
        f"no expert ids among {reprlib.repr(list(names))}; name them topk_ids, or expert_0, "
        "expert_1, ..., or say which they are with --trace-fields NAME=expert"
    )


def _take_sole_table(whole: Fields, legend: Legend) -> None:
    """A file's only table is its ids, unless its name says something else."""
    tables = [name for name, value in whole.items() if depth(value) > 1 or _nests(value)]
    if len(tables) != 1 or id_names(whole, legend) or depth(whole[name := tables[0]]) < 2:
        return
    if not (legend.role(name) or _is_numbered(name, legend)):
        legend.take_as_ids(name)
        legend.notes += [f"its only table, {name!r}, is taken as the expert ids"] * (
            name != "arr_0"
        )


def _nests(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, dict)


def _flattened(node: Any, parent: str, legend: Legend) -> tuple[Fields, list[Fields]]:
    """A node's own fields, and a record for each array of ids in it."""
    if not isinstance(node, dict):
        return {}, [{IDS: node}] if depth(node) else []
    own = {key: _decoded(key, value, legend) for key, value in node.items() if value is not None}
    inner = _branches(own, parent, legend)
    names = id_names(own, legend)
    if not inner and len(names) == 1:
        return own, [own]
    prompts = [name for name in names if folded(name).startswith(("prompt", "prefill"))]
    parts = prompts, [name for name in names if name not in prompts]
    inner = [{name: own[name] for name in part} for part in parts if part] + inner
    around = {key: value for key, value in own.items() if key not in names}
    return own, [around | record for record in inner]


def _branches(own: Fields, parent: str, legend: Legend) -> list[Fields]:
    """Takes from `own` the entries that hold routing. Their keys become fields of the records."""
    found: dict[str, list[Fields]] = {}
    arrays: dict[tuple[tuple[str, int], ...], Fields] = {}
    for key, value in list(own.items()):
        if not (_nests(value) or (depth(value) and _is_numbered(key, legend))):
            continue
        if legend.role(key) in ("count", "ignore") or "logit" in key:
            continue
        if not _nests(value):
            entry = arrays.setdefault(tuple(_numbers_in(key, parent, legend).items()), {})
            name = "topk_weights" if legend.role(key) == "weight" else IDS
            if entry.setdefault(name, own.pop(key)) is not value:
                raise BadInput(f"{key!r} has the number of another entry; keep one")
        elif legend.role(key) != "weight" and (inner := _nested(key, own, legend)):
            found[key] = [_numbered(_numbers_in(key, parent, legend), record) for record in inner]
    parts = [key for key in found if not _numbers_in(key, parent, legend)]
    if arrays or len(found) > 1:
        found |= {key: [{"part": key} | record for record in found[key]] for key in parts}
    flat = [dict(numbers) | entry for numbers, entry in arrays.items() if IDS in entry]
    return flat + [record for inner in found.values() for record in inner]


def _nested(key: str, own: Fields, legend: Legend) -> list[Fields]:
    """The records under `key`. An object with none describes the run, and its fields join `own`."""
    if isinstance(own[key], dict):
        more, inner = _flattened(own.pop(key), key, legend)
        own |= {} if inner else {name: value for name, value in more.items() if name not in own}
        return inner
    role, items = legend.role(key), [_flattened(item, "", legend)[1] for item in own[key]]
    if any(items):
        del own[key]
        own |= {f"{key}[{index}]": "" for index, inner in enumerate(items) if not inner}
    # In a list of layers, say, an item that gives no layer has that of its place.
    name = "slot" if role == "expert" else folded(key).removesuffix("s")
    counts = role in (*GROUPING, "expert")
    return [
        {name: index} | record
        if counts and legend.role(name) not in map(legend.role, record)
        else record
        for index, inner in enumerate(items)
        for record in inner
    ]


def _is_numbered(key: str, legend: Legend) -> bool:
    """As `layer_3` and `3` are, but not `expert_3`."""
    numbers = _numbers_in(key, "", legend) if _NUMBERED.search(key) else {}
    return any(legend.role(name) in GROUPING for name in numbers)


def _numbers_in(key: str, parent: str, legend: Legend) -> dict[str, int]:
    """`rank0.layers.3.mlp` as a rank and a layer. A bare number counts what holds it, or layers."""
    bare = folded(parent).removesuffix("s") if legend.role(parent) in GROUPING else "number"
    return {word.removesuffix("s") or bare: int(n) for word, n in _NUMBERED.findall(folded(key))}


def _numbered(numbers: Mapping[str, int], record: Fields) -> Fields:
    """Two levels that go by one name are kept apart."""
    clashes = [name for name, n in numbers.items() if name == "number" or record.get(name, n) != n]
    return dict(numbers) | {f"inner_{k}" if k in clashes else k: v for k, v in record.items()}


def _decoded(key: str, value: Any, legend: Legend) -> Any:
    """Servers send ids in base64: a NumPy file, bare int32, or data with its shape and type."""
    if not isinstance(value, str | dict) or legend.role(key) != "expert":
        return value
    packed = value if isinstance(value, dict) else {"data": value}
    if not isinstance(text := packed.get("data"), str) or text.lstrip("-").isdecimal():
        return value
    try:
        data = base64.b64decode(text, validate=True)
        if data.startswith(b"\x93NUMPY"):
            return load_arrays(io.BytesIO(data))
        return np.frombuffer(data, packed.get("dtype", "<i4")).reshape(packed.get("shape", -1))
    except (ValueError, TypeError, SyntaxError):
        if folded(key) == "routing":
            return value
        raise BadInput(f"{key!r} is neither numbers nor an array in base64") from None


def _in_columns(flat: Iterable[Record], legend: Legend) -> Iterator[Record]:
    """Records of one token, or one choice, are joined while they have the same fields."""
    for names, run in groupby(flat, lambda r: type(r.lines) is int and _form(r.fields, legend)):
        if not names:
            yield from run
            continue
        rows, lines = zip(*run, strict=True)
        yield Record({name: [row[name] for row in rows] for name in names}, list(lines))


def _form(fields: Fields, legend: Legend) -> tuple[str, ...]:
    """The names in a record of one row, and none for any other."""
    ids = fields[id_names(fields, legend)[0]]
    many = isinstance(ids, np.ndarray) or depth(ids) > 1 or (depth(ids) and legend.axes)
    listed = (isinstance(v, list) and legend.role(k) == "token" for k, v in fields.items())
    return () if many or any(listed) else tuple(fields)

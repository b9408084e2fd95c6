"""Traces as tables: a row for each token, or a row for each token and expert."""

import csv
import io
import re
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from math import nan

from bierlab.collectives.workload import EMPTY, MAX_TOP_K
from bierlab.collectives.workload.trace import (
    ID_KEYS,
    LAYER_KEYS,
    Contents,
    Layer,
    folded,
    layer_number,
)
from bierlab.documents import natural_key
from bierlab.errors import BadInput

_SAMPLE_ROWS = 200
_SHORTEST_COUNTER = 8
"""A column that counts up over this many rows is unlikely to be routing."""
_ROLES = {
    "layer": "|".join(LAYER_KEYS),
    "weights": r"((topk|top|routing|expert|gate|e)_?\d*_)?(w|weights?|prob\w*|scores?|gate)_?\d*",
    "ids": "|".join(ID_KEYS) + r"|expert(_id|_idx|_index)?"
    r"|((topk?|expert|exp|e|k|slot|choice)s?_?)?((id|idx)s?_?)?\d+(_id|_expert)?",
    "token": r"(token|tok|req|request|seq|sequence|batch|sample)s?(_?(id|idx|index|pos))?"
    r"|pos|position|step|(source|src)_rank",
    "rank": "rank",
    "counter": r"|unnamed:_0|index|idx|id|row|no\.?|n|i|t",
}

Row = tuple[int, list[str]]
"""A line number and its cells."""


@dataclass(frozen=True)
class _Columns:
    ids: list[int]
    weights: list[int]
    layer: list[int]
    token: list[int]


def read_table(text: str) -> Contents:
    rows = _rows(text)
    sample = list(islice(rows, _SAMPLE_ROWS))
    header, start = _find_header(sample)
    data = [row for row in sample[start:] if _is_data(row[1], header)]
    columns, notes = _named_columns(header) if header else _bare_columns(data)
    layers: dict[int | None, Layer] = {}
    tokens: dict[int | None, list[tuple[str, ...]]] = {}
    last = max(columns.ids + columns.weights + columns.layer + columns.token)
    width = max(len(header or data[0][1]), last + 1)
    for line, cells in chain(data, (row for row in rows if _is_data(row[1], header))):
        if len(cells) <= last or any(cells[width:]):
            raise BadInput(f"line {line}: it has {len(cells)} cells where other rows have {width}")
        number = layer_number(cells[columns.layer[0]], f"line {line}") if columns.layer else None
        if number not in layers:
            layers[number], tokens[number] = Layer([], [] if columns.weights else None), []
        layers[number].lines.append(line)
        layers[number].ids.append(_numbers(cells, columns.ids, EMPTY, line))
        if columns.weights:
            layers[number].weights.append(_numbers(cells, columns.weights, nan, line))
        if len(columns.ids) == 1 and columns.token:
            tokens[number].append(tuple(cells[i] for i in columns.token))
    return Contents({n: _gathered(layer, tokens[n]) for n, layer in layers.items()}, {}, notes)


def _rows(text: str) -> Iterator[Row]:
    delimiter = _delimiter(text)
    if delimiter == " ":
        text = re.sub(r"(?m)^ +| +$", "", re.sub(r"[^\S\n]+", " ", text))
        text = re.sub(r"(?m)^# ", "#", text)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise BadInput(f"line {reader.line_num}: not a table: {error}") from None


def _delimiter(text: str) -> str:
    """The first candidate that most rows have. Commas come late, since they may be decimal."""
    lines = [line.strip(" ") for line in islice(io.StringIO(text), _SAMPLE_ROWS)]
    lines = [re.sub(r'"[^"]*"', "0", line[:4096]) for line in lines if re.search(r"\d", line)]
    return next((each for each in "\t;|," if 2 * sum(each in x for x in lines) > len(lines)), " ")


def _role(cell: str) -> str | None:
    name = folded(re.sub(r"[#\[\]()]", " ", cell[:100]))
    return next((role for role, names in _ROLES.items() if re.fullmatch(names, name)), None)


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[\[(]?[-+]?\d[-+\d.,eE\s\])]*", cell))


def _is_comment(cells: list[str]) -> bool:
    """A spreadsheet's errors, such as #N/A and #REF!, are not."""
    return cells[0].startswith("#") and not re.fullmatch(r"#N/A|#[A-Z/0]+[!?]", cells[0])


def _is_data(cells: list[str], header: list[str]) -> bool:
    """Not a comment, nor the header again, as in files that were joined."""
    return cells != header and not _is_comment(cells)


def _find_header(sample: list[Row]) -> tuple[list[str], int]:
    """The header, empty if there is none, and where the data starts. Titles are passed over."""
    header: list[str] = []
    for index, (line, cells) in enumerate(sample):
        filled = [cell for cell in cells if cell]
        numbers = [cell for cell in filled if _is_number(cell)]
        # pandas names columns 0, 1, ... after an unnamed index.
        by_pandas = not cells[0]
        counting = len(numbers) > 1 and numbers == [str(i) for i in range(len(numbers))]
        named = any(_role(cell) in ("token", "layer") for cell in filled)
        if not header and counting and (by_pandas or named):
            header = cells
        elif numbers and not _is_comment(cells) and (_names_ids(header) or numbers == filled):
            return header, index
        elif len(numbers) * 2 >= len(filled) == len(sample[-1][1]) and not _is_comment(cells):
            raise BadInput(f"line {line}: {reprlib.repr(cells)} is neither a header nor numbers")
        elif not numbers and _could_head(cells, sample[-1][1]):
            # A row of units or remarks may lie under the names.
            header = header if _names_ids(header) and not _names_ids(cells) else cells
    raise BadInput("no rows of expert ids were found; name their columns expert_0, expert_1, ...")


def _could_head(cells: list[str], row: list[str]) -> bool:
    """Whether `cells` has a name for each value of `row`, but perhaps an index, as no title has."""
    if not all(i < len(cells) and cells[i] for i, value in enumerate(row) if value and i):
        return False
    if _is_comment(cells) or len(row) == 1:
        return len(cells) == len(row) and _names_ids(cells)
    return True


def _names_ids(cells: list[str]) -> bool:
    return any(_role(cell) == "ids" for cell in cells)


def _named_columns(header: list[str]) -> tuple[_Columns, tuple[str, ...]]:
    roles = [_role(cell) for cell in header]
    # By name, so that expert_2 meets weight_2 in whatever order the columns stand.
    order = sorted(range(len(header)), key=lambda i: natural_key(header[i].lower()))
    places = {role: [i for i in order if roles[i] == role] for role in [*_ROLES, None]}
    ids = places["ids"] or sorted(places[None])
    if not ids:
        raise BadInput("no column holds expert ids; name them expert_0, expert_1, ...")
    if len(ids) == 1 and places["rank"] and not header[ids[0]].lower().endswith("s"):
        raise BadInput(
            "the column `rank` could be the sender or the place in the top k; "
            "rename it source_rank or slot"
        )
    guess = f"expert ids are in the columns {', '.join(header[i] for i in ids)}"
    notes = () if places["ids"] else (guess,)
    token = places["token"] or [i for i in places["counter"] if header[i]][-1:]
    return _Columns(ids, places["weights"], places["layer"], token), notes


def _bare_columns(data: list[Row]) -> tuple[_Columns, tuple[str, ...]]:
    """With no header, every column that is used holds expert ids."""
    first = data[0][1]
    ids = [i for i in range(len(first)) if any(cells[i : i + 1] != [""] for _, cells in data)]
    for column in ids if len(data) >= _SHORTEST_COUNTER and len(ids) > 1 else ():
        values = [cells[column] if column < len(cells) else "" for _, cells in data]
        if all(a.isdecimal() and len(a) < 10 and b == str(int(a) + 1) for a, b in pairwise(values)):
            raise BadInput(
                f"column {column + 1} counts up, like token numbers; "
                "add a header row such as token,expert_0,expert_1 to say which columns are experts"
            )
    counting = len(first) > 1 and first == [str(i) for i in range(len(first))]
    note = f"line {data[0][0]} is a token, not a header (if it is one, remove it)"
    return _Columns(ids, [], [], []), (note,) if counting else ()


def _numbers(cells: list[str], columns: list[int], blank: float, line: int) -> list[float]:
    """The numbers in these columns. A single column may hold lists, such as `[3, 5]`."""
    if len(columns) == 1 and not re.fullmatch(r"0,\d+", cell := cells[columns[0]]):
        words = re.findall(r"[^\s,;|\[\]()]+", cell) or [""]
    else:
        words = [cells[i] for i in columns]
    try:
        return [float(word.replace(",", ".").strip("[]") or blank) for word in words]
    except ValueError:
        raise BadInput(f"line {line}: {reprlib.repr(words)} are not all numbers") from None


def _gathered(layer: Layer, tokens: list[tuple[str, ...]]) -> Layer:
    """Rows of one expert each, gathered into a row for each token."""
    if not tokens or any(len(row) != 1 for row in chain(layer.ids, layer.weights or ())):
        return layer
    rows_of: dict[tuple[str, ...], list[int]] = {}
    for row, token in enumerate(tokens):
        rows_of.setdefault(token, []).append(row)
    longest = max(rows_of.values(), key=len)
    if (k := len(longest)) > MAX_TOP_K:
        raise BadInput(f"{layer.place(longest[0])}: this token has {k} rows; number tokens apart")

    def table(values: list[list[float]]) -> list[list[float]]:
        return [
            [values[i][0] for i in rows] + [EMPTY] * (k - len(rows)) for rows in rows_of.values()
        ]

    lines = [layer.lines[rows[0]] for rows in rows_of.values()]
    return Layer(table(layer.ids), layer.weights and table(layer.weights), lines)

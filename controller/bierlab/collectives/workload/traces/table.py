"""A table as one record of columns."""

import csv
import io
import re
import reprlib
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, zip_longest
from math import nan
from typing import Any

import numpy as np

from bierlab.collectives.workload import EMPTY
from bierlab.collectives.workload.traces.names import Legend, folded, unclear
from bierlab.collectives.workload.traces.records import Record, no_routing
from bierlab.errors import BadInput

_SAMPLE_ROWS = 200
_SHORTEST_PATTERN = 8
"""A column that counts or stands still over this many rows is unlikely to be routing."""
_NUMBERS = re.compile(r"[\[(]*[-+]?\.?\d[-+\d.,eE\s\[\]()]*")
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")
"""A spreadsheet's errors, such as #N/A and #REF!, are none."""

Row = tuple[int, list[str]]
"""A line number and its cells."""


def read_table(text: str, legend: Legend) -> Record:
    # Commas come late among equals, since they may be decimal.
    rows = list(_rows(text, max("\t;|, ", key=lambda each: _splits(text, each))))
    header, start = _find_header(rows[:_SAMPLE_ROWS], legend)
    data = [row for row in rows[start:] if row[1] != header and not _COMMENT.match(row[1][0])]
    kept = {line for line, _ in data}
    if others := [str(line) for line, cells in rows if line not in kept and cells != header]:
        legend.notes.append(
            f"lines that are not read: {', '.join(others[:9])}{', ...' * bool(others[9:])}"
        )
    lines = [line for line, _ in data]
    columns = _columns(header, data, legend)
    if "expert" not in map(legend.role, columns):
        raise no_routing(columns, legend)
    fields: dict[str, Any] = dict(columns)
    for name, cells in columns.items():
        if blank := {"expert": EMPTY, "weight": nan}.get(legend.role(name) or ""):
            fields[name] = [_numbers(cell, blank) for cell in cells]
    if not header:
        _check_bare(fields, lines[0], legend)
    return Record(fields, lines)


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    lines: Iterator[str] = io.StringIO(text)
    if delimiter == " ":
        lines = (" ".join(line.split()).replace("# ", "#", 1) for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise BadInput(f"line {reader.line_num}: not a table: {error}") from None


def _splits(text: str, delimiter: str) -> bool:
    """Whether `delimiter` splits most of the rows that hold numbers."""
    rows = islice(_rows(text[: 1 << 16], delimiter), _SAMPLE_ROWS)
    split = Counter(len(cells) > 1 for _, cells in rows if re.search(r"\d", "".join(cells)))
    return split[True] > split[False]


def _find_header(sample: list[Row], legend: Legend) -> tuple[list[str], int]:
    """The header, empty if there is none, and where the data starts. Titles are passed over."""
    header: list[str] = []
    last = next((cells for _, cells in sample[::-1] if not _COMMENT.match(cells[0])), [])
    for index, (line, cells) in enumerate(sample):
        filled, comment = [cell for cell in cells if cell], _COMMENT.match(cells[0])
        numbers = [cell for cell in filled if _NUMBERS.fullmatch(cell)]
        named = "expert" in map(legend.role, header)
        # pandas names columns 0, 1, ... after an unnamed index.
        counting = len(numbers) > 1 and numbers == [str(i) for i in range(len(numbers))]
        if not header and counting and legend.role(cells[0]) in ("counter", "token", "layer"):
            header = cells
        elif numbers and not comment and (named or numbers == filled):
            return header, index
        elif len(numbers) * 2 >= len(filled) == len(last) and not comment:
            if header:
                return header, index
            raise BadInput(f"line {line}: {reprlib.repr(cells)} is neither a header nor numbers")
        elif not numbers and all(n for n, v in zip_longest(cells[1:], last[1:]) if v):
            # A row of units may lie under the names, and a comment heads a table only if it fits.
            fits = len(cells) == len(last) or not comment
            names_ids = fits and "expert" in map(legend.role, cells)
            if names_ids or not (named or comment or len(last) == 1):
                header = cells
    raise no_routing([] if "expert" in map(legend.role, header) else header, legend)


def _columns(header: list[str], data: list[Row], legend: Legend) -> dict[str, list[str]]:
    width = max(i + 1 for i, cell in enumerate(header or data[0][1]) if cell or not header)
    for line, cells in data:
        if len(cells) < width or any(cells[max(width, len(header)) :]):
            raise BadInput(f"line {line}: it has {len(cells)} cells where other rows have {width}")
    columns: dict[str, list[str]] = {}
    for i, column in enumerate(zip_longest(*(cells for _, cells in data), fillvalue="")):
        name = header[i] if i < len(header) else f"column_{i + 1}"
        name = f"expert_{name}" if name.isdecimal() else name or f"unnamed_{i}"
        if name in columns and any(column):
            raise BadInput(f"two columns are named {name!r}; rename one")
        if any(column) or any(header[i : i + 1]):
            columns.setdefault(name, list(column))
    return columns


@lru_cache(maxsize=4096)
def _numbers(cell: str, blank: float) -> Any:
    """A cell's number, or its list such as `[3, 5]`. What is neither is refused with its line."""
    try:
        return float(cell.replace(",", ".") if _is_decimal(cell, blank) else cell or blank)
    except ValueError:
        words = re.findall(r"[^\s,;|\[\]()]+", cell)
        return words if cell.count("[") == 1 or (words[1:] and "[" not in cell) else cell


def _is_decimal(cell: str, blank: float) -> bool:
    """`3,5` is two ids, but one weight."""
    return "," in cell and (
        blank != EMPTY or (cell.endswith((",0", ",00")) and cell.count(",") == 1)
    )


def _check_bare(fields: dict[str, Any], first_line: int, legend: Legend) -> None:
    """With no header every column holds ids, unless one looks like a counter, layer or sender."""
    names = [name for name in fields if legend.role(name) == "expert"]
    if len(names) < 2 or not all(type(v) is float for name in names for v in fields[name]):
        return
    table = np.array([fields[name] for name in names]).T
    if (table[0] == np.arange(len(names))).all():
        legend.notes.append(f"line {first_line} is a token, not a header (if it is one, remove it)")
    table = table[np.append(True, (table[1:] != table[:-1]).any(axis=1))]
    if len(table) < _SHORTEST_PATTERN:
        return
    counts = ((table[1:] == table[:-1] + 1) | (table[1:] == table.min(axis=0))).all(axis=0)
    stands = ((table[1:] == table[:-1]).mean(axis=0) > 0.8) | (table[1:] >= table[:-1]).all(axis=0)
    odd = (counts | stands) & (table.min(axis=0) > EMPTY) & ~(counts & ~stands).all()
    for name in np.array(names)[odd].tolist():
        if folded(name) not in legend.told:
            raise unclear(
                name, "counts up or stands still, unlike expert ids", "expert, token, layer, sender"
            )

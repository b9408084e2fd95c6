"""Reads a table of flows, with the columns src, dst, bytes and perhaps start."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bierlab.arrays import expand
from bierlab.collectives.operations.flows import MAX_FLOW_BYTES, MAX_FLOWS, Flows, FlowTable
from bierlab.errors import BadInput, unknown
from bierlab.files import read_text
from bierlab.units import format_size, parse_size, parse_time

MAX_FILE_BYTES = 16 << 20
MAX_START_S = 30
"""Well within the time for which a run may stand still."""
_HEADER_WITHIN = 50
_SPELLINGS = {
    "src": r"src|source|sender|from",
    "dst": r"dsts?|dest|destinations?|receivers?|to",
    "bytes": r"bytes|size( bytes)?",
    "start": r"start( ?time)?( (?P<unit>[nuμm]?s))?",
}
_NEEDED = "src", "dst", "bytes"
_GROUPED = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3}){2,}|[1-9]\d{0,2}(,\d{3})+\.\d+")
_DECIMAL_COMMA = re.compile(r"(?![1-9]\d{0,2},\d{3}$)\d+,\d+")
_LINES_NAMED = 9

Row = tuple[int, list[str]]
"""A line number and its cells."""


class _Flow(NamedTuple):
    sender: int
    receivers: list[int]
    length: int
    start_s: float


def read_flows(path: Path, hosts: Sequence[str]) -> Flows:
    """The flows' `notes` name what the file holds besides them."""
    text = read_text(path, MAX_FILE_BYTES)
    try:
        found, notes = _read(text, hosts)
        table = _table(found)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    flows = Flows(path.name, hosts, table)
    flows.notes = tuple(f"{path.name}: {note}" for note in notes)
    return flows


def _read(text: str, hosts: Sequence[str]) -> tuple[list[_Flow], list[str]]:
    delimiter, (first, header) = _find_header(text)
    columns, flows, unread = _Columns(header, hosts), [], []
    for line, cells in _rows(text, delimiter):
        if cells == header:
            continue
        if cells[0].startswith("#") or (line < first and not columns.names_a_sender(cells)):
            unread.append(str(line))
            continue
        try:
            flows.append(columns.flow(cells))
        except BadInput as error:
            raise BadInput(f"line {line}: {error}") from None
    unread[_LINES_NAMED:] = ["..."] * (len(unread) > _LINES_NAMED)
    left_out = {"lines": unread, "columns": columns.unread}
    return flows, [f"{k} that are not read: {', '.join(v)}" for k, v in left_out.items() if v]


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise BadInput(f"line {reader.line_num}: not a table: {error}") from None


def _find_header(text: str) -> tuple[str, Row]:
    for delimiter in ",;\t| ":
        for row in islice(_rows(text, delimiter), _HEADER_WITHIN):
            if set(_NEEDED) <= {_meaning(cell)[0] for cell in row[1]}:
                return delimiter, row
    raise BadInput("no line names the columns; begin with src,dst,bytes or src,dst,bytes,start")


def _meaning(title: str) -> tuple[str, str]:
    """The column that a title stands for, or nothing, and the unit that it gives."""
    words = " ".join(re.findall(r"[^\W_]+", title.casefold()))
    for name, spelling in _SPELLINGS.items():
        if match := re.fullmatch(spelling, words):
            return name, match.groupdict().get("unit") or ""
    return "", ""


class _Columns:
    def __init__(self, header: list[str], hosts: Sequence[str]) -> None:
        self._header, self._hosts, self._unit = header, hosts, ""
        self._ranks = {name.casefold(): rank for rank, name in enumerate(hosts)}
        self._ranks |= {name: rank for rank, name in enumerate(hosts)}
        self._places: dict[str, int] = {}
        self.unread: list[str] = []
        for place, title in enumerate(header):
            name, unit = _meaning(title)
            if name in self._places:
                raise BadInput(f"two columns give {name}; keep one")
            if name:
                self._places[name], self._unit = place, unit or self._unit
            elif title or place < max(i for i, each in enumerate(header) if each):
                self.unread.append(title or f"number {place + 1}")
        for title in map(str.casefold, self.unread if "start" not in self._places else ()):
            if re.search("start|time|begin", title) or get_close_matches(title, ["start"], 1, 0.75):
                raise BadInput(f"if the column {title!r} says when flows begin, name it start")

    def names_a_sender(self, cells: list[str]) -> bool:
        return self._cell(cells, "src").casefold() in self._ranks and any(cells[1:])

    def flow(self, cells: list[str]) -> _Flow:
        if any(cells[max(i for i, title in enumerate(self._header) if title) + 1 :]):
            raise BadInput("it has more cells than the header; put spaces between a dst's hosts")
        src, dst, length, start = (self._cell(cells, name) for name in _SPELLINGS)
        names = dst.replace(",", " ").split()
        for name, value in zip(_NEEDED, (src, names, length), strict=True):
            if not value:
                raise BadInput(f"it has no {name}")
        sender, receivers = self._rank(src), [self._rank(name) for name in names]
        if sender in receivers:
            raise BadInput(f"{src} sends to itself")
        if len(set(receivers)) < len(receivers):
            raise BadInput("its dst names a host twice")
        return _Flow(sender, receivers, _length(_plain(length)), self._start_s(_plain(start)))

    def _cell(self, cells: list[str], name: str) -> str:
        place = self._places.get(name, len(cells))
        return cells[place] if place < len(cells) else ""

    def _rank(self, name: str) -> int:
        if (rank := self._ranks.get(name, self._ranks.get(name.casefold()))) is None:
            raise unknown("host", name, self._hosts)
        return rank

    def _start_s(self, text: str) -> float:
        start_s = parse_time(text + self._unit * text[-1].isdigit()) if text else 0.0
        if start_s > MAX_START_S:
            raise BadInput(f"the start {text!r} is later than the limit of {MAX_START_S} s")
        return start_s


def _plain(cell: str) -> str:
    """Without a spreadsheet's commas. One that could be either kind, as in 1,024, stays."""
    number = re.split(r"[^\d.,]", cell)[0]
    if _THOUSANDS.fullmatch(number):
        return cell.replace(",", "")
    return cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(number) else cell


def _length(text: str) -> int:
    if _GROUPED.fullmatch(text):
        raise BadInput(f"the point in {text!r} is ambiguous; write the bytes without it")
    if not 1 <= (length := parse_size(text)) <= MAX_FLOW_BYTES:
        raise BadInput(f"a flow has from 1 byte to {format_size(MAX_FLOW_BYTES)}, not {text!r}")
    return length


def _table(flows: list[_Flow]) -> FlowTable:
    if not flows:
        raise BadInput("it has no flow; add a line such as h1,h2,2M")
    sender, receivers, length, start_s = zip(*flows, strict=True)
    flow = expand(np.array([len(each) for each in receivers]))[0]
    if len(flow) > MAX_FLOWS:
        raise BadInput(f"{len(flow):,} receivers of flows pass the limit of {MAX_FLOWS:,}")
    receiver = np.array([rank for each in receivers for rank in each])
    return FlowTable(np.array(sender), np.array(length), np.array(start_s), flow, receiver)

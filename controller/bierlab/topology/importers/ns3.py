"""The text files of HPCC's ns-3 simulator, and of SimAI, which grew from it.

Both have a line of counts, the switches' ids, and a line for each link. Any other id is a host.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from bierlab.errors import BadInput
from bierlab.topology.builder import MAX_HOSTS, MAX_LINKS, MAX_SWITCHES, check_room
from bierlab.topology.importers import Translation
from bierlab.topology.importers.own_switches import give_own_switches
from bierlab.units import parse_fraction, parse_rate, parse_time

_Rows = Iterator[tuple[int, list[str]]]
_NUMBER = re.compile("[0-9]{1,10}")


class _Counts(NamedTuple):
    nodes: int
    nvswitches: int
    switches: int
    links: int


def is_ns3(text: str) -> bool:
    return any(_counts(fields) for _, fields in islice(_rows(text), 1))


def translate(text: str) -> Translation:
    rows = _rows(text)
    counts = _counts(next(rows)[1])
    assert counts
    check_room(counts.nodes - counts.nvswitches - counts.switches, MAX_HOSTS, "hosts")
    check_room(counts.nvswitches + counts.switches, MAX_SWITCHES, "switches")
    check_room(counts.links, MAX_LINKS, "links")
    switches = _switches(rows, counts)
    ranks = [node for node in range(counts.nodes) if node not in switches]
    hosts = {node: f"h{rank + 1}" for rank, node in enumerate(ranks)}
    links = _links(rows, counts, hosts | switches)
    own = give_own_switches({host: f"n{host[1:]}" for host in hosts.values()}, links)
    data = {"hosts": list(hosts.values()), "switches": [*own, *switches.values()], "links": links}
    return Translation(data, _left_over(rows, counts))


def _rows(text: str) -> _Rows:
    for number, line in enumerate(text.splitlines(), 1):
        if fields := re.findall(r"[^\s,;]+", line.partition("#")[0]):
            yield number, fields


def _counts(fields: list[str]) -> _Counts | None:
    """HPCC: nodes, switches, links. SimAI: nodes, GPUs a server, NVSwitches, the two, GPU type."""
    if not all(map(_NUMBER.fullmatch, fields[:5])):
        return None
    if len(fields) == 3:
        return _Counts(int(fields[0]), 0, int(fields[1]), int(fields[2]))
    return _Counts(int(fields[0]), *map(int, fields[2:5])) if len(fields) == 6 else None


@contextmanager
def _on_line(number: int) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"line {number}: {error}") from None


def _switches(rows: _Rows, counts: _Counts) -> dict[int, str]:
    """Names by id. NVSwitches are listed first, and are named as the generators name theirs."""
    wanted = counts.nvswitches + counts.switches
    problem = f"the first line counts {wanted} switches, so that many ids must follow it"
    names: dict[int, str] = {}
    while len(names) < wanted:
        if not (row := next(rows, None)):
            raise BadInput(problem)
        with _on_line(row[0]):
            if len(names) + len(row[1]) > wanted or not all(map(_NUMBER.fullmatch, row[1])):
                raise BadInput(problem)
            for node in (_id(field, counts) for field in row[1]):
                if node in names:
                    raise BadInput(f"the switch {node} is listed twice")
                names[node] = f"{'v' if len(names) < counts.nvswitches else 's'}{node}"
    return names


def _id(field: str, counts: _Counts) -> int:
    if not _NUMBER.fullmatch(field) or int(field) >= counts.nodes:
        raise BadInput(f"there is no node {field!r}; the first line counts {counts.nodes}, from 0")
    return int(field)


def _links(rows: _Rows, counts: _Counts, names: dict[int, str]) -> list[dict[str, Any]]:
    links = []
    for number, fields in islice(rows, counts.links):
        with _on_line(number):
            links.append(_link(fields, counts, names))
    if len(links) < counts.links:
        raise BadInput(f"the first line counts {counts.links} links, but {len(links)} follow")
    return links


def _link(fields: list[str], counts: _Counts, names: dict[int, str]) -> dict[str, Any]:
    if len(fields) != 5:
        raise BadInput(
            "a link is two nodes, a rate, a delay and an error rate, as in "
            f"`0 2 100Gbps 0.001ms 0`; this line has {len(fields)} fields"
        )
    a, b, rate, delay, loss = fields
    ends = [names[_id(end, counts)] for end in (a, b)]
    if ends[0] == ends[1]:
        raise BadInput(f"it joins node {a} to itself")
    parse_rate(rate)
    parse_time(delay)
    # There, an error rate of 0 leaves the link to the run's own setting, as --loss does here.
    lossy = {"loss": loss} if parse_fraction(loss) else {}
    return {"ends": ends, "rate": rate, "delay": delay, **lossy}


def _left_over(rows: _Rows, counts: _Counts) -> list[str]:
    """HPCC's own sample goes on after the links that it counts, and its simulator stops there."""
    return [
        f"not used, as in ns-3: line {number} and on, after the {counts.links} links that the "
        "first line counts"
        for number, _ in islice(rows, 1)
    ]

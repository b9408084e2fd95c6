"""Entries for p4src/bift.p4, which explains planes and blocks."""

from __future__ import annotations

import json
import re
from collections.abc import Hashable, Iterable, Mapping
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from bierlab.control.device import Tables, identity
from bierlab.program import P4Program, shipped_p4info
from bierlab.switch.entries import Entry, MulticastGroup, Replica, TableEntry

if TYPE_CHECKING:  # It brings NumPy, which a lab's supervisor would hand to every switch.
    from bierlab.routing.routes import Masks, Variants

BITS = 256
ALL = (1 << BITS) - 1
PLANES = len(re.findall(r'name: "plane\d+"', shipped_p4info()))
MAX_PORT = 1 << PLANES
MAX_BLOCKS = len(re.findall(r'name: "block\d+"', shipped_p4info()))
_SIZE = re.compile(r'(?s)(alias: "bift".*?size: )(\d+)')
MAX_BIFTS = int(_SIZE.findall(shipped_p4info())[0][1])


class Blocks(NamedTuple):
    """A switch's ports, dealt into blocks of `size`."""

    ports: tuple[int, ...]
    size: int

    @classmethod
    def of(cls, ports: Iterable[int], at_most: int = MAX_BLOCKS) -> Blocks:
        ordered = tuple(sorted(set(ports)))
        return cls(ordered, max(1, -(-len(ordered) // at_most)))


@lru_cache(maxsize=32)
def multicast_groups(blocks: Blocks) -> tuple[MulticastGroup, ...]:
    """A group for each set of blocks. Bit b of its id stands for block b."""
    members: list[tuple[Replica, ...]] = [()]
    for start in range(0, len(blocks.ports), blocks.size):
        block = tuple(map(Replica, blocks.ports[start : start + blocks.size]))
        members += [others + block for others in members]
    return tuple(MulticastGroup(i, replicas) for i, replicas in enumerate(members) if i)


def covering_groups(old: Iterable[Entry], new: Iterable[Entry]) -> list[MulticastGroup]:
    """Groups that serve the BIFTs of `old` and of `new` alike, while the blocks are dealt anew."""
    both = [
        {e.id: e.replicas for e in each if isinstance(e, MulticastGroup)} for each in (old, new)
    ]
    masks = [(1 << max(groups, default=0).bit_length()) - 1 for groups in both]
    covering = []
    for i in sorted(both[0].keys() | both[1].keys()):
        parts = (groups.get(i & mask, ()) for groups, mask in zip(both, masks, strict=True))
        covering.append(MulticastGroup(i, tuple(sorted(set(chain(*parts))))))
    return covering


def spread_entry(sub_domain: int, variants: int) -> TableEntry:
    return TableEntry("sub_domains", (sub_domain,), "spread", (variants, -(-(1 << 32) // variants)))


def bift_entries(sub_domain: int, variants: Variants, sets: int, blocks: Blocks) -> Tables:
    """An entry for each SI and variant."""
    by_table = [_params(masks, sets, blocks) for masks in variants.tables]
    entries: Tables = {}
    for si, params in enumerate(zip(*by_table, strict=True)):
        entries |= _of_set(sub_domain, si, params, variants.which)
    return entries


@lru_cache(maxsize=1024)
def _params(masks: Masks, sets: int, blocks: Blocks) -> list[tuple[int, ...]]:
    """By SI. Like the next it is cached, since switches in like places hold equal entries."""
    routed = sum(mask for _, mask in masks)
    whole = (routed, routed, 0, *_sideways(masks, blocks))
    return [tuple([mask >> at & ALL for mask in whole]) for at in range(0, sets * BITS, BITS)]


@lru_cache(maxsize=64)
def _of_set(
    sub_domain: int, si: int, params: tuple[tuple[int, ...], ...], which: tuple[int, ...]
) -> Tables:
    return {
        name: TableEntry("bift", key, "replicate", params[table])
        for (name, key), table in zip(_keys(sub_domain, si, len(which)), which, strict=True)
    }


@lru_cache(maxsize=64)
def _keys(sub_domain: int, si: int, variants: int) -> list[tuple[Hashable, tuple[int, ...]]]:
    keys = ((sub_domain, si, variant) for variant in range(variants))
    return [(identity(TableEntry("bift", key, "")), key) for key in keys]


def te_entry(
    sub_domain: int, si: int, adjacencies: Mapping[int, int], blocks: Blocks, do_not_clear: int = 0
) -> TableEntry:
    """A BIER-TE table, from the bits of each port."""
    own = sum(adjacencies.values())
    params = (own, do_not_clear, ALL & ~own, *_sideways(adjacencies.items(), blocks))
    return TableEntry("bift", (sub_domain, si, 0), "replicate", params)


def masks_by_port(entry: TableEntry) -> dict[int, int]:
    """The F-BM of each port that an entry uses."""
    by_code = {0: entry.params[0]}
    for k, plane in enumerate(entry.params[3 : 3 + PLANES]):
        by_code = {
            code | bit: half
            for code, mask in by_code.items()
            for bit, half in ((0, mask & ~plane), (1 << k, mask & plane))
            if half
        }
    return {code + 1: mask for code, mask in sorted(by_code.items())}


def blend(old: TableEntry | None, new: TableEntry, bits: int) -> TableEntry:
    """The entry that routes `bits` as `new` does, and the other bits as `old` does."""
    before = old.params if old else (0,) * len(new.params)
    pairs = zip(before, new.params, strict=True)
    return new._replace(params=tuple(was & ~bits | now & bits for was, now in pairs))


def _sideways(masks: Iterable[tuple[int, int]], blocks: Blocks) -> list[int]:
    """The planes and then the blocks."""
    sideways, places = [0] * (PLANES + MAX_BLOCKS), _places(blocks)
    for port, mask in masks:
        for place in places[port]:
            sideways[place] |= mask
    return sideways


@lru_cache(maxsize=32)
def _places(blocks: Blocks) -> dict[int, list[int]]:
    """The planes and the block that each port is in."""
    return {
        port: [*(k for k in range(PLANES) if port - 1 >> k & 1), PLANES + i // blocks.size]
        for i, port in enumerate(blocks.ports)
    }


def with_bifts(program: P4Program, count: int) -> P4Program:
    """What p4c would give if the table `bift` had this size."""
    compiled = json.loads(program.bmv2_json)
    for table in (table for pipeline in compiled["pipelines"] for table in pipeline["tables"]):
        if table["name"] == "bift":
            table["max_size"] = count
    return P4Program(json.dumps(compiled), _SIZE.sub(rf"\g<1>{count}", program.p4info_text))

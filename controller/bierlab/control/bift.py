"""Entries for p4src/bift.p4, which explains planes and blocks."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from bierlab.program import shipped_p4info
from bierlab.switch.entries import Entry, MulticastGroup, Replica, TableEntry

BITS = 256
ALL = (1 << BITS) - 1
PLANES = len(re.findall(r'name: "plane\d+"', shipped_p4info()))
MAX_PORT = 1 << PLANES
MAX_BLOCKS = len(re.findall(r'name: "block\d+"', shipped_p4info()))


class Blocks(NamedTuple):
    """A switch's ports, dealt into blocks of `size`."""

    ports: tuple[int, ...]
    size: int

    @classmethod
    def of(cls, ports: Iterable[int], at_most: int = MAX_BLOCKS) -> "Blocks":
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


def bift_entries(
    sub_domain: int, tables: Sequence[Mapping[int, int]], sets: int, blocks: Blocks
) -> list[TableEntry]:
    """An entry for each variant and SI, from each variant's hosts by port."""
    entries = []
    for variant, table in enumerate(tables):
        routed, sideways = sum(table.values()), _sideways(table, blocks)
        masks = (routed, routed, 0, *sideways)
        for si in range(sets):
            params = tuple(mask >> si * BITS & ALL for mask in masks)
            entries.append(TableEntry("bift", (sub_domain, si, variant), "replicate", params))
    return entries


def te_entry(
    sub_domain: int, si: int, adjacencies: Mapping[int, int], blocks: Blocks, do_not_clear: int = 0
) -> TableEntry:
    """A BIER-TE table, from the bits of each port."""
    own = sum(adjacencies.values())
    params = (own, do_not_clear, ALL & ~own, *_sideways(adjacencies, blocks))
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


def _sideways(masks: Mapping[int, int], blocks: Blocks) -> list[int]:
    planes, in_block = [0] * PLANES, [0] * MAX_BLOCKS
    for port, mask in masks.items():
        in_block[blocks.ports.index(port) // blocks.size] |= mask
        for k in range((port - 1).bit_length()):
            if port - 1 >> k & 1:
                planes[k] |= mask
    return planes + in_block

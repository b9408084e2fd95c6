"""A list of BFR-ids in place of the bitstring, for a few receivers in many SIs.

This is our extension of RFC 8296. The header is the one for 256 bits, and the bits are 16 lanes
that each hold a BFR-id or 0. Section 2.1.2 forbids its length code, so other routers discard it.
"""

from collections.abc import Iterable
from typing import Any

from bierlab.wire.bier import BIER, LIST_CODE

LENGTH_CODE = LIST_CODE
MAX_IDS = 16
_ID_BITS = 16


def id_lists(bfr_ids: Iterable[int]) -> list[int]:
    """The value of the bitstring field for each packet that `bfr_ids` need."""
    ids = sorted(set(bfr_ids))
    return [
        sum(bfr_id << lane * _ID_BITS for lane, bfr_id in enumerate(ids[first : first + MAX_IDS]))
        for first in range(0, len(ids), MAX_IDS)
    ]


def listed_ids(id_list: int) -> list[int]:
    """The BFR-ids in a list, from the lowest lane up."""
    lanes = (id_list >> lane * _ID_BITS & 0xFFFF for lane in range(MAX_IDS))
    return [bfr_id for bfr_id in lanes if bfr_id]


def list_header(id_list: int, sub_domain: int = 0, **fields: Any) -> BIER:
    """The BIER header for one of `id_lists`. `fields` sets its other fields."""
    fields = {"bift_id": LENGTH_CODE << 16 | sub_domain << 8, "bsl": LENGTH_CODE} | fields
    return BIER(bitstring=id_list, **fields)

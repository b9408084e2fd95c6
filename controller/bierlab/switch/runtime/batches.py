"""A batch of updates or of reads, with a status for each (P4Runtime, sections 12.3 and 13.3)."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import grpc
from google.rpc import status_pb2
from p4.v1 import p4runtime_pb2

from bierlab.switch.status import Code, Refused

_TEXT_BYTES, _TEXT_BYTES_AN_ITEM, _SUMMARY_LENGTH = 4096, 25, 200
"""A status then fits the 8,192 bytes, and 100 an item, that the specification has clients allow."""


def attempt_each(items: Iterable[Any], attempt: Callable[[Any], None]) -> list[Refused | None]:
    outcomes: list[Refused | None] = []
    for item in items:
        try:
            attempt(item)
            outcomes.append(None)
        except Refused as refusal:
            outcomes.append(refusal)
    return outcomes


def fail_if_any(outcomes: Sequence[Refused | None], context: Any) -> None:
    """Every item gets its code, and the first failures their reasons too."""
    refusals = list(filter(None, outcomes))
    if not refusals:
        return
    summary = f"{len(refusals)} failed, first: {refusals[0]}"[:_SUMMARY_LENGTH]
    status = status_pb2.Status(code=Code.UNKNOWN, message=summary)
    room = _TEXT_BYTES + _TEXT_BYTES_AN_ITEM * len(outcomes)
    for outcome in outcomes:
        error = p4runtime_pb2.Error()
        if outcome:
            room -= len(str(outcome).encode())
            error.canonical_code, error.message = outcome.code, str(outcome) if room >= 0 else ""
        status.details.add().Pack(error)
    context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
    context.abort(grpc.StatusCode.UNKNOWN, summary)

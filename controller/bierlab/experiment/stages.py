"""What a run needs of the switches beyond BIER: the stages that p4src/plain.p4 leaves out."""

from bierlab.collectives.registry import Unsuited
from bierlab.collectives.schedule import Schedule
from bierlab.errors import BadInput
from bierlab.experiment.cases import Case
from bierlab.transport.chunking import shares_address
from bierlab.wire.bier import DEFAULT_BSL

NOTE = "the P4 program merges no ACKs and marks no queues, though the pacing counts on both"
_LACKING = "which this P4 program lacks; use --p4 bier"


def check(case: Case) -> None:
    check_hosts(case.collective.ranks)
    check_schedule(case.algo, case.schedule)


def check_hosts(hosts: int) -> None:
    if hosts > DEFAULT_BSL:
        raise BadInput(f"a run on over {DEFAULT_BSL} ranks needs lists of ids, {_LACKING}")


def check_schedule(name: str, schedule: Schedule) -> None:
    if stage := _needed(schedule):
        raise Unsuited(f"{name} needs {stage}, {_LACKING}")


def _needed(schedule: Schedule) -> str | None:
    if schedule.pull.any():
        return "sums in the switches"
    if not shares_address(schedule).all():
        return "MultiWrite's address for each receiver"
    return None

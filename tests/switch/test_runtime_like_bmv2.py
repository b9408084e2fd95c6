"""Our server and BMv2's take the same generated requests, and then hold the same entities."""

import os
from collections import Counter
from contextlib import closing

import grpc
import pytest
from p4.v1 import p4runtime_pb2 as pb

from bierlab.switch import p4info
from support.bmv2_pipe import Bmv2Process
from support.externs import EXTERNS
from support.features import FEATURES
from support.requests import Requests
from support.servers import Server
from support.wired import switch_process

SEEDS = int(os.environ.get("BIERLAB_SEEDS", "2"))
UPDATES = 300
OUR_CODES = {
    # BMv2 has one code for all that its target refuses, and one for whatever it cannot find.
    "UNKNOWN": {"FAILED_PRECONDITION", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED"},
    "INVALID_ARGUMENT": {"NOT_FOUND"},
    # We look at what an update says before we look for its entry.
    "NOT_FOUND": {"PERMISSION_DENIED", "FAILED_PRECONDITION"},
    "ALREADY_EXISTS": {"FAILED_PRECONDITION"},
}
"""The codes that we may give, by the specification, to a well-formed request that BMv2 refuses."""


@pytest.fixture(scope="module")
def address():
    with switch_process("--no-p4", "--datapath", "user") as (address, _):
        yield address


def check_codes(theirs, ours, requests, request):
    both_refuse = "OK" not in (theirs, ours) and "UNAVAILABLE" not in (theirs, ours)
    excused = both_refuse and (requests.faults or ours in OUR_CODES.get(theirs, ()))
    assert theirs == ours or excused, str(request)


def undo_half_an_insert(bmv2, ours, update):
    """BMv2 keeps an empty group when it refuses the members."""
    group = update.entity.action_profile_group
    if update.type == pb.Update.INSERT and group.action_profile_id:
        key = {"action_profile_id": group.action_profile_id, "group_id": group.group_id}
        if not ours.read(pb.Entity(action_profile_group=key))[1]:
            bmv2.write(pb.Update(type=pb.Update.DELETE, entity=update.entity))


def compare(bmv2, ours, requests):
    codes = Counter()
    for number in range(1, UPDATES + 1):
        update = requests.update()
        theirs, code = bmv2.write(update), ours.write(update)
        check_codes(theirs, code, requests, update)
        codes[code] += 1
        if code != "OK":
            undo_half_an_insert(bmv2, ours, update)
        queries = [requests.query()] * (number % 3 == 0)
        for query in queries + (requests.everything() if number % 100 == 0 else []):
            (theirs, expected), (code, found) = bmv2.read(query), ours.read(query)
            check_codes(theirs, code, requests, query)
            assert found == expected, str(query)
    return codes


@pytest.mark.bmv2
@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("program", [EXTERNS, FEATURES], ids=["externs", "features"])
def test_generated_requests_are_answered_alike(address, program, seed):
    info = p4info.parse(program.p4info_text)
    with (
        closing(Bmv2Process()) as process,
        grpc.insecure_channel(address) as to_ours,
        closing(Server(to_ours, info, program.bmv2_json)) as ours,
    ):
        process.wait_for_socket()
        with grpc.insecure_channel(process.address) as to_bmv2:
            codes = compare(Server(to_bmv2, info, program.bmv2_json), ours, Requests(info, seed))
    assert codes["OK"] > UPDATES // 5
    assert len(codes) >= 5

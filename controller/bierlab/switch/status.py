"""Why a switch refuses a request, in P4Runtime's terms."""

from enum import IntEnum

from bierlab.errors import BadInput


class Code(IntEnum):
    """The gRPC status codes that P4Runtime uses."""

    OK = 0
    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    NOT_FOUND = 5
    ALREADY_EXISTS = 6
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    OUT_OF_RANGE = 11
    UNIMPLEMENTED = 12


class Refused(BadInput):
    """A program, entry or request that the switch does not take. It changed nothing."""

    def __init__(self, message: str, code: Code = Code.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = code


def damaged(cause: str) -> Refused:
    return Refused(
        f"the JSON is not what p4c-bm2-ss writes for v1model ({cause}); compile it again"
    )


def unsupported(construct: str) -> Refused:
    return Refused(
        f"the built-in switch cannot run {construct}; use BMv2 for this program",
        Code.UNIMPLEMENTED,
    )

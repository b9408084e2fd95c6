"""What an insert, a modify and a delete ask of the thing that they name."""

from bierlab.switch.entries import Change
from bierlab.switch.status import Code, Refused


def check_presence(change: Change, exists: bool, what: str) -> None:
    if change is Change.INSERT and exists:
        raise Refused(f"{what} already exists", Code.ALREADY_EXISTS)
    if change is not Change.INSERT and not exists:
        raise Refused(f"there is no {what}", Code.NOT_FOUND)

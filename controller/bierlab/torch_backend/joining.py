"""How ranks learn each other's hosts and agree on a channel, through PyTorch's store."""

import secrets
import socket
from collections import Counter
from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

from bierlab.errors import BadInput
from bierlab.torch_backend.member import CHANNELS, OPS_A_CHANNEL

_OPS = CHANNELS * OPS_A_CHANNEL


class Agreement(NamedTuple):
    hosts: list[str]
    """By rank in the group."""
    first_op: int
    claim: socket.socket
    """While it is open, no other group on this host gets its channel, even in another job."""


def agree(store: Any, rank: int, size: int, host: str) -> Agreement:
    share = _sharing(store, rank, size)
    hosts = share(host)
    if crowded := [name for name, ranks in Counter(hosts).items() if ranks > 1]:
        raise BadInput(f"several ranks of one group run on {crowded[0]}; start one a host")
    drawn = int(share(str(secrets.randbelow(_OPS)))[0])
    for step in range(0, _OPS, OPS_A_CHANNEL):
        first_op = (drawn + step) % _OPS
        claim = _claim(first_op // OPS_A_CHANNEL)
        if all(share("free" if claim else "")) and claim:
            return Agreement(hosts, first_op, claim)
        if claim:
            claim.close()
    raise BadInput(f"a host can be in {CHANNELS} process groups at once; destroy some")


def _sharing(store: Any, rank: int, size: int) -> Callable[[str], list[str]]:
    """An AllGather of text. A store can outlive a group, so each joining has keys of its own."""
    joining, rounds = store.add(f"joinings/{rank}", 1), count()

    def share(text: str) -> list[str]:
        prefix = f"{joining}/{next(rounds)}"
        store.set(f"{prefix}/{rank}", text)
        return [value.decode() for value in store.multi_get([f"{prefix}/{r}" for r in range(size)])]

    return share


def _claim(channel: int) -> socket.socket | None:
    """An abstract name belongs to the host's network namespace, and ends with its process."""
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0bierlab-channel/{channel}")
    except OSError:
        claim.close()
        return None
    return claim

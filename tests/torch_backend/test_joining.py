"""Joining a group, with a store in which the other ranks have already spoken."""

import pytest

from bierlab.errors import BadInput
from bierlab.torch_backend.joining import agree
from bierlab.torch_backend.member import OPS_A_CHANNEL


class Store:
    def __init__(self, *rounds):
        """`rounds` are what rank 0 says, in turn. We are rank 1."""
        self._rounds = iter(rounds)

    def add(self, key, amount):
        return 1

    def set(self, key, value):
        self._own = value

    def multi_get(self, keys):
        return [next(self._rounds).encode(), self._own.encode()]


def test_a_channel_that_any_host_has_in_use_is_passed_over():
    first = agree(Store("h1", "7", "", "free"), 1, 2, "h2")
    second = agree(Store("h1", str(first.first_op), "free", "free"), 1, 2, "h2")
    with first.claim, second.claim:
        assert first.hosts == ["h1", "h2"]
        assert (first.first_op, second.first_op) == (7 + OPS_A_CHANNEL, 7 + 2 * OPS_A_CHANNEL)


def test_two_ranks_on_one_host_are_refused():
    with pytest.raises(BadInput, match="several ranks of one group run on h1"):
        agree(Store("h1"), 1, 2, "h1")

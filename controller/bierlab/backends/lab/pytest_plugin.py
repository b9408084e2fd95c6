"""The `bier_lab` fixture, which pytest loads for every project: so it imports nothing up here."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from bierlab.backends.lab.testing import CheckedLab


@pytest.fixture(scope="module")
def bier_lab() -> Iterator[Callable[..., CheckedLab]]:
    """Starts labs that last until the end of the test module. Takes what `Lab.start` takes.

    A test is skipped, with the remedy, if this machine cannot run the back end.
    """
    from bierlab.backends.lab.needs import missing
    from bierlab.backends.lab.testing import CheckedLab

    def start(topology: Any, backend: str = "auto", **options: Any) -> CheckedLab:
        if reason := missing(backend):
            pytest.skip(reason)
        return labs.enter_context(CheckedLab.start(topology, backend, **options))

    with ExitStack() as labs:
        yield start

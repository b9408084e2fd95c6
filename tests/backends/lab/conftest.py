"""One two-spine lab for each back end, shared by the tests here and put back as it was."""

import pytest

from bierlab.backends.lab.needs import missing
from bierlab.backends.lab.testing import CheckedLab

BACKENDS = [pytest.param("bmv2", marks=pytest.mark.bmv2), "builtin"]


@pytest.fixture(scope="session")
def standing_labs():
    labs = {}
    yield labs
    for started in labs.values():
        started.stop()


def _lent(labs, backend):
    if reason := missing(backend):
        pytest.skip(reason)
    if backend not in labs:
        labs[backend] = CheckedLab.start("leaf-spine:leaves=3,hosts=2,spines=2", backend)
    lab = CheckedLab.attach(labs[backend].name)
    yield lab
    status = lab.status()
    for link in status.links:
        if link.loss:
            lab.set_loss(link.a, link.b, 0)
        if not link.up:
            lab.set_link(link.a, link.b, True)
    for address in status.groups:
        lab.remove_group(address)


@pytest.fixture(params=BACKENDS)
def lab(request, standing_labs):
    yield from _lent(standing_labs, request.param)


@pytest.fixture
def any_lab(standing_labs):
    """For what does not depend on the kind of switch."""
    yield from _lent(standing_labs, "builtin" if missing("bmv2") else "bmv2")

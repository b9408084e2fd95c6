"""Skips, visibly, the tests whose tools this machine lacks, and deals the rest to workers."""

import shutil

import pytest
from hypothesis import settings

settings.register_profile("quick", deadline=None, derandomize=True, max_examples=40, database=None)
settings.load_profile("quick")

TOOLS = {"bmv2": "simple_switch_grpc", "p4c": "p4c-bm2-ss", "mininet": "mnexec"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Labs run in real time, so one at a time. Other files stay whole, to share their fixtures."""
    for item in items:
        group = "labs" if item.get_closest_marker("mininet") else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


def pytest_runtest_setup(item):
    for marker, tool in TOOLS.items():
        if item.get_closest_marker(marker) and not shutil.which(tool):
            pytest.skip(f"{tool} is not on PATH")

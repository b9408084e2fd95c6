"""Skips, visibly, the tests whose tools this machine lacks."""

import shutil

import pytest
from hypothesis import settings

settings.register_profile("quick", deadline=None, derandomize=True, max_examples=40, database=None)
settings.load_profile("quick")

TOOLS = {"bmv2": "simple_switch_grpc", "p4c": "p4c-bm2-ss", "mininet": "mnexec"}


def pytest_runtest_setup(item):
    for marker, tool in TOOLS.items():
        if item.get_closest_marker(marker) and not shutil.which(tool):
            pytest.skip(f"{tool} is not on PATH")

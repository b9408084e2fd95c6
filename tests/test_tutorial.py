"""docs/tutorial.md, carried out as written."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def blocks(language):
    page = (ROOT / "docs" / "tutorial.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.M | re.S)


@pytest.fixture
def edited(tmp_path):
    shutil.copytree(ROOT / "p4src", tmp_path / "mine")
    for block in blocks("diff"):
        heading, *lines = block.splitlines(keepends=True)
        path = tmp_path / heading.removeprefix("--- ").strip()
        before = "".join(line[1:] for line in lines if line[0] == " ")
        source = path.read_text()
        assert source.count(before) == 1, f"{path.name} no longer has one {before!r}"
        path.write_text(source.replace(before, "".join(line[1:] for line in lines)))
    return tmp_path


def test_each_edit_has_its_place_in_the_program(edited):
    assert "hdr.hops.count + 1" in (edited / "mine" / "bierlab.p4").read_text()


@pytest.mark.p4c
@pytest.mark.mininet
def test_the_new_field_is_seen_on_the_wire(edited):
    (edited / "hops.py").write_text(*blocks("python"))
    done = subprocess.run([sys.executable, "hops.py"], cwd=edited, capture_output=True, text=True)
    assert [done.stdout] == blocks("text"), done.stderr

"""`--help`, grouped by task."""

import re

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from bierlab.cli.main import app
from bierlab.cli.sections import COMMANDS
from bierlab.experiment.spec import SCENARIO

ROOT = get_command(app)


def listed(*command):
    """The first word of each row, by section."""
    text = CliRunner().invoke(app, [*command, "--help"]).output
    sections = re.findall(r"^(\w.*):\n((?:  .*\n)+)", text, re.MULTILINE)
    return {title: re.findall(r"^  ([\w-]+)", rows, re.MULTILINE) for title, rows in sections}


def test_each_command_is_listed_once_under_its_task():
    sections = listed()
    assert sections["Get started"][0] == "demo"
    assert sorted(name for title in COMMANDS for name in sections[title]) == sorted(ROOT.commands)


@pytest.mark.parametrize("command", ["run", "job"])
def test_grouping_hides_no_option(command):
    sections = listed(command)
    shown = [row for title, rows in sections.items() if title != "Arguments" for row in rows]
    _, *options = ROOT.commands[command].params
    assert sorted(shown) == sorted(["-h", *(option.opts[0] for option in options)])
    assert "--reconfig" in sections["Optical circuits"]


def test_job_offers_no_option_that_every_job_refuses():
    offered = {option.name for option in ROOT.commands["job"].params}
    assert "cc" in offered
    assert not offered & {*SCENARIO, "repair", "minbytes"}

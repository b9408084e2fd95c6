"""Result files for the report's tests. Those in report/data must open in every later version."""

import json
from pathlib import Path

from bierlab.report.results import Results

DATA = Path(__file__).parents[1] / "report" / "data"


def plain(name="format1"):
    return json.loads((DATA / f"{name}.json").read_text())


def edited(*, result=None, slower=1, **arguments):
    """format1.json with other arguments, and other values in each result."""
    data = plain()
    data["arguments"] |= arguments
    for each in data["results"]:
        each.update({"completion_s": each["completion_s"] * slower, **(result or {})})
    return Results(**data)

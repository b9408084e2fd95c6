"""What became of one point."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from bierlab.report.results import Results


class Outcome(BaseModel):
    results: Results | None = None
    error: str = ""
    """Why there are no results."""
    machine: str = ""
    started_s: float | None = None
    """Since the Unix epoch."""
    wall_s: float | None = None

    @property
    def status(self) -> str:
        return "failed" if self.results is None else "ok" if self.results.exact else "wrong"


def saved(path: Path) -> Outcome | None:
    """None also for a file that a power cut damaged, so that its point runs again."""
    try:
        outcome = Outcome.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None
    return outcome if outcome.results else None

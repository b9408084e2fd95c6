"""What the terminal says about a result's circuits."""

from bierlab.report.results import Result
from bierlab.units import format_time


def circuit_notes(result: Result) -> list[str]:
    if not (ocs := result.details.get("ocs")):
        return []
    if "planned_s" in ocs:
        excess = result.completion_s / ocs["planned_s"] - 1
        changes = _changes(ocs["changes"])
        how = (
            f"{ocs['way']} plan, {format_time(ocs['planned_s'])} planned, "
            f"{format_time(result.completion_s)} measured ({excess:+.1%}); {changes}"
        )
    else:
        how = f"{ocs['way']}, with no circuit change"
    notes = [f"{result.algo}: {how}"]
    if ocs["policy"] == "auto" and len(ocs["expected_s"]) > 1:
        plans = {way: s for way, s in ocs["expected_s"].items() if way in ("swot", "static")}
        standing = [s for way, s in ocs["expected_s"].items() if way not in plans]
        if plans and standing:
            times_s = {"standing circuits": min(standing), **plans}
            weighed = ", ".join(f"{way} {format_time(s)}" for way, s in times_s.items())
            notes.append(f"  auto expected: {weighed}")
    return notes


def _changes(changes: list[dict[str, float]]) -> str:
    if not changes:
        return "no circuit change"
    darks_s = sorted(change["dark_s"] for change in changes)
    span = " to ".join(dict.fromkeys(map(format_time, (darks_s[0], darks_s[-1]))))
    return f"{len(changes)} {'changes' if len(changes) > 1 else 'change'}, dark for {span}"

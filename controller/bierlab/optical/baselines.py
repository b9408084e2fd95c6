"""The two plans that overlap nothing."""

from bierlab.errors import BadInput
from bierlab.optical.problem import Problem, Shares


def strawman(problem: Problem) -> Shares:
    """Every step uses every plane, and all planes switch together between steps."""
    return tuple((step.size_bytes / problem.planes,) * problem.planes for step in problem.steps)


def fits_static(problem: Problem) -> bool:
    return max(problem.pairings) < problem.planes


def static(problem: Problem) -> Shares:
    """No plane ever switches: the best split of whole planes among the pairings."""
    pairings = max(problem.pairings) + 1
    if not fits_static(problem):
        raise BadInput(
            f"a static plan needs a plane for each pairing, and there are {pairings} pairings "
            f"for {problem.planes} planes; use swot or strawman, or add planes"
        )
    work_s = [0.0] * pairings
    for pairing, step_s in zip(problem.pairings, problem.work_s, strict=True):
        work_s[pairing] += step_s
    counts = [1] * pairings
    for _ in range(problem.planes - pairings):
        # work/count is convex, so the largest saving at each turn is the best overall.
        counts[max(range(pairings), key=lambda p: work_s[p] / (counts[p] * (counts[p] + 1)))] += 1
    owners = [pairing for pairing, count in enumerate(counts) for _ in range(count)]
    return tuple(
        tuple(step.size_bytes / counts[pairing] if owner == pairing else 0.0 for owner in owners)
        for step, pairing in zip(problem.steps, problem.pairings, strict=True)
    )

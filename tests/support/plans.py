"""Circuit-scheduling problems for tests."""

from pathlib import Path

from hypothesis import strategies as st

from bierlab.optical.problem import Problem, Step

ROOT = Path(__file__).parents[2]
FIGURE_5 = ROOT / "examples" / "figure5.json"


def problem(planes, work_us, pairings, reconfig_us=200, latency_us=0):
    """Planes carry a byte a microsecond, so sizes read as times."""
    steps = tuple(map(Step, work_us, pairings))
    return Problem(planes, 8e6, reconfig_us / 1e6, latency_us / 1e6, steps)


@st.composite
def problems(draw, max_planes, max_steps):
    steps = draw(st.integers(1, max_steps))
    return problem(
        draw(st.integers(1, max_planes)),
        draw(st.lists(st.integers(1, 1000), min_size=steps, max_size=steps)),
        draw(st.lists(st.integers(0, 4), min_size=steps, max_size=steps)),
        draw(st.sampled_from([0, 30, 200, 5000])),
        draw(st.sampled_from([0, 20])),
    )

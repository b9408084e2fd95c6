import re

import pytest

from bierlab.errors import RunFailed
from support.chaos import storm


@pytest.mark.parametrize("seed", range(60))
def test_a_stormy_run_ends_exact_or_names_a_host_that_was_cut_off(seed):
    outcome, partitioned = storm(seed)
    if isinstance(outcome, RunFailed):
        assert partitioned
        assert re.search(r"h\d+.* cut off", str(outcome))
    else:
        assert outcome.wrong == 0


def test_a_seed_replays_its_storm():
    assert [repr(storm(seed)) for seed in range(5)] == [repr(storm(seed)) for seed in range(5)]

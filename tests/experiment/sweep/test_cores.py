from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from bierlab.experiment.sweep import cores


@pytest.fixture(autouse=True)
def own_locks(tmp_path, monkeypatch):
    monkeypatch.setattr(cores, "LOCKS", tmp_path / "cores")


def claim(backend):
    with cores.claimed(backend):
        return backend


def test_points_in_virtual_time_share_the_cores():
    with ThreadPoolExecutor(1) as other, cores.claimed("sim"):
        assert other.submit(claim, "model").result(timeout=60) == "model"


@pytest.mark.parametrize(("first", "then"), [("bmv2", "builtin"), ("bmv2", "sim"), ("sim", "bmv2")])
def test_a_lab_shares_them_with_nothing(first, then):
    with ThreadPoolExecutor(1) as other:
        with cores.claimed(first):
            waiting = other.submit(claim, then)
            assert not wait([waiting], timeout=0.1).done
        assert waiting.result(timeout=60) == then

import random

import pytest

from bierlab.collectives.operations.flow_files import read_flows
from bierlab.collectives.operations.flow_patterns import pattern
from bierlab.errors import BadInput
from bierlab.experiment.runner import prepare, run
from bierlab.experiment.spec import Experiment
from support.runs import IN_MININET, SMALL

HOSTS = [f"h{i + 1}" for i in range(8)]
HEADER = "src,dst,bytes,start\n"
PAYLOAD_BYTE_S = 8 / 100e9 * 1.05
"""With headers, and the share that pacing leaves free."""


@pytest.fixture
def flows(tmp_path):
    def results(rows, **options):
        (path := tmp_path / "flows.csv").write_text(HEADER + "\n".join(rows))
        return run(Experiment("flows", **{"topo": SMALL, "backend": "sim", **options}, flows=path))

    return results


def times(result, key="fct_s"):
    return [flow[key] for flow in result.details["flows"]]


@pytest.mark.parametrize("backend", ["sim", "model"])
def test_each_flow_starts_on_time_and_takes_its_fair_share(flows, backend):
    rows = ["h1,h2,1M,0", "h3,h4,4096,0", "h3,h2,256K,20us", "h1,h2,4096,1ms"]
    (result,) = flows(rows, backend=backend).results
    one_frame_s = 2 * (1e-6 + 4242 * 8 / 100e9)
    long_s, short_s = (kib * 1024 * PAYLOAD_BYTE_S + one_frame_s for kib in (1024 + 256, 512))
    assert times(result) == pytest.approx([long_s, one_frame_s, short_s, one_frame_s], rel=0.04)
    ends_s = times(result, "completion_s")
    assert ends_s[3] == result.completion_s == pytest.approx(1e-3 + one_frame_s, rel=1e-3)
    assert result.ranks_s == [0, ends_s[3], 0, ends_s[1], 0, 0, 0, 0]
    assert result.bound_s == pytest.approx((1280 * 1024 + 4096) * 8 / 100e9)


def test_a_flows_time_is_measured_so_losses_show_in_it(flows):
    rows = ["h1,h5,256K,0", "h2,h6 h7,256K,0"]
    clean, lossy = (flows(rows, algo="multicast", loss=loss)["multicast"] for loss in (0, "5%"))
    assert lossy.wrong == 0
    assert all(a < b for a, b in zip(times(clean), times(lossy), strict=True))
    assert max(times(lossy)) == lossy.completion_s


def test_a_multicast_is_sent_once_and_has_unicast_baselines(flows):
    results = flows(["h1,h2 h3 h8,512K,5us"])
    assert [(r.algo, r.is_multicast, r.wrong) for r in results.results] == [
        ("multicast", True, 0),
        ("chain", False, 0),
        ("direct", False, 0),
    ]
    ours, chain, direct = (times(result)[0] for result in results.results)
    assert ours < chain < 1.2 * ours and 2.7 * ours < direct
    assert results["direct"].details["flows"][0]["dst"] == "h2 h3 h8"


@pytest.mark.parametrize("topo", [SMALL, "torus:dims=2x4"])
def test_random_flows_arrive_whole_and_the_model_agrees(flows, topo):
    rng, rows = random.Random(1), []
    for _ in range(25):
        src, *dst = rng.sample(HOSTS, rng.choice([2, 2, 4]))
        rows.append(f"{src},{' '.join(dst)},{rng.randrange(1, 150_000)},{rng.randrange(60)}us")
    sim, model = (flows(rows, topo=topo, backend=each).results for each in ("sim", "model"))
    for measured, planned in zip(sim, model, strict=True):
        assert (measured.wrong, measured.queue_drops, measured.retransmitted_bytes) == (0, 0, 0)
        assert measured.bound_s < measured.completion_s
        for flow in measured.details["flows"]:
            assert flow["fct_s"] > flow["bytes"] * 8 / 100e9
        assert sum(times(planned)) == pytest.approx(sum(times(measured)), rel=0.1)


def test_the_model_times_flows_too_large_for_a_timetable():
    experiment = Experiment("flows", SMALL, backend="model", flows="incast:4", size="16G")
    (result,) = run(experiment).results
    assert times(result) == pytest.approx([(64 << 30) * PAYLOAD_BYTE_S] * 4, rel=0.01)


@pytest.mark.parametrize("backend", IN_MININET)
def test_flows_in_mininet_wait_for_their_start(flows, backend):
    rows = ["h1,h2 h3,32K,0", "h1,h2,32K,300ms"]
    results = flows(rows, topo="single-switch:hosts=4", backend=backend, algo="multicast")
    first_s, second_s = times(results["multicast"], "completion_s")
    assert results.exact and 0 < first_s < second_s and second_s > 0.3


@pytest.mark.parametrize(
    ("name", "ranks", "pairs"),
    [
        ("permutation", 128, [(i, (i + 64) % 128) for i in range(128)]),
        ("incast:32", 128, [(16 + 112 * j // 32, 0) for j in range(32)]),
        ("incast", 4, [(1, 0), (2, 0), (3, 0)]),
        ("all-to-all", 3, [(0, 1), (0, 2), (1, 2), (1, 0), (2, 0), (2, 1)]),
        ("all-to-all:2", 4, [(0, 2), (1, 3), (2, 0), (3, 1)]),
    ],
)
def test_the_patterns(name, ranks, pairs):
    table = pattern(name, [f"h{i}" for i in range(ranks)], 1).table
    assert list(zip(table.sender, table.receiver, strict=True)) == pairs


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "h1,h2 h3,2048,5us",
        "My flows\n\nSource;Destination;Size;Start (us)\r\nH1; h2, h3 ;2K;5\r\n;;;\r\n",
        "\ufeffstart_s\tbytes\tdst\tsrc\tnote\n5e-6\t2048.0\th2 h3\th1\thello\n# end",
    ],
)
def test_a_file_may_be_saved_in_many_ways(tmp_path, text):
    (path := tmp_path / "flows.csv").write_bytes(text.encode())
    read = read_flows(path, HOSTS)
    assert [c.tolist() for c in read.table] == [[0], [2048], [5e-6], [0, 0], [1, 2]]
    assert bool(read.notes) == (not text.startswith(HEADER))


def test_a_spreadsheets_commas_are_read_where_they_can_mean_one_thing(tmp_path):
    rows = "src;dst;bytes;start_us", "h1;h2;2,097,152;0,125", "h1;h2;1,5K;1,250.5"
    (path := tmp_path / "flows.csv").write_text("\n".join(rows))
    table = read_flows(path, HOSTS).table
    assert table.length.tolist() == [2 << 20, 1536]
    assert table.start_s.tolist() == pytest.approx([0.125e-6, 1250.5e-6])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("h1,h2,5", "no line names the columns"),
        (HEADER, "it has no flow"),
        (HEADER + "h1,h22,5", "line 2: unknown host 'h22'"),
        (HEADER + "h1,h1,5", "sends to itself"),
        (HEADER + "h1,h2 h2,5", "twice"),
        (HEADER + "h1,h2,0", "from 1 byte"),
        (HEADER + "h1,h2,1.000", "ambiguous"),
        (HEADER + 'h1,h2,"1,024"', "ambiguous"),
        (HEADER + "h1,h2,5,3", "needs a unit"),
        (HEADER + "h1,h2,5,1h", "limit of 30 s"),
        ("src,dst,bytes\nh1,h2,1,000", "more cells"),
        ("src,dst,bytes,strat\nh1,h2,5,1us", "name it start"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, complaint):
    (path := tmp_path / "flows.csv").write_text(text)
    with pytest.raises(BadInput, match=complaint):
        read_flows(path, HOSTS)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({}, "needs --flows"),
        ({"flows": "permutaton"}, "did you mean 'permutation'"),
        ({"flows": "incast:8"}, "from 1 to 7 senders"),
        ({"flows": "all-to-all:3"}, "divide 8"),
        ({"flows": "absent.csv"}, "cannot read absent.csv"),
        ({"flows": "absent.csv", "size": "2M"}, "--size does not apply"),
    ],
)
def test_bad_options_are_refused(options, complaint):
    with pytest.raises(BadInput, match=complaint):
        prepare(Experiment("flows", SMALL, backend="sim", **options))

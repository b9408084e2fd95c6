import numpy as np
import pytest

import bierlab
from bierlab.report import link_loads
from bierlab.report.figures import study_drawings, trend_drawing
from bierlab.report.results import Results
from bierlab.report.studies import studies, trends
from support.reports import DATA, edited, plain


def figures(*runs):
    (study,) = studies(runs)
    return {drawing.name: drawing.figure for drawing in study_drawings(study)}


def lines(axes):
    return {line.get_label(): line.get_xydata().tolist() for line in axes.lines}


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_time_is_drawn_against_size_with_the_bound():
    ring = [result for result in edited().results if result.algo == "ring"]
    figure = figures(edited())["time"]
    time, wire = map(lines, figure.axes)
    assert time["ring"] == [[r.size_bytes, r.completion_s] for r in ring]
    assert time["lower bound"] == [[r.size_bytes, r.bound_s] for r in ring]
    assert wire["ring"] == [[r.size_bytes, r.wire_bytes] for r in ring]
    assert legend(figure) == ["multicast", "ring", "lower bound"]


def test_seeds_are_one_study_drawn_as_their_median():
    runs = [edited(seed=seed, slower=slower) for seed, slower in enumerate([9, 1, 2])]
    drawn = lines(figures(*runs)["time"].axes[0])["ring"][-1][1]
    assert drawn == runs[2]["ring"].completion_s == studies(runs)[0].medians[1].completion_s


def test_moe_seeds_are_repeats_though_their_sizes_differ():
    runs = [
        edited(seed=seed, slower=slower, result={"op": "moe", "size_bytes": 1000 - seed})
        for seed, slower in enumerate([9, 1, 2])
    ]
    (study,) = studies([run.model_copy(update={"results": run.results[-2:]}) for run in runs])
    assert (study.has_sizes, study.has_repeats) == (False, True)
    assert study.medians[1].completion_s == runs[2]["ring"].completion_s


def test_a_trend_keeps_every_number_of_ranks_however_its_size_was_rounded():
    def at(ranks, size_bytes):
        rounded = {"ranks": ranks, "size_bytes": size_bytes - size_bytes % (16 * ranks)}
        return edited(topo=f"single-switch:hosts={ranks}", result=rounded)

    runs = [at(ranks, size_bytes) for ranks in (4, 12, 47) for size_bytes in (1 << 19, 1 << 20)]
    (trend,) = trends(studies(runs))
    drawn = {(ranks, result.size_bytes) for ranks, result in trend.points}
    assert drawn == {(4, 1048576), (12, 1048512), (47, 1048288)}
    assert trend.held["size"] == "1 MiB"


def test_a_cpu_limited_time_is_marked_on_lines_and_bars():
    limited = edited(result={"cpu_limited": True})
    assert legend(figures(limited)["time"])[-1].startswith("CPU-limited")
    one_size = limited.model_copy(update={"results": limited.results[:2]})
    time, wire = figures(one_size)["time"].axes
    assert [text.get_text().endswith("(emulator)") for text in time.texts] == [True, True]
    assert not any("emulator" in text.get_text() for text in wire.texts)


def test_a_setting_that_varies_becomes_an_axis():
    runs = [edited(loss="2%", slower=3), edited(), edited(loss=0.01, slower=2, iters=5)]
    (trend,) = trends(studies(runs))
    time_s = runs[1]["ring"].completion_s
    drawn = lines(trend_drawing(trend).figure.axes[0])
    assert drawn["ring"] == [[0, time_s], [0.02, 3 * time_s]]


def mapped(monkeypatch, run):
    """The topology and the panels of a run's map, and all its figures."""
    seen, real = [], link_loads.topology_figure
    monkeypatch.setattr(
        link_loads, "topology_figure", lambda *a, **k: seen.extend(a) or real(*a, **k)
    )
    drawn = figures(run)
    return *seen, drawn


@pytest.mark.parametrize("name", ["format1", "format1-circuits"])
def test_the_map_holds_every_byte_on_its_own_link(monkeypatch, name):
    run = Results(**plain(name))
    topology, panels, _ = mapped(monkeypatch, run)
    for title, shares in panels.items():
        result = run[title.partition(":")[0]]
        drawn = sorted(
            (src.node, dst.node, round(share * link.rate_bps / 8 * result.completion_s))
            for (src, dst, link), share in zip(topology.arcs, shares, strict=True)
            if share > 0
        )
        own = [x for x in result.links if {x.src[0], x.dst[0]} == {"h", "n"}]
        real = [x for x in result.links if x.wire_bytes and x not in own]
        assert drawn == sorted((x.src, x.dst, x.wire_bytes) for x in real)


def test_a_link_to_a_nodes_own_switch_is_in_no_picture(monkeypatch):
    options = {"backend": "model", "algo": "ring", "routes": "shortest", "size": "64M"}
    run = bierlab.run(bierlab.Experiment("allgather", "full-mesh:nodes=4", **options))
    _, panels, drawn = mapped(monkeypatch, run)
    (shares,) = panels.values()
    assert (np.isnan(shares).sum(), (shares > 0.95).sum(), (shares > 1).sum()) == (8, 4, 0)
    assert {text.get_text()[0] for text in drawn["links"].axes[0].texts} == {"n"}
    between = sum(x.wire_bytes for x in run["ring"].links if x.src[0] == x.dst[0] == "n")
    assert drawn["time"].axes[1].patches[0].get_width() == between


@pytest.mark.parametrize(
    ("field", "mark"),
    [({"shared": True}, "(shared)"), ({"events": [{"kind": "cut", "text": "cut"}]}, "(faults)")],
)
def test_a_disturbed_run_is_hatched_and_named(field, mark):
    run = edited(result=field)
    drawn = figures(run.model_copy(update={"results": run.results[:2]}))
    for axes in drawn["time"].axes:
        assert all(bar.get_hatch() for bar in axes.patches)
        assert [text.get_text().endswith(mark) for text in axes.texts] == [True, True]
    assert mark in drawn["links"].axes[0].get_title()


def test_multicast_is_shown_beside_the_fastest_unicast():
    ours, ring = edited().results[:2]
    lean = ring.model_copy(update={"algo": "lean", "wire_bytes": 1, "completion_s": 9})
    assert link_loads.rivals([lean, ring, ours]) == [ours, ring]


def test_the_timeline_marks_when_each_step_really_ended():
    run = Results.load(DATA / "format1-circuits.json")
    (axes,) = figures(run)["circuits"].axes
    assert list(axes.lines[-1].get_xdata()) == run.results[0].details["ocs"]["step_ends_s"]
    assert axes.get_xlim()[1] > run.results[0].completion_s


def test_a_figure_names_wrong_results():
    assert legend(figures(edited(result={"wrong": 1}))["time"])[1] == "ring (wrong)"

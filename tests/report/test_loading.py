import json

import pytest

from bierlab.errors import BadInput
from bierlab.report.loading import load
from bierlab.report.results import Results
from support.reports import DATA, edited, plain


def test_the_smallest_file_of_format_1_opens():
    result = Results.load(DATA / "format1-minimal.json")["multicast"]
    assert (result.completion_s, result.links[0].wire_bytes) == (0.42, 67500)


@pytest.mark.parametrize("name", ["format1", "format1-circuits"])
def test_a_file_of_format_1_keeps_every_value(name):
    assert Results.load(DATA / f"{name}.json").model_dump(mode="json", exclude_unset=True) == plain(
        name
    )


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = (DATA / "format1.json").read_text().replace("\n", "\r\n")
    (tmp_path / "r.json").write_bytes(text.encode("utf-8-sig"))
    assert Results.load(tmp_path / "r.json") == Results.load(DATA / "format1.json")


def test_a_sweeps_folder_gives_its_runs_and_failures(tmp_path):
    sweep = {"format": 1, "runs": [plain(), plain()], "failed": [{"error": "h2 died"}]}
    (tmp_path / "results.json").write_text(json.dumps(sweep))
    runs, failed = load(tmp_path)
    assert (runs, failed[0].error) == ([edited(), edited()], "h2 died")
    with pytest.raises(BadInput, match="holds a sweep"):
        Results.load(tmp_path)


def with_result(**values):
    return json.dumps(plain() | {"results": [plain()["results"][0] | values]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not JSON"),
        ("op,algo\nallgather,ring\n", "not JSON .* `bierlab run --json`"),
        (json.dumps(plain())[:-40], "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[1]", "no results of format 1"),
        ('{"format": 1, "hosts": []}', "no results of format 1"),
        ('{"format": 2, "anything": 0}', "has format 2, .* update bierlab"),
        ('{"format": 1, "results": []}', "'backend' is missing"),
        (with_result(wire_bytes="many"), r"results\[0\]\.wire_bytes: .* not 'many'"),
        (with_result(completion_s=float("nan")), r"results\[0\]: completion_s is nan"),
        (with_result(bound_s=-1), "bound_s is -1"),
    ],
    ids=range(11),
)
def test_a_wrong_file_is_refused_with_its_name_and_the_cause(tmp_path, text, message):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(BadInput, match=rf"r\.json: .*{message}"):
        Results.load(tmp_path / "r.json")

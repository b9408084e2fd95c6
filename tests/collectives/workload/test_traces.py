import hashlib
import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from bierlab.collectives.workload import trace_files
from bierlab.collectives.workload.load import load_workload
from bierlab.collectives.workload.record import SAMPLE_TEXT
from bierlab.errors import BadInput
from support.mutations import accepted

MIXTRAL = Path(__file__).parents[4] / "shared" / "data" / "mixtral-routing.json"
IDS = [[5, 1], [3, -1], [0, 7]]
OTHER = [[2, 4], [4, 6], [9, 2]]
WEIGHTS = [[0.75, 0.25], [1, 0], [0.5, 0.5]]
BOTH = np.stack([IDS, OTHER], axis=1)


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


ROUTES = [
    {"type": "route", "layer": 3, "topk_ids": i, "topk_weights": w}
    for i, w in zip(IDS, WEIGHTS, strict=True)
]
UNWEIGHTED = {
    "flat.npy": saved(np.save, np.array(IDS, np.int16)),
    "layers.npy": saved(np.save, BOTH),
    "unnamed.npz": saved(np.savez, IDS),
    "by-layer.npz": saved(np.savez, layer_10=OTHER, layer_2=IDS),
    "rows.json": json.dumps(IDS),
    "layers.json": json.dumps({"10": OTHER, "2": IDS}),
    "wrapped.json": json.dumps({"model": "m", "layers": {"model.layers.2.mlp": IDS}}),
    "rows.jsonl": lines(*IDS),
    "bare.csv": "5,1\n3,-1\n0,7",
    "windows.csv": "\ufeffRouting of 2024;\r\n\r\nExpert 1;Expert 2\r\n5;1\r\n;\r\n3;\r\n0;7\r\n",
    "titled.csv": "Routing,\n5,1\n3,-1\n0,7\n",
    "melted.csv": "id,slot,expert\n0,a,5\n1,a,3\n2,a,0\n0,b,1\n2,b,7\n",
    "pandas.csv": ",0,1\n0,5,1\n1,3,-1\n2,0,7\n",
    "joined.csv": "e0,e1\n5,1\ne0,e1\n3,-1\n0,7\n",
    "unknown-names.csv": "token,first,second\n0,5,1\n1,3,-1\n2,0,7\n",
    "lists.csv": 'token_id,text,topk_ids\n9,"a, b","[5, 1]"\n9,;,"[3, -1]"\n4,c,"[0, 7]"\n',
    "layers.tsv": "layer\te0\te1\n4\t2\t4\n1\t5\t1\n1\t3\t-1\n1\t0\t7\n",
    "savetxt.txt": saved(np.savetxt, IDS, header="routing of one layer"),
}
WEIGHTED = {
    "named.npz": saved(np.savez_compressed, topk_idx=IDS, topk_weights=WEIGHTS),
    "named.json": json.dumps({"topk_ids": IDS, "topk_weights": WEIGHTS}),
    "records.json": json.dumps(ROUTES),
    "log.jsonl": lines({"type": "meta", "top_k": 2}, *ROUTES, ROUTES[0] | {"layer": 4}),
    "batches.jsonl": lines(
        ROUTES[0], {"layer": 3, "topk_ids": IDS[1:], "topk_weights": WEIGHTS[1:]}
    ),
    "wide.csv": "sep=;\ntoken;e0;e1;w0;w1\n0;5;1;0,75;0,25\n1;3;;1;\n2;0;7;0,5;0,5\n",
    "shuffled.csv": "w0,e1,e0,w1\n.75,1,5,.25\n1,-1,3,0\n.5,7,0,.5\n",
    "long.csv": "token,expert,weight\n0,5,0.75\n0,1,0.25\n1,3,1\n2,0,0.5\n2,7,0.5\n",
}
SAMPLES = {
    name: c.encode() if isinstance(c, str) else c for name, c in (UNWEIGHTED | WEIGHTED).items()
}


@pytest.fixture
def load(tmp_path):
    def load(name, content=None, ranks=2, **options):
        content = SAMPLES[name] if content is None else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_workload(ranks, trace=tmp_path / name, **options)

    return load


@pytest.mark.parametrize("name", SAMPLES)
def test_every_form_gives_the_same_routing(load, name):
    workload = load(name)
    assert workload.topk_ids.tolist() == IDS
    even = [[0.5, 0.5], [1, 0], [0.5, 0.5]]
    assert workload.topk_weights.tolist() == (WEIGHTS if name in WEIGHTED else even)


@pytest.mark.parametrize(("name", "layer"), [("layers.npy", 1), ("layers.json", 10)])
def test_a_layer_is_picked_by_its_number(load, name, layer):
    assert load(name, layer=layer).topk_ids.tolist() == OTHER


def test_a_bare_trace_says_what_was_assumed(load):
    workload = load("layers.json")
    assert (workload.experts, workload.token_bytes) == (10, 7392)
    assert [note[:10] for note in workload.notes] == ["10 experts", "7,392-byte"]
    assert load("layers.json", experts=16, token_bytes=64).notes == ()
    assert "not a header" in load("t.csv", "0,1\n2,3\n").notes[0]


def test_a_model_or_the_files_own_metadata_gives_the_sizes(load):
    by_model = load("rows.json", model="mixtral")
    by_file = load("t.jsonl", lines({"num_experts": 64, "hidden_size": 100}, *ROUTES))
    assert (by_model.experts, by_model.token_bytes, by_model.notes) == (8, 8192, ())
    assert (by_file.experts, by_file.token_bytes, by_file.notes) == (64, 200, ())


def test_tokens_takes_the_start_of_a_trace(load):
    assert load("rows.json", tokens=1).topk_ids.tolist() == IDS[:2]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("bare.csv", None, {"experts": 7}, "line 3: expert id 7 is out of range for 7 experts"),
        ("layers.json", None, {"model": "mixtral", "layer": 10}, "token 2: expert id 9 is out"),
        ("layers.json", None, {"layer": 0}, "no layer 0; it has layers 2, 10"),
        ("rows.json", None, {"model": "deepseek"}, "top-2, not top-8"),
        ("rows.json", None, {"tokens": 2}, "3 tokens, too few"),
        ("rows.json", None, {"skew": 1}, "--skew is for generated"),
        ("t.json", "[[1, -2]]", {}, "token 0: -2 is not an expert id"),
        ("t.json", "[[1, 2.5]]", {}, "2.5 is not an expert id"),
        ("t.json", "[[1, 4294967298]]", {}, "is not an expert id"),
        ("t.json", "[[1, 2], [3, 3]]", {}, "token 1: 3 is chosen twice"),
        ("t.json", "[[1, 2], [3]]", {}, "token 1: .* pad with -1"),
        ("t.json", "[[-1, -1]]", {}, "every slot is empty"),
        ("t.json", '{"0": [[1]], "0": [[2]]}', {}, "'0' appears twice"),
        ("t.json", "[]", {}, "no tokens"),
        ("t.json", "[" * 100_000, {}, "nests too deep"),
        ("t.jsonl", lines(ROUTES[0], {"topk_id": [1, 2]}), {}, "line 2: .*no list of experts"),
        ("t.jsonl", lines(*ROUTES)[:-9], {}, "line 3.*not valid JSON"),
        ("t.csv", "1,x\n2,3\n", {}, "line 1: "),
        ("t.csv", "#N/A,1\n2,3\n", {}, "line 1: "),
        ("t.csv", "1,2\n3\n4,5\n", {}, "line 2: it has 1 cells"),
        ("t.csv", "token,rank,expert\n0,0,5\n0,1,3\n", {}, "rename it source_rank or slot"),
        ("t.csv", "e0,e1,w0,w1\n1,2,,0.5\n", {}, "line 2: nan is not a weight"),
        ("t.csv", "".join(f"{i},50,51\n" for i in range(9)), {}, "column 1 counts up"),
        ("t.npy", saved(np.save, np.array([{}])), {}, "pickled objects are never loaded"),
        ("t.npy", pickle.dumps(IDS), {}, "pickled objects are never loaded"),
        ("t.npz", saved(np.savez, ids=np.array([{}])), {}, "pickled objects are never loaded"),
        ("t.npy", SAMPLES["flat.npy"][:-2], {}, "cut short"),
        ("t.npy", saved(np.save, np.zeros((2, 500))), {}, r"\[2, 500\] is not \[tokens, k\]"),
        ("t.pt", b"", {}, "save it as .npy"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_trace_is_refused_with_the_place_and_cause(load, name, content, options, message):
    with pytest.raises(BadInput, match=message):
        load(name, content, **options)


def test_an_archive_is_measured_before_it_is_unpacked(load, monkeypatch):
    monkeypatch.setattr(trace_files, "MAX_ARRAY_BYTES", 10_000)
    with pytest.raises(BadInput, match="pass the limit"):
        load("t.npz", saved(np.savez_compressed, np.zeros((10_000, 2))))


@pytest.mark.filterwarnings("error")
def test_a_damaged_trace_is_refused_or_is_valid_routing(tmp_path):
    workloads = [
        workload
        for name, sample in SAMPLES.items()
        for workload in accepted(
            lambda path: load_workload(2, trace=path), tmp_path / name, sample, 60
        )
    ]
    assert workloads
    for workload in workloads:
        assert -1 <= workload.topk_ids.min() <= workload.topk_ids.max() < workload.experts
        assert np.isfinite(workload.topk_weights).all()


def test_the_shipped_trace_has_its_models_sizes_and_was_recorded_on_the_shipped_text():
    workload = load_workload(16, trace="granite", layer=23)
    assert (workload.experts, workload.token_bytes, workload.notes) == (32, 2048, ())
    assert workload.topk_ids.shape == (1024, 8)
    with np.load(trace_files.shipped_traces()["granite"]) as file:
        provenance = json.loads(str(file["provenance"]))
    assert provenance["text_sha256"] == hashlib.sha256(SAMPLE_TEXT.read_bytes()).hexdigest()


@pytest.mark.skipif(not MIXTRAL.exists(), reason="the Mixtral trace is not beside the repository")
def test_a_real_mixtral_trace_reads_as_json_reads_it():
    workload = load_workload(16, trace=MIXTRAL, layer=31)
    assert workload.experts == 8
    assert workload.topk_ids.tolist() == json.loads(MIXTRAL.read_text())["31"]


def test_a_row_of_units_does_not_replace_the_header(tmp_path):
    (file := tmp_path / "units.csv").write_text("expert_0,expert_1,w0,w1\n-,-,%,%\n3,5,75,25\n")
    assert load_workload(1, trace=file).topk_ids.tolist() == [[3, 5]]

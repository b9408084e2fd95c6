import hashlib
import io
import json
import pickle
from base64 import b64encode
from pathlib import Path

import numpy as np
import pytest

from bierlab.collectives.workload.load import load_workload
from bierlab.collectives.workload.record import SAMPLE_TEXT
from bierlab.collectives.workload.traces import files, records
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


def base64(data):
    return b64encode(bytes(data)).decode()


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
    "token_no.csv": "Token No.,expert\n0,5\n0,1\n1,3\n2,0\n2,7\n",
    "layer_num.jsonl": lines(
        *({"layerNum": n, "experts": i} for n in (0, 1) for i in (IDS, OTHER)[n])
    ),
    "batch.jsonl": lines(
        {"layer": 0, "topk_experts": IDS[:2]}, {"layer": 0, "topk_experts": IDS[2:]}
    ),
    "by-token.jsonl": lines(*({"pos": n, "experts": row} for n, row in enumerate(BOTH.tolist()))),
    "layer-keys.jsonl": lines(*({"layer_0": a, "layer_1": b} for a, b in BOTH.tolist())),
    "layer-lists.jsonl": lines(*({"layers": [{"ids": a}, {"ids": b}]} for a, b in BOTH.tolist())),
    "layer-headings.jsonl": lines({"layer": 1}, *IDS, {"type": "next", "layer": 2}, *OTHER),
    "layer-count.jsonl": lines({"num_layers": 2}, *({"experts": row} for row in BOTH.tolist())),
    "one-table.json": json.dumps({"model": "m", "data": IDS}),
    "stated-axes.npz": saved(np.savez, topk_ids=[IDS, OTHER], num_layers=2),
    "columns.npz": saved(np.savez, token=[0, 0, 1, 2, 2], expert=[5, 1, 3, 0, 7]),
    "dense-first.npy": saved(np.save, np.stack([np.zeros((3, 2)), IDS], axis=1)),
    "prompt-and-output.json": json.dumps(
        {"routed_experts": BOTH[2:].tolist(), "prompt_routed_experts": BOTH[:2].tolist()}
    ),
    "vllm.json": json.dumps(
        {
            "prompt_routed_experts": BOTH[:1].tolist(),
            "choices": [{"index": 0, "routed_experts": BOTH[1:].tolist()}],
            "usage": {"prompt_tokens": 1},
        }
    ),
    "vllm-base64.jsonl": lines(
        *(
            {"created": n, "choices": [{"routed_experts": base64(saved(np.save, part))}]}
            for n, part in enumerate([BOTH[:2], BOTH[2:]])
        )
    ),
    "shaped-base64.json": json.dumps(
        {"routed_experts": {"data": base64(BOTH.astype("i1")), "shape": [3, 2, 2], "dtype": "int8"}}
    ),
    "lists.csv": 'token_id,text,topk_ids\n9,"a, b","[5, 1]"\n9,;,"[3, -1]"\n4,c,"[0, 7]"\n',
    "layers.tsv": "layer\te0\te1\n4\t2\t4\n1\t5\t1\n1\t3\t-1\n1\t0\t7\n",
    "savetxt.txt": saved(np.savetxt, IDS, header="routing of one layer"),
}
PAIRS = list(zip(IDS, WEIGHTS, strict=True))
WEIGHTED = {
    "other-name.jsonl": lines(
        *({"experts": i, "router_probs": [0.1] * 8, "gating_probs": w} for i, w in PAIRS)
    ),
    "choices.jsonl": lines(
        *({"experts": [{"expert_id": i[n], "score": w[n]} for n in (0, 1)]} for i, w in PAIRS)
    ),
    "by-layer-weighted.npz": saved(np.savez, layer_1_weights=WEIGHTS, layer_1_expert_ids=IDS),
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


@pytest.mark.parametrize(
    "odd",
    [
        {},
        {"note": None},
        {"note": {"layer": 1}},
        {"topk_ids": [[5, 1]]},
        {"topk_ids": None},
        {"topk_ids": base64(np.int32([5, 1]))},
        {"topk_ids": [5]},
        {"layer": "3"},
        {"note": [1]},
    ],
)
@pytest.mark.parametrize("rows", [range(70), [0], [40]])
def test_a_long_log_reads_in_columns_as_it_does_row_by_row(load, monkeypatch, odd, rows):
    def outcome():
        try:
            workload = load("t.jsonl", lines(*log))
        except BadInput as error:
            return str(error)
        return workload.topk_ids.tolist(), workload.topk_weights.tolist(), workload.notes

    log = [ROUTES[n % 3] | {"note": "a"} | (odd if n in rows else {}) for n in range(70)]
    in_columns = outcome()
    monkeypatch.setattr(records, "_MANY_ROWS", 100)
    assert in_columns == outcome()


def test_a_bare_trace_says_what_was_assumed(load):
    workload = load("layers.json")
    assert (workload.experts, workload.token_bytes) == (10, 7392)
    assert [note[:10] for note in workload.notes] == ["10 experts", "7,392-byte"]
    assert load("layers.json", experts=16, token_bytes=64).notes == ()
    assert "not a header" in load("t.csv", "0,1\n2,3\n").notes[0]


def test_a_model_or_the_files_own_metadata_gives_the_sizes(load):
    by_model = load("rows.json", model="mixtral")
    by_file = load("t.jsonl", lines({"num_experts": 64, "hidden_size": 100}, *IDS))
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
        ("t.jsonl", lines(ROUTES[0], {"tpk": [1, 2]}), {}, "line 2: it has no expert ids"),
        ("t.jsonl", lines(*ROUTES)[:-9], {}, "line 3.*not valid JSON"),
        ("t.csv", "1,x\n2,3\n", {}, "line 1: "),
        ("t.csv", "#N/A,1\n2,3\n", {}, "line 1: "),
        ("t.csv", "1,2\n3\n4,5\n", {}, "line 2: it has 1 cells"),
        ("t.csv", "token,rank,expert\n0,0,5\n0,1,3\n", {}, "--trace-fields rank=ROLE"),
        ("t.csv", "e0,e1,w0,w1\n1,2,,0.5\n", {}, "line 2: nan is not a weight"),
        ("t.csv", "".join(f"{i},50,51\n" for i in range(9)), {}, "'column_1' counts up"),
        ("t.csv", "".join(f"{i // 6},{9 + i * 5 % 7}\n" for i in range(18)), {}, "'column_1'"),
        ("t.csv", "step,expert\n0,5\n0,1\n1,3\n", {}, "'step' could tell tokens apart"),
        ("t.csv", "word,expert\na,5\na,1\nb,3\nb,2\n", {}, "'word' .* could tell tokens apart"),
        ("t.csv", "num_token,expert\n0,5\n0,1\n1,3\n", {}, "'num_token' sorts the rows"),
        ("t.csv", "num_layer,e0,e1\n0,5,1\n0,3,1\n1,3,2\n", {}, "'num_layer' sorts the rows"),
        ("t.csv", "token,expert\n0,5\n0,1\n1,3\n0,4\n", {}, "3 rows have this token"),
        ("t.csv", "layer,layer_id,e0\n0,1,5\n", {}, "both could be the layer"),
        ("t.csv", "sender,e0,e1\n0,1,5\n2,1,5\n", {}, "line 3: the sender is rank 2"),
        ("t.csv", "sender,e0,e1\n0,1,5\n,1,5\n", {}, "line 3: .* no sender number"),
        ("t.json", '{"0": {"0": [[1]], "1": [[2]]}}', {}, "both could be the layer"),
        ("t.json", '{"ids": [[1]], "experts": [[2]]}', {}, "could both hold the experts"),
        ("t.json", '{"top_k": 4, "topk_ids": [[1, 2]]}', {}, "top-2, not top-4"),
        ("t.json", '{"routed_experts": "AAAA AA"}', {}, "neither numbers nor an array in base64"),
        ("t.json", '{"logical_count": [[9, 4], [6, 7]]}', {}, "load counts"),
        ("t.csv", "layer,expert,count\n0,0,9\n0,1,4\n", {}, "load counts"),
        ("t.json", json.dumps([list(range(n, n + 32)) for n in (3, 90)]), {}, "load counts"),
        ("t.json", json.dumps([[n, 30 - n, 40, 50] for n in range(4)]), {}, "load counts"),
        ("rows.json", None, {"trace_fields": "blk=layer"}, "unknown field 'blk'"),
        ("rows.json", None, {"trace_fields": "blk"}, "no role"),
        ("rows.json", None, {"trace_axes": "tokens,layers,k"}, "does not fit"),
        ("bare.csv", None, {"trace_axes": "k,tokens"}, "is for arrays"),
        ("t.npy", saved(np.save, np.array([{}])), {}, "pickled objects are never loaded"),
        ("t.npy", pickle.dumps(IDS), {}, "pickled objects are never loaded"),
        ("t.npz", saved(np.savez, ids=np.array([{}])), {}, "pickled objects are never loaded"),
        ("t.npy", SAMPLES["flat.npy"][:-2], {}, "cut short"),
        (
            "t.npy",
            saved(np.save, np.arange(1000).reshape(2, 500)),
            {},
            r"\[2, 500\] is not \[tokens, k\]",
        ),
        ("t.pt", b"", {}, "save it as .npy"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_trace_is_refused_with_the_place_and_cause(load, name, content, options, message):
    with pytest.raises(BadInput, match=message):
        load(name, content, **options)


def test_an_archive_is_measured_before_it_is_unpacked(load, monkeypatch):
    monkeypatch.setattr(files, "MAX_ARRAY_BYTES", 10_000)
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
    with np.load(files.shipped_traces()["granite"]) as file:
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


def test_every_field_that_is_not_used_is_named(load):
    about = {"model": "m", "config": {"num_experts": 8, "seed": 1}}
    routes = (route | {"entropy": 0.5 * n, "req_id": "r"} for n, route in enumerate(ROUTES))
    workload = load("t.jsonl", lines(about, *routes), token_bytes=8)
    assert workload.notes == ("not used from the trace: model, seed, type, entropy, req_id",)
    assert "lines that are not read: 1" in load("titled.csv").notes


UNKNOWN = {
    "layer.csv": ("blk,e0,e1\n0,5,1\n0,3,-1\n0,0,7\n1,2,4\n", "blk=layer"),
    "token.csv": ("w_ix,expert\n0,5\n0,1\n1,3\n2,0\n2,7\n", "w_ix=token"),
    "step.csv": ("token,fwd,expert\n0,0,5\n0,0,1\n0,1,3\n1,1,0\n1,1,7\n", "fwd=step"),
    "sender.jsonl": (lines(*({"gpu": n // 2, "ids": i} for n, i in enumerate(IDS))), "gpu=sender"),
    "module.json": (
        json.dumps({"block_1": {"ids": IDS}, "block_2": {"ids": OTHER}}),
        "block=layer",
    ),
    "parts.json": (json.dumps({"math": {"ids": IDS[:2]}, "code": {"ids": IDS[2:]}}), "part=step"),
    "ids.csv": ("token,one,two\n0,5,1\n1,3,-1\n2,0,7\n", "one=expert,two=expert"),
    "arrays.npz": (saved(np.savez, IDS, WEIGHTS), "arr_0=expert,arr_1=weight"),
}


@pytest.mark.parametrize("name", UNKNOWN)
def test_a_field_that_could_group_rows_is_refused_until_the_user_says_what_it_is(load, name):
    content, fields = UNKNOWN[name]
    with pytest.raises(BadInput, match="--trace-fields"):
        load(name, content)
    assert load(name, content, trace_fields=fields).topk_ids.tolist() == IDS


def routing(*shape):
    return np.random.default_rng(1).random((*shape, 32)).argsort()[..., :4]


MANY = routing(40, 12)
SGLANG = json.dumps({"meta_info": {"routed_experts": base64(MANY.astype("<i4"))}})


@pytest.mark.parametrize(
    ("name", "content", "axes"),
    [
        ("t.npy", saved(np.save, MANY), "tokens,layers,k"),
        ("t.npy", saved(np.save, MANY.swapaxes(0, 1)), "layers,tokens,k"),
        ("t.npy", saved(np.save, MANY.reshape(2, 20, 12, 4)), "steps,tokens,layers,k"),
        ("t.jsonl", lines(*({"experts": row} for row in MANY.tolist())), "layers,k"),
        ("t.json", SGLANG, "tokens,layers=12,k=4"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_axes_that_could_be_either_way_round_must_be_named(load, name, content, axes):
    with pytest.raises(BadInput, match="--trace-axes"):
        load(name, content)
    assert load(name, content, trace_axes=axes, layer=5).topk_ids.tolist() == MANY[:, 5].tolist()


@pytest.mark.parametrize("slots", [False, True])
def test_tokens_whose_numbers_start_again_stay_apart(load, slots):
    rows = (
        f"{n % 8},{k * slots},{e}\n" for n, row in enumerate(MANY[:, 0]) for k, e in enumerate(row)
    )
    content = f"token,{'slot' if slots else 'note'},expert\n" + "".join(rows)
    assert load("t.csv", content).topk_ids.tolist() == MANY[:, 0].tolist()


def test_lists_of_one_expert_are_top_1_tokens_whatever_their_numbers(load):
    content = lines(*({"token_idx": n % 2, "topk_ids": [n]} for n in range(4)))
    assert load("t.jsonl", content).topk_ids.tolist() == [[0], [1], [2], [3]]


SENDERS = "source_rank,e0,e1\n2,5,1\n0,3,-1\n2,0,7\n"


def test_a_traces_senders_are_used(load):
    workload = load("t.csv", SENDERS, ranks=4)
    assert workload.senders.tolist() == [0, 2, 2]
    assert workload.topk_ids.tolist() == [IDS[1], IDS[0], IDS[2]]
    assert "2 of 4 ranks send" in workload.notes[-1]
    assert load("t.csv", SENDERS, ranks=4, tokens=1).topk_ids.tolist() == [IDS[1], IDS[0]]
    assert load("t.csv", SENDERS, trace_fields="source_rank=ignore").senders is None


def test_an_axis_or_a_key_can_name_the_senders(load):
    by_axis = load("t.npy", saved(np.save, [IDS, OTHER]), trace_axes="senders,tokens,k")
    by_key = load("t.json", json.dumps({"rank_1": {"layer_0": OTHER}, "rank_0": {"layer_0": IDS}}))
    for workload in by_axis, by_key:
        assert workload.senders.tolist() == [0, 0, 0, 1, 1, 1]
        assert workload.topk_ids.tolist() == IDS + OTHER


@pytest.mark.parametrize("start", [0, 25])
def test_a_servers_warm_up_is_left_out_and_counted(load, start):
    real = MANY[:, 0].tolist()
    content = lines(*real[:start], *[[0, 1, 2, 3]] * 32, *real[start:])
    workload = load("t.jsonl", content)
    assert workload.topk_ids.tolist() == real
    assert (
        f"32 of 72 rows are a server's warm-up, the first at line {start + 1}" in workload.notes[0]
    )
    assert len(load("t.jsonl", content, keep_warm_up=True).topk_ids) == 72


@pytest.mark.parametrize("rows", [MANY[:, 0].tolist(), [[0, 1, 2, 3]] * 32])
def test_keeping_a_warm_up_is_refused_where_no_row_would_be_left_out(load, rows):
    with pytest.raises(BadInput, match="--keep-warm-up would have no effect"):
        load("t.jsonl", lines(*rows), keep_warm_up=True)


def test_rows_that_a_log_marks_as_warm_up_are_left_out(load):
    rows = ({"is_warmup": n < 3, "ids": ids} for n, ids in enumerate(OTHER + IDS))
    assert load("t.jsonl", lines(*rows)).topk_ids.tolist() == IDS


def test_the_runs_of_a_hot_expert_are_no_warm_up(load):
    hot = np.random.default_rng(0).choice(4, (2000, 1), p=[0.85, 0.05, 0.05, 0.05])
    assert len(load("t.npy", saved(np.save, hot)).topk_ids) == 2000


def test_zero_compute_experts_in_a_trace_send_nothing(load, tmp_path):
    config = {"hidden_size": 8, "n_routed_experts": 4, "zero_expert_num": 4, "moe_topk": 2}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert load("rows.json", model=tmp_path).topk_ids.tolist() == [[-1, 1], [3, -1], [0, -1]]

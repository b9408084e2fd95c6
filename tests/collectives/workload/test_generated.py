import json
from dataclasses import replace
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bierlab.collectives.workload.gate import route
from bierlab.collectives.workload.load import load_workload
from bierlab.collectives.workload.models import DEFAULT, Groups, Model, load_model
from bierlab.errors import BadInput


def distinct(values):
    return 1 + (np.diff(np.sort(values)) != 0).sum(axis=1)


def loads(ids, experts):
    return np.bincount(ids.ravel(), minlength=experts) / len(ids)


def test_the_default_is_deepseek_v3_with_128_tokens_a_rank_in_four_groups():
    workload = load_workload(4)
    assert (workload.experts, workload.token_bytes, workload.hidden) == (256, 7392, 7168)
    assert workload.topk_ids.shape == workload.topk_weights.shape == (512, 8)
    assert (workload.topk_ids.dtype, workload.topk_weights.dtype) == (np.int32, np.float32)
    assert distinct(workload.topk_ids // 32).max() == 4


def test_even_routing_crosses_servers_as_the_closed_form_says():
    ids = load_workload(4, experts=256, top_k=8, tokens=10_000).topk_ids
    crossings = sum((ids // 64 == server).any(axis=1).mean() for server in (1, 2, 3))
    assert crossings == pytest.approx(3 * (1 - comb(192, 8) / comb(256, 8)), abs=0.01)


@pytest.mark.parametrize("groups", [None, Groups(8, 4), Groups(8, 2, scored_by=1)])
def test_routing_is_distributed_like_a_plain_gate_over_gumbel_logits(groups):
    tokens, experts, k, skew = 20_000, 64, 6, 0.7
    ids, weights = route(Model("m", experts, k, 1, groups=groups), tokens, skew, seed=5)

    popularity = np.random.default_rng(5).permutation(np.arange(1.0, experts + 1) ** -skew)
    noise = np.random.default_rng(6).gumbel(size=(tokens, experts))
    scores = 1 / (1 + np.exp(-np.log(popularity * k / popularity.sum()) - noise))
    if groups:
        best = np.sort(scores.reshape(tokens, 8, 8))[:, :, -groups.scored_by :].sum(axis=2)
        scores *= np.repeat(best >= np.sort(best)[:, [-groups.kept]], 8, axis=1)
    expected = np.argsort(-scores)[:, :k]
    top = np.take_along_axis(scores, expected, 1)

    assert loads(ids, experts) == pytest.approx(loads(expected, experts), abs=0.02)
    assert distinct(ids // 8).mean() == pytest.approx(distinct(expected // 8).mean(), abs=0.03)
    assert weights.mean(0) == pytest.approx((top / top.sum(1, keepdims=True)).mean(0), abs=0.003)


@given(st.integers(1, 9), st.integers(1, 5), st.floats(0, 4), st.data())
def test_a_token_has_k_different_experts_and_weights_that_sum_to_one(size, count, skew, data):
    kept = data.draw(st.integers(1, count))
    k = data.draw(st.integers(1, size * kept))
    model = Model("m", size * count, k, 1, groups=Groups(count, kept) if kept < count else None)
    ids, weights = route(model, 50, skew, seed=1)
    assert 0 <= ids.min() <= ids.max() < model.experts
    assert set(distinct(ids)) == {k}
    assert distinct(ids // size).max() <= kept
    assert weights.sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_skew_heats_the_hottest_expert():
    even, skewed = (loads(load_workload(64, skew=s).topk_ids, 256).max() * 32 for s in (0, 0.5))
    assert even < 1.3
    assert 5 < skewed < 13


def test_the_seed_decides_the_routing():
    first, again, other = (load_workload(2, seed=seed).topk_ids.tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_a_smaller_token_keeps_combine_in_proportion():
    workload = load_workload(1, token_bytes=7392 // 8)
    assert (workload.token_bytes, workload.hidden) == (924, 7168 // 8)


@pytest.mark.parametrize("name", ["deepseek", "DeepSeek_V3", "deepseek-ai/DeepSeek-V3"])
def test_a_preset_answers_to_its_family_and_hub_name(name):
    assert load_model(name) == DEFAULT


GROUPED = {
    "n_routed_experts": 256,
    "num_experts_per_tok": 8,
    "hidden_size": 7168,
    "n_group": 8,
    "topk_group": 4,
}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (GROUPED | {"quantization_config": {"quant_method": "fp8"}}, DEFAULT),
        (GROUPED | {"n_group": 1, "topk_group": 1}, Model("", 256, 8, 7168)),
        (GROUPED | {"topk_method": "greedy"}, Model("", 256, 8, 7168)),
        (
            GROUPED | {"topk_method": "group_limited_greedy"},
            Model("", 256, 8, 7168, groups=Groups(8, 4, 1)),
        ),
        (
            {
                "num_experts": None,
                "num_local_experts": 8,
                "num_experts_per_tok": 2,
                "hidden_size": 64,
            },
            Model("", 8, 2, 64),
        ),
        (
            {
                "hidden_size": 1,
                "text_config": {"num_experts": 16, "num_experts_per_tok": 1, "hidden_size": 64},
            },
            Model("", 16, 1, 64),
        ),
        (
            {"d_model": 64, "ffn_config": {"moe_num_experts": 16, "moe_top_k": 4}},
            Model("", 16, 4, 64),
        ),
        (
            {
                "hidden_size": 64,
                "num_experts": 32,
                "num_experts_per_token": 4,
                "num_expert_group": 4,
                "topk_group": 2,
            },
            Model("", 32, 4, 64, groups=Groups(4, 2)),
        ),
        (GROUPED | {"use_grouped_topk": False}, Model("", 256, 8, 7168)),
        ({"dim": 64, "moe": {"num_experts": 8, "num_experts_per_tok": 2}}, Model("", 8, 2, 64)),
        ({"hidden_size": 64, "num_experts": 16, "moe_topk": [4, 4]}, Model("", 16, 4, 64)),
    ],
)
def test_a_config_json_gives_the_models_shape(tmp_path, config, expected):
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert load_model(tmp_path) == replace(expected, name=str(tmp_path / "config.json"))


def test_a_dense_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"hidden_size": 64}')
    with pytest.raises(BadInput, match=r"no expert count.*is it an MoE model"):
        load_model(tmp_path / "config.json")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "mixtrall-8x7b"}, "did you mean 'Mixtral-8x7B'"),
        ({"model": "deepseek", "experts": 100}, "multiple of 8"),
        ({"experts": 4, "top_k": 5}, "top-k must be 1 to 4"),
        ({"tokens": 0}, "--tokens must be at least 1"),
        ({"tokens": 10**9}, "lower --tokens"),
        ({"skew": float("nan")}, "--skew must be from 0"),
        ({"layer": 1}, "add --trace"),
        ({"seed": -1}, "--seed"),
    ],
)
def test_impossible_options_are_refused(options, message):
    with pytest.raises(BadInput, match=message):
        load_workload(4, **options)


def test_a_top_k_that_few_experts_lower_is_noted():
    assert load_workload(2, experts=4, tokens=1).notes[0].startswith("top-4")
    assert not load_workload(2, experts=4, top_k=2, tokens=1).notes


@pytest.fixture
def configured(tmp_path):
    def configured(config, **options):
        (tmp_path / "config.json").write_text(json.dumps(config))
        return load_workload(4, model=tmp_path, **options)

    return configured


SMALL = {"hidden_size": 1024, "n_routed_experts": 32, "num_experts_per_tok": 4}


@pytest.mark.parametrize("key", ["moe_latent_size", "routed_expert_hidden_size", "moe_hidden_size"])
def test_a_latent_token_is_sent_at_its_latent_size(configured, key):
    workload = configured(SMALL | {key: 256})
    assert (workload.token_bytes, workload.hidden) == (512, 256)
    assert "256 latent values" in workload.notes[0]


def test_zero_compute_experts_take_their_share_of_the_choices(configured):
    workload = configured(SMALL | {"zero_expert_num": 16, "num_experts_per_tok": 6}, tokens=2000)
    assert (workload.experts, workload.topk_ids.max()) == (32, 31)
    assert (workload.topk_ids >= 0).sum(axis=1).mean() == pytest.approx(6 * 32 / 48, abs=0.05)
    assert not workload.topk_weights[workload.topk_ids < 0].any()


@pytest.mark.parametrize(
    ("missing", "option"),
    [
        ("n_routed_experts", {"experts": 32}),
        ("num_experts_per_tok", {"top_k": 4}),
        ("hidden_size", {"token_bytes": 2048}),
    ],
)
def test_an_option_fills_a_key_that_a_config_lacks(configured, missing, option):
    config = {key: value for key, value in SMALL.items() if key != missing}
    with pytest.raises(BadInput, match=f"set --{next(iter(option)).replace('_', '-')}"):
        configured(config)
    workload = configured(config, **option)
    assert (workload.experts, workload.topk_ids.shape[1], workload.hidden) == (32, 4, 1024)


def test_keys_that_may_bear_on_routing_but_are_not_read_are_named(configured):
    others = {"expert_capacity": 64, "num_local_experts": 8, "moe_intermediate_size": 99}
    assert configured(SMALL | others).notes == (
        "not used from the model: 'expert_capacity', 'num_local_experts'",
    )

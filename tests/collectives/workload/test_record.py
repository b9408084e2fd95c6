import numpy as np
import pytest

from bierlab.collectives.workload.load import load_workload
from bierlab.collectives.workload.record import record
from bierlab.errors import BadInput


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A Mixtral with random weights whose tokens are the digits, saved in a folder."""
    transformers = pytest.importorskip("transformers")
    tokenizers = pytest.importorskip("tokenizers")
    transformers.set_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 8, "num_hidden_layers": 3, "vocab_size": 10}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "max_position_embeddings": 4}
    network = transformers.MixtralForCausalLM(transformers.MixtralConfig(**sizes, **heads)).eval()
    digits = tokenizers.Tokenizer(tokenizers.models.BPE({str(i): i for i in range(10)}, []))
    folder = tmp_path_factory.mktemp("tiny")
    network.save_pretrained(folder)
    transformers.PreTrainedTokenizerFast(tokenizer_object=digits).save_pretrained(folder)
    (folder / "text.txt").write_text("314159")
    return network, folder


def test_a_recording_is_the_top_k_of_the_models_router_logits(tiny, tmp_path):
    import torch

    network, folder = tiny
    record(str(folder), tmp_path / "t.npz", text=folder / "text.txt", layers=[2, 0])
    workload = load_workload(2, trace=tmp_path / "t.npz", layer=2)
    windows = [
        network(torch.tensor([w]), output_router_logits=True) for w in ([3, 1, 4, 1], [5, 9])
    ]
    best = torch.cat([window.router_logits[2] for window in windows]).detach().topk(2)
    assert workload.topk_ids.tolist() == best.indices.tolist()
    np.testing.assert_allclose(workload.topk_weights, best.values.softmax(-1), atol=1e-5)
    assert (workload.experts, workload.token_bytes) == (8, 32)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"layers": [3]}, "layer 3 has no experts"), ({"tokens": 7}, "from 1 to 6")],
)
def test_a_bad_option_is_refused_and_nothing_is_written(tiny, tmp_path, options, message):
    _, folder = tiny
    with pytest.raises(BadInput, match=message):
        record(str(folder), tmp_path / "t.npz", text=folder / "text.txt", **options)
    assert not list(tmp_path.iterdir())


def test_the_output_is_checked_before_any_model_is_loaded(tmp_path):
    with pytest.raises(BadInput, match="there is no folder"):
        record(str(tmp_path), tmp_path / "absent" / "t.npz")

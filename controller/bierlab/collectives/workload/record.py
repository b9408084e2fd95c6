"""Records the routing of a Hugging Face MoE model. Needs the `record` extra."""

import hashlib
import io
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bierlab.collectives.workload.models import from_config
from bierlab.errors import BadInput
from bierlab.files import DATA, check_writable, read_text, write_whole

SAMPLE_TEXT = DATA / "traces" / "sample.txt"
MAX_TEXT_BYTES = 16 << 20
WINDOW_TOKENS = 2048
"""A long text is read in separate windows, which bounds the memory that attention takes."""


@dataclass(frozen=True, eq=False)
class Recording:
    layers: list[int]
    topk_ids: NDArray[np.int32]
    """[tokens, layers, k]"""
    topk_weights: NDArray[np.float32]


def record(
    model: str,
    out: Path,
    *,
    text: Path = SAMPLE_TEXT,
    tokens: int | None = None,
    layers: Sequence[int] = (),
    progress: Callable[[str], None] = lambda _: None,
) -> Recording:
    """Run `model`, a hub name or a folder, over `text` on the CPU, and save its routing."""
    if out.suffix != ".npz":
        raise BadInput(f"a recording is an .npz file; write {out.stem}.npz")
    check_writable(out)
    words = read_text(text, MAX_TEXT_BYTES)
    versions = _versions()
    config = _pretrained("AutoConfig", model)
    try:
        shape = from_config(config.to_dict(), model)
    except BadInput as error:
        raise BadInput(f"{model}: {error}") from None
    token_ids = _first(_pretrained("AutoTokenizer", model)(words, verbose=False).input_ids, tokens)
    progress(f"loading {model}")
    network = _pretrained("AutoModelForCausalLM", model, dtype="float32", use_safetensors=True)
    recording = record_routing(network, token_ids, layers, progress)
    provenance = {
        "model": model,
        "revision": _revision(model),
        "dtype": "float32",
        "text": text.name,
        "text_sha256": hashlib.sha256(words.encode()).hexdigest(),
        **versions,
    }
    about = {"num_experts": shape.experts, "hidden_size": shape.hidden}
    about |= {"zero_expert_num": shape.zero_experts} if shape.zero_experts else {}
    arrays: dict[str, Any] = {**vars(recording), **about, "provenance": json.dumps(provenance)}
    np.savez_compressed(packed := io.BytesIO(), **arrays)
    write_whole(out, packed.getvalue())
    return recording


def record_routing(
    network: Any,
    token_ids: Sequence[int],
    layers: Sequence[int] = (),
    progress: Callable[[str], None] = lambda _: None,
) -> Recording:
    """The routing of a loaded transformers model, on any device, in `layers` or all MoE layers.

    It is taken from what each layer hands to its experts, so it is exact whatever the gate does.
    """
    import torch

    modules = _expert_modules(network, layers)
    seen: dict[int, list[tuple[Any, Any]]] = {layer: [] for layer in modules}
    hooks = [
        module.register_forward_pre_hook(partial(_note, seen[layer]), with_kwargs=True)
        for layer, module in modules.items()
    ]
    window = min(WINDOW_TOKENS, getattr(network.config, "max_position_embeddings", WINDOW_TOKENS))
    try:
        for start in range(0, len(token_ids), window):
            progress(f"routing tokens: {start:,} of {len(token_ids):,} done")
            batch = torch.tensor([token_ids[start : start + window]], device=network.device)
            with torch.inference_mode():
                network.base_model(input_ids=batch, use_cache=False)
    finally:
        for hook in hooks:
            hook.remove()
    ids, weights = (
        np.stack(
            [np.concatenate([call[part] for call in calls]) for calls in seen.values()], axis=1
        )
        for part in range(2)
    )
    return Recording(list(modules), ids, weights)


def _note(calls: list[tuple[Any, Any]], module: Any, args: Any, kwargs: Any) -> None:
    """Experts are called with the hidden states, then the ids and weights as [tokens, k]."""
    routing = [*args, *kwargs.values()][1:3]
    if len(routing) < 2 or routing[0].is_floating_point() or routing[0].shape != routing[1].shape:
        raise BadInput(f"{type(module).__name__} is not given top-k ids, so it cannot be recorded")
    ids, weights = (each.reshape(-1, each.shape[-1]).cpu() for each in routing)
    calls.append((ids.int().numpy().copy(), weights.float().numpy().copy()))


def _expert_modules(network: Any, layers: Sequence[int]) -> dict[int, Any]:
    named = ((re.search(r"\.(\d+)\.[a-z_.]*\bexperts$", n), m) for n, m in network.named_modules())
    modules = {int(match[1]): module for match, module in named if match}
    if not modules:
        raise BadInput(f"{type(network).__name__} has no `experts` modules to record")
    if missing := set(layers) - modules.keys():
        raise BadInput(f"layer {min(missing)} has no experts; choose from {sorted(modules)}")
    return {layer: modules[layer] for layer in sorted(layers or modules)}


def _first(token_ids: list[int], tokens: int | None) -> list[int]:
    if not token_ids:
        raise BadInput("the text is empty")
    if tokens is not None and not 1 <= tokens <= len(token_ids):
        raise BadInput(f"--tokens must be from 1 to {len(token_ids):,}, the length of the text")
    return token_ids[:tokens]


def _revision(model: str) -> str | None:
    """The hub's commit, which names the folder that its files are cached in."""
    from transformers.utils import cached_file

    return None if Path(model).is_dir() else Path(cached_file(model, "config.json")).parent.name


def _versions() -> dict[str, str]:
    remedy = "install the `record` extra, or `pip install torch 'transformers>=5'`"
    try:
        versions = {name: version(name) for name in ("torch", "transformers")}
    except PackageNotFoundError:
        raise BadInput(f"recording needs torch and transformers; {remedy}") from None
    if int(versions["transformers"].partition(".")[0]) < 5:
        raise BadInput(f"recording needs torch and transformers 5 or later; {remedy}")
    return versions


def _pretrained(kind: str, model: str, **options: Any) -> Any:
    import transformers

    try:
        return getattr(transformers, kind).from_pretrained(
            model, trust_remote_code=False, **options
        )
    except (OSError, ValueError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise BadInput(f"cannot load {model}: {cause}") from None

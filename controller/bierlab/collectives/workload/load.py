"""A workload from what a user typed: a model, a trace, or sizes."""

from dataclasses import replace
from pathlib import Path

from bierlab.collectives.workload import MAX_SLOTS, MAX_TOKEN_BYTES, Workload, gate
from bierlab.collectives.workload.models import DEFAULT, Model, load_model
from bierlab.collectives.workload.trace_checks import Trace
from bierlab.collectives.workload.trace_files import read_trace
from bierlab.errors import BadInput
from bierlab.units import format_size

DEFAULT_TOKENS = 128
"""For each rank, as in DeepEP's decoding benchmark."""


def load_workload(
    ranks: int,
    *,
    model: str | Path | None = None,
    trace: str | Path | None = None,
    layer: int | None = None,
    experts: int | None = None,
    top_k: int | None = None,
    token_bytes: int | None = None,
    tokens: int | None = None,
    skew: float | None = None,
    seed: int = 0,
) -> Workload:
    """Routing for `ranks` ranks, read from `trace` or else generated for `model`.

    `experts`, `top_k` and `token_bytes` override the model's. `tokens` is for each rank.
    """
    sizes = {"ranks": ranks, "--experts": experts, "--top-k": top_k, "--tokens": tokens}
    for option, value in {**sizes, "--token-bytes": token_bytes}.items():
        if value is not None and value < 1:
            raise BadInput(f"{option} must be at least 1, not {value}")
    if token_bytes and token_bytes > MAX_TOKEN_BYTES:
        raise BadInput(f"--token-bytes must be at most {format_size(MAX_TOKEN_BYTES)}")
    named = None if model is None else load_model(model)
    if trace is None:
        if layer is not None:
            raise BadInput("--layer picks a layer of a trace; add --trace or leave it out")
        shape = _resized(named, experts, top_k)
        workload = _generated(shape, ranks * (tokens or DEFAULT_TOKENS), skew or 0, seed)
        if not top_k and shape.top_k < (named or DEFAULT).top_k:
            note = f"top-{shape.top_k}, so every token goes to every expert (set --top-k)"
            workload = replace(workload, notes=(note,))
    else:
        if skew is not None:
            raise BadInput("--skew is for generated routing; leave it out with --trace")
        recorded = read_trace(trace, layer)
        _check_top_k(recorded, top_k or (named.top_k if named else None))
        workload = _replayed(recorded, named, experts, sized=token_bytes is not None)
        workload = _first_tokens(workload, ranks, tokens) if tokens else workload
    return _with_token_bytes(workload, token_bytes) if token_bytes else workload


def _resized(named: Model | None, experts: int | None, top_k: int | None) -> Model:
    if not (experts or top_k):
        return named or DEFAULT
    base = named or replace(DEFAULT, name="generated routing", groups=None)
    experts = experts or base.experts
    top_k = top_k or min(base.top_k, experts)
    resized = replace(base, experts=experts, top_k=top_k)
    return resized if named in (None, resized) else replace(resized, name=f"{base.name}, resized")


def _generated(model: Model, tokens: int, skew: float, seed: int) -> Workload:
    if not 0 <= skew <= gate.MAX_SKEW:
        raise BadInput(f"--skew must be from 0 (even load) to {gate.MAX_SKEW}, not {skew}")
    if seed < 0:
        raise BadInput(f"--seed must be 0 or more, not {seed}")
    if tokens * model.top_k > MAX_SLOTS:
        limit = MAX_SLOTS // model.top_k
        raise BadInput(f"{tokens:,} tokens in all pass the limit of {limit:,}; lower --tokens")
    name = f"{model.name}, skew {skew:g}" if skew else model.name
    ids, weights = gate.route(model, tokens, skew, seed)
    return Workload(name, model.experts, model.token_bytes, model.hidden, ids, weights)


def _check_top_k(trace: Trace, top_k: int | None) -> None:
    slots, used = trace.ids.shape[1], (trace.ids >= 0).sum(axis=1).max()
    if top_k and not used <= top_k <= slots:
        raise BadInput(
            f"{trace.name} is top-{slots}, not top-{top_k}; "
            "leave out --top-k, and name the model that it came from or none"
        )


def _replayed(trace: Trace, named: Model | None, experts: int | None, sized: bool) -> Workload:
    notes = list(trace.notes)
    if not (experts := experts or (named.experts if named else trace.experts)):
        experts = trace.highest_id + 1
        notes.append(f"{experts} experts, from the trace's highest id (set --experts or --model)")
    trace.check_ids(experts)
    model = named or (replace(DEFAULT, hidden=trace.hidden, fp8=False) if trace.hidden else DEFAULT)
    if not (named or trace.hidden or sized):
        size = f"{model.token_bytes:,}-byte tokens, as in {model.name}"
        notes.append(f"{size} (set --token-bytes or --model)")
    sizes = experts, model.token_bytes, model.hidden
    return Workload(trace.name, *sizes, trace.ids, trace.weights, tuple(notes))


def _first_tokens(workload: Workload, ranks: int, tokens: int) -> Workload:
    wanted, held = ranks * tokens, len(workload.topk_ids)
    if wanted > held:
        raise BadInput(
            f"{workload.name} has {held:,} tokens, too few for {tokens:,} on each of "
            f"{ranks:,} ranks; lower --tokens or leave it out"
        )
    ids, weights = workload.topk_ids[:wanted], workload.topk_weights[:wanted]
    return replace(workload, topk_ids=ids, topk_weights=weights)


def _with_token_bytes(workload: Workload, token_bytes: int) -> Workload:
    """Scale the hidden size too, so that combine keeps its proportion to dispatch."""
    hidden = max(1, round(workload.hidden * token_bytes / workload.token_bytes))
    return replace(workload, token_bytes=token_bytes, hidden=hidden)

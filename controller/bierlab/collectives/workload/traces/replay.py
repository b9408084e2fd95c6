"""A trace as a workload: the sizes that it leaves open, its senders, and its first tokens."""

from dataclasses import replace

import numpy as np

from bierlab.arrays import Ints, occurrences
from bierlab.collectives.workload import EMPTY, Workload
from bierlab.collectives.workload.models import DEFAULT, Model
from bierlab.collectives.workload.traces.names import folded
from bierlab.collectives.workload.traces.read import Trace
from bierlab.collectives.workload.traces.records import COUNTS
from bierlab.errors import BadInput

MAX_REPLAYED_SLOTS = 1 << 24
_MOST_LIKELY_TOP_K, _MOST_LIKELY_EXPERTS = 24, 1024
"""Past these, numbers are likelier counts than ids, unless the expert count is known."""


def traced_model(
    trace: Trace, named: Model | None, experts: int | None, top_k: int | None, sized: bool
) -> Model:
    """Each size from the user's option, else the named model, else the file, else a guess."""
    _check_top_k(trace, top_k or (named.top_k if named else trace.sizes.get("top_k")))
    hidden, notes = trace.sizes.get("latent") or trace.sizes.get("hidden"), []
    model = named or (replace(DEFAULT, hidden=hidden, fp8=False) if hidden else DEFAULT)
    zero_experts = named.zero_experts if named else trace.sizes.get("zero_experts", 0)
    if not (experts := experts or (named.experts if named else trace.sizes.get("experts"))):
        _check_not_counts(trace)
        experts, zero_experts = trace.highest_id + 1, 0
        notes.append(f"{experts} experts, from the trace's highest id (set --experts or --model)")
    if not (named or hidden or sized):
        size = f"{model.token_bytes:,}-byte tokens, as in {model.name}"
        notes.append(f"{size} (set --token-bytes or --model)")
    _check_ids(trace, experts + zero_experts)
    shape = experts, 1, model.hidden, model.fp8, None, zero_experts
    return Model(trace.name, *shape, (*trace.notes, *model.notes, *notes))


def replayed(trace: Trace, model: Model, ranks: int, tokens: int | None) -> Workload:
    rows, senders, notes = np.arange(len(trace.ids)), None, model.notes
    if trace.senders:
        field, senders = trace.senders
        rows = _by_sender(trace, field, senders, ranks, tokens)
        senders = senders[rows]
        sending = (
            f"{len(np.unique(senders)):,} of {ranks:,} ranks send, as the trace's {field!r} says"
        )
        notes += (f"{sending} (to spread tokens evenly, {_ignoring(field)})",)
    elif tokens:
        _check_enough(trace, len(rows), tokens * ranks, f"{tokens:,} on each of {ranks:,} ranks")
        rows = rows[: tokens * ranks]
    if len(rows) * trace.ids.shape[1] > MAX_REPLAYED_SLOTS:
        raise BadInput(f"{trace.name} passes the limit of {MAX_REPLAYED_SLOTS:,} ids; set --tokens")
    sizes = model.experts, model.token_bytes, model.hidden
    return Workload(trace.name, *sizes, trace.ids[rows], trace.weights[rows], notes, senders)


def _by_sender(trace: Trace, field: str, senders: Ints, ranks: int, tokens: int | None) -> Ints:
    """The rows in order of sender, with up to `tokens` of each."""
    if senders.max() >= ranks:
        raise BadInput(
            f"{trace.name}: {trace.rows.place(int(senders.argmax()))}: the sender is rank "
            f"{senders.max()}, but the topology has ranks 0 to {ranks - 1}; use a larger one, "
            f"or {_ignoring(field)}"
        )
    rows = np.argsort(senders, stable=True)
    if not tokens:
        return rows
    _check_enough(trace, int(np.bincount(senders).max()), tokens, f"{tokens:,} on any rank")
    return rows[occurrences(senders[rows]) < tokens]


def _ignoring(field: str) -> str:
    return f"set --trace-fields {folded(field)}=ignore"


def _check_enough(trace: Trace, held: int, wanted: int, what: str) -> None:
    if wanted > held:
        raise BadInput(
            f"{trace.name} has {len(trace.ids):,} tokens, too few for {what}; "
            "lower --tokens or leave it out" + "".join(f"\nnote: {note}" for note in trace.notes)
        )


def _check_top_k(trace: Trace, top_k: int | None) -> None:
    slots, used = trace.ids.shape[1], (trace.ids >= 0).sum(axis=1).max()
    if top_k and not used <= top_k <= slots:
        raise BadInput(
            f"{trace.name} is top-{slots}, not top-{top_k}, which --top-k, --model or the file "
            "itself gives; check that it came from that model"
        )


def _check_not_counts(trace: Trace) -> None:
    """Every layer's loads add up to the same: the tokens times k."""
    rows, k = trace.ids.shape
    same_sums = min(rows, k) >= 4 and not np.ptp(trace.ids.sum(axis=1))
    varied = len(np.unique(trace.ids)) > k
    if k > _MOST_LIKELY_TOP_K or trace.highest_id > _MOST_LIKELY_EXPERTS or (same_sums and varied):
        raise BadInput(f"{trace.name} {COUNTS}. If it is routing, set --experts")


def _check_ids(trace: Trace, choices: int) -> None:
    if trace.ids.max() >= choices:
        row, slot = np.argwhere(trace.ids >= choices)[0]
        raise BadInput(
            f"{trace.name}: {trace.rows.place(row)}: expert id {trace.ids[row, slot]} is out of "
            f"range for {choices} experts (0 to {choices - 1}, or {EMPTY} for an empty slot); "
            "check --experts and --model, and that these are ids, counted from 0, and not loads"
        )

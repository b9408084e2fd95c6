"""From a layer's rows to its tokens: choices gathered, and what is not routing left out."""

import re
from dataclasses import replace

import numpy as np

from bierlab.arrays import Flags, Ints, changes, occurrences
from bierlab.collectives.workload import EMPTY, MAX_TOP_K
from bierlab.collectives.workload.traces.names import Legend, folded, unclear
from bierlab.collectives.workload.traces.records import COUNTS, depth
from bierlab.collectives.workload.traces.rows import Array, Rows, coded
from bierlab.errors import BadInput

_SHORTEST_WARM_UP = 16
"""Servers warm up on hundreds of equal tokens. Real text repeats a routing a few times."""
_CHANCE = 1e-3
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*(e[-+]?\d+)?", re.I)
_WARM_UP = re.compile(r"warm.?up|dummy|profil", re.I)


def check_grouping(rows: Rows, legend: Legend) -> None:
    """Refuse an unknown field that sorts rows into groups, unless it is a measurement."""
    for name in _varying(rows, legend, None):
        values = set(rows.labels[name].tolist()) - {None, ""}
        if 1 < len(values) < len(rows.ids) and not any(_FRACTION.fullmatch(str(v)) for v in values):
            raise unclear(name, f"sorts the rows into {len(values):,} groups")


def _varying(rows: Rows, legend: Legend, *roles: str | None) -> list[str]:
    return [name for name, v in rows.labels.items() if depth(v) and legend.role(name) in roles]


def _key(rows: Rows, names: list[str]) -> Ints:
    columns = [rows.labels[name].tolist() for name in names]
    return coded(list(zip(*columns, strict=True)))[1] if names else np.zeros(len(rows.ids), int)


def gathered(rows: Rows, legend: Legend) -> Rows:
    """Rows of one expert each, gathered into a row for each token."""
    if not rows.single or not (names := _token_fields(rows, legend)):
        return rows
    legend.used.update(names)
    slots = _varying(rows, legend, "slot")
    key = _key(rows, [name for name in names if name not in slots])
    slot = _key(rows, slots) if slots else _slots(key)
    pair = coded(list(zip(key.tolist(), slot.tolist(), strict=True)))[1]
    turn = occurrences(pair)  # Numbers come again where each batch counts its tokens from 0.
    token = coded(list(zip(key.tolist(), turn.tolist(), strict=True)))[1]
    sizes = np.bincount(token)
    scattered = np.count_nonzero(changes(token)) > len(sizes)
    if sizes.max() > MAX_TOP_K or (np.ptp(sizes) and scattered and (turn.any() or not slots)):
        place = rows.place(int(np.argmax(token == sizes.argmax())))
        raise BadInput(
            f"{place}: {sizes.max()} rows have this {', '.join(names)}, so they may be of several "
            "tokens; number tokens apart, or add a column for the step or the slot"
        )

    def table(column: Array) -> Array:
        filled = np.full((len(sizes), sizes.max()), float(EMPTY))
        filled[token, occurrences(token)] = column[:, 0]
        return filled

    weights = None if rows.weights is None else table(rows.weights)
    firsts = rows.take(np.unique(token, return_index=True)[1])
    return replace(firsts, ids=table(rows.ids), weights=weights)


def _token_fields(rows: Rows, legend: Legend) -> list[str]:
    """Those that together tell one token's rows from another's."""
    tokens = _varying(rows, legend, "token") or _varying(rows, legend, "counter")[-1:]
    for name in _varying(rows, legend, "rank"):
        raise unclear(name, "could be the sender or the place in the top k", "sender, slot")
    if not _varying(rows, legend, "token", "slot"):
        for name in _varying(rows, legend, "count"):
            raise BadInput(f"{name!r} {COUNTS}")
    if tokens or _varying(rows, legend, "slot"):
        return tokens + _varying(rows, legend, "step", "sender", "slot")
    for name in _varying(rows, legend, "step"):
        if folded(name) not in legend.told and rows.places[0] > 0:
            raise unclear(
                name, "could tell tokens apart, or batches of top-1 tokens", "token, step"
            )
    for name in _varying(rows, legend, "ignore"):
        key = _key(rows, [name])
        if folded(name) not in legend.told and key.any() and _even_runs(key) is not None:
            raise unclear(name, "changes every few rows, so it could tell tokens apart", "token")
    return []


def _slots(key: Ints) -> Ints:
    """Each row's place in its token. Runs of one length are tokens, even if their keys repeat."""
    return occurrences(key if (run := _even_runs(key)) is None else run)


def _even_runs(key: Ints) -> Ints | None:
    """Each row's run of equal keys, if all runs have one length, of several rows."""
    run = np.cumsum(changes(key)) - 1
    lengths = np.bincount(run)
    return run if lengths.min() == lengths.max() > 1 else None


def unrouted(ids: Array) -> Flags:
    """Servers leave zeros for dense layers, and for tokens that they found in their cache."""
    return np.asarray((ids == 0).all(axis=1) & (ids.shape[1] > 1))


def kept(rows: Rows, legend: Legend, keep_warm_up: bool) -> Rows:
    """Without a server's warm-up, unless that is to be kept or is all there is."""
    warm_up = _marked(rows, legend) | _repeated(rows)
    if keep_warm_up:
        if warm_up.all() or not warm_up.any():
            raise BadInput("--keep-warm-up would have no effect: no row is left out as a warm-up")
        return rows
    if warm_up.all():
        legend.notes.append(
            "all its rows look like a server's warm-up, and they are run as routing"
        )
    elif warm_up.any():
        legend.notes.append(
            f"{warm_up.sum():,} of {len(warm_up):,} rows are a server's warm-up, the first at "
            f"{rows.place(int(warm_up.argmax()))}, and are left out (set --keep-warm-up)"
        )
        return rows.take(~warm_up)
    return rows


def _marked(rows: Rows, legend: Legend) -> Flags:
    marked = np.zeros(len(rows.ids), bool)
    for name in _varying(rows, legend, "step", "warm-up"):
        values, code = coded(rows.labels[name].tolist())
        flag = legend.role(name) == "warm-up"
        says = [
            str(v).lower() in ("true", "1") if flag else _WARM_UP.search(str(v)) for v in values
        ]
        marked |= np.array(says, bool)[code]
        legend.used.update([name] * any(says))
    return marked


def _repeated(rows: Rows) -> Flags:
    """Runs of one routing that are too long for how common it is in the rest of the layer."""
    both = rows.ids if rows.weights is None else np.nan_to_num(np.hstack([rows.ids, rows.weights]))
    starts = np.flatnonzero(np.append(True, (both[1:] != both[:-1]).any(axis=1)))
    lengths = np.diff(starts, append=len(both))
    long = lengths >= _SHORTEST_WARM_UP
    if not long.any():
        return np.zeros(len(both), bool)
    kind = np.unique(both[starts], axis=0, return_inverse=True)[1].ravel()
    elsewhere = np.bincount(kind, lengths * ~long)
    share = elsewhere / max(elsewhere.sum(), 1)
    long &= len(both) * share[kind] ** lengths < _CHANCE
    if rows.weights is not None and len(np.unique(both[:, -1])) > _SHORTEST_WARM_UP:
        long = np.isin(kind, kind[long])  # With real weights, no token matches by chance.
    return np.repeat(long, lengths)

"""What BMv2 made of a program, entries and frames, kept so that tests need no BMv2.

A recording holds its program, so an edit to the P4 does not spoil it. To cover the edit too, record
again:  cd tests && python -m support.vectors [SCENE ...]
"""

import json
import lzma
import sys
from pathlib import Path
from typing import NamedTuple

from bierlab.program import P4Program, shipped
from bierlab.switch import entries
from bierlab.switch.entries import Change, Update
from support import arrivals, externs, features
from support.bmv2_pipe import Bmv2Pipe

FOLDER = Path(__file__).parents[1] / "switch" / "vectors"
SCENES = {
    "leaf": (shipped, "drops", arrivals.of_a_busy_leaf),
    "collectives": (shipped, "drops", arrivals.of_collectives),
    "features": (
        lambda: features.FEATURES,
        "by_nibble",
        lambda count, seed: (features.ENTRIES, list(features.arrivals(count, seed))),
    ),
    "externs": (lambda: externs.EXTERNS, "commands", externs.scene),
}
"""The program, the counter that is compared too, and what makes the entries and the arrivals."""
RECORDED_FRAMES = {"leaf": 1200, "collectives": 700, "features": 1000, "externs": 1000}


class Recording(NamedTuple):
    program: P4Program
    entries: list
    arrivals: list
    outputs: list
    counts: list


def play(switch, scene, entries, arrivals):
    """The outputs and the counts. Copies are sorted, as BMv2's threads send them in any order."""
    switch.write(
        each if isinstance(each, Update) else Update(Change.INSERT, each) for each in entries
    )
    outputs = [sorted(switch.process(port, frame)) for port, frame in arrivals]
    return outputs, sorted(switch.counter(SCENES[scene][1]).items())


def on_bmv2(scene, count, seed=0):
    program, _, make = SCENES[scene]
    inputs, bmv2 = make(count, seed), Bmv2Pipe(program())
    try:
        return Recording(program(), *inputs, *play(bmv2, scene, *inputs))
    finally:
        bmv2.stop()


def load(scene):
    texts, *rest = _from_json(json.loads(lzma.decompress(_path(scene).read_bytes())))
    return Recording(P4Program(*texts), *rest)


def _save(scene, recording):
    texts = [recording.program.bmv2_json, recording.program.p4info_text]
    document = json.dumps(_to_json([texts, *recording[1:]]))
    _path(scene).write_bytes(lzma.compress(document.encode()))


def _path(scene):
    return FOLDER / f"{scene}.json.xz"


def _to_json(value):
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, Change):
        return {"Change": [value.value]}
    if isinstance(value, tuple):
        return {type(value).__name__: list(map(_to_json, value))}
    return list(map(_to_json, value)) if isinstance(value, list) else value


def _from_json(value):
    if not isinstance(value, dict):
        return list(map(_from_json, value)) if isinstance(value, list) else value
    ((kind, content),) = value.items()
    if kind == "bytes":
        return bytes.fromhex(content)
    items = _from_json(content)
    return tuple(items) if kind == "tuple" else getattr(entries, kind)(*items)


if __name__ == "__main__":
    for name in sys.argv[1:] or RECORDED_FRAMES:
        frames = RECORDED_FRAMES[name]
        recording = on_bmv2(name, frames)
        _save(name, recording)
        print(f"{name}: {frames} frames in, {sum(map(len, recording.outputs))} out")

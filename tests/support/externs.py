"""tests/switch/programs/externs/externs.p4: its commands, and seeded changes to its tables."""

import random
from enum import IntEnum

from bierlab.program import P4Program
from bierlab.switch.entries import (
    Change,
    DirectMeter,
    GroupMember,
    Lpm,
    MeterCell,
    ProfileGroup,
    ProfileMember,
    Rates,
    TableEntry,
    Update,
    WeightedAction,
)
from bierlab.switch.status import Refused
from support import features

SOURCE = features.SOURCE.parent / "externs" / "externs.p4"
EXTERNS = P4Program(
    *((SOURCE.parent / "build" / f"externs.{end}").read_text() for end in ("json", "p4info.txtpb"))
)
Op = IntEnum(
    "Op", "PACKETS BYTES POLICED PROFILE SELECTOR SHARED LEARN AGE REGISTER PARSED MIXED", start=0
)


def call(rng):
    if rng.randrange(2):
        return "answer", (rng.getrandbits(64),)
    return "answer_twice", (rng.getrandbits(32), rng.getrandbits(12))


def profile_change(rng):
    """It may well be one that a switch refuses."""
    change = rng.choice([Change.INSERT, Change.INSERT, Change.MODIFY, Change.DELETE])
    number, word = rng.randrange(1, 7), rng.randrange(4)
    target = rng.choice([{"member": number}, {"group": number}, {"group": number}])
    members = sorted(rng.sample(range(1, 7), rng.randrange(1, 4)))
    entities = [
        ProfileMember(rng.choice(["hops", "paths", "paths"]), number, *call(rng)),
        ProfileGroup("paths", number, tuple(GroupMember(n, rng.randrange(1, 4)) for n in members)),
        TableEntry("by_profile", (word,), "", member=number),
        TableEntry("by_selector", (Lpm(word, 32),), "", **target),
        TableEntry("by_same_selector", (word,), "", **target),
    ]
    return Update(change, rng.choices(entities, [3, 3, 1, 1, 1])[0])


def action_set_change(rng):
    actions = tuple(
        WeightedAction(*call(rng), rng.randrange(1, 4)) for _ in range(rng.randrange(1, 4))
    )
    word = rng.randrange(4)
    table, key = rng.choice([("by_selector", Lpm(word, 32)), ("by_same_selector", word)])
    return Update(rng.choice(list(Change)), TableEntry(table, (key,), "", action_set=actions))


def accepted(updates):
    switch = features.in_user_space(EXTERNS)
    for update in updates:
        try:
            switch.write([update])
            yield update
        except Refused:
            pass


def scene(count, seed=0):
    """Updates and arrivals. The meters earn no tokens, so that time does not matter."""
    rng = random.Random(seed)
    updates = list(accepted(profile_change(rng) for _ in range(600)))
    for index in range(3):
        policed = TableEntry("policed", (index,), rng.choice(["police", "NoAction"]))
        few, many = (Rates(0, rng.randrange(n), 0, rng.randrange(2 * n)) for n in (15, 1200))
        settings = MeterCell("by_packets", index, few), MeterCell("by_bytes", index, many)
        updates.append(Update(Change.INSERT, policed))
        updates += (Update(Change.MODIFY, s) for s in (*settings, DirectMeter(*policed[:2], few)))

    def frame():
        fields = rng.randrange(5), rng.getrandbits(12), rng.randrange(5), rng.getrandbits(80)
        return features.command(rng.choice(list(Op)), *fields, rng.randbytes(rng.randrange(40)))

    return updates, [(rng.randrange(4), frame()) for _ in range(count)]

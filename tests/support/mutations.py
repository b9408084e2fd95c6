"""Seeded damage to sample files, for checking that parsers fail only with BadInput."""

import contextlib
import json
import random
import re

from bierlab.errors import BadInput

# fmt: off
SPLICES = [
    b"", b"-1", b"0", b"1e999", b"9" * 40, b"9" * 5000, b"NaN", b"null", b"true", b"[]", b"{}",
    b"[[]]", b'""', b'"', b"[", b"]", b"{", b"}", b",", b";", b":", b"\t", b"\n", b" ", b"#",
    b"&a ", b"*a", b"<<", b"!!set ", b"? ", b"---\n", b"0.5", b"\x00", b"\xff", "²٣".encode(),
    b'"\\0"', b'"\\ud800"', b"1e-320", b"layer", b"topk_ids", b"weights", b"h1", b"s1:0",
]
# fmt: on


def mutations(sample: bytes, count: int, seed: int = 0):
    rng = random.Random(seed)
    tokens = re.findall(rb'"[^"\n]*"|\[[^\[\]]*\]|[\w.]+|.', sample, re.DOTALL)
    words = [i for i, token in enumerate(tokens) if len(token) > 1 or token.isalnum()]
    for _ in range(count):
        changed = tokens.copy()
        for _ in range(rng.choice([1, 1, 2, 4])):
            place = rng.choice(words) if rng.random() < 0.7 else rng.randrange(len(tokens))
            changed[place] = rng.choice(rng.choice([SPLICES, SPLICES, tokens]))
        yield b"".join(changed[: rng.randrange(len(changed))] if rng.random() < 0.05 else changed)


def json_mutations(sample: bytes, count: int, seed: int = 0):
    """Still JSON, so that most get past the parser: a value is removed, or replaced by another."""
    rng = random.Random(seed)
    odd = [
        None,
        True,
        -1,
        0,
        0.5,
        1e-320,
        1e308,
        10**40,
        float("nan"),
        "",
        "x",
        "$\\",
        [],
        {},
        [[]],
    ]
    for _ in range(count):
        data = json.loads(sample)
        places = list(_places(data))
        (holder, key), (other, its_key) = rng.sample(places, 2)
        if rng.random() < 0.15:
            del holder[key]
        else:
            holder[key] = json.loads(json.dumps(rng.choice([*odd, *[other[its_key]] * 3])))
        yield json.dumps(data).encode()


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def accepted(read, path, sample: bytes, count: int, damage=mutations):
    """What `read(path)` returns for those mutations of `sample` that it does not refuse."""
    results = []
    for content in damage(sample, count):
        path.write_bytes(content)
        with contextlib.suppress(BadInput):
            results.append(read(path))
    return results

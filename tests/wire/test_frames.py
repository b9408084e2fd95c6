from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.l2 import Ether

from bierlab.wire import frames
from bierlab.wire.bier import BIER, bift_id
from bierlab.wire.multiwrite import Kind, MultiWrite, Target

ORIGIN = frames.Origin(7, "02:00:00:00:00:07", "10.0.0.7")
WORD = st.integers(0, 2**32 - 1)


@given(
    positions=st.sets(st.integers(1, 256), min_size=2, max_size=16),
    si=st.integers(0, 15),
    entropy=st.integers(0, 2**20 - 1),
    each_own_address=st.booleans(),
    payload=st.binary(max_size=300),
    words=st.tuples(WORD, WORD, WORD, WORD, WORD),
)
def test_a_patched_template_equals_the_frame_that_scapy_builds(
    positions, si, entropy, each_own_address, payload, words
):
    ids = tuple(si * 256 + position for position in sorted(positions))
    addresses = tuple(1000 * bfr_id for bfr_id in ids) if each_own_address else ()
    header = frames.header(ORIGIN, 3, Kind.WRITE, ids, entropy, len(payload), addresses)
    patched = bytes(frames.fill(header, payload, frames.ASK, 513, 9, *words))

    mask = sum(1 << position - 1 for position in positions)
    named = dict(zip(("seq", "floor", "stamp", "address", "ticket"), words, strict=True))
    targets = [Target(bfr_id=i, address=a) for i, a in zip(ids, addresses, strict=False)]
    built = frames.packet(
        ORIGIN,
        BIER(bift_id=bift_id(256, 3, si), ttl=255, entropy=entropy, bitstring=mask),
        MultiWrite(flags="ask", op=513, step=9, receivers=mask, targets=targets, **named),
    )
    assert patched == bytes(built / payload)
    assert frames.entropy_of(patched) == Ether(patched)[BIER].entropy == entropy
    sent = {"peer": ORIGIN.bfr_id, "port": built["UDP"].dport, "count": len(targets)}
    sent |= {"kind": Kind.WRITE, "flags": frames.ASK, "op": 513, "step": 9, **named}
    fields = frames.Fields().read(patched)
    assert {name: getattr(fields, name) for name in fields.__slots__} == sent

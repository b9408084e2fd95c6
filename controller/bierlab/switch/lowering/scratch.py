"""The fixed part of a frame's scratch memory. Slots are of 8 bytes."""

from itertools import count

from bierlab.switch.layout import MAX_FRAME_BYTES
from bierlab.switch.lowering.code import FAULTED, Address, Code
from bierlab.switch.lowering.words import Word

_slots = (FAULTED + 8 * index for index in count(1))

# What a pass asks for, as BMv2's packet registers do. They are cleared together.
REQUESTS = EXITED = next(_slots)
CLONE_SESSION = next(_slots)  # plus one, so that 0 is none
CLONE_FIELDS = next(_slots)
RESUBMIT_FIELDS = next(_slots)
RECIRCULATE_FIELDS = next(_slots)
DIGEST = next(_slots)
REQUESTS_BYTES = 48

# The traffic manager.
ARRIVAL_PORT = next(_slots)
IN_HAND = next(_slots)
NEXT_REPLICA = next(_slots)
QUEUE_HEAD = next(_slots)
QUEUE_TAIL = next(_slots)
QUEUE_USED = next(_slots)
HOLDS_LOCK = next(_slots)

# A table lookup, and a hash.
NEXT_SHAPE = next(_slots)
SHAPE = next(_slots)
RECORD = next(_slots)  # or a candidate, or a member of a value set
STEPS = next(_slots)
HASH_AT = next(_slots)
HASH_END = next(_slots)
HASH = next(_slots)

# The platforms.
OUTPUTS = next(_slots)
CALL = next(_slots)
"""The address of a compiled caller's `exchange.Call`, or 0."""
UNCHANGED_TAIL = next(_slots)
"""How many of FRAME's last bytes the kernel's own copy of the frame ends with."""
ORIGIN = next(_slots)
SEAT = ORIGIN + 4
"""Which of the switches that share an eBPF program has the frame."""

# eBPF reaches 32 KiB from a pointer in one instruction, so what is used word by word comes first.
TEMPORARIES = range(256, 8192)

# A packet: all that a copy of it takes along besides its frame. Its headers and metadata follow.
PACKET = Address(TEMPORARIES.stop)
_slots = (PACKET + 8 * index for index in count())
USES_WIDE = next(_slots)  # a byte for each wide part
FRAME_BYTES = next(_slots)
PARSED_BYTES = next(_slots)
RECEIVED_BYTES = next(_slots)  # what counters add
CURRENT_BYTES = next(_slots)  # follows setValid and setInvalid, and is egress's packet_length
SENT_BYTES = next(_slots)  # plus one, if truncate() set a limit
PAST_INGRESS = next(_slots)
REPLICAS = next(_slots)
PORT = next(_slots)
TAIL_BYTES = next(_slots)  # the frame's last, which are still the caller's tail and not in FRAME
FIELDS = next(_slots)

MAX_PACKET_BYTES = 1 << 16
MAX_HEADERS_BYTES = MAX_FRAME_BYTES
SLACK = 64
"""Room after a buffer for loads of a whole word, and for padding."""
FRAME = PACKET + MAX_PACKET_BYTES + SLACK
OUTPUT_PORT = FRAME + MAX_FRAME_BYTES + SLACK
OUTPUT = OUTPUT_PORT + 8
END = OUTPUT + MAX_HEADERS_BYTES + MAX_FRAME_BYTES + SLACK


def append_payload(code: Code, head: Word, tail: Word) -> None:
    """Complete the frame in OUTPUT, which has `head` bytes of headers."""
    parsed = code.bounded(code.load(PARSED_BYTES), MAX_FRAME_BYTES)
    code.copy(OUTPUT + code.bounded(head, MAX_FRAME_BYTES), FRAME + parsed, tail)

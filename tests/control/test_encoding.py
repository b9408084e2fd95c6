import sys

from bierlab.control import encoding
from bierlab.program import shipped
from bierlab.switch.entries import Change, MulticastGroup, Replica, TableEntry, Update


def test_a_multicast_group_is_encoded_once_for_all_switches():
    codec = encoding.codec_of(shipped())
    update = Update(Change.INSERT, MulticastGroup(7, (Replica(1),)))
    assert encoding.update(codec, update) is encoding.update(codec, update)


def test_no_table_entry_is_kept_once_it_is_encoded():
    entry = TableEntry("macs", (1,), "set_mac", (0x020000000007,))
    references = sys.getrefcount(entry)
    encoding.update(encoding.codec_of(shipped()), Update(Change.MODIFY, entry))
    assert sys.getrefcount(entry) == references

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bierlab.errors import BadInput
from bierlab.units import (
    format_rate,
    format_size,
    format_time,
    parse_fraction,
    parse_rate,
    parse_size,
    parse_time,
)


@pytest.mark.parametrize(
    ("parse", "value", "spellings"),
    [
        (parse_size, 4 << 20, "4M|4m|4MiB|4 mib|4Mi|4096K|4194304|4_194_304 bytes| 4\xa0MiB "),
        (parse_size, 40_000_000, "40MB|40 mb|4e7|0.04GB"),
        (
            parse_rate,
            1e8,
            "100M|100Mbit|100MBit/s|100mbps|100 Mb/s|0.1 Gbit/s|1e8|12.5MB/s|12.5MBps",
        ),
        (parse_rate, 1e11, "100GbE|100G|100 Gbits/sec"),
        (parse_time, 0.0002, "200us|200 \xb5s|200\u03bcs|0.2ms|2e-4s|200000NS"),
        (parse_time, 0, "0|0ms"),
        (parse_fraction, 0.01, "1%|1 %|0.01|.01|1e-2"),
    ],
)
def test_every_spelling_gives_the_same_value(parse, value, spellings):
    assert {parse(text) for text in spellings.split("|")} == {value}


@pytest.mark.parametrize(
    ("parse", "text", "cause"),
    [
        (parse_size, "4Mbit", "not a size"),
        (parse_size, "1.5", "whole number"),
        (parse_size, "1,5M", "comma"),
        (parse_size, "-1", "negative"),
        (parse_size, "1e99", "too large"),
        (parse_rate, "100", "100Mbit"),
        (parse_rate, "100MBPS", "bits or bytes"),
        (parse_rate, "0Mbit", "not a rate"),
        (parse_time, "20", "needs a unit"),
        (parse_time, "nan", "not a time"),
        (parse_fraction, "1", "write 1%"),
        (parse_fraction, "101%", "more than 100%"),
    ],
)
def test_a_doubtful_quantity_is_refused_with_the_cause(parse, text, cause):
    with pytest.raises(BadInput, match=cause):
        parse(text)


def test_quantities_print_in_their_largest_unit():
    assert [format_size(n) for n in (0, 1023, 1536, 4 << 20)] == [
        "0 B",
        "1023 B",
        "1.5 KiB",
        "4 MiB",
    ]
    assert [format_rate(n) for n in (2e7, 999_999_999)] == ["20 Mbit/s", "1 Gbit/s"]
    assert [format_time(n) for n in (0, 0.0015, 12_340)] == ["0 s", "1.5 ms", "12340 s"]


@given(st.floats(1e3, 1e13))
def test_what_is_printed_reads_back(value):
    assert parse_size(format_size(int(value))) == pytest.approx(value, rel=1e-3)
    assert parse_rate(format_rate(value)) == pytest.approx(value, rel=1e-3)
    assert parse_time(format_time(value / 1e11)) == pytest.approx(value / 1e11, rel=1e-3)


@given(st.from_regex(r"\A[0-9.]{1,4}[ eE]?[-kKmMgGiIbBsSpu/%\u0130\u0131\u212a\u017f]{0,4}\Z"))
def test_any_text_is_a_quantity_or_bad_input(text):
    for parse in (parse_size, parse_rate, parse_time, parse_fraction):
        with contextlib.suppress(BadInput):
            assert parse(text) >= 0

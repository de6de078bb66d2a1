"""SSEDecoder against the WHATWG rules, at every cut."""

import random
import re

import pytest
from holdback import Limits, SSEDecoder, Withheld
from random_cases import SCALE, single_cuts


def decode(chunks, **options):
    decoder = SSEDecoder(**options)
    events = [event for chunk in chunks for event in decoder.push(chunk)]
    decoder.finish()
    return events


def cuttings(data):
    return [*single_cuts(data), [data[n : n + 1] for n in range(len(data))]]


def fields(chunks):
    return [(event.event, event.data, event.id) for event in decode(chunks)]


def message(data, last_id=""):
    return "message", data, last_id


@pytest.mark.parametrize(
    ("stream", "expected"),
    [
        ("data: é中😀\n\n", [message("é中😀")]),
        ("\ufeffdata: a\n\n", [message("a")]),
        ("\ufeff\ufeffdata: a\n\ndata: \ufeffb\n\n", [message("\ufeffb")]),
        ("data: a\r\n\r\ndata: b\r\rdata: c\n\r\n", [message("a"), message("b"), message("c")]),
        ("data: a\r\ndata: b\rdata: c\n\r", [message("a\nb\nc")]),
        ("data: a\u2028b\u2029c\x85d\x0be\x0cf\n\n", [message("a\u2028b\u2029c\x85d\x0be\x0cf")]),
        (": note\n\n:\ndata: a\n: data: b\n\n", [message("a")]),
        ("data:a\n\ndata:  b \n\ndata:\tc: d\n\n", [message(d) for d in ("a", " b ", "\tc: d")]),
        ("data\n\ndata\ndata\n\ndata:\n\n", [message(""), message("\n"), message("")]),
        ("Data: a\ndata : b\n data: c\nother: d\n\n", []),
        ("event: a\nevent: b\ndata: 1\n\ndata: 2\n\n", [("b", "1", ""), message("2")]),
        ("event: a\n\ndata: 1\n\nevent: a\nevent\ndata: 2\n\n", [message("1"), message("2")]),
        ("id: 7\n\ndata: a\n\nid: \0\ndata: b\n\n", [message("a", "7"), message("b", "7")]),
        ("id: 7\ndata: a\n\nid\ndata: b\n\n", [message("a", "7"), message("b")]),
        ("data: a\n\ndata: b\n", [message("a")]),
        ("data: a", []),
        ("\n\n\r\n", []),
    ],
)
def test_the_standard(stream, expected):
    for chunks in cuttings(stream.encode()):
        assert fields(chunks) == expected, chunks


@pytest.mark.parametrize(
    ("value", "expected"), [("250", 250), ("007", 7), *((v, None) for v in ["", "+1", "1 ", "１"])]
)
def test_retry_takes_ascii_digits_only(value, expected):
    for chunks in cuttings(f"retry: {value}\ndata: a\n\n".encode()):
        assert [event.retry for event in decode(chunks)] == [expected]


def whole_stream_reference(text):
    events, name, data, last_id = [], "", [], ""
    for line in re.split("\r\n|\n|\r", text.removeprefix("\ufeff"))[:-1]:
        field, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if not line:
            events += [(name or "message", "\n".join(data), last_id)] * bool(data)
            name, data = "", []
        elif field == "data":
            data.append(value)
        elif field == "event":
            name = value
        elif field == "id" and "\0" not in value:
            last_id = value
    return events


def test_random_streams():
    parts = ["data", "data: ", "data:", "event: ", "id: ", ":", " ", "a", "é😀", "\0", "\ufeff"]
    parts += ["x" * 70, "\n", "\n", "\n\n", "\n\n", "\r", "\r\n", "\ndata: "]
    for seed in range(300 * SCALE):
        rng = random.Random(seed)
        text = "".join(rng.choices(parts, k=rng.randrange(30)))
        expected = whole_stream_reference(text)
        for chunks in cuttings(text.encode()):
            assert fields(chunks) == expected, chunks


@pytest.mark.parametrize("bad", [b"\xff", b"\xc3", b"\xc0\xaf", b"\xed\xa0\x80"])
def test_invalid_utf8_is_an_invalid_event(bad):
    for chunks in cuttings(b"data: a" + bad + b"\n\n"):
        with pytest.raises(Withheld, match="invalid_event"):
            decode(chunks)


@pytest.mark.parametrize("kind", [bytearray, memoryview])
def test_any_buffer_is_taken(kind):
    assert fields([kind(b"data: a\n\n")]) == [message("a")]


@pytest.mark.parametrize(("limit", "count"), [("max_event_bytes", 3), ("max_total_bytes", 1)])
def test_exactly_at_a_limit_passes(limit, count):
    event = b"data: 0123456789\n\n"
    for chunks in cuttings(event * count):
        assert len(decode(chunks, limits=Limits(**{limit: len(event)}))) == count
        with pytest.raises(Withheld, match="too_large"):
            decode(chunks, limits=Limits(**{limit: len(event) - 1}))


def test_an_endless_line_fails_before_its_end_and_stays_failed():
    decoder = SSEDecoder(limits=Limits(max_event_bytes=1000))
    assert decoder.push(b": " + b"x" * 900) == []
    for chunk in (b"x" * 100, b"\n\ndata: a\n\n"):
        with pytest.raises(Withheld, match="too_large"):
            decoder.push(chunk)


def test_a_large_event_in_small_reads():
    data = b"data: " + b"x" * 4_000_000 + b"\n\n"
    (event,) = decode(data[n : n + 100] for n in range(0, len(data), 100))
    assert event.data == "x" * 4_000_000

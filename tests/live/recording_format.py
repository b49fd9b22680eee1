"""Reads and writes recordings as docs/recording-format.md describes them, sharing no code."""

import struct
import zlib
from collections import Counter, defaultdict

import zstandard

MAGIC = b"\x89WHYLAT\n"
CHUNK_HEADER = struct.Struct("<4sIIIQQIII")
WORD = 2**64

# A field's coding is its first character: ~ delta, + offset, $ text, none plain.
LAYOUTS = {
    "span": "~start +end $name kind $detail tid cpu flags address $source pid $stack "
            "mechanism ~waker_time waker_tid waker_cpu $object",
    "gap": "~start +end tid",
    "iteration": "~start +middle +end ~index flags series tid cpu $label backlog",
    "sample": "~time ip offset $symbol $object tid cpu",
    "loss": "~start +end count reason",
    "sync": "~keep_from ~next_index series",
    "series": "id $name message_bytes threshold median gap_floor flags shape abandoned",
    "latency": "~time series count sum min max squares_low squares_high",
    "fact": "$key $value",
    "note": "$text",
    "counter": "~start +end $name increase role",
    "clock_offset": "~offset error",
    "row": " ".join(["$table", *(f"$text{i}" for i in range(8)), *(f"n{i}" for i in range(24))]),
    "participant": "host clock role",
    "pause": "~start +end series",
}
TYPES = list(LAYOUTS)
FIELDS = {name: [(word[0], word.lstrip("~+$")) for word in layout.split()]
          for name, layout in LAYOUTS.items()}
KINDS = ("timer irq ipi nmi softirq preempt throttled stopped blocked fault syscall transport "
         "stall fabric code signal disk network").split()


def varint(value):
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7f | 0x80)
        value >>= 7
    return bytes([*out, value])


def take_varint(stream):
    value = shift = 0
    for byte in stream:
        value |= (byte & 0x7f) << shift
        shift += 7
        if byte < 0x80:
            return value
    return None


def signed(value):
    return (value + WORD // 2) % WORD - WORD // 2


def latency_fields(durations):
    """The fields of a latency record, from a Counter of nanoseconds."""
    buckets = Counter()
    for ns, count in durations.items():
        shift = max(ns.bit_length() - 8, 0)
        buckets[(shift << 7) + (ns >> shift)] += count
    packed, following = b"", 0
    for bucket in sorted(buckets):
        packed += varint(bucket - following) + varint(buckets[bucket])
        following = bucket + 1
    high, low = divmod(sum(ns * ns * count for ns, count in durations.items()), WORD)
    return dict(count=durations.total(), sum=sum(ns * count for ns, count in durations.items()),
                min=min(durations), max=max(durations), squares_low=low, squares_high=high,
                bytes=packed)


def encode(events):
    """Writes every field of every event; an event is a dict with "type" and perhaps "side"."""
    out, texts, previous = bytearray(), {None: 0}, defaultdict(int)
    for event in events:
        fields, side, values = FIELDS[event["type"]], min(event.get("side", 0), 1), b""
        if side:
            out += b"\1\1" + varint(event["side"])
        for coding, name in fields:
            value = event.get(name, None if coding == "$" else 0)
            if coding == "$":
                if value not in texts:
                    texts[value] = len(texts)
                    out += b"\2\0" + varint(len(value.encode())) + value.encode()
                value = texts[value]
            elif coding == "+":
                value = (value - event[fields[0][1]]) % WORD
            elif coding == "~":
                change = signed(value - previous[event["type"], side, name])
                previous[event["type"], side, name] = value
                value = (change << 1 ^ change >> 63) % WORD
            values += varint(value)
        out += varint((TYPES.index(event["type"]) + 1) << 2 | ("bytes" in event) << 1 | side)
        out += varint(2**len(fields) - 1) + values
        if "bytes" in event:
            out += varint(len(event["bytes"])) + event["bytes"]
    return bytes(out)


def decode(block):
    stream, texts, previous, selected = iter(block), [None], defaultdict(Counter), 1
    while (head := take_varint(stream)) is not None:
        present = take_varint(stream)
        values = {i: take_varint(stream) for i in range(present.bit_length()) if present >> i & 1}
        extra = bytes(next(stream) for _ in range(take_varint(stream) if head & 2 else 0))
        if head == 1:
            selected = values[0]
            continue
        if head >> 2 == 0:
            texts.append(extra.decode())
            continue
        event = {"type": TYPES[(head >> 2) - 1], "side": selected if head & 1 else 0}
        fields, state = FIELDS[event["type"]], previous[head & ~2]
        for number, (coding, name) in enumerate(fields):
            if (value := values.get(number)) is not None:
                state[name] = state[name] + (value >> 1 ^ -(value & 1)) if coding == "~" else value
            base = state[fields[0][1]] if coding == "+" else 0
            event[name] = texts[state[name]] if coding == "$" else signed(base + state[name])
        yield event


def with_checksum(header):
    return header + struct.pack("<I", zlib.crc32(header))


def file_header(version=2):
    return with_checksum(MAGIC + struct.pack("<I", version))


def chunk(sequence, block, times=(0, 0), kind=b"EVTS", claimed_bytes=None):
    payload = zstandard.compress(block).ljust(len(block) // 32 + 1, b"\0") if block else b""
    return with_checksum(CHUNK_HEADER.pack(kind, sequence, len(payload),
                                           claimed_bytes or len(block), *times, 0, 0,
                                           zlib.crc32(payload))) + payload


def write_events(path, batches):
    """Makes a whole recording, with a chunk for each list of events."""
    chunks = []
    for events in batches:
        times = [event[key] for event in events for key in ("start", "end")
                 if key in event and not event.get("side")] or [0]
        chunks.append(chunk(len(chunks), encode(events), (min(times), max(times))))
    path.write_bytes(file_header() + b"".join(chunks) + chunk(len(chunks), b"", kind=b"DONE"))
    return path


def read_chunks(data):
    """Each whole chunk of events: where it ends in the file, and its block."""
    assert data[:16] in (file_header(1), file_header(2))
    offset = 16
    while len(header := data[offset:offset + 48]) == 48:
        assert header == with_checksum(header[:-4])
        kind, _, stored, size, *_, checksum = CHUNK_HEADER.unpack(header[:-4])
        payload = data[offset + 48:(offset := offset + 48 + stored)]
        if len(payload) == stored and kind == b"EVTS":
            assert zlib.crc32(payload) == checksum
            block = zstandard.ZstdDecompressor().decompressobj().decompress(payload)
            assert len(block) == size
            yield offset, block


def read_events(path):
    return [event for _, block in read_chunks(path.read_bytes()) for event in decode(block)]

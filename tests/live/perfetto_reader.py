"""Decodes a Perfetto trace with Google's protobuf library, without whylat's schema."""

from collections import defaultdict
from dataclasses import dataclass

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

# From Perfetto's trace_packet, track_descriptor, track_event and debug_annotation protos.
TRACE = {1: "packet"}
PACKET = {8: "timestamp", 10: "trusted_packet_sequence_id", 11: "track_event",
          60: "track_descriptor"}
TRACK = {1: "uuid", 2: "name", 5: "parent_uuid", 8: "counter", 11: "child_ordering",
         12: "sibling_order_rank"}
EVENT = {4: "debug_annotations", 9: "type", 11: "track_uuid", 22: "categories", 23: "name",
         30: "counter_value", 47: "flow_ids"}
ANNOTATION = {3: "uint_value", 6: "string_value", 7: "pointer_value", 10: "name"}
BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4


@dataclass
class Slice:
    host: str
    track: str
    start: int
    end: int
    name: str
    category: str
    arguments: dict
    depth: int


def parse(data, names):
    fields = defaultdict(list)
    for field in UnknownFieldSet(Empty.FromString(data)):
        fields[names[field.field_number]].append(field.data)
    return fields


def arguments_of(event):
    arguments = {}
    for annotation in (parse(data, ANNOTATION) for data in event["debug_annotations"]):
        name = annotation.pop("name")[0].decode()
        ((value,),) = annotation.values()
        arguments[name] = value.decode() if isinstance(value, bytes) else value
    return arguments


def read_packets(path):
    tracks, events = {}, []
    for packet in (parse(data, PACKET) for data in parse(path.read_bytes(), TRACE)["packet"]):
        assert packet["trusted_packet_sequence_id"][0]
        for track in (parse(data, TRACK) for data in packet["track_descriptor"]):
            assert track["uuid"][0] not in tracks and set(track["parent_uuid"]) <= set(tracks)
            tracks[track["uuid"][0]] = track
        for event in (parse(data, EVENT) for data in packet["track_event"]):
            assert bool(tracks[event["track_uuid"][0]]["counter"]) == (event["type"] == [COUNTER])
            events.append((packet["timestamp"][0], event))
    return tracks, events


def read_slices(path):
    """Pairs events as Perfetto does: in a stable sort by time, an end closes the last begin."""
    tracks, events = read_packets(path)
    stacks, slices = defaultdict(list), []
    for time, event in sorted(events, key=lambda pair: pair[0]):
        track, stack = tracks[event["track_uuid"][0]], stacks[event["track_uuid"][0]]
        if event["type"] == [END]:
            stack.pop().end = time
            continue
        name, category = (b"".join(event[key]).decode() for key in ("name", "categories"))
        arguments = arguments_of(event) | {"value": value for value in event["counter_value"]}
        slices.append(Slice(tracks[track["parent_uuid"][0]]["name"][0].decode(),
                            track["name"][0].decode(), time, time, name, category, arguments,
                            len(stack)))
        if event["type"] == [BEGIN]:
            stack.append(slices[-1])
    assert not any(stacks.values())
    return slices

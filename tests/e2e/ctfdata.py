"""Builds small traces in LTTng's formats."""

import io
import json
import struct
import tarfile

from harness import fixture


def archive(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return out.getvalue()


def files_of(name):
    with tarfile.open(fileobj=io.BytesIO(fixture(name))) as tar:
        return {entry.name: tar.extractfile(entry).read() for entry in tar if entry.isfile()}


def tsdl(order, fields):
    return f"""/* CTF 1.8 */
        typealias integer {{ size = 8; }} := unsigned char;
        trace {{ byte_order = {order}; }};
        clock {{ name = c; freq = 1000; offset_s = 5; }};
        stream {{ event.header := struct {{ integer {{ size = 8; map = clock.c.value; }} timestamp; }}; }};
        event {{ name = "e"; fields := struct {{ {fields} }}; }};""".encode()


def variants():
    """Metadata, and a stream of two events."""
    fields = """enum : unsigned char { word, pairs } tag; unsigned char n;
        variant <tag> { string word; struct { struct { unsigned char x[n]; string s; } all[2]; } pairs; } v;"""
    return tsdl("le", fields), b"\1\0\0hi\0" + b"\2\1\1\7a\0\x08\xff\0"


def ctf_2():
    """Metadata, and a stream of two events."""
    flag = {"type": "fixed-length-boolean", "length": 8, "byte-order": "big-endian"}
    huge = {"type": "variable-length-unsigned-integer", "mappings": {"huge": [[2**63, 2**64 - 1]]}}
    maybe = {"type": "optional", "selector-field-location": {"path": ["has"]}, "field-class": "signed"}
    members = [{"name": name, "field-class": each} for name, each in (("has", flag), ("u", huge), ("s", maybe))]
    fragments = [
        {"type": "preamble", "version": 2},
        {"type": "field-class-alias", "name": "signed", "field-class": {"type": "variable-length-signed-integer"}},
        {"type": "data-stream-class"},
        {
            "type": "event-record-class",
            "name": "e",
            "payload-field-class": {"type": "structure", "member-classes": members},
        },
    ]
    metadata = "".join(f"\x1e{json.dumps(fragment)}\n" for fragment in fragments).encode()
    return metadata, b"\1\5\xbf\x7f" + b"\0" + b"\xff" * 9 + b"\1"


def ltt_files(order, alignment):
    """An LTTng 0.x trace with one event."""

    def channel(events, lost=0):
        body = b""
        for word, *payload in events:
            for item in struct.pack(order + "I", word), *payload:
                size = 1 if isinstance(item, str) else min(len(item), alignment or 1)
                body += bytes(-len(body) % size) + (item.encode() + b"\0" if isinstance(item, str) else item)
        start, size = 2**27 - 10, 68 + len(body)
        fields = start, start + 50, 0x00D6B7ED, 2, 6, 4, alignment, 1, 0, 500_000_000, 1, size, size, lost, 0
        return struct.pack(order + "QQI4BQQQ5I", *fields) + body

    sizes = [bytes([size]) for size in (4, 4, 4, 4, alignment)]
    described = [
        (0, "net", "rx", struct.pack(order + "H", 3), *sizes),
        (1 << 27, "net", "rx", "len #2d%ld dev %s from #n4u%lu"),
    ]
    event = 3 << 27 | 5, struct.pack(order + "h", -7), "eth", struct.pack(">I", 0x7F000001)
    return {"metadata_0": channel(described), "net_2": channel([event], lost=9)}


KERNEL_TSDL = """/* CTF 1.8 */
    typealias integer { size = 8; } := u8;
    typealias integer { size = 8; map = clock.c.value; } := time;
    trace { byte_order = le; packet.header := struct { u8 stream_id; }; };
    env { tracer_name = "lttng-modules"; };
    clock { name = c; freq = 1000000000; offset = 1000; };
    struct context { time timestamp_begin; u8 packet_size; u8 events_discarded; u8 cpu_id; };
    struct header { u8 id; time timestamp; };
    stream { id = 0; packet.context := struct context; event.header := struct header; };
    stream { id = 1; packet.context := struct context; event.header := struct header; };
    event { name = sched_switch; id = 0; stream_id = 0; fields := struct { u8 prev_tid; u8 next_tid; }; };
    event { name = lttng_statedump_process_state; id = 1; stream_id = 0; fields := struct { u8 tid; u8 pid; }; };
    event { name = sched_process_fork; id = 2; stream_id = 0; fields := struct { u8 child_tid; u8 child_pid; }; };
    event { name = work; id = 3; stream_id = 0; fields := struct { u8 n; }; };
""".encode()
OTHER_CHANNEL = b"event { name = work; id = 3; stream_id = 1; fields := struct { u8 n; }; };"
SWITCH, DUMP, FORK, WORK = range(4)
CTF_FILE = 7


def packet(*events, cpu=0, channel=0, discarded=0):
    """Each event is its id, its time and its fields."""
    body = b"".join(map(bytes, events))
    return bytes([channel, events[0][1], 8 * (5 + len(body)), discarded, cpu]) + body

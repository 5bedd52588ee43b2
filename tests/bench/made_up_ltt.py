"""A trace in LTTng 0.x's format, which no kernel of today can record: made-up syscalls, faults and switches."""

import io
import random
import struct
import tarfile
from typing import IO

import repeat

CLOCK_BITS, HEADER_SIZE, SUBBUFFER_EVENTS, DISTINCT_EVENTS = 27, 68, 10_000, 100_000

# A name, the format, the fields' sizes, how many values each field takes, and how often the event comes.
MARKERS = [
    ("syscall_entry", "ip #p%ld syscall_id #2u%u", "QH", (2000, 60), 10),
    ("syscall_exit", "ret %ld", "q", (500,), 10),
    ("page_fault_entry", "ip #p%lu address #p%lu write_access #1u%u", "QQB", (2000, 1 << 20, 2), 4),
    ("sched_schedule", "prev_pid %d next_pid %d prev_state #2d%ld", "iih", (200, 200, 3), 1),
]


def subbuffer(events: bytes, start: int, end: int) -> bytes:
    size = HEADER_SIZE + len(events)
    return struct.pack("<QQI4BQQQ5I", start, end, 0x00D6B7ED, 2, 6, 8, 0, 1, 0, 10**9, 1, size, size, 0, 0) + events


def metadata() -> bytes:
    events = b""
    for number, (name, fields, *_) in enumerate(MARKERS):
        marker = f"kernel\0{name}\0".encode()
        events += struct.pack("<I", 0) + marker + struct.pack("<H5B", number, 4, 8, 8, 8, 0)
        events += struct.pack("<I", 1 << CLOCK_BITS) + marker + fields.encode() + b"\0"
    return subbuffer(events, 0, 0)


def channel(seed: int, event_count: int) -> bytes:
    chance, data, headers, now = random.Random(seed), b"", [], 0
    for _ in range(DISTINCT_EVENTS // SUBBUFFER_EVENTS):
        start, events = now, bytearray()
        for number in chance.choices(range(len(MARKERS)), [marker[-1] for marker in MARKERS], k=SUBBUFFER_EVENTS):
            _, _, sizes, counts, _ = MARKERS[number]
            now += chance.randrange(100, 2000)
            values = (int(count * chance.random() ** 3) for count in counts)
            events += struct.pack("<I" + sizes, number << CLOCK_BITS | now % 2**CLOCK_BITS, *values)
        headers += [len(data), len(data) + 8]
        data += subbuffer(bytes(events), start, now)
    period = (now >> CLOCK_BITS) + 1 << CLOCK_BITS
    return b"".join(map(bytes, repeat.later_and_later(data, headers, "<", event_count // DISTINCT_EVENTS, period)))


def write(event_count: int, out: IO[bytes]) -> None:
    files = {"metadata_0": metadata(), **{f"kernel_{cpu}": channel(cpu, event_count // 2) for cpu in range(2)}}
    with tarfile.open(fileobj=out, mode="w|") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))

"""Long captures from short ones: the same events again and again, each time `period_ns` later."""

import io
import struct
import tarfile
from collections.abc import Iterator
from typing import IO

PERF_SAMPLE, PERF_ATTR, PERF_TRACING_DATA, PERF_FINISHED_ROUND = 9, 64, 66, 68
PERF_FIELDS_BEFORE_TIME = 1 << 16 | 1 << 1 | 1 << 0
LTTNG_FIRST_CLOCK_OFFSET = 32


def later_and_later(data: bytes, clocks: list[int], order: str, times: int, period_ns: int) -> Iterator[bytearray]:
    """`clocks` are the offsets of the 64-bit times. Each copy lasts until the next is asked for."""
    number, copy = struct.Struct(order + "Q"), bytearray(data)
    values = [(at, number.unpack_from(data, at)[0]) for at in clocks]
    for step in range(0, times * period_ns, period_ns):
        for at, value in values:
            number.pack_into(copy, at, value + step)
        yield copy


def ftrace(cut: bytes, times: int, period_ns: int, out: IO[bytes]) -> None:
    """Of what `tracewell export -f dat` writes. It takes the rings of the last instance alone."""
    order = "<>"[cut[12]]
    (page_size,) = struct.unpack_from(order + "I", cut, 14)
    options, table = cut.index(b"options  \0"), cut.rindex(b"flyrecord\0") + 10
    (cpus,) = struct.unpack_from(order + "I", cut, options - 4)
    rings = [struct.unpack_from(order + "QQ", cut, table + 16 * cpu) for cpu in range(cpus)]
    header = cut[:options] + b"flyrecord\0"
    first = offset = -(-(len(header) + 16 * cpus + 8) // page_size) * page_size
    for _, size in rings:
        header += struct.pack(order + "QQ", offset, size * times)
        offset += size * times
    out.write(header.ljust(first, b"\0"))
    for start, size in rings:
        pages = list(range(0, size, page_size))
        out.writelines(later_and_later(cut[slice(start, start + size)], pages, order, times, period_ns))


def perf(pipe: bytes, times: int, period_ns: int, out: IO[bytes]) -> None:
    """Of a pipe whose events all have the time in one place. What is no sample is written once, before them."""
    order = "<" if pipe.startswith(b"PERFILE2") else ">"
    source, samples, clocks, time_offset = io.BytesIO(pipe), bytearray(), [], 0
    out.write(source.read(16))
    while header := source.read(8):
        kind, _, size = struct.unpack(order + "IHH", header)
        record = header + source.read(size - 8)
        if kind == PERF_ATTR:
            time_offset = 8 + 8 * (struct.unpack_from(order + "Q", record, 32)[0] & PERF_FIELDS_BEFORE_TIME).bit_count()
        elif kind == PERF_TRACING_DATA:
            record += source.read(struct.unpack_from(order + "I", record, 8)[0])
        elif kind == PERF_SAMPLE:
            clocks.append(len(samples) + time_offset)
        (samples.extend if kind in (PERF_SAMPLE, PERF_FINISHED_ROUND) else out.write)(record)
    out.writelines(later_and_later(bytes(samples), clocks, order, times, period_ns))


def ctf(archive: bytes, times: int, period_ns: int, out: IO[bytes]) -> None:
    """Of LTTng's streams. Most events have only the low 32 bits of their time, or fewer, and those do not change.

    The rest are found by their values, as are the times in payloads.
    """
    period_ns = (period_ns >> 32) + 2 << 32
    with tarfile.open(fileobj=io.BytesIO(archive)) as source, tarfile.open(fileobj=out, mode="w|") as tar:
        for entry in source:
            data = file.read() if (file := source.extractfile(entry)) else b""
            if order := {b"\xc1\x1f\xfc\xc1": "<", b"\xc1\xfc\x1f\xc1": ">"}.get(data[:4]):
                number = struct.Struct(order + "Q")
                (start,) = number.unpack_from(data, LTTNG_FIRST_CLOCK_OFFSET)
                clocks = [at for at in range(len(data) - 7) if 0 <= number.unpack_from(data, at)[0] - start < period_ns]
                data = b"".join(map(bytes, later_and_later(data, clocks, order, times, period_ns)))
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))

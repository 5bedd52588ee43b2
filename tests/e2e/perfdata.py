"""Builds perf pipes in either byte order, for what no recording at hand has."""

import struct

MMAP2, LOST, COMM, SAMPLE, KSYMBOL = 10, 2, 3, 9, 17
ATTR, FINISHED_ROUND, AUXTRACE_INFO, AUXTRACE, FEATURE = 64, 68, 70, 71, 80
KERNEL, USER = 1, 2
IP_TID_TIME, SAMPLE_ID_ALL, USE_CLOCKID = 7, 18, 25


class Pipe:
    """Its one event samples the address, the task and the time."""

    def __init__(self, order="<", event_type=1, config=0, clockid=None, sample_type=IP_TID_TIME):
        self.order = order
        self.bytes = bytearray(self.pack("QQ", int.from_bytes(b"PERFILE2", "little"), 16))
        bits = [SAMPLE_ID_ALL] + ([] if clockid is None else [USE_CLOCKID])
        flags = sum(1 << (bit if order == "<" else 63 - bit) for bit in bits)
        self.attr = self.pack("IIQQQQQ44xi32x", event_type, 128, config, 1000, sample_type, 0, flags, clockid or 0)
        self.record(ATTR, self.attr + self.pack("Q", 1))

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def text(self, words):
        return self.pack("I64s", 64, words.encode())

    def record(self, kind, body=b"", misc=0):
        self.bytes += self.pack("IHH", kind, misc, 8 + len(body)) + body

    def side_band(self, kind, body, pid, time, misc=0):
        self.record(kind, body + self.pack("iiQ", pid, pid, time), misc)

    def feature(self, number, content):
        self.record(FEATURE, self.pack("Q", number) + content)

    def comm(self, pid, name, time):
        self.side_band(COMM, self.pack("ii16s", pid, pid, name.encode()), pid, time)

    def mmap(self, pid, start, path, time):
        body = self.pack("iiQQQ24xII64s", pid, pid, start, 0x1000, 0, 5, 2, path.encode())
        self.side_band(MMAP2, body, pid, time, USER)

    def sample(self, pid, time, ip=0x1000, mode=USER, rest=b""):
        self.record(SAMPLE, self.pack("QiiQ", ip, pid, pid, time) + rest, mode)

    def end_round(self):
        self.record(FINISHED_ROUND)

    def as_file(self, features):
        """The same records in the file format."""
        data = bytes(self.bytes[16 + 8 + len(self.attr) + 8 :])
        ids, attrs = self.pack("Q", 1), self.attr + self.pack("QQ", 104, 8)
        start = 104 + len(ids) + len(attrs)
        bitmap = sum(1 << number for number in features)
        header = self.bytes[:8] + self.pack("6Q16xQ24x", 104, len(attrs), 112, len(attrs), start, len(data), bitmap)
        table, offset = b"", start + len(data) + 16 * len(features)
        for _, content in sorted(features.items()):
            table += self.pack("QQ", offset, len(content))
            offset += len(content)
        return bytes(header) + ids + attrs + data + table + b"".join(c for _, c in sorted(features.items()))


def cpumsf_page(entries, time_ns, diagnostic_size, states_sizes=True):
    """A page of s390 CPU-measurement samples. An entry is (address, pid, is_user)."""
    page = b""
    for address, pid, is_user in entries:
        flags = 1 << 48 | 3 << 40 | is_user << 35 | 1 << 30 | 0xFFFF
        page += struct.pack(">QQQQH", flags, address, 0, pid, 0x8001) + bytes(diagnostic_size - 2)
    base, sizes = 1 << 40, (32 << 16 | diagnostic_size) * states_sizes
    trailer = struct.pack(">QQxQ23xQQ", 1 << 63 | 1 << 61 | sizes, 0, base + time_ns * 4096 // 1000, 1 << 63, base)
    return page.ljust(4032, b"\0") + trailer

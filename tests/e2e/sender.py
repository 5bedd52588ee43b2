"""A sender written from docs/protocol.md, sharing no code with the client."""

import ctypes
import json
import socket
import struct

OPEN, DATA, WATERMARK, CLOSE, OPENED, ACK, ERROR = range(1, 8)
FILE, FTRACE_HEADER, FTRACE_RING, TASK_NAMES, PERF_PIPE = range(1, 6)
NOTES, TASK_CGROUPS, KALLSYMS = range(8, 11)

xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
xxh3.argtypes, xxh3.restype = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64], ctypes.c_uint64


def frame(kind, trace=0, payload=b"", position=0, time=0, stream="", content=0, order=1, word=8, **overrides):
    fields = {"stored": len(payload), "plain": len(payload), "codec": 0, "extra": b"", **overrides}
    name = stream.encode()
    start = b"TWFR" + struct.pack("<BBH", 1, kind, 60 + len(name) + len(fields["extra"]))
    rest = struct.pack("<IQQQq", fields["stored"], xxh3(payload, len(payload), 0), trace, position, time)
    rest += struct.pack("<IBBBBI", fields["plain"], fields["codec"], content, order, word, len(name))
    rest += name + fields["extra"]
    checksum = xxh3(rest, len(rest), int.from_bytes(start, "little")) % 2**32
    return start + struct.pack("<I", checksum) + rest + payload


class Refused(Exception):
    pass


class Sender:
    def __init__(self, server, trace=0, **description):
        plain = socket.create_connection(("127.0.0.1", server.port), timeout=30)
        self.socket = server.tls.wrap_socket(plain, server_hostname="127.0.0.1")
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")
        self.socket.sendall(
            b"GET /v1/ingest HTTP/1.1\r\nHost: test\r\nConnection: Upgrade\r\nUpgrade: tracewell/1\r\n"
            + f"Authorization: Bearer {server.token}\r\n\r\n".encode()
        )
        assert self.input.readline().startswith(b"HTTP/1.1 101")
        while self.input.readline() != b"\r\n":
            pass
        self.count = self.acknowledged = 0
        self.open(trace, description)

    def open(self, trace, description):
        self.send(frame(OPEN, trace, json.dumps(description).encode()))
        while (answer := self.receive())[0] != OPENED:
            pass
        self.trace, self.opened = answer[1:]
        self.id, self.sizes = f"{self.trace:016x}", dict(self.opened["streams"])

    def hang_up(self):
        self.input.close()
        self.socket.close()

    def send(self, encoded):
        self.socket.sendall(encoded)
        self.count += 1

    def receive(self):
        header = self.input.read(60)
        kind, header_size, stored, trace, position = struct.unpack("<5xBH4xI8xQQ20x", header)
        payload = self.input.read(header_size - 60 + stored)[header_size - 60 :]
        if kind == ERROR:
            self.hang_up()
            raise Refused(json.loads(payload)["message"])
        if kind == ACK:
            self.acknowledged = position
        return kind, trace, json.loads(payload or "null")

    def sync(self):
        while self.acknowledged < self.count:
            self.receive()

    def append(self, stream, content, data, **options):
        """Returns the frames, for sending again."""
        frames = []
        for start in range(0, len(data), 1 << 18):
            position, piece = self.sizes.get(stream, 0), data[start : start + (1 << 18)]
            frames.append(frame(DATA, self.trace, piece, position, stream=stream, content=content, **options))
            self.sizes[stream] = position + len(piece)
            self.send(frames[-1])
        return frames

    def ring(self, cpu, data, **options):
        return self.append(f"cpu{cpu}", FTRACE_RING, data, **options)

    def watermark(self, time):
        self.send(frame(WATERMARK, self.trace, time=time))
        self.sync()

    def close(self):
        self.send(frame(CLOSE, self.trace))
        self.sync()
        self.hang_up()


def start_live(server, machine, **description):
    sender = Sender(server, live=True, **description)
    sender.append("header", FTRACE_HEADER, machine.header(2))
    return sender

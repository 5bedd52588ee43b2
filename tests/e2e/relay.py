"""A relay on free ports, in front of the test's server."""

import re
import socket
import struct
import subprocess

from harness import FIXTURES, Case, fixture, wait_for

PAGE = 4096


class RelayCase(Case):
    def setUp(self):
        super().setUp()
        self.relay_log = self.server.scratch / "relay.log"
        self.start_relay()
        self.addCleanup(self.stop_relay)

    def start_relay(self, *more):
        flags = ["--control-port", "0", "--data-port", "0", "-p", "0", "--label", "via=relay", *more]
        with open(self.relay_log, "w") as log:
            self.relay = self.server.start_client("relay", *flags, stdout=None, stderr=log)
        wait_for(lambda: "trace-cmd on" in self.relay_log.read_text(), "the relay to start")
        ports = re.findall(r"localhost:(\d+)", self.relay_log.read_text())
        self.control_port, self.data_port, self.trace_cmd_port = map(int, ports)

    def stop_relay(self):
        self.relay.terminate()
        try:
            self.assertEqual(self.relay.wait(30), 0, self.relay_log.read_text())
        finally:
            self.relay.kill()

    def traces_in(self, state, count=1):
        def found():
            traces = self.server.traces()
            return [trace["state"] for trace in traces] == [state] * count and traces

        return wait_for(found, f"{count} {state} traces")


def split(sent):
    """The greeting's two strings, and then each message."""
    parts, rest = [sent[:5], sent[5:13]], sent[13:]
    while rest:
        size = int.from_bytes(rest[:4], "big")
        parts.append(rest[:size])
        rest = rest[size:]
    return parts


VERSION, MAGIC, TCP_INIT, *HEADER, CLOSE = split(fixture("amd64-listen.control"))
UDP_INIT = struct.pack(">I", 24) + TCP_INIT[4:20] + bytes(4)


class ReplayCase(RelayCase):
    """Replays what `trace-cmd record -N` sent to the real `trace-cmd listen`."""

    def setUp(self):
        super().setUp()
        plain = self.server.scratch / "listen.dat"
        convert = ["trace-cmd", "convert", "-i", FIXTURES / "amd64-listen.dat", "-o", plain, "--file-version", "6"]
        subprocess.run([*convert, "--compression", "none"], check=True, capture_output=True)
        content = plain.read_bytes()
        table = content.partition(b"flyrecord\0")[2][: 4 * 16]
        self.rings = [content[offset : offset + size] for offset, size in struct.iter_unpack("<QQ", table)]

    def start(self, kind=socket.SOCK_STREAM, host="127.0.0.1"):
        """Returns a socket for each CPU."""
        self.control = self.enterContext(socket.create_connection((host, self.trace_cmd_port), timeout=30))
        for answer, sent in (b"tracecmd", VERSION), (b"V3\0", MAGIC):
            self.assertEqual(self.control.recv(100), answer)
            self.control.sendall(sent)
        self.assertEqual(self.control.recv(100), b"OK")
        self.control.sendall(TCP_INIT if kind == socket.SOCK_STREAM else UDP_INIT)
        answer = self.control.recv(1000)
        self.assertEqual(struct.unpack_from(">IIII", answer), (len(answer), 2, 4, 4))
        self.control.sendall(b"".join(HEADER))
        cpus = [self.enterContext(socket.socket(self.control.family, kind)) for _ in self.rings]
        for cpu, port in zip(cpus, answer[16:].split(b"\0")):
            cpu.connect((host, int(port)))
        return cpus

    def send_rings(self, cpus, piece=PAGE):
        for cpu, ring in zip(cpus, self.rings):
            for start in range(0, len(ring), piece):
                cpu.sendall(ring[start : start + piece])

    def finish(self, cpus):
        for cpu in cpus:
            cpu.close()
        self.control.sendall(CLOSE)
        return self.traces_in("ready")[0]

    def assert_same_as_listens(self, trace):
        theirs = self.server.upload(fixture("amd64-listen.dat"))
        self.assertGreater(theirs["events"], 400)
        self.assert_same_list(self.server.events(trace["id"]), self.server.events(theirs["id"]))
        for key in "host", "clock", "word_size":
            self.assertEqual(trace[key], theirs[key])

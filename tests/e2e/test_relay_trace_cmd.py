"""The relay in the place of trace-cmd listen: a replay of what `trace-cmd record -N` sent to the real one."""

import signal
import socket
import struct
import subprocess

from harness import FIXTURES, fixture, wait_for
from relay import RelayCase

PAGE = 4096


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


class Replay(RelayCase):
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

    def report(self, path):
        return subprocess.run(["trace-cmd", "report", "-t", path], check=True, capture_output=True).stdout

    def assert_same_as_listens(self, trace):
        theirs = self.server.upload(fixture("amd64-listen.dat"))
        self.assertGreater(theirs["events"], 400)
        self.assert_same_list(self.server.events(trace["id"]), self.server.events(theirs["id"]))
        for key in "host", "clock", "word_size":
            self.assertEqual(trace[key], theirs[key])

    def test_tcp_gives_what_listen_stored_across_a_restart_of_the_server(self):
        cpus = self.start()
        self.traces_in("live")
        self.server.kill()
        self.send_rings(cpus, piece=1000)
        self.server.start()
        trace = self.finish(cpus)
        self.assertEqual((trace["loss"], trace["labels"]), ([], {"via": "relay"}))
        self.assert_same_as_listens(trace)
        exported = self.save("export.dat", self.server.export(trace["id"]))
        self.assertEqual(self.report(exported), self.report(FIXTURES / "amd64-listen.dat"))

    def test_udp_gives_the_same(self):
        cpus = self.start(socket.SOCK_DGRAM, host="localhost")
        self.send_rings(cpus)
        trace = self.finish(cpus)
        self.assertEqual(trace["loss"], [])
        self.assert_same_as_listens(trace)

    def test_datagrams_that_find_no_room_are_loss(self):
        cpus = self.start(socket.SOCK_DGRAM)
        self.traces_in("live")
        self.relay.send_signal(signal.SIGSTOP)
        self.addCleanup(self.relay.send_signal, signal.SIGCONT)
        for _ in range(40000):
            cpus[2].send(bytes(PAGE))
        self.relay.send_signal(signal.SIGCONT)
        self.assertEqual(
            [(each["cause"], each["stream"]) for each in self.finish(cpus)["loss"]], [("ring overrun", "cpu2")]
        )

    def test_a_recorder_that_dies_leaves_what_it_sent_and_the_rest_as_loss(self):
        self.send_rings(self.start())
        self.control.close()
        (trace,) = self.traces_in("interrupted")
        self.assertEqual([entry["cause"] for entry in trace["loss"]], ["agent down"])
        self.assert_same_as_listens(trace)

    def test_a_killed_relays_spool_is_delivered_by_the_next(self):
        spool = self.server.scratch / "spool"
        self.stop_relay()
        self.start_relay("--spool", spool)
        self.server.kill()
        cpus = self.start()
        self.send_rings(cpus)
        self.control.sendall(CLOSE)
        wait_for(lambda: any(b"TWFR\1\4" in path.read_bytes() for path in spool.rglob("*") if path.is_file()), "CLOSE")
        self.relay.kill()
        self.relay.wait()
        self.server.start()
        self.start_relay("--spool", spool)
        self.assert_same_as_listens(self.traces_in("ready")[0])

    def test_another_protocol_is_named(self):
        with socket.create_connection(("127.0.0.1", self.trace_cmd_port), timeout=30) as connection:
            connection.sendall(b"4")
            self.assertEqual(connection.makefile("rb").read(), b"tracecmd")
        self.assertIn("not version 3 of trace-cmd's protocol", self.relay_log.read_text())

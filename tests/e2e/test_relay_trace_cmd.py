"""The relay in the place of trace-cmd listen: a replay of what `trace-cmd record -N` sent to the real one."""

import signal
import socket
import subprocess

from harness import FIXTURES, wait_for
from relay import CLOSE, PAGE, ReplayCase


class Replay(ReplayCase):
    def report(self, path):
        return subprocess.run(["trace-cmd", "report", "-t", path], check=True, capture_output=True).stdout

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
        self.start_relay("--spool", spool)  # it listens though the server is still away
        self.server.start()
        self.assert_same_as_listens(self.traces_in("ready")[0])

    def test_another_protocol_is_named(self):
        with socket.create_connection(("127.0.0.1", self.trace_cmd_port), timeout=30) as connection:
            connection.sendall(b"4")
            self.assertEqual(connection.makefile("rb").read(), b"tracecmd")
        self.assertIn("not version 3 of trace-cmd's protocol", self.relay_log.read_text())

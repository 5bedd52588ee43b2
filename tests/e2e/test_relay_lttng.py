"""The relay in the place of lttng-relayd, behind the real session daemon."""

import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BUILD, wait_for
from relay import RelayCase

NOBODY = 65534


class Sessions(RelayCase):
    """The daemon is not root's, which would be the whole machine's, and has a home of its own."""

    @classmethod
    def setUpClass(cls):
        cls.home = Path(tempfile.mkdtemp(prefix="tracewell-lttng-"))
        cls.addClassCleanup(shutil.rmtree, cls.home)
        cls.as_user = {"env": {"PATH": os.defpath, "LTTNG_HOME": cls.home, "LTTNG_UST_ALLOW_BLOCKING": "1"}}
        if os.geteuid() == 0:
            os.chown(cls.home, NOBODY, NOBODY)
            cls.as_user.update(user=NOBODY, group=NOBODY, extra_groups=[])
        shutil.copy(BUILD / "numbered", cls.home)

    def setUp(self):
        super().setUp()
        self.daemon = subprocess.Popen(
            ["lttng-sessiond", "--no-kernel", "--quiet"], start_new_session=True, **self.as_user
        )
        self.addCleanup(self.kill_daemon)
        wait_for(lambda: self.lttng("list", check=False).returncode == 0, "the session daemon")

    def kill_daemon(self):
        if self.daemon.returncode is None:
            os.killpg(self.daemon.pid, signal.SIGKILL)
            self.daemon.wait()

    def start_lttng(self, command):
        words = ["lttng", "--no-sessiond", *command.split()]
        return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **self.as_user)

    def lttng(self, command, check=True):
        with self.start_lttng(command) as process:
            process.said = process.communicate(timeout=60)[0]
        self.assertFalse(check and process.returncode, process.said + self.relay_log.read_text())
        return process

    def create(self, options="", channel="--blocking-timeout=inf", events="numbered:*"):
        self.lttng(f"create demo {options} --set-url=net://localhost:{self.control_port}:{self.data_port}")
        self.lttng(f"enable-channel -u --subbuf-size=64k --num-subbuf=8 {channel} main")
        self.lttng(f"enable-event -u -c main {events}")
        self.lttng("add-context -u -t vpid -t vtid -t procname")
        self.lttng("start")

    def emit(self, start, end):
        subprocess.run([self.home / "numbered", str(start), str(end)], check=True, **self.as_user)

    def numbers(self, trace):
        return [event["fields"]["n"] for event in self.server.events(trace["id"])]

    def assert_whole(self, trace, numbers):
        """Also that babeltrace2 reads the export, and agrees on every event's time."""
        folder = self.server.scratch / trace["id"]
        folder.mkdir()
        subprocess.run(["tar", "x", "-C", folder], input=self.server.export(trace["id"]), check=True)
        printed = subprocess.run(["babeltrace2", "--clock-seconds", folder], capture_output=True, text=True)
        self.assertEqual((printed.returncode, printed.stderr, trace["loss"]), (0, "", []), printed.stderr)
        theirs = [(int(s + ns), int(n)) for s, ns, n in re.findall(r"\[(\d+)\.(\d+)\].* n = (\d+)", printed.stdout)]
        ours = [(event["ts"], event["fields"]["n"]) for event in self.server.events(trace["id"])]
        self.assert_same_list([n for _, n in ours], list(numbers))
        self.assert_same_list(ours, theirs)

    def test_every_event_arrives_once_across_a_restart_of_the_server(self):
        self.create()
        self.emit(0, 20000)
        self.traces_in("live")
        self.server.kill()
        self.emit(20000, 40000)
        self.server.start()
        self.emit(40000, 60000)
        self.lttng("destroy")
        (trace,) = self.traces_in("ready")
        self.assert_whole(trace, range(60000))
        shown = [trace[key] for key in ("name", "host", "format", "labels")]
        self.assertRegex(shown.pop(0), "^demo")
        self.assertEqual(shown, [socket.gethostname(), "ctf", {"via": "relay"}])
        self.assertEqual(self.server.page(trace["id"], limit=1)["events"][0]["task"]["comm"], "numbered")

    def test_destroy_returns_only_when_the_data_is_safe(self):
        self.server.kill()
        self.create()
        self.emit(0, 1000)
        with self.start_lttng("destroy") as destroying:
            wait_for(lambda: "holding the data" in self.relay_log.read_text(), "the relay to complain")
            time.sleep(1)
            self.assertIsNone(destroying.poll())
            self.server.start()
            self.assertEqual(destroying.wait(60), 0)
        self.server.kill()
        self.server.start()
        self.assertEqual(self.numbers(self.server.traces()[0]), list(range(1000)))

    def test_a_live_session_is_followed_while_its_metadata_grows(self):
        self.create("--live=20000", events="numbered:even")
        self.emit(0, 10)
        tail = self.server.stream(self.traces_in("live")[0]["id"], follow=1)
        self.assertEqual([json.loads(tail.readline())["fields"]["n"] for _ in range(5)], [0, 2, 4, 6, 8])
        self.lttng("enable-event -u -c main numbered:odd")
        self.emit(10, 14)
        self.assertEqual([json.loads(tail.readline())["fields"]["n"] for _ in range(4)], [10, 11, 12, 13])
        self.lttng("destroy")
        self.assertEqual(tail.read(), b"")
        self.assert_whole(self.traces_in("ready")[0], [0, 2, 4, 6, 8, 10, 11, 12, 13])

    def test_a_rotation_is_queryable_when_it_returns_and_stays_one_trace(self):
        self.create()
        for end in 5000, 10000:
            self.emit(end - 5000, end)
            self.lttng("rotate")
            self.assertEqual(self.numbers(self.server.traces()[0]), list(range(end)))
        self.emit(10000, 10010)
        self.lttng("destroy")
        self.assert_whole(self.traces_in("ready")[0], range(10010))

    def test_a_stopped_session_can_be_paged_and_goes_on_with_regenerated_metadata(self):
        self.create()
        self.emit(0, 100)
        self.lttng("stop")
        self.assertEqual(len(self.server.page(self.server.traces()[0]["id"], limit=1000)["events"]), 100)
        self.lttng("start")
        self.lttng("regenerate metadata")
        self.emit(100, 200)
        self.lttng("destroy")
        self.assert_whole(self.traces_in("ready")[0], range(200))

    def test_each_snapshot_is_a_trace(self):
        self.create("--snapshot", channel="")
        for end in 100, 200:
            self.emit(end - 100, end)
            self.lttng("snapshot record")
            self.assertEqual(self.numbers(self.server.traces()[0]), list(range(end)))
        for trace, end in zip(self.traces_in("ready", 2), (200, 100)):
            self.assert_whole(trace, range(end))

    def test_buffers_for_each_process(self):
        self.create(channel="--buffers-pid --blocking-timeout=inf")
        for start in range(0, 500, 100):
            self.emit(start, start + 100)
        self.lttng("destroy")
        self.stop_relay()
        self.assert_whole(self.traces_in("ready")[0], range(500))

    def test_clear_is_refused(self):
        self.create()
        self.emit(0, 10)
        self.assertIn("clear", self.lttng("clear", check=False).said.lower().partition("error")[2])
        self.lttng("destroy")
        self.assert_whole(self.traces_in("ready")[0], range(10))

    def test_a_daemon_that_dies_leaves_what_it_sent_and_the_rest_as_loss(self):
        self.create("--live=20000")
        self.emit(0, 100)
        wait_for(lambda: [trace["events"] for trace in self.server.traces()] == [100], "the events")
        self.kill_daemon()
        (trace,) = self.traces_in("interrupted")
        self.assertEqual([entry["cause"] for entry in trace["loss"]], ["agent down"])
        self.assertEqual(self.numbers(trace), list(range(100)))


class Mistakes(RelayCase):
    def assert_hung_up_on(self, port, sent, words):
        with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
            connection.sendall(sent)
            self.assertEqual(connection.recv(100), b"")
        self.assertIn(words, self.relay_log.read_text())

    def test_each_is_named_and_ends_only_its_own_connection(self):
        def command(number, payload):
            return struct.pack(">QQII", 0, len(payload), number, 0) + payload

        self.assert_hung_up_on(self.control_port, command(5, struct.pack(">II", 2, 10)), "needs 2.11 or later")
        self.assert_hung_up_on(self.control_port, command(1, b""), "ADD_STREAM comes too early")
        self.assert_hung_up_on(self.control_port, b"GET / HTTP/1.1\r\nHost: x\n", "not a command of lttng-relayd")
        self.assert_hung_up_on(self.data_port, struct.pack(">QQQII", 0, 7, 0, 0, 0), "no session has a stream 7")

    def test_a_port_that_is_taken(self):
        flags = ["--control-port", "0", "--data-port", str(self.data_port), "-p", "0"]
        errors = self.server.client("relay", *flags, status=1)[1]
        self.assertIn(f"LTTng data: listening on port {self.data_port}: Address already in use", errors)

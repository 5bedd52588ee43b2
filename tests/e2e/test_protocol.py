"""The frame protocol, and live traces as readers see them."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness import MIXED, Case, wait_for
from sender import ACK, DATA, FILE, FTRACE_RING, NOTES, TASK_CGROUPS, TASK_NAMES, Refused, Sender, frame, start_live
from tracedat import Machine, every_machine, numbers


class Frames(Case):
    def test_resent_frame_is_stored_once(self):
        machine = Machine()
        sender = start_live(self.server, machine)
        frames = sender.ring(0, machine.numbered(range(5)))
        sender.send(frames[0])
        sender.sync()
        sender.hang_up()
        self.server.kill()
        self.server.start()
        sender = Sender(self.server, sender.trace)
        self.assertEqual(sender.opened["streams"]["cpu0"], 4096)
        sender.send(frames[0])
        sender.ring(0, machine.numbered(range(5, 9)))
        sender.close()
        self.assertEqual(numbers(self.server.events(sender.id)), list(range(9)))

    def test_key_finds_an_interrupted_upload(self):
        capture = MIXED.read_bytes()
        sender = Sender(self.server, key="k")
        sender.append("file", FILE, capture[:1234])
        sender.sync()
        sender.hang_up()
        wait_for(lambda: self.server.trace(sender.id)["state"] == "interrupted", "the hang-up to be noticed")
        self.assert_refused(409, "not wholly uploaded", self.server.export, sender.id)
        again = Sender(self.server, key="k")
        self.assertEqual((again.id, again.opened), (sender.id, {"streams": {"file": 1234}, "closed": False}))
        again.append("file", FILE, capture[1234:], extra=b"a field from the future")
        again.close()
        self.assertEqual(self.server.trace(sender.id, wait=1)["events"], 16791)
        self.assertTrue(self.server.export(sender.id) == capture)

    def test_one_connection_carries_several_traces(self):
        sender, ids = Sender(self.server), []
        for _ in range(3):
            ids.append(sender.id)
            sender.append("file", FILE, MIXED.read_bytes())
            sender.send(frame(4, sender.trace))
            sender.open(0, {})
        sender.hang_up()
        self.assertEqual([self.server.trace(each, wait=1)["events"] for each in ids], [16791] * 3)

    def test_bad_frames_are_refused_with_their_cause(self):
        def data(trace, payload=b"x", **options):
            return frame(DATA, trace, payload, **{"stream": "cpu0", "content": FTRACE_RING, **options})

        cases = {
            "the frame is at 9, but the stream ends at 0": lambda trace: data(trace, position=9),
            "payload's checksum": lambda trace: data(trace)[:-1] + b"y",
            "header's checksum": lambda trace: data(trace).replace(b"cpu0", b"cpu1"),
            "magic": lambda trace: b"GET / HTTP/1.1\r\n",
            "limited to 4194304 bytes": lambda trace: data(trace, stored=2**31, plain=2**31),
            "not open on this connection": lambda trace: data(trace ^ 1),
            "not one for a live trace": lambda trace: data(trace, content=FILE),
            "needs a name": lambda trace: data(trace, stream=""),
            "has changed": lambda trace: data(trace) + data(trace, position=1, order=2),
            "closed": lambda trace: frame(4, trace) + data(trace),
            "cannot send": lambda trace: frame(ACK, trace),
            'unknown key "unlisted"': lambda trace: frame(1, 0, b'{"unlisted": true}'),
        }
        for cause, make in cases.items():
            with self.subTest(cause):
                sender = Sender(self.server, live=True)
                sender.send(make(sender.trace))
                sender.count += 1
                self.assertRaisesRegex(Refused, cause, sender.sync)

    def test_nothing_is_acknowledged_unless_it_was_synced(self):
        if not shutil.which("strace") or subprocess.run(["strace", "-o", os.devnull, "true"]).returncode:
            self.skipTest("strace cannot run here")
        machine = Machine()
        sender = start_live(self.server, machine)
        sender.sync()
        tasks = Path(f"/proc/{self.server.process.pid}/task")
        (thread,) = [task for task in tasks.iterdir() if task.name != str(self.server.process.pid)]
        failing = ["strace", "-qq", "-o", os.devnull, "-e", "inject=fdatasync:error=EIO", "-p", thread.name]
        with subprocess.Popen(failing) as tracer:
            try:
                wait_for(lambda: f"TracerPid:\t{tracer.pid}\n" in (thread / "status").read_text(), "strace to attach")
                sender.ring(0, machine.numbered([1]))
                self.assertRaisesRegex(Refused, "Input/output error", sender.sync)
            finally:
                tracer.send_signal(signal.SIGINT)
        sender = Sender(self.server, sender.trace)
        self.assertNotIn("cpu0", sender.opened["streams"])
        sender.ring(0, machine.numbered([2]))
        sender.close()
        self.assertEqual(numbers(self.server.events(sender.id)), [2])

    def test_deleted_live_trace_stays_deleted(self):
        sender = start_live(self.server, Machine())
        sender.sync()
        self.server.call("DELETE", f"/v1/traces/{sender.id}")
        self.assertRaisesRegex(Refused, "deleted", sender.receive)
        self.server.kill()
        self.server.start()
        self.assertRaisesRegex(Refused, "deleted", Sender, self.server, sender.trace)
        self.assertEqual(self.server.traces(), [])


class LiveReaders(Case):
    def test_cursors_and_follow_wait_for_a_late_or_idle_cpu(self):
        machine = Machine()
        sender = start_live(self.server, machine)
        sender.watermark(0)
        follower = self.server.stream(sender.id, follow=1)
        cursor = {}

        def assert_next(expected):
            page = self.server.page(sender.id, **cursor)
            cursor["cursor"] = page["next"]
            self.assertEqual(numbers(page["events"]), expected)
            self.assertEqual(numbers(json.loads(follower.readline()) for _ in expected), expected)

        sender.ring(0, machine.numbered([1, 3, 5, 7, 9]))
        sender.watermark(20)
        assert_next([1])
        assert_next([])
        sender.ring(1, machine.numbered([2, 4]))  # late
        sender.watermark(50)
        assert_next([2, 3, 4])
        sender.watermark(71)  # idle
        assert_next([5, 7])
        sender.ring(5, machine.numbered([8]))  # new
        sender.close()
        assert_next([8, 9])
        self.assertEqual((cursor["cursor"], follower.read()), (None, b""))

    def test_stalled_follower_blocks_no_one_and_misses_nothing(self):
        machine = Machine()
        sender = start_live(self.server, machine)
        sender.watermark(0)
        follower = self.server.stream(sender.id, follow=1)
        for start in range(0, 120000, 20000):
            sender.ring(0, machine.numbered(range(start, start + 20000)))
            sender.watermark(10 * (start + 20000))
            self.assertEqual(self.server.query(sender.id)["rows"], [[start + 20000]])
        sender.close()
        self.assert_same_list(numbers(map(json.loads, follower.read().splitlines())), list(range(120000)))

    def test_follower_is_told_of_later_loss(self):
        machine = Machine()
        sender = start_live(self.server, machine)
        sender.watermark(0)
        follower = self.server.stream(sender.id, follow=1, type="test:sample", where="number > 0", limit=1)
        sender.ring(0, machine.ring([(10, machine.sample(1))], lost=3))
        sender.watermark(20)
        loss, event = map(json.loads, follower.read().splitlines())
        self.assertEqual((loss["loss"][0]["count"], event["ts"]), (3, 10))
        self.assert_refused(400, 'did you mean "number"', self.server.page, sender.id, where="numbre > 0")
        sender.hang_up()

    def test_answers_do_not_depend_on_when_indexing_ran(self):
        for machine in every_machine():
            options = {"order": 1 if machine.order == "<" else 2, "word": machine.word}
            sender = start_live(self.server, machine)
            sender.ring(
                0,
                machine.ring([(ts, machine.sample(i, tid=8)) for i, ts in enumerate([10, 20, 20, 30, 40])], 6),
                **options,
            )
            sender.append("tasks", TASK_NAMES, b"0 8 early\n30 8 late\n")
            for watermark in 5, 20, 21, 35:
                sender.watermark(watermark)
                from_tail = self.server.events(sender.id)
                sender.hang_up()  # which has it indexed
                wait_for(
                    lambda: self.indexed_rows() == len(from_tail) and self.server.trace(sender.id)["state"] != "live",
                    "tables",
                )
                self.assertEqual(self.server.events(sender.id), from_tail)
                self.assertEqual(self.server.trace(sender.id)["loss"][-1], self.agent_down(watermark))
                sender = Sender(self.server, sender.trace)
            sender.close()
            trace = self.server.trace(sender.id, wait=1)
            self.assertEqual([entry["count"] for entry in trace["loss"]], [6])
            names = [(event["fields"]["number"], event["task"]["comm"]) for event in self.server.events(sender.id)]
            self.assertEqual(names, list(enumerate(["early"] * 3 + ["late"] * 2)))
            self.assertEqual(self.server.upload(self.server.export(sender.id))["events"], 5)
            for each in self.server.traces():
                self.server.call("DELETE", "/v1/traces/" + each["id"])
            wait_for(lambda: not self.indexed_rows(), "the tables to go")

    def index_and_resume(self, sender, rows):
        """A restart seals the journal's segment, and has the trace indexed."""
        self.server.restart()
        wait_for(lambda: self.indexed_rows() == rows, "tables")
        return Sender(self.server, sender.trace)

    def test_idle_rings_and_half_sent_sub_buffers_outlast_many_checkpoints(self):
        machine = Machine()
        sender = start_live(self.server, machine)
        sender.append("tasks", TASK_NAMES, b"0 7 worker\n0 9 worker\n0 8 a;1 b\n")
        sender.ring(1, machine.ring([(5, machine.sample(0))]))
        last = machine.ring([(1000, machine.sample(6, tid=8)), (1001, machine.sample(7, tid=9))])
        for number in range(1, 6):
            sender.ring(0, machine.ring([(10 * number, machine.sample(number))]))
            sender.ring(1, last[20 * number - 20 : 20 * number])
            sender.watermark(10 * number + 1)
            sender = self.index_and_resume(sender, number + 1)
        sender.ring(1, last[100:])
        sender.watermark(2000)
        events = self.server.events(sender.id)
        self.assertEqual(numbers(events), list(range(8)))
        self.assertEqual([event["task"]["comm"] for event in events[-3:]], ["worker", "a;1 b", "worker"])
        self.assertEqual(self.server.trace(sender.id)["loss"], [])
        sender.hang_up()

    def test_a_step_of_the_clock_in_the_tail_brings_old_tables_into_the_last_minute(self):
        machine, hour_ns = Machine(), 3600 * 10**9
        sender = start_live(self.server, machine, wall_offset_ns=time.time_ns() - hour_ns)
        sender.ring(0, machine.ring([(10, machine.sample(1))]))
        sender.watermark(20)
        sender = self.index_and_resume(sender, 1)
        self.assertEqual(self.server.query(sender.id, **{"from": "-1m"})["rows"], [[0]])
        note = {"clock": {"wall_offset_ns": time.time_ns(), "error_ns": 1}}
        sender.append("notes", NOTES, json.dumps(note).encode() + b"\n")
        sender.watermark(30)
        self.assertEqual(self.server.query(sender.id, **{"from": "-1m"})["rows"], [[1]])
        sender.hang_up()

    def test_types_and_columns_from_before_the_time_asked_for_are_known(self):
        machine = Machine()
        sender = start_live(self.server, machine, wall_offset_ns=10**9)
        sender.ring(0, machine.ring([(10, machine.sample(1))]))
        sender.close()
        self.server.trace(sender.id, wait=1)
        query = {"from": "-1m", "type": "test:sample", "where": "number > 0"}
        self.assertEqual(self.server.query(sender.id, **query)["rows"], [[0]])

    def test_a_tail_has_each_column_that_a_query_names(self):
        machine = Machine()
        sender = start_live(self.server, machine)
        sender.append("tasks", TASK_NAMES, b"0 7 seven\n")
        sender.append("cgroups", TASK_CGROUPS, b"0 7 /a.slice\n")
        sender.ring(0, machine.ring([(10 + i, machine.sample(i, big=i * i, word=b"w%d" % i)) for i in range(3)]))
        sender.watermark(20)
        columns = self.server.call("GET", f"/v1/traces/{sender.id}/types")["types"][0]["columns"]
        self.assertLessEqual({"task.cgroup", "context.flags", "fields.word"}, set(columns))

        def answers():
            return [
                self.server.query(sender.id, **query)["rows"]
                for column in columns
                for query in ({"group_by": [column]}, {"select": [f"count({column})"], "where": "number > 0"})
            ]

        from_tail = answers()
        sender.close()
        self.server.trace(sender.id, wait=1)
        self.assertEqual(from_tail, answers())

    def test_a_backlog_too_long_to_decode_is_skipped_unless_asked_about_alone(self):
        machine, size = Machine(), 4 << 20
        prompt, late = start_live(self.server, machine, name="a"), start_live(self.server, machine, name="a")
        prompt.ring(0, machine.ring([(10, machine.sample(1))]))
        prompt.watermark(20)
        zeros = subprocess.run(["zstd"], input=bytes(size), capture_output=True, check=True).stdout
        for i in range(257):  # which stay unindexed, for want of a watermark
            late.send(frame(DATA, late.trace, zeros, i * size, stream="cpu0", content=FTRACE_RING, plain=size, codec=1))
        late.sync()
        answer = self.server.query("name=a")
        self.assertEqual((answer["rows"], [each["trace"] for each in answer["skipped"]]), ([[1]], [late.id]))
        self.assertIn("still being indexed", answer["skipped"][0]["reason"])
        self.assertEqual(self.server.query(late.id)["skipped"], [])
        self.assertEqual([trace["state"] for trace in self.server.traces()], ["live", "live"])
        prompt.hang_up()
        late.hang_up()

    def test_a_recorder_in_a_crowd_is_acknowledged_even_if_all_fall_silent(self):
        machine = Machine()
        crowd = [start_live(self.server, machine) for _ in range(101)]
        crowd[-1].watermark(10)
        crowd[-1].close()
        self.assertEqual(self.server.trace(crowd[-1].id, wait=1)["state"], "ready")
        for sender in crowd[:-1]:
            sender.hang_up()

    def indexed_rows(self):
        return sum(file["rows"] for file in self.server.call("GET", "/v1/tables")["files"])

    @staticmethod
    def agent_down(since):
        return {"cause": "agent down", "stream": None, "from": since, "to": None, "count": None}

    def test_ring_of_another_byte_order_fails_the_trace(self):
        machine = Machine()
        sender = start_live(self.server, machine)
        sender.ring(0, machine.numbered([1]), order=2)
        sender.close()
        self.assertIn("another byte order", self.server.trace(sender.id, wait=1)["error"])

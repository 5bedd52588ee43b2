"""tracewell record, on this machine's kernel, in instances of its own."""

import json
import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

from agents import Markers
from harness import Case, wait_for

TRACEFS = Path("/sys/kernel/tracing")
MACHINE_WIDE = (
    "tracing_on current_tracer set_event trace_options trace_clock buffer_size_kb saved_cmdlines_size".split()
)


def markers(events):
    return [int(event["fields"]["buf"]) for event in events]


def ignore_hangups():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)


class Record(Case):
    def setUp(self):
        super().setUp()
        with self.server.start_client("record", "-e", "ftrace:print", "true") as probe:
            errors = probe.communicate()[1]
        if "tracefs is not allowed" in errors:
            self.skipTest(errors.strip())
        self.assertEqual(probe.returncode, 0, errors)
        settings = [(TRACEFS / name).read_text() for name in MACHINE_WIDE]
        self.addCleanup(lambda: self.assertEqual([(TRACEFS / name).read_text() for name in MACHINE_WIDE], settings))

    def start(self, *arguments, **options):
        """Returns the process, the trace's id and the instance."""
        recorder = self.server.start_client("record", "--json", *arguments, **options)
        self.addCleanup(lambda: recorder.returncode is None and self.stop(recorder))
        trace, instance = re.search(r"trace (\w+) in instance ([\w-]+)", recorder.stderr.readline()).groups()
        return recorder, trace, TRACEFS / "instances" / instance

    def stop(self, recorder, how=signal.SIGINT):
        recorder.send_signal(how)
        out, errors = recorder.communicate(timeout=60)
        self.assertEqual(recorder.returncode, 0, errors)
        return json.loads(out)

    def record(self, *arguments):
        return json.loads(self.server.client("record", "--json", *arguments)[0])

    def test_markers_arrive_once_and_in_order_through_a_killed_server(self):
        recorder, trace, instance = self.start("-e", "sched")
        cpus, written, done = sorted(os.sched_getaffinity(0)), [], threading.Event()

        def write_markers():
            with open(instance / "trace_marker", "wb", buffering=0) as marker:
                while not done.wait(0.0005):
                    os.sched_setaffinity(0, [cpus[len(written) // 3 % len(cpus)]])
                    marker.write(b"%d" % len(written))
                    written.append(len(written))

        writer = threading.Thread(target=write_markers)
        writer.start()
        try:
            for _ in range(2):
                target = len(written) + 200
                wait_for(lambda: len(self.server.events(trace, type="ftrace:print")) > target, "markers to be stored")
                self.server.kill()
                wait_for(lambda: len(written) > target + 1200, "markers during the outage")
                self.server.start()
            follower = self.server.stream(trace, type="ftrace:print", follow=1)
            wait_for(lambda: self.server.trace(trace)["state"] == "live", "the recorder to come back")
        finally:
            done.set()
            writer.join()
        finished = self.stop(recorder)
        self.assertEqual((finished["state"], finished["loss"]), ("ready", []))
        self.assert_same_list(markers(self.server.events(trace, type="ftrace:print")), written)
        lines = map(json.loads, follower.read().splitlines())
        self.assert_same_list(markers(line for line in lines if "loss" not in line), written)
        self.assertFalse(instance.exists())

    def test_event_can_be_queried_within_a_second_while_other_cpus_are_idle(self):
        _, trace, instance = self.start("-e", "ftrace:print")
        for number in range(5):
            time.sleep(0.13 * number)
            with open(instance / "trace_marker", "w") as marker:
                marker.write(str(number))
            wait_for(
                lambda: self.server.query(trace, where=f"buf == {number}")["rows"] == [[1]], "the marker", seconds=1
            )
        self.assertEqual(markers(self.server.events(trace, from_="-1m", to="now")), list(range(5)))

    def test_recording_outlasts_a_hangup_under_nohup(self):
        recorder, trace, instance = self.start("-e", "ftrace:print", preexec_fn=ignore_hangups)
        recorder.send_signal(signal.SIGHUP)
        for count in 1, 2:
            (instance / "trace_marker").write_text("1")
            wait_for(lambda: len(self.server.events(trace)) == count, "the marker")
        self.assertEqual(self.server.trace(trace)["state"], "live")

    def test_export_is_a_file_that_trace_cmd_reads_alike(self):
        trace = self.record("-e", "sched", "-e", "irq", "--", "sh", "-c", "ls / | wc -l; sleep 1; true")
        path = self.save("live.dat", self.server.export(trace["id"]))
        report = subprocess.run(["trace-cmd", "report", "-t", path], check=True, capture_output=True, text=True).stdout
        theirs = [
            (int(s + ns), int(tid), name)
            for tid, s, ns, name in re.findall(r"-(\d+) +\[\d+\].* (\d+)\.(\d{9}): (\w+):", report)
        ]
        events = self.server.events(trace["id"])
        self.assert_same_list(
            sorted((e["ts"], e["task"]["tid"], e["type"].split(":")[1]) for e in events), sorted(theirs)
        )
        self.assertIn("sleep", {event["task"].get("comm") for event in events})
        self.assertRegex(report, r" sleep-\d+ ")
        self.assertEqual(trace["host"], os.uname().nodename)

    def test_recorder_leaves_itself_out(self):
        recorder, trace, _ = self.start("-e", "raw_syscalls")
        wait_for(lambda: self.server.trace(trace)["events"] > 1000, "events")
        self.stop(recorder)
        self.assertEqual(self.server.query(trace, where=f"task.tid == {recorder.pid}")["rows"], [[0]])

    def test_flags_choose_events_and_tasks(self):
        script = ["sh", "-c", "/bin/true; /bin/echo; /bin/true"]
        execs = self.record("-e", "sched_process_exec", "-f", 'filename ~ "*true"', "-F", "-c", "-T", *script)["id"]
        self.assertEqual(self.server.query(execs, group_by=["filename"])["rows"], [["/bin/true", 2], [None, 2]])
        self.assertIn("bprm_execve", json.dumps(self.server.events(execs, type="kernel_stack")[0]["stack"]))
        alone = self.record(
            "-e", "sched:sched_process_*", "-e", "none", "-i", "-v", "-e", "sched_process_wait", "-F", *script
        )["id"]
        self.assertEqual(self.server.query(alone, select=["count_distinct(task.tid)"])["rows"], [[1]])
        self.assert_refused(400, "no event has", self.server.query, alone, type="sched_process_wait")

    def test_overrun_is_reported(self):
        busy = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=200000", "status=none"]
        trace = self.record("-e", "raw_syscalls", "-b", "8", "-F", *busy)
        self.assertEqual({entry["cause"] for entry in trace["loss"]}, {"ring overrun"})

    def test_overrun_counts_add_up(self):
        recorder, _, instance = self.start("-e", "ftrace:print", "-b", "8")
        recorder.send_signal(signal.SIGSTOP)
        written = Markers(instance)
        written.write(5000)
        recorder.send_signal(signal.SIGCONT)
        trace = self.stop(recorder)
        self.assertLess(trace["events"], 5000)
        self.assertEqual(trace["events"] + sum(entry["count"] for entry in trace["loss"]), 5000)

    def test_spool_outlasts_the_recorder_and_the_next_one_delivers_it(self):
        spool = self.server.scratch / "spool"
        recorder, trace, instance = self.start("-e", "ftrace:print", "--spool", spool)
        self.server.kill()
        Markers(instance).write(3)
        (instance / "trace_marker").write_text(f"3 {os.urandom(400).hex()}")
        after = time.monotonic_ns()

        def has_spooled_them():
            marks = re.findall(rb'"watermark":(\d+)', max(spool.glob("*/0*")).read_bytes())
            return marks and int(marks[-1]) > after

        wait_for(has_spooled_them, "the markers to be spooled")
        recorder.kill()
        recorder.communicate()
        self.server.start()
        self.record("-e", "irq", "--spool", spool, "true")
        (gap,) = self.server.trace(trace, wait=1)["loss"]
        self.assertEqual([event["fields"]["buf"][0] for event in self.server.events(trace)], list("0123"))
        self.assertTrue(gap["cause"] == "agent down" and after < gap["from"] < gap["to"] < time.monotonic_ns())
        self.assertEqual(list(spool.iterdir()), [])

    def test_bandwidth_is_capped(self):
        started = time.monotonic()
        recorder, _, instance = self.start("-e", "ftrace:print", "--bandwidth", "3M")
        Markers(instance).write(6000, padding=400)
        self.assertEqual(self.stop(recorder)["events"], 6000)
        self.assertGreater(time.monotonic() - started, 6000 * 400 / (3 << 20))

    def test_tasks_have_their_cgroup(self):
        if os.stat("/proc/self/ns/pid").st_ino != 0xEFFFFFFC:
            self.skipTest("this is a container with pids of its own")
        recorder, trace, instance = self.start("-e", "ftrace:print")
        Markers(instance).write(1)
        self.stop(recorder)
        paths = [line.split(":", 2)[2] for line in Path("/proc/self/cgroup").read_text().splitlines()]
        self.assertIn(self.server.events(trace)[0]["task"]["cgroup"], set(paths) - {"/"} or {"/"})

    def test_command_never_sees_the_token_and_its_status_is_passed_on(self):
        script = "env; cat /proc/$PPID/environ; exit 7"
        out, _ = self.server.client("record", "-e", "irq", "sh", "-c", script, status=7)
        self.assertIn("TRACEWELL_URL", out)
        self.assertNotIn(self.server.token[:20], out)

    def test_instance_goes_on_any_exit(self):
        for how in signal.SIGTERM, signal.SIGHUP:
            recorder, _, instance = self.start("-e", "irq", "sleep", "60")
            self.stop(recorder, how)
            self.assertFalse(instance.exists())
        before = (self.server.traces(), set((TRACEFS / "instances").iterdir()))
        mistakes = [
            (2, 'no event "nonsense"', ["-e", "nonsense"]),
            (2, "Field not found", ["-e", "sched_switch", "-f", "nope == 1"]),
            (2, "does not count nanoseconds", ["-e", "irq", "-C", "counter"]),
            (1, "No such file", ["-e", "irq", "/nonexistent"]),
        ]
        for status, words, arguments in mistakes:
            self.assertIn(words, self.server.client("record", *arguments, status=status)[1])
        self.assertEqual((self.server.traces(), set((TRACEFS / "instances").iterdir())), before)

    def test_killed_recorders_instance_stops_and_goes_at_the_next_start(self):
        killed, trace, abandoned = self.start("-e", "sched")
        _, _, in_use = self.start("-e", "sched")
        wait_for(lambda: self.server.trace(trace)["events"], "events")
        killed.kill()
        killed.communicate()
        self.assertEqual((abandoned / "tracing_on").read_text(), "0\n")
        self.record("-e", "irq", "--duration", "10ms")
        self.assertEqual((abandoned.exists(), in_use.exists()), (False, True))
        interrupted = self.server.trace(trace)
        self.assertEqual((interrupted["state"], interrupted["loss"][-1]["cause"]), ("interrupted", "agent down"))

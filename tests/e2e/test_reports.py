"""Reports, on traces whose answers are known."""

import json
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from harness import MIXED, Case, fixture
from kerneldat import DEAD, PREEMPTED, RUNNABLE, Kernel, report, table
from perfdata import Pipe
from sender import start_live

DISK = 8 << 20 | 16


def busy_cpus(order="<", word=8):
    """seven waits 300 behind eight and nine; eight is preempted for 400; nine waits 50, and 20 on CPU 1."""
    kernel = Kernel(order, word).switch(1000, 7, 8).wake(1100, 7, by=8).wake(1105, 7, by=8, name="sched_wakeup")
    kernel.wake(1250, 9, by=8).switch(1300, 8, 9, PREEMPTED).switch(1400, 9, 7).switch(1700, 7, 8)
    return kernel.wake(1780, 9, cpu=1).switch(1800, 0, 9, RUNNABLE, cpu=1).switch(2000, 8, 0)


class ReportCase(Case):
    def report(self, name, kernel, /, **options):
        capture = kernel.file() if isinstance(kernel, Kernel) else kernel
        return report(self.server, name, self.server.upload(capture)["id"], **options)


class Scheduler(ReportCase):
    def test_waits_are_the_same_on_every_machine(self):
        for order, word in ("<", 8), (">", 4):
            answer = self.report("wakeup", busy_cpus(order, word))
            self.assertEqual(table(answer, "total", "count total mean p50 p99 max"), [(4, 770, 192, 50, 400, 400)])
            self.assertEqual(
                table(answer, "groups", "comm count total"), [("eight", 1, 400), ("seven", 1, 300), ("nine", 2, 70)]
            )
            self.assertEqual(
                table(answer, "histogram", "from to count"),
                [(16, 31, 1), (32, 63, 1), (64, 127, 0), (128, 255, 0), (256, 511, 2)],
            )

    def test_worst_waits_say_who_woke_them_and_what_held_the_cpu(self):
        self.assertEqual(
            table(self.report("wakeup", busy_cpus()), "worst", "duration ts cpu tid cause woken_by held_by"),
            [
                (400, 1300, 0, 8, "preemption", None, "seven:7 75%, nine:9 25%"),
                (300, 1100, 0, 7, "wakeup", "eight:8", "eight:8 67%, nine:9 33%"),
                (50, 1250, 0, 9, "wakeup", "eight:8", "eight:8 100%"),
                (20, 1780, 1, 9, "wakeup", "idle", "idle 100%"),
            ],
        )

    def test_options_narrow_the_waits_without_breaking_their_pairs(self):
        def durations(**options):
            return [row[0] for row in table(self.report("wakeup", busy_cpus(), **options), "worst", "duration")]

        self.assertEqual(durations(task="n*"), [50, 20])
        self.assertEqual(durations(task="7"), [300])
        self.assertEqual(durations(where="next_comm == nine"), [50, 20])
        self.assertEqual(durations(where="comm == seven"), [300])
        self.assertEqual(durations(from_=1200, to=1700), [50])
        self.assertEqual(durations(worst_up_to=300), [300, 50, 20])
        self.assertEqual(durations(limit=1), [400])

    def test_waking_of_a_running_task_begins_no_wait(self):
        kernel = Kernel().switch(100, 0, 7).wake(110, 7, cpu=1).switch(120, 7, 0)
        kernel.wake(9000, 7).switch(9010, 0, 7).switch(9020, 7, 0, DEAD).switch(9900, 0, 7)
        self.assertEqual(table(self.report("wakeup", kernel), "total", "count max"), [(1, 10)])

    def test_wait_across_another_cpus_loss_is_dropped_and_counted(self):
        kernel = Kernel().wake(100, 7).call(50, 60, cpu=1, tid=9).lose(40, cpu=1).call(5000, 1, cpu=1, tid=9)
        answer = self.report("wakeup", kernel.switch(6000, 0, 7).wake(6100, 8, by=7).switch(6130, 7, 8))
        self.assertEqual(table(answer, "total", "count max"), [(1, 30)])
        self.assertEqual((answer["stats"]["dropped"], answer["loss"][0]["count"]), (1, 40))

    def test_task_whose_switches_are_not_all_recorded_gets_no_long_wait(self):
        kernel = Kernel().switch(100, 7, 8).wake(150, 7).switch(200, 9, 7).wake(210, 8, by=7).switch(220, 7, 0)
        answer = self.report("wakeup", kernel.wake(8990, 7).switch(9000, 9, 7).switch(9100, 7, 8))
        self.assertEqual(table(answer, "groups", "comm count max"), [("seven", 2, 50)])
        self.assertEqual(answer["stats"]["dropped"], 1)

    def test_in_a_recording_of_one_task_another_that_it_woke_gets_no_wait(self):
        kernel = Kernel().switch(100, 0, 7).switch(200, 7, 8).wake(290, 7).switch(300, 0, 7)
        answer = self.report("wakeup", kernel.wake(310, 9, by=7).switch(90000, 7, 9))
        self.assertEqual((table(answer, "worst", "tid duration"), answer["stats"]["dropped"] > 0), ([(7, 10)], True))

    def test_recording_with_no_switch_to_a_task_does_not_look_complete(self):
        kernel = Kernel().switch(100, 7, 0).wake(150, 7).switch(200, 7, 0).wake(250, 7).switch(300, 7, 0)
        for name in "wakeup", "cpu":
            answer = self.report(name, kernel)
            self.assertEqual((table(answer, "groups"), answer["stats"]["dropped"]), ([], 2))

    def test_cpu_time_adds_up_to_the_trace(self):
        answer = self.report("cpu", busy_cpus())
        self.assertEqual(
            sorted(table(answer, "groups", "comm time percent preemptions")),
            [("eight", 600, 60, 1), ("nine", 300, 30, 0), ("seven", 300, 30, 0)],
        )
        self.assertEqual(table(answer, "cpus", "cpu busy idle unknown"), [(0, 1000, 0, 0), (1, 200, 800, 0)])

    def test_runs_are_cut_to_the_time_asked_for(self):
        answer = self.report("cpu", busy_cpus(), from_=1200, to=1500)
        self.assertEqual(sorted(table(answer, "groups", "comm time")), [("eight", 100), ("nine", 100), ("seven", 100)])

    def test_cpu_time_across_loss_is_unknown_on_that_cpu_only(self):
        kernel = Kernel().switch(0, 0, 7).lose(5).switch(700, 7, 0).switch(0, 0, 8, cpu=1).switch(1000, 8, 0, cpu=1)
        answer = self.report("cpu", kernel)
        self.assertEqual(table(answer, "cpus", "busy idle unknown"), [(0, 300, 700), (1000, 0, 0)])
        self.assertEqual(answer["stats"]["dropped"], 1)


class Calls(ReportCase):
    def test_syscalls_pair_by_task_across_cpus_and_count_errors(self):
        kernel = (
            Kernel().add(10, "sys_enter_read", 3).call(20, 5, "write", -11, tid=8).call(30, 7, "write", -4096, tid=8)
        )
        kernel.add(5, "sys_exit_read", 0, tid=9, cpu=1).add(110, "sys_exit_read", 1, cpu=1)
        self.assertEqual(
            table(self.report("syscalls", kernel), "groups", "syscall count errors total"),
            [("read", 1, 0, 100), ("write", 2, 1, 12)],
        )
        self.assertEqual(table(self.report("syscalls", kernel, where="ret == -11"), "total", "count max"), [(1, 5)])

    def test_exit_of_another_syscall_ends_nothing(self):
        kernel = Kernel().add(10, "sys_enter_read", 3).add(900, "sys_exit_write", 0).add(950, "sys_exit_read", 0)
        self.assertEqual(table(self.report("syscalls", kernel), "total", "count p99"), [(0, None)])

    def test_syscall_recorded_both_raw_and_named_counts_once_by_its_name(self):
        kernel = Kernel().add(10, "sys_enter", 0).add(11, "sys_enter_read", 3)
        kernel.add(20, "sys_exit", 0, 1).add(21, "sys_exit_read", 1)
        kernel.add(30, "sys_enter_read", 3).add(31, "sys_enter", 0).add(40, "sys_exit_read", 1).add(
            41, "sys_exit", 0, 1
        )
        kernel.add(50, "sys_enter", 231).add(55, "sys_exit", 231, 0)
        self.assertEqual(table(self.report("syscalls", kernel), "groups", "syscall count"), [("read", 2), ("#231", 1)])

    def test_pairs_are_found_across_many_row_groups(self):
        kernel = Kernel()
        for number in range(70_000):
            kernel.call(1000 * number, 1 + number % 1999, tid=7 + number % 3, cpu=number % 3)
        durations = sorted(1 + number % 1999 for number in range(70_000))
        self.assertEqual(
            table(self.report("syscalls", kernel), "total", "count total p50 p90 p99"),
            [(70_000, sum(durations), durations[34_999], durations[62_999], durations[69_299])],
        )

    def test_interrupts_nest_in_softirqs(self):
        kernel = Kernel().add(10, "softirq_entry", 3).add(20, "irq_handler_entry", 24, "eth0")
        kernel.add(25, "irq_handler_exit", 24).add(50, "softirq_exit", 3)
        kernel.add(60, "local_timer_entry", 236).add(62, "local_timer_exit", 236)
        self.assertEqual(
            table(self.report("irq", kernel), "groups", "kind irq total"),
            [("soft", "#3", 40), ("hard", "eth0", 5), ("hard", "local_timer", 2)],
        )

    def test_block_requests_pair_by_device_and_sector_in_any_order(self):
        kernel = Kernel().add(10, "block_rq_issue", DISK, 64, 8, "RA").add(20, "block_rq_issue", DISK, 72, 16, "FWS")
        kernel.add(30, "block_rq_issue", DISK + 16, 64, 8, "R").add(35, "block_rq_issue", DISK, 0, 0, "FF")
        kernel.add(40, "block_rq_complete", DISK, 72, 16, "FWS", -5).add(42, "block_rq_complete", DISK, -1, 0, "FF", 0)
        kernel.add(110, "block_rq_complete", DISK, 64, 8, "RA", 0).add(900, "block_rq_complete", DISK, 64, 8, "R", 0)
        self.assertEqual(
            table(self.report("block", kernel), "groups", "device operation errors bytes total"),
            [("8:16", "read", 0, 4096, 100), ("8:16", "write", 1, 8192, 20), ("8:16", "flush", 0, 0, 7)],
        )


class Spans(ReportCase):
    def spans(self, kernel, **options):
        return self.report("span", kernel, **{"begin": "app:begin", "end": "app:end", **options})

    def test_key_may_have_another_name_in_the_second_event(self):
        kernel = Kernel().add(10, "begin", 1, "get").add(20, "begin", 2, "put").add(25, "begin", 3, "put")
        kernel.add(50, "end", 2, tid=8).add(110, "end", 1, tid=9)
        answer = self.spans(kernel, key="job", end_key="finished", name="name")
        self.assertEqual(table(answer, "groups", "name total"), [("get", 100), ("put", 30)])
        self.assertEqual(table(answer, "total", "unpaired"), [(1,)])

    def test_spans_nest_only_if_asked_to(self):
        kernel = Kernel().add(10, "begin", 1, "").add(20, "begin", 2, "").add(25, "end", 0).add(110, "end", 0)
        self.assertEqual(table(self.spans(kernel, nest=True), "worst", "duration"), [(100,), (5,)])
        self.assertEqual(table(self.spans(kernel), "total", "total unpaired"), [(5, 1)])

    def test_one_type_can_both_begin_and_end(self):
        kernel = Kernel().add(10, "begin", 1, "in").add(30, "begin", 1, "out").add(90, "begin", 1, "in")
        self.assertEqual(table(self.spans(kernel, end="begin"), "worst", "duration"), [(60,), (20,)])
        answer = self.spans(kernel, end="begin", begin_where="name == in", end_where="name == out")
        self.assertEqual(table(answer, "worst", "duration"), [(20,)])

    def test_span_across_loss_is_dropped_and_counted(self):
        answer = self.spans(Kernel().add(10, "begin", 1, "").lose(2).add(9000, "end", 1))
        self.assertEqual((table(answer, "total", "count"), answer["stats"]["dropped"]), ([(0,)], 1))

    def test_mistakes_are_named(self):
        kernel = Kernel().add(10, "begin", 1, "").add(20, "end", 1)
        self.assert_refused(400, "span needs end", self.spans, kernel, end=None)
        self.assert_refused(400, 'did you mean "app:end"', self.spans, kernel, end="app:ends")
        self.assert_refused(400, 'end: no selected event type has a column "job"', self.spans, kernel, key="job")
        self.assert_refused(400, "as many columns", self.spans, kernel, key="job,cpu", end_key="finished")
        self.assert_refused(400, "integers or text", self.spans, kernel, key="host")
        self.assert_refused(400, '"jib"', self.spans, kernel, begin_where="jib == 1")


class Stacks(ReportCase):
    def test_stacks_are_those_of_the_events(self):
        trace = self.server.upload(fixture("s390x-perf-pipe.data.zst"))["id"]
        expected = Counter()
        for event in self.server.events(trace):
            names = [
                frame.get("symbol") or (f"{frame['module']}+{frame['offset']}" if "module" in frame else frame["addr"])
                for frame in reversed(event["stack"])
            ] or [event.get("symbolic", {}).get("ip", "[unknown]")]
            expected[";".join([event["task"].get("comm", "[unknown]"), *names])] += event["context"]["period"]
        answer = report(self.server, "flame", trace)
        self.assertEqual(dict(table(answer, "stacks", "stack weight")), expected)
        self.assertEqual(table(answer, "total", "unit weight"), [("nanoseconds", expected.total())])
        self.assertEqual(sum(row["self"] for row in table(answer, "functions")), expected.total())

    def test_samples_of_different_events_are_not_summed(self):
        for event_type, count in (0, 3), (1, 2):
            pipe = Pipe(event_type=event_type)
            pipe.comm(5, "a;b\n", 1)
            for time in range(count):
                pipe.sample(5, 10 + time)
            clock = self.server.upload(bytes(pipe.bytes))["id"]
        answer = report(self.server, "flame", "")
        self.assertEqual(table(answer, "total", "unit count"), [("cycles", 3)])
        self.assertEqual([skipped["trace"] for skipped in answer["skipped"]], [clock])
        self.assertEqual(table(answer, "stacks", "stack"), [("a:b ;[unknown]",)])

    def test_time_off_the_cpu_goes_to_the_stack_of_the_switch(self):
        trace = self.server.upload(fixture("ppc32-stack-v6.dat.zst"))["id"]
        left, expected = {}, Counter()
        for switch in self.server.events(trace, type="sched_switch"):
            fields = switch["fields"]
            if fields["prev_pid"] and switch["symbolic"]["prev_state"] not in "XZ":
                left[fields["prev_pid"]] = switch["ts"]
            if fields["next_pid"] in left:
                expected[fields["next_comm"]] += switch["ts"] - left.pop(fields["next_pid"])
        found = Counter()
        for stack, weight in table(report(self.server, "flame", trace, mode="off-cpu"), "stacks", "stack weight"):
            self.assertIn("schedule", stack)
            found[stack.split(";")[0]] += weight
        self.assertEqual(found, expected)
        self.assertGreater(len(found), 1)


class Selections(ReportCase):
    def test_every_tracer_and_machine_gives_the_waits_that_its_events_show(self):
        names = "ppc32-perf-pipe-sched.data", "amd64-ctf-lttng-kernel.tar"
        for capture in MIXED.read_bytes(), *(fixture(name + ".zst") for name in names):
            trace, woken, waits = self.server.upload(capture)["id"], {}, []
            for event in self.server.events(trace, type="*sched_[sw][wa]*"):
                fields = {key.replace("tid", "pid"): value for key, value in event["fields"].items()}
                if "pid" in fields:
                    woken.setdefault(fields["pid"], event["ts"])
                    continue
                woken.pop(fields["prev_pid"], None)
                if fields["prev_pid"] and fields["prev_state"] in (RUNNABLE, PREEMPTED):
                    woken[fields["prev_pid"]] = event["ts"]
                if fields["next_pid"] in woken:
                    waits.append(event["ts"] - woken.pop(fields["next_pid"]))
            self.assertEqual(
                table(report(self.server, "wakeup", trace), "total", "count total max"),
                [(len(waits), sum(waits), max(waits))],
            )

    def test_live_trace_is_reported_up_to_its_watermark(self):
        kernel = busy_cpus()
        sender = start_live(self.server, kernel.machine)
        for cpu, ring in enumerate(kernel.rings()):
            sender.ring(cpu, ring)
        for watermark, waits in (1500, (2, 350)), (3000, (4, 770)):
            sender.watermark(watermark)
            sender.sync()
            self.assertEqual(table(report(self.server, "wakeup", sender.id), "total", "count total"), [waits])

    def test_events_that_two_instances_recorded_count_once(self):
        kernel, second_at = busy_cpus(), 1 << 16
        machine, size = kernel.machine, len(kernel.rings()[0])
        machine.options.append((3, machine.pack("Q", second_at) + b"second\0"))
        places = machine.pack("4Q", second_at + 4096, size, second_at + 4096 + size, size)
        second = (b"flyrecord\0" + places).ljust(4096, b"\0") + b"".join(kernel.rings())
        capture = kernel.file().ljust(second_at, b"\0") + second
        self.assertEqual(table(self.report("summary", capture), "total", "events"), [(20,)])
        answer = self.report("wakeup", capture)
        self.assertEqual((table(answer, "total", "count total"), answer["stats"]["dropped"]), ([(4, 770)], 0))

    def test_lttng_syscalls_and_softirqs_are_read(self):
        capture = fixture("amd64-ctf-lttng-kernel.tar.zst")
        self.assertIn(("clock_nanosleep", 20), table(self.report("syscalls", capture), "groups", "syscall count"))
        self.assertEqual(table(self.report("irq", capture), "total", "count"), [(288,)])

    def test_traces_are_grouped_and_those_without_the_events_are_named(self):
        for host in "a", "b":
            self.server.upload(busy_cpus().file(), host=host, label="rack=4")
        other = self.server.upload(Kernel().call(1, 1).file())["id"]
        answer = report(self.server, "wakeup", "", by="host,labels.rack")
        self.assertEqual(sorted(table(answer, "groups", "host labels.rack total")), [("a", "4", 770), ("b", "4", 770)])
        self.assertEqual([skipped["trace"] for skipped in answer["skipped"]], [other])
        self.assertEqual(answer["stats"]["traces"], 2)

    def test_report_without_its_events_says_what_to_record(self):
        kernel = Kernel().add(1, "begin", 1, "")
        hints = {"cpu": "sched_switch", "wakeup": "sched_waking", "syscalls": "-e syscalls", "irq": "-e irq"}
        for name, hint in {**hints, "block": "block_rq_issue", "flame": "perf record -g"}.items():
            self.assert_refused(422, hint, self.report, name, kernel)
        self.assert_refused(422, "-T -e sched_switch", self.report, "flame", busy_cpus(), mode="off-cpu")

    def test_mistakes_are_named(self):
        kernel = busy_cpus()
        self.assert_refused(404, 'did you mean "wakeup"', self.report, "wakeups", kernel)
        self.assert_refused(400, '"mode"', self.report, "cpu", kernel, mode="on-cpu")
        self.assert_refused(400, "on-cpu or off-cpu", self.report, "flame", kernel, mode="off")
        self.assert_refused(400, '"pid" is not one of cause, comm', self.report, "wakeup", kernel, by="pid")
        self.assert_refused(400, 'the label "rack"', self.report, "cpu", kernel, by="labels.rack")
        self.assert_refused(400, "task must be a string", self.report, "cpu", kernel, task=["a"])
        self.assert_refused(400, "must be an integer", self.report, "wakeup", kernel, worst_up_to="1ms")
        self.assert_refused(409, "not tied to the wall clock", self.report, "summary", kernel, from_="-1h")

    def test_summary_counts_events_by_type_task_and_cpu(self):
        answer = self.report("summary", busy_cpus(), limit=2)
        self.assertEqual(table(answer, "total", "traces events duration rate"), [(1, 10, 1000, 1e7)])
        self.assertEqual(table(answer, "types", "type count"), [("sched:sched_switch", 6), ("sched:sched_waking", 3)])
        self.assertEqual(table(answer, "cpus", "cpu percent"), [(0, 80), (1, 20)])
        self.assertEqual(answer["tables"][1]["row_count"], 3)

    def test_manual_names_every_report_and_option(self):
        manual = (Path(__file__).parents[2] / "docs/reports.md").read_text()
        documented = set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (.*?) \|", manual, re.MULTILINE))))
        for listed in self.server.call("GET", "/v1/reports")["reports"]:
            self.assertLessEqual({listed["name"], *(option["name"] for option in listed["options"])}, documented)


class CommandLine(ReportCase):
    def test_tables_are_printed_with_units_and_names_stay_text(self):
        self.server.upload(Kernel(tasks={7: "a\x1b[2J"}).call(1000, 2_500_000).file())
        out = self.server.client("report", "syscalls", "last=1", "--by", "comm")[0]
        self.assertRegex(out, r"By comm\n.*\na\S+\[2J +1 +0 +2.5 ms")
        self.assertNotIn("\x1b", out)
        self.assertIn("wakeup", self.server.client("report")[0])

    def test_json_is_the_apis_answer_and_drops_are_warned_of(self):
        self.server.upload(Kernel().add(10, "begin", 1, "").lose(2).add(9000, "end", 1).file())
        out, errors = self.server.client("report", "span", "last=1", "--begin=begin", "--end=end", "--nest", "--json")
        self.assertEqual(json.loads(out), report(self.server, "span", "last=1", begin="begin", end="end", nest=True))
        self.assertRegex(errors, r"(?s)1 pairs of events straddle.*ring overrun")

    def test_integers_are_quoted_on_request(self):
        self.server.upload(busy_cpus().file())
        answer = json.loads(self.server.client("report", "wakeup", "last=1", "--json", "--int64", "string")[0])
        self.assertEqual(table(answer, "worst", "duration ts tid")[0], ("400", "1300", "8"))

    def test_flame_graph_is_drawn(self):
        self.server.upload(fixture("ppc32-stack-v6.dat.zst"))
        out = self.server.client("report", "flame", "last=1", "--mode", "off-cpu", "--svg", "-")[0]
        self.assertIn("pipe_read", "".join(ElementTree.fromstring(out).itertext()))
        self.assertIn("is for the flame", self.server.client("report", "cpu", "last=1", "--svg", "-", status=2)[1])

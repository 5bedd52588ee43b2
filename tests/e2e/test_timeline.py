"""POST /v1/timeline, against schedules that the tests lay down and against the events of real captures."""

from collections import Counter

from harness import MIXED, Case, fixture
from sender import start_live
from switches import Scheduler

MACHINE = Scheduler({11: "one", 12: "two"})


class Timeline(Case):
    def timeline(self, trace, **request):
        request = {key.rstrip("_"): value for key, value in request.items()}
        return self.server.call("POST", "/v1/timeline", {"traces": trace, **request})

    def upload(self, *rings):
        return self.server.upload(MACHINE.file(*rings))["id"]

    def names(self, answer, indexes):
        return [None if index is None else answer["tasks"][index]["comm"] for index in indexes]

    def test_bin_has_its_events_its_busy_time_and_its_longest_run(self):
        turns = MACHINE.turns((1000, 11), (1030, 12), (1250, 0), (1420, 11), (1430, 0))
        answer = self.timeline(self.upload(MACHINE.ring(turns + [(1499, MACHINE.sample(1))])), bins=5)
        (cpu,) = answer["cpus"]
        self.assertEqual((answer["from"], answer["step"], answer["bins"]), (1000, 100, 5))
        self.assertEqual((cpu["events"], cpu["busy"]), ([2, 0, 1, 0, 3], [100, 100, 50, 0, 10]))
        self.assertEqual(self.names(answer, cpu["task"]), ["two", "two", "two", None, "one"])
        self.assertEqual(cpu["runs"], [{"from": 30, "to": 250, "task": cpu["task"][0]}])

    def test_run_that_spans_the_whole_window_is_found(self):
        trace = self.upload(MACHINE.ring(MACHINE.turns((1000, 11), (2000, 12), (9000, 11), (9500, 0))))
        answer = self.timeline(trace, from_=5000, to=5100, bins=2)
        self.assertEqual(answer["cpus"][0]["runs"], [{"from": -3000, "to": 4000, "task": 0}])
        self.assertEqual((answer["cpus"][0]["busy"], answer["tasks"]), ([50, 50], [{"tid": 12, "comm": "two"}]))

    def test_run_that_outlasts_the_trace_has_no_end(self):
        events = MACHINE.turns((1000, 11), (1100, 12)) + [(1999, MACHINE.sample(1))]
        runs = self.timeline(self.upload(MACHINE.ring(events)), from_=1500)["cpus"][0]["runs"]
        self.assertEqual([(run["from"], run["to"]) for run in runs], [(-400, None)])

    def test_lost_time_is_a_gap_in_which_nothing_is_known_to_run(self):
        before, after = MACHINE.turns((1000, 12), (1100, 11)), MACHINE.turns((1400, 12), (1499, 0), first=11)
        whole = MACHINE.turns((1000, 11), (1499, 0))
        answer = self.timeline(self.upload(MACHINE.ring(whole), MACHINE.ring(before) + MACHINE.ring(after, 9)), bins=5)
        self.assertEqual(answer["gaps"], [{"from": 100, "to": 400, "cpu": 1}])
        self.assertEqual([cpu["busy"] for cpu in answer["cpus"]], [[100] * 4 + [99], [100, None, None, None, 99]])
        self.assertEqual(answer["loss"][0]["count"], 9)

    def test_filter_chooses_what_is_counted_and_not_what_ran(self):
        trace = self.server.upload(MIXED.read_bytes())["id"]
        plain, filtered = self.timeline(trace), self.timeline(trace, type="kmalloc", where="bytes_req > 100")
        matching = self.server.query(trace, type="kmalloc", where="bytes_req > 100")["rows"][0][0]
        self.assertEqual(sum(sum(cpu["events"]) for cpu in filtered["cpus"]), matching)
        self.assertEqual([cpu["busy"] for cpu in filtered["cpus"]], [cpu["busy"] for cpu in plain["cpus"]])

    def test_counts_are_those_of_the_events_whatever_the_tracer(self):
        captures = {
            "ppc32-lost-v7.dat.zst": True,
            "amd64-ctf-lttng-kernel.tar.zst": True,
            "ppc32-perf-pipe-sched.data.zst": True,
            "s390x-perf-pipe.data.zst": False,
        }
        for name, has_switches in captures.items():
            trace = self.server.upload(fixture(name))["id"]
            events = self.server.events(trace)
            for bins in (1, 333):
                answer = self.timeline(trace, bins=bins)
                expected = Counter((e.get("cpu"), (e["ts"] - answer["from"]) // answer["step"]) for e in events)
                found = {(cpu["cpu"], at): n for cpu in answer["cpus"] for at, n in enumerate(cpu["events"]) if n}
                self.assertEqual((found, answer["has_switches"]), (expected, has_switches), name)
            self.assertIn("workload", " ".join(task["comm"] or "" for task in answer["tasks"]), name)

    def test_live_trace_is_shown_up_to_its_watermark(self):
        sender = start_live(self.server, MACHINE)
        sender.ring(0, MACHINE.ring(MACHINE.turns((1000, 11), (1199, 12), (5000, 0))))
        sender.watermark(2000)
        self.assertEqual(self.timeline(sender.id, bins=2)["cpus"][0]["events"], [1, 1])
        sender.close()

    def test_widest_and_empty_windows_are_answered(self):
        trace = self.upload(MACHINE.ring(MACHINE.turns((1000, 11), (2000, 0))))
        self.assertEqual(self.timeline(trace, from_=-(2**62), to=2**62 - 1, bins=2)["cpus"][0]["events"], [0, 2])
        self.assertEqual(self.timeline(trace, from_=3000)["bins"], 0)
        self.assert_refused(400, "too far apart", self.timeline, trace, from_=-(2**63), to=2**63 - 1)

    def test_bad_requests_name_their_cause(self):
        trace = self.server.upload(MIXED.read_bytes())["id"]
        self.upload(MACHINE.numbered([1]))
        self.assert_refused(400, "from 1 to 10000", self.timeline, trace, bins=10001)
        self.assert_refused(400, "from 1 to 10000", self.timeline, trace, bins="many")
        self.assert_refused(400, "width", self.timeline, trace, width=5)
        self.assert_refused(400, "of one trace, but 2", self.timeline, "last=2")
        self.assert_refused(400, "wall clock", self.timeline, trace, from_="-5m")
        many = self.upload(*(MACHINE.numbered([1, 10000]) for _ in range(500)))
        self.assert_refused(422, "too many CPUs", self.timeline, many, bins=10000)

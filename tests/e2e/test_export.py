"""Exports, against the events that they are made of and the tools that they are for."""

import gzip
import json
import shutil
import subprocess
import unittest
from collections import Counter, defaultdict
from xml.etree import ElementTree

from harness import MIXED, Case, fixture
from sender import start_live
from tracedat import Machine, every_machine

SAMPLES = "s390x-perf-pipe.data.zst"
DATE = 1


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


def packed(data):
    values, at = [], 0
    while at < len(data):
        value, at = varint(data, at)
        values.append(value)
    return values


class Message:
    """A protobuf message: m[N] is field N's one value, and m(N) that as a message."""

    def __init__(self, data):
        self.all, at = defaultdict(list), 0
        while at < len(data):
            tag, at = varint(data, at)
            value, at = (8, at) if tag & 7 == 1 else varint(data, at)
            if tag & 7:
                value, at = data[slice(at, at + value)], at + value
            self.all[tag >> 3].append(value)

    def __getitem__(self, field):
        return self.all[field][0] if self.all[field] else None

    def __call__(self, field):
        return Message(self[field] or b"")

    def each(self, field):
        return [Message(data) for data in self.all[field]]


class Perfetto:
    """Reads packets in order, so that a name that is used before it is defined is a KeyError."""

    def __init__(self, data):
        self.switches, self.wakings, self.instants, self.slices, self.samples = [], [], [], [], []
        self.interned, self.tracks, self.begun, self.machines = {}, {}, {}, {}
        for packet in Message(data).each(1):
            self.sequence = packet[10]
            for kind, entries in packet(12).all.items():
                self.interned.update({(self.sequence, kind, e[1]): e for e in map(Message, entries)})
            if packet[45]:
                self.machines[packet[98]] = packet(45)[17].decode()
            if packet[60]:
                self.tracks[packet(60)[1]] = packet(60)(4)[2] or packet(60)[2].decode()
            if packet[66]:
                self.samples.append((packet[8], packet(66)[3], self.stack(packet(66)[4])))
            if packet[11]:
                self.read_track_event(packet[8], packet(11))
            for event in packet(1).each(2):
                found, payload = (self.switches, event(4)) if event[4] else (self.wakings, event(20))
                found.append((event[1], packet(1)[1], payload))

    def entry(self, kind, iid):
        return self.interned[self.sequence, kind, iid]

    def stack(self, iid):
        return [self.entry(5, self.entry(6, frame)[2])[2].decode() for frame in self.entry(7, iid).all[2]]

    def read_track_event(self, ts, event):
        track = self.tracks[event[11]]
        if event[9] == 2:
            self.slices.append((*self.begun.pop(event[11]), ts))
            return
        name = self.entry(2, event[10])[2].decode()
        values = {self.entry(3, a[1])[2].decode(): (a.all[3] + a.all[4] + a.all[6] + [0])[0] for a in event.each(4)}
        if event[9] == 1:
            self.begun[event[11]] = (track, name, ts)
        else:
            self.instants.append((ts, track, name, values))


class ExportCase(Case):
    def export(self, traces, export_format, **parameters):
        self.response = self.server.request("GET", "/v1/export", traces=traces, format=export_format, **parameters)
        return self.response.read()


def stack_of(event):
    def name(frame):
        return frame.get("symbol") or (f"{frame['module']}+{frame['offset']}" if "module" in frame else frame["addr"])

    return [name(frame) for frame in reversed(event["stack"])] or [event["symbolic"]["ip"]]


class Profiles(ExportCase):
    def setUp(self):
        super().setUp()
        self.trace = self.server.upload(fixture(SAMPLES))["id"]
        self.events = self.server.events(self.trace)[100:400]
        self.window = {"from": self.events[0]["ts"], "to": self.events[-1]["ts"] + 1}
        self.weights = Counter()
        for event in self.events:
            self.weights[";".join([event["task"]["comm"], *stack_of(event)])] += event["context"]["period"]

    def test_folded_stacks_are_those_of_the_window(self):
        found = Counter()
        for line in self.export(self.trace, "folded", **self.window).decode().splitlines():
            found[line.rsplit(" ", 1)[0]] += int(line.rsplit(" ", 1)[1])
        self.assertEqual(found, self.weights)
        self.assertEqual(self.export(self.trace, "folded", task="nobody"), b"")

    def test_pprof_has_the_same_stacks(self):
        profile = Message(gzip.decompress(self.export(self.trace, "pprof", **self.window)))
        strings = [text.decode() for text in profile.all[6]]
        functions = {function[1]: strings[function[2]] for function in profile.each(5)}
        names = {location[1]: functions[location(4)[1]] for location in profile.each(4)}
        found = Counter()
        for sample in profile.each(2):
            found[";".join([strings[sample(3)[2]], *(names[i] for i in packed(sample[1])[::-1])])] += sample.all[2][1]
        self.assertEqual(found, self.weights)
        self.assertEqual([strings[kind[2]] for kind in profile.each(1)], ["count", "nanoseconds"])

    @unittest.skipUnless(shutil.which("go"), "needs go")
    def test_go_tool_pprof_reads_it(self):
        path = self.save("cpu.pprof", self.export(self.trace, "pprof", **self.window))
        command = ["go", "tool", "pprof", "-top", "-sample_index=samples", "-nodefraction=0", path]
        lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split("cum%\n")[1]
        flat = {line.split(None, 5)[5]: int(line.split()[0]) for line in lines.splitlines()}
        self.assertEqual(+Counter(flat), Counter(stack_of(event)[-1] for event in self.events))

    def test_flame_graph_is_as_wide_as_its_weights(self):
        svg = ElementTree.fromstring(self.export(self.trace, "svg", **self.window))
        frames = svg.findall("{*}g/{*}svg")
        total, tasks = self.weights.total(), Counter()
        for stack, weight in self.weights.items():
            tasks[stack.split(";")[0]] += weight
        row = [frame for frame in frames if frame.get("y") == frames[1].get("y")]
        self.assertEqual([frame.find("{*}text").text for frame in row], sorted(tasks))
        for frame, task in zip(row, sorted(tasks)):
            self.assertAlmostEqual(float(frame.get("width")[:-1]), 100 * tasks[task] / total, 3)

    def test_perfetto_has_each_sample(self):
        self.assert_same_list(
            sorted(Perfetto(self.export(self.trace, "perfetto", **self.window)).samples),
            sorted((event["ts"], event["task"]["tid"], stack_of(event)) for event in self.events),
        )

    def test_off_cpu_stacks_end_in_the_scheduler(self):
        trace = self.server.upload(fixture("ppc32-stack-v6.dat.zst"))["id"]
        lines = self.export(trace, "folded", off_cpu=1).decode().splitlines()
        self.assertTrue(lines and all("schedule" in line for line in lines), lines)

    def test_names_stay_text_and_gaps_are_told(self):
        machine = Machine()
        machine.define(
            "ftrace", "kernel_stack", 4, [("int size", 8, 4, 1), ("unsigned long caller[8]", 16, 64, 0)], '""'
        )
        machine.kallsyms, machine.cmdlines = "1000 T <script>&\x01\uffff\n9000 T end\n", "7 a;]]>\n"
        stack = machine.payload(4, machine.pack("i4xQ", 1, 0x1008))
        trace = self.server.upload(machine.file(machine.ring([(5, stack)], lost=3)))["id"]
        texts = [text.text for text in ElementTree.fromstring(self.export(trace, "svg")).iterfind(".//{*}text")]
        self.assertEqual(texts[2:], ["all", "a;]]>", "<script>&\\x01\ufffd"])
        self.assertIn("events were lost in 1 place", texts[1])
        self.assertEqual(json.loads(self.response.headers["Tracewell-Loss"])[0]["count"], 3)
        _, errors = self.server.client("export", "last=2", "-o", self.server.scratch / "both.folded")
        self.assertIn(f"trace {trace} was left out: no samples", errors)


class PerfettoTraces(ExportCase):
    def test_every_tracer_gives_scheduler_tracks_and_instants(self):
        for name in (MIXED.name, "ppc32-perf-pipe-sched.data.zst", "amd64-ctf-lttng-kernel.tar.zst"):
            with self.subTest(name):
                trace = self.server.upload(fixture(name))["id"]
                events, data = self.server.events(trace), self.export(trace, "perfetto")
                subprocess.run(["protoc", "--decode_raw"], input=data, check=True, capture_output=True)
                perfetto = Perfetto(data)
                recorded = {
                    (
                        e["ts"],
                        e["cpu"],
                        *(e["fields"].get(f"{s}_pid", e["fields"].get(f"{s}_tid")) for s in ("prev", "next")),
                    )
                    for e in events
                    if e["type"].endswith("sched_switch")
                }
                written = {(ts, cpu, switch[2], switch[6]) for ts, cpu, switch in perfetto.switches}
                self.assertLessEqual(recorded, written)
                self.assertLessEqual(len(written - recorded), 2 * len({event["cpu"] for event in events}))
                self.assertEqual(
                    Counter((ts, name) for ts, _, name, _ in perfetto.instants),
                    Counter(
                        (event["ts"], event["type"])
                        for event in events
                        if not event["type"].endswith(("sched_switch", "sched_waking", "sched_wakeup", "wakeup_new"))
                    ),
                )
                self.assertTrue(perfetto.wakings)

    def test_slices_are_pairs_that_pass_the_filter(self):
        machine = Machine()
        machine.define("raw_syscalls", "sys_enter", 1, [("long id", 8, 8, 1)], '""')
        machine.define("raw_syscalls", "sys_exit", 2, [("long id", 8, 8, 1), ("long ret", 16, 8, 1)], '""')

        def call(tid, begin, end):
            body = machine.pack("qq", 5, 0)
            return [(begin, machine.payload(1, body, tid)), (end, machine.payload(2, body, tid))]

        first, last = call(7, 100, 900)
        ring = machine.ring([*call(7, 10, 20), *call(8, 30, 40), first]) + machine.ring([last], lost=4)
        trace = self.server.upload(machine.file(ring))["id"]
        perfetto = Perfetto(self.export(trace, "perfetto", where="common_pid == 7"))
        self.assertEqual(perfetto.slices, [(7, "#5", 10, 20), ("Lost events #1", "ring overrun: cpu0", 100, 900)])
        self.assertIn((10, 7, "raw_syscalls:sys_enter", {"cpu": 0, "fields.id": 5}), perfetto.instants)

    def test_machines_are_put_on_the_wall_clock(self):
        machine = Machine()
        loose = self.server.upload(machine.file(machine.numbered([1])))["id"]
        for host, offset in ("a", 5000), ("b", 7000):
            sender = start_live(self.server, machine, host=host, wall_offset_ns=offset)
            sender.ring(0, machine.numbered([1]))
            sender.close()
            self.server.trace(sender.id, wait=1)
        perfetto = Perfetto(self.export("", "perfetto"))
        self.assertEqual([ts for ts, _, name, _ in perfetto.instants if name == "test:sample"], [7010, 5010])
        self.assertEqual({number: name[0] for number, name in perfetto.machines.items()}, {None: "b", 1: "a"})
        self.assertEqual([entry["trace"] for entry in json.loads(self.response.headers["Tracewell-Skipped"])], [loose])


class Cuts(ExportCase):
    def report(self, capture):
        command = ["trace-cmd", "report", "-t", "-N", "-i", self.save("trace.dat", capture)]
        return subprocess.run(command, check=True, capture_output=True).stdout.splitlines()[1:]

    def test_cut_has_the_events_that_are_listed_and_trace_cmd_prints_them_as_before(self):
        for name, narrowing in {
            MIXED.name: {"type": "sched:*", "where": "common_pid != 0"},
            "s390x-instance-v6.dat.zst": {},
            "ppc32-stack-v6.dat.zst": {"where": "cpu == 1"},
        }.items():
            with self.subTest(name):
                trace = self.server.upload(fixture(name))
                third = (trace["end"] - trace["start"]) // 3
                scope = {"from": trace["start"] + third, "to": trace["end"] - third, **narrowing}
                cut, events = self.export(trace["id"], "dat", **scope), self.server.events(trace["id"], **scope)
                self.assertTrue(events)
                self.assert_same_list(self.server.events(self.server.upload(cut)["id"]), events)
                lines, whole = ([line.split() for line in self.report(capture)] for capture in (cut, fixture(name)))
                self.assertGreaterEqual(len(lines), len(events))
                self.assertLessEqual({tuple(line) for line in lines}, {tuple(line) for line in whole})

    def test_cut_keeps_far_times_long_events_the_date_and_loss_on_every_machine(self):
        for machine in every_machine():
            machine.options.append((DATE, b"0x6000000000000\0"))
            machine.define("test", "long", 5, [("char text[400]", 8, 400, 0)], '"%s", REC->text')
            events = [(i * i << 20, machine.sample(i) if i % 3 else machine.payload(5, b"x" * 400)) for i in range(300)]
            rings = machine.ring(events[:50], lost=1), machine.ring(events[50:99]) + machine.ring(events[99:], lost=7)
            trace = self.server.upload(machine.file(*rings))
            scope = {"from": trace["start"] + 1}
            cut = self.export(trace["id"], "dat", **scope)
            again = self.server.upload(cut)
            self.assert_same_list(self.server.events(again["id"]), self.server.events(trace["id"], **scope))
            self.assertEqual(again["loss"], trace["loss"][1:])
            self.assertEqual(len(self.report(cut)), 299 + 1)

    def test_formats_refuse_what_they_cannot_hold(self):
        ftrace, perf = (self.server.upload(fixture(name))["id"] for name in (MIXED.name, SAMPLES))
        self.assert_refused(400, "only an ftrace trace", self.export, perf, "dat")
        self.assert_refused(400, "takes no from", self.export, ftrace, "original", from_=5)
        self.assert_refused(400, "takes no task", self.export, ftrace, "perfetto", task="sh")
        self.assert_refused(400, "selects several", self.export, "", "dat")
        self.assert_refused(422, "perf record -g", self.export, ftrace, "pprof")
        self.assert_refused(400, "not tied to the wall clock", self.export, ftrace, "dat", from_="-5m")
        path = self.server.scratch / "cut.dat"
        self.server.client("export", ftrace, "-t", "sched_switch", "-o", path)
        self.assertEqual(path.read_bytes(), self.export(ftrace, "dat", type="sched_switch"))

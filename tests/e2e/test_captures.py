"""Real captures from other architectures, whole and broken."""

import gzip
import random
import re
import subprocess

from harness import FIXTURES, MIXED, ApiError, Case, fixture


def identity(event):
    return event["ts"], event.get("cpu"), event["type"], repr(event["fields"])


class WholeCaptures(Case):
    def test_text_equals_trace_cmds(self):
        def lines(text):
            text = re.sub(r"(timer_start:.* flags=).*", r"\1", text)  # trace-cmd reads a & (b | c) as (a & b) | c
            return sorted(re.sub(r" +", " ", line).strip().replace("(nil)", "0x0") for line in text.splitlines())

        for name in "ppc32-mixed-v7-zstd.dat", "ppc32-lost-v7.dat.zst", "s390x-instance-v6.dat.zst":
            with self.subTest(name):
                path = self.save("capture.dat", fixture(name))
                theirs = subprocess.run(["trace-cmd", "report", "-t", "-N", path], capture_output=True, text=True)
                ours = self.server.export(self.server.upload(fixture(name))["id"], "text").decode()
                self.assertGreater(len(lines(ours)), 8000)
                self.assert_same_list(lines(ours), lines(theirs.stdout.replace("mem: CPU", "CPU")))

    def test_a_system_calls_result_has_the_sign_of_a_32_bit_long(self):
        trace = self.server.upload(fixture("ppc32-mixed-v7-zlib.dat"))["id"]
        results = {event["fields"]["ret"] for event in self.server.events(trace, type="*:sys_exit*")}
        self.assertIn(-1236250624, results)
        self.assertLess(max(results), 2**31)

    def test_trace_object_describes_the_recording_machine(self):
        trace = self.server.upload(fixture("ppc32-mixed-v7-zlib.dat"))
        shown = [trace[key] for key in ("state", "format", "byte_order", "word_size", "events", "clock", "loss")]
        self.assertEqual(shown, ["ready", "ftrace", "big", 4, 8922, "mono", []])
        self.assertEqual((trace["recorder"]["arch"], trace["recorder"]["cpus"]), ("ppc", 2))
        events = self.server.events(trace["id"])
        self.assertEqual((trace["start"], trace["end"]), (events[0]["ts"], events[-1]["ts"]))

    def test_values_and_names_survive_the_byte_order(self):
        trace = self.server.upload(MIXED.read_bytes())["id"]
        marker = self.server.events(trace, type="ftrace:print")[0]
        self.assertEqual(marker["fields"]["buf"], "alpha begin round=0 magic=0x01020304")
        self.assertEqual(marker["symbolic"], {"ip": "tracing_mark_write"})
        states = self.server.query(trace, type="sched:sched_switch", group_by=["prev_state", "symbolic.prev_state"])
        self.assertEqual([row[:2] for row in states["rows"]], [[0, "R"], [1, "S"], [32, "Z"], [128, "I"], [256, "R+"]])
        self.assertEqual(self.server.query(trace, type="kmem:kmalloc", select=["min(node)"])["rows"], [[-1]])

    def test_stacks_have_all_their_frames_named(self):
        trace = self.server.upload(fixture("ppc32-stack-v6.dat.zst"))["id"]
        stacks = self.server.events(trace, type="ftrace:kernel_stack")
        self.assertEqual([len(event["stack"]) for event in stacks], [event["fields"]["size"] for event in stacks])
        self.assertGreater(max(len(event["stack"]) for event in stacks), 8)
        self.assertEqual(stacks[0]["stack"][0]["addr"], stacks[0]["fields"]["caller"][0])
        self.assertEqual(stacks[0]["stack"][0]["module"], "[kernel]")
        self.assertIn("__schedule", {frame.get("symbol") for event in stacks for frame in event["stack"]})

    def test_function_graph_names_its_functions(self):
        trace = self.server.upload(fixture("s390x-funcgraph-v6.dat.zst"))["id"]
        exits = self.server.events(trace, type="ftrace:funcgraph_exit", where="symbolic.func == vfs_read")
        self.assertTrue(exits)
        self.assertTrue(all(0 < event["fields"]["rettime"] - event["fields"]["calltime"] < 1e9 for event in exits))

    def test_instances_are_told_apart(self):
        trace = self.server.upload(fixture("s390x-instance-v6.dat.zst"))["id"]
        rows = self.server.query(trace, group_by=["context.instance", "type"])["rows"]
        systems = {(instance, name.split(":")[0]) for instance, name, _ in rows}
        self.assertEqual(systems, {("io", "syscalls"), ("mem", "kmem"), (None, "sched"), (None, "ftrace")})

    def test_overruns_are_reported_where_they_overlap(self):
        trace = self.server.upload(fixture("ppc32-lost-v7.dat.zst"))
        gaps = [entry for entry in trace["loss"] if entry["from"]]
        self.assertEqual({entry["cause"] for entry in trace["loss"]}, {"ring overrun"})
        gap = max(gaps, key=lambda entry: entry["to"])
        self.assertIn(gap["to"], [entry["to"] for entry in self.server.query(trace["id"], from_=gap["to"])["loss"]])
        self.assertEqual(self.server.query(trace["id"], from_=gap["to"] + 1)["loss"], [])
        with self.server.stream(trace["id"], limit=1) as response:
            self.assertIn("ring overrun", response.headers["Tracewell-Loss"])

    def test_outer_compression_is_taken_off(self):
        plain = fixture("ppc32-stack-v6.dat.zst")
        two_members = gzip.compress(plain[:5000]) + gzip.compress(plain[5000:])
        for body in plain, gzip.compress(plain), two_members, (FIXTURES / "ppc32-stack-v6.dat.zst").read_bytes():
            trace = self.server.upload(body)
            self.assertEqual(trace["events"], 5376)
            self.assertTrue(self.server.export(trace["id"]) == plain)


class BrokenCaptures(Case):
    def test_truncated_capture_keeps_its_whole_events(self):
        for name in "ppc32-stack-v6.dat.zst", "ppc32-lost-v7.dat.zst", MIXED.name, "s390x-instance-v6.dat.zst":
            whole = fixture(name)
            everything = set(map(identity, self.server.events(self.server.upload(whole)["id"])))
            counts = []
            for cut in 60001, 30000, 9000:
                with self.subTest(name, cut=cut):
                    trace = self.server.upload(whole[:-cut])
                    kept = set(map(identity, self.server.events(trace["id"])))
                    self.assertTrue(kept < everything)
                    self.assertIn("truncated capture", [entry["cause"] for entry in trace["loss"]])
                    counts.append(len(kept))
            self.assertTrue(len(everything) / 5 < counts[0] < counts[1] < counts[2], counts)

    def test_failed_trace_names_the_cause_and_keeps_its_bytes(self):
        cases = {
            "truncated in the event formats": fixture("ppc32-stack-v6.dat.zst")[:5000],
            "truncated": MIXED.read_bytes()[:5000],
            'version "9"': MIXED.read_bytes().replace(b"tracing7", b"tracing9", 1),
            'compression "lzma"': MIXED.read_bytes().replace(b"zstd", b"lzma", 1),
            "text that trace-cmd report prints": b"cpus=2\n",
            "no known format": bytes(range(256)),
        }
        for cause, body in cases.items():
            with self.subTest(cause):
                trace = self.assert_refused(422, cause, self.server.upload, body).body["trace"]
                self.assertEqual(self.server.trace(trace["id"])["state"], "failed")
                self.assertEqual(self.server.export(trace["id"]), body)
                self.assert_refused(422, cause, self.server.page, trace["id"])

    def test_broken_outer_compression_makes_no_trace(self):
        stored = bytearray(gzip.compress(MIXED.read_bytes(), compresslevel=0))
        packed = bytearray((FIXTURES / "ppc32-stack-v6.dat.zst").read_bytes())
        for body in stored[:-5000], packed[:-5000], stored[:-4]:
            self.assert_refused(400, "damaged or cut short", self.server.upload, bytes(body))
        for body in stored, packed:
            body[-3000] ^= 1
            self.assert_refused(400, "damaged or cut short", self.server.upload, bytes(body))
        self.assert_refused(400, "empty", self.server.upload, b"")
        self.assertEqual(self.server.traces(), [])

    def test_mutated_captures_harm_nothing(self):
        chance = random.Random(1)
        good = self.server.upload(MIXED.read_bytes())
        outcomes = set()
        for whole in fixture("ppc32-stack-v6.dat.zst"), MIXED.read_bytes():
            for attempt in range(20):
                body = bytearray(whole)
                for _ in range(1 if attempt < 6 else 30):
                    body[chance.randrange(600 if attempt < 6 else len(body))] = chance.randrange(256)
                try:
                    trace = self.server.upload(bytes(body))
                    self.assertEqual(
                        len(self.server.stream(trace["id"]).read().decode().split("\n")) - 1, trace["events"]
                    )
                    outcomes.add("lossy" if trace["loss"] else "ready")
                except ApiError as error:
                    self.assertEqual(error.status, 422)
                    outcomes.add("failed")
        self.assertEqual(outcomes, {"ready", "lossy", "failed"})
        self.assertEqual(self.server.trace(good["id"]), good)

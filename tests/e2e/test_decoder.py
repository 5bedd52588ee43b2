"""Corners of the ftrace format, on files that are made for the purpose."""

import re
import subprocess

from harness import Case
from tracedat import PADDING, STAMP, Machine, every_machine, numbers


class Decoder(Case):
    def decode(self, machine, *rings):
        self.trace = self.server.upload(machine.file(*rings))
        return self.server.events(self.trace["id"])

    def decode_one(self, machine, type_id, body):
        (event,) = self.decode(machine, machine.ring([(5, machine.payload(type_id, body))]))
        return event

    def text(self):
        return self.server.export(self.trace["id"], "text").decode().split("\n", 1)[1].split(": ", 2)[2].strip()

    def test_one_logical_trace_reads_alike_from_every_machine(self):
        values = [(-(2**63), 2**64 - 1), (2**63 - 1, 2**63), (-1, 0), (0, 2**53 + 1)]
        for machine in every_machine() + [Machine(subbuffer=65536), Machine(">", 4, 256)]:
            ring = machine.ring((9 + 2**30 * i, machine.sample(*pair, b"w%d" % i)) for i, pair in enumerate(values))
            self.assertEqual(
                self.decode(machine, b"", ring),
                [
                    {
                        "ts": 9 + 2**30 * i,
                        "type": "test:sample",
                        "cpu": 1,
                        "task": {"tid": 7, "comm": "seven"},
                        "context": {"flags": 0, "preempt_count": 0},
                        "fields": {"number": number, "big": big, "word": f"w{i}"},
                    }
                    for i, (number, big) in enumerate(values)
                ],
            )
            self.assertEqual(self.trace["word_size"], machine.word)

    def test_absolute_stamps_and_padding_move_the_clock(self):
        for machine in every_machine():
            high = 3 << 59
            entries = machine.event_entry(machine.sample(1), 1)
            entries += machine.entry_word(PADDING, 2) + machine.pack("I", 12) + bytes(8)
            entries += machine.event_entry(machine.sample(2), 1)
            entries += machine.time_entry(STAMP, 2**40 + 5) + machine.event_entry(machine.sample(3), 1)
            entries += machine.entry_word(PADDING, 0) + b"\xff" * 8
            events = self.decode(machine, machine.page(high + 100, entries))
            self.assertEqual([event["ts"] - high for event in events], [101, 104, 2**40 + 6])

    def test_timestamp_options_give_trace_cmds_times(self):
        for machine in Machine(), Machine(">", 4):
            points = [(1000, 50), (5000, -300), (9000, 700)]
            shift = machine.pack("II", 1, 3) + machine.pack(
                "9q", *(t for t, _ in points), *(o for _, o in points), 2, 2, 2
            )
            choices = {
                "date": [(1, b"0x5f5e100\0")],
                "offset": [(7, b"-25\0")],
                "cycles": [(14, machine.pack("IIQ", 715827883, 31, 0))],
                "steps": [(12, machine.pack("QI", 1, 0) + shift + machine.pack("3q", 1, 1, 1))],
                "all": [
                    (1, b"0x10\0"),
                    (7, b"3\0"),
                    (14, machine.pack("IIQ", 3, 1, 0)),
                    (12, machine.pack("QI", 1, 1) + shift),
                ],
            }
            raw = [400, 1000, 3333, 7001, 2**33 + 1]
            for name, machine.options in choices.items():
                with self.subTest(name):
                    ring = machine.ring((ts, machine.sample(i)) for i, ts in enumerate(raw))
                    path = self.save("shifted.dat", machine.file(ring))
                    report = subprocess.run(["trace-cmd", "report", "-t", path], capture_output=True, text=True).stdout
                    theirs = [int(s + ns) for s, ns in re.findall(r"(\d+)\.(\d{9}): sample", report)]
                    ours = [event["ts"] for event in self.decode(machine, ring)]
                    self.assertEqual(ours, sorted(theirs))
                    self.assertNotEqual(ours, raw)

    def test_date_option_gives_wall_clock_times(self):
        machine = Machine()
        machine.options = [(1, b"%d\0" % (1_700_000_000 * 10**6))]
        self.assertEqual(self.decode(machine, machine.numbered([3]))[0]["time"], "2023-11-14T22:13:20.000000030Z")

    def test_dynamic_fields_are_found_from_either_origin(self):
        for machine in every_machine():
            fields = [
                ("__data_loc char[] a", 8, 4, 1),
                ("__rel_loc char[] b", 12, 4, 1),
                ("__data_loc s16[] c", 16, 4, 1),
            ]
            machine.define(
                "test", "dynamic", 5, fields + [("u8 mac[4]", 20, 4, 0)], '"%s %s", __get_str(a), __get_rel_str(b)'
            )
            body = machine.pack("III4B", 4 << 16 | 24, 4 << 16 | 12, 200 << 16 | 32, 1, 0, 3, 255)
            event = self.decode_one(machine, 5, body + b"one\0two\0" + machine.pack("100h", *range(-50, 50)))
            self.assertEqual(
                event["fields"], {"a": "one", "b": "two", "c": list(range(-50, 50)), "mac": [1, 0, 3, 255]}
            )
            self.assertEqual(self.text(), "one two")

    def test_names_come_from_the_captures_own_formats(self):
        for machine in every_machine():
            word = machine.word
            machine.kallsyms = "c0001000 T first\nc0002000 t second\t[module]\n"
            machine.printk = '0xc0ffee00 : "Start \\"it\\""\n'
            fields = [("const char * why", 8, word, 0), ("unsigned long at", 8 + word, word, 0)]
            fields += [("int state", 8 + 2 * word, 4, 1), ("int code", 12 + 2 * word, 4, 1)]
            state = 'REC->state & 7 ? __print_flags(REC->state & 7, "|", {1, "S"}, {2, "D"}) : "R", '
            state += 'REC->state & 8 ? "+" : ""'
            code = '__print_symbolic(REC->code, {-2, "ENOENT"}, {UNRESOLVED, "?"})'
            machine.define("test", "named", 5, fields, f'"%s %pS %s%s %s", REC->why, (void *)REC->at, {state}, {code}')
            event = self.decode_one(machine, 5, machine.pack("LLii", 0xC0FFEE00, 0xC0002010, 11, -2))
            self.assertEqual(event["fields"], {"why": "0xc0ffee00", "at": "0xc0002010", "state": 11, "code": -2})
            self.assertEqual(
                event["symbolic"], {"why": 'Start "it"', "at": "second+0x10", "state": "S|D+", "code": "ENOENT"}
            )
            self.assertEqual(self.text(), 'Start "it" second+0x10 S|D+ ENOENT')
            self.assertEqual(
                self.decode_one(machine, 5, machine.pack("LLii", 1, 0xD0000000, 0, 0))["symbolic"], {"state": "R"}
            )

    def test_bprint_arguments_are_unpacked(self):
        for machine in every_machine():
            word = machine.word
            machine.printk = '0x1000 : "%c %s %hd %lx %lld %*d%%\\n"\n'
            fields = [
                ("unsigned long ip", 8, word, 0),
                ("const char * fmt", 8 + word, word, 0),
                ("u32 buf[]", 8 + 2 * word, 0, 0),
            ]
            machine.define("ftrace", "bprint", 6, fields, '"%ps: %s", (void *)REC->ip, REC->fmt')
            packed = b"Aabc\0\0" + machine.pack("hLqii", -3, 0xBEEF, -(2**40), 4, 7)
            event = self.decode_one(machine, 6, machine.pack("LL", 1, 0x1000) + packed)
            self.assertEqual(event["symbolic"]["buf"], "A abc -3 beef -1099511627776    7%")

    def test_unusable_print_format_costs_no_fields(self):
        machine = Machine()
        machine.define("test", "odd", 5, [("int x", 8, 4, 1)], '"%d", ({ mystery(REC->x); })')
        self.assertEqual(self.decode_one(machine, 5, machine.pack("i", -4))["fields"], {"x": -4})
        self.assertEqual(self.text(), "x=-4")

    def test_event_without_a_format_keeps_its_bytes(self):
        event = self.decode_one(Machine(), 999, b"\1\2\3\4")
        self.assertEqual((event["type"], event["fields"]), ("unknown:id_999", {"payload": [1, 2, 3, 4]}))

    def test_short_payload_lacks_the_fields_past_its_end(self):
        machine = Machine()
        events = self.decode(machine, machine.ring([(1, machine.sample(1)[:20]), (2, machine.sample(2, 3))]))
        self.assertEqual([event["fields"] for event in events], [{"number": 1}, {"number": 2, "big": 3, "word": ""}])

    def test_text_is_valid_utf8_and_stays_text(self):
        machine = Machine()
        words = [b"a\xff\xc3", 'é"\\\x1b\n'.encode(), b"=1+1", b"sixteen-letters!"]
        events = self.decode(machine, machine.ring((i, machine.sample(-i, 0, word)) for i, word in enumerate(words)))
        self.assertEqual(
            [event["fields"]["word"] for event in events], [word.decode(errors="replace") for word in words]
        )
        self.assertIn(b',-2,0,"\'=1+1"\n', self.server.stream(self.trace["id"], format="csv").read())
        for shown in (
            self.server.export(self.trace["id"], "text").decode(),
            self.server.client("events", self.trace["id"])[0],
        ):
            self.assertIn("\\x1b", shown)
            self.assertNotIn("\x1b", shown)

    def test_task_without_a_saved_name_goes_by_the_schedulers(self):
        machine = Machine()
        machine.define("sched", "sched_waking", 5, [("char comm[16]", 8, 16, 1), ("pid_t pid", 24, 4, 1)], '""')
        wakings = [machine.payload(5, machine.pack("16si", b"learned", tid)) for tid in (7, 8)]
        payloads = [
            machine.sample(0, tid=8),
            *wakings,
            machine.sample(0, tid=8),
            machine.sample(0, tid=7),
            machine.sample(0, tid=0),
        ]
        events = [
            event for event in self.decode(machine, machine.ring(enumerate(payloads))) if event["type"] == "test:sample"
        ]
        self.assertEqual([event["task"].get("comm") for event in events], [None, "learned", "seven", "<idle>"])

    def test_equal_and_reversed_times_page_without_skipping(self):
        machine = Machine()
        times = [5, 5, 5, 9, 5, 11, 5, 3]
        rings = [machine.ring((ts, machine.sample(10 * cpu + i)) for i, ts in enumerate(times)) for cpu in (0, 1)]
        listed = numbers(self.decode(machine, *rings))
        self.assertEqual(listed, [7, 17, 0, 1, 2, 4, 6, 10, 11, 12, 14, 16, 3, 13, 5, 15])
        page = self.server.page(self.trace["id"], limit=1)
        paged = numbers(page["events"])
        while page["next"]:
            page = self.server.page(self.trace["id"], limit=1, cursor=page["next"])
            paged += numbers(page["events"])
        self.assertEqual(paged, listed)

    def test_loss_has_its_place_and_its_count(self):
        for machine in every_machine():
            machine.options = [(2, b"CPU: 1\nentries: 1\noverrun: 0\ndropped events: 4\n\0")]
            ring = machine.ring([(10, machine.sample(1))], lost=0) + machine.ring([(70, machine.sample(2))], lost=12)
            self.decode(machine, ring, machine.numbered([1]))
            self.assertEqual(
                [(entry["stream"], entry["from"], entry["to"], entry["count"]) for entry in self.trace["loss"]],
                [("cpu0", None, 10, None), ("cpu0", 10, 70, 12), ("cpu1", None, None, 4)],
            )

    def test_large_capture_is_whole_when_cores_share_it(self):
        machine = Machine()
        filler = bytes(6 << 20)  # empty sub-buffers
        rings = [machine.ring([(10 - cpu, machine.sample(cpu))], lost=cpu + 1) + filler for cpu in range(3)]
        trace = self.server.upload(machine.file(*rings)[:-4096])
        self.assertEqual(numbers(self.server.events(trace["id"])), [2, 1, 0])
        self.assertCountEqual([entry["count"] for entry in trace["loss"]], [1, 2, 3, None])

    def test_damaged_subbuffer_costs_only_itself(self):
        machine = Machine()
        damaged = machine.pack("QQ", 20, 70000).ljust(4096, b"\0")
        self.assertEqual(numbers(self.decode(machine, machine.numbered([1]) + damaged + machine.numbered([3]))), [1, 3])
        (entry,) = self.trace["loss"]
        self.assertEqual((entry["cause"], entry["from"], entry["to"]), ("damaged capture", 10, 30))
        self.assertIn("commit size 70000 exceeds the sub-buffer (4096)", entry["detail"])

    def test_cut_inside_a_subbuffer_keeps_the_events_before_it(self):
        machine = Machine()
        trace = self.server.upload(machine.file(machine.numbered(range(10)))[: -4096 + 16 + 44 * 3 + 43])
        self.assertEqual(numbers(self.server.events(trace["id"])), [0, 1, 2])
        self.assertEqual([(entry["cause"], entry["from"]) for entry in trace["loss"]], [("truncated capture", 20)])

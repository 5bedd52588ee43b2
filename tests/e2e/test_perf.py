"""perf.data from other machines: recorded ones against those machines' own perf, and built ones."""

import random
import re
import subprocess
from collections import Counter

import perfdata
from harness import Case, fixture, wait_for
from perfdata import Pipe
from sender import PERF_PIPE, Sender

SAMPLE_LINE = re.compile(r"\s*(.+?) +(-?\d+)/(-?\d+) +(?:\[\d+\] +)?(\d+)\.(\d{9}): +\d+ +(\S+): +(\w+)")


def printed_samples(name):
    lines = (SAMPLE_LINE.fullmatch(line).groups() for line in fixture(name).decode().splitlines())
    return [(int(s + ns), kind, comm, int(pid), int(tid), int(ip, 16)) for comm, pid, tid, s, ns, kind, ip in lines]


def as_printed(event):
    task = event["task"]
    return (
        event["ts"],
        event["type"],
        task.get("comm", ":-1"),
        task["pid"],
        task["tid"],
        int(event["context"]["ip"], 16),
    )


class Recorded(Case):
    def upload(self, name):
        return self.server.upload(fixture(f"{name}.data.zst"))

    def test_big_endian_pipes_have_the_samples_that_their_own_machine_printed(self):
        for name, arch in ("s390x-perf-pipe", "s390x"), ("ppc32-perf-pipe-sched", "ppc"):
            with self.subTest(name):
                trace = self.upload(name)
                expected = printed_samples(f"{name}.samples.txt.zst")
                self.assertTrue(arch == "ppc" or any(pid != tid for _, _, _, pid, tid, _ in expected))
                self.assert_same_list(sorted(map(as_printed, self.server.events(trace["id"]))), sorted(expected))
                self.assertEqual((trace["byte_order"], trace["recorder"]["arch"], trace["loss"]), ("big", arch, []))

    def test_piped_tracepoints_have_their_fields_and_attributes(self):
        trace = self.upload("ppc32-perf-pipe-sched")
        first = self.server.events(trace["id"], type="sched:sched_switch", limit=1)[0]
        self.assertEqual((first["fields"]["next_comm"], first["fields"]["next_pid"]), ("migration/0", 13))
        self.assertEqual((first["symbolic"]["prev_state"], trace["word_size"]), ("D", 4))
        self.assertEqual(
            trace["recorder"]["events"][0]["attr"],
            "type: 2, size: 128, config: 0x11d, { sample_period, sample_freq }: 1, "
            "sample_type: IP|TID|TIME|CPU|PERIOD|RAW|IDENTIFIER, read_format: ID|LOST, disabled: 1, inherit: 1, "
            "sample_id_all: 1, exclude_guest: 1",
        )

    def test_big_endian_bpf_records_are_read_and_stop_nothing(self):
        trace = self.upload("s390x-perf-bpf")
        self.assertEqual(trace["events"], 2958)
        programs = [(p["id"], p["name"], p["tag"], p["functions"]) for p in trace["recorder"]["bpf_programs"]]
        self.assertIn((11, "watch_sys_exit", "f79a12c43ce14082", ["watch_sys_exit"]), programs)
        self.assertIn((12, "watch_wakeup", "7a0864c744c806e0", ["watch_wakeup"]), programs)
        symbol, load = (self.server.events(trace["id"], type=f"perf:{kind}")[0] for kind in ("ksymbol", "bpf_event"))
        self.assertEqual((symbol["ts"], symbol["fields"]["addr"]), (10747083244, "0x2b08d8"))
        self.assertEqual((load["ts"], load["task"]["tid"], load["fields"]["id"]), (10748901055, 112, 7))

    def test_big_endian_switches_and_mappings(self):
        trace = self.upload("s390x-perf-switch")["id"]
        switches = self.server.events(trace, type="perf:switch")
        self.assertEqual(len(switches), 1077)
        self.assertEqual((switches[0]["task"]["tid"], switches[0]["fields"]), (331, {"out": 1, "preempted": 1}))
        mapping = self.server.events(trace, type="perf:mmap", where='path == "/opt/workload"')[0]
        self.assertEqual(mapping["fields"]["prot"], "r-xp")

    def test_foreign_dwarf_stacks_are_unwound_once_the_symbols_are_added(self):
        for machine in "s390x", "i386":
            with self.subTest(machine):
                trace = self.upload(f"{machine}-perf-dwarf")["id"]

                def stacks():
                    frames = (event["stack"] for event in self.server.events(trace))
                    return [[f.get("symbol") for f in each if f.get("module") == "/opt/workload"] for each in frames]

                self.assertEqual({name for stack in stacks() for name in stack}, {None})
                self.server.client("symbols", "add", self.save("workload", fixture(f"{machine}-workload.zst")))
                printed = fixture(f"{machine}-perf-dwarf.txt.zst").decode().strip().split("\n\n")
                expected = [re.findall(r" (\S+)\+0x\w+ \(/opt/workload\)", sample) for sample in printed]
                # perf had the C library's tables too, and so could unwind the samples that began there.
                starts = [re.search(r"\((/.*)\)", sample) for sample in printed]
                rows = zip(stacks(), expected, starts, strict=True)
                pairs = [(found, names) for found, names, start in rows if start and start[1] == "/opt/workload"]
                self.assertGreater(sum(len(found) > 1 for found, _ in pairs), 5)
                for found, names in pairs:
                    self.assertEqual(found, [name for name in names if name != "_start"])

    def test_a_file_that_was_cut_keeps_its_whole_records_and_says_so(self):
        whole = fixture("s390x-perf-switch.data.zst")
        events = self.server.events(self.server.upload(whole)["id"])
        unfinished = whole[:48] + bytes(8) + whole[56:100000]
        for capture in whole[:100000], unfinished:
            trace = self.server.upload(capture)
            found = self.server.events(trace["id"])
            self.assertEqual([entry["cause"] for entry in trace["loss"]], ["truncated capture"])
            self.assertGreater(len(found), 1000)
            self.assertLessEqual({event["ts"] for event in found}, {event["ts"] for event in events})

    def test_damage_anywhere_gives_an_answer(self):
        chance = random.Random(3)
        for name in "s390x-perf-bpf", "ppc32-perf-pipe-sched", "i386-perf-dwarf", "i386-perf-zstd":
            whole = fixture(f"{name}.data.zst")
            for _ in range(12):
                damaged = bytearray(whole)
                for _ in range(8):
                    place = chance.choice([chance.randrange(8, 4000), -chance.randrange(4000), chance.randrange(20000)])
                    damaged[place] = chance.choice([0, 255, chance.randrange(256)])
                trace = self.server.call("POST", "/v1/traces", bytes(damaged))["id"]
                wait_for(lambda: self.server.traces(select=trace)[0]["state"] in ("ready", "failed"), "an outcome")

    def test_a_live_pipe_ends_as_its_upload_does_through_restarts(self):
        whole = fixture("ppc32-perf-pipe-sched.data.zst")
        expected = self.server.events(self.server.upload(whole)["id"])
        sender = Sender(self.server, live=True)
        for start in range(0, len(whole), 130001):
            sender.append("perf", PERF_PIPE, whole[start : start + 130001])
            sender.watermark(0)
            so_far = self.server.events(sender.id)
            self.assert_same_list(so_far, expected[: len(so_far)])
            sender.hang_up()
            self.server.stop()
            self.server.start()
            sender = Sender(self.server, sender.trace)
        sender.close()
        self.server.trace(sender.id, wait=1)
        self.assert_same_list(self.server.events(sender.id), expected)
        self.assertEqual(self.server.export(sender.id), whole)
        self.assert_refused(400, "no text form", self.server.export, sender.id, "text")


class Built(Case):
    def upload(self, pipe):
        return self.server.upload(bytes(pipe.bytes))

    def test_the_clock_is_read_in_either_byte_order(self):
        for order in "<>":
            trace = self.upload(Pipe(order, clockid=1))
            self.assertEqual(trace["clock"], "mono")
            self.assertRegex(trace["recorder"]["events"][0]["attr"], "sample_id_all: 1, use_clockid: 1, clockid: 1$")

    def test_names_are_those_at_the_time_whatever_the_order_of_records(self):
        pipe = Pipe(">")
        pipe.sample(7, 300, 0x5010)
        pipe.sample(7, 150, 0x5010)
        pipe.end_round()
        pipe.comm(7, "before", 100)
        pipe.mmap(7, 0x5000, "/bin/before", 100)
        pipe.comm(7, "after", 200)
        pipe.mmap(7, 0x5000, "/bin/after", 200)
        found = [(e["ts"], e["task"]["comm"], e["symbolic"]["ip"]) for e in self.server.events(self.upload(pipe)["id"])]
        self.assertEqual(found, [(150, "before", "before+0x10"), (300, "after", "after+0x10")])

    def test_a_checkpoint_keeps_names_and_mappings(self):
        pipe, sender = Pipe(), Sender(self.server, live=True)
        pipe.comm(7, "early", 1)
        pipe.mmap(7, 0x5000, "/bin/early", 1)
        for step in range(1, 7):
            for time in 100 * step + 20, 100 * step - 90, 100 * step:
                pipe.sample(7, time, 0x5010)
            pipe.end_round()
            sender.append("perf", PERF_PIPE, bytes(pipe.bytes[sender.sizes.get("perf", 0) :]))
            sender.watermark(0)
            self.assertEqual(self.server.trace(sender.id)["events"], 3 * step - 2 if step > 1 else 0)
            files = self.server.call("GET", "/v1/tables")["files"]
            sender.hang_up()
            wait_for(lambda: step == 1 or self.server.call("GET", "/v1/tables")["files"] != files, "new tables")
            sender = Sender(self.server, sender.trace)
        sender.close()
        self.server.trace(sender.id, wait=1)
        self.assertEqual(self.server.events(sender.id), self.server.events(self.upload(pipe)["id"]))

    def test_samples_in_bpf_programs_are_named_while_those_are_loaded(self):
        pipe = Pipe(">")
        for time, flags in (100, 0), (300, 1):
            body = pipe.pack("QIHH32s", 0xFFFF0000, 64, 1, flags, b"bpf_prog_0123456789abcdef_count")
            pipe.side_band(perfdata.KSYMBOL, body, 1, time)
            pipe.sample(1, time + 1, 0xFFFF0010, perfdata.KERNEL)
        names = [event["symbolic"]["ip"] for event in self.server.events(self.upload(pipe)["id"])]
        self.assertEqual(names, ["bpf_prog_0123456789abcdef_count", "[kernel]+0xffff0010"])

    def test_lost_records_are_loss_and_unknown_ones_are_counted(self):
        pipe = Pipe(">")
        pipe.side_band(perfdata.LOST, pipe.pack("QQ", 1, 42), 1, 100)
        pipe.record(200, bytes(8))
        pipe.feature(99, bytes(8))
        pipe.sample(1, 200)
        trace = self.upload(pipe)
        self.assertEqual((trace["events"], [entry["count"] for entry in trace["loss"]]), (1, [42]))
        self.assertEqual(trace["recorder"]["skipped_records"], {"200": 1})
        self.assertEqual(trace["recorder"]["skipped_features"], [99])

    def test_overrun_begins_a_few_records_back_on_its_own_cpu(self):
        pipe = Pipe(sample_type=perfdata.IP_TID_TIME | 1 << 7)
        for time in range(100, 130):
            pipe.sample(1, time, rest=pipe.pack("Q", time % 2))
        pipe.record(perfdata.LOST, pipe.pack("QQiiQQ", 1, 42, 1, 1, 900, 1))
        self.assertEqual(
            [(entry["stream"], entry["from"], entry["to"]) for entry in self.upload(pipe)["loss"]], [("cpu1", 115, 900)]
        )

    def test_branches_and_weights_in_either_byte_order(self):
        for order in "<>":
            pipe = Pipe(order, sample_type=perfdata.IP_TID_TIME | 1 << 11 | 1 << 14 | 1 << 15)
            flags = 1 | 500 << 4 if order == "<" else 1 << 63 | 500 << 44
            pipe.sample(1, 100, rest=pipe.pack("6Q", 1, 0x10, 0x20, flags, 77, 5))
            context = self.server.events(self.upload(pipe)["id"])[0]["context"]
            self.assertEqual((context["weight"], context["data_src"]), (77, 5))
            branches = [context["branches"][key] for key in ("from", "to", "mispredicted", "cycles")]
            self.assertEqual(branches, [["0x10"], ["0x20"], [1], [500]])

    def test_scheduling_domains_have_names_only_from_version_17(self):
        for version in 15, 17:
            pipe = Pipe(">")
            pipe.sample(1, 100)
            name = pipe.text("MC") if version == 17 else b""
            domain = pipe.pack("I", 0) + name + pipe.text("ff") + pipe.text("0-7")
            cpus = b"".join(pipe.pack("II", cpu, 1) + domain for cpu in range(8))
            capture = pipe.as_file(
                {3: pipe.text("h"), 7: pipe.pack("II", 8, 8), 32: pipe.pack("II", version, 1) + cpus}
            )
            info = self.server.upload(capture)["recorder"]["cpu_domain_info"]
            expected = {"domain": 0, **({"name": "MC"} if name else {}), "cpumask": "ff", "cpulist": "0-7"}
            self.assertEqual(info["cpus"], [{"cpu": cpu, "domains": [expected]} for cpu in range(8)])

    def test_s390_hardware_samples_are_those_that_perf_dumps(self):
        for size, states_sizes in (85, True), (112, False):
            pipe = Pipe(event_type=4, config=0xBD000)
            pipe.record(perfdata.AUXTRACE_INFO, pipe.pack("II", 5, 0))
            entries = [(0x1000 + 2 * i, 40 + i % 3, i % 2) for i in range(2 * (4032 // (32 + size)))]
            half = len(entries) // 2
            pages = perfdata.cpumsf_page(entries[:half], 5000, size, states_sizes)
            pages += perfdata.cpumsf_page(entries[half:], 9000, size, states_sizes)
            pipe.record(perfdata.AUXTRACE, pipe.pack("QQQIiII", len(pages), 0, 0, 0, -1, 1, 0))
            pipe.bytes += pages
            capture = pipe.as_file({3: pipe.text("h"), 6: pipe.text("s390x"), 9: pipe.text("IBM,2964,400,N96")})
            events = self.server.events(self.server.upload(capture)["id"])
            found = [(int(e["context"]["ip"], 16), e["task"]["pid"], e["context"]["mode"] == "user") for e in events]
            self.assertEqual(found, entries)
            self.assertEqual(Counter((e["ts"], e["cpu"]) for e in events), {(5000, 1): half, (9000, 1): half})

            command = ["perf", "report", "-D", "-i", self.save("s390.data", capture)]
            dump = subprocess.run(command, capture_output=True, text=True).stdout
            dumped = re.findall(r"Basic +Def:0001 Inst:0x03 +(P?) +AS:0 ASN:0xffff IA:(\w+)\s+CL:1 HPP:(\w+)", dump)
            self.assertEqual([(int(ip, 16), int(pid, 16), bool(user)) for user, ip, pid in dumped], found)

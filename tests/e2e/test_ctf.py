"""LTTng's formats: recorded traces against babeltrace2, and built ones for what those lack."""

import io
import random
import re
import struct
import subprocess
import tarfile

from ctfdata import CTF_FILE, DUMP, FORK, KERNEL_TSDL, OTHER_CHANNEL, SWITCH, WORK
from ctfdata import archive, ctf_2, files_of, ltt_files, packet, tsdl, variants
from harness import Case, fixture, wait_for
from sender import Sender

TYPES, KERNEL = "s390x-ctf-ust-types.tar.zst", "amd64-ctf-lttng-kernel.tar.zst"


class Recorded(Case):
    def unpack(self, files, folder):
        for name, content in files.items():
            self.save(f"{folder}/{name}", content)
        return self.server.scratch / folder

    def babeltrace(self, folder):
        command = ["babeltrace2", "--clock-seconds", "--no-delta", folder]
        return subprocess.run(command, capture_output=True, check=True, text=True, errors="replace")

    def test_times_types_and_integers_are_babeltraces(self):
        for name in TYPES, KERNEL:
            with self.subTest(name):
                lines = re.split(r"\n(?=\[\d+\.\d{9}\])", self.babeltrace(self.unpack(files_of(name), name)).stdout)
                events = self.server.events(self.server.upload(fixture(name))["id"])
                printed = {}
                for line in lines:
                    seconds, ns, kind, cpu = re.match(r"\[(\d+)\.(\d+)\] \S+ (\S+): { cpu_id = (\d+)", line).groups()
                    printed.setdefault((int(seconds + ns), kind, int(cpu)), []).append(line)
                self.assertEqual(len(events), len(lines))
                for event in events:
                    line = printed[event["ts"], event["type"], event["cpu"]].pop(0)
                    for field, value in event["fields"].items():
                        shown = re.search(rf"[{{,] {field} = (0|-?[1-9]\d*|0x\w+)[, ]", line.partition("}")[2])
                        if shown and not isinstance(value, float) and not (str(value)[0] == "-" and "x" in shown[1]):
                            self.assertEqual(int(str(value), 0), int(shown[1], 0), line)

    def test_values_of_every_kind_from_a_big_endian_machine(self):
        trace = self.server.upload(fixture(TYPES))
        shown = [trace[key] for key in ("format", "byte_order", "word_size", "host", "loss")]
        self.assertEqual(shown, ["ctf", "big", 8, "s390x-guest", []])
        texts = self.server.events(trace["id"], type="corpus:text")
        self.assertLessEqual({"", "日本語"}, {event["fields"]["str"] for event in texts})
        for event in texts:  # babeltrace2 2.0 shows an earlier event's text in place of an empty one
            self.assertEqual(len(event["fields"]["prefix"].encode()), event["fields"]["_prefix_length"])
            self.assertEqual(event["task"]["comm"], event["context"]["procname"])
        states = self.server.events(trace["id"], type="corpus:states")
        labels = {event["fields"]["st"]: event.get("symbolic", {}).get("st") for event in states}
        self.assertEqual([labels[-1], labels[7]], ["FAILED", "with space"])

    def test_the_scheduler_names_the_task_in_a_kernel_trace(self):
        running, checked = {}, 0
        for event in self.server.events(self.server.upload(fixture(KERNEL))["id"]):
            if event["type"] == "sched_switch":
                running[event["cpu"]] = {"tid": event["fields"]["next_tid"], "comm": event["fields"]["next_comm"]}
            elif event["cpu"] in running:
                self.assertLessEqual(running[event["cpu"]].items(), event["task"].items())
                checked += 1
        self.assertGreater(checked, 1000)

    def test_discarded_events_are_loss(self):
        name = "s390x-ctf-ust-discarded.tar.zst"
        warnings = self.babeltrace(self.unpack(files_of(name), "trace")).stderr
        expected = sum(map(int, re.findall(r"discarded (\d+) event", warnings)))
        self.assertGreater(expected, 0)
        self.assertGreaterEqual(sum(entry["count"] for entry in self.server.upload(fixture(name))["loss"]), expected)

    def test_each_session_under_a_directory_is_one_trace_and_comes_back_as_a_tar(self):
        def placed(name, folder):
            return {
                f"{folder}/{path.rsplit('/')[-1]}": content
                for path, content in files_of(name).items()
                if "index" not in path
            }

        files = {**placed(TYPES, "base/ust/uid/0/64-bit"), **placed(KERNEL, "base/kernel"), **placed(TYPES, "new")}
        folder = self.unpack({**files, "base/secret.txt": b"no", "other.tar": archive({"a": b"b"})}, "artifacts")
        for _ in range(2):
            self.server.client("upload", folder)
        traces = {trace["name"]: trace for trace in self.server.traces()}
        self.assertEqual({name: trace["events"] for name, trace in traces.items()}, {"base": 3348 + 9731, "new": 3348})
        self.assertEqual(len(self.server.traces()), 2)
        with tarfile.open(fileobj=io.BytesIO(self.server.export(traces["base"]["id"]))) as tar:
            back = {f"base/{entry.name}": tar.extractfile(entry).read() for entry in tar}
        self.assertEqual(back, {name: content for name, content in files.items() if name.startswith("base/")})

    def test_a_cut_archive_or_stream_says_so(self):
        files = files_of(KERNEL)
        largest = max(files, key=lambda name: len(files[name]) * ("metadata" not in name))
        cut = {**files, largest: files[largest][: len(files[largest]) // 2 + 1]}
        last = {**{name: files[name] for name in files if name != largest}, largest: files[largest]}
        for capture in archive(cut), archive(last)[: -len(files[largest]) // 2 - 20000]:
            trace = self.server.upload(capture)
            self.assertEqual({entry["cause"] for entry in trace["loss"]}, {"truncated capture"})
            self.assertTrue(0 < trace["events"] < 9731)

    def test_damage_anywhere_gives_an_answer(self):
        chance, files = random.Random(4), files_of(TYPES)
        for name in chance.choices([name for name in files if "index" not in name], k=40):
            damaged = bytearray(files[name])
            for _ in range(3):
                damaged[chance.randrange(min(len(damaged), 6000))] = chance.choice(b"\0\xff{};[9")
            trace = self.server.call("POST", "/v1/traces", archive({**files, name: bytes(damaged)}))["id"]
            wait_for(lambda: self.server.traces(select=trace)[0]["state"] in ("ready", "failed"), "an outcome")


class Built(Case):
    def events(self, metadata, data):
        return self.server.events(self.server.upload(archive({"../t/metadata": metadata, "../t/s": data}))["id"])

    def test_bit_fields_and_a_clock_that_wraps(self):
        fields = "integer { size = 3; signed = true; } a; integer { size = 13; } b;"
        for order, word in ("le", struct.pack("<H", 6 | 4097 << 3)), ("be", struct.pack(">H", 6 << 13 | 4097)):
            events = self.events(tsdl(order, fields), b"\xfa" + word + b"\x02" + word)
            self.assertEqual([event["ts"] for event in events], [5_250_000_000, 5_258_000_000])
            self.assertEqual(events[1]["fields"], {"a": -2, "b": 4097})

    def test_variants_and_nested_arrays(self):
        one, other = self.events(*variants())
        self.assertEqual((one["fields"]["v"], one["symbolic"]), ("hi", {"tag": "word"}))
        self.assertEqual(other["fields"]["v"], {"all": [{"x": [7], "s": "a"}, {"x": [8], "s": "\ufffd"}]})

    def test_a_byte_cannot_stand_for_millions_of_empty_elements(self):
        self.assertEqual(self.events(tsdl("le", "struct {} x[2];"), b"\1")[0]["fields"], {"x": [{}, {}]})
        files = {"metadata": tsdl("le", "struct {} x[4000][4000];"), "s": bytes(100)}
        trace = self.server.upload(archive(files))
        self.assertEqual((trace["events"], [entry["cause"] for entry in trace["loss"]]), (0, ["damaged capture"]))

    def test_reals_are_listed_filtered_and_summed(self):
        values = [-1.5, 0.25, 8.0, float("inf")]
        data = b"".join(struct.pack(">Bd", 1, value) for value in values)
        events = self.events(tsdl("be", "floating_point { exp_dig = 11; mant_dig = 53; } x;"), data)
        self.assertEqual([event["fields"]["x"] for event in events], [*values[:3], "Infinity"])
        answer = self.server.query("", where="x > -2 && x < 8.5", select=["sum(x)", "avg(x)", "min(x)", "max(x)"])
        self.assertEqual(answer["rows"], [[6.75, 2.25, -1.5, 8]])

    def test_ctf_2_with_variable_integers_and_optional_fields(self):
        self.assertEqual(
            self.events(*ctf_2()),
            [
                {"type": "e", "fields": {"has": 1, "u": 5, "s": -65}},
                {"type": "e", "fields": {"has": 0, "u": 2**64 - 1}, "symbolic": {"u": "huge"}},
            ],
        )

    def test_counters_go_on_across_rotated_files_and_chunks(self):
        metadata = b"""/* CTF 1.8 */ typealias integer { size = 8; } := u8;
            trace { byte_order = le; uuid = "one"; packet.header := struct { u8 stream_instance_id; }; };
            stream { packet.context := struct { u8 packet_size; u8 packet_seq_num; u8 events_discarded; }; };
            event { name = e; fields := struct { u8 x; }; };"""
        files = {"1/metadata": metadata, "2/metadata": metadata}
        for name, sequence, discarded in ("1/s_1", 6, 254), ("1/s_0", 7, 254), ("2/s_0", 8, 3), ("2/s_1", 10, 3):
            files[name] = bytes([0, 40, sequence, discarded, sequence])
        trace = self.server.upload(archive(files))
        self.assertEqual([event["fields"]["x"] for event in self.server.events(trace["id"])], [6, 7, 8, 10])
        self.assertEqual([entry.get("count") or entry["detail"] for entry in trace["loss"]], [5, "whole packets"])

    def test_metadata_that_makes_no_sense_is_named(self):
        cases = {
            "metadata: line 6: a type is not defined": tsdl("le", "word x;"),
            "a length or a selector": tsdl("le", "unsigned char x[n];"),
            "nested too deeply": tsdl("le", "struct {" * 100000),
        }
        for words, metadata in cases.items():
            self.assert_refused(422, words, self.server.upload, archive({"metadata": metadata, "s": b"\0"}))

    def test_names_for_types_are_no_way_around_the_limits(self):
        start = tsdl("le", "") + b"typedef unsigned char t;"
        for step in b"typedef t t[1];", b"typedef struct { t a; } t;":
            capture = archive({"metadata": start + step * 200000, "s": b"\0"})
            self.assert_refused(422, "nested too deeply", self.server.upload, capture)
        doubled = start + b"typedef struct { t a; t b; } t;" * 40 + b"env { huge := t; plain = 1; };"
        self.assertEqual(self.server.upload(archive({"metadata": doubled, "s": b"\0"}))["recorder"], {"plain": 1})

    def test_lttng_0_in_either_byte_order_with_or_without_padding(self):
        for order, alignment in ("<", 0), (">", 4):
            trace = self.server.upload(archive(ltt_files(order, alignment)))
            found = self.server.events(trace["id"], type="net.rx")
            fields = {"len": -7, "dev": "eth", "from": 0x7F000001}
            times = {"ts": 2 * (2**27 + 5), "time": "1970-01-01T00:00:01.000000030Z"}
            self.assertEqual(found, [{**times, "type": "net.rx", "cpu": 2, "fields": fields}])
            self.assertEqual((trace["format"], [entry["count"] for entry in trace["loss"]]), ("ltt", [9]))


class KernelTasks(Case):
    def tasks(self, **streams):
        trace = self.server.upload(archive({"metadata": KERNEL_TSDL + OTHER_CHANNEL, **streams}))
        return [event.get("task", {}) for event in self.server.events(trace["id"], type="work")]

    def test_processes_come_from_the_state_dump_and_forks_on_any_cpu(self):
        worked = packet((WORK, 1, 0), (SWITCH, 10, 7, 8), (WORK, 11, 0), (WORK, 30, 0))
        told = packet((DUMP, 5, 7, 6), (DUMP, 6, 8, 8), (FORK, 20, 8, 9), cpu=1)
        found = self.tasks(a_0=worked, a_1=told)
        self.assertEqual(found, [{"tid": 7, "pid": 6}, {"tid": 8, "pid": 8}, {"tid": 8, "pid": 9}])

    def test_one_channels_switches_name_the_tasks_in_another(self):
        other = packet((WORK, 5, 0), (WORK, 15, 0), (WORK, 25, 0), channel=1)
        found = self.tasks(a_0=other, b_0=packet((SWITCH, 10, 1, 2), (SWITCH, 20, 2, 3)))
        self.assertEqual(found, [{"tid": 1}, {"tid": 2}, {"tid": 3}])

    def test_no_task_is_guessed_across_lost_switches(self):
        stream = packet((SWITCH, 10, 1, 2)) + packet((WORK, 20, 0), (SWITCH, 30, 5, 6), (WORK, 40, 0), discarded=3)
        self.assertEqual(self.tasks(a_0=stream), [{}, {"tid": 6}])


class Growing(Case):
    def setUp(self):
        super().setUp()
        self.sender = Sender(self.server, live=True)

    def send(self, name, content, watermark=0):
        self.sender.append(name, CTF_FILE, content)
        self.sender.watermark(watermark)

    def numbers(self):
        return [event["fields"]["n"] for event in self.server.events(self.sender.id, type="work")]

    def index(self):
        """A restart indexes what has come, so that the rest is decoded from a checkpoint."""
        self.sender.hang_up()
        self.server.stop()
        self.server.start()
        wait_for(lambda: self.server.call("GET", "/v1/tables")["files"], "a table")
        self.sender = Sender(self.server, self.sender.trace)

    def test_packets_wait_for_their_ends_and_for_their_metadata(self):
        late = b"event { name = late; id = 4; stream_id = 0; fields := struct { u8 n; }; };"
        stream = packet((DUMP, 0, 2, 9), (SWITCH, 1, 1, 2), (WORK, 2, 1), (4, 3, 0), (WORK, 4, 2)) + packet(
            (WORK, 5, 3)
        )
        self.send("k/a_0", stream[:-1], watermark=100)
        self.assertEqual(self.numbers(), [])
        self.send("k/metadata", KERNEL_TSDL)
        self.assertEqual(self.numbers(), [1])
        self.index()
        self.send("k/metadata", late[:30])
        self.assertEqual(self.numbers(), [1])
        self.send("k/metadata", late[30:])
        self.assertEqual(self.numbers(), [1, 2])
        self.send("k/a_0", stream[-1:])
        self.sender.close()
        trace = self.server.trace(self.sender.id, wait=1)
        self.assertEqual((self.numbers(), trace["events"], trace["loss"]), ([1, 2, 3], 6, []))
        self.assertEqual(self.server.events(trace["id"])[-1]["task"], {"tid": 2, "pid": 9})

    def test_a_cursor_waits_at_the_watermark_for_a_slower_stream(self):
        self.send("metadata", KERNEL_TSDL)
        self.send("a_0", packet((WORK, 1, 1), (WORK, 30, 3)), watermark=10)
        first = self.server.page(self.sender.id)
        self.send("a_1", packet((WORK, 20, 2), cpu=1), watermark=40)
        second = self.server.page(self.sender.id, cursor=first["next"])
        self.assertEqual(
            [[event["ts"] for event in page["events"]] for page in (first, second)], [[1001], [1020, 1030]]
        )

    def test_a_directory_whose_metadata_never_came_is_loss(self):
        self.send("good/metadata", KERNEL_TSDL)
        for folder in "good", "bad":
            self.send(f"{folder}/a_0", packet((WORK, 1, 1)))
        self.sender.close()
        loss = self.server.trace(self.sender.id, wait=1)["loss"]
        self.assertEqual((self.numbers(), [entry["stream"] for entry in loss]), ([1], ["bad/a_0"]))

    def test_the_export_has_each_files_last_version_and_no_path_that_leads_out(self):
        for name, content in ("/../x/metadata", b"old"), ("/../x/metadata~2", KERNEL_TSDL), ("/../x/metadata~1", b"?"):
            self.send(name, content)
        with tarfile.open(fileobj=io.BytesIO(self.server.export(self.sender.id))) as tar:
            self.assertEqual(
                {entry.name: tar.extractfile(entry).read() for entry in tar}, {"_./x/metadata": KERNEL_TSDL}
            )

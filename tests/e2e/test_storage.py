"""What is on disk: recovery, damage, merging, deletion, and tables that other engines read."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess

from harness import MIXED, ApiError, Case, fixture, wait_for
from sender import FILE, Sender, start_live
from test_query import capture_of, random_samples
from tracedat import Machine, numbers


def flip_bit(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 4
    path.write_bytes(content)


class Storage(Case):
    def files(self):
        return self.server.call("GET", "/v1/tables")["files"]

    def open_segment(self):
        return max((self.server.data / "journal").iterdir())

    def test_journal_alone_brings_back_what_the_catalog_lost(self):
        trace = self.server.upload(MIXED.read_bytes(), label="a=b")
        self.server.kill()
        for path in self.server.data.glob("catalog.db*"):
            path.unlink()
        self.server.start()
        self.assertEqual(self.server.trace(trace["id"], wait=1), trace)
        self.assertEqual(len(list(self.server.data.rglob("*.parquet"))), len(self.files()))

    def test_journal_with_holes_and_missing_segments_is_replayed_whole(self):
        machine = Machine()
        for numbered in [1], [2, 3, 4]:
            ids = [self.server.upload(machine.file(machine.numbered([number])))["id"] for number in numbered]
            for trace in {ids[0], ids[-1]}:
                self.server.call("DELETE", f"/v1/traces/{trace}")
        self.server.stop()
        self.assertEqual([path.name for path in (self.server.data / "journal").iterdir()], ["0000000002.log"])
        (self.server.data / "catalog.db").unlink()
        self.server.start()
        (trace,) = self.server.traces()
        self.server.trace(trace["id"], wait=1)
        self.assertEqual(numbers(self.server.events(trace["id"])), [3])

    def test_other_versions_are_refused_or_indexed_afresh(self):
        trace = self.server.upload(MIXED.read_bytes())
        files = self.files()
        self.server.stop()
        with contextlib.closing(sqlite3.connect(self.server.data / "catalog.db", isolation_level=None)) as catalog:
            (version,) = catalog.execute("PRAGMA user_version").fetchone()
            catalog.execute(f"PRAGMA user_version = {version + 1}")
            self.assertIn("written by a newer Tracewell", self.server.maintain(status=1))
            catalog.execute(f"PRAGMA user_version = {version}")
            catalog.execute("UPDATE journal SET tables_version = tables_version + 1")
        self.server.start()
        self.assertEqual(self.server.trace(trace["id"], wait=1), trace)
        self.assertFalse({file["path"] for file in files} & {file["path"] for file in self.files()})

    def test_torn_write_is_dropped_and_sent_again(self):
        machine = Machine()
        sender = start_live(self.server, machine)
        sender.ring(0, machine.numbered([1]))
        sender.sync()
        self.server.kill()
        sender.socket.sendall = lambda _: None
        torn, whole = (sender.ring(0, machine.numbered([number]))[0] for number in (2, 3))
        sender.hang_up()
        with open(self.open_segment(), "ab") as segment:
            segment.write(torn[:70].ljust(len(torn), b"\0") + whole)
        self.server.start()
        sender = Sender(self.server, sender.trace)
        self.assertEqual(sender.opened["streams"]["cpu0"], 4096)
        sender.send(torn)
        sender.send(whole)
        sender.close()
        self.assertEqual(numbers(self.server.events(sender.id)), [1, 2, 3])

    def test_flipped_bit_in_the_journal_costs_one_frame_and_shows(self):
        machine = Machine()
        for offset in 30, 100:  # in the frame's header, and in its payload
            sender = start_live(self.server, machine)
            frames = [sender.ring(0, machine.numbered([number]))[0] for number in (1, 2, 3)]
            sender.sync()
            self.server.kill()
            sender.hang_up()
            flip_bit(self.open_segment(), self.open_segment().read_bytes().index(frames[1]) + offset)
            self.server.start()
            Sender(self.server, sender.trace).close()
            loss = self.server.trace(sender.id, wait=1)["loss"]
            self.assertEqual(numbers(self.server.events(sender.id)), [1, 3])
            self.assertEqual(
                [(entry["cause"], entry["from"], entry["to"]) for entry in loss], [("damaged storage", 10, 30)]
            )
            self.assert_refused(503, "", self.server.export, sender.id, "text")

    def test_damaged_table_is_never_believed_and_is_rebuilt(self):
        trace = self.server.upload(capture_of(random_samples(3000)))["id"]
        events = self.server.events(trace)
        for damage in (lambda path: flip_bit(path, 3000)), (lambda path: flip_bit(path, -30)), os.unlink:
            damage(self.server.data / self.files()[0]["path"])
            self.server.restart()  # its workers remember the footers that they have read
            self.assert_refused(503, "being rebuilt", self.server.events, trace)
            self.server.trace(trace, wait=1)
            self.assert_same_list(self.server.events(trace), events)

    def test_small_files_are_merged_without_changing_answers(self):
        ids = [self.server.upload(fixture("ppc32-stack-v6.dat.zst"), name=run)["id"] for run in range(9)]
        events, before = self.server.events(ids[3]), len(self.files())
        self.server.call("DELETE", "/v1/traces/" + ids.pop())  # which wakes the janitor
        wait_for(lambda: len(list(self.server.data.rglob("*.parquet"))) == before // 9, "one file for each type")
        self.assert_same_list(self.server.events(ids[3]), events)
        self.server.call("DELETE", "/v1/traces/" + ids.pop())
        wait_for(
            lambda: sum(file["rows"] for file in self.files()) == 7 * len(events), "the shared files to be rewritten"
        )
        self.assertEqual(
            self.server.query("", group_by=["trace"])["rows"], [[each, len(events)] for each in sorted(ids)]
        )

    def test_deleted_bytes_leave_the_journal_and_others_stay(self):
        kept = self.server.upload(MIXED.read_bytes())["id"]
        secret = os.urandom(100000)
        sender = Sender(self.server, name="confidential")
        sender.append("file", FILE, secret)
        sender.close()
        segment = self.open_segment()
        self.assertIn(secret, segment.read_bytes())
        self.server.call("DELETE", f"/v1/traces/{sender.id}")
        wait_for(lambda: secret[:64] not in segment.read_bytes(), "the frames to be erased")
        self.assertNotIn(b"confidential", segment.read_bytes())
        self.assertTrue(self.server.export(kept) == MIXED.read_bytes())
        self.assertRaises(ApiError, self.server.trace, sender.id)


class EarlierData(Case):
    """The fixture is never made again: each later build must read it, if need be by indexing it afresh."""

    def test_a_data_directory_from_the_first_format_opens_whole(self):
        self.server.stop()
        shutil.rmtree(self.server.data)
        subprocess.run(["tar", "-C", self.server.scratch, "-x"], input=fixture("data-directory-4.tar.zst"), check=True)
        self.assertIn(": 0 damaged", self.server.maintain("verify"))
        self.server.start()
        tokens = self.server.call("GET", "/v1/tokens")["tokens"]
        self.assertEqual([(each["name"], each["state"]) for each in tokens], [("agent", "active"), ("gone", "revoked")])
        self.assertEqual(len(self.server.call("GET", "/v1/audit")["entries"]), 6)
        self.assertEqual([order["keep"] for order in self.server.call("GET", "/v1/fleet/orders")["orders"]], ["10s"])
        machine, ids = Machine(">", 4), {trace["name"]: trace["id"] for trace in self.server.traces()}
        self.assertEqual(sorted(ids), ["live", "perf", "upload"])

        sender = Sender(self.server.with_token("ingest", name="agent", host="db1"), int(ids["live"], 16))
        sender.ring(0, machine.numbered([4]), order=2, word=4)
        sender.close()
        for _ in "as stored", "indexed afresh":
            traces = {name: self.server.trace(each, wait=1) for name, each in ids.items()}
            self.assertEqual([trace["loss"] for trace in traces.values()], [[]] * 3)
            self.assertEqual((traces["upload"]["labels"], traces["upload"]["pinned"]), ({"a": "b"}, True))
            self.assertEqual(self.server.export(ids["upload"]), machine.file(machine.numbered([7, 8])))
            self.assertEqual(numbers(self.server.events(ids["upload"])), [7, 8])
            self.assertEqual(numbers(self.server.events(ids["live"])), [1, 2, 3, 4])
            stacks = [event["stack"] for event in self.server.events(ids["perf"])]
            self.assertIn("main", {frame.get("symbol") for stack in stacks for frame in stack})
            self.server.stop()
            self.server.maintain("reindex")
            self.server.start()


class DuckDB(Case):
    def setUp(self):
        if not shutil.which("duckdb"):
            self.skipTest("duckdb is not on PATH; conda-forge has it as duckdb-cli")
        super().setUp()

    def assert_agree(self, event_type, sql, **query):
        tables = self.server.call("GET", "/v1/tables")
        paths = [f"{tables['root']}/{file['path']}" for file in tables["files"] if event_type in (None, file["type"])]
        script = (
            f"CREATE VIEW t AS FROM read_parquet({paths}, union_by_name = true); SELECT to_json(r) AS r FROM ({sql}) r"
        )
        answer = json.loads(subprocess.run(["duckdb", "-json", "-c", script], check=True, capture_output=True).stdout)
        ours = self.server.query("", type=event_type, **query)["rows"]
        self.assertTrue(ours)
        self.assert_same_list([list(row["r"].values()) for row in answer], ours)

    def test_duckdb_reads_the_tables_in_place_and_agrees(self):
        for name in MIXED.name, "ppc32-mixed-v7-zlib.dat", "ppc32-stack-v6.dat.zst", "s390x-instance-v6.dat.zst":
            self.server.upload(fixture(name))
        self.server.upload(capture_of(random_samples(80000)))
        self.assert_agree(
            None,
            "SELECT trace, task.comm, count(*), min(ts), max(ts) FROM t GROUP BY ALL ORDER BY ALL",
            group_by=["trace", "task.comm"],
            select=["count()", "min(ts)", "max(ts)"],
        )
        self.assert_agree(
            "sched:sched_switch",
            "SELECT context.instance, symbolic.prev_state, count(*), quantile_disc(fields.next_pid, 0.9) FROM t"
            " WHERE fields.prev_pid != 0 AND fields.next_comm LIKE 'w%' GROUP BY ALL ORDER BY ALL",
            where='prev_pid != 0 && next_comm ~ "w*"',
            group_by=["context.instance", "symbolic.prev_state"],
            select=["count()", "p90(next_pid)"],
        )
        self.assert_agree(
            "test:sample",
            "SELECT cpu, min(ts), sum(fields.number)::BIGINT, max(fields.big), count(DISTINCT fields.word)"
            " FROM t WHERE fields.big > 9223372036854775808 GROUP BY ALL ORDER BY ALL",
            where="big > 9223372036854775808",
            group_by=["cpu"],
            select=["min(ts)", "sum(number)", "max(big)", "count_distinct(word)"],
        )
        self.assert_agree(
            "raw_syscalls:sys_enter",
            "SELECT fields.args, count(*) FROM t GROUP BY ALL ORDER BY ALL",
            group_by=["args"],
        )
        self.assert_agree(
            "ftrace:kernel_stack",
            "SELECT stack, count(*) FROM t GROUP BY stack ORDER BY stack::VARCHAR",
            group_by=["stack"],
        )

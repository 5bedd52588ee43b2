"""Limits of age, size, quota and rate, and a disk that fills."""

import contextlib
import os
import sqlite3
import subprocess
import time
import unittest

from harness import ApiError, Case, wait_for
from perfdata import Pipe
from sender import FILE, PERF_PIPE, Refused, Sender, start_live
from tracedat import Machine, numbers

MIB = 1 << 20


def send_noise(server, size, **description):
    """Stores bytes that are no capture, and so make no tables."""
    sender, noise = Sender(server, **description), os.urandom(size)
    sender.append("file", FILE, noise)
    sender.close()
    server.trace(sender.id, wait=1)
    return sender.id, noise[:32]


def ids(server):
    return [trace["id"] for trace in server.traces()]


def disk_usage(server):
    return 1024 * int(subprocess.run(["du", "-sk", server.data], capture_output=True).stdout.split()[0])


class Age(Case):
    def test_old_traces_go_unless_pinned_or_being_sent(self):
        (old, old_bytes), (pinned, pinned_bytes) = (send_noise(self.server, 1000, name="old-name") for _ in "12")
        self.server.call("PATCH", f"/v1/traces/{pinned}", {"pinned": True, "name": "kept"})
        self.server.restart("--max-age", "1h")
        self.assertEqual(ids(self.server), [pinned, old])
        self.server.restart("--max-age", "500ms")
        live = start_live(self.server, Machine())
        later, _ = send_noise(self.server, 1000, pinned=True)
        self.server.call("PATCH", f"/v1/traces/{later}", {"pinned": False})
        wait_for(lambda: ids(self.server) == [live.id, pinned], "the old traces to go")
        wait_for(lambda: old_bytes not in self.server.stored_bytes(), "their frames to be erased")
        self.assertIn(pinned_bytes, self.server.stored_bytes())
        entry = self.server.call("GET", "/v1/audit", limit=1)["entries"][0]
        self.assertEqual((entry["name"], entry["target"]), ("retention", f"/v1/traces/{later}"))
        live.hang_up()

    def files(self):
        return [file for file in self.server.call("GET", "/v1/tables")["files"] if not file["type"].startswith("perf:")]

    def rows(self):
        return sum(file["rows"] for file in self.files())

    def record_over_days(self, sender, send_piece, count, old_count):
        """Sends pieces of ten events, each in its epoch, and has the first ones lie a day back."""
        for piece in range(count):
            send_piece(sender, piece)
            sender.hang_up()  # which has the trace indexed
            wait_for(lambda: self.rows() == 10 * (piece + 1), "the piece to be indexed")
            self.server.restart()  # which begins an epoch
            wait_for(lambda: not self.server.metrics()["tracewell_index_backlog"], "the epoch's mark")
            sender = Sender(self.server, sender.trace)
        sender.hang_up()
        wait_for(lambda: len(self.files()) < 8, "small tables to be merged")
        self.server.stop()
        with contextlib.closing(sqlite3.connect(self.server.data / "catalog.db")) as catalog, catalog:
            catalog.execute("UPDATE marks SET epoch = epoch - ? WHERE ts <= ?", (86400 * 10**9, 100 * old_count + 11))
        self.server.options = "--max-age", "1h"
        self.server.start()
        return Sender(self.server, sender.trace)

    def reindex(self):
        self.server.stop()
        self.server.maintain("reindex")
        self.server.start()

    def test_long_recording_loses_its_start_and_says_so(self):
        machine = Machine()
        pieces = [machine.numbered(range(first, first + 10), step=1) for first in range(101, 1101, 100)]

        def send_piece(sender, piece):
            sender.ring(0, pieces[piece])
            sender.watermark(100 * piece + 200)

        sender = self.record_over_days(start_live(self.server, machine, pinned=True), send_piece, 9, 5)
        self.assertEqual((self.server.trace(sender.id)["loss"], self.rows()), ([], 90))
        self.server.call("PATCH", f"/v1/traces/{sender.id}", {"pinned": False})
        wait_for(lambda: self.rows() == 40, "five pieces to go")
        self.assertEqual([piece in self.server.stored_bytes() for piece in pieces[:4]], [False] * 4)
        send_piece(sender, 9)
        sender.close()
        for _ in "as it is", "indexed afresh":
            self.server.trace(sender.id, wait=1)
            kept = [first + each for first in range(601, 1101, 100) for each in range(10)]
            self.assertEqual(numbers(self.server.events(sender.id)), kept)
            self.assertEqual(
                [(each["cause"], each["to"]) for each in self.server.query("")["loss"]], [("expired", 510)]
            )
            self.assertEqual(self.server.query("", from_=511)["loss"], [])
            self.assert_refused(409, "expired", self.server.export, sender.id)
            self.assertIn("0 damaged", self.server.maintain("verify"))
            self.reindex()

    def test_perf_recording_keeps_the_names_that_expired_records_gave(self):
        pipe = Pipe()
        pipe.comm(7, "worker", 1)

        def send_piece(sender, piece):
            for each in range(10):
                pipe.sample(7, 100 * piece + 101 + each, ip=0xA0A0A000 + piece)
            for _ in range(3):
                pipe.end_round()
            sender.append("perf", PERF_PIPE, bytes(pipe.bytes[sender.sizes.get("perf", 0) :]))
            sender.watermark(0)

        sender = self.record_over_days(Sender(self.server, live=True), send_piece, 4, 3)
        wait_for(lambda: self.rows() == 10, "three pieces to go")
        wait_for(lambda: pipe.pack("Q", 0xA0A0A001) not in self.server.stored_bytes(), "the second to be erased")
        sender.close()
        self.reindex()
        self.assertEqual([each["cause"] for each in self.server.trace(sender.id, wait=1)["loss"]], ["expired"])
        events = [(event["ts"], event["task"]["comm"]) for event in self.server.events(sender.id)]
        self.assertEqual(events, [(401 + each, "worker") for each in range(10)])


class Size(Case):
    def test_oldest_go_first_and_no_more_than_must(self):
        traces = [send_noise(self.server, 4 * MIB, pinned=each == 0)[0] for each in range(6)]
        self.server.restart("--max-size", "17M")
        wait_for(lambda: disk_usage(self.server) <= 17 * MIB, "the directory to shrink")
        self.assertEqual(ids(self.server), [traces[5], traces[4], traces[0]])

    def test_deleted_name_leaves_the_catalog_too(self):
        trace, _ = send_noise(self.server, 10, name="confidential")
        self.server.call("DELETE", f"/v1/traces/{trace}")
        wait_for(lambda: b"confidential" not in self.server.stored_bytes(), "the name to be erased")

    def test_quota_stops_one_project_until_it_deletes(self):
        config = self.save("config", b"quota = 1M\n[project large]\nquota = none\n")
        self.server.restart("--config", config)
        small, large = (self.server.with_token("admin", project=name) for name in ("small", "large"))
        self.assertRaisesRegex(Refused, '"small" has used up its quota', send_noise, small, 2 * MIB)
        self.assert_refused(507, "quota", small.upload, b"x")
        send_noise(large, 2 * MIB)
        wait_for(lambda: small.traces(), "the start of the upload to be stored")
        small.call("DELETE", "/v1/traces/" + ids(small)[0])
        wait_for(lambda: self.server.metrics()['tracewell_project_bytes{project="small"}'] < MIB, "room")
        send_noise(small, 1000)

    def test_rate_slows_one_project_and_loses_nothing(self):
        self.server.restart("--config", self.save("config", b"[project slow]\nrate = 2M\n[project stuck]\nrate = 1K"))
        stuck = Sender(self.server.with_token("ingest", project="stuck"))
        stuck.append("file", FILE, os.urandom(300000))
        send_noise(self.server, 4 * MIB)
        slow, noise, start = self.server.with_token("admin", project="slow"), os.urandom(4 * MIB), time.monotonic()
        sender = Sender(slow)
        sender.append("file", FILE, noise)
        sender.close()
        self.assertGreater(time.monotonic() - start, 0.9)
        self.assertTrue(slow.export(sender.id) == noise)
        self.assertLess(self.server.metrics()['tracewell_project_received_bytes_total{project="stuck"}'], 300000)
        stuck.hang_up()


class FullDisk(Case):
    def test_senders_are_told_why_while_readers_carry_on(self):
        machine = Machine()
        trace = self.server.upload(machine.file(machine.numbered([1])))["id"]
        self.server.restart("--min-free", "1000000T")
        self.assert_refused(507, "disk is nearly full", self.server.upload, b"x")
        self.assertRaisesRegex(Refused, "nearly full", Sender, self.server)
        self.assertEqual(self.server.metrics()["tracewell_accepting"], 0)
        self.assertEqual(numbers(self.server.events(trace)), [1])

    def test_disk_fills_and_deleting_makes_room_again(self):
        self.server.stop()
        mount = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", self.server.data]
        if subprocess.run(mount, capture_output=True).returncode:
            raise unittest.SkipTest("a small file system cannot be mounted here")
        self.addCleanup(subprocess.run, ["umount", "--lazy", self.server.data])
        self.server.options = "--min-free", "10M"
        self.server.start()
        first, _ = send_noise(self.server, 6 * MIB)
        with self.assertRaisesRegex(Refused, "nearly full"):
            for _ in range(10):
                send_noise(self.server, MIB)
        self.server.restart(*self.server.options)
        wait_for(lambda: self.server.metrics()["tracewell_index_backlog"] == 0, "the server to settle")
        with self.assertRaises(OSError), open(self.server.data / "others", "wb", buffering=0) as others:
            while True:
                others.write(bytes(4096))
        self.server.call("DELETE", f"/v1/traces/{first}")
        self.assertRaises(ApiError, self.server.trace, first)
        os.unlink(self.server.data / "others")
        wait_for(lambda: self.server.metrics()["tracewell_accepting"], "room")
        send_noise(self.server, MIB)

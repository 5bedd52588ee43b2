"""Uploads are tied to the wall clock where they were recorded, and nowhere else."""

import json
import os
import subprocess
import time

from harness import Case
from tracedat import Machine

CLOCK, UNAME = 4, 5


class Anchors(Case):
    def upload(self, path):
        return json.loads(self.server.client("upload", "--json", path)[0])["id"]

    def capture(self, name, ts, host=os.uname().nodename):
        machine = Machine()
        machine.options += [(CLOCK, b"local [mono]\0"), (UNAME, f"Linux {host} {os.uname().release} any\0".encode())]
        return self.save(name, machine.file(machine.ring([(ts, machine.sample(1))])))

    def wall_times(self, traces):
        answer = self.server.call("POST", "/v1/sql", {"traces": traces, "sql": "SELECT time + 0 FROM events"})
        return [row[0] for row in answer["rows"]], {entry["trace"] for entry in answer["skipped"]}

    def test_only_a_file_that_ends_when_it_was_written_here_is_tied(self):
        before, now, after = time.time_ns(), time.monotonic_ns(), time.time_ns()
        paths = [self.capture("one.dat", now), self.capture("two.dat", now - 1)]
        fresh = ",".join(map(self.upload, paths))
        others = {
            self.upload(self.capture("earlier-boot.dat", now + 600 * 10**9)),
            self.upload(self.capture("shorter-boot.dat", now - 40 * 10**9)),
            self.upload(self.capture("elsewhere.dat", now, "another-host")),
        }
        times, skipped = self.wall_times("")
        self.assertEqual((len(times), skipped), (2, others))
        self.assertTrue(all(before - 10**9 < each < after + 10**9 for each in times), (before, times))
        self.assertEqual(self.server.query(fresh, from_=now)["rows"], [[1]])
        self.assertEqual(self.server.query("", from_="-5m")["rows"], [[2]])

    def test_perfs_own_clock_is_tied(self):
        path, before = self.server.scratch / "perf.data", time.time_ns()
        record = ["perf", "record", "-B", "--no-bpf-event", "-e", "page-faults:u", "-c", "1", "-o", path, "true"]
        if subprocess.run(record, capture_output=True, env=self.server.environment()).returncode:
            self.skipTest("perf cannot record here")
        after = time.time_ns()
        times, _ = self.wall_times(self.upload(path))
        self.assertTrue(times and before - 10**9 < min(times) <= max(times) < after + 10**9, (before, times, after))

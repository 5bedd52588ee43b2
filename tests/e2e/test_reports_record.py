"""Reports on this machine's kernel, against perf's own."""

import json
import math
import os
import re
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from harness import BUILD
from kerneldat import report, table
from test_perf_record import PerfCase

# It sleeps, opens a file that is not there, and writes its pid to a file.
SLEEPER = r"""
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <unistd.h>
int main(int argc, char **argv) {
    for (long left = atol(argv[1]); left; left--)
        usleep(1000), faccessat(AT_FDCWD, "/dev/null/none", F_OK, 0);
    fprintf(fopen(argv[2], "w"), "%d", getpid());
}
"""
SLEEPS = 50
SCHEDULER = "sched:sched_switch", "sched:sched_wakeup", "sched:sched_wakeup_new"
SYSCALLS = "syscalls:sys_enter_clock_nanosleep", "syscalls:sys_exit_clock_nanosleep", "syscalls:sys_*_faccessat*"


def flags(events):
    return [word for event in events for word in ("-e", event)]


class Flame(PerfCase):
    def test_functions_and_stacks_are_those_of_perf_report(self):
        self.perf("record", "-N", "-g", "-e", "cpu-clock:u", "-o", self.capture, self.program, "300")
        answer = report(self.server, "flame", json.loads(self.server.client("upload", "--json", self.capture)[0])["id"])
        options = "-i", self.capture, "--stdio", "--no-children", "-F", "period,sym", "-g", "folded,0,caller,period"
        text = self.perf("report", *options).stdout
        weights = {name: int(period) for period, name in re.findall(r"^ +(\d+) +\[\.\] (\S+)", text, re.MULTILINE)}
        theirs, ours = Counter(), Counter()
        for period, calls in re.findall(r"^(\d+) (?:.*;)?(main;.*)$", text, re.MULTILINE):
            theirs[calls] += int(period)
        for stack, weight in table(answer, "stacks", "stack weight"):
            if ";main;" in stack:
                ours[stack[stack.index(";main;") + 1 :]] += weight
        self.assertEqual(ours, theirs)
        self.assertIn("main;serve;shop::Till::add", ours)
        self.assertEqual(dict(table(answer, "functions", "function self"))["serve"], weights["serve"])
        self.assertEqual(table(answer, "total", "weight"), [(sum(weights.values()),)])


class Scheduler(PerfCase):
    def setUp(self):
        super().setUp()
        with self.server.start_client("record", *flags(SCHEDULER + SYSCALLS), "true") as probe:
            errors = probe.communicate()[1]
        if "tracefs is not allowed" in errors:
            self.skipTest(errors.strip())
        self.compile(source=SLEEPER)

    def record_both(self):
        """The ids of an ftrace and a perf trace of one run, and its pid. Loss would make them differ."""
        perf = "perf", "record", "-qNa", "-m", "16M", "-k", "mono", "-g", *flags(SCHEDULER + SYSCALLS)
        command = *perf, "-o", self.capture, self.program, str(SLEEPS), self.server.scratch / "pid"
        trace = self.server.client("record", "--json", *flags(SCHEDULER + SYSCALLS), "--", *command)[0]
        uploaded = json.loads(self.server.client("upload", "--json", self.capture)[0])
        if uploaded["loss"] or json.loads(trace)["loss"]:
            self.skipTest("the machine is too busy to record without loss")
        return json.loads(trace)["id"], uploaded["id"], (self.server.scratch / "pid").read_text()

    def waits(self, trace, pid):
        """The (ts, duration) of those that follow a wakeup, and whether any were dropped."""
        answer = report(self.server, "wakeup", trace, task=pid, limit=100, where="type == sched:sched_wakeup")
        rows = table(answer, "worst", "cause ts duration")
        return [row[1:] for row in rows if row[0] == "wakeup"], answer["stats"]["dropped"]

    def assert_mostly(self, outcomes):
        """A tracer may miss a switch, and a virtual CPU may stall between one tracer and the next."""
        self.assertGreater(sum(outcomes), 0.8 * SLEEPS)

    def test_ftrace_perf_and_perf_sched_agree_on_one_run(self):
        by_ftrace, by_perf, pid = self.record_both()
        waits, dropped = self.waits(by_perf, pid)

        history = self.perf("sched", "timehist", "-i", self.capture).stdout
        delays_us = [round(1000 * float(ms)) for ms in re.findall(rf"shop\[{pid}\] +\S+ +(\S+)", history)]
        self.assert_mostly(duration // 1000 in delays_us for _, duration in waits)

        latency = self.perf("sched", "latency", "-p", "-i", self.capture).stdout
        longest_ms, start = re.search(rf"shop:{pid} .*max: *(\S+) ms . max start: *(\S+)", latency).groups()
        every_wait = table(report(self.server, "wakeup", by_perf, task=pid, limit=100), "worst", "ts duration")
        ours = [(ts // 1000, f"{duration / 1e6:.3f}") for ts, duration in every_wait]
        self.assertTrue(dropped or (int(start.replace(".", "")), longest_ms) in ours)

        others = self.waits(by_ftrace, pid)[0]
        self.assert_mostly(any(math.dist(wait, other) < 50_000 for other in others) for wait in waits)
        for trace in by_ftrace, by_perf:
            calls = table(report(self.server, "syscalls", trace, task=pid), "groups", "count errors")
            self.assertEqual(sorted(calls), [(SLEEPS, 0), (SLEEPS, SLEEPS)])

        runs = [table(report(self.server, "cpu", trace, task=pid), "total")[0] for trace in (by_ftrace, by_perf)]
        self.assertAlmostEqual(runs[0]["runs"], runs[1]["runs"], delta=0.2 * runs[0]["runs"])
        stacks = table(report(self.server, "flame", by_perf, task=pid, mode="off-cpu"), "stacks")
        self.assertGreater(sum(stack["weight"] for stack in stacks), 0.8 * SLEEPS * 10**6)

    def test_example_gate_fails_a_fifth_more_syscalls(self):
        scratch = self.server.scratch
        for side, sleeps in ("base", 100), ("new", 120):
            self.save(f"{side}/benchmark", f"#!/bin/sh\nexec {self.program} {sleeps} /dev/null".encode()).chmod(0o700)
        checks = self.save("checks", b"syscalls.count < +10% task=shop")
        settings = {"PATH": f"{BUILD}:{os.environ['PATH']}", "RUNS": "2", "CHECKS": str(checks)}
        command = Path(__file__).parents[2] / "deploy/ci/gate", "base", "new", "./benchmark"
        done = subprocess.run(command, cwd=scratch, env=self.server.environment() | settings, capture_output=True)
        self.assertEqual(done.returncode, 4, done)
        self.assertIn("**fail**", (scratch / "gate.md").read_text())
        self.assertEqual(ElementTree.parse(scratch / "gate.xml").find("testsuite").get("failures"), "1")

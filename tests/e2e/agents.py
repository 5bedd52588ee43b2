"""Real agents for tests, on this machine's kernel, in instances of their own."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

from daemons import Daemon
from harness import BUILD, Case, wait_for

INSTANCES = Path("/sys/kernel/tracing/instances")
MARKERS = ("--allow", "ftrace:print")


class Agent(Daemon):
    def __init__(self, server, name, *options, url=None, wrapper=()):
        self.server, self.name, self.options, self.wrapper = server, name, options, wrapper
        self.state, self.log = server.scratch / name, server.scratch / f"{name}.log"
        token = server.with_token("enrol").token
        self.start("--name", name, TRACEWELL_URL=url or server.url, TRACEWELL_TOKEN=token)

    def start(self, *options, **variables):
        """Only the first start is given a URL and a token."""
        environment = {k: v for k, v in os.environ.items() if not k.lower().startswith(("tracewell_", "https_proxy"))}
        command = [*self.wrapper, BUILD / "tracewell", "agent", "--state", self.state, *self.options, *options]
        with open(self.log, "ab") as log:
            self.log_start = log.tell()
            self.process = subprocess.Popen(command, stderr=log, env={**environment, **variables})

    def said(self, pattern):
        """Waits for this run to log it."""

        def search():
            is_running, text = self.process.poll() is None, self.log.read_text()[self.log_start :]
            found = re.search(pattern, text)
            assert found or is_running, text
            return found

        return wait_for(search, f"{self.name} to say {pattern}")

    def instance(self, order):
        return INSTANCES / self.said(rf"order {order['id']}: (?:recording|armed) in instance (\S+)\n")[1]

    def health(self):
        return next(iter(self.server.call("GET", "/v1/fleet/agents", select=f"host={self.name}")["agents"]), {})

    def spooled_bytes(self):
        return sum(path.stat().st_size for path in self.state.glob("spool/*/0*"))

    def close(self):
        """A killed agent's instances are meant to outlast it."""
        if self.process.poll() is None:
            self.stop()
        for name in set(re.findall(r"in instance (\S+)", self.log.read_text())):
            if (INSTANCES / name).exists():
                (INSTANCES / name).rmdir()
        assert not re.search("Sanitizer|runtime error|Assertion", self.log.read_text()), self.log.read_text()


class Markers:
    """Writes numbered markers, and remembers between which two times each was written."""

    def __init__(self, instance):
        self.path, self.times = instance / "trace_marker", []

    def write(self, count, padding=0):
        cpus = os.sched_getaffinity(0)
        with open(self.path, "wb", buffering=0) as marker:
            for index in range(count):
                if index % 500 == 0:
                    os.sched_setaffinity(0, [sorted(cpus)[len(self.times) // 500 % len(cpus)]])
                text, before = f"{len(self.times)} {os.urandom(padding).hex()}".encode(), time.monotonic_ns()
                marker.write(text)
                self.times.append((before, time.monotonic_ns()))
        os.sched_setaffinity(0, cpus)


class AgentCase(Case):
    def setUp(self):
        super().setUp()
        if not os.access(INSTANCES, os.W_OK):
            self.skipTest("tracefs is not allowed here")

    def agent(self, name, *options, **keywords):
        agent = Agent(self.server, name, *options, **keywords)
        self.addCleanup(agent.close)
        wait_for(lambda: agent.said("agent .* of https") and agent.health().get("clock_error_ns"), f"{name} to report")
        return agent

    def fleet(self, *arguments, status=0):
        return json.loads(self.server.client("fleet", "--json", *arguments, status=status)[0])

    def ready_traces(self, selector, count=1):
        def all_ready():
            traces = self.server.traces(select=selector)
            return len(traces) == count and all(trace["state"] == "ready" for trace in traces) and traces

        return wait_for(all_ready, f"{count} traces of {selector}", seconds=90)

    def numbers(self, trace):
        events = self.server.events(trace["id"])
        return [int(event["fields"]["buf"].split()[0]) for event in events if event["type"] == "ftrace:print"]

    def assert_accounted_for(self, trace, markers):
        """Each marker is stored once, or else counted in a loss whose times take it in."""
        stored = self.numbers(trace)
        self.assertEqual(len(set(stored)), len(stored))
        self.assertEqual(len(stored) + sum(entry["count"] or 0 for entry in trace["loss"]), len(markers.times))
        for number in set(range(len(markers.times))) - set(stored):
            before, after = markers.times[number]
            self.assertTrue(any(gap["from"] <= after and before <= gap["to"] for gap in trace["loss"]), number)

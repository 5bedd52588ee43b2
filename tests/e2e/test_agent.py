"""tracewell agent and tracewell fleet, with real agents."""

import os
import resource
import subprocess
import time
from datetime import datetime
from pathlib import Path

from agents import MARKERS, AgentCase, Markers
from harness import wait_for


def states(order):
    return {agent["name"]: agent["state"] for agent in order["agents"]}


class Orders(AgentCase):
    def test_timed_order_records_on_the_selected_agents_on_the_servers_time(self):
        agents = [self.agent(name, "--label", f"service={name[:-2]}") for name in ("db-1", "db-2", "web-1")]
        began = time.time()
        order = self.fleet("record", "-s", "service=db", "-e", "sched", "--duration", "1500ms", "--label", "why=test")
        self.assertEqual(states(order), {"db-1": "done", "db-2": "done"})
        for trace in self.ready_traces(order["traces"], 2):
            self.assertEqual(trace["labels"], {"service": "db", "why": "test", "order": order["id"]})
            self.assertEqual((trace["loss"], trace["pinned"]), ([], False))
            first = self.server.page(trace["id"], limit=1)["events"][0]
            self.assertTrue(began < datetime.fromisoformat(first["time"]).timestamp() < time.time())
        hosts = self.server.query(order["traces"], type="sched_switch", group_by=["host"], order_by=["host"])["rows"]
        self.assertEqual([host for host, _ in hosts], ["db-1", "db-2"])
        health = agents[0].health()  # the two share a clock, so the true offset is zero
        self.assertLessEqual(abs(health["clock_offset_ns"]), health["clock_error_ns"])
        self.assertIn("clock_error_ns", trace)
        self.assertFalse(agents[0].instance(order).exists())
        self.assertRegex(self.server.client("fleet", "orders")[0], r"record +ended .* service=db +sched +2 done")
        self.assertRegex(self.server.client("fleet", "ls")[0], rf"db-2 +online .* {os.uname().release} .*service=db")

    def test_policy_allows_the_presets_and_what_the_config_file_adds(self):
        config = "# policy\nallow = kmem:kfree\nDeny = 'IRQ_vectors'\nlabel = a=file\nlabel = b=file\nbuffer = 64\n"
        path = self.save("agent.conf", config.replace("\n", "\r\n").encode("utf-8-sig"))
        agent = self.agent("a", "--config", path, "--label", "a=flag", "--max-orders", "2")
        self.assertEqual(agent.health()["labels"], {"a": "flag", "b": "file"})
        refused = ["-e syscalls", "-e all", "-e kmem", "-e *:kmall*", "--preset irq", "--perf -e cycles"]
        for words in [*refused, "-e sched --keep 1s --trigger kmalloc"]:
            (verdict,) = self.fleet("record", *words.split(), status=1)["agents"]
            self.assertEqual(verdict["state"], "refused", words)
            self.assertIn("the local policy does not allow", verdict["error"])
        self.assertIn("no event", self.fleet("record", "-e", "nonsense", status=1)["agents"][0]["error"])
        self.assertEqual(self.server.traces(), [])
        self.assertEqual(states(self.fleet("record", "-e", "kfree", "-f", "ptr == 1")), {"a": "recording"})
        self.assertEqual(states(self.fleet("record", "--preset", "net", "--preset", "memory")), {"a": "recording"})
        self.assertIn("2 orders at a time", self.fleet("record", "-e", "block", status=1)["agents"][0]["error"])

    def test_two_labels_in_one_are_refused(self):
        errors = self.server.client("agent", "--state", self.server.scratch / "a", "--label", "a=1,b=2", status=2)[1]
        self.assertIn("one KEY=VALUE at a time", errors)

    def test_standing_order_reaches_late_joiners_and_survives_restarts_of_both_ends(self):
        order = self.fleet("record", "-e", "ftrace:print")
        self.server.kill()
        self.server.start()
        agent = self.agent("late", *MARKERS, "-b", "64")
        first = Markers(agent.instance(order))
        first.write(10)
        agent.stop()
        self.assertFalse(first.path.exists())
        self.server.kill()
        agent.start()  # from its saved orders
        second = Markers(agent.instance(order))
        second.write(20)
        self.server.start()
        wait_for(lambda: states(self.server.call("GET", f"/v1/fleet/orders/{order['id']}")), "the agent to be back")
        self.assertEqual(states(self.fleet("stop", order["id"])), {"late": "done"})
        earlier, later = sorted(self.ready_traces(order["traces"], 2), key=lambda trace: trace["start"])
        self.assertEqual((self.numbers(earlier), self.numbers(later)), (list(range(10)), list(range(20))))
        (gap,), none = earlier["loss"], later["loss"]
        self.assertEqual((gap["cause"], none), ("agent down", []))
        self.assertTrue(first.times[-1][1] < gap["from"] < gap["to"])
        wait_for(lambda: not list(agent.state.glob("spool/*")), "the spool to be empty")

    def test_perf_samples_are_named(self):
        self.agent("a")
        order = self.fleet("record", "--perf", "--frequency", "500", "--no-wait")
        wait_for(lambda: any(trace["events"] > 50 for trace in self.server.traces()), "samples")
        self.assertEqual(states(self.fleet("stop", "--all")), {"a": "done"})
        (trace,) = self.ready_traces(order["traces"])
        stacks = [event["stack"] for event in self.server.events(trace["id"], type="cpu-clock*")]
        self.assertTrue(any("symbol" in frame for stack in stacks for frame in stack))
        self.assertEqual((trace["format"], trace["host"], trace["loss"]), ("perf", "a", []))

    def test_killed_agents_perf_trace_is_closed_with_a_gap(self):
        agent = self.agent("a")
        order = self.fleet("record", "--preset", "cpu")
        first = wait_for(lambda: [trace for trace in self.server.traces() if trace["events"]], "samples")[0]["id"]
        agent.kill()
        agent.start()
        wait_for(lambda: len(self.server.traces()) == 2, "the order to go on")
        self.fleet("stop", order["id"])
        self.ready_traces(order["traces"], 2)
        self.assertIn("agent down", [entry["cause"] for entry in self.server.trace(first)["loss"]])

    def test_disk_that_takes_no_more_is_a_full_spool(self):
        agent = self.agent("a", *MARKERS, "-b", "64")
        order = self.fleet("record", "-e", "ftrace:print")
        markers = Markers(agent.instance(order))
        usual = resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
        wait_for(lambda: markers.write(20, 200) or "takes no more" in agent.log.read_text(), "a write to fail")
        markers.write(3000, 200)
        resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, usual)
        self.fleet("stop", order["id"])
        (trace,) = self.ready_traces(order["traces"])
        self.assert_accounted_for(trace, markers)
        self.assertIn("spool overflow", [entry["cause"] for entry in trace["loss"]])

    def test_deleting_a_live_trace_fails_its_order_and_frees_the_spool(self):
        agent = self.agent("a", "-b", "64")
        instance = agent.instance(self.fleet("record", "-e", "sched"))
        self.server.call("DELETE", "/v1/traces/" + wait_for(self.server.traces, "the trace")[0]["id"])
        agent.said("failed: .*deleted")
        self.assertEqual((instance.exists(), list(agent.state.glob("spool/*"))), (False, []))

    def test_forgotten_agent_stops_tracing_and_exits(self):
        agent = self.agent("a", "-b", "64")
        instance = agent.instance(self.fleet("record", "--preset", "block"))
        self.assertIn("in use", self.server.client("agent", "--state", agent.state, status=1)[1])
        self.server.client("fleet", "forget", "a")
        self.assertEqual(agent.process.wait(30), 1)
        self.assertEqual((instance.exists(), (agent.state / "token").exists()), (False, False))

    def test_mistakes_are_named(self):
        mistakes = [
            ("line 1: alow", ["agent", "--config", self.save("a.conf", b"alow = sched")]),
            ("one system", ["agent", "--config", self.save("b.conf", b"deny = sched, irq")]),
            ("set twice", ["agent", "--config", self.save("c.conf", b"name = a\nname = b")]),
            ("takes a size", ["agent", "--state", self.server.scratch / "s", "--bandwidth", "fast"]),
            ("needs --spool", ["record", "-e", "irq", "--spool-size", "1G"]),
            ("must follow", ["fleet", "record", "-f", "x == 1"]),
            ('"keep"', ["fleet", "ls", "--keep", "1s"]),
            ("or --all", ["fleet", "stop"]),
        ]
        for words, arguments in mistakes:
            self.assertIn(words, self.server.client(*arguments, status=2)[1])


class Flight(AgentCase):
    def test_snapshot_saves_each_machines_window_as_one_pinned_incident(self):
        agents = [self.agent("roomy", *MARKERS, "-b", "1024"), self.agent("cramped", *MARKERS, "-b", "8")]
        order = self.fleet("record", "-e", "ftrace:print", "--keep", "1h")
        roomy, cramped = (Markers(agent.instance(order)) for agent in agents)
        roomy.write(2000)
        cramped.write(5000)
        self.assertEqual(self.server.traces(), [])
        incident = self.fleet("snapshot", "--reason", "test")
        traces = {trace["host"]: trace for trace in self.ready_traces(incident["traces"], 2)}
        self.assertTrue(all(trace["pinned"] for trace in traces.values()))
        self.assertEqual((self.numbers(traces["roomy"]), traces["roomy"]["loss"]), (list(range(2000)), []))
        self.assertEqual(self.numbers(traces["cramped"])[-1], 4999)
        self.assertEqual({gap["cause"] for gap in traces["cramped"]["loss"]}, {"ring overrun"})

        self.assertIn("cooldown", self.server.client("fleet", "snapshot", status=1)[1])
        roomy.write(1)
        (again,) = self.ready_traces(self.fleet("snapshot", "--force", "-s", "host=roomy")["traces"])
        self.assertEqual((self.numbers(again), again["loss"][0]["cause"]), ([2000], "earlier snapshot"))

    def test_window_leaves_out_what_is_older(self):
        agent = self.agent("a", *MARKERS, "-b", "64")
        markers = Markers(agent.instance(self.fleet("record", "-e", "ftrace:print", "--keep", "300ms")))
        for _ in range(60):
            markers.write(1)
            time.sleep(0.01)
        incident = self.server.call("POST", "/v1/fleet/snapshots", {})
        (trace,) = self.ready_traces(incident["traces"])
        start = (datetime.fromisoformat(incident["created"]).timestamp() - time.time() + time.monotonic() - 0.3) * 1e9
        slack, kept = trace["clock_error_ns"] + 5e6, {e["ts"] for e in self.server.events(trace["id"])}
        for before, after in markers.times:
            is_kept = any(before <= ts <= after for ts in kept)
            self.assertTrue(after > start - slack if is_kept else before < start + slack)
        self.assertLess(len(kept), 40)

    def test_trigger_on_one_machine_saves_the_group_once_and_works_without_the_server(self):
        stalling = self.agent("stalling", *MARKERS, "-b", "64")
        self.agent("other", *MARKERS, "-b", "64")
        program = self.save("stall", Path("/bin/true").read_bytes())
        program.chmod(0o700)
        trigger = ["--trigger", "sched_process_exec", "-f", f'filename == "{program}"']
        order = self.fleet("record", "-e", "ftrace:print", "--keep", "1h", *trigger)
        Markers(stalling.instance(order)).write(3)
        for _ in range(5):
            subprocess.run(program)
        traces = self.ready_traces(order["traces"], 2)
        (incident,) = [o for o in self.server.call("GET", "/v1/fleet/orders")["orders"] if o["kind"] == "snapshot"]
        self.assertEqual({trace["labels"]["incident"] for trace in traces}, {incident["id"]})
        self.assertRegex(incident["reason"], "sched_process_exec on (stalling|other)")
        self.assertEqual(sorted(self.numbers(trace) for trace in traces), [[], [0, 1, 2]])
        self.assertEqual(
            self.server.query(order["traces"], type="sched_process_exec", select=["count_distinct(host)"])["rows"],
            [[2]],
        )

        order = self.fleet("record", "-s", "host=stalling", "-e", "ftrace:print", "--keep", "1h", *trigger)
        Markers(stalling.instance(order)).write(2)
        self.server.kill()
        subprocess.run(program)
        stalling.said("of this machine alone")
        self.server.start()
        (alone,) = self.ready_traces(order["traces"])
        self.assertEqual((self.numbers(alone), alone["pinned"]), ([0, 1], True))

"""/v1/fleet, with agents that are only HTTP calls."""

import copy
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Case, wait_for
from sender import KALLSYMS, NOTES, TASK_CGROUPS, TASK_NAMES, Refused, Sender, start_live
from tracedat import Machine


def beat(agent, labels=None, **body):
    return agent.call("POST", "/v1/fleet/heartbeat", {"health": {"labels": labels or {}}, **body})


class Fleet(Case):
    def enrol(self, name, enroller=None):
        agent = copy.copy(self.server)
        agent.token = (enroller or self.server).call("POST", "/v1/fleet/agents", {"name": name})["token"]
        return agent

    def order(self, **terms):
        return self.server.call("POST", "/v1/fleet/orders", {"presets": ["sched"], **terms})

    def states(self, order):
        return {a["name"]: a["state"] for a in self.server.call("GET", f"/v1/fleet/orders/{order['id']}")["agents"]}

    def agents(self, **parameters):
        return self.server.call("GET", "/v1/fleet/agents", **parameters)["agents"]

    def test_agent_cannot_pose_as_another(self):
        enroller = self.server.with_token("enrol")
        unheard = self.enrol("a", enroller)
        a, b = self.enrol("a", enroller), self.enrol("b", enroller)  # the first answer was lost
        self.assert_refused(401, "", beat, unheard)
        beat(a)
        self.assert_refused(409, "enrolled as a already", self.enrol, "a", enroller)
        self.assert_refused(403, "for the host b", self.enrol, "c", b)
        self.assert_refused(403, "got when it enrolled", beat, self.server)
        self.assert_refused(403, "control", b.call, "POST", "/v1/fleet/orders", {"presets": ["sched"]})
        self.assert_refused(400, "an agent's name", self.enrol, "../x")
        theirs = start_live(a, Machine(), host="b")
        self.assertEqual(self.server.trace(theirs.id)["host"], "a")
        self.assertRaises(Refused, Sender, b, theirs.trace)
        order = self.order(select="host=a")
        beat(b, progress={order["id"]: {"state": "done"}})
        self.assertEqual(self.states(order), {"a": "waiting"})

    def test_projects_have_separate_fleets(self):
        other = self.server.with_token("admin", project="other")
        ours, theirs = self.enrol("a"), self.enrol("a", other)
        order = self.order()
        self.assertEqual((len(beat(ours)["orders"]), beat(theirs)["orders"]), (1, []))
        self.assert_refused(404, "no order", other.call, "DELETE", f"/v1/fleet/orders/{order['id']}")
        other.call("DELETE", "/v1/fleet/agents/a")
        self.assertEqual([agent["name"] for agent in self.agents()], ["a"])

    def test_heartbeat_is_held_until_there_is_an_order(self):
        agent = self.enrol("a")
        with ThreadPoolExecutor() as pool:
            held = pool.submit(beat, agent, {"service": "db"}, wait_ms=10000)
            wait_for(lambda: self.agents(select="service=db"), "the heartbeat")
            self.order(select="service=web")
            order = self.order(select="service=db")
            answer = held.result()
        self.assertEqual([each["id"] for each in answer["orders"]], [order["id"]])
        self.assertTrue(answer["received_ns"] < answer["sent_ns"] < min(answer["received_ns"] + 9e9, time.time_ns()))

    def test_orders_and_agents_survive_a_restart_and_silence_shows(self):
        agent, _ = self.enrol("a"), self.enrol("silent")
        standing, timed = self.order(), self.order(duration="1ms")
        beat(agent, {"service": "db"}, progress={standing["id"]: {"state": "refused", "error": "no"}})
        self.assertEqual([each["state"] for each in self.agents()], ["online", "offline"])
        self.server.restart()
        self.assertEqual([(each["state"], each["labels"]) for each in self.agents()][0], ("offline", {"service": "db"}))
        self.assertEqual(self.states(standing), {"a": "refused", "silent": "waiting"})
        self.assertEqual(self.states(timed), {"a": "missed", "silent": "missed"})
        beat(agent, progress={timed["id"]: {"state": "starting"}})
        self.assertEqual(self.states(timed), {"a": "starting", "silent": "missed"})
        self.server.call("DELETE", f"/v1/fleet/orders/{standing['id']}")
        self.server.kill()
        self.server.start()
        self.assertEqual(beat(agent)["orders"], [])

    def test_triggers_share_a_cooldown(self):
        a, b = self.enrol("a"), self.enrol("b")
        self.assert_refused(404, "flight recorder", self.server.call, "POST", "/v1/fleet/snapshots", {})
        plain, flight = self.order(keep="5s"), self.order(keep="5s", trigger="oom:mark_victim")
        self.assert_refused(404, "with a trigger", a.call, "POST", "/v1/fleet/triggers", {"order": plain["id"]})
        snapshot = a.call("POST", "/v1/fleet/triggers", {"order": flight["id"]})
        self.assertEqual(
            (snapshot["flights"], self.states(snapshot)), ([flight["id"]], {"a": "waiting", "b": "waiting"})
        )
        self.assert_refused(409, "cooldown", b.call, "POST", "/v1/fleet/triggers", {"order": flight["id"]})
        done = {snapshot["id"]: {"state": "done"}}
        self.assertEqual((len(beat(a, progress=done)["orders"]), len(beat(b)["orders"])), (2, 3))

    def test_bad_orders_are_refused(self):
        mistakes = [
            ('"command"', {"command": "sh"}),
            ("not an event", {"events": ["../../x"]}),
            ("not an event", {"presets": [], "perf": True, "events": ["x.o"]}),
            ("one line", {"events": [{"event": "sched", "filter": "a\nb"}]}),
            ("no preset", {"presets": ["fast"]}),
            ("an order each", {"presets": ["sched", "cpu"]}),
            ("say what to record", {"presets": []}),
            ("such as 30s", {"duration": 30}),
            ("give keep", {"trigger": "oom"}),
            ("other than order", {"labels": {"order": "x"}}),
            ("by host and labels", {"select": "last=1"}),
        ]
        for words, terms in mistakes:
            self.assert_refused(400, words, self.order, **terms)
        self.assert_refused(404, "no agent matches", self.order, select="a=b", duration="1s")

    def test_documented_presets_are_those_of_the_code(self):
        root = Path(__file__).resolve().parents[2]
        table = (root / "docs/fleet.md").read_text().split("| preset | events |")[1].split("\n\n")[0]
        code = (root / "proto/order.c").read_text().split("presets[] = {")[1].split("};")[0]
        self.assertEqual(re.findall("`(.+?)`", table), re.findall('"(.+?)"', code))


class SideStreams(Case):
    def test_notes_give_loss_once_and_the_clock(self):
        machine = Machine()
        sender = start_live(self.server, machine, wall_offset_ns=1)
        gap = b'{"loss": {"cause": "spool overflow", "stream": "cpu0", "from": 1, "to": 5, "count": 7}}\n'
        sender.append("notes", NOTES, b'{"counts_overruns": true}\n' + gap + gap[:9])
        sender.ring(0, machine.ring([(5, machine.sample(0))], lost=0))
        sender.watermark(10)
        self.assertEqual([entry["count"] for entry in self.server.page(sender.id)["loss"]], [7])
        sender.hang_up()
        self.server.restart()  # which indexes it
        wait_for(lambda: list(self.server.data.rglob("*.parquet")), "a table")
        sender = Sender(self.server, sender.trace)
        sender.append("notes", NOTES, gap[9:] + b'{"clock": {"wall_offset_ns": 1000000000, "error_ns": 3}}\n')
        sender.close()
        trace = self.server.trace(sender.id, wait=1)
        self.assertEqual(([entry["count"] for entry in trace["loss"]], trace["clock_error_ns"]), ([7, 7], 3))
        self.assertEqual(self.server.events(sender.id)[0]["time"], "1970-01-01T00:00:01.000000005Z")

    def test_note_that_makes_no_sense_fails_the_trace(self):
        sender = start_live(self.server, Machine())
        sender.append("notes", NOTES, b'{"loss": {"cause": "gremlins"}}\n')
        sender.close()
        wait_for(lambda: "no known cause" in self.server.trace(sender.id).get("error", ""), "the trace to fail")

    def test_cgroups_name_containers_until_a_task_is_forgotten(self):
        long_id, short_id = "0123456789abcdef" * 4, "0123456789ab"
        cases = [
            (f"/system.slice/docker-{long_id}.scope", short_id),
            (f"/docker/{long_id}/inner", short_id),
            (f"/kubepods.slice/kubepods-pod1_2.slice/cri-containerd-{long_id}.scope", short_id),
            (f"/machine.slice/libpod-conmon-{long_id}.scope", None),
            ("/lxc.payload.web/init.scope", "web"),
            ("/user.slice/a b", None),
            (None, None),
        ]
        machine = Machine()
        sender = start_live(self.server, machine)
        lines = "".join(f"{10 * n} 9 {path}\n" if path else f"{10 * n} 9\n" for n, (path, _) in enumerate(cases))
        sender.append("cgroups", TASK_CGROUPS, lines.encode())
        sender.append("tasks", TASK_NAMES, b"0 9 nine\n60 9\n")
        sender.ring(0, machine.ring((10 * n, machine.sample(n, tid=9)) for n in range(len(cases))))
        sender.close()
        tasks = [event["task"] for event in self.server.events(sender.id)]
        self.assertEqual([(task.get("cgroup"), task.get("container")) for task in tasks], cases)
        self.assertEqual([task.get("comm") for task in tasks], ["nine"] * 6 + [None])
        self.assertIn(b"9 nine\n", self.server.export(sender.id))

    def test_kallsyms_may_come_apart_from_the_header(self):
        machine = Machine()
        machine.define("test", "call", 101, [("void * site", 8, 8, 0)], '"%ps", REC->site')
        sender = start_live(self.server, machine)
        sender.append("kallsyms", KALLSYMS, b"0000000000001000 T begin\n")
        sender.ring(0, machine.ring([(1, machine.payload(101, machine.pack("Q", 0x1004)))]))
        sender.close()
        again = self.server.upload(self.server.export(sender.id))["id"]
        for trace in sender.id, again:
            self.assertEqual(self.server.events(trace)[0]["symbolic"], {"site": "begin"})

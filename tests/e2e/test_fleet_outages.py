"""Agents in network namespaces, through cut links and killed processes.

ROUNDS=50 adds that many random mishaps, and SEED repeats a run's choices."""

import ctypes
import os
import random
import subprocess
import threading

from agents import MARKERS, AgentCase, Markers
from harness import Server, wait_for

CLONE_NEWNET, PORT, SPOOL_BYTES = 0x40000000, 7443, 2 << 20
libc = ctypes.CDLL(None)


def own_namespace():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def ip(words, wrapper=()):
    subprocess.run([*wrapper, "ip", *words.split()], check=True)


class Outages(AgentCase):
    def setUp(self):
        """The test and its server move to a namespace too, so the machine's own network sees nothing."""
        super().setUp()
        home = own_namespace()
        self.addCleanup(os.close, home)
        if libc.unshare(CLONE_NEWNET):
            self.skipTest("network namespaces are not allowed here")
        self.addCleanup(libc.setns, home, CLONE_NEWNET)
        ip("link set lo up")
        self.server, self.links = Server("--listen", f"0.0.0.0:{PORT}"), 0
        self.addCleanup(self.server.close)

    def host(self, name):
        """An agent at the far end of a link that has its name."""
        here, self.links = own_namespace(), self.links + 1
        self.assertEqual(libc.unshare(CLONE_NEWNET), 0)
        there = own_namespace()
        self.assertEqual(libc.setns(here, CLONE_NEWNET), 0)
        os.close(here)
        self.addCleanup(os.close, there)
        path, net = f"/proc/{os.getpid()}/fd/{there}", f"10.0.{self.links}"
        inside = ("nsenter", f"--net={path}")
        ip(f"link add {name} up type veth peer name eth0 netns {path}")
        ip(f"address add {net}.1/24 dev {name}")
        ip(f"address add {net}.2/24 dev eth0", inside)
        ip("link set eth0 up", inside)
        options = (*MARKERS, "-b", "256", "--spool-size", f"{SPOOL_BYTES >> 20}M")
        return self.agent(name, *options, url=f"https://{net}.1:{PORT}", wrapper=inside)

    def catch_up(self, agent):
        """A last marker shows that all before it has been dealt with."""
        agent.markers.write(1)
        query = {"where": f'buf ~ "{len(agent.markers.times) - 1} *"'}
        wait_for(lambda: self.server.query(f"host={agent.name}", **query)["rows"] == [[1]], agent.name, seconds=90)

    def overflow_behind_a_cut_link(self, agent):
        ip(f"link set {agent.name} down")
        wait_for(lambda: agent.markers.write(500, 200) or agent.spooled_bytes() >= SPOOL_BYTES, "the spool to fill")
        agent.markers.write(5000, 200)
        self.assertLess(agent.spooled_bytes(), SPOOL_BYTES + (1 << 20))
        ip(f"link set {agent.name} up")

    def kill_in_mid_stream(self, agent):
        writer = threading.Thread(target=agent.markers.write, args=(20000, 4))
        target = len(agent.markers.times) + self.random.randrange(2000, 15000)
        writer.start()
        wait_for(lambda: len(agent.markers.times) > target, "markers")
        agent.kill()
        writer.join()
        agent.markers.write(5000, 200)
        agent.start()
        agent.instance(self.order)

    def kill_both_ends(self, agent):
        self.server.kill()
        spooled = agent.spooled_bytes()
        agent.markers.write(1000, 20)
        wait_for(lambda: agent.spooled_bytes() > min(spooled + 20000, SPOOL_BYTES - 1), "markers to be spooled")
        agent.kill()
        agent.start()
        agent.instance(self.order)
        self.server.start()

    def test_events_produced_are_events_stored_and_loss_reported(self):
        seed = int(os.environ.get("SEED", random.getrandbits(32)))
        self.random = random.Random(seed)
        cut, killed, spared, lost = agents = [self.host(name) for name in ("cut", "killed", "spared", "lost")]
        self.order = self.fleet("record", "-e", "ftrace:print")
        for agent in agents:
            agent.markers = Markers(agent.instance(self.order))
            self.catch_up(agent)
        lost.kill()
        lost.markers.write(100)
        mishaps = [self.overflow_behind_a_cut_link, self.kill_in_mid_stream, self.kill_both_ends]
        for mishap, agent in zip(mishaps, agents):
            mishap(agent)
        for _ in range(int(os.environ.get("ROUNDS", 0))):
            self.random.choice(mishaps)(self.random.choice([cut, killed]))
        for agent in cut, killed, spared:
            self.catch_up(agent)
        self.fleet("stop", self.order["id"], "--no-wait")

        causes = {}
        for agent in cut, killed, spared:
            (trace,) = self.ready_traces(f"host={agent.name}")
            with self.subTest(agent=agent.name, seed=seed):
                self.assert_accounted_for(trace, agent.markers)
            causes[agent] = {entry["cause"] for entry in trace["loss"]}
        self.assertIn("spool overflow", causes[cut])
        self.assertIn("agent down", causes[killed])
        self.assertEqual(causes[spared], set())

        answer = self.server.query("host=lost")  # it never returns, and no answer hides that
        self.assertEqual(
            (answer["rows"], answer["loss"][0]["cause"], answer["loss"][0]["to"]), ([[1]], "agent down", None)
        )
        self.assertEqual(lost.health()["state"], "offline")

"""The commands behind a load balancer, whose connections break and whose servers come and go."""

import json
import os
import re
import signal
import subprocess
import time
import unittest

from agents import INSTANCES, MARKERS, AgentCase, Markers
from balancer import NO_BACKEND, Balancer, Mishap, refusal
from harness import MIXED, Case, fixture, wait_for
from relay import ReplayCase
from sender import Sender, start_live
from tracedat import Machine, numbers


def sender_mishaps():
    """One for each stage of a connection. The server's first frames are OPENED and its ACK."""
    refused = [NO_BACKEND, refusal(500, "io"), Mishap(frames=0), Mishap(frames=0, error="unavailable")]
    return [*refused, Mishap(up=30), Mishap(frames=2, error="no_space")]


class BalancedCase(Case):
    def setUp(self):
        super().setUp()
        self.balancer = Balancer(self.server)
        self.addCleanup(self.balancer.close)
        self.balanced = self.balancer.view

    def tearDown(self):
        self.assertTrue(self.balancer.is_spent(), (self.balancer.for_senders, self.balancer.for_requests))


class Uploads(BalancedCase):
    def test_upload_rides_out_a_mishap_at_every_stage(self):
        content = MIXED.read_bytes() + os.urandom(5 << 20)
        self.balancer.drops = 1
        self.balancer.for_senders = [Mishap(frames=3), *sender_mishaps(), Mishap(up=3 << 20)]
        self.balancer.for_requests = [NO_BACKEND, refusal(500, "io"), Mishap(down=0), Mishap(down=400)]
        out, errors = self.balanced.client("upload", "--json", self.save("large.dat", content))
        self.assertEqual([trace["id"] for trace in self.server.traces()], [json.loads(out)["id"]])
        self.assertTrue(self.server.export(json.loads(out)["id"]) == content)
        self.assertIn("the server is back", errors)

    def test_command_is_patient_from_its_first_connection(self):
        self.balancer.for_senders = [NO_BACKEND] * 7  # these take longer than it gives an address that is dead
        self.assertIn("16791 events", self.balanced.client("upload", MIXED)[0])

    @unittest.skipUnless(os.environ.get("TRACEWELL_THOROUGH"), "it takes a minute: set TRACEWELL_THOROUGH=1")
    def test_connection_that_falls_silent_is_given_up(self):
        self.balancer.for_senders = [Mishap(frames=2, hangs=True)]
        self.assertIn("16791 events", self.balanced.client("upload", MIXED)[0])

    def test_single_break_is_no_news(self):
        self.balancer.for_senders = [Mishap(frames=0)]
        self.assertEqual(self.balanced.client("upload", MIXED)[1], "")
        self.assertEqual(len(self.server.traces()), 1)

    def test_final_error_is_not_tried_again(self):
        for mishap in refusal(403, "forbidden"), Mishap(frames=0, error="forbidden"):
            self.balancer.for_senders = [mishap]
            self.assertIn("not now", self.balanced.client("upload", MIXED, status=1)[1])


class Questions(BalancedCase):
    def test_question_is_asked_again_and_printed_once(self):
        self.server.upload(MIXED.read_bytes())
        questions = ["ls"], ["query", "-g", "type"], ["sql", "last=1", "SELECT count(*) FROM sched_switch"]
        for question in *questions, ["report", "summary", "last=1"]:
            self.balancer.for_requests = [NO_BACKEND, Mishap(down=40), Mishap(down=250)]
            self.assertEqual(self.balanced.client(*question)[0], self.server.client(*question)[0])

    def test_export_starts_over_for_a_file_and_fails_for_a_pipe(self):
        self.server.upload(MIXED.read_bytes())
        target = self.server.scratch / "copy.dat"
        self.balancer.for_requests = [Mishap(down=100000)]
        self.balanced.client("export", "last=1", "-o", target)
        self.assertTrue(target.read_bytes() == MIXED.read_bytes())
        self.balancer.for_requests = [NO_BACKEND, Mishap(down=100000)]
        self.assertIn("cut short", self.balanced.client("export", "last=1", "-f", "text", status=3)[1])

    def test_deletion_whose_answer_is_lost_succeeds(self):
        trace = self.server.upload(MIXED.read_bytes())
        self.balancer.for_requests = [Mishap(lost=b"HTTP/1.1 204")]
        self.assertEqual(self.balanced.client("rm", trace["id"])[0], f"deleted {trace['id']}\n")

    def test_token_whose_answer_is_lost_is_not_made_twice(self):
        self.balancer.drops, self.balancer.for_requests = 1, [Mishap(down=1)]
        self.balanced.client("token", "create", "once", "--scope", "read", status=3)
        self.assertEqual([token["name"] for token in self.server.call("GET", "/v1/tokens")["tokens"]].count("once"), 1)


class Following(BalancedCase):
    def follow(self, sender, *options):
        follower = self.balanced.start_client("events", sender.id, "--follow", *options)
        self.addCleanup(follower.kill)
        return follower

    def test_each_event_comes_once_however_the_stream_is_cut(self):
        machine = Machine()
        sender = start_live(self.server, machine)
        for cpu in 0, 1:  # a dozen events share each instant
            sender.ring(cpu, machine.ring((10 + n // 6, machine.sample(2 * n + cpu)) for n in range(300)))
        sender.close()
        for options in [], ["--json"], ["--json", "--int64", "string", "--limit", "333", "--from", "12"]:
            self.balancer.for_requests = [Mishap(down=size) for size in (0, 4001, 700, 5003, 3500, 9000)]
            found = self.balanced.client("events", sender.id, "--follow", *options)[0]
            self.assertEqual(found, self.server.client("events", sender.id, *options)[0])
            self.assertTrue(self.balancer.is_spent())

    def test_stack_that_is_cut_in_two_is_printed_once(self):
        trace = self.server.upload(fixture("ppc32-stack-v6.dat.zst"))
        command = "events", trace["id"], "-t", "kernel_stack", "-n", "40"
        self.balancer.for_requests = [Mishap(down=size) for size in (600, 1500, 2500)]
        self.assertEqual(self.balanced.client(*command, "--follow")[0], self.server.client(*command)[0])

    def test_now_stays_when_the_command_began(self):
        machine = Machine()
        sender = start_live(self.server, machine, wall_offset_ns=0)
        sender.ring(0, machine.ring([(time.time_ns() - 10**10, machine.sample(1))]))
        sender.watermark(time.time_ns())
        self.balancer.for_requests = [NO_BACKEND] * 5
        follower = self.follow(sender, "--json", "--from", "now")
        wait_for(lambda: len(self.balancer.for_requests) < 2, "the fourth try")
        sender.ring(0, machine.ring([(time.time_ns(), machine.sample(2))]))
        sender.close()
        self.assertEqual(numbers(map(json.loads, follower.communicate(timeout=60)[0].splitlines())), [2])

    def test_follower_goes_on_after_a_restart_and_ends_if_the_trace_is_deleted(self):
        machine = Machine()
        sender = start_live(self.server, machine)
        sender.ring(0, machine.numbered([1, 2, 3]))
        sender.watermark(25)
        follower = self.follow(sender, "--json")
        self.assertEqual(numbers(json.loads(follower.stdout.readline()) for _ in range(2)), [1, 2])
        self.server.kill()
        self.server.start()
        Sender(self.server, sender.trace).watermark(100)
        while "ts" not in (line := json.loads(follower.stdout.readline())):
            pass
        self.assertEqual(numbers([line]), [3])
        self.server.call("DELETE", f"/v1/traces/{sender.id}")
        self.assertEqual(follower.wait(30), 1)


class Relaying(ReplayCase, BalancedCase):
    def test_relay_rides_out_a_mishap_at_every_stage(self):
        self.stop_relay()
        self.balancer.for_senders = sender_mishaps()
        self.start_relay("--url", self.balanced.url)
        cpus = self.start()
        self.send_rings(cpus)
        trace = self.finish(cpus)
        self.assertEqual(trace["loss"], [])
        self.assert_same_as_listens(trace)


class Recording(AgentCase, BalancedCase):
    def write_through_mishaps(self, markers):
        markers.write(100)
        self.balancer.for_senders = sender_mishaps()
        self.balancer.cut_all()
        wait_for(lambda: markers.write(10) or self.balancer.is_spent(), "the mishaps")

    def test_record_rides_out_a_mishap_at_every_stage(self):
        self.balancer.for_senders = [NO_BACKEND, Mishap(frames=0)]
        recorder = self.balanced.start_client("record", "--json", "-e", "ftrace:print")
        self.addCleanup(recorder.wait)
        self.addCleanup(recorder.terminate)
        instance = wait_for(lambda: re.search(r"in instance ([\w-]+)", recorder.stderr.readline()), "the start")[1]
        markers = Markers(INSTANCES / instance)
        self.write_through_mishaps(markers)
        recorder.send_signal(signal.SIGINT)
        trace = json.loads(recorder.communicate(timeout=60)[0])
        self.assertEqual((self.numbers(trace), trace["loss"]), (list(range(len(markers.times))), []))

    def test_perf_recording_waits_to_send_its_symbols(self):
        if subprocess.run("perf record -N -e cpu-clock -o - true".split(), capture_output=True).returncode:
            self.skipTest("perf cannot record here")
        self.balancer.for_senders = [Mishap(), *[refusal(507, "no_space")] * 7]
        out = self.balanced.client("record", "--json", "--perf", "-N", "-e", "cpu-clock", "true")[0]
        self.assertEqual(json.loads(out)["state"], "ready")

    def test_agent_enrols_and_records_through_mishaps(self):
        self.balancer.for_requests = [refusal(500, "io"), Mishap(down=1)]
        agent = self.agent("a", *MARKERS, "-b", "256", url=self.balanced.url)
        order = self.fleet("record", "-e", "ftrace:print")
        markers = Markers(agent.instance(order))
        self.balancer.for_requests = [NO_BACKEND, Mishap(down=100)]
        self.write_through_mishaps(markers)
        self.fleet("stop", order["id"])
        (trace,) = self.ready_traces(order["traces"])
        self.assertEqual((self.numbers(trace), trace["loss"]), (list(range(len(markers.times))), []))

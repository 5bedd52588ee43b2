"""What only a cluster does: losing a server, a store or a database, and what servers learn from each other."""

import contextlib
import copy
import http.client
import itertools
import json
import os
import signal
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from clusters import ClusterCase, Member, Services
from harness import MIXED, ApiError, Server, wait_for
from sender import Refused, Sender, start_live
from test_fleet_api import beat
from tracedat import Machine, numbers

MACHINE, PAGE = Machine(), 4096
CUT_OFF = OSError, Refused, struct.error, AssertionError, http.client.HTTPException
AGENTS = int(os.environ.get("AGENTS", 24))

setUpModule = Services.start


def capture_of(*values):
    return MACHINE.file(MACHINE.numbered(values))


def send(sender, values):
    """One event a page. Returns once they are acknowledged."""
    for number in values:
        sender.ring(0, MACHINE.numbered([number]))
    sender.watermark(10 * number + 1)


class Agent(threading.Thread):
    """Streams numbered events through the balancer, and after a break sends again all that was not acknowledged."""

    def __init__(self, server):
        super().__init__(daemon=True)
        first = start_live(server, MACHINE)
        first.sync()
        first.hang_up()
        self.server, self.trace, self.id = server, first.trace, first.id
        self.acknowledged, self.forgotten, self.is_stopping = 0, [], False

    def stream(self):
        sender = Sender(self.server, self.trace)
        with contextlib.closing(sender.input), sender.socket:
            if sender.sizes.get("cpu0", 0) < self.acknowledged * PAGE:
                self.forgotten.append(self.acknowledged)
            sender.sizes["cpu0"] = self.acknowledged * PAGE
            while not self.is_stopping:
                send(sender, range(self.acknowledged + 1, self.acknowledged + 5))
                self.acknowledged += 4
                time.sleep(0.1)

    def run(self):
        while not self.is_stopping:
            with contextlib.suppress(*CUT_OFF):
                self.stream()
            time.sleep(0.1)


class Failures(ClusterCase):
    def on_catalog(self, event, action):
        """Has the database do something, the first time that an event occurs."""
        self.postgres.sql(self.cluster.catalog, f"""
            CREATE SEQUENCE times;
            CREATE FUNCTION act() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                IF nextval('times') = 1 THEN {action}; END IF; RETURN NULL; END $$;
            CREATE TRIGGER once {event} EXECUTE FUNCTION act()""")

    def wait_for_progress(self, agents):
        marks = [agent.acknowledged for agent in agents]
        wait_for(lambda: all(a.acknowledged >= mark + 12 for a, mark in zip(agents, marks)), "every agent", 120)

    def assert_no_progress(self, agents):
        """What was in flight may still be acknowledged."""
        time.sleep(2)
        marks = [agent.acknowledged for agent in agents]
        time.sleep(2)
        self.assertEqual([agent.acknowledged for agent in agents], marks)

    def keep_uploading(self, server, uploads, done):
        for number in itertools.takewhile(lambda _: not done.wait(0.3), itertools.count(1)):
            with contextlib.suppress(ApiError, *CUT_OFF):
                uploads[number] = server.call("POST", "/v1/traces", capture_of(number))["id"]

    def test_every_acknowledged_event_is_there_once_after_losing_a_server_the_store_and_the_database(self):
        lost, *survivors = [self.cluster.add() for _ in range(3)]
        anywhere, uploads, done = self.cluster.balanced(survivors[0]), {}, threading.Event()
        agents = [Agent(anywhere) for _ in range(AGENTS)]
        threads = [*agents, threading.Thread(target=self.keep_uploading, args=(anywhere, uploads, done), daemon=True)]
        for thread in threads:
            thread.start()
        self.wait_for_progress(agents)
        self.assertGreater(lost.metrics()["tracewell_sender_connections"], 0)
        lost.wipe()
        self.wait_for_progress(agents)
        for service in self.s3, self.postgres:
            for interrupt, restore in (service.kill, service.start), (service.pause, service.resume):
                interrupt()
                try:
                    self.assert_no_progress(agents)
                finally:
                    restore()
                self.wait_for_progress(agents)
        done.set()
        for agent in agents:
            agent.is_stopping = True
        for thread in threads:
            thread.join()

        sizes = {}
        for agent in agents:
            sender = Sender(anywhere, agent.trace)
            sender.close()
            sizes[agent.id] = sender.sizes["cpu0"] // PAGE
            self.assertEqual(agent.forgotten, [])
            self.assertGreaterEqual(sizes[agent.id], agent.acknowledged)
        expected = {trace: range(1, size + 1) for trace, size in sizes.items()}
        expected |= {trace: [number] for number, trace in uploads.items()}
        for is_indexed_afresh in False, True:
            if is_indexed_afresh:
                self.assertIn("The cluster will index", survivors[0].maintain("reindex"))
            for server, (trace, values) in itertools.product(survivors, expected.items()):
                self.assertEqual(server.trace(trace, wait=1)["loss"], [])
                self.assert_same_list(numbers(server.events(trace)), values)
        self.assertIn(": 0 damaged", survivors[1].maintain("verify"))
        print(f"[{sum(sizes.values())} events of {AGENTS} agents, {len(uploads)} uploads] ", end="", flush=True)

    def test_the_real_client_finishes_an_upload_on_another_server(self):
        first, self.server = self.cluster.add("--rate", "200K"), self.cluster.add()
        self.cluster.balancer.ports[:] = [first.port]
        capture = MACHINE.file(MACHINE.ring((n, MACHINE.sample(n, word=os.urandom(8))) for n in range(300000)))
        with self.cluster.balanced(self.server).start_client("upload", "--json", self.save("a.dat", capture)) as client:
            wait_for(lambda: self.cluster.count("extents WHERE bytes > 10000"), "the first frames")
            self.cluster.balancer.ports[:] = [self.server.port]
            self.assertEqual([trace["state"] for trace in self.server.traces()], ["live"])
            first.wipe()
            trace = json.loads(client.communicate(timeout=120)[0])
        self.assertEqual((trace["events"], len(self.server.traces())), (300000, 1))
        self.assertTrue(self.server.export(trace["id"]) == capture)

    def test_a_server_that_a_trace_has_left_cannot_add_to_it(self):
        old, new = self.cluster.add(), self.cluster.add()
        stale = start_live(old, MACHINE)
        send(stale, [1])
        fresh = Sender(new, stale.trace)
        send(fresh, [2, 3])
        with self.assertRaisesRegex(Refused, "another server"):
            send(stale, [20])
        fresh.close()
        self.assertEqual(numbers(old.events(fresh.id)), [1, 2, 3])

    def test_a_takeover_waits_for_the_commit_that_is_in_progress(self):
        old, new = self.cluster.add(), self.cluster.add()
        sender = start_live(old, MACHINE)
        send(sender, [1])
        self.on_catalog("BEFORE UPDATE OF journal_bytes ON traces", "PERFORM pg_sleep(2)")
        sender.ring(0, MACHINE.numbered([2]))
        wait_for(lambda: self.cluster.count("pg_stat_activity WHERE wait_event = 'PgSleep'"), "the commit")
        self.assertEqual(Sender(new, sender.trace).sizes["cpu0"], 2 * PAGE)

    def test_the_object_of_a_commit_that_failed_is_removed(self):
        sender = start_live(self.cluster.add(), MACHINE)
        sender.sync()
        before = self.cluster.objects()
        self.on_catalog("BEFORE INSERT ON segments", "RAISE 'no room'")
        self.assertRaisesRegex(Refused, "no room", send, sender, [1])
        wait_for(lambda: self.cluster.objects() == before, "the orphan to go", 90)

    def test_a_sender_that_comes_back_to_its_first_server_learns_what_the_second_stored(self):
        first, second = self.cluster.add(), self.cluster.add()
        half_open = start_live(first, MACHINE)
        send(half_open, [1])
        send(Sender(second, half_open.trace), [2, 3])

        def reopen():
            with contextlib.suppress(Refused):
                return Sender(first, half_open.trace)

        self.assertEqual(wait_for(reopen, "the trace to come back").sizes["cpu0"], 3 * PAGE)

    def test_a_frozen_server_is_struck_off_and_joins_anew(self):
        frozen, other = self.cluster.add(), self.cluster.add()
        sender = start_live(frozen, MACHINE)
        send(sender, [1])
        frozen.process.send_signal(signal.SIGSTOP)
        try:
            wait_for(lambda: other.trace(sender.id)["state"] == "interrupted", "the others to notice", 60)
            wait_for(lambda: other.call("GET", "/v1/tables")["files"], "another server to index the trace")
            sender.ring(0, MACHINE.numbered([2]))
        finally:
            frozen.process.send_signal(signal.SIGCONT)
        self.assertRaises(Refused, sender.sync)
        wait_for(lambda: frozen.log.read_text().count("joined the cluster") == 2, "it to join again")
        self.assertEqual(frozen.upload(capture_of(5))["events"], 1)
        self.assertEqual(numbers(frozen.events(sender.id)), [1])

    def test_a_job_whose_claim_is_lost_publishes_nothing(self):
        server = self.cluster.add()
        sender = start_live(server, MACHINE)
        send(sender, [1, 2])
        self.on_catalog("AFTER INSERT ON claims FOR EACH ROW WHEN (NEW.kind = 'trace')",
                        "DELETE FROM claims WHERE tag = NEW.tag")
        sender.close()
        self.assertEqual(server.trace(sender.id, wait=1)["events"], 2)
        self.assertIn("lost touch with the catalog during the job", server.log.read_text())
        wait_for(lambda: len(self.cluster.objects("tables/")) == 1, "the first job's file to be removed", 90)
        self.assertEqual(numbers(server.events(sender.id)), [1, 2])

    def test_an_outage_is_never_taken_for_damage_or_a_bad_token(self):
        writer, reader = self.cluster.add(), self.cluster.add()
        trace, guest = writer.upload(capture_of(1, 2))["id"], reader.with_token("read")
        for service in self.s3, self.postgres:
            service.stop()
            try:
                with self.assertRaises(ApiError) as caught:
                    guest.events(trace)
            finally:
                service.start()
            self.assertIn(caught.exception.code, ("io", "unavailable"))
        wait_for(lambda: self.cluster.count("servers WHERE id > 2") == 2, "both to join again")
        self.assertEqual((numbers(guest.events(trace)), self.cluster.count("traces WHERE generation > 0")), ([1, 2], 0))


class AcrossServers(ClusterCase):
    def setUp(self):
        super().setUp()
        self.one, self.other = self.cluster.add(), self.cluster.add()

    def enrol(self, name, server):
        agent = copy.copy(server)
        agent.token = self.one.call("POST", "/v1/fleet/agents", {"name": name})["token"]
        return agent

    def test_servers_that_start_together_have_one_ca_and_one_admin_token(self):
        with Services.new_cluster() as cluster, ThreadPoolExecutor() as pool:
            servers = list(pool.map(lambda _: cluster.add(), range(3)))
            self.assertEqual(len({(each.token, (each.data / "tls/ca.pem").read_text()) for each in servers}), 1)
            self.assertNotEqual(servers[0].token, self.one.token)

    def test_follow_sees_what_another_server_receives(self):
        sender = start_live(self.one, MACHINE)
        send(sender, [1])
        stream = self.other.stream(sender.id, follow=1)
        for number in 1, 2, 3:
            self.assertEqual(numbers([json.loads(stream.readline())]), [number])
            send(sender, [number + 1])
        sender.close()
        self.assertEqual(len(stream.read().splitlines()), 1)

    def test_revoking_a_token_cuts_its_connections_on_every_server(self):
        agent = self.one.with_token("ingest")
        sender = start_live(agent, MACHINE)
        sender.sync()
        self.other.call("DELETE", f"/v1/tokens/{agent.grant['id']}")
        self.assertRaisesRegex(Refused, "revoked", sender.receive)

    def test_a_live_trace_that_is_deleted_elsewhere_stays_deleted(self):
        sender = start_live(self.one, MACHINE)
        send(sender, [1])
        self.other.call("DELETE", f"/v1/traces/{sender.id}")
        self.assertRaises(Refused, send, sender, [2])
        self.assertRaisesRegex(Refused, "no trace", Sender, self.other, sender.trace)
        wait_for(lambda: not self.cluster.objects("journal/"), "its frames to leave the bucket", 90)

    def test_an_order_reaches_agents_on_every_server_and_their_progress_comes_together(self):
        agents = [self.enrol("a", self.one), self.enrol("b", self.other)]
        with ThreadPoolExecutor() as pool:
            held = [pool.submit(beat, agent, wait_ms=10000) for agent in agents]
            wait_for(lambda: [a["state"] for a in self.one.call("GET", "/v1/fleet/agents")["agents"]] == ["online"] * 2,
                     "both heartbeats")
            order = self.one.call("POST", "/v1/fleet/orders", {"presets": ["sched"]})
            self.assertEqual([[each["id"] for each in one.result()["orders"]] for one in held], [[order["id"]]] * 2)
        for agent, state in zip(agents, ("done", "failed")):
            beat(agent, progress={order["id"]: {"state": state}})
        for server in self.one, self.other:
            wait_for(lambda: [a["state"] for a in server.call("GET", f"/v1/fleet/orders/{order['id']}")["agents"]]
                     == ["done", "failed"], "the progress of both")

    def test_triggers_on_two_servers_at_once_make_one_incident(self):
        agents = [self.enrol(f"a{i}", (self.one, self.other)[i % 2]) for i in range(8)]
        terms = {"presets": ["sched"], "keep": "10s", "trigger": "oom:mark_victim"}
        order = self.one.call("POST", "/v1/fleet/orders", terms)

        def trigger(agent):
            try:
                return agent.request("POST", "/v1/fleet/triggers", {"order": order["id"]}).status
            except ApiError as error:
                return error.status

        with ThreadPoolExecutor(8) as pool:
            self.assertEqual(sorted(pool.map(trigger, agents)), [201] + [409] * 7)

    def test_small_objects_and_tables_are_merged_and_nothing_is_doubled(self):
        sender = start_live(self.one, MACHINE)
        for number in range(1, 41):
            send(sender, [number])
            (self.one, self.other)[number % 2].upload(capture_of(number), name="small")
        wait_for(lambda: len(self.cluster.objects("journal/")) < 32 and len(self.cluster.objects("tables/")) < 16,
                 "merges", 120)
        self.assertLess(self.cluster.count(f"extents WHERE trace = {sender.trace - (sender.trace >> 63 << 64)}"), 20)
        self.assertEqual(numbers(self.other.events(sender.id)), list(range(1, 41)))
        self.assertEqual(self.other.query("name=small", select=["count()", "sum(number)"])["rows"], [[40, 820]])


class Space(ClusterCase):
    def stored_bytes(self):
        content = b""
        for name in self.cluster.objects():
            with contextlib.suppress(Exception):  # it has just been removed
                content += self.s3.read(self.cluster.store, name)
        return content

    def test_deleted_frames_leave_an_object_that_they_shared(self):
        server, secret = self.cluster.add(), os.urandom(PAGE - 100)
        doomed, kept = start_live(server, MACHINE), start_live(server, MACHINE)
        for number in range(1, 11):
            doomed.append("names", 4, secret)
            send(kept, [number])
            doomed.sync()
        wait_for(lambda: self.cluster.count("segments") < 8, "a segment with frames of both")
        self.assertIn(secret, self.stored_bytes())
        server.call("DELETE", f"/v1/traces/{doomed.id}")
        wait_for(lambda: secret not in self.stored_bytes(), "the frames to leave the bucket", 90)
        kept.close()
        self.assertEqual(numbers(self.cluster.add().events(kept.id)), list(range(1, 11)))

    def test_replaced_objects_stay_for_the_grace_period(self):
        server = self.cluster.add("--grace", "1h")
        server.call("DELETE", f"/v1/traces/{server.upload(capture_of(1))['id']}")
        wait_for(lambda: self.cluster.count("garbage WHERE horizon < (SELECT min(horizon) FROM servers)") >= 2,
                 "garbage that no job can be reading")
        time.sleep(3)
        self.assertEqual(len(self.cluster.objects("tables/")), 1)
        server.restart("--grace", "1s")
        wait_for(lambda: list(self.cluster.objects()) == ["catalog-id"], "the garbage to go", 90)

    def test_retention_passes_to_another_server(self):
        first = self.cluster.add("--max-age", "2s")
        wait_for(lambda: self.cluster.count("claims WHERE kind = 'duty'"), "a server to go on duty")
        second = self.cluster.add("--max-age", "2s")
        second.call("POST", "/v1/traces", capture_of(1))
        wait_for(lambda: not second.traces(), "the trace to expire")
        self.assertEqual(second.metrics()["tracewell_expired_traces_total"], 0)
        first.wipe()
        second.call("POST", "/v1/traces", capture_of(2))
        wait_for(lambda: second.metrics()["tracewell_expired_traces_total"] == 1, "the second server to take over")

    def test_a_lost_object_shows_as_loss(self):
        server = self.cluster.add()
        sender = start_live(server, MACHINE)
        send(sender, [1])
        before = self.cluster.objects("journal/")
        send(sender, [2])
        (lost,) = self.cluster.objects("journal/").keys() - before
        send(sender, [3])
        self.s3.remove(self.cluster.store, lost)
        other = self.cluster.add()
        server.wipe()
        self.assertEqual(numbers(other.events(sender.id)), [1, 3])
        self.assertIn("damaged storage", [entry["cause"] for entry in other.trace(sender.id)["loss"]])


class Setting(ClusterCase):
    def refusal(self, *options):
        with self.assertRaises(AssertionError) as caught:
            Member(self.cluster, *options)
        return str(caught.exception)

    def test_a_store_and_a_catalog_that_do_not_belong_together_are_refused(self):
        self.cluster.add().upload(capture_of(1))
        self.assertIn("belongs to another catalog", self.refusal("--catalog", self.postgres.new_database()))
        self.assertIn("belongs to another store", self.refusal("--store", self.s3.new_prefix()))

    def test_a_password_stays_out_of_the_log_and_of_the_workers_arguments(self):
        server = self.cluster.add()
        server.upload(capture_of(1))
        said = [self.refusal("--catalog", self.cluster.catalog + tail) for tail in ("x", "?no=thing", "%zz")]
        said += [open(f"/proc/{worker}/cmdline").read() for worker in server.workers()]
        self.assertGreater(len(said), 3)
        self.assertNotIn(self.postgres.password, "".join(said))

    def test_a_single_server_moves_into_a_cluster(self):
        single = Server()
        self.addCleanup(single.close)
        flags = "--store", self.cluster.store, "--catalog", self.cluster.catalog
        agent, upload = single.with_token("ingest", name="agent"), single.upload(MIXED.read_bytes(), label="a=b")
        single.call("DELETE", f"/v1/traces/{single.upload(capture_of(9))['id']}")
        single.call("POST", "/v1/fleet/orders", {"presets": ["sched"]})
        sender = start_live(agent, MACHINE)
        send(sender, [1, 2])
        paths = "/v1/tokens", "/v1/audit", "/v1/fleet/orders", f"/v1/traces/{upload['id']}/events?limit=1000"
        before = [single.call("GET", path) for path in paths]
        self.assertIn("in use by another", single.maintain("migrate", *flags, status=1))
        single.kill()
        self.assertIn("'tracewelld migrate'", single.maintain(*flags, status=1))
        self.assertIn("Copied", single.maintain("migrate", *flags))
        self.assertIn("cluster is in use", single.maintain("migrate", *flags, status=1))

        member = self.cluster.add()
        self.assertEqual((member.token, [member.call("GET", path) for path in paths]), (single.token, before))
        self.assertEqual(member.trace(upload["id"]), upload)
        self.assertTrue(member.export(upload["id"]) == MIXED.read_bytes())
        agent.port = member.port
        sender = Sender(agent, sender.trace)
        send(sender, [3])
        sender.close()
        self.assertEqual(numbers(member.events(sender.id)), [1, 2, 3])
        self.assertEqual(member.upload(capture_of(4))["id"], member.traces()[0]["id"])
        self.assertIn(": 0 damaged", member.maintain("verify"))
        single.start()
        self.assertEqual(single.trace(upload["id"]), upload)

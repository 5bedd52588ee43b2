"""Running a server: settings, metrics, logs, stopping, certificates, limits and maintenance."""

import fcntl
import json
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
from pathlib import Path

from agents import MARKERS, AgentCase, Markers
from harness import BUILD, MIXED, Case, fixture, wait_for
from sender import Sender, start_live
from test_storage import flip_bit
from tracedat import Machine, numbers

OPERATIONS = (Path(__file__).resolve().parents[2] / "docs/operations.md").read_text()


def refuses_connections(server):
    try:
        socket.create_connection(("127.0.0.1", server.port)).close()
    except ConnectionError:
        return True


class Settings(Case):
    def test_file_is_read_as_people_save_it_and_flags_prevail(self):
        text = '\ufeff# limits\rQuota =\xa0"1.5 GiB"  # each\r\n\r\n  min-free=9000T\r\n[project a]\r\nquota = 2GB'
        self.server.restart("--min-free", "1M", "--config", self.save("config", text.encode()))
        for server in self.server, self.server.with_token("ingest", project="a"):
            Sender(server).hang_up()
        metrics = self.server.metrics()
        quotas = [metrics[f'tracewell_project_quota_bytes{{project="{name}"}}'] for name in ("default", "a")]
        self.assertEqual(quotas, [1.5 * 2**30, 2e9])

    def test_mistakes_are_named_with_their_line(self):
        mistakes = {
            "\nmax-size = 500": 'line 2: max-size: "500" is not a size',
            "max-size = 1,5G": "is not a size",
            "max-age = 30 days": "is not a duration",
            "max_age = 30d": "no such setting",
            "quota = 1G\nquota = 2G": "line 2: quota: it is set twice",
            "[project a]\nmax-age = 1d": "for the whole server",
            "[server]\nquota = 1G": "sections are [project NAME]",
            'name = "a #1"': "line 1: name: its quote is not closed",
            "quota 1G": "line 1: expected NAME = VALUE",
            "q\0u\0": "save it as UTF-8",
        }
        for text, words in mistakes.items():
            self.assertIn(words, self.server.maintain("--config", self.save("config", text.encode()), status=2))

    def test_manual_has_every_setting_and_metric(self):
        usage = subprocess.run([BUILD / "tracewelld", "--help"], capture_output=True, text=True).stdout
        settings = set(re.findall(r"^  --([a-z-]+) [A-Z]", usage, re.M)) - {"config"}
        metrics = set(re.findall(r"# TYPE (\w+)", self.server.request("GET", "/metrics").read().decode()))
        self.assertEqual(set(re.findall(r"^\| `([a-z_-]+)[`{]", OPERATIONS, re.M)), settings | metrics)


class Running(Case):
    def test_metrics_count_what_happened(self):
        self.server.upload(MIXED.read_bytes())
        self.assert_refused(404, "", self.server.trace, "1" * 16)
        self.assert_refused(403, "metrics", self.server.with_token("admin").metrics)
        metrics = self.server.with_token("metrics").metrics()
        self.assertEqual(metrics['tracewell_traces{project="default",state="ready"}'], 1)
        self.assertEqual(metrics['tracewell_http_responses_total{class="4xx"}'], 2)
        received = metrics['tracewell_project_received_bytes_total{project="default"}']
        self.assertAlmostEqual(received / MIXED.stat().st_size, 1, delta=0.2)
        self.assertGreater(metrics["tracewell_store_bytes"], metrics['tracewell_project_bytes{project="default"}'])

    def test_json_log_has_one_object_a_line_whatever_clients_send(self):
        self.server.stop()
        self.server.log.write_text("")
        self.server.options = "--log-format", "json"
        self.server.start()
        trace = self.assert_refused(422, "", self.server.upload, b"\x1b[2J\n" * 99).body["trace"]["id"]
        self.server.call("PATCH", f"/v1/traces/{trace}", {"name": "a\nb"})
        entries = [json.loads(line) for line in self.server.log.read_text().splitlines()]
        self.assertEqual([(each["level"], each.get("code")) for each in entries][1], ("error", "bad_capture"))
        self.assertEqual((entries[2]["message"], entries[2]["body"]), ("audit", {"name": "a\nb"}))

    def test_stopping_lets_an_upload_finish(self):
        capture = MIXED.read_bytes()

        def body():
            yield capture[:-1]
            wait_for(self.server.workers, "the upload to start")
            self.server.process.send_signal(signal.SIGTERM)
            wait_for(lambda: refuses_connections(self.server), "the server to stop listening")
            yield capture[-1:]

        trace = self.server.call("POST", "/v1/traces", body())
        self.assertEqual(self.server.process.wait(30), 0)
        self.server.start()
        self.assertEqual(self.server.trace(trace["id"], wait=1)["events"], 16791)

    def served_certificate(self):
        return ssl.get_server_certificate(("127.0.0.1", self.server.port))

    def hang_up_and_await(self, words):
        self.server.process.send_signal(signal.SIGHUP)
        wait_for(lambda: words in self.server.log.read_text(), words)

    def test_renewal_keeps_tokens_and_connections(self):
        agent, before = self.server.with_token("ingest"), self.served_certificate()
        sender = start_live(agent, Machine())
        self.hang_up_and_await("renewed")
        self.assertNotEqual(self.served_certificate(), before)
        sender.close()
        agent.client("upload", MIXED)

    def test_given_certificate_is_read_again_unless_it_is_broken(self):
        cert, key = self.server.scratch / "cert", self.server.scratch / "key"
        issue = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=x", "-out", cert]
        subprocess.run([*issue, "-keyout", key], check=True, capture_output=True)
        self.server.restart("--config", self.save("config", b"cert = cert\nkey = key\n"))
        first = cert.read_text()
        subprocess.run([*issue, "-keyout", key.with_suffix(".new")], check=True, capture_output=True)
        self.hang_up_and_await("the old certificate stays")
        self.assertEqual(self.served_certificate(), first)
        key.with_suffix(".new").replace(key)
        self.hang_up_and_await("renewed")
        self.assertEqual(self.served_certificate(), cert.read_text())


class Crowds(Case):
    def test_idle_connections_make_way_and_busy_ones_do_not(self):
        self.server.restart("--max-connections", "4")
        idlers = [socket.create_connection(("127.0.0.1", self.server.port), timeout=30) for _ in range(20)]
        self.assertEqual(self.server.traces(), [])
        self.assertEqual(idlers[0].recv(1), b"")
        senders = [Sender(self.server, live=True) for _ in range(4)]
        self.assert_refused(503, "as many connections", self.server.traces)
        for sender in senders:
            sender.close()

    def test_one_caller_cannot_take_every_worker(self):
        self.server.upload(MIXED.read_bytes())
        endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
        greedy, connections = self.server.with_token("read"), []
        while not self.server.metrics()["tracewell_waiting_jobs"] > 2:
            connections.append(greedy.connect())
            headers = {"Authorization": f"Bearer {greedy.token}"}
            connections[-1].request("POST", "/v1/sql", json.dumps({"sql": endless}), headers)
        self.assertEqual(self.server.query("")["rows"], [[16791]])
        for connection in connections:
            connection.close()
        wait_for(lambda: not self.server.metrics()["tracewell_running_jobs"], "hanging up to cancel the queries")


class Maintenance(Case):
    def test_verify_names_what_is_damaged_and_reindex_mends_tables(self):
        trace = self.server.upload(MIXED.read_bytes())["id"]
        self.server.upload(fixture("ppc32-stack-v6.dat.zst"))
        self.assertIn(": 0 damaged", self.server.maintain("verify"))
        table = max(self.server.data.rglob("*.parquet"), key=lambda path: path.stat().st_size)
        flip_bit(table, 100)
        self.assertIn(table.name, self.server.maintain("verify", status=1))
        self.assertIn("in use", self.server.maintain("reindex", status=1))
        self.server.stop()
        self.assertIn("no trace 12", self.server.maintain("reindex", trace, "12", status=1))
        self.assertIn("2 traces", self.server.maintain("reindex"))
        self.server.start()
        self.assertEqual(self.server.query(trace)["rows"], [[16791]])  # which waits for the tables
        self.assertIn(": 0 damaged", self.server.maintain("verify"))
        flip_bit(min((self.server.data / "journal").iterdir()), 5000)
        self.assertRegex(self.server.maintain("verify", status=1), f"trace {trace}: file: journal/.*\n.*: 1 damaged")

    def test_commands_make_nothing_of_a_mistyped_directory(self):
        for command in ["verify"], ["reindex"], ["backup", self.server.scratch / "copy"]:
            self.assertIn("no catalog", self.server.maintain(*command, "--data", self.server.scratch / "x", status=1))
        self.assertEqual({path.name for path in self.server.scratch.iterdir()}, {"data", "log"})

    def test_nothing_is_erased_under_a_backup(self):
        trace, journal = self.server.upload(MIXED.read_bytes())["id"], self.server.data / "journal"
        lock = os.open(journal, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_SH)
        self.server.call("DELETE", f"/v1/traces/{trace}")
        self.server.upload(fixture("ppc32-stack-v6.dat.zst"))
        self.assertEqual(len(list(journal.iterdir())), 2)
        os.close(lock)
        wait_for(lambda: len(list(journal.iterdir())) == 1, "the deleted trace to be erased")

    def test_backup_of_a_running_server_restores_and_what_it_lacks_is_loss(self):
        machine, agent, copy = Machine(), self.server.with_token("ingest"), self.server.scratch / "copy"
        upload = self.server.upload(MIXED.read_bytes(), label="a=b")
        sender = start_live(agent, machine)
        sender.ring(0, machine.numbered([1]))
        sender.watermark(15)
        self.server.maintain("backup", copy)
        self.assertIn("exists", self.server.maintain("backup", copy, status=1))
        sender.ring(0, machine.numbered([2]))
        sender.watermark(25)
        sender.hang_up()

        self.server.kill()
        shutil.rmtree(self.server.data)
        copy.rename(self.server.data)
        self.assertIn(": 0 damaged", self.server.maintain("verify"))
        self.server.start()
        self.assertEqual(self.server.trace(upload["id"], wait=1), upload)
        resumed = Sender(agent, sender.trace)
        resumed.sizes = sender.sizes
        resumed.ring(0, machine.numbered([3]))
        resumed.close()
        loss = self.server.trace(sender.id, wait=1)["loss"]
        self.assertEqual(numbers(self.server.events(sender.id)), [1, 3])
        self.assertEqual([(each["cause"], each["from"], each["to"]) for each in loss], [("damaged storage", 10, 30)])


class WithAnAgent(AgentCase):
    def write_and_await(self, markers, last):
        markers.write(10)

        def has_arrived():
            return any(trace["events"] and self.numbers(trace)[-1] == last for trace in self.server.traces())

        wait_for(has_arrived, f"marker {last}")

    def test_agent_spools_through_a_full_disk_and_goes_on_after_a_restore(self):
        agent, copy = self.agent("a", *MARKERS, "-b", "64"), self.server.scratch / "copy"
        order = self.fleet("record", "-e", "ftrace:print")
        markers = Markers(agent.instance(order))
        self.write_and_await(markers, 9)
        self.server.restart("--min-free", "1000000T")
        markers.write(10)
        wait_for(lambda: self.server.metrics()["tracewell_room_refusals_total"], "the agent to be refused")
        self.server.restart()
        self.write_and_await(markers, 29)
        self.server.maintain("backup", copy)
        self.write_and_await(markers, 39)
        self.write_and_await(markers, 49)  # so the agent has had the acknowledgement for 39

        self.server.kill()
        self.server.data = copy
        self.server.start()
        self.write_and_await(markers, 59)
        self.fleet("stop", order["id"])
        (trace,) = self.ready_traces(order["traces"])
        found = self.numbers(trace)
        self.assertEqual([number for number in found if not 40 <= number < 50], [*range(30), *range(50, 60)])
        self.assertEqual({entry["cause"] for entry in trace["loss"]}, {"damaged storage"})

"""HTTP: tokens, uploads, listings, editing, and clients that misbehave."""

import csv
import http.client
import io
import json
import os
import signal
import socket
import ssl
import stat
import subprocess

from harness import BUILD, MIXED, Case, Server, wait_for
from tracedat import Machine, numbers


def numbered_capture(count):
    machine = Machine()
    return machine.file(machine.numbered(range(count)))


class Access(Case):
    def test_only_healthz_needs_no_token(self):
        self.server.token = self.server.token.replace("tw1_", "tw1_" + "0" * 48 + "_")[:52]
        self.assertEqual(self.server.call("GET", "/healthz"), {"status": "ok"})
        for method, path in ("GET", "/v1/traces"), ("POST", "/v1/traces"), ("GET", "/v1/ingest"), ("GET", "/nothing"):
            self.assert_refused(401, "did not issue", self.server.call, method, path)
        self.assert_refused(401, "Bearer", self.server.request, "GET", "/v1/tables", headers={"Authorization": ""})

    def test_secrets_and_data_are_private(self):
        self.server.upload(MIXED.read_bytes())
        for path in self.server.data, *self.server.data.rglob("*"):
            self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o700 if path.is_dir() else 0o600, path)

    def test_identity_survives_a_restart(self):
        token, tls = self.server.token, self.server.tls
        self.server.stop()
        self.server.options = ("--name", "traces.example.org")
        self.server.start()
        self.assertEqual(self.server.token, token)
        for name in "localhost", "traces.example.org", socket.gethostname():
            with tls.wrap_socket(
                socket.create_connection(("127.0.0.1", self.server.port)), server_hostname=name
            ) as link:
                self.assertEqual(link.version(), "TLSv1.3")

    def test_older_tls_is_refused(self):
        self.server.tls.maximum_version = ssl.TLSVersion.TLSv1_2
        self.assertRaises(ssl.SSLError, self.server.call, "GET", "/healthz")

    def test_second_server_cannot_share_the_data(self):
        command = [BUILD / "tracewelld", "--data", self.server.data, "--listen", "127.0.0.1:0"]
        second = subprocess.run(command, capture_output=True, text=True, timeout=30)
        self.assertEqual(second.returncode, 1)
        self.assertIn("in use by another process", second.stderr)

    def test_directory_with_other_files_is_left_alone(self):
        shared = self.save("shared/notes", b"").parent
        shared.chmod(0o755)
        command = [BUILD / "tracewelld", "--data", shared, "--listen", "127.0.0.1:0"]
        self.assertIn(b"has other files in it", subprocess.run(command, capture_output=True, timeout=30).stderr)
        self.assertEqual((stat.S_IMODE(shared.stat().st_mode), len(list(shared.iterdir()))), (0o755, 1))


class Requests(Case):
    def raw(self):
        connection = self.server.connect()
        connection.connect()
        self.addCleanup(connection.close)
        return connection.sock

    def start_upload(self, size):
        link = self.raw()
        link.sendall(f"PUT /v1/traces/x HTTP/1.1\r\nAuthorization: Bearer {self.server.token}\r\n".encode())
        link.sendall(f"Content-Length: {size}\r\n\r\n".encode())
        return link

    def test_curl_uploads_a_file_or_a_pipe(self):
        curl = ["curl", "-sS", "--noproxy", "*", "--cacert", self.server.data / "tls/ca.pem"]
        curl += [
            "-H",
            f"Authorization: Bearer {self.server.token}",
            f"{self.server.url}/v1/traces/a%20b?wait=1&label=k=v=w",
        ]
        for source in MIXED, "-":
            trace = json.loads(
                subprocess.run([*curl, "-T", source], input=MIXED.read_bytes(), capture_output=True).stdout
            )
            self.assertEqual((trace["name"], trace["labels"], trace["events"]), ("a b", {"k": "v=w"}, 16791))
        self.assertIn(b"curl -T", subprocess.run([*curl, "-F", f"file=@{MIXED}"], capture_output=True).stdout)

    def test_upload_without_wait_answers_once_it_is_durable(self):
        trace = self.server.call("POST", "/v1/traces", MIXED.read_bytes())
        self.server.kill()
        self.server.start()
        self.assertEqual(self.server.trace(trace["id"], wait=1)["events"], 16791)

    def test_incomplete_body_makes_no_trace(self):
        body = os.urandom(6 << 20)
        journal = self.server.data / "journal"
        for ending in "hang up", "crash":
            link = self.start_upload(len(body) + 1)
            link.sendall(body)
            wait_for(lambda: list(journal.iterdir()), "frames in the journal")
            self.assertEqual(self.server.traces(), [])
            if ending == "crash":
                self.server.kill()
                self.server.start()
            link.close()
            wait_for(lambda: not list(journal.iterdir()), "the frames to be erased")
            self.assertEqual(self.server.traces(), [])

    def test_mistakes_are_named(self):
        path = "/v1/traces/" + self.server.upload(numbered_capture(3))["id"]
        other = self.server.page(self.server.upload(numbered_capture(4))["id"], limit=1)["next"]
        mistakes = [
            (400, 'unknown parameter "limt"', "GET", path + "/events?limt=1", None),
            (400, "given twice", "GET", path + "/events?limit=1&limit=2", None),
            (400, "limit must be", "GET", path + "/events?limit=100001", None),
            (400, "not one that this trace gave", "GET", path + "/events?cursor=" + other, None),
            (400, 'unknown format "xml"', "GET", path + "/events?format=xml", None),
            (400, "ndjson only", "GET", path + "/events?format=csv&follow=1", None),
            (400, 'unknown format "pdf"', "GET", path + "/export?format=pdf", None),
            (400, "int64 must be", "GET", path + "?int64=text", None),
            (400, "not valid UTF-8", "GET", "/v1/traces?select=%ff", None),
            (400, "key=value", "POST", "/v1/traces?label=alone", b"x"),
            (400, 'label key "a b"', "POST", "/v1/traces?label=a+b=c", b"x"),
            (400, 'unknown key "state"', "PATCH", path, {"state": "live"}),
            (400, "line 1, column", "POST", "/v1/query", b"{'traces': 1}"),
            (404, "no trace 0123456789abcdef", "GET", "/v1/traces/0123456789abcdef/types", None),
            (404, "no trace", "DELETE", "/v1/traces/..%2f..", None),
            (404, "no route", "GET", "/v1/trace", None),
            (405, "only: POST", "GET", "/v1/query", None),
            (413, "1 MiB", "POST", "/v1/query", bytes(3 << 20)),
            (413, "64 KiB", "GET", "/v1/traces?select=" + "a" * 70000, None),
        ]
        for status, words, method, target, body in mistakes:
            with self.subTest(words):
                self.assert_refused(status, words, self.server.call, method, target, body)

    def test_malformed_http_gets_an_error(self):
        link = self.raw()
        link.sendall(b"GET /healthz HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n")
        self.assertTrue(link.recv(100).startswith(b"HTTP/1.1 400"))

    def test_one_connection_serves_pipelined_requests(self):
        link = self.raw()
        request = f"GET /v1/traces HTTP/1.1\r\nAuthorization: Bearer {self.server.token}\r\n"
        link.sendall(f"{request}\r\nGET /healthz HTTP/1.1\r\n\r\n{request}Connection: close\r\n\r\n".encode())
        self.assertEqual(link.makefile("rb").read().count(b"HTTP/1.1 200"), 3)

    def test_traces_are_listed_in_pages_newest_first(self):
        ids = [self.server.upload(numbered_capture(1), name=run)["id"] for run in range(5)]
        first = self.server.call("GET", "/v1/traces", limit=3)
        second = self.server.call("GET", "/v1/traces", limit=3, cursor=first["next"])
        self.assertEqual([trace["id"] for trace in first["traces"] + second["traces"]], ids[::-1])
        self.assertIsNone(second["next"])

    def test_selection_is_the_same_however_many_traces_it_passes_over(self):
        odd = ["7", "17", 'say "7"', "back\\slash", "é", "a/b"]
        ids = [self.server.upload(numbered_capture(n + 1), label=f"k={odd[n % 6]}")["id"] for n in range(48)]
        for index, value in enumerate(odd):
            self.assertEqual([each["id"] for each in self.server.traces(select=f"k={value}")], ids[index::6][::-1])
        first = self.server.call("GET", "/v1/traces", select="k=7,last=5", limit=3)
        rest = self.server.call("GET", "/v1/traces", select="k=7,last=5", limit=3, cursor=first["next"])
        self.assertEqual([each["id"] for each in first["traces"] + rest["traces"]], ids[::6][::-1][:5])

    def test_edits_merge_and_last(self):
        trace = self.server.upload(numbered_capture(1), label=["a=1", "b=2"])["id"]
        edited = self.server.call("PATCH", f"/v1/traces/{trace}", {"labels": {"a": None, "c": "3"}, "pinned": True})
        self.assertEqual((edited["labels"], edited["pinned"]), ({"b": "2", "c": "3"}, True))
        self.server.kill()
        self.server.start()
        self.assertEqual(self.server.trace(trace), edited)

    def test_types_have_counts_fields_and_the_recorded_format(self):
        trace = self.server.upload(numbered_capture(3))["id"]
        (sample,) = self.server.call("GET", f"/v1/traces/{trace}/types")["types"]
        self.assertEqual((sample["name"], sample["count"]), ("test:sample", 3))
        self.assertEqual(
            [tuple(field.values()) for field in sample["fields"]],
            [("number", "int"), ("big", "uint"), ("word", "text")],
        )
        self.assertEqual(sample["format"].encode(), Machine().formats["test"][0])

    def test_pages_ndjson_and_csv_agree(self):
        trace = self.server.upload(MIXED.read_bytes())["id"]
        scope = {"type": "sched:*", "where": "cpu == 1"}
        events = self.server.events(trace, **scope)
        page = self.server.page(trace, limit=len(events), **scope)
        self.assertEqual((page["events"], page["next"]), (events, None))
        rows = list(csv.DictReader(io.StringIO(self.server.stream(trace, format="csv", **scope).read().decode())))
        self.assert_same_list(
            [(int(row["ts"]), row["type"], row["next_comm"], row["symbolic.prev_state"]) for row in rows],
            [
                (e["ts"], e["type"], e["fields"].get("next_comm", ""), e.get("symbolic", {}).get("prev_state", ""))
                for e in events
            ],
        )
        quoted = self.server.events(trace, int64="string", limit=1, **scope)
        self.assertEqual([(event["ts"], event["cpu"]) for event in quoted], [(str(events[0]["ts"]), "1")])

    def test_stalled_peers_block_no_one(self):
        trace = self.server.upload(numbered_capture(150000))["id"]
        stalled = [self.server.stream(trace) for _ in range(10)]
        for _ in range(60):
            self.start_upload(1000).sendall(b"x")
        wait_for(lambda: len(self.server.workers()) >= 62, "every worker that one token may have")
        self.assertEqual(self.server.query(trace)["rows"], [[150000]])
        self.assertEqual(self.server.upload(numbered_capture(2))["events"], 2)
        for response in stalled:
            response.close()

    def test_slow_reader_gets_everything(self):
        trace = self.server.upload(numbered_capture(150000))["id"]
        response = self.server.stream(trace)
        self.assertEqual(self.server.query(trace)["rows"], [[150000]])
        self.assert_same_list(numbers(map(json.loads, response.read().splitlines())), list(range(150000)))

    def test_answer_that_fails_midway_is_cut_off(self):
        trace = self.server.upload(numbered_capture(150000))["id"]
        with self.server.stream(trace) as response:
            for worker in self.server.workers():
                os.kill(worker, signal.SIGKILL)
            self.assertRaises((http.client.IncompleteRead, OSError), response.read)
        self.assertEqual(self.server.query(trace)["rows"], [[150000]])


class Limits(Case):
    def test_query_past_the_memory_limit_is_refused_alone(self):
        if "sanitize" in BUILD.name:
            self.skipTest("AddressSanitizer cannot run under a memory limit")
        trace = self.server.upload(numbered_capture(300000))["id"]
        self.server.stop()
        self.server.options = ("--worker-memory", "64")
        self.server.start()
        keys = ["ts", "number", "bucket(ts, 2)", "bucket(ts, 3)"]
        self.assert_refused(422, "--worker-memory", self.server.query, trace, group_by=keys, select=["p50(ts)"])
        self.assertEqual(self.server.query(trace)["rows"], [[300000]])


class OwnCertificate(Case):
    def test_token_then_relies_on_the_trust_store(self):
        key, certificate = self.server.scratch / "key.pem", self.server.scratch / "certificate.pem"
        request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test".split()
        request += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
        subprocess.run(request, check=True, capture_output=True)
        server = Server("--cert", certificate, "--key", key)
        self.addCleanup(server.close)
        self.assertEqual(server.token.count("_"), 1)
        self.assertIn("token was not sent", server.client("ls", status=1)[1])
        trusting = {**server.environment(), "SSL_CERT_FILE": str(certificate)}
        self.assertIn("16791 events", server.client("upload", MIXED, env=trusting)[0])
        self.assertIn(
            "token was not sent", server.client("ls", "--url", f"localhost:{server.port}", env=trusting, status=1)[1]
        )

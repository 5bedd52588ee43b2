"""Tokens, their scopes, and projects."""

import http.client
import json
import subprocess

from harness import MIXED, Case, fixture, wait_for
from perfdata import KERNEL, MMAP2, Pipe
from sender import CLOSE, FILE, Refused, Sender, frame, start_live
from tracedat import Machine, numbers


def small_capture(count=3):
    machine = Machine()
    return machine.file(machine.numbered(range(1, count + 1)))


class Scopes(Case):
    def test_each_call_needs_its_scope_and_no_other(self):
        trace = "/v1/traces/" + self.server.upload(small_capture())["id"]
        calls = [
            ("ingest", "POST", "/v1/traces", small_capture()),
            ("read", "GET", "/v1/traces", None),
            ("read", "GET", trace + "/events", None),
            ("read", "GET", trace + "/export?format=text", None),
            ("read", "POST", "/v1/query", {}),
            ("read", "GET", "/v1/tables", None),
            ("originals", "GET", trace + "/export", None),
            ("originals", "GET", trace + "/export?format=%6friginal", None),
            ("control", "PATCH", trace, {"pinned": False}),
            ("admin", "GET", "/v1/tokens", None),
            ("admin", "GET", "/v1/audit", None),
            ("admin", "POST", "/v1/tokens", {"name": "x", "scopes": ["read"]}),
            ("admin", "DELETE", trace, None),
        ]
        lesser = {"ingest", "enrol", "read", "originals", "control", "metrics"}
        for scope, *call in calls:
            with self.subTest(call=call[:2]):
                without = self.server.with_token(*lesser - {scope})
                self.assert_refused(403, f'lacks the scope "{scope}"', without.request, *call)
                self.server.with_token(scope).request(*call).read()

    def test_ingest_token_waits_on_its_own_upload_and_sees_no_other(self):
        ci, other = self.server.with_token("ingest", name="ci"), self.server.with_token("ingest", name="other")
        trace = json.loads(ci.client("upload", MIXED, "--json")[0])
        self.assertEqual(trace["events"], 16791)
        self.assert_refused(404, "no trace", other.trace, trace["id"])
        self.assert_refused(403, "read", ci.events, trace["id"])

    def test_agent_cannot_write_to_or_pose_as_another(self):
        one, two = (self.server.with_token("ingest", name="agent", host=host) for host in ("one", "two"))
        sender = start_live(one, Machine(), key="k")
        sender.sync()
        for _ in "while it is open", "once it is only in the catalog":
            self.assertRaisesRegex(Refused, "another sender's", Sender, two, sender.trace)
            impostor = Sender(two, key="k", host="one")
            impostor.hang_up()
            self.assertNotEqual(impostor.id, sender.id)
            self.assertEqual(self.server.trace(impostor.id)["host"], "two")
            sender.hang_up()
            self.server.kill()
            self.server.start()
        self.assertEqual(two.upload(small_capture(), host="one")["host"], "two")

    def test_token_of_the_same_name_takes_over_in_mid_trace(self):
        machine, old = Machine(), self.server.with_token("ingest", name="agent")
        sender = start_live(old, machine)
        sender.ring(0, machine.numbered([1]))
        sender.sync()
        self.server.call("DELETE", "/v1/tokens/" + old.grant["id"])
        self.assertRaisesRegex(Refused, "revoked", sender.receive)
        sender = Sender(self.server.with_token("ingest", name="agent"), sender.trace)
        sender.ring(0, machine.numbered([2]))
        sender.close()
        self.assertEqual(numbers(self.server.events(sender.id)), [1, 2])


class Lifetime(Case):
    def test_revoking_cuts_a_follower_and_lasts_through_a_crash(self):
        machine, reader = Machine(), self.server.with_token("read")
        sender = start_live(self.server, machine)
        sender.ring(0, machine.numbered([1]))
        sender.watermark(100)
        follower = reader.stream(sender.id, follow=1)
        follower.readline()
        self.server.client("token", "revoke", reader.grant["id"])
        self.assertRaises((http.client.IncompleteRead, OSError), follower.read)
        self.server.kill()
        sender.hang_up()
        self.server.start()
        self.assert_refused(401, "revoked", reader.traces)

    def test_expiry_cuts_a_sender(self):
        brief = self.server.with_token("ingest", expires="2s")
        sender = Sender(brief)
        sender.sync()
        self.assertRaisesRegex(Refused, "expired", sender.receive)
        self.assert_refused(401, "expired", brief.upload, small_capture())
        self.assertEqual(self.server.call("GET", "/v1/tokens")["tokens"][0]["state"], "expired")

    def test_secret_is_shown_once_and_stored_nowhere(self):
        token = self.server.client("token", "create", "ci", "--scope", "ingest,read", "--expires", "90d")[0]
        self.server.client("ls", env={**self.server.environment(), "TRACEWELL_TOKEN": token})
        listing = self.server.client("token", "ls")[0]
        self.assertRegex(listing, r"ci +default .*ingest.*read.* active")
        secret = token.split("_")[1]
        self.assertNotIn(secret, listing + self.server.client("token", "audit")[0])
        for path in filter(lambda path: path.is_file(), self.server.scratch.rglob("*")):
            self.assertNotIn(secret.encode(), path.read_bytes(), path)
            self.assertNotIn(bytes.fromhex(secret), path.read_bytes(), path)

    def test_nobody_gives_more_than_they_have(self):
        admin = self.server.with_token("admin", project="a", expires="1h")
        self.assert_refused(403, "another project", admin.with_token, "read", project="b")
        self.assert_refused(403, "metrics", admin.with_token, "metrics")
        self.assert_refused(403, "outlast", admin.with_token, "read", expires="2h")
        given = admin.with_token("read").call("GET", "/v1/whoami")
        self.assertEqual((given["project"], given["expires"]), ("a", admin.grant["expires"]))
        for words, grant in (("characters", {"project": "../a"}), ("future", {"expires": "2001-01-01T00:00:00Z"})):
            self.assert_refused(400, words, self.server.with_token, "read", **grant)
        self.assert_refused(400, "unknown scope", self.server.with_token, "write")

    def test_audit_log_has_changes_and_downloads_but_not_reads(self):
        admin = self.server.with_token("admin", name="dana")
        trace = admin.upload(small_capture())["id"]
        admin.events(trace)
        admin.export(trace)
        admin.call("DELETE", f"/v1/traces/{trace}")
        self.assert_refused(404, "", admin.call, "DELETE", f"/v1/traces/{trace}")
        first = admin.call("GET", "/v1/audit", limit=3)
        entries = first["entries"] + admin.call("GET", "/v1/audit", cursor=first["next"])["entries"]
        self.assertEqual(
            [(entry["name"], entry["method"], entry["target"], entry.get("error")) for entry in entries],
            [
                ("dana", "DELETE", f"/v1/traces/{trace}", "not_found"),
                ("dana", "DELETE", f"/v1/traces/{trace}", None),
                ("dana", "GET", f"/v1/traces/{trace}/export?format=original", None),
                ("admin.token", "POST", "/v1/tokens", None),
            ],
        )
        self.assertEqual(entries[-1]["body"], {"name": "dana", "scopes": ["admin"], "id": admin.grant["id"]})


class Projects(Case):
    def setUp(self):
        super().setUp()
        self.a, self.b = (self.server.with_token("admin", project=name) for name in "ab")

    def test_traces_keys_tokens_and_audit_stay_in_their_project(self):
        theirs, ours = self.a.upload(small_capture(3))["id"], self.b.upload(small_capture(3))["id"]
        self.assertEqual([trace["id"] for trace in self.b.traces()], [ours])
        self.assertEqual(self.server.traces(), [])
        self.assertEqual(self.b.query("")["rows"], [[3]])
        for method, suffix in [("GET", each) for each in ("", "/types", "/events", "/export")] + [("DELETE", "")]:
            self.assert_refused(404, "no trace", self.b.call, method, f"/v1/traces/{theirs}{suffix}")
        self.assert_refused(404, "no trace", self.b.call, "PATCH", f"/v1/traces/{theirs}", {"name": "mine"})
        for path, body in (
            ("query", {}),
            ("sql", {"sql": "SELECT 1 FROM events"}),
            ("reports/summary", {}),
            ("timeline", {}),
        ):
            self.assert_refused(404, "no trace", self.b.call, "POST", "/v1/" + path, {"traces": theirs, **body})
        self.assert_refused(404, "no trace", self.b.call, "GET", "/v1/export", traces=theirs, format="perfetto")
        everything = {"sql": "SELECT trace FROM events UNION SELECT trace FROM traces"}
        self.assertEqual(self.b.call("POST", "/v1/sql", everything)["rows"], [[ours]])

        sender = Sender(self.a, key="k", live=True)
        self.assertRaisesRegex(Refused, "no trace", Sender, self.b, sender.trace)
        self.assertEqual(self.b.call("GET", "/v1/tables")["incomplete_traces"], [])
        self.assertNotEqual(Sender(self.b, key="k", live=True).id, sender.id)

        self.assertEqual([token["project"] for token in self.b.call("GET", "/v1/tokens")["tokens"]], ["b"])
        self.assert_refused(404, "no token", self.b.call, "DELETE", "/v1/tokens/" + self.a.grant["id"])
        self.assertEqual(self.a.call("GET", "/v1/audit")["entries"], [])

    def test_no_table_has_events_of_two_projects(self):
        senders = [Sender(project) for project in (self.a, self.b) for _ in range(8)]
        for sender in senders:
            sender.append("file", FILE, small_capture())
        for sender in senders:
            sender.close()
        for name, project in ("a", self.a), ("b", self.b):
            for trace in project.traces():
                project.trace(trace["id"], wait=1)
            project.call("DELETE", "/v1/traces/" + trace["id"])  # which wakes the janitor

            def files():
                return project.call("GET", "/v1/tables")["files"]

            wait_for(lambda: sum(file["rows"] for file in files()) == 21, "the tables to be rewritten")
            self.assertEqual({file["path"].split("/")[1] for file in files()}, {name})

    def test_symbols_stay_in_their_project(self):
        workload = self.save("workload", fixture("s390x-workload.zst"))

        def names(project):
            (trace,) = project.traces()
            frames = [each for event in project.events(trace["id"]) for each in event["stack"]]
            return {each.get("symbol") for each in frames if each.get("module") == "/opt/workload"}

        self.a.client("symbols", "add", workload)
        for project in self.a, self.b:
            project.upload(fixture("s390x-perf-dwarf.data.zst"))
        self.assertIn("main", names(self.a))
        self.assertEqual(names(self.b), {None})
        self.b.client("symbols", "add", workload)
        self.assertEqual(names(self.b), names(self.a))


class Repeats(Case):
    def test_same_capture_and_labels_make_one_trace_however_they_come(self):
        first = self.server.upload(MIXED.read_bytes(), label=["a=1", "b=2"])
        packed = subprocess.run(["gzip", "-c", MIXED], check=True, capture_output=True).stdout
        self.assertEqual(self.server.upload(packed, label=["b=2", "a=1"]), first)
        copy = self.save("copy.dat", MIXED.read_bytes())
        for _ in range(2):
            printed = self.server.client("upload", copy, "--label", "b=2", "--label", "a=1", "--json")[0]
            self.assertEqual(json.loads(printed), first)
        self.server.kill()
        self.server.start()
        self.assertEqual(self.server.traces(), [first])
        stored = sum(path.stat().st_blocks * 512 for path in (self.server.data / "journal").iterdir())
        self.assertLess(stored, 1.5 * MIXED.stat().st_size)

    def test_other_bytes_labels_host_or_chosen_name_make_another(self):
        first = self.server.upload(small_capture())["id"]
        self.assertEqual(
            json.loads(self.server.client("upload", self.save("c", small_capture()), "--json")[0])["id"], first
        )
        self.server.upload(small_capture(4))
        for parameters in 2 * [{"label": "a=1"}, {"host": "h"}, {"name": "n"}]:
            self.server.upload(small_capture(), **parameters)
        self.assertEqual(len(self.server.traces()), 5)

    def test_repeat_brings_the_symbols_that_the_first_lacked(self):
        pipe = Pipe()
        mapping = pipe.pack("iiQQQ24xII64s", -1, 0, 0x5000, 0x1000, 0x5000, 5, 2, b"[kernel.kallsyms]_text")
        pipe.side_band(MMAP2, mapping, -1, 1, KERNEL)
        pipe.sample(7, 10, 0x5010, KERNEL)
        first = self.server.upload(bytes(pipe.bytes))["id"]
        kallsyms = self.save(
            "kallsyms", b"0000000000005000 T _text\n0000000000005008 T found\n0000000000006000 T _etext\n"
        )
        self.server.client("upload", self.save("perf.data", pipe.bytes), "--kallsyms", kallsyms)
        wait_for(lambda: self.server.query(first, group_by=["task.tid", "symbolic.ip"])["rows"][0][1], "a name")
        self.assertEqual([event["symbolic"]["ip"] for event in self.server.events(first)], ["found"])
        self.assertEqual([trace["id"] for trace in self.server.traces()], [first])

    def test_deleted_capture_can_be_uploaded_again(self):
        first = self.server.upload(small_capture())["id"]
        self.server.call("DELETE", f"/v1/traces/{first}")
        self.assertEqual(self.server.upload(small_capture())["events"], 3)

    def test_sender_that_missed_its_last_acknowledgement_can_finish(self):
        for _ in range(2):
            sender = Sender(self.server)
            frames = sender.append("file", FILE, small_capture())
            frames.append(frame(CLOSE, sender.trace, b'{"digest": "d"}'))
            sender.send(frames[-1])
            sender.sync()
            sender.hang_up()
        self.server.kill()
        self.server.start()
        sender = Sender(self.server, sender.trace)
        for each in frames:
            sender.send(each)
        sender.sync()
        self.assertEqual([self.server.trace(sender.id, wait=1)], self.server.traces())

"""The tracewell command."""

import gzip
import json
import os
import pty
import signal
import stat
import subprocess

from harness import BUILD, FIXTURES, MIXED, Case, Server, fixture, wait_for
from tracedat import Machine


class Commands(Case):
    def upload(self, *arguments):
        return [json.loads(line) for line in self.server.client("upload", "--json", *arguments)[0].splitlines()]

    def test_upload_prints_each_trace_once_it_is_ready(self):
        traces = self.upload(MIXED, FIXTURES / "ppc32-stack-v6.dat.zst", "--label", "a=1", "--host", "h")
        shown = [(trace["state"], trace["events"], trace["labels"], trace["host"]) for trace in traces]
        self.assertEqual(shown, [("ready", 16791, {"a": "1"}, "h"), ("ready", 5376, {"a": "1"}, "h")])
        with open(MIXED) as capture:
            self.assertIn("stdin  16791 events", self.server.client("upload", "-", stdin=capture)[0])

    def test_same_upload_again_makes_no_second_trace(self):
        first, again, relabelled = self.upload(MIXED), self.upload(MIXED), self.upload(MIXED, "--label", "a=1")
        self.assertEqual(first, again)
        self.assertNotEqual(first[0]["id"], relabelled[0]["id"])
        self.server.client("rm", first[0]["id"])
        self.assertEqual(self.upload(MIXED)[0]["events"], 16791)

    def test_directory_gives_only_captures_and_no_links(self):
        self.save("in/deep/no-suffix", gzip.compress(MIXED.read_bytes()))
        self.save("in/notes.dat", b"private")
        folder = self.save("in/empty", b"").parent
        (folder / "link.dat").symlink_to(MIXED)
        (folder / "linked").symlink_to(FIXTURES)
        self.assertEqual([trace["name"] for trace in self.upload(folder)], ["no-suffix"])
        self.assertIn(
            "no capture in the directory", self.server.client("upload", self.save("other/x", b"x").parent, status=1)[1]
        )

    def test_upload_resumes_after_either_side_is_killed(self):
        content = MIXED.read_bytes() + os.urandom(100 << 20)
        path = self.save("large.dat", content)

        def wait_for_journal(megabytes):
            journal = self.server.data / "journal"
            wait_for(lambda: sum(each.stat().st_size for each in journal.iterdir()) > megabytes << 20, "frames")

        with self.server.start_client("upload", path) as client:
            wait_for_journal(10)
            client.kill()
        (trace,) = self.server.traces()
        with self.server.start_client("upload", path) as client:
            wait_for_journal(50)
            self.server.kill()
            self.server.start()
            out, errors = client.communicate(timeout=60)
        line = f"{trace['id']}  large.dat  16791 events  {self.server.url}/#/traces/{trace['id']}\n"
        self.assertEqual((client.returncode, out), (0, line), errors)
        self.assertTrue(self.server.export(trace["id"]) == content)
        self.assertLess(
            sum(each.stat().st_size for each in (self.server.data / "journal").iterdir()), len(content) + (1 << 20)
        )

    def test_exit_status_tells_what_went_wrong(self):
        junk = self.save("junk", b"junk")
        cases = [
            (1, "junk: the file is of no known format", ["upload", junk, MIXED]),
            (1, "No such file", ["upload", "/nonexistent"]),
            (1, "no trace matches", ["show", "nothing"]),
            (1, "none of the selected traces could be used", ["query", "junk"]),
            (2, "unknown option --lable", ["upload", "--lable", "a=b", MIXED]),
            (2, "key=value", ["upload", "--label", "a", MIXED]),
            (2, "usage: tracewell show", ["show"]),
            (2, 'did you mean "prev_pid"', ["events", MIXED.name, "-w", "prev_pd == 1"]),
            (2, "add --all", ["rm", "name=*"]),
            (2, "not a URL", ["ls", "--url", self.server.url.replace("https", "http")]),
            (2, "use 'tracewell events'", ["export", MIXED.name, "-o", junk.with_suffix(".csv")]),
            (2, "unknown command", ["frobnicate"]),
        ]
        for status, words, arguments in cases:
            with self.subTest(words):
                self.assertIn(words, self.server.client(*arguments, status=status)[1])
        with open("/dev/full", "w") as full:
            self.assertIn("No space", self.server.client("ls", stdout=full, status=1)[1])
        self.assertEqual(len(self.server.traces()), 2)
        self.server.stop()
        for arguments in ["ls"], ["upload", MIXED]:
            self.assertIn("Connection refused", self.server.client(*arguments, status=3)[1])

    def test_token_is_not_sent_to_another_server(self):
        other = Server()
        self.addCleanup(other.close)
        for arguments in ["ls"], ["upload", MIXED]:
            self.assertIn("token was not sent", self.server.client(*arguments, "--url", other.url, status=1)[1])
        wrong_secret = {**self.server.environment(), "TRACEWELL_TOKEN": other.token[:52] + self.server.token[52:]}
        self.assertIn("did not issue", self.server.client("upload", MIXED, env=wrong_secret, status=1)[1])

    def test_symbols_are_added_with_a_token_that_can_only_send(self):
        program = self.save("workload", fixture("i386-workload.zst"))
        self.assertIn(str(program), self.server.with_token("ingest").client("symbols", "add", program)[0])

    def test_login_serves_later_commands(self):
        bare = {"HOME": str(self.server.scratch)}
        self.assertIn("tracewell login", self.server.client("ls", env=bare, status=1)[1])
        self.server.client("login", self.server.url + "/", env=bare, stdin_text=f"\ufeff {self.server.token}\r\n")
        saved = self.server.scratch / ".config/tracewell/login.json"
        self.assertEqual(stat.S_IMODE(saved.stat().st_mode), 0o600)
        self.assertIn("16791 events", self.server.client("upload", MIXED, env=bare)[0])

    def test_tables_are_aligned_and_json_is_exact(self):
        machine = Machine()
        samples = [machine.sample(5, 2**64 - 1, "日本".encode()), machine.sample(-100, 1, b"latin")]
        (trace,) = self.upload(self.save("t.dat", machine.file(machine.ring(enumerate(samples)))))
        query = ["query", "t.dat", "-g", "word, bucket(number, 1)", "-s", "max(big)"]
        self.assertEqual(
            self.server.client(*query)[0].splitlines(),
            [
                "word   bucket(number, 1)              max(big)",
                "latin               -100                     1",
                "日本                   5  18446744073709551615",
            ],
        )
        self.assertEqual(json.loads(self.server.client(*query, "--json")[0])["rows"][1][2], 2**64 - 1)
        self.assertIn("   4    7      1  ####", self.server.client("query", "-s", "histogram(number)")[0])
        self.assertIn("big=18446744073709551615", self.server.client("events", "last=1")[0])
        self.assertEqual(json.loads(self.server.client("show", "t.dat", "--json")[0]), trace)
        self.assertEqual(json.loads(self.server.client("ls", "--json", "--int64", "string")[0])["events"], "2")
        self.assertRegex(self.server.client("show", trace["id"])[0], r"test:sample +2  number big word")

    def test_events_are_lines_with_the_names_of_values_and_stacks(self):
        (trace,) = self.upload(FIXTURES / "ppc32-stack-v6.dat.zst")
        events, lines = self.server.events(trace["id"], limit=500), []
        for event in events:
            fields = {**event["fields"], **event.get("symbolic", {})}
            heading = f"{event['ts'] / 1e9:.9f} [{event['cpu']}] {event['task']['comm']}/{event['task']['tid']}"
            lines.append(" ".join([heading, event["type"], *(f"{k}={v}" for k, v in fields.items() if k != "caller")]))
            lines += [frame.get("symbol", frame["addr"]) for frame in event.get("stack", [])]
        shown = self.server.client("events", "last=1", "-n", "500")[0].splitlines()
        self.assert_same_list([line.split() for line in shown], [line.split() for line in lines])
        self.assertGreater(len(lines), len(events))

    def test_loss_is_never_silent(self):
        self.upload(FIXTURES / "ppc32-lost-v7.dat.zst")
        for arguments in ["query"], ["events", "last=1", "-n", "1", "--json"], ["export", "last=1", "-f", "text"]:
            self.assertIn("events are missing: ring overrun", self.server.client(*arguments)[1])

    def test_closed_pipe_ends_the_output_quietly(self):
        self.upload(MIXED)
        with self.server.start_client("events", "last=1") as client:
            client.stdout.close()
            self.assertEqual((client.stderr.read(), client.wait()), ("", -signal.SIGPIPE))

    def test_export_leaves_a_whole_file_or_none(self):
        self.upload(MIXED)
        target = self.server.scratch / "out" / "trace.dat"
        target.parent.mkdir()
        self.server.client("export", "last=1", "-o", target, "-f", "pdf", status=2)
        self.assertEqual(list(target.parent.iterdir()), [])
        self.server.client("export", "last=1", "-o", target)
        self.assertTrue(target.read_bytes() == MIXED.read_bytes())
        self.server.client("export", "last=1", "-o", target.with_suffix(".txt"))
        self.assertIn(" sched_switch: ", target.with_suffix(".txt").read_text())

    def test_export_through_a_link_keeps_the_old_file_until_the_new_is_whole(self):
        self.upload(MIXED)
        old, link = self.save("old.dat", b"old"), self.server.scratch / "link.dat"
        link.symlink_to(old)
        self.server.client("export", "no-such-trace", "-o", link, status=1)
        self.assertEqual(old.read_bytes(), b"old")
        self.server.client("export", "last=1", "-o", link)
        self.assertTrue(link.is_symlink() and old.read_bytes() == MIXED.read_bytes())

    def test_interrupted_export_leaves_nothing(self):
        folder = self.server.scratch / "out"
        folder.mkdir()
        self.server.process.send_signal(signal.SIGSTOP)
        self.addCleanup(self.server.process.send_signal, signal.SIGCONT)
        with self.server.start_client("export", "last=1", "-o", folder / ("x" * 255)) as client:
            wait_for(lambda: list(folder.iterdir()), "the draft")
            client.terminate()
        self.assertEqual((client.returncode, list(folder.iterdir())), (-signal.SIGTERM, []))

    def test_progress_shows_on_a_terminal_only(self):
        self.assertEqual(self.server.client("upload", MIXED)[1], "")
        screen, terminal = pty.openpty()
        with self.server.start_client("upload", MIXED, "--name", "again", stderr=terminal) as client:
            client.communicate()
        self.assertRegex(os.read(screen, 4096), rb"\[#+ *\] +\d+%")
        os.close(screen)
        os.close(terminal)

    def test_every_command_has_help_with_examples(self):
        def help_of(*words):
            return subprocess.run(
                [BUILD / "tracewell", *words, "--help"], check=True, capture_output=True, text=True
            ).stdout

        commands = [line.split()[0] for line in help_of().splitlines() if line.startswith("  ")]
        self.assertEqual(len(commands), 18)
        for command in commands:
            self.assertIn(f"tracewell {command}", help_of(command).split("Examples:")[1])

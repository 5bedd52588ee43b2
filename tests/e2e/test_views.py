"""`tracewell views`, with DuckDB as the engine."""

import contextlib
import json
import shutil
import sqlite3
import subprocess

from engines import AnyEngine, samples
from harness import Case, wait_for


class Command(Case):
    def test_what_cannot_be_written_is_refused(self):
        self.assertIn("no trace", self.server.client("views", "spark", status=1)[1])
        self.server.upload(samples([1]))
        self.assertIn("no such events", self.server.client("views", "spark", "-t", "sched:*", status=1)[1])
        self.assertIn("neither spark nor duckdb", self.server.client("views", "hive", status=2)[1])
        self.assertIn("plain path", self.server.client("views", "duckdb", "--root", "/data/*", status=2)[1])


class DuckDB(AnyEngine, Case):
    dialect = "duckdb"

    def setUp(self):
        if not shutil.which("duckdb"):
            self.skipTest("duckdb is not on PATH; conda-forge has it as duckdb-cli")
        super().setUp()

    def ask(self, views, *statements):
        script = views + "".join(f"SELECT to_json(list([UNPACK(CAST(COLUMNS(*) AS VARCHAR))])) FROM ({each});\n"
                                 for each in statements)
        done = subprocess.run(["duckdb", "-bail", "-list", "-noheader"], input=script, capture_output=True, text=True)
        if done.returncode:
            raise OSError(done.stderr)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def merged_traces(self):
        traces = [self.server.upload(samples(range(first, first + 50)))["id"] for first in range(1, 9)]
        self.server.restart()
        wait_for(lambda: len(self.files()) == 1, "a merge")
        return traces

    def test_rows_that_await_a_rewrite_are_not_seen(self):
        deleted, indexed_again, shortened, *others = self.merged_traces()
        self.server.stop()
        self.server.maintain("reindex", indexed_again)
        with contextlib.closing(sqlite3.connect(self.server.data / "catalog.db")) as catalog, catalog:
            catalog.execute("UPDATE traces SET kept_from = 430 WHERE printf('%016x', id) = ?", [shortened])
            catalog.execute("CREATE TRIGGER no_rewrite BEFORE INSERT ON files WHEN new.rows > 50 "
                            "BEGIN SELECT raise(ABORT, 'not now'); END")
        self.server.start()
        self.server.trace(indexed_again, wait=1)
        self.server.call("DELETE", f"/v1/traces/{deleted}")
        self.assertEqual(["only" in file for file in self.files()], [True, False])
        [rows] = self.ask(self.views(), "SELECT trace, count(*) FROM test_sample GROUP BY 1")
        self.assertEqual(dict(rows), {shortened: "10", **dict.fromkeys([indexed_again, *others], "50")})

    def test_views_whose_files_have_gone_fail(self):
        first, _ = (self.server.upload(samples([number]))["id"] for number in (1, 2))
        views = self.views()
        self.server.call("DELETE", f"/v1/traces/{first}")
        wait_for(lambda: len(list(self.server.data.rglob("*.parquet"))) == 1, "the file to go")
        with self.assertRaisesRegex(OSError, "No files found"):
            self.ask(views, "SELECT count(*) FROM test_sample")

    def test_root_says_where_the_engine_sees_the_files(self):
        self.server.upload(samples([1, 2, 3]))
        mount = self.server.scratch / "it's\ta=mount"
        shutil.copytree(self.server.data / "tables", mount / "tables")
        views = self.views("--root", f"{mount}/")
        shutil.rmtree(self.server.data / "tables")
        self.assertNotIn("\t", views)
        self.assertEqual(self.ask(views, "SELECT sum(number) FROM test_sample"), [[["6"]]])

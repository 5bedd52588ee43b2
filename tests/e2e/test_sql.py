"""POST /v1/sql and `tracewell sql`, against SQLite itself over ordinary tables of the same events."""

import json
import sqlite3
import struct

from harness import BUILD, MIXED, Case, fixture
from sender import start_live
from test_query import capture_of, percentile, random_samples
from tracedat import Machine

TOP = 2**64 - 1


def plain_table_of(samples):
    plain = sqlite3.connect(":memory:")
    plain.execute("CREATE TABLE sample(ts INT, cpu INT, number INT, word TEXT)")
    plain.executemany("INSERT INTO sample VALUES (?, ?, ?, ?)", [(*s[:3], s[4]) for s in samples])
    return plain


class SqlCase(Case):
    def ask(self, sql, traces="", **more):
        return self.server.call("POST", "/v1/sql", {"sql": sql, "traces": traces, **more})

    def rows(self, sql, traces="", **more):
        return self.ask(sql, traces, **more)["rows"]


class Statements(SqlCase):
    def test_answers_are_those_of_ordinary_tables(self):
        samples = random_samples(6000)
        self.server.upload(capture_of(samples))
        plain = plain_table_of(samples)
        plain.execute("CREATE INDEX by_word ON sample(word, ts)")
        conditions = [
            "ts >= 1700 AND ts < 2400",
            "ts > 1700 AND ts <= 2400",
            "ts = 1707",
            "ts IN (1707, 1714, 5)",
            "ts != 1707 AND ts < 1800.5",
            "ts > 9223372036854775807",
            "number = '7'",
            "number = 7.0",
            "number < -490 OR word = 'w5'",
            "number = 3 OR cpu = 1 AND number = 4 OR word = 'w7'",
            "number IN (1, '2', NULL)",
            "number IN (SELECT number FROM sample WHERE cpu = 0 AND word < 'w11')",
            "number NOT IN (1, 2) AND word IN ('w1', 'w2')",
            "word = 'W5' COLLATE NOCASE",
            "word GLOB 'w1*' AND word GLOB 'w[^1]?' IS 0 AND word LIKE 'W1_'",
            "word GLOB 'w[^12]5'",
            "word > 5 AND number = NULL",
            "word >= 'w98' AND number BETWEEN -100 AND 100",
            "ts > (SELECT max(ts) - 70 FROM sample)",
        ]
        statements = [f"SELECT ts, word FROM sample WHERE {condition} ORDER BY ts" for condition in conditions] + [
            "SELECT ts FROM sample WHERE cpu = 1 ORDER BY ts DESC LIMIT 7",
            "SELECT min(ts), max(ts), sum(number), count(DISTINCT word) FROM sample",
            "SELECT word, cpu, count(*), sum(number) FROM sample GROUP BY word, cpu",
            "SELECT number, count(*) FROM sample GROUP BY number ORDER BY number DESC",
            "SELECT number, count(*) FROM sample GROUP BY 1 HAVING count(*) > 9 ORDER BY 2, 1",
            "SELECT DISTINCT cpu, word FROM sample ORDER BY 1, 2",
            "SELECT number, ts FROM sample ORDER BY number, ts DESC",
            "SELECT ts, ts - lag(ts) OVER (PARTITION BY word ORDER BY ts) FROM sample ORDER BY ts",
            "SELECT sum(number) OVER (ORDER BY ts ROWS 3 PRECEDING) FROM sample",
            "SELECT count(*), sum(a.ts - b.ts) FROM sample a JOIN sample b USING (word, cpu) WHERE b.number > 0",
            "SELECT count(*), count(b.ts) FROM sample a LEFT JOIN sample b ON b.ts = a.ts + a.number",
            "SELECT count(*) FROM sample a JOIN sample b ON b.number = a.cpu || '' WHERE a.ts < 1100",
            "SELECT count(*) FROM sample a, sample b WHERE a.ts < 1200 AND b.ts BETWEEN a.ts AND a.ts + 70",
            "SELECT (SELECT min(ts) FROM sample b WHERE b.word = a.word AND b.ts > a.ts) FROM sample a ORDER BY ts",
            "SELECT (SELECT number FROM sample b WHERE b.word = a.word AND b.ts < a.ts ORDER BY ts DESC LIMIT 1)"
            " FROM sample a ORDER BY ts",
            "SELECT (SELECT max(n) FROM (SELECT count(*) n FROM sample b WHERE b.number < a.number GROUP BY cpu))"
            " FROM sample a WHERE ts < 1100 ORDER BY ts",
        ]
        for sql in statements:
            with self.subTest(sql):
                self.assert_same_list(self.rows(sql), [list(row) for row in plain.execute(sql)])

    def test_aggregates_of_folded_rows_are_those_of_all_rows(self):
        samples = [(ts, cpu, number // 200, 0, word[:2]) for ts, cpu, number, _, word in random_samples(40000)]
        self.server.upload(capture_of(samples))
        plain = plain_table_of(samples)
        plain.create_function("bucket", 2, lambda value, width: value // width * width)
        for sql in (
            "count(*), count(), count(nullif(number, 0)), sum(number), avg(cpu), total(number), min(word) FROM sample",
            "count(*), sum(cpu), avg(cpu), total(cpu) FROM sample WHERE upper(word) = 'NONE'",
            "upper(word), sum(number * (cpu + 1)), count(DISTINCT cpu), sum(DISTINCT cpu) FROM sample GROUP BY 1",
            "word, count(/* all */ *) FILTER (WHERE cpu = 1) FROM sample GROUP BY 1 HAVING count(*) > 9 ORDER BY 2, 1",
            "count(*) FROM sample WHERE number = 1 OR word = 'w2'",
            "cpu, min(s.ts), max(ts), count(*) FROM sample AS s WHERE number > 0 GROUP BY 1",
            "max(ts), word, number FROM sample",
            "min(ts) FROM sample WHERE word LIKE '_9'",
            "bucket(ts, 50000), cpu, count(*) FROM sample GROUP BY 1, 2",
            "bucket(ts, 50000), max(ts), count(*) FROM sample GROUP BY 1",
            "bucket(ts, 50000), bucket(ts, 30000), count(*) FROM sample GROUP BY 1, 2",
            "sum(ts), max(ts % 1000), count(*) FROM sample",
            "sum(s.'ts') FROM sample s",
            "length(group_concat(cpu)), count(*) FROM sample",
            "count(DISTINCT rowid) FROM sample",
            'count(*) FROM sample "where", json_each(\'[1, 2]\')',
            "max(cpu, 1) FROM sample ORDER BY 1",
            "DISTINCT word, cpu FROM sample ORDER BY 1, 2",
        ):
            with self.subTest(sql):
                answer, expected = self.ask("SELECT " + sql), plain.execute("SELECT " + sql)
                self.assertEqual(answer["columns"], [column[0] for column in expected.description])
                self.assert_same_list(answer["rows"], [list(row) for row in expected])
        numbers = [s[2] for s in samples]
        self.assertEqual(
            self.rows("SELECT median(number), percentile(number, 15), sum(unsigned(-1)) FROM sample"),
            [[percentile(numbers, 50), percentile(numbers, 15), TOP * len(samples)]],
        )
        self.assert_refused(400, "wrong number of arguments", self.ask, "SELECT sum(cpu, 2) FROM sample")

    def test_conditions_narrow_the_scan_and_a_join_reads_each_side_once_or_twice(self):
        samples = random_samples(100000)
        self.server.upload(capture_of(samples))
        stats = self.ask("SELECT count(*) FROM sample WHERE ts < 8000 AND word IN ('w1', 'w2')")["stats"]
        self.assertEqual(stats["events_matched"], sum(s[0] < 8000 and s[4] in ("w1", "w2") for s in samples))
        self.assertEqual(self.ask("SELECT * FROM events WHERE ts < 5")["stats"]["events_scanned"], 0)
        answer = self.ask("SELECT count(*) FROM sample a JOIN sample b USING (big)")
        self.assertEqual(answer["rows"], [[len(samples)]])
        self.assertLessEqual(answer["stats"]["events_scanned"], 3 * len(samples))

    def test_percentiles_are_those_of_queries(self):
        samples = random_samples(3000)
        self.server.upload(capture_of(samples))
        numbers, bigs = [s[2] for s in samples], [s[3] for s in samples]
        self.assertEqual(
            self.rows(
                "SELECT median(number), percentile(number, 0.1), p99(unsigned(big)), p90(number / 4.0) FROM sample"
            ),
            [[percentile(numbers, 50), percentile(numbers, 0.1), percentile(bigs, 99), percentile(numbers, 90) / 4]],
        )
        self.assert_same_list(
            self.rows("SELECT median(number) OVER (ORDER BY ts ROWS 4 PRECEDING) FROM sample"),
            [[percentile(numbers[: i + 1][-5:], 50)] for i in range(len(numbers))],
        )
        self.assert_refused(400, "0 to 100", self.ask, "SELECT percentile(number, 101) FROM sample")
        self.assert_refused(400, "takes numbers", self.ask, "SELECT median(word) FROM sample")

    def test_unsigned_values_are_exact_or_the_statement_is_refused(self):
        machine, bigs = Machine(), [5, TOP, 2**63, 2**63 - 1]
        self.server.upload(machine.file(machine.ring((i, machine.sample(-i, big)) for i, big in enumerate(bigs))))
        for sql, rows in {
            "SELECT big FROM (SELECT * FROM sample) ORDER BY unsigned(big)": [[big] for big in sorted(bigs)],
            "SELECT max(unsigned(big)), sum(unsigned(big)), sum(number) FROM sample": [[TOP, sum(bigs), -6]],
            "SELECT big & 7, address(big) FROM sample WHERE big = 0xffffffffffffffff": [[7, hex(TOP)]],
            f"SELECT number FROM sample WHERE unsigned(big) >= unsigned('{2**63}')": [[-1], [-2]],
            "SELECT unsigned(big) FROM sample WHERE ts = 1 UNION ALL SELECT -1": [[TOP], [-1]],
            "SELECT bucket(-5, 4), bucket(2500000, '1ms'), ns('2us')": [[-8, 2000000, 2000]],
        }.items():
            self.assertEqual(self.rows(sql), rows, sql)
        for sql in (
            "max(big) FROM sample",
            "1 FROM sample s WHERE 4 < s.big",
            '1 FROM sample ORDER BY cpu, "big"',
            "* FROM (SELECT ts, big FROM sample) ORDER BY 2",
            "sum(size) FROM (SELECT big AS size FROM sample)",
            "big / 2 FROM sample",
            "big FROM sample UNION SELECT 1",
        ):
            self.assert_refused(400, "unsigned(big)", self.ask, "SELECT " + sql)
        high = self.server.upload(machine.file(machine.ring((1, machine.sample(0, big)) for big in bigs[1:3])))["id"]
        self.assertEqual(self.rows("SELECT big FROM sample ORDER BY big", high), [[2**63], [TOP]])
        self.server.call("DELETE", "/v1/traces/" + high)
        self.assert_refused(400, "0xffffffffffffffff", self.ask, f"SELECT 1 FROM sample WHERE big = {TOP}")
        quoted = self.server.call(
            "POST", "/v1/sql", {"sql": "SELECT big, fields FROM events WHERE ts=1"}, int64="string"
        )
        self.assertEqual(quoted["rows"], [[str(TOP), {"number": "-1", "big": str(TOP), "word": ""}]])

    def test_tables_hold_the_events_of_every_format(self):
        for name in (MIXED.name, "ppc32-perf-pipe-sched.data.zst", "amd64-ctf-lttng-kernel.tar.zst"):
            trace = self.server.upload(fixture(name), label="ci-job=7", host="h")
            events = self.server.events(trace["id"])
            self.assert_same_list(
                self.rows("SELECT ts, type, cpu FROM events ORDER BY ts", trace["id"]),
                [[event["ts"], event["type"], event.get("cpu")] for event in events],
            )
            self.assert_same_list(
                self.rows("SELECT next_comm, fields, labels_ci_job FROM sched_switch ORDER BY ts", trace["id"]),
                [[e["fields"]["next_comm"], e["fields"], "7"] for e in events if e["type"].endswith("sched_switch")],
            )
            self.assertEqual(
                self.rows('SELECT count(*) FROM "sched*"', trace["id"]),
                [[sum(event["type"].startswith("sched") for event in events)]],
            )
        self.assertEqual(
            self.rows("SELECT format, count(*) = events, labels FROM events JOIN traces USING (trace) GROUP BY 1"),
            [[name, 1, {"ci-job": "7"}] for name in ("ctf", "ftrace", "perf")],
        )
        self.assertIn(["symbolic_prev_state", "TEXT"], self.rows("SELECT name, type FROM columns"))

    def test_live_trace_is_read_up_to_now(self):
        machine = Machine()
        sender = start_live(self.server, machine, wall_offset_ns=10**18)
        self.addCleanup(sender.hang_up)
        sender.watermark(5)
        self.assertEqual(self.rows("SELECT count(number) FROM sample"), [[0]])
        sender.ring(0, machine.numbered([1, 2, 3]))
        sender.watermark(25)
        sql = "SELECT time, number FROM sample WHERE time > ns('2001-09-09T01:46:40.00000001Z')"
        self.assertEqual(self.rows(sql), [["2001-09-09T01:46:40.000000020Z", 2]])

    def test_any_value_is_valid_json(self):
        self.server.upload(capture_of(random_samples(1)))
        sql = "SELECT x'', x'00ff', CAST(x'ff00' AS TEXT), '', 1e999, unsigned(NULL), p50(NULL), sum(NULL)"
        self.assertEqual(self.rows(sql), [["", "00ff", "\ufffd\0", "", "Infinity", None, None, None]])
        for sql in "SELECT ns(x'')", "SELECT address(x'')", "SELECT bucket(1, 0)", "SELECT unsigned(1.5)":
            self.assert_refused(400, "take", self.ask, sql)

    def test_fields_whose_names_clash_are_all_there(self):
        machine = Machine()
        names = ["cpu", "Type", "task_comm", "a", "A"]
        machine.define("test", "clash", 5, [(f"int {name}", 8 + 4 * i, 4, 1) for i, name in enumerate(names)], '""')
        self.server.upload(machine.file(machine.ring([(1, machine.payload(5, struct.pack("<5i", *range(5))))])))
        sql = "SELECT fields_cpu, fields_Type, fields_task_comm, a, fields_A, task_comm FROM clash"
        self.assertEqual(self.rows(sql), [[0, 1, 2, 3, 4, "seven"]])


class Refusals(SqlCase):
    def test_only_a_select_runs(self):
        self.server.upload(capture_of(random_samples(10)))
        target = self.server.scratch / "made.db"
        for sql in (
            f"ATTACH '{target}' AS other",
            f"VACUUM INTO '{target}'",
            "CREATE TABLE t(a)",
            "DELETE FROM traces RETURNING trace",
            "PRAGMA temp_store = FILE",
            "BEGIN",
        ):
            self.assert_refused(400, "must be a SELECT", self.ask, sql)
        self.assertFalse(target.exists())
        for sql, words in {
            "SELECT load_extension('none')": "not authorized",
            "SELECT * FROM dbstat": "no such table",
            "SELECT 1; SELECT 2": "one statement",
            " -- nothing": "one statement",
            "SELECT ?": "parameter",
            "SELECT * FROM sampel": 'did you mean "test:sample"',
            'SELECT "wrod" FROM sample': 'did you mean "word"',
            "SELECT task.comm FROM sample": "write _ for the dot",
            "SELECT 1 FROM sample WHERE time > '2027-01-02T03:04:05Z'": "ns('2027-01-02T03:04:05Z')",
            "SELEC 1": "syntax error",
        }.items():
            self.assert_refused(400, words, self.ask, sql)
        self.assert_refused(422, "100000 bytes", self.ask, "SELECT 1" + " " * 100000)
        self.assert_refused(400, "timeout must be", self.ask, "SELECT 1", timeout="1h")
        self.assert_refused(404, "no trace matches", self.ask, "SELECT 1", "name=none")

    def test_endless_statements_end(self):
        self.server.upload(capture_of(random_samples(10)))
        endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT "
        self.assert_refused(422, "timeout of 0.05 s", self.ask, endless + "count(*) FROM n", timeout="50ms")
        answer = self.ask(endless + "i FROM n", limit=2)
        self.assertEqual((answer["rows"], answer["stats"]["limited"]), ([[1], [2]], True))
        self.assert_refused(422, "too big", self.ask, "SELECT zeroblob(100000000)")
        if "sanitize" not in BUILD.name:  # AddressSanitizer cannot run under a memory limit
            self.server.stop()
            self.server.options = ("--worker-memory", "64")
            self.server.start()
            self.assert_refused(422, "--worker-memory", self.ask, endless + "printf('%999d', i) FROM n ORDER BY 1")
            self.assertEqual(self.rows("SELECT count(*) FROM events"), [[10]])

    def test_loss_and_unusable_traces_are_named(self):
        machine = Machine()
        lossy = self.server.upload(machine.file(machine.ring([(50, machine.sample(1))], lost=9)))["id"]
        self.assertEqual([(e["trace"], e["count"]) for e in self.ask("SELECT * FROM sample")["loss"]], [(lossy, 9)])
        self.assertEqual(self.ask("SELECT * FROM sample")["skipped"], [])
        self.assertEqual([entry["trace"] for entry in self.ask("SELECT time FROM sample")["skipped"]], [lossy])
        self.server.upload(machine.file(machine.numbered([1])))
        self.assert_refused(400, "different boots", self.ask, "SELECT * FROM sample WHERE ts < 99")
        self.assertEqual(self.rows(f"SELECT ts FROM sample WHERE ts < 99 AND trace = '{lossy}'"), [[50]])


class Command(SqlCase):
    def test_statement_comes_from_an_operand_or_a_file_as_editors_save_it(self):
        self.server.upload(capture_of(random_samples(10)), name="ten")
        sql = "-- how many\nSELECT count(*) AS n, char(27) AS c\nFROM sample;\n"
        table, _ = self.server.client("sql", "ten", "SELECT count(*) AS n, char(27) AS c FROM sample")
        self.assertEqual(table.split(), ["n", "c", "10", "\\x1b"])
        path = self.save("count.sql", sql.replace("\n", "\r\n").encode("utf-8-sig"))
        self.assertEqual(self.server.client("sql", "ten", "--file", path)[0], table)
        out, _ = self.server.client("sql", "--file", "-", "--json", "--to", "1014", stdin_text=sql)
        self.assertEqual(json.loads(out)["rows"], [[2, "\x1b"]])
        wide = self.save("wide.sql", sql.encode("utf-16"))
        self.assertIn("not text in UTF-8", self.server.client("sql", "--file", wide, status=2)[1])

"""POST /v1/query and filters, against answers worked out here from the same events."""

import fnmatch
import math
import random
import struct
from collections import Counter, defaultdict

from harness import MIXED, Case
from sender import start_live
from test_ctf import archive, tsdl
from tracedat import Machine


def random_samples(count, seed=1):
    """(ts, cpu, number, big, word): enough for several row groups, with few and many distinct values."""
    chance = random.Random(seed)
    words = [f"w{i}" for i in range(300)]
    return [
        (1000 + 7 * i, chance.randrange(3), chance.randrange(-500, 500), chance.getrandbits(64), chance.choice(words))
        for i in range(count)
    ]


def capture_of(samples):
    machine = Machine()
    rings = [
        [(ts, machine.sample(n, big, word.encode())) for ts, c, n, big, word in samples if c == cpu] for cpu in range(3)
    ]
    return machine.file(*map(machine.ring, rings))


def percentile(values, percent):
    return sorted(values)[max(math.ceil(len(values) * round(percent * 10) / 1000), 1) - 1]


class Aggregates(Case):
    def test_every_function_is_exact(self):
        samples = random_samples(80000)
        trace = self.server.upload(capture_of(samples))["id"]
        functions = {
            "count": len,
            "count_distinct": lambda values: len(set(values)),
            "sum": sum,
            "min": min,
            "max": max,
            "median": lambda values: percentile(values, 50),
            "p0": min,
            "p99.9": lambda values: percentile(values, 99.9),
            "p100": max,
        }
        groupings = {
            (): lambda s: (),
            ("cpu",): lambda s: (s[1],),
            ("word", "bucket(number, 300)"): lambda s: (s[4], s[2] // 300 * 300),
            ("bucket(ts, 100us)", "cpu"): lambda s: (s[0] // 100000 * 100000, s[1]),
        }
        select = [f"{name}({column})" for column in ("number", "big") for name in functions]
        for keys, key_of in groupings.items():
            with self.subTest(keys):
                groups = defaultdict(list)
                for sample in samples:
                    groups[key_of(sample)].append(sample)
                expected = [
                    [*key, *(f([s[column] for s in group]) for column in (2, 3) for f in functions.values())]
                    for key, group in sorted(groups.items())
                ]
                answer = self.server.query(trace, group_by=keys, select=select)
                self.assertEqual(answer["columns"], [*keys, *select])
                self.assert_same_list(answer["rows"], expected)
        ((mean,),) = self.server.query(trace, select=["avg(big)"])["rows"]
        self.assertAlmostEqual(mean / (sum(s[3] for s in samples) / len(samples)), 1, places=12)
        pairs = self.server.query(trace, group_by=["number", "word"], where="cpu != 1")["rows"]
        self.assertEqual({(n, w): c for n, w, c in pairs}, Counter((s[2], s[4]) for s in samples if s[1] != 1))

    def test_reals_have_percentiles(self):
        reals = [2.5, -0.25, 1e300, -7.0, 0.125, -1e-9, 2.5, 3.0]
        metadata = tsdl("le", "floating_point { exp_dig = 11; mant_dig = 53; align = 8; } x;")
        stream = b"".join(struct.pack("<Bd", 1, real) for real in [math.nan, *reals])
        trace = self.server.upload(archive({"metadata": metadata, "stream": stream}))["id"]
        rows = self.server.query(trace, select=[f"p{percent}(x)" for percent in (0, 20, 30, 50, 80, 100)])["rows"]
        self.assertEqual(rows, [[-7, -0.25, -1e-9, 2.5, 1e300, "NaN"]])

    def test_integers_are_quoted_within_arrays_of_structures(self):
        metadata = tsdl("le", "struct { integer { size = 8; signed = true; } x; string s; } all[2];")
        trace = self.server.upload(archive({"metadata": metadata, "stream": b'\1\xff1"2\\\0\7-3\0'}))["id"]
        (event,) = self.server.events(trace, int64="string")
        self.assertEqual(event["fields"], {"all": [{"x": "-1", "s": '1"2\\'}, {"x": "7", "s": "-3"}]})

    def test_filters_select_what_they_say(self):
        samples = random_samples(40000)
        trace = self.server.upload(capture_of(samples))["id"]
        filters = {
            "number < -490": lambda ts, cpu, n, big, word: n < -490,
            "number>=0x10&&number<=020": lambda ts, cpu, n, big, word: n == 16,
            "big > 18000000000000000000": lambda ts, cpu, n, big, word: big > 18 * 10**18,
            "big > -1 && big & 6": lambda ts, cpu, n, big, word: big & 6,
            "word == w7 || word ~ 'w2?5' && cpu == 1": lambda ts, cpu, n, big, word: word == "w7"
            or (fnmatch.fnmatch(word, "w2?5") and cpu == 1),
            '!(word !~ "w1*" || !(number != 3)) && ts < 5000': lambda ts, cpu, n, big, word: word[:2] == "w1"
            and n != 3
            and ts < 5000,
            "ts != 1007 && !(ts > 200000) && number > -501": lambda ts, cpu, n, big, word: 1007 != ts <= 200000,
            "ts == 280993 || number == 500 || number < -500": lambda ts, cpu, n, big, word: ts == 280993,
            "common_pid == 7 && COMM == seven && type == test:sample && CPU == 2": lambda ts, cpu, n, big, word: cpu
            == 2,
        }
        for where, holds in filters.items():
            with self.subTest(where):
                expected = [s[0] for s in samples if holds(*s)]
                self.assertTrue(0 < len(expected) <= len(samples))
                self.assert_same_list([event["ts"] for event in self.server.events(trace, where=where)], expected)
                self.assertEqual(self.server.query(trace, where=where)["rows"], [[len(expected)]])

    def test_window_includes_from_and_excludes_to(self):
        trace = self.server.upload(capture_of(random_samples(70000)))["id"]
        answer = self.server.query(
            trace, from_=1000 + 7 * 30000, to=str(1000 + 7 * 40000), select=["count()", "min(ts)"]
        )
        self.assertEqual(answer["rows"], [[10000, 1000 + 7 * 30000]])
        self.assertEqual(self.server.query(trace, from_="0.000001007", to="0.00000105")["rows"], [[7]])
        self.assertEqual(self.server.query(trace, to=1000, select=["count()", "sum(number)"])["rows"], [[0, None]])

    def test_counts_of_whole_tables_agree_with_those_of_rows(self):
        for host in "a", "b":
            trace = self.server.upload(MIXED.read_bytes(), host=host, label=f"{host}=1")
        events = self.server.events(trace["id"])
        for start, end in (trace["start"], trace["end"] + 1), (trace["start"], trace["end"]), (events[9]["ts"], 2**62):
            counts = Counter(event["type"] for event in events if start <= event["ts"] < end)
            answer = self.server.query(trace["id"], group_by=["type"], from_=start, to=end)
            self.assertEqual(dict(answer["rows"]), counts)
        answer = self.server.query("", group_by=["host", "labels.a"])
        self.assertEqual(answer["rows"], [["a", "1", len(events)], ["b", None, len(events)]])

    def test_histograms_cover_every_value_once(self):
        machine = Machine()
        values = [-(2**63), -5, -4, -1, 0, 1, 2, 3, 4, 2**63 - 1]
        trace = self.server.upload(machine.file(machine.ring(enumerate(map(machine.sample, values)))))["id"]
        (row,) = self.server.query(trace, select=["histogram(number)", "histogram(number, 5)"])["rows"]
        by_powers, even = ([tuple(entry.values()) for entry in cell] for cell in row)
        self.assertEqual(
            by_powers,
            [
                (-(2**63), -(2**63), 1),
                (-7, -4, 2),
                (-1, -1, 1),
                (0, 0, 1),
                (1, 1, 1),
                (2, 3, 2),
                (4, 7, 1),
                (2**62, 2**63 - 1, 1),
            ],
        )
        self.assertEqual(even[1:3], [(-5, -1, 3), (0, 4, 5)])

    def test_missing_column_is_null_and_matches_nothing(self):
        trace = self.server.upload(MIXED.read_bytes())
        switches = len(self.server.events(trace["id"], type="sched_switch"))
        rows = self.server.query(trace["id"], group_by=["next_prio"], order_by=["-next_prio"])["rows"]
        self.assertEqual(rows[-1], [None, trace["events"] - switches])
        self.assertEqual(self.server.query(trace["id"], where="!(next_prio < -9)")["rows"], [[switches]])

    def test_order_limit_and_quoted_integers(self):
        trace = self.server.upload(capture_of(random_samples(100)))["id"]
        query = {
            "traces": trace,
            "group_by": ["cpu"],
            "select": ["cpu", "count()"],
            "order_by": ["-count( )"],
            "limit": 2,
        }
        answer = self.server.call("POST", "/v1/query", query, int64="string")
        expected = Counter(s[1] for s in random_samples(100)).most_common(2)
        self.assertEqual(answer["rows"], [[str(cpu), str(count)] for cpu, count in expected])
        self.assertEqual((answer["stats"]["groups"], answer["stats"]["limited"]), ("3", True))

    def test_mistakes_are_named(self):
        trace = self.server.upload(MIXED.read_bytes())["id"]
        mistakes = [
            ('did you mean "next_comm"', {"group_by": ["next_com"]}),
            ('did you mean "task.comm"', {"type": "irq:*", "group_by": ["comm"]}),
            ('did you mean "sched:sched_switch"', {"type": "sched:sched_swich"}),
            ('column "nope"', {"where": "cpu == 99 && nope == 1"}),
            ("under symbolic.", {"where": 'prev_state == "S"'}),
            ("at character 5", {"where": "cpu = 1"}),
            ("closing quote", {"where": 'next_comm == "a'}),
            ("curly", {"where": "next_comm == \u201ca\u201d"}),
            ("64 levels", {"where": "(" * 100000}),
            ("needs a column of numbers", {"select": ["sum(next_comm)"]}),
            ("unknown function", {"select": ["p101(cpu)"]}),
            ("belongs in group_by", {"select": ["cpu"]}),
            ("neither group_by nor select", {"order_by": ["cpu"]}),
            ("width must be", {"group_by": ["bucket(ts, 0)"]}),
            ('unknown key "groupby"', {"groupby": ["cpu"]}),
            ("array of strings", {"group_by": "cpu"}),
            ("limit must be", {"limit": "5"}),
            ("with its zone", {"from": "2027-01-02T03:04:05"}),
            ('label "branch"', {"group_by": ["labels.branch"]}),
        ]
        for words, query in mistakes:
            with self.subTest(words):
                self.assert_refused(400, words, self.server.query, trace, **query)
        self.assert_refused(404, "no trace matches", self.server.query, "name=nothing")


class ManyTraces(Case):
    def upload(self, count, **parameters):
        machine = Machine()
        return self.server.upload(machine.file(machine.numbered(range(count))), **parameters)["id"]

    def record(self, **description):
        machine = Machine()
        machine.options = [(4, b"[mono]\0")]
        sender = start_live(self.server, machine, **description)
        sender.ring(0, machine.numbered(range(4), step=10**9))
        sender.close()
        return sender.id

    def test_selectors_choose_traces(self):
        ids = [
            self.upload(1, host="web-1", label=["service=db", "branch=main"]),
            self.upload(2, host="web-2", label="service=db"),
            self.upload(4, host="db-1", label="service=api", name="third"),
        ]
        selectors = {
            "": 7,
            "service=db": 3,
            " service = db , host != web-1 ": 2,
            "host=web-*,last=1": 2,
            "branch!=main": 6,
            "name=th*,age<1h": 4,
            f"{ids[0]},{ids[2]},{ids[0]}": 5,
        }
        for selector, total in selectors.items():
            self.assertEqual(self.server.query(selector)["rows"], [[total]], selector)
        self.assertEqual(self.server.traces(select="age>1h"), [])
        rows = self.server.query("", group_by=["labels.branch", "host", "trace"])["rows"]
        self.assertEqual(rows, [["main", "web-1", ids[0], 1], [None, "db-1", ids[2], 4], [None, "web-2", ids[1], 2]])

    def test_unusable_traces_are_named(self):
        self.upload(3)
        failed = self.assert_refused(422, "", self.server.upload, b"junk").body["trace"]["id"]
        answer = self.server.query("")
        self.assertEqual((answer["rows"], [entry["trace"] for entry in answer["skipped"]]), ([[3]], [failed]))

    def test_clocks_of_different_boots_never_mix(self):
        self.record(boot_id="a", wall_offset_ns=10**18, host="a")
        self.record(boot_id="a", wall_offset_ns=10**18, host="a")
        self.record(boot_id="b", wall_offset_ns=10**18 + 2 * 10**9, host="b")
        unanchored = self.upload(5)
        self.assertEqual(self.server.query("host=a", from_=10**9)["rows"], [[6]])
        for query in {"from": 5}, {"where": "ts > 5"}, {"group_by": ["bucket(ts, 1s)"]}:
            self.assert_refused(400, "use time", self.server.query, "host=?", **query)
        answer = self.server.query("", from_="2001-09-09T03:46:41+02:00", group_by=["bucket(time, 2s)"])
        self.assertEqual(
            answer["rows"], [[f"2001-09-09T01:46:{s}.000000000Z", n] for s, n in ((40, 2), (42, 6), (44, 2))]
        )
        self.assertEqual([entry["trace"] for entry in answer["skipped"]], [unanchored])
        self.assert_refused(400, "wall clock", self.server.page, unanchored, from_="-15m")

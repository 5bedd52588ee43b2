"""What any outside engine must answer through the views that `tracewell views` prints."""

import json
import re

from harness import MIXED, fixture, wait_for
from sender import start_live
from tracedat import Machine

AWKWARD = "it's; \"${x}\" \\ `--` /* é😀"
CAPTURES = [MIXED.name, "ppc32-lost-v7.dat.zst", "s390x-instance-v6.dat.zst", "ppc32-stack-v6.dat.zst",
            "amd64-listen.dat", "ppc32-perf-pipe-sched.data.zst", "s390x-perf-pipe.data.zst",
            "amd64-ctf-lttng-kernel.tar.zst", "s390x-ctf-ust-types.tar.zst"]


def view_name(event_type):
    return re.sub("[^a-z0-9]", "_", event_type.lower())


def capture_of(fields, layout, rows):
    """Events of the type test:drift, as one kernel has it."""
    machine = Machine()
    machine.define("test", "drift", 101, fields, '"drift"')
    return machine.file(machine.ring(
        (10 + at, machine.payload(101, machine.pack(layout, *row))) for at, row in enumerate(rows)))


def samples(numbers):
    machine = Machine()
    return machine.file(machine.numbered(numbers))


class AnyEngine:
    """For a Case with `dialect`, and ask(views, *statements): each one's rows, as lists of strings and None."""

    def files(self, **parameters):
        return self.server.call("GET", "/v1/tables", **parameters)["files"]

    def placement(self):
        """The options that say where the engine sees the files."""
        return []

    def views(self, *arguments):
        return self.server.client("views", self.dialect, *arguments, *self.placement())[0]

    def assert_agrees(self, selector, *questions):
        """A question is a type, and the columns to group by and to select, as /v1/query takes them."""
        statements, expected = [], []
        for event_type, groups, measures in questions:
            columns = [re.sub(r"^labels_(\w+)", r"labels['\1']", each.replace("fields.", "").replace(".", "_"))
                       for each in groups + measures]
            statements.append(f"SELECT {', '.join(columns).replace('count()', 'count(*)')} "
                              f"FROM {view_name(event_type)} GROUP BY ALL")
            rows = self.server.query(selector, type=event_type, group_by=groups, select=measures, limit=100000)["rows"]
            expected.append([[None if value is None else str(value) for value in row] for row in rows])
            self.assertTrue(rows)
        answers = self.ask(self.views(selector), *statements)
        for statement, found, rows in zip(statements, answers, expected, strict=True):
            self.assertEqual(sorted(found, key=repr), sorted(rows, key=repr), statement)

    def test_aggregates_over_several_kernels_and_tracers_are_those_of_a_query(self):
        for number, name in enumerate(CAPTURES):
            self.server.upload(fixture(name), host=f"host{number % 4}", label=f"file={name}")
        switches = "sched:sched_switch"
        self.assertGreater(len({file["schema"] for file in self.files(type=switches)}), 2)
        self.assert_agrees(
            "",
            (switches, ["host", "next_comm", "symbolic.prev_state"], ["count()", "sum(next_pid)", "max(prev_state)"]),
            (switches, ["trace", "cpu", "task.pid", "task.comm"], ["count()", "min(ts)", "max(ts)"]),
            ("kmem:kmalloc", ["trace", "symbolic.gfp_flags"], ["sum(bytes_req)", "max(bytes_alloc)"]))
        self.assert_agrees("host=host1", (switches, ["labels.file"], ["count()"]))
        self.assert_agrees("file=*lttng*", ("sched_switch", ["prev_comm"], ["count()", "sum(prev_tid)"]))

    def test_fields_that_differ_between_kernels_are_united_exactly(self):
        top = 2**64 - 1
        old = [("s64 size", 8, 8, 1), ("u64 big", 16, 8, 0), ("u32 mode", 24, 4, 0), ("int cpu", 28, 4, 1)]
        new = [("u64 size", 8, 8, 0), ("u64 big", 16, 8, 0), ("char mode[4]", 24, 4, 0), ("u16 order[2]", 28, 4, 0),
               ("int twin", 32, 4, 1), ("int TWIN", 36, 4, 1)]
        self.server.upload(capture_of(old, "qQIi", [(-2**63 + 1, top, 7, 9)]))
        rows = [(top - n, top - 3 * n, b"rw", 1, 2, 3, 4) for n in range(5000)]
        self.server.upload(capture_of(new, "QQ4s2Hii", rows))
        views, warnings = self.server.client("views", self.dialect, *self.placement())
        self.assertIn("fields.TWIN of test:drift was left out", warnings)
        self.assertEqual(
            self.ask(views, "SELECT mode, min(size), max(big), sum(big), max(cpu), max(fields_cpu) FROM test_drift "
                            "GROUP BY 1 ORDER BY 1",
                     "SELECT count(*) FROM test_drift e WHERE array_contains(e.order, 2)"),
            [[["7", str(-2**63 + 1), str(top), str(top), "0", "9"],
              ["rw", str(top - 4999), str(top), str(sum(top - 3 * n for n in range(5000))), "0", None]], [["5000"]]])

    def test_each_row_is_seen_once_through_merges_and_deletions(self):
        question = "test:sample", ["trace"], ["count()", "sum(number)"]
        traces = [self.server.upload(samples(range(first, first + 50)))["id"] for first in range(1, 10)]
        wait_for(lambda: len(self.files()) < 8, "a merge")
        self.assert_agrees("", question)
        self.server.call("DELETE", f"/v1/traces/{traces[3]}")
        wait_for(lambda: not any("only" in file for file in self.files()), "a rewrite")
        self.assert_agrees("", question)

    def test_traces_keep_their_text_and_say_what_they_lack(self):
        whole = self.server.upload(fixture("s390x-ctf-ust-types.tar.zst"), name=AWKWARD, label=f"note={AWKWARD}")
        lossy = self.server.upload(fixture("ppc32-lost-v7.dat.zst"))
        live = start_live(self.server, Machine())
        self.addCleanup(live.hang_up)
        views, warnings = self.server.client("views", self.dialect, *self.placement())
        self.assertRegex(warnings, f"{live.id} is live.*\n.*{lossy['id']} has lost data")
        first = self.server.page(whole["id"], limit=1)["events"][0]
        texts, states, times = self.ask(
            views, "SELECT name, labels['note'] FROM traces WHERE complete",
            "SELECT trace, state, loss FROM traces WHERE NOT complete ORDER BY state",
            f"SELECT min(time) FROM {view_name(first['type'])}")
        self.assertEqual(texts, [[AWKWARD, AWKWARD]])
        self.assertEqual([[trace, state, json.loads(loss)] for trace, state, loss in states],
                         [[live.id, "live", []], [lossy["id"], "ready", lossy["loss"]]])
        self.assertEqual(times, [[str(first["ts"])]])  # LTTng's clock begins in 1970

"""tracewell compare, on runs whose differences are known."""

import json
import random
from xml.etree import ElementTree

from harness import Case
from kerneldat import Kernel
from perfdata import Pipe

PASS, ERROR, USAGE, FAIL, INCONCLUSIVE = 0, 1, 2, 4, 5


class CompareCase(Case):
    def add_runs(self, side, durations, calls=3, kernel=Kernel):
        """A run for each duration, in which each read takes that long."""
        for duration in durations:
            run = kernel()
            for number in range(calls):
                run.call(10**6 * (number + 1), duration)
            self.server.upload(run.file(), label=f"side={side}", name=f"run-{len(self.server.traces())}")

    def compare(self, *arguments, status=PASS):
        return self.server.client("compare", "side=base", "side=new", *arguments, status=status)

    def judge(self, check, status, *arguments):
        return json.loads(self.compare("--json", "-c", check, *arguments, status=status)[0])["checks"][0]


class Gate(CompareCase):
    def test_planted_regression_fails_and_twenty_unchanged_comparisons_pass(self):
        noise = random.Random(1)

        def add_runs(side, scale):
            for _ in range(5):
                run, speed = Kernel(), scale * noise.gauss(1, 0.02)
                for number in range(200):
                    run.call(10**6 * number, round(speed * noise.lognormvariate(9, 0.1)))
                self.server.upload(run.file(), label=f"side={side}")

        def gate(base, new, status):
            self.server.client("compare", f"side={base}", f"side={new}", "-c", "syscalls.p50 < +10%", status=status)

        for side in range(5):
            add_runs(side, 1)
        add_runs("slow", 1.2)
        for base in range(5):
            gate(base, "slow", FAIL)
            for new in set(range(5)) - {base}:
                gate(base, new, PASS)

    def test_limits_may_be_relative_absolute_or_floors(self):
        self.add_runs("base", [990, 1000, 1010])
        self.add_runs("new", [1190, 1200, 1210], calls=2)
        check = self.judge("syscalls[read].p99 < +10%", FAIL)
        self.assertEqual((check["base"], check["new"], check["verdict"]), (1000, 1200, "fail"))
        self.assertTrue(0.17 < check["low"] < check["change"] < check["high"] < 0.23)
        self.judge("syscalls.mean<=+0.3us", PASS)
        self.judge("syscalls.mean < +0.1us", FAIL)
        self.judge("syscalls.mean < +19%", INCONCLUSIVE)
        self.judge("syscalls.count > -1", PASS)
        self.judge("syscalls.count > -10%", FAIL)
        self.judge("syscalls.errors < +0", PASS)
        self.judge("span.max < +10% begin=sys_enter_read end='*:sys_exit_*' where=\"ret == 0\"", FAIL)

    def test_query_measure_of_a_type_that_the_base_lacks_is_zero(self):
        self.add_runs("base", [10, 10])
        self.add_runs("new", [10, 10], kernel=lambda: Kernel().add(1, "begin", 5, "").add(2, "begin", 6, ""))
        check = self.judge("query.sum(job) < +10 type=app:begin", FAIL)
        self.assertEqual((check["base"], check["new"]), (0, 11))
        self.assertIn("one side", self.judge("query.max(job) < +10%", INCONCLUSIVE)["reason"])

    def test_one_new_run_is_judged_by_the_noise_of_the_base(self):
        self.add_runs("base", [1000])
        self.add_runs("new", [1200])
        self.assertIn("noise", self.judge("syscalls.p50 < +10%", INCONCLUSIVE)["reason"])
        self.judge("syscalls.p50 < +10% exact", FAIL)
        self.judge("syscalls.p50 < +20% exact", PASS)
        self.add_runs("base", [990, 1010, 1000])
        self.judge("syscalls.p50 < +10%", FAIL)

    def test_lossy_new_run_keeps_the_gate_from_passing(self):
        def lossy():
            return Kernel().call(1, 1000).lose(1).call(5000, 1000)

        self.add_runs("base", [1000, 1000])
        self.add_runs("base", [9000], kernel=lossy)
        self.add_runs("new", [1000, 1000])
        self.assertIn("was left out: it lost 9.09%", self.compare("-c", "syscalls.p50 < +1%")[1])
        self.add_runs("new", [1000], kernel=lossy)
        self.assertIn("left out", self.judge("syscalls.p50 < +1%", INCONCLUSIVE)["reason"])
        self.judge("syscalls.p50 < -10%", FAIL)
        self.judge("syscalls.errors < +0", PASS, "--max-loss", "10%")

    def test_run_whose_pairs_are_mostly_dropped_is_left_out(self):
        self.add_runs("base", [10, 10], calls=1)
        self.add_runs("new", [10, 10], 1, lambda: Kernel().add(1, "sys_enter_read", 0).lose(1))
        self.assertIn("straddle", self.judge("syscalls.count < +0", INCONCLUSIVE, "--max-loss", "30%")["reason"])

    def test_check_that_measures_nothing_never_passes(self):
        self.add_runs("new", [10, 10])
        self.assertIn("no base run", self.judge("syscalls.count < +1%", INCONCLUSIVE)["reason"])
        self.add_runs("base", [10, 10])
        self.assertIn("selects", self.judge("syscalls[raed].count < +1%", INCONCLUSIVE)["reason"])
        self.assertIn("selects", self.judge("syscalls.count < +1% task=nobody", INCONCLUSIVE)["reason"])
        self.assertIn("sched_switch", self.judge("wakeup.p99 < +1%", INCONCLUSIVE)["reason"])
        self.server.client("compare", "side=base", "side=neu", "-c", "syscalls.count < +1%", status=ERROR)

    def test_trace_that_both_sides_select_is_new_only(self):
        self.add_runs("base", [10, 10])
        self.add_runs("new", [20])
        answer = json.loads(self.server.client("compare", "last=9", "last=1", "--json")[0])
        self.assertEqual((len(answer["base"]), len(answer["new"]), answer["verdict"]), (2, 1, None))

    def test_mistakes_in_checks_are_named(self):
        self.add_runs("base", [10])
        self.add_runs("new", [10])
        mistakes = {
            "p99 < +1%": "must begin with a measure",
            "syscalls.p99 < 10%": "with a sign",
            "syscalls.p99 < +nan%": "with a sign",
            "syscalls.p99 < +10 %": '"%" is not an option',
            "syscalls.p99": "followed by a limit",
            "syscalls.p99 < +10": "give its limit a unit",
            "syscalls.count < +1ms": "not a duration",
            "syscalls.p98 < +1%": "there are: count errors",
            "syscalls.p99 < +1% task='a": "closing quote",
            "syscalls.p99 < +1% mode=off-cpu": '"mode"',
            "query.max(task.comm) < +1%": "not a number",
        }
        for check, words in mistakes.items():
            self.assertIn(words, self.compare("-c", check, status=USAGE)[1])

    def test_file_of_checks_may_be_saved_on_windows(self):
        self.add_runs("base", [10, 10])
        self.add_runs("new", [20, 20])
        text = "syscalls.count < +1% task=seven\r\n\r\n  # latency\rsyscalls.p50 < +10%\t"
        out = self.compare("--json", "--checks", self.save("checks", text.encode("utf-8-sig")), status=FAIL)[0]
        self.assertEqual([check["verdict"] for check in json.loads(out)["checks"]], ["pass", "fail"])
        for content, words in (text.encode("utf-16"), "UTF-8"), (b"# none\n", "no checks"), (b"\r\n\nx", "checks:3"):
            self.assertIn(words, self.compare("--checks", self.save("checks", content), status=USAGE)[1])


class Output(CompareCase):
    def test_differences_are_found_without_being_named(self):
        self.add_runs("base", [1000, 1000], kernel=lambda: Kernel().call(1, 50, "write"))
        self.add_runs("new", [1500, 1500], kernel=lambda: Kernel().call(1, 50, "write"))
        out = self.compare("-n", "1")[0]
        self.assertRegex(out, r"syscalls\[read\]\.mean +1 us +1\.5 us +\+50\.0%")
        self.assertRegex(out, r"summary\.events +8 +8 +\+0\.0%")
        self.assertNotIn("syscalls[write]", out)

    def test_markdown_and_junit_keep_names_as_text(self):
        name = '<b>|`"&'
        self.add_runs("base", [10, 10], kernel=lambda: Kernel(tasks={7: name}))
        self.add_runs("new", [20, 20], kernel=lambda: Kernel(tasks={7: name}))
        checks = [f"syscalls[{name}].p50 < +1%", "syscalls.count < +1%", "cpu.time < +1%"]
        junit = self.server.scratch / "junit.xml"
        options = "--by", "comm", "--markdown", "-", "--junit", junit
        out = self.compare(*(f"-c{check}" for check in checks), *options, status=FAIL)[0]
        self.assertTrue(out.startswith("## Tracewell: fail\n"))
        self.assertIn('| `` syscalls[<b>\\|`"&].p50 < +1% `` | 10 ns | 20 ns | +100.0% |', out)
        cases = ElementTree.parse(junit).findall("testsuite/testcase")
        self.assertEqual([case.get("name") for case in cases], checks)
        self.assertEqual([case[0].tag for case in cases], ["failure", "system-out", "skipped"])

    def test_stacks_are_compared_run_for_run(self):
        for side, hot, name in ("base", 2, "a"), ("base", 2, "b"), ("new", 6, "c"):
            pipe = Pipe()
            pipe.mmap(5, 0x1000, "/bin/shop", 1)
            for time, address in enumerate([0x1010] * hot + [0x1020] * 3):
                pipe.sample(5, 10 + time, address)
            self.server.upload(bytes(pipe.bytes), label=f"side={side}", name=name)
        self.assertAlmostEqual(self.judge("flame[shop+0x10].self < +50%", FAIL)["change"], 2)
        graph = ElementTree.fromstring(self.compare("--svg", "-")[0])
        titles = {title.text.split()[0]: title.text for title in graph.iterfind(".//{*}title")}
        self.assertRegex(titles["shop+0x10"], r"6000 .*\+200.0% from 2000")

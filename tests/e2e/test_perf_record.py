"""perf on this machine: symbols, and live streams."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

from harness import Case, wait_for

PROGRAM = r"""
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>
#define SPIN(n) for (volatile long i = 0; i < (n); i = i + 1)
namespace shop { struct Till { void add(long); }; void Till::add(long n) { SPIN(n); } }
extern "C" void rusty(long) asm("_ZN4shop4cart5total17h0123456789abcdefE");
void rusty(long n) { SPIN(n); }
static void serve(long n) { shop::Till().add(2 * n); rusty(n); SPIN(n); }
extern "C" { __attribute__((section("jit"))) void compiled(long n) { SPIN(n); } extern char __stop_jit[]; }

int main(int argc, char **argv) {
    for (long left = atol(argv[1]); left; left--)
        serve(100000);
    if (argc > 2) {
        size_t size = __stop_jit - (char *)compiled;
        char path[40], *code = (char *)mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
        FILE *map = fopen(path, "wx");
        fprintf(map, "%lx %zx hot script loop\n", (long)memcpy(code, (void *)compiled, size), size);
        fclose(map);
        __builtin___clear_cache(code, code + size);
        ((void (*)(long))code)(50000000);
        fprintf(stderr, "%s\n", path);
    }
}
"""
FUNCTIONS = {"shop::Till::add", "shop::cart::total", "serve"}


class PerfCase(Case):
    def setUp(self):
        super().setUp()
        self.program, self.capture = self.server.scratch / "shop", self.server.scratch / "perf.data"
        probe = subprocess.run(["perf", "record", "-N", "-e", "cpu-clock", "-o", "-", "true"], capture_output=True)
        if probe.returncode:
            self.skipTest("perf cannot record here")
        self.compile()

    def compile(self, *options, source=PROGRAM):
        command = ["g++", "-O0", "-g", "-Wl,--build-id", *options, "-xc++", "-", "-o", self.program]
        subprocess.run(command, input=source.encode(), check=True)

    def perf(self, *arguments):
        done = subprocess.run(["perf", *arguments], env=self.server.environment(), capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def record(self, *options, words=("600",)):
        return self.perf("record", "-N", "-e", "cpu-clock", "-o", self.capture, *options, self.program, *words)

    def upload(self, *arguments):
        return json.loads(self.server.client("upload", "--json", *(arguments or [self.capture]))[0])["id"]

    def names(self, trace, module=None):
        events = self.server.events(trace)
        return Counter(
            e["symbolic"]["ip"] for e in events if e["symbolic"].get("module") == str(module or self.program)
        )


class Symbols(PerfCase):
    def report(self, *options):
        """perf's counts for each function of the program, the C library and the kernel."""
        command = ["report", "-i", self.capture, "--stdio", "-g", "none", "-t", "|", "--show-nr-samples", *options]
        return [line.split("|") for line in self.perf(*command).stdout.splitlines() if re.match(r" *\d", line)]

    def test_counts_for_each_function_equal_perf_reports_after_the_binary_is_gone(self):
        for options in ["-g"], ["--call-graph", "dwarf"]:
            with self.subTest(options):
                self.compile()
                self.record(*options)
                own = Counter()
                for _, count, symbol, *_ in self.report("--no-children", "--sort", "symbol"):
                    own[symbol.strip()[4:]] += int(count)
                inclusive = self.report("--children", "--no-inline", "--sort", "symbol")
                trace = self.upload()
                self.program.unlink()
                self.server.stop()
                shutil.rmtree(self.server.data / "tables")  # all is made again, from what the server has
                self.server.start()
                self.server.client("query", trace, "-g", "symbolic.ip", status=3)
                self.server.trace(trace, wait=1)

                events = self.server.events(trace)
                found = Counter(event["symbolic"]["ip"] for event in events)
                self.assertLessEqual(FUNCTIONS, set(found))
                self.assertEqual(found.total(), own.total())
                for symbol in (name for name in own if not re.fullmatch(r"0x\w+|_init", name)):
                    self.assertEqual(found[symbol], own[symbol], symbol)
                shares = {
                    next(cell for cell in row if "[" in cell).strip()[4:]: float(row[0].strip(" %"))
                    for row in inclusive
                }
                for symbol in *FUNCTIONS, "main":
                    count = sum(any(frame.get("symbol") == symbol for frame in event["stack"]) for event in events)
                    self.assertAlmostEqual(100 * count / len(events), shares[symbol], delta=0.006, msg=symbol)

    def test_attributes_read_as_perf_evlist_prints_them(self):
        self.record("-k", "mono", "--call-graph", "dwarf", "-e", "page-faults/period=3/", words=["1"])
        events = self.server.trace(self.upload())["recorder"]["events"]
        printed = self.perf("evlist", "-v", "-i", self.capture).stdout.splitlines()
        self.assertEqual([f"{event['name']}: {event['attr']}" for event in events], printed)

    def test_another_binary_at_the_path_names_nothing_and_the_right_one_can_come_later(self):
        for options in [], ["--no-buildid"], ["--buildid-mmap"]:
            with self.subTest(options):
                source = PROGRAM + f'const char *variant = "{options}";'
                self.compile(source=source)
                self.record(*options)
                right = shutil.copy(self.program, self.server.scratch / "right")
                self.compile(source=source.replace("serve", "other"))
                trace = self.upload()
                self.assertEqual({name.split("+0x")[0] for name in self.names(trace)}, {"shop"})
                self.server.client("symbols", "add", right)
                self.assertEqual(FUNCTIONS <= set(self.names(trace)), options != ["--no-buildid"])

    def test_a_capture_gets_its_symbols_however_it_was_saved(self):
        self.compile("-Wl,--build-id=none")
        self.record("-z")
        expected = self.names(self.upload())
        self.assertLessEqual(FUNCTIONS, set(expected))
        subprocess.run(["gzip", "-k", self.capture], check=True)
        self.assertEqual(self.names(self.upload(f"{self.capture}.gz")), expected)
        with subprocess.Popen(["cat", self.capture], stdout=subprocess.PIPE) as cat:
            trace = json.loads(self.server.client("upload", "--json", "-", stdin=cat.stdout)[0])
        self.assertEqual(self.names(trace["id"]), expected)

    def test_a_separate_debug_file_is_found_and_symbols_are_sent_once(self):
        debug = f"{self.program}.debug"
        subprocess.run(["objcopy", "--only-keep-debug", self.program, debug], check=True)
        subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", self.program], check=True)
        self.record()
        self.assertLessEqual(FUNCTIONS, set(self.names(self.upload())))

        def journal_size():
            return sum(path.stat().st_size for path in (self.server.data / "journal").iterdir())

        before = journal_size()
        self.server.client("symbols", "add", self.program)
        self.assertEqual(journal_size(), before)
        self.assertEqual(len(self.server.traces()), 1)
        self.assertIn("not an ELF file", self.server.client("symbols", "add", self.capture, status=1)[1])

    def test_compiled_code_is_named_from_its_map(self):
        path = re.search(r"/tmp/perf-\d+\.map", self.record(words=["1", "jit"]).stderr)[0]
        self.addCleanup(os.unlink, path)
        self.assertEqual(set(self.names(self.upload(), path)), {"hot script loop"})

    def test_kallsyms_of_another_boot_is_refused(self):
        self.record("-e", "page-faults")
        other = self.save("kallsyms", b"0000000000001000 T _text\n")
        if not int(Path("/proc/kallsyms").read_text().splitlines()[-1].split()[0], 16):
            self.skipTest("the kernel's addresses are hidden")
        self.assertIn("another boot", self.server.client("upload", self.capture, "--kallsyms", other, status=1)[1])


class Live(PerfCase):
    def watch_and_interrupt(self, sender, leader):
        """Ctrl-C reaches the whole process group."""
        self.addCleanup(lambda: sender.returncode is None and os.killpg(leader.pid, signal.SIGKILL))
        trace = wait_for(self.server.traces, "the trace")[0]["id"]
        wait_for(lambda: self.server.trace(trace)["events"] > 100, "samples")
        self.assertEqual(self.server.trace(trace)["state"], "live")
        wait_for(lambda: FUNCTIONS <= set(self.names(trace)), "their names")
        self.server.kill()
        self.server.start()
        os.killpg(leader.pid, signal.SIGINT)
        out, errors = sender.communicate(timeout=60)
        self.assertEqual(sender.returncode, 0, errors)
        ended = json.loads(out)
        self.assertEqual(ended["state"], "ready")
        self.capture.write_bytes(self.server.export(trace))
        self.assertEqual(
            ended["events"], len(self.perf("script", "-G", "-F", "tid", "-i", self.capture).stdout.split())
        )
        return ended

    def test_a_pipe_is_queried_while_perf_writes_it(self):
        command = ["perf", "record", "-q", "-e", "cpu-clock", "-g", "-m", "16", "-z", "-o", "-", self.program, "-1"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0) as perf:
            sender = self.server.start_client("upload", "--json", "-", stdin=perf.stdout, process_group=perf.pid)
            self.watch_and_interrupt(sender, perf)

    def test_record_shows_samples_before_a_buffer_has_filled(self):
        options = ["--perf", "-e", "cpu-clock", "-F", "499", "-m", "2048", self.program, "-1"]
        sender = self.server.start_client("record", "--json", *options, process_group=0)
        trace = self.watch_and_interrupt(sender, sender)
        self.assertEqual((trace["clock"], trace["loss"]), ("mono", []))
        self.assertIn("time", self.server.events(trace["id"], limit=1)[0])

    def test_record_passes_on_what_became_of_perf(self):
        self.server.client("record", "--perf", "-e", "cpu-clock", "sh", "-c", "exit 7", status=7)
        self.server.client("record", "--duration", "200ms", "--perf", "-e", "cpu-clock", self.program, "-1")
        self.assertIn("recorded nothing", self.server.client("record", "--perf", "-e", "nonsense", "true", status=1)[1])
        self.assertIn("is for ftrace", self.server.client("record", "-e", "sched", "--perf", "true", status=2)[1])
        self.assertEqual([trace["state"] for trace in self.server.traces()], ["ready", "ready"])

"""How many events a core indexes in a second, and how soon a small upload can be queried."""

import json
import shlex
import statistics
from pathlib import Path

import made_up_ltt
import repeat
from bench import ROOT, Report, cpu_seconds, output_of, run, scratch_server, size_mb

RATE_TARGET = 12
LONG_EVENTS = 4_000_000
SMALL_TARGET_MS = 50
FIXTURES = ROOT / "tests/fixtures"

# Real captures of kinds that this machine cannot record. Repetition makes their tables cheaper to compress.
REPEATED = [
    ("ftrace, big-endian, 32 bits", "ppc32-mixed-v7-zstd.dat", repeat.ftrace, "dat"),
    ("ftrace's function graph, big-endian", "s390x-funcgraph-v6.dat.zst", repeat.ftrace, "dat"),
    ("perf's tracepoints, big-endian, 32 bits", "ppc32-perf-pipe-sched.data.zst", repeat.perf, "original"),
    ("perf's call chains, big-endian", "s390x-perf-pipe.data.zst", repeat.perf, "original"),
    ("CTF with fields of every kind, big-endian", "s390x-ctf-ust-types.tar.zst", repeat.ctf, "original"),
    ("CTF of a kernel", "amd64-ctf-lttng-kernel.tar.zst", repeat.ctf, "original"),
]

# Those of each format that are nearest to 100 KB as they are sent. They unpack to several times that.
SMALL = ["ppc32-stack-v6.dat.zst", "ppc32-perf-pipe-sched.data.zst", "s390x-ctf-ust-discarded.tar.zst"]


def upload(capture: Path) -> dict[str, int]:
    trace: dict[str, int] = json.loads(run(f"tracewell upload --json {shlex.quote(str(capture))}")[1])
    return trace


def add_rate(report: Report, name: str, capture: Path, scratch: Path, runs: int) -> int:
    """The time is all that the workers' threads take, from the journal's frames to the files. Returns the events."""
    times = []
    for _ in range(runs):
        with scratch_server(scratch) as server:
            events = upload(capture)["events"]
            times.append(sum(map(cpu_seconds, server.workers())))
    report.rate(f"{name}: {events:,} events", events / statistics.median(times) / 1e6, RATE_TARGET, "M/s")
    return events


def measure_rates(report: Report, captures: list[Path], scratch: Path, runs: int) -> None:
    report.heading("Indexing, in events for each second of a core")
    for capture in captures:
        add_rate(report, capture.name, capture, scratch, runs)
    long = scratch / "long"
    for name, fixture, write_repeated, export_format in REPEATED:
        with scratch_server(scratch), long.open("wb") as out:
            short = upload(FIXTURES / fixture)
            times, period_ns = LONG_EVENTS // short["events"], short["end"] - short["start"] + 1
            write_repeated(output_of(f"tracewell export last=1 -f {export_format}"), times, period_ns, out)
        events = add_rate(report, f"{name}, repeated", long, scratch, runs)
        report.check("every repetition is there", events == times * short["events"])
    with long.open("wb") as out:
        made_up_ltt.write(LONG_EVENTS, out)
    add_rate(report, "LTT, made up", long, scratch, runs)


def measure_small(report: Report, scratch: Path, runs: int) -> None:
    """One server takes them all, and a label makes each a new trace."""
    report.heading("Small uploads to queryable")
    with scratch_server(scratch) as server:
        for capture in (FIXTURES / name for name in SMALL):
            path = shlex.quote(str(capture))
            commands = {
                "`tracewell upload`": f"tracewell upload {path} 2>&1 --label client=",
                "`curl -T`": f"{server.curl}/v1/traces/x -T {path} --url-query wait=1 --url-query label=curl=",
            }
            for name, command in commands.items():
                ms = 1000 * statistics.median(run(f"{command}{number}")[0] for number in range(2 * runs + 1))
                report.limit(f"{name} of {capture.name}, {size_mb(capture) * 1000:.0f} KB", ms, SMALL_TARGET_MS, "ms")

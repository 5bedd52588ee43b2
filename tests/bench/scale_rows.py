"""A thousand small traces of all formats, and then ten thousand."""

import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from bench import ROOT, Report, Server, median_time, run, scratch_server
from query_rows import Question, await_merges, call, compare_with_duckdb, connect

FEW, MANY, SENDERS = 1000, 10_000, 4
PERF_FINISHED_ROUND = struct.pack(">IHH", 68, 0, 8)

# Each with something that may follow it, so that no two uploads are the same bytes.
CAPTURES = [
    *[("amd64-listen.dat", b"\0")] * 8,
    ("ppc32-perf-pipe-sched.data.zst", PERF_FINISHED_ROUND),
    ("amd64-ctf-lttng-kernel.tar.zst", b"\0"),
]
COMMANDS = {
    "the newest trace's events": "events last=1",
    "a query of one trace, by label": "query run=7 -g task.comm",
    "a count by host and type": "query -g host,type",
    "a count by task": "query -g task.comm",
    "the same in SQL": "sql 'SELECT task_comm, count(*) FROM events GROUP BY 1'",
    "the `cpu` report": "report cpu state=ready",
}
QUESTION = Question("a count by CPU", "sched:sched_switch", "-g cpu", "cpu, count(*) FROM t GROUP BY ALL")


def upload(server: Server, count: int) -> float:
    """Until all can be queried."""
    fixtures = ROOT / "tests/fixtures"
    captures = [(subprocess.check_output(["zstd", "-dcf", fixtures / name]), filler) for name, filler in CAPTURES]

    def send(sender: int) -> None:
        with closing(connect(server)) as connection:
            for number in range(sender, count, SENDERS):
                capture, filler = captures[number % len(captures)]
                call(connection, f"/v1/traces?host=web-{number % 50}&label=run={number}", capture + filler * number)

    start = time.perf_counter()
    with ThreadPoolExecutor(SENDERS) as senders:
        list(senders.map(send, range(SENDERS)))
    while run("tracewell ls state=indexing --json")[1]:
        time.sleep(0.1)
    return time.perf_counter() - start


def measure(report: Report, scratch: Path, runs: int) -> None:
    costs = []
    for count in FEW, MANY:
        with scratch_server(scratch) as server:
            times = {"upload to queryable": upload(server, count)}
            await_merges(server)
            for name, command in COMMANDS.items():
                times[name] = median_time(f"tracewell {command} >/dev/null 2>&1", runs)
            compare_with_duckdb(report, server, QUESTION, f"{count:,} small traces", runs)
            costs.append(times)
    for name, few in costs[0].items():
        report.row(f"{MANY:,} small traces: {name}", costs[1][name], f"{FEW:,} of them", few)
        report.check(f"ten times the traces take at most 11 times as long: {name}", costs[1][name] <= 11 * few)

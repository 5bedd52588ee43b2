"""Queries and SQL beside DuckDB on the same tables, a 1 ms window, and a trace that is ten times as long."""

import http.client
import json
import os
import shlex
import ssl
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import repeat
from bench import Report, Server, median_time, run, scratch_server

LONG_EVENTS = 100_000_000
MERGE_PAUSE_S = 10


class Question(NamedTuple):
    name: str
    type: str
    ours: str  # the flags of a query, or a statement
    theirs: str


QUESTIONS = [
    Question("filter", "*", "-w 'task.comm == sh && cpu == 1'", "count(*) FROM t WHERE task.comm = 'sh' AND cpu = 1"),
    Question("group by", "*", "-g task.comm", "task.comm, count(*) FROM t GROUP BY ALL"),
    Question(
        "group by two, with a sum",
        "kmem:kmem_cache_alloc",
        "-g task.tid,symbolic.call_site -s 'sum(bytes_req)'",
        "task.tid, symbolic.call_site, sum(fields.bytes_req)::BIGINT FROM t GROUP BY ALL",
    ),
    Question("time buckets", "*", "-g 'bucket(ts,100ms)'", "ts - ts % 100000000, count(*) FROM t GROUP BY ALL"),
    Question(
        "time buckets by CPU",
        "*",
        "-g 'bucket(ts,100ms),cpu'",
        "ts - ts % 100000000, cpu, count(*) FROM t GROUP BY ALL",
    ),
    Question(
        "filter and percentile",
        "kmem:kmalloc",
        "-w 'bytes_req > 64' -g task.comm -s 'p99(bytes_req)'",
        "task.comm, quantile_disc(fields.bytes_req, 0.99) FROM t WHERE fields.bytes_req > 64 GROUP BY ALL",
    ),
    Question("percentile of distinct values", "kmem:kfree", "-s 'p50(ts)'", "quantile_disc(ts, 0.5) FROM t"),
    Question(
        "SQL: group by an expression",
        "*",
        "SELECT upper(task_comm), count(*) FROM events WHERE task_comm LIKE '%s%' GROUP BY 1",
        "upper(task.comm), count(*) FROM t WHERE task.comm ILIKE '%s%' GROUP BY ALL",
    ),
    Question(
        "SQL: time buckets, with a sum",
        "kmem:kmalloc",
        "SELECT bucket(ts, '1s'), sum(bytes_alloc - bytes_req) FROM kmalloc GROUP BY 1",
        "ts - ts % 1000000000, sum(fields.bytes_alloc - fields.bytes_req)::BIGINT FROM t GROUP BY ALL",
    ),
    Question(
        "SQL: a window function",
        "sched:sched_switch",
        "SELECT max(gap) FROM (SELECT ts - lag(ts) OVER (PARTITION BY next_pid ORDER BY ts) gap FROM sched_switch)",
        "max(gap) FROM (SELECT ts - lag(ts) OVER (PARTITION BY fields.next_pid ORDER BY ts) gap FROM t)",
    ),
]


def await_merges(server: Server) -> None:
    """DuckDB reads whatever files are there. The server merges small ones ten seconds after an upload."""
    time.sleep(MERGE_PAUSE_S)
    files: set[Path] = set()
    while files != (files := set(server.data.glob("tables/*/*/*/*"))):
        time.sleep(3)


def compare_with_duckdb(report: Report, server: Server, question: Question, size: str, runs: int) -> float:
    """Returns Tracewell's time. Only queries have a target."""
    is_sql = question.ours.startswith("SELECT")
    files = f"{server.data}/tables/default/{question.type.replace(':', '.')}/*/*.parquet"
    asking = f"sql {shlex.quote(question.ours)}" if is_sql else f"query -t '{question.type}' {question.ours}"
    ours = f"tracewell {asking} --json 2>/dev/null"
    theirs = "duckdb -json -c " + shlex.quote(f"CREATE VIEW t AS FROM '{files}'; SELECT {question.theirs}")
    our_rows = sorted([*map(str, row)] for row in json.loads(run(ours)[1])["rows"])
    their_rows = sorted([*map(str, row.values())] for row in json.loads(run(theirs)[1]))
    report.check(f"{question.name}, {size}: the answer is DuckDB's", our_rows == their_rows)
    pairs = [(run(ours)[0], run(theirs)[0]) for _ in range(runs)]
    our_time, their_time = (statistics.median(times) for times in zip(*pairs))
    report.row(f"{question.name}, {size}", our_time, "DuckDB", their_time, 0 if is_sql else 2)
    return float(our_time)


def connect(server: Server) -> http.client.HTTPSConnection:
    tls = ssl.create_default_context(cafile=server.data / "tls/ca.pem")
    return http.client.HTTPSConnection(os.environ["TRACEWELL_URL"].split("//")[1], context=tls)


def call(connection: http.client.HTTPSConnection, path: str, body: bytes | None = None) -> bytes:
    headers = {"Authorization": "Bearer " + os.environ["TRACEWELL_TOKEN"]}
    connection.request("GET" if body is None else "POST", path, body, headers)
    response = connection.getresponse()
    answer = response.read()
    assert response.status < 300, answer
    return answer


def time_call(server: Server, path: str, body: bytes | None = None) -> float:
    """In milliseconds, with its TLS handshake."""
    with closing(connect(server)) as connection:
        start = time.perf_counter()
        call(connection, path, body)
        return 1000 * (time.perf_counter() - start)


def measure_windows(report: Report, server: Server, trace: Any, size: str, runs: int) -> None:
    """Each run has a window of its own, which starts at an event."""
    events = f"/v1/traces/{trace['id']}/events?format=ndjson"
    places = [trace["start"] + int((trace["end"] - trace["start"]) * (n + 0.5) / runs) for n in range(runs)]
    with closing(connect(server)) as connection:
        starts = [json.loads(call(connection, f"{events}&from={place}&limit=1"))["ts"] for place in places]
    windows = [(start, start + 1_000_000) for start in starts]
    request_ms = statistics.median(time_call(server, f"{events}&from={start}&to={end}") for start, end in windows)
    report.limit(f"a 1 ms window, {size}", request_ms, 20, "ms")
    commands = [f"tracewell events {trace['id']} --from {start} --to {end}" for start, end in windows]
    command_s = statistics.median(run(command)[0] for command in commands)
    report.row("the same by `tracewell events`", command_s, "an empty `ls`", median_time("tracewell ls name=no", runs))


def upload_repeated(cut: bytes, times: int, period_ns: int) -> tuple[float, Any]:
    start = time.perf_counter()
    with subprocess.Popen("tracewell upload --json -".split(), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        assert client.stdin
        repeat.ftrace(cut, times, period_ns, client.stdin)
        trace = json.loads(client.communicate()[0])
    return time.perf_counter() - start, trace


def measure_trace(report: Report, server: Server, trace: Any, runs: int) -> dict[str, float]:
    """Returns the time of each kind of work."""
    size = f"{trace['events'] / 1e6:.0f} M events"
    await_merges(server)
    times = {"the queries": sum(compare_with_duckdb(report, server, each, size, runs) for each in QUESTIONS)}
    reports = (f"tracewell report {name} last=1" for name in ("summary", "cpu", "wakeup", "syscalls", "irq"))
    times["five reports"] = sum(median_time(command, 3) for command in reports)
    timeline_ms = statistics.median(time_call(server, "/v1/timeline", b"{}") for _ in range(runs))
    report.limit(f"the page's whole timeline, {size}", timeline_ms, 1000, "ms")
    if trace["events"] >= LONG_EVENTS:
        measure_windows(report, server, trace, size, 2 * runs + 1)
    return times


def measure(report: Report, capture: Path, scratch: Path, runs: int) -> None:
    """The capture is a trace.dat with sched, irq, kmem and syscall events. The long trace repeats it."""
    with scratch_server(scratch):
        trace = json.loads(run(f"tracewell upload --json {shlex.quote(str(capture))}")[1])
        cut = subprocess.run("tracewell export last=1 -f dat".split(), stdout=subprocess.PIPE, check=True).stdout
    times, period_ns = -(-LONG_EVENTS // trace["events"]), trace["end"] - trace["start"] + 1
    costs, peaks_mb = [], []
    for count in 1, times:
        with scratch_server(scratch) as server:
            upload_s, trace = upload_repeated(cut, count, period_ns)
            peaks_mb.append(server.peak_mb())
            costs.append({"upload to queryable": upload_s, **measure_trace(report, server, trace, runs)})
    for name, short in costs[0].items():
        report.limit(f"ten times the events: {name}", costs[1][name] / short * 10 / times, 11, "times")
    report.row(f"the server's memory for {times} times the upload", peaks_mb[1], "for one", peaks_mb[0], unit="MB")

"""Uploads, sizes and listings of one large capture, beside its tracer's own tools."""

import json
import re
import shlex
import statistics
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import Report, Server, median_time, run, scratch_server, size_mb

MEMORY_TARGET_MB = 512

# Counts `trace-cmd report`'s lines by event and task, whether or not they start with an instance.
AWK = r"""match($0, /-[0-9]+ +\[[0-9]+\] /) {
    task = substr($0, 1, RSTART - 1); split(substr($0, RSTART + RLENGTH), rest, ": ")
    count[rest[2] "\t" task]++
} END { for (key in count) print key "\t" count[key] }"""


@dataclass
class Peer:
    name: str
    seconds: float
    events: int
    upload_target: int


def time_uploads(scratch: Path, command: str, runs: int) -> float:
    """Each run has a new server. CURL in the command stands for the way to reach it."""
    times = []
    for _ in range(runs):
        with scratch_server(scratch) as server:
            times.append(run(command.replace("CURL", server.curl))[0])
    return statistics.median(times)


@contextmanager
def uploaded(report: Report, capture: Path, scratch: Path, runs: int, peer: Peer) -> Iterator[Server]:
    """Adds the rows that every format has, around those that the caller adds with a server that has the capture."""
    path = shlex.quote(str(capture))
    as_one_file = f"tar c -C {path} ." if capture.is_dir() else f"cat {path}"
    packed_mb = int(run(f"{as_one_file} | zstd -3 | wc -c")[1]) / 1e6

    report.heading(f"{capture.name}: {peer.events:,} events, {size_mb(capture):.0f} MB")
    uploading = time_uploads(scratch, f"tracewell upload {path}", runs)
    report.row("`tracewell upload` to queryable", uploading, peer.name, peer.seconds, peer.upload_target)
    curl = "CURL'/v1/traces/x?wait=1' -T"
    uploading = time_uploads(scratch, f"{as_one_file} | {curl} -" if capture.is_dir() else f"{curl} {path}", runs)
    report.row("`curl -T` to queryable", uploading, peer.name, peer.seconds)
    with scratch_server(scratch) as server:
        trace = json.loads(run(f"tracewell upload --json {path}")[1])
        report.check(f"the number of events is that of {peer.name}", trace["events"] == peer.events)
        report.row("the tables alone", server.disk_mb("tables"), "`zstd -3`", packed_mb, 1.5, "MB")
        yield server
        report.limit("peak memory of all server processes", server.peak_mb(), MEMORY_TARGET_MB, "MB")


def time_ndjson() -> float:
    return run("tracewell events last=1 --json >/dev/null")[0]


def counts_agree(ours: str, theirs: str) -> bool:
    """For each event, and for each task that trace-cmd has a name for.

    Where the kernel saved no name for a task, trace-cmd keeps the first that it meets, and Tracewell
    follows the changes. So the events of tasks with several names may be under another.
    """
    counts: Counter[tuple[str, str]] = Counter()
    for event_type, task, count in json.loads(ours)["rows"]:
        counts[event_type.split(":")[1], task] += count
    printed: Counter[tuple[str, str]] = Counter()
    for event, task, count in (line.split("\t") for line in theirs.splitlines()):
        printed[event, re.sub(r"^\S+: ", "", task).strip()] += int(count)
    tasks = json.loads(run("tracewell query -g task.tid,task.comm -n 100000 --json")[1])["rows"]
    names = Counter(tid for tid, _, _ in tasks)
    renamed: int = sum(count for tid, _, count in tasks if names[tid] > 1)
    misplaced = sum(count for (_, task), count in (printed - counts).items() if task != "<...>")
    return printed.total() == counts.total() and misplaced <= renamed


def listen_mb(capture: Path, scratch: Path, compression: str) -> float:
    """`trace-cmd listen` ends by writing its sub-buffers as a trace.dat, compressed as the recorder asks."""
    copy = scratch / "listen.dat"
    run(f"trace-cmd convert -i {shlex.quote(str(capture))} -o {copy} --compression {compression} &>/dev/null")
    size = size_mb(copy)
    copy.unlink()
    return size


def measure_ftrace(report: Report, capture: Path, scratch: Path, runs: int) -> None:
    printer = f"trace-cmd report -i {shlex.quote(str(capture))} 2>/dev/null"
    counting, their_counts = run(f"{printer} | awk {shlex.quote(AWK)}")
    total = sum(int(line.split("\t")[2]) for line in their_counts.splitlines())
    peer = Peer("`trace-cmd report`", run(f"{printer} >/dev/null")[0], total, 12)

    with uploaded(report, capture, scratch, runs, peer) as server:
        disk = server.disk_mb("journal") + server.disk_mb("tables")
        for compression, target in ("none", 5), ("zstd", 0):
            name = f"`trace-cmd listen`'s file, compression {compression}"
            theirs = listen_mb(capture, scratch, compression)
            report.row("bytes on disk, journal and tables", disk, name, theirs, target, "MB")
        count = "tracewell query -g type,task.comm --json"
        report.row("count by type and task", median_time(count, runs), r"`trace-cmd report \| awk`", counting, 100)
        report.check("the counts are trace-cmd's", counts_agree(run(count)[1], their_counts))
        report.row("all events as text", run("tracewell export last=1 -f text >/dev/null")[0], peer.name, peer.seconds)
        report.row("all events as NDJSON", time_ndjson(), peer.name, peer.seconds)


def measure_perf(report: Report, capture: Path, scratch: Path, runs: int) -> None:
    path = shlex.quote(str(capture))
    counting, table = run(f"perf report -i {path} --stdio -n --no-children -g none -s comm,symbol 2>/dev/null")
    total = sum(int(count) for count in re.findall(r"^ +[\d.]+% +(\d+) ", table, re.MULTILINE))
    peer = Peer("`perf script`", median_time(f"perf script -i {path} &>/dev/null", min(runs, 3)), total, 8)

    with uploaded(report, capture, scratch, runs, peer):
        count = "tracewell query -g type,task.comm,symbolic.ip --json"
        report.row("count by type, task and function", median_time(count, runs), "`perf report`", counting)
        report.row("all events as NDJSON", time_ndjson(), peer.name, peer.seconds)


def count_with_babeltrace(capture: Path) -> tuple[float, int]:
    """How long it took, and the number of events."""
    seconds, tallies = run(f"babeltrace2 {shlex.quote(str(capture))} -c sink.utils.counter -p step=+0")
    return seconds, int(tallies.split()[0])


def measure_ctf(report: Report, capture: Path, scratch: Path, runs: int) -> None:
    printing = run(f"babeltrace2 {shlex.quote(str(capture))} >/dev/null")[0]
    with uploaded(report, capture, scratch, runs, Peer("babeltrace2's count", *count_with_babeltrace(capture), 4)):
        report.row("all events as NDJSON", time_ndjson(), "babeltrace2's text", printing, 3)

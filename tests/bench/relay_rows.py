"""Streams one LTTng workload to lttng-relayd and through the relay, and compares what each costs the receiver."""

import json
import socket
from pathlib import Path

import lttng
from bench import Report, cpu_seconds, daemon, run, scratch_server, size_mb
from capture_rows import count_with_babeltrace


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


def loopback_mb() -> float:
    line = next(line for line in Path("/proc/net/dev").read_text().splitlines() if line.split()[0] == "lo:")
    return int(line.split()[1]) / 1e6


def stream(control: int, data: int, scratch: Path) -> float:
    """Returns the megabytes that crossed loopback."""
    before = loopback_mb()
    lttng.record(f"net://127.0.0.1:{control}:{data}", scratch)
    return loopback_mb() - before


def measure(report: Report, scratch: Path) -> None:
    control, data, live = (free_port() for _ in range(3))
    urls = f"-C tcp://127.0.0.1:{control} -D tcp://127.0.0.1:{data} -L tcp://127.0.0.1:{live}"
    with daemon(f"lttng-relayd {urls} -o {scratch}/theirs") as relayd:
        their_wire = stream(control, data, scratch)
        their_cpu = cpu_seconds(relayd.pid)
    their_disk, their_events = size_mb(scratch / "theirs"), count_with_babeltrace(scratch / "theirs")[1]

    control, data = free_port(), free_port()
    with scratch_server(scratch) as server:
        with daemon(f"tracewell relay --control-port {control} --data-port {data} -p 0") as relay:
            idle_cpu = cpu_seconds(server.process.pid)
            wire = stream(control, data, scratch) - their_wire  # which also went from LTTng to the relay
            cpu, relay_cpu = cpu_seconds(server.process.pid) - idle_cpu, cpu_seconds(relay.pid)
        trace = json.loads(run("tracewell ls --json")[1])
        run(f"{server.curl}'/v1/traces/{trace['id']}?wait=1'")
        disk = server.disk_mb("journal") + server.disk_mb("tables")

    report.heading(f"A stream of {trace['events']:,} LTTng events")
    report.row("receiving: the server's CPU time, indexing apart", cpu, "lttng-relayd", their_cpu, 1)
    report.row("the relay's own CPU time, on the traced machine", relay_cpu, "lttng-relayd", their_cpu)
    report.row("bytes on the wire", wire, "lttng-relayd", their_wire, 5, "MB")
    report.row("bytes on disk, journal and tables", disk, "lttng-relayd", their_disk, 3, "MB")
    report.check("no event is lost", not trace["loss"] and abs(trace["events"] / their_events - 1) < 0.01)

"""What the benchmarks share: a scratch server, timing, and a table of ratios."""

import ctypes
import os
import re
import shutil
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TRACEWELL_BUILD", ROOT / "build")).resolve()
os.environ["PATH"] = f"{BUILD}:{os.environ['PATH']}"


def size_mb(path: Path) -> float:
    """Of a file, or of all files in a folder."""
    return sum(each.stat().st_size for each in [path, *path.rglob("*")] if each.is_file()) / 1e6


def cpu_seconds(pid: int) -> float:
    """Of all threads that the process has had, and not of its children."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


@contextmanager
def daemon(command: str) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command.split(), stderr=subprocess.DEVNULL) as process:
        try:
            time.sleep(1)
            yield process
        finally:
            process.terminate()


class Server:
    """A scratch server, and the peak memory of each of its processes."""

    def __init__(self, data: Path, *flags: str) -> None:
        self.data = data
        command = ["tracewelld", "--data", str(data), "--listen", "127.0.0.1:0", *flags]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert self.process.stderr
        url = next(found[0] for line in self.process.stderr if (found := re.search(r"https://\S+", line)))
        token = (data / "admin.token").read_text().strip()
        os.environ.update(TRACEWELL_URL=url, TRACEWELL_TOKEN=token)
        self.curl = f"curl -fsS --noproxy '*' --cacert {data}/tls/ca.pem -H 'Authorization: Bearer {token}' {url}"
        self.peaks_kib: dict[int, int] = {}
        self.watcher = threading.Thread(target=self.watch)
        self.watcher.start()

    def workers(self) -> list[int]:
        front = self.process.pid
        return [int(pid) for pid in Path(f"/proc/{front}/task/{front}/children").read_text().split()]

    def note_peaks(self) -> None:
        try:
            for pid in [self.process.pid, *self.workers()]:
                if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                    self.peaks_kib[pid] = int(peak[1])
        except OSError:
            pass  # it has just exited

    def watch(self) -> None:
        while self.process.poll() is None:
            self.note_peaks()
            time.sleep(0.1)

    def peak_mb(self) -> float:
        """An upper bound: the peaks need not have come at one time."""
        self.note_peaks()
        return sum(self.peaks_kib.values()) * 1024 / 1e6

    def disk_mb(self, folder: str) -> float:
        return size_mb(self.data / folder)


@contextmanager
def scratch_server(scratch: Path, *flags: str) -> Iterator[Server]:
    server = Server(scratch / "data", *flags)
    try:
        yield server
    finally:
        server.process.terminate()
        server.watcher.join()
        shutil.rmtree(server.data)


def output_of(command: str) -> bytes:
    """Its warnings are shown only if it fails."""
    done = subprocess.run(["bash", "-o", "pipefail", "-c", command], capture_output=True)
    if done.returncode:
        raise SystemExit(f"{command}: exit status {done.returncode}: {done.stderr.decode(errors='replace')}")
    return done.stdout


def run(command: str) -> tuple[float, str]:
    """Wall time in seconds, and the output."""
    start = time.perf_counter()
    output = output_of(command)
    return time.perf_counter() - start, output.decode(errors="replace")


def median_time(command: str, runs: int) -> float:
    return statistics.median(run(command)[0] for _ in range(runs))


def figure(value: float, unit: str) -> str:
    return f"{value:.{3 if unit == 's' else 1}f} {unit}"


class Report:
    """A Markdown table, printed a row at a time."""

    def __init__(self) -> None:
        self.has_missed = False
        print("| path | Tracewell | peer | | ratio | target |\n|---|---|---|---|---|---|")

    def line(self, cells: list[str], target: str, is_met: bool) -> None:
        self.has_missed |= not is_met
        print("|", " | ".join([*cells, target if is_met else f"{target} MISSED"]), "|", flush=True)

    def heading(self, text: str) -> None:
        self.line([f"**{text}**", "", "", "", ""], "", True)

    def row(self, path: str, ours: float, peer: str, theirs: float, target: float = 0, unit: str = "s") -> None:
        """The peer's figure must be at least `target` times Tracewell's."""
        cells = [path, figure(ours, unit), peer, figure(theirs, unit), f"{theirs / ours:.1f}"]
        self.line(cells, f"{target:g}" if target else "", theirs / ours >= target)

    def limit(self, path: str, ours: float, limit: float, unit: str) -> None:
        """A figure that has no peer, and must stay under a limit."""
        self.line([path, figure(ours, unit), "", "", ""], f"under {limit:g} {unit}", ours < limit)

    def rate(self, path: str, ours: float, least: float, unit: str) -> None:
        """A figure that has no peer, and must reach a target."""
        self.line([path, figure(ours, unit), "", "", ""], f"{least:g} {unit}", ours >= least)

    def check(self, what: str, holds: bool) -> None:
        """Something that must be true for the figures to count. It has a row only if it is not."""
        if not holds:
            self.line([what, "", "", "", ""], "true", False)

"""Prepares a directory for each fuzz target, with seeds that are small cuts of the fixtures.

Usage: seeds.py PROGRAM FOLDER
"""

import collections
import json
import os
import re
import shutil
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import ctfdata  # noqa: E402
import perfdata  # noqa: E402
import sender  # noqa: E402
from harness import FIXTURES, fixture  # noqa: E402
from tracedat import Machine, every_machine  # noqa: E402

Seeds = Iterator[bytes]
FORMAT_TEXT = re.compile(rb"name: (\w+)\nID: (\d+)\nformat:\n.*?\nprint fmt: [^\n]*\n", re.DOTALL)
STORED_TRACES = (
    "a3a5724774ebe1e2",
    "d3aa06768bcea1db",
    "3f503b3fbceb07f7",
    "55898e94f39540e0",
    "5f538f900704058d",
)  # in the fixture of a data directory
NOTE = b'{"clock": {"wall_offset_ns": 5, "error_ns": 1}}\n{"loss": {"cause": "spool overflow", "count": 3}}\n'


def parts(*pieces: bytes) -> bytes:
    return b"\n--8<--\n".join(pieces)


def live(*steps: int | tuple[int, str, bytes]) -> bytes:
    """A step is a watermark, or a content, a stream's name and more of its bytes."""
    spelled = [(0, str(step), b"") if isinstance(step, int) else step for step in steps]
    return parts(b"live", *(f"{content} {name}\n".encode() + data for content, name, data in spelled))


def frames() -> Seeds:
    description = {"name": "a", "host": "h", "live": True, "labels": {"k": "v"}}
    order = {"presets": ["sched"], "events": ["irq:*", {"name": "a:b", "filter": "x > 1"}], "duration": "30s"}
    for document in description, order, {"keep": "10s", "events": ["sched"], "trigger": "a:b", "cooldown": "1m"}:
        yield sender.frame(sender.OPEN, 1, json.dumps(document).encode())
    packed = (FIXTURES / "i386-perf-dwarf.txt.zst").read_bytes()
    plain = len(fixture("i386-perf-dwarf.txt.zst"))
    yield sender.frame(sender.DATA, 1, packed, stream="file", content=sender.FILE, codec=1, plain=plain)
    ring = sender.frame(sender.DATA, 1, b"events", 4096, stream="cpu0", content=sender.FTRACE_RING, extra=b"later")
    yield parts(ring, *(sender.frame(kind, 1, time=7) for kind in range(sender.WATERMARK, 9)))


def payloads(machine: Machine, page: bytes) -> Iterator[bytes]:
    at, end = 8 + machine.word, struct.unpack_from(machine.order + "Q" + machine.long, page)[1] % 2**27
    while at < end:
        word, length = struct.unpack_from(machine.order + "II", page, at)
        kind = word >> 27 if machine.order == ">" else word % 32
        size = 8 if kind > 29 else 4 + (4 * kind if 0 < kind < 29 else length)
        if kind < 29:
            yield page[at + (4 if kind else 8) : at + size]
        at += size


def recorded_pages() -> Iterator[tuple[Machine, list[bytes], dict[bytes, bytes]]]:
    """Of each trace.dat: the first pages, a machine with only their formats, and a payload for each of those."""
    for path in sorted(FIXTURES.glob("*-v6.dat.zst")):
        whole = fixture(path.name)
        machine = Machine("<>"[whole[12]], 4 if "32" in path.name else 8)
        texts = {int(found[2]): found for found in FORMAT_TEXT.finditer(whole)}
        rings = struct.unpack_from(machine.order + "4Q", whole, whole.index(b"flyrecord\0") + 10)
        pages = [whole[offset : offset + min(size, 4096)] for offset, size in (rings[:2], rings[2:])]
        examples = {}
        for payload in (each for page in pages if page for each in payloads(machine, page)):
            examples[texts[struct.unpack_from(machine.order + "H", payload)[0]][0]] = payload
        for text in examples:
            system = "sched" if b"name: sched" in text else "ftrace" if re.search(b"ID: .?.\n", text) else "other"
            machine.formats.setdefault(system, []).append(text)
        machine.kallsyms = "".join(line.decode() for line in re.findall(rb"[0-9a-f]{8,16} T \w+\n", whole)[:20])
        machine.printk = '0x10 : "%s is %d at %pS\\n"\n'
        yield machine, pages, examples


def ftrace() -> Seeds:
    yield fixture("amd64-listen.dat")
    for machine, pages, _ in recorded_pages():
        yield machine.file(*pages)
    for machine in every_machine():
        machine.subbuffer = 256
        machine.options = [(1, b"0x10\0"), (2, b"CPU: 0\nentries: 9\noverrun: 2\n\0"), (4, b"[mono] x\0"), (7, b"5\0")]
        ring = machine.numbered([*range(1, 9), 2**30])
        lossy = machine.ring([(25, machine.sample(1, word=b"word"))], lost=3)
        yield machine.file(ring, lossy)
        yield live(
            (sender.FTRACE_HEADER, "header", machine.header(2)),
            (sender.FTRACE_RING, "cpu0", ring[:300]),
            (sender.TASK_NAMES, "tasks", b"7 seven\n"),
            (sender.TASK_CGROUPS, "cgroups", b"7 /lxc.payload.db\n"),
            (sender.KALLSYMS, "kallsyms", b"1000 T start [module]\n"),
            (sender.NOTES, "notes", NOTE),
            20,
            (sender.FTRACE_RING, "cpu0", ring[300:]),
            (sender.FTRACE_RING, "cpu1", lossy),
        )


def event_format() -> Seeds:
    for _, _, examples in recorded_pages():
        yield from (parts(text, payload) for text, payload in examples.items())
    by_features = {}
    for found in FORMAT_TEXT.finditer(fixture("s390x-instance-v6.dat.zst")):
        by_features.setdefault(frozenset(re.findall(rb"__\w+(?=\()|%p\w?|\*[dsx]|[?[]", found[0])), found[0])
    yield from (parts(text, bytes([16, 0, 4, 0] * 32)) for text in by_features.values() if len(text) < 4000)


def few_records(order: str, data: bytes) -> bytes:
    """The first of each kind of perf record. Tracing data is cut down to the scheduler's formats."""
    kept, seen, at = b"", collections.Counter(), 0
    while at + 8 <= len(data):
        kind, _, size = struct.unpack_from(order + "IHH", data, at)
        record, at = data[at : at + size], at + size
        if kind == 66:
            length, machine = struct.unpack_from(order + "I", record, 8)[0], Machine(order, 4)
            machine.formats = {"sched": [found[0] for found in FORMAT_TEXT.finditer(data[at : at + length])]}
            formats = machine.header(1)
            formats += bytes(-len(formats) % 8)
            record, at = record[:8] + machine.pack("I", len(formats)) + record[12:] + formats, at + length
        seen[kind] += size
        if seen[kind] <= max(size, 1500) or kind in (perfdata.ATTR, perfdata.FEATURE):
            kept += record
    return kept


def thin_perf_file(order: str, whole: bytes) -> bytes:
    start, size = struct.unpack_from(order + "QQ", whole, 40)
    data = few_records(order, whole[start : start + size])
    count = int.from_bytes(whole[72:104]).bit_count()
    places = list(struct.iter_unpack(order + "QQ", whole[start + size : start + size + 16 * count]))
    features = [whole[offset : offset + min(length, 8192)] for offset, length in places]
    offset, table = start + len(data) + 16 * count, b""
    for feature in features:
        table, offset = table + struct.pack(order + "QQ", offset, len(feature)), offset + len(feature)
    return whole[:48] + struct.pack(order + "Q", len(data)) + whole[56:start] + data + table + b"".join(features)


def perf() -> Seeds:
    for path in sorted(FIXTURES.glob("*.data.zst")):
        whole = fixture(path.name)
        order = "<" if whole.startswith(b"PERFILE2") else ">"
        if struct.unpack_from(order + "Q", whole, 8)[0] != 16:
            yield thin_perf_file(order, whole)
            continue
        pipe = whole[:16] + few_records(order, whole[16:])
        yield pipe
        yield live((sender.PERF_PIPE, "perf", pipe[:-900]), 2**62, (sender.PERF_PIPE, "perf", pipe[-900:]))
    for order in "<>":
        pipe = perfdata.Pipe(order, clockid=1)
        pipe.comm(7, "seven", 1)
        pipe.mmap(7, 0x1000, "/bin/seven", 2)
        for time in 9, 5, 20:
            pipe.sample(7, time)
            pipe.end_round()
        pipe.side_band(perfdata.LOST, pipe.pack("QQ", 1, 4), 7, 30)
        yield pipe.as_file({3: pipe.text("host"), 6: pipe.text("x86_64")})
        steps = [(sender.PERF_PIPE, "perf", bytes(half)) for half in (pipe.bytes[:-60], pipe.bytes[-60:])]
        yield live(steps[0], (6, "links", b"/bin/seven\0abcd\0"), 8, steps[1])
    pipe = perfdata.Pipe(">", config=0xBD000, event_type=4)
    page = perfdata.cpumsf_page([(0x1000, 7, True), (0x2000, 8, False)], 50, 85)
    pipe.record(perfdata.AUXTRACE_INFO, pipe.pack("II", 5, 0))
    pipe.record(perfdata.AUXTRACE, pipe.pack("QQQIiiI", len(page), 0, 0, 0, -1, 0, 0))
    yield bytes(pipe.bytes) + page


def as_live(files: dict[str, bytes]) -> bytes:
    """Every file in two halves, with a watermark between."""
    first = [(ctfdata.CTF_FILE, name, data[: len(data) // 2]) for name, data in files.items()]
    return live(*first, 15, *((ctfdata.CTF_FILE, name, data[len(data) // 2 :]) for name, data in files.items()))


def ctf() -> Seeds:
    files = {Path(name).name: data for name, data in ctfdata.files_of("s390x-ctf-ust-types.tar.zst").items()}
    yield ctfdata.archive({"metadata": files["metadata"], "ch_0": files["ch_0"][:2048]})
    for name in "amd64-ctf-lttng-kernel.tar.zst", "s390x-ctf-ust-types.tar.zst":
        files = {Path(path).name: data for path, data in ctfdata.files_of(name).items()}
        packets = (files["metadata"][at + 37 : at + 4096] for at in range(0, len(files["metadata"]), 4096))
        start, *events = b"".join(each.rstrip(b"\0") for each in packets).split(b"\nevent {")
        few = [event for event in events if len(events) < 20 or re.search(rb'"sched_(switch|wak|process_f)', event)]
        metadata = re.sub(rb"\s+", b" ", b"\nevent {".join([start, *few]))
        yield live((ctfdata.CTF_FILE, "metadata", metadata), (ctfdata.CTF_FILE, "ch_0", files["ch_0"][:2048]))
    tasks = ctfdata.packet((ctfdata.DUMP, 1, 7, 6), (ctfdata.SWITCH, 10, 7, 8), (ctfdata.FORK, 12, 8, 9))
    work = ctfdata.packet((ctfdata.WORK, 20, 1), discarded=2)
    yield as_live({"k/metadata": ctfdata.KERNEL_TSDL, "k/a_0": tasks + work, "k/a_1": work})
    numbers = "integer { size = 3; signed = true; } a; floating_point { exp_dig = 8; mant_dig = 24; align = 8; } x[2];"
    for metadata, data in ctfdata.variants(), ctfdata.ctf_2(), (ctfdata.tsdl("be", numbers), bytes(range(20))):
        yield live((ctfdata.CTF_FILE, "metadata", metadata), (ctfdata.CTF_FILE, "s", data))


def ltt() -> Seeds:
    for order, alignment in ("<", 0), (">", 4):
        files = ctfdata.ltt_files(order, alignment)
        yield live(*((ctfdata.CTF_FILE, name, data) for name, data in files.items()))
    yield ctfdata.archive(files).rstrip(b"\0")


def symbols() -> Seeds:
    yield b"1000 20 first\n0x2000 0x10 second name\n"
    for path in sorted(FIXTURES.glob("*-workload.zst")):
        yield parts(fixture(path.name), bytes(range(256)))


def query() -> Seeds:
    yield b"type test:*\nwhere (number >= 2 && !(word ~ \"a*\")) || big & 0x10 || task.comm != 'seven'\nselect sum(big)"
    yield b"traces name=upload,a=b,host!=x*,age<520w,last=2\nfrom 10\ngroup_by bucket(ts, 10ns)\norder_by -count()"
    yield b"type cpu-clock\ngroup_by task.comm\ngroup_by labels.a\nselect p99.9(context.period)\nselect avg(ts)"
    yield b"from -15m\nto 2027-01-02T03:04:05.5+01:00\nwhere time < 2030-01-01T00:00:00Z\nselect count_distinct(type)"
    yield b"type test:sample\ngroup_by trace\ngroup_by host\nselect histogram(number, 2)\nselect min(word)"


def http() -> Seeds:
    def request(line: str, body: str = "") -> bytes:
        return f"{line} HTTP/1.1\r\nAuthorization: Bearer TOKEN\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()

    for route in "/", "/assets/app.js", "/v1/tables", "/v1/whoami", "/v1/fleet/agents?select=a%3Db", "/v1/fleet/orders":
        yield request(f"GET {route}")
    yield request("GET /v1/traces?select=last%3D2&limit=1&cursor=9&int64=string") + request("HEAD /healthz")
    for rest in "", "/types?type=*", "/events?limit=2&where=cpu==0&from=1", "/events?format=csv", "/export?format=text":
        yield from (request(f"GET /v1/traces/{trace}{rest}") for trace in STORED_TRACES)
    for export in "perfetto", "pprof", "folded":
        yield request(f"GET /v1/export?traces=name=perf&format={export}")
    for route in "query", "timeline", "reports/summary", "reports/flame":
        yield request(f"POST /v1/{route}", '{"traces": "name=perf"}')
    yield request("PUT /v1/traces/a%20b?label=k=v&wait=1", "body")
    start = request("POST /v1/query").replace(
        b"Content-Length: 0", b"Transfer-Encoding: chunked\r\nExpect: 100-continue"
    )
    yield parts(start[:30], start[30:], b"1\r\n{\r\n", b"1\r\n}\r\n0\r\n\r\n", b"GET / HTTP/1.0\r\n\r\n")


TARGETS: list[Callable[[], Seeds]] = [frames, ftrace, event_format, perf, ctf, ltt, symbols, query, http]


def prepare(program: Path, work: Path) -> None:
    for name in "parquet", *(target.__name__ for target in TARGETS):
        for stale in "seeds", "data":
            shutil.rmtree(work / name / stale, ignore_errors=True)
        for folder in "seeds", "corpus":
            (work / name / folder).mkdir(parents=True, exist_ok=True)
    for target in TARGETS:
        for number, seed in enumerate(target()):
            (work / target.__name__ / "seeds" / str(number)).write_bytes(seed)
    for name in "query", "http":
        subprocess.run(["tar", "-C", work / name, "-x"], input=fixture("data-directory-4.tar.zst"), check=True)
    for name in "ftrace", "perf", "ctf", "symbols":
        command = [program, f"--target={name}", *(work / name / "seeds").iterdir()]
        environment = {**os.environ, "TRACEWELL_FUZZ_SEEDS": str(work)}
        subprocess.run(command, env=environment, cwd=work / name, capture_output=True)  # the run will show a failure
    for finding in Path(__file__).parent.glob("findings/*/*"):
        shutil.copy(finding, work / finding.parent.name / "seeds")


if __name__ == "__main__":
    prepare(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())

"""What must hold for any trace, tried on ones that are made from seeds. TRACEWELL_SEED picks others."""

import os
import random
from dataclasses import dataclass, field

import ctfdata
import perfdata
from harness import Case, fixture, wait_for
from sender import FTRACE_HEADER, FTRACE_RING, PERF_PIPE, Sender
from tracedat import Machine

FIRST_SEED = int(os.environ.get("TRACEWELL_SEED", 4))
SEEDS = range(FIRST_SEED, FIRST_SEED + 4)
MACHINES = [(order, word) for order in "<>" for word in (4, 8)]
CPUS = 3


@dataclass
class Stream:
    content: int
    bytes: bytes
    blocks: list = field(default_factory=list)  # each one's end, and the time of its first event
    label: dict = field(default_factory=dict)

    def complete_until(self, sent):
        return min((time for end, time in self.blocks if end > sent), default=2**62)


def blocks_of(content, timed_blocks):
    stream = Stream(content, b"")
    for time, block in timed_blocks:
        stream.bytes += block
        stream.blocks.append((len(stream.bytes), time))
    return stream


def story(seed):
    """Events as (time, cpu, tid, number, word): with ties, long gaps and the ends of a 32-bit range."""
    chance, time = random.Random(seed), 1000
    for _ in range(300):
        time += chance.choices([0, 1, 900, 2**27 + 5], [3, 10, 10, 1])[0]
        number = chance.choice([0, -1, 2**31 - 1, -(2**31), chance.randrange(-999, 999)])
        word = chance.choice(["", "a", "é", "fifteen-letters"])
        yield time, chance.randrange(CPUS), chance.randrange(7, 12), number, word


def in_groups(events, seed):
    """Each CPU's events, a few at a time, each time with a count of those lost before."""
    for cpu in range(CPUS):
        chance, left = random.Random(seed + cpu), [event for event in events if event[1] == cpu]
        while left:
            size = chance.randrange(1, 9)
            yield cpu, left[:size], chance.choice([0] * 9 + [4])
            left = left[size:]


def ftrace(seed, order, word):
    machine = Machine(order, word, subbuffer=512)
    fields = [("long signed_long", 8, word, 1), ("unsigned long bits", 8 + word, word, 0)]
    fields += [("short pair[2]", 8 + 2 * word, 4, 1), ("__data_loc char[] word", 12 + 2 * word, 4, 0)]
    machine.define("test", "e", 5, fields, '"%s", __print_symbolic(REC->signed_long, {-1, "minus one"})')

    def payload(tid, number, text):
        location = len(text) + 1 << 16 | 16 + 2 * word
        body = machine.pack("lLhhI", number, number % 2**32, number % 99, -tid, location) + text + b"\0"
        return machine.payload(5, body, tid)

    pages = {cpu: [] for cpu in range(CPUS)}
    for cpu, events, lost in in_groups(list(story(seed)), seed):
        entries, previous = b"", events[0][0]
        for time, _, tid, number, text in events:
            entries, previous = (
                entries + machine.event_entry(payload(tid, number, text.encode()), time - previous),
                time,
            )
        pages[cpu].append((events[0][0], machine.page(events[0][0], entries, lost or None)))
    rings = {f"cpu{cpu}": blocks_of(FTRACE_RING, each) for cpu, each in pages.items()}
    streams = {"header": Stream(FTRACE_HEADER, machine.header(CPUS)), **rings}
    for stream in streams.values():
        stream.label = {"order": 1 + (order == ">"), "word": word}
    return machine.file(*(ring.bytes for ring in rings.values())), streams


def perf(seed, order, word):
    pipe, events = perfdata.Pipe(order), list(story(seed))
    pipe.feature(6, pipe.text({"<4": "i686", "<8": "x86_64", ">4": "ppc", ">8": "s390x"}[f"{order}{word}"]))
    for start in range(0, len(events), 20):
        for time, _, tid, number, text in sorted(events[start : start + 20], key=lambda event: event[1]):
            if text == "a":
                pipe.comm(tid, f"task{number}", time)
            elif number == -1:
                pipe.mmap(tid, 0x1000, f"/lib/{time}", time)
            elif number == 0 and not text:
                pipe.side_band(perfdata.LOST, pipe.pack("QQ", 1, 4), tid, time)
            pipe.sample(tid, time, 0x1000 + number % 0x2000)
        pipe.end_round()
    return bytes(pipe.bytes), {"perf": Stream(PERF_PIPE, bytes(pipe.bytes))}


CTF_METADATA = """/* CTF 1.8 */
    typealias integer { size = 32; align = 8; } := u32;
    typealias integer { size = WORD; align = WORD; signed = true; } := long;
    typealias integer { size = 64; align = 8; map = clock.c.value; } := time;
    trace { byte_order = ORDER; };
    env { tracer_name = "lttng-modules"; };
    clock { name = c; freq = 1000000000; offset_s = 9; };
    stream {
        packet.context := struct { time timestamp_begin; u32 packet_size; u32 events_discarded; u32 cpu_id; };
        event.header := struct { u32 id; integer { size = 32; align = 8; map = clock.c.value; } timestamp; };
    };
    event { name = work; id = 0; fields := struct { long number; string word; }; };
    event { name = sched_switch; id = 1; fields := struct { long prev_tid; long next_tid; }; };
    event { name = sched_process_fork; id = 2; fields := struct { long child_tid; long child_pid; }; };"""


def ctf(seed, order, word):
    """The same thread id is given out again and again, and on any CPU."""
    pack, packets = Machine(order, word).pack, {cpu: [] for cpu in range(CPUS)}
    running, discarded = [7] * CPUS, [0] * CPUS
    for cpu, events, lost in in_groups(list(story(seed)), seed):
        body, discarded[cpu] = bytes(20), discarded[cpu] + lost
        for time, _, tid, number, text in events:
            kind, payload = 0, pack("l", number) + text.encode() + b"\0"
            if text == "a":
                kind, payload, running[cpu] = 1, pack("ll", running[cpu], tid), tid
            elif number == 0:
                kind, payload = 2, pack("ll", tid, time % 1000)
            body += pack("II", kind, time % 2**32)
            body += bytes(-len(body) % word) + payload
        packets[cpu].append((events[0][0], pack("QIII", events[0][0], 8 * len(body), discarded[cpu], cpu) + body[20:]))
    metadata = CTF_METADATA.replace("WORD", str(8 * word)).replace("ORDER", "le" if order == "<" else "be")
    streams = {"metadata": Stream(ctfdata.CTF_FILE, metadata.encode())}
    streams |= {f"ch_{cpu}": blocks_of(ctfdata.CTF_FILE, each) for cpu, each in packets.items()}
    return ctfdata.archive({name: stream.bytes for name, stream in streams.items()}), streams


class Delivery:
    """Sends a trace's streams in frames of any size, in any order, with true watermarks anywhere."""

    def __init__(self, server, streams, seed):
        self.server, self.streams, self.chance = server, streams, random.Random(seed)
        self.sender = Sender(server, live=True)
        self.size = sum(len(stream.bytes) for stream in streams.values())

    def sent(self, name):
        return self.sender.sizes.get(name, 0)

    def send(self, name, size):
        stream = self.streams[name]
        self.sender.append(name, stream.content, stream.bytes[self.sent(name) : self.sent(name) + size], **stream.label)

    def mark(self):
        first = next(iter(self.streams))
        self.send(first, 16 if first == "perf" else 2**30 if first == "header" else 0)  # as the protocol asks
        latest = min(stream.complete_until(self.sent(name)) for name, stream in self.streams.items())
        self.sender.watermark(latest - self.chance.choice([0, 0, 1, 900]))

    def advance(self, share):
        while sum(self.sender.sizes.values()) < share * self.size:
            name = self.chance.choice(
                [name for name, stream in self.streams.items() if self.sent(name) < len(stream.bytes)]
            )
            self.send(name, self.chance.choice([1, 7, self.chance.randrange(1, self.size // 12)]))
            if self.chance.random() < 0.05:
                self.mark()
        self.mark()


class Properties(Case):
    def result(self, trace_id):
        trace = self.server.trace(trace_id, wait=1)
        self.assertEqual(trace["state"], "ready", trace)
        events = self.server.events(trace_id)
        events += self.server.events(trace_id, type="perf:*") if trace["format"] == "perf" else []
        self.assertGreaterEqual(len(events), 300)
        return events, sorted(({**entry, "trace": 0} for entry in trace["loss"]), key=str)

    def assert_same_result(self, found, expected):
        self.assert_same_list(found[0], expected[0])
        self.assert_same_list(found[1], expected[1])

    def test_byte_order_and_word_size_change_no_event(self):
        for make, seed in ((make, seed) for make in (ftrace, perf, ctf) for seed in SEEDS[:2]):
            with self.subTest(make.__name__, seed=seed):
                first, *others = (self.result(self.server.upload(make(seed, *each)[0])["id"]) for each in MACHINES)
                timed = [event["ts"] for event in first[0] if not event["type"].startswith("perf:")]
                self.assertEqual(
                    [ts - timed[0] for ts in timed], [each[0] - next(story(seed))[0] for each in story(seed)]
                )
                for other in others:
                    self.assert_same_result(other, first)

    def sent_at_once(self, streams):
        sender = Sender(self.server, live=True)
        for name, stream in streams.items():
            sender.append(name, stream.content, stream.bytes, **stream.label)
        sender.close()
        return self.result(sender.id)

    def checkpoint(self, deliveries):
        """A restart indexes what has come, so that the rest is decoded from a checkpoint."""
        for delivery in deliveries:
            delivery.sender.hang_up()
        self.server.restart()
        visible = sum(len(self.server.events(delivery.sender.id)) for delivery in deliveries)
        wait_for(lambda: self.indexed_rows() >= visible, "tables")
        for delivery in deliveries:
            delivery.sender = Sender(self.server, delivery.sender.trace)

    def indexed_rows(self):
        files = self.server.call("GET", "/v1/tables")["files"]
        return sum(each["rows"] for each in files if not each["type"].startswith("perf:"))

    def assert_any_delivery_is_the_same(self, traces):
        deliveries = [Delivery(self.server, streams, seed) for seed, streams in zip(SEEDS, traces)]
        seen = []
        for share in 0.3, 0.6, 0.9:
            for delivery in deliveries:
                delivery.advance(share)
            self.checkpoint(deliveries)
            seen.append([self.server.page(delivery.sender.id, limit=10000)["events"] for delivery in deliveries])
        self.assertTrue(any(seen[-1]))
        for number, delivery in enumerate(deliveries):
            with self.subTest(seed=SEEDS[number]):
                delivery.advance(1)
                delivery.sender.close()
                expected = self.sent_at_once(delivery.streams)
                self.assert_same_result(self.result(delivery.sender.id), expected)
                for early in (each[number] for each in seen):
                    self.assert_same_list(early, expected[0][: len(early)])

    def test_frames_watermarks_and_checkpoints_change_nothing_in_ftrace(self):
        self.assert_any_delivery_is_the_same(ftrace(seed, *each)[1] for seed, each in zip(SEEDS, MACHINES))

    def test_frames_watermarks_and_checkpoints_change_nothing_in_perf(self):
        made = [perf(seed, *each)[1] for seed, each in zip(SEEDS, MACHINES[1:])]
        self.assert_any_delivery_is_the_same([*made, {"perf": Stream(PERF_PIPE, fixture("s390x-perf-pipe.data.zst"))}])

    def test_frames_watermarks_and_checkpoints_change_nothing_in_ctf(self):
        self.assert_any_delivery_is_the_same(ctf(seed, *each)[1] for seed, each in zip(SEEDS, MACHINES))

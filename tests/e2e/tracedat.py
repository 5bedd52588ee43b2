"""Writes trace.dat files of version 6 for any machine, with exactly the events that a test wants."""

import struct

COMMON = """\
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;
\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;
"""
PADDING, EXTEND, STAMP = 29, 30, 31
SAMPLE = 100


class Machine:
    """It has one event type to start with: test:sample, with a number, an unsigned number and a word."""

    def __init__(self, order="<", word=8, subbuffer=4096):
        self.order, self.word, self.subbuffer = order, word, subbuffer
        self.long = "q" if word == 8 else "i"
        self.formats = {}
        self.kallsyms, self.printk, self.cmdlines = "", "", "7 seven\n"
        self.options = []
        fields = [("s64 number", 8, 8, 1), ("u64 big", 16, 8, 0), ("char word[16]", 24, 16, 0)]
        self.define("test", "sample", SAMPLE, fields, '"%lld %s", REC->number, REC->word')

    def pack(self, layout, *values):
        """As struct.pack(), where l and L are the machine's long."""
        return struct.pack(self.order + layout.replace("l", self.long).replace("L", self.long.upper()), *values)

    def define(self, system, name, type_id, fields, print_format):
        lines = "".join("\tfield:{};\toffset:{};\tsize:{};\tsigned:{};\n".format(*field) for field in fields)
        text = f"name: {name}\nID: {type_id}\nformat:\n{COMMON}\n{lines}\nprint fmt: {print_format}\n"
        self.formats.setdefault(system, []).append(text.encode())

    def payload(self, type_id, body, tid=7):
        return self.pack("HBBi", type_id, 0, 0, tid) + body + bytes(-len(body) % 4)

    def sample(self, number, big=0, word=b"", tid=7):
        return self.payload(SAMPLE, self.pack("qQ16s", number, big, word), tid)

    def entry_word(self, kind, delta):
        return self.pack("I", kind << 27 | delta if self.order == ">" else delta << 5 | kind)

    def time_entry(self, kind, value):
        return self.entry_word(kind, value % 2**27) + self.pack("I", value >> 27)

    def event_entry(self, payload, delta):
        extend = self.time_entry(EXTEND, delta) if delta >= 2**27 else b""
        delta = 0 if extend else delta
        if len(payload) <= 112:
            return extend + self.entry_word(len(payload) // 4, delta) + payload
        return extend + self.entry_word(0, delta) + self.pack("I", len(payload) + 4) + payload

    def page(self, ts, entries, lost=None):
        """`lost` is a count, or 0 for a loss of unknown size."""
        flags = 0 if lost is None else 3 << 30 if lost else 1 << 31
        data = self.pack("QL", ts, len(entries) | flags) + entries + (self.pack("L", lost) if lost else b"")
        assert len(data) <= self.subbuffer
        return data.ljust(self.subbuffer, b"\0")

    def ring(self, events, lost=None):
        """Sub-buffers for a list of (ts, payload), in order."""
        pages, entries, start, previous = [], b"", 0, 0
        for ts, payload in events:
            if entries and (len(entries) + len(payload) + 48 > self.subbuffer or ts < previous):
                pages.append(self.page(start, entries, None if pages else lost))
                entries = b""
            if not entries:
                start = previous = ts
            entries += self.event_entry(payload, ts - previous)
            previous = ts
        return b"".join(pages) + (self.page(start, entries, None if pages else lost) if entries else b"")

    def sized(self, layout, data):
        return self.pack(layout, len(data)) + data

    def header(self, cpus):
        """All that precedes "flyrecord": what a live trace sends first."""
        data_at = 8 + self.word
        header_page = (
            "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
            f"\tfield: local_t commit;\toffset:8;\tsize:{self.word};\tsigned:1;\n"
            "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
            f"\tfield: char data;\toffset:{data_at};\tsize:{self.subbuffer - data_at};\tsigned:1;\n"
        )

        def formats(system):
            texts = self.formats.get(system, [])
            return self.pack("I", len(texts)) + b"".join(self.sized("Q", text) for text in texts)

        systems = [system for system in self.formats if system != "ftrace"]
        return b"".join(
            [
                b"\x17\x08\x44tracing6\0" + self.pack("BBI", self.order == ">", self.word, self.subbuffer),
                b"header_page\0" + self.sized("Q", header_page.encode()) + b"header_event\0" + self.sized("Q", b"\n"),
                formats("ftrace") + self.pack("I", len(systems)),
                *(system.encode() + b"\0" + formats(system) for system in systems),
                self.sized("I", self.kallsyms.encode()) + self.sized("I", self.printk.encode()),
                self.sized("Q", self.cmdlines.encode()) + self.pack("I", cpus) + b"options  \0",
                *(self.pack("H", number) + self.sized("I", data) for number, data in self.options),
                self.pack("H", 0),
            ]
        )

    def file(self, *rings):
        start = self.header(len(rings)) + b"flyrecord\0"
        offset = first = -(-(len(start) + 16 * len(rings)) // self.subbuffer) * self.subbuffer
        for ring in rings:
            start += self.pack("QQ", offset, len(ring))
            offset += len(ring)
        return start.ljust(first, b"\0") + b"".join(rings)

    def numbered(self, numbers, step=10):
        """A ring of samples, each at its number times `step`."""
        return self.ring((number * step, self.sample(number)) for number in numbers)


def every_machine():
    return [Machine(order, word) for order in "<>" for word in (4, 8)]


def numbers(events):
    return [event["fields"]["number"] for event in events]

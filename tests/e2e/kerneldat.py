"""Writes trace.dat files of scheduler, syscall, interrupt and block events, at exactly the times that a test wants."""

from tracedat import Machine

TASKS = {0: "swapper", 7: "seven", 8: "eight", 9: "nine"}
RUNNABLE, ASLEEP, PREEMPTED, DEAD = 0, 1, 256, 16
TYPES = {
    "sched:sched_switch": "prev_comm prev_pid prev_state next_comm next_pid",
    "sched:sched_waking": "comm pid",
    "sched:sched_wakeup": "comm pid",
    "raw_syscalls:sys_enter": "id",
    "raw_syscalls:sys_exit": "id ret",
    "syscalls:sys_enter_read": "fd",
    "syscalls:sys_exit_read": "ret",
    "syscalls:sys_enter_write": "fd",
    "syscalls:sys_exit_write": "ret",
    "irq:irq_handler_entry": "irq name",
    "irq:irq_handler_exit": "irq",
    "irq:softirq_entry": "vec",
    "irq:softirq_exit": "vec",
    "irq_vectors:local_timer_entry": "vector",
    "irq_vectors:local_timer_exit": "vector",
    "block:block_rq_issue": "dev sector nr_sector rwbs",
    "block:block_rq_complete": "dev sector nr_sector rwbs error",
    "app:begin": "job name",
    "app:end": "finished",
}


def is_text(field):
    return field.endswith(("comm", "name", "rwbs"))


class Kernel:
    """Add each CPU's events in time order, and then take the file."""

    def __init__(self, order="<", word=8, tasks=TASKS):
        self.machine, self.tasks = Machine(order, word), tasks
        self.machine.cmdlines = "".join(f"{tid} {name}\n" for tid, name in tasks.items() if tid)
        self.stretches = {}
        for number, (name, fields) in enumerate(TYPES.items(), 200):
            layout, offset = [], 8
            for field in fields.split():
                size = 16 if is_text(field) else 8
                layout.append((f"char {field}[16]" if is_text(field) else f"s64 {field}", offset, size, 1))
                offset += size
            self.machine.define(*name.split(":"), number, layout, '"-"')

    def add(self, ts, name, *values, tid=7, cpu=0):
        number = 200 + [full.split(":")[1] for full in TYPES].index(name)
        body = b"".join(
            self.machine.pack("16s", value.encode()) if isinstance(value, str) else self.machine.pack("q", value)
            for value in values
        )
        self.stretches.setdefault(cpu, [(None, [])])[-1][1].append((ts, self.machine.payload(number, body, tid)))
        return self

    def lose(self, count, cpu=0):
        """Events are lost between the CPU's last event and its next."""
        self.stretches[cpu].append((count, []))
        return self

    def switch(self, ts, leaving, coming, state=ASLEEP, cpu=0):
        values = self.tasks[leaving], leaving, state, self.tasks[coming], coming
        return self.add(ts, "sched_switch", *values, tid=leaving, cpu=cpu)

    def wake(self, ts, tid, by=0, cpu=0, name="sched_waking"):
        return self.add(ts, name, self.tasks[tid], tid, tid=by, cpu=cpu)

    def call(self, ts, duration, name="read", result=0, **where):
        return self.add(ts, f"sys_enter_{name}", 3, **where).add(ts + duration, f"sys_exit_{name}", result, **where)

    def rings(self):
        cpus = (self.stretches.get(cpu, []) for cpu in range(max(self.stretches) + 1))
        return [b"".join(self.machine.ring(events, lost) for lost, events in stretches) for stretches in cpus]

    def file(self):
        return self.machine.file(*self.rings())


def table(answer, name, columns=None):
    """A report's table: its rows as dictionaries, or as tuples of the columns named."""
    found = next(table for table in answer["tables"] if table["name"] == name)
    rows = [dict(zip((column["name"] for column in found["columns"]), row, strict=True)) for row in found["rows"]]
    return [tuple(row[column] for column in columns.split()) for row in rows] if columns else rows


def report(server, name, traces, /, **options):
    body = {"traces": traces, **{key.rstrip("_"): value for key, value in options.items()}}
    return server.call("POST", f"/v1/reports/{name}", body)

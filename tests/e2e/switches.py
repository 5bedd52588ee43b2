"""A machine whose tasks take turns on its CPUs just as a test says."""

from tracedat import Machine

SWITCH, WAKING = 300, 301


class Scheduler(Machine):
    def __init__(self, names):
        """`names` are the tasks' by tid."""
        super().__init__()
        self.names = {0: "swapper", **names}
        self.cmdlines = "".join(f"{tid} {name}\n" for tid, name in names.items())
        leaving = [("char prev_comm[32]", 8, 32, 0), ("pid_t prev_pid", 40, 4, 1), ("int prev_state", 44, 4, 1)]
        coming = [("char next_comm[32]", 48, 32, 0), ("pid_t next_pid", 80, 4, 1)]
        woken = [("char comm[32]", 8, 32, 0), ("pid_t pid", 40, 4, 1)]
        self.define("sched", "sched_switch", SWITCH, leaving + coming, '"%d", REC->next_pid')
        self.define("sched", "sched_waking", WAKING, woken, '"%d", REC->pid')

    def task(self, tid):
        return self.pack("32si", self.names[tid].encode(), tid)

    def switch(self, leaving, coming):
        """The task that leaves goes to sleep."""
        return self.payload(SWITCH, self.task(leaving) + self.pack("i", 1) + self.task(coming), leaving)

    def waking(self, tid, waker=0):
        return self.payload(WAKING, self.task(tid), waker)

    def turns(self, *starts, first=0):
        """The events for a list of (ts, tid) at which tasks come on one CPU."""
        before = [first] + [tid for _, tid in starts]
        return [(ts, self.switch(leaving, tid)) for (ts, tid), leaving in zip(starts, before)]

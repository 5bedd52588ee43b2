"""An agent on a big-endian kernel, under QEMU, streams to a server on this machine.

The guest also does what a test cannot do to a real machine: it steps its clock, and gains a CPU and a module.
Usage: guest.py KERNEL INITRAMFS"""

import json
import subprocess
import sys
import time
import unittest
from collections import Counter, defaultdict
from datetime import datetime

from harness import Server

KERNEL, INITRAMFS = sys.argv[1:]
QEMU = "timeout 900 qemu-system-s390x -smp 2 -m 1536 -nic user,model=virtio -display none -monitor none"


class Guest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        cls.server = Server()
        cls.addClassCleanup(cls.server.close)
        url = f"https://10.0.2.2:{cls.server.port}"
        settings = f"quiet panic=-1 maxcpus=1 TRACEWELL_URL={url} TRACEWELL_TOKEN={cls.server.token}"
        command = [*QEMU.split(), "-serial", "stdio", "-no-reboot", "-kernel", KERNEL, "-initrd", INITRAMFS]
        cls.said, cls.heard_at = defaultdict(list), {}
        with subprocess.Popen(
            [*command, "-append", settings], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        ) as qemu:
            for line in map(str.strip, qemu.stdout):
                cls.heard_at[line] = time.time()
                if line.startswith("@"):
                    cls.said[line.split()[0]].append(line.partition(" ")[2])
                elif line:
                    print("guest:", line, flush=True)
        assert "@done" in cls.said
        cls.traces = [cls.server.trace(trace["id"], wait=1) for trace in reversed(cls.server.traces())]
        cls.events = [event for trace in cls.traces for event in cls.server.events(trace["id"])]
        cls.markers = {event["fields"]["buf"]: event for event in cls.events if event["type"] == "ftrace:print"}

    def test_traces_are_whole_and_big_endian(self):
        for trace in self.traces:
            self.assertEqual(
                [trace[key] for key in ("state", "byte_order", "word_size", "loss")], ["ready", "big", 8, []]
            )

    def test_switches_are_those_that_the_kernel_prints(self):
        form = "{cpu:03} prev_comm={prev_comm} prev_pid={prev_pid} prev_prio={prev_prio} prev_state={state} ==> "
        form += "next_comm={next_comm} next_pid={next_pid} next_prio={next_prio}"
        switches = [event for event in self.events if event["type"] == "sched:sched_switch"]
        ours = [form.format(cpu=e["cpu"], state=e["symbolic"]["prev_state"], **e["fields"]) for e in switches]
        self.assertGreater(len(ours), 100)
        self.assertEqual(Counter(ours), Counter(self.said["@switch"]))

    def test_clock_step_is_measured_and_moves_no_event(self):
        for name in "start", "stepped", "end":
            at = datetime.fromisoformat(self.markers[name]["time"]).timestamp()
            self.assertTrue(self.heard_at[f"@before {name}"] < at < self.heard_at[f"@after {name}"] + 0.05, name)
        self.assertAlmostEqual(json.loads(self.said["@agent"][0])["clock_offset_ns"] / 1e9, -3600, delta=3)

    def test_new_cpu_is_recorded(self):
        self.assertEqual((self.markers["start"]["cpu"], self.markers["second-cpu"]["cpu"]), (0, 1))

    def test_new_module_has_its_events_and_symbols(self):
        self.assertIn("ext4:ext4_load_inode", {event["type"] for event in self.events})
        self.assertTrue(any(e.get("symbolic", {}).get("call_site", "").startswith("ext4_") for e in self.events))

    def test_task_has_its_container(self):
        self.assertEqual(self.markers["contained"]["task"]["container"], "0123456789ab")
        self.assertEqual(self.markers["start"]["task"]["cgroup"], "/")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)

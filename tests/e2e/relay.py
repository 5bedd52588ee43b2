"""A relay on free ports, in front of the test's server."""

import re

from harness import Case, wait_for


class RelayCase(Case):
    def setUp(self):
        super().setUp()
        self.relay_log = self.server.scratch / "relay.log"
        self.start_relay()
        self.addCleanup(self.stop_relay)

    def start_relay(self, *more):
        flags = ["--control-port", "0", "--data-port", "0", "-p", "0", "--label", "via=relay", *more]
        with open(self.relay_log, "w") as log:
            self.relay = self.server.start_client("relay", *flags, stdout=None, stderr=log)
        wait_for(lambda: "trace-cmd on" in self.relay_log.read_text(), "the relay to start")
        ports = re.findall(r"localhost:(\d+)", self.relay_log.read_text())
        self.control_port, self.data_port, self.trace_cmd_port = map(int, ports)

    def stop_relay(self):
        self.relay.terminate()
        try:
            self.assertEqual(self.relay.wait(30), 0, self.relay_log.read_text())
        finally:
            self.relay.kill()

    def traces_in(self, state, count=1):
        def found():
            traces = self.server.traces()
            return [trace["state"] for trace in traces] == [state] * count and traces

        return wait_for(found, f"{count} {state} traces")

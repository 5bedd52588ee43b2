"""What the server and an agent have in common under test."""

import signal


class Daemon:
    """It has a `process`, and a `log` with that process's standard error."""

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(30) == 0, self.log.read_text()

"""A scratch server on loopback, and the ways that users talk to it."""

import contextlib
import copy
import http.client
import json
import os
import re
import shutil
import ssl
import subprocess
import tempfile
import time
import unittest
import urllib.parse
from pathlib import Path

from daemons import Daemon

BUILD = Path(os.environ.get("TRACEWELL_BUILD", Path(__file__).resolve().parents[2] / "build"))
FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
MIXED = FIXTURES / "ppc32-mixed-v7-zstd.dat"


def fixture(name):
    """A fixture's bytes, less any outer zstd."""
    if name.endswith(".zst"):
        return subprocess.run(["zstd", "-dc", FIXTURES / name], check=True, capture_output=True).stdout
    return (FIXTURES / name).read_bytes()


def wait_for(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what}")
        time.sleep(0.01)
    return value


class ApiError(Exception):
    def __init__(self, status, body):
        super().__init__(f"{status} {body}")
        self.status, self.body = status, json.loads(body)
        self.code, self.message = self.body["error"]["code"], self.body["error"]["message"]


class Server(Daemon):
    def __init__(self, *options, wrapper=()):
        self.scratch = Path(tempfile.mkdtemp(prefix="tracewell-test-"))
        self.data, self.log = self.scratch / "data", self.scratch / "log"
        self.options, self.port = options, 0
        self.start(wrapper)

    def start(self, wrapper=()):
        """After the first time it keeps its port."""
        with open(self.log, "ab") as log:
            offset = log.tell()
            command = [*wrapper, BUILD / "tracewelld", "--data", self.data, "--listen", f"127.0.0.1:{self.port}"]
            self.process = subprocess.Popen([*command, *self.options], stderr=log)

        def announcement():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(rb"listening on https://.*:(\d+)\D", self.log.read_bytes()[offset:])

        self.port = int(wait_for(announcement, "the server to start")[1])
        self.url = f"https://127.0.0.1:{self.port}"
        self.token = (self.data / "admin.token").read_text().strip()
        own_ca = self.data / "tls/ca.pem"
        self.tls = ssl.create_default_context(cafile=own_ca) if own_ca.exists() else None

    def restart(self, *options):
        self.stop()
        self.options = options
        self.start()

    def maintain(self, *arguments, status=0):
        """Runs a command of tracewelld on the data directory, and returns all that it prints."""
        command = [BUILD / "tracewelld", "--data", self.data, *arguments]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=60)
        assert done.returncode == status and "Sanitizer" not in done.stdout, (done.returncode, done.stdout)
        return done.stdout

    def metrics(self):
        lines = self.request("GET", "/metrics").read().decode().splitlines()
        return {line.split()[0]: float(line.split()[1]) for line in lines if not line.startswith("#")}

    def stored_bytes(self):
        """Every file in the data directory, end to end."""
        content = b""
        for path in self.data.rglob("*"):
            with contextlib.suppress(FileNotFoundError, IsADirectoryError):
                content += path.read_bytes()
        return content

    def close(self):
        if self.process.returncode is None:
            self.stop()
        log = self.log.read_text()
        shutil.rmtree(self.scratch, ignore_errors=self.process.returncode < 0)  # its workers may be dying still
        assert not re.search("Sanitizer|runtime error|Assertion|crashed", log), log

    def workers(self):
        pid = self.process.pid
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def with_token(self, *scopes, name="tester", **grant):
        """The same server as the holder of a new token sees it."""
        other = copy.copy(self)
        other.grant = self.call("POST", "/v1/tokens", {"name": name, "scopes": scopes, **grant})
        other.token = other.grant["token"]
        return other

    def connect(self):
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls, timeout=60, blocksize=1 << 20)

    def request(self, method, path, body=None, headers=None, **parameters):
        """Returns the open response, or raises ApiError."""
        if parameters:
            path += "?" + urllib.parse.urlencode({k.rstrip("_"): v for k, v in parameters.items()}, doseq=True)
        connection = self.connect()
        headers = {"Authorization": f"Bearer {self.token}", "Connection": "close", **(headers or {})}
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
        response = connection.getresponse()
        if response.status >= 300:
            raise ApiError(response.status, response.read().decode())
        return response

    def call(self, method, path, body=None, **parameters):
        return json.loads(self.request(method, path, body, **parameters).read() or "null")

    def upload(self, capture, **parameters):
        return self.call("POST", "/v1/traces", capture, wait=1, **parameters)

    def trace(self, trace_id, **parameters):
        return self.call("GET", f"/v1/traces/{trace_id}", **parameters)

    def traces(self, **parameters):
        return self.call("GET", "/v1/traces", **parameters)["traces"]

    def page(self, trace_id, **parameters):
        return self.call("GET", f"/v1/traces/{trace_id}/events", **parameters)

    def stream(self, trace_id, **parameters):
        return self.request("GET", f"/v1/traces/{trace_id}/events", **{"format": "ndjson", **parameters})

    def events(self, trace_id, **parameters):
        return [json.loads(line) for line in self.stream(trace_id, **parameters).read().splitlines()]

    def export(self, trace_id, export_format="original"):
        return self.request("GET", f"/v1/traces/{trace_id}/export", format=export_format).read()

    def query(self, traces, **query):
        return self.call("POST", "/v1/query", {"traces": traces, **{k.rstrip("_"): v for k, v in query.items()}})

    def environment(self):
        return {**os.environ, "TRACEWELL_URL": self.url, "TRACEWELL_TOKEN": self.token, "HOME": str(self.scratch)}

    def start_client(self, *arguments, **options):
        options = {"env": self.environment(), "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen([BUILD / "tracewell", *arguments], text=True, **options)

    def client(self, *arguments, status=0, stdin_text=None, **options):
        """Returns (stdout, stderr), having checked the exit status."""
        with self.start_client(*arguments, **{"stdin": subprocess.PIPE, **options}) as process:
            out, errors = process.communicate(stdin_text, timeout=120)
        assert process.returncode == status and "Sanitizer" not in errors, (process.returncode, out, errors)
        return out, errors


class Case(unittest.TestCase):
    """Each test gets a server of its own."""

    maxDiff = 2000

    def setUp(self):
        self.server = Server()
        self.addCleanup(self.server.close)

    def assert_refused(self, status, words, function, *arguments, **parameters):
        with self.assertRaises(ApiError) as caught:
            function(*arguments, **parameters)
        self.assertEqual(caught.exception.status, status, caught.exception)
        self.assertIn(words, caught.exception.message)
        return caught.exception

    def assert_same_list(self, found, expected):
        """Quicker than assertEqual to fail on long lists."""
        for index, (one, other) in enumerate(zip(found, expected)):
            self.assertEqual(one, other, f"item {index}")
        self.assertEqual(len(found), len(expected))

    def save(self, name, content):
        path = self.server.scratch / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

"""What a cluster runs on, as scratch processes on loopback: PostgreSQL, an S3 server and a load balancer."""

import contextlib
import hashlib
import itertools
import os
import pwd
import random
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import urllib.parse
from pathlib import Path
from xml.etree import ElementTree

from harness import wait_for


def find_program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on the path: tests/cluster/run installs it"
    return path


def free_port():
    """One below those that the kernel gives to connections, so that it is still free for a restart."""
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", random.randrange(20000, 32000)))
            return probe.getsockname()[1]


class Service:
    """A context manager, running on entry. It keeps its port and its data from one start() to the next."""

    stop_signal = signal.SIGTERM

    def __init__(self):
        self.scratch = Path(tempfile.mkdtemp(prefix="tracewell-test-"))
        self.data, self.log = self.scratch / "data", self.scratch / "log"
        self.port, self.numbers, self.process = free_port(), itertools.count(1), None

    def __enter__(self):
        with contextlib.ExitStack() as undo:
            undo.push(self)
            self.start()
            undo.pop_all()
        return self

    def __exit__(self, *exception):
        if self.process and self.process.poll() is None:
            self.stop()
        shutil.rmtree(self.scratch)

    def start(self):
        with open(self.log, "ab") as log:
            self.process = self.launch(cwd=self.scratch, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

        def is_up():
            assert self.process.poll() is None, self.log.read_text()
            return self.is_ready()

        wait_for(is_up, f"{type(self).__name__} to start", seconds=120)

    def children(self):
        lists = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(child) for path in lists for child in path.read_text().split()]

    def send_to_children(self, number):
        for child in self.children():
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, number)

    def pause(self):
        """Connections stay open, and nothing answers."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        self.send_to_children(signal.SIGSTOP)

    def resume(self):
        self.send_to_children(signal.SIGCONT)
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.pause()
        self.send_to_children(signal.SIGKILL)
        for child in self.children():  # a start would find their locks
            wait_for(lambda: ") Z " in Path(f"/proc/{child}/stat").read_text(), "a killed process to end")
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.resume()
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)

    def restart(self):
        self.stop()
        self.start()


class Postgres(Service):
    stop_signal = signal.SIGINT  # does not wait for clients to leave

    def __init__(self):
        super().__init__()
        versions = Path("/usr/lib/postgresql").glob("*/bin/postgres")
        self.programs = max(versions, key=lambda path: float(path.parts[-3])).parent
        self.password, self.account = secrets.token_hex(16), {}
        (self.scratch / "password").write_text(self.password)
        if os.geteuid() == 0:  # which it refuses to run as
            owner = pwd.getpwnam("postgres")
            self.account = {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
            for path in (self.scratch, self.scratch / "password"):
                os.chown(path, owner.pw_uid, owner.pw_gid)
        subprocess.run([self.programs / "initdb", "--no-sync", "--auth=scram-sha-256", "--pwfile=password",
                        "--username=tracewell", "--encoding=UTF8", "--locale=C.UTF-8", self.data],
                       cwd=self.scratch, check=True, stdout=subprocess.DEVNULL, **self.account)

    def launch(self, **options):
        """Tests kill the processes and not the machine, so nothing needs to be synced."""
        return subprocess.Popen([self.programs / "postgres", "-D", self.data, "-h", "127.0.0.1", "-p", str(self.port),
                                 "-k", "", "-N", "200", "-F"], **self.account, **options)

    def is_ready(self):
        return subprocess.run([self.programs / "pg_isready", "-qd", self.url("postgres")]).returncode == 0

    def url(self, database):
        return f"postgresql://tracewell:{self.password}@127.0.0.1:{self.port}/{database}"

    def sql(self, url, statement):
        """The rows, each a list of strings."""
        done = subprocess.run([self.programs / "psql", "-XqAtz", "-d", url, "-c", statement], check=True,
                              stdout=subprocess.PIPE, text=True, timeout=60)
        return [line.split("\0") for line in done.stdout.splitlines()]

    def new_database(self):
        """The URL of an empty one."""
        name = f"catalog{next(self.numbers)}"
        self.sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)


class S3(Service):
    """MinIO, which checks every signature. `settings` is what a client needs in its environment."""

    bucket = "traces"

    def __init__(self):
        self.program = find_program("minio")
        super().__init__()
        self.endpoint, self.secret = f"http://127.0.0.1:{self.port}", secrets.token_hex(16)
        self.settings = {"AWS_ENDPOINT_URL": self.endpoint, "AWS_REGION": "us-east-1", "AWS_SESSION_TOKEN": "",
                         "AWS_ACCESS_KEY_ID": "tracewell", "AWS_SECRET_ACCESS_KEY": self.secret,
                         "no_proxy": "127.0.0.1"}

    def launch(self, **options):
        environment = {"HOME": self.scratch, "MINIO_ROOT_USER": "tracewell", "MINIO_ROOT_PASSWORD": self.secret,
                       "MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off", "MINIO_BROWSER": "off"}
        return subprocess.Popen([self.program, "server", "--quiet", "--address", f"127.0.0.1:{self.port}", self.data],
                                env=environment, **options)

    def request(self, method, target):
        return subprocess.run(["curl", "-qsf", "--noproxy", "*", "--max-time", "60", "-X", method,
                               "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"tracewell:{self.secret}",
                               "-H", f"x-amz-content-sha256: {hashlib.sha256().hexdigest()}",
                               f"{self.endpoint}/{self.bucket}{target}"], check=True, stdout=subprocess.PIPE).stdout

    def is_ready(self):
        with contextlib.suppress(subprocess.CalledProcessError):
            if not (self.data / self.bucket).exists():
                self.request("PUT", "")
            return self.request("GET", "?list-type=2&max-keys=1")

    def new_prefix(self):
        """The URL of an empty one."""
        return f"s3://{self.bucket}/site{next(self.numbers)}"

    def key(self, url, name):
        return f"{url}/{name}".removeprefix(f"s3://{self.bucket}/")

    def objects(self, url):
        """The size of each object, by its name below the URL."""
        prefix, sizes, after = self.key(url, ""), {}, {}
        while True:
            query = urllib.parse.urlencode({**after, "list-type": 2, "prefix": prefix}, quote_via=urllib.parse.quote)
            page = ElementTree.fromstring(self.request("GET", f"?{query}"))
            for entry in page.iterfind("{*}Contents"):
                sizes[entry.findtext("{*}Key").removeprefix(prefix)] = int(entry.findtext("{*}Size"))
            if page.findtext("{*}IsTruncated") != "true":
                return sizes
            after = {"continuation-token": page.findtext("{*}NextContinuationToken")}

    def read(self, url, name):
        return self.request("GET", "/" + urllib.parse.quote(self.key(url, name)))

    def remove(self, url, name):
        self.request("DELETE", "/" + urllib.parse.quote(self.key(url, name)))


class Balancer:
    """A context manager that gives each TCP connection to the next of `ports` that accepts it."""

    def __init__(self, ports):
        self.ports, self.turns = list(ports), itertools.count()
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self.accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self.serve, args=(client, next(self.turns)), daemon=True).start()

    def serve(self, client, turn):
        first = turn % len(self.ports)
        with client:
            for port in self.ports[first:] + self.ports[:first]:
                with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)) as server:
                    answers = threading.Thread(target=self.relay, args=(server, client), daemon=True)
                    answers.start()
                    self.relay(client, server)
                    return answers.join()

    def relay(self, source, sink):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while chunk := source.recv(1 << 18):
                sink.sendall(chunk)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

"""Spark, with two executors, reads the tables through the views that `tracewell views` prints."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from clusters import ClusterCase, Services
from engines import AnyEngine, samples
from harness import wait_for
from services import find_program

SETTINGS = {
    "spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false", "spark.master.rest.enabled": "false",
    "spark.sql.catalogImplementation": "in-memory", "spark.sql.shuffle.partitions": "2",
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    "spark.scheduler.minRegisteredResourcesRatio": "1", "spark.cores.max": "2",
}


class SparkShell:
    """One spark-sql for all tests, since it is slow to start."""

    def __init__(self, scratch):
        self.scratch, program = scratch, Path(find_program("spark-sql"))
        environment = {"PATH": f"{program.parent}:{os.environ['PATH']}", "HOME": scratch, "LANG": "C.UTF-8",
                       "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost", "SPARK_LOCAL_DIRS": scratch}
        self.process = subprocess.Popen(
            [program, "--silent", "--master", "local-cluster[2,1,1024]",
             *(f"--conf={name}={value}" for name, value in SETTINGS.items())],
            cwd=scratch, env=environment, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT)

    def close(self):
        self.process.communicate(timeout=120)

    def run(self, script):
        """All that it prints. As with -i or -f, it reads the script from a file, and stops at an error."""
        (self.scratch / "script.sql").write_text(script + "SELECT upper('all is well');\n")
        print("source script.sql;\nSELECT upper('the end');", file=self.process.stdin, flush=True)
        output = ""
        while "THE END" not in (line := self.process.stdout.readline()):
            assert line, output
            output += line
        if "ALL IS WELL" not in output:
            raise OSError(output)
        return output


def setUpModule():
    Services.start()


class Spark(AnyEngine, ClusterCase):
    """It reads a copy of all that the bucket has below tables/, since it comes without a client for S3."""

    dialect = "spark"

    @classmethod
    def setUpClass(cls):
        cls.shell = SparkShell(Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="tracewell-test-"))))
        cls.addClassCleanup(cls.shell.close)

    def setUp(self):
        super().setUp()
        self.server = self.cluster.balanced([self.cluster.add("--grace", "1h") for _ in range(2)][0])
        self.copy = self.server.scratch / "it's a=copy"

    def placement(self):
        return ["--root", self.copy]

    def ask(self, views, *statements):
        for name in self.cluster.objects("tables/"):
            if not (self.copy / name).exists():
                (self.copy / name).parent.mkdir(parents=True, exist_ok=True)
                (self.copy / name).write_bytes(self.s3.read(self.cluster.store, name))
        self.shell.run(views)
        return [self.rows_of(statement) for statement in statements]

    def rows_of(self, statement):
        output = self.shell.run(
            f"SELECT 'ROW ' || to_json(struct(*), map('ignoreNullFields', 'false')) FROM ({statement});\n")
        rows = [line.partition("ROW ")[2] for line in output.splitlines() if "ROW {" in line]
        return [list(json.loads(row, parse_int=str).values()) for row in rows]

    def test_both_executors_work(self):
        folders = self.rows_of("SELECT reflect('java.lang.System', 'getProperty', 'user.dir') FROM range(0, 8, 1, 8)")
        self.assertEqual(len({folder for [folder] in folders}), 2)

    def test_views_outlast_a_merge_and_a_deletion_but_fail_without_a_file(self):
        first, *_ = (self.server.upload(samples([number]))["id"] for number in range(1, 8))
        views, statement = self.views(), "SELECT sum(number) FROM test_sample"
        lost = self.copy / self.files()[3]["path"]
        self.server.upload(samples([8]))
        wait_for(lambda: len(self.files()) == 1, "a merge")
        self.server.call("DELETE", f"/v1/traces/{first}")
        self.assertEqual(self.ask(views, statement), [[["28"]]])
        lost.unlink()
        self.assertRaisesRegex(OSError, "FILE_NOT_EXIST", self.rows_of, statement)
        self.assertRaisesRegex(OSError, "PATH_NOT_FOUND", self.shell.run, views)

    def test_without_a_root_the_views_name_the_objects(self):
        self.server.upload(samples([1]))
        [name] = self.cluster.objects("tables/")
        self.assertIn(f"'{self.cluster.store}/{name}'", self.server.client("views", "duckdb")[0])
        self.assertIn(f'"s3a{self.cluster.store[2:]}/{name}"', self.server.client("views", "spark")[0])

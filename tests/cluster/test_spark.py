"""Spark, with two executors, reads the tables through the views that `tracewell views` prints."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from engines import AnyEngine, samples
from harness import Case, wait_for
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


class Spark(AnyEngine, Case):
    dialect = "spark"

    @classmethod
    def setUpClass(cls):
        cls.shell = SparkShell(Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="tracewell-test-"))))
        cls.addClassCleanup(cls.shell.close)

    def ask(self, views, *statements):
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

    def test_views_whose_files_have_gone_fail(self):
        first, _ = (self.server.upload(samples([number]))["id"] for number in (1, 2))
        views = self.views()
        self.shell.run(views)
        self.server.call("DELETE", f"/v1/traces/{first}")
        wait_for(lambda: len(list(self.server.data.rglob("*.parquet"))) == 1, "the file to go")
        self.assertRaisesRegex(OSError, "FILE_NOT_EXIST", self.rows_of, "SELECT sum(number) FROM test_sample")
        self.assertRaisesRegex(OSError, "PATH_NOT_FOUND", self.shell.run, views)

"""What `cmake --install` puts under a prefix works from there, for an ordinary user."""

import gzip
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import BUILD, MIXED, Case, wait_for

NOBODY = 65534


class Installed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.prefix = Path(tempfile.mkdtemp(prefix="tracewell-install-"))
        cls.addClassCleanup(shutil.rmtree, cls.prefix)
        cls.prefix.chmod(0o755)
        subprocess.run(["cmake", "--install", BUILD, "--prefix", cls.prefix], check=True, capture_output=True)
        cls.home = cls.prefix / "home"
        cls.home.mkdir()
        cls.as_user = {"env": {"PATH": f"{cls.prefix}/bin:{os.defpath}", "HOME": cls.home}, "cwd": cls.home}
        if os.geteuid() == 0:
            os.chown(cls.home, NOBODY, NOBODY)
            cls.as_user.update(user=NOBODY, group=NOBODY, extra_groups=[])

    def shell(self, script):
        done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, **self.as_user)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_the_main_job_runs_with_the_example_settings(self):
        shutil.copy(MIXED, self.home / "trace.dat")
        settings, log = self.prefix / "share/doc/tracewell-server/server.conf", self.prefix / "log"
        command = ["tracewelld", "--config", settings, "--data", "traces", "--listen", "127.0.0.1:0"]
        with open(log, "w") as errors, subprocess.Popen(command, stderr=errors, **self.as_user) as server:
            try:
                url = wait_for(lambda: re.search(r"(https://\S+)\n", log.read_text()), "the server")[1]
                self.shell(f"tracewell login {url} --token-file traces/admin.token; tracewell upload trace.dat")
                self.assertRegex(self.shell("tracewell query last=1 -g type"), r"sched:sched_switch +[1-9]")
            finally:
                server.terminate()

    def test_the_man_pages_have_each_programs_options(self):
        for page, option in ("tracewelld", "max-age"), ("tracewell-relay", "data-port"), ("tracewell", "help"):
            text = gzip.decompress((self.prefix / f"share/man/man1/{page}.1.gz").read_bytes()).decode()
            self.assertIn(f"--{option}", text.replace("\\-", "-"))

    def test_bash_completes_commands_and_options(self):
        def completed(*words):
            return self.shell(
                f". {self.prefix}/share/bash-completion/completions/{words[0]}; COMP_WORDS=({' '.join(words)});"
                f"COMP_CWORD={len(words) - 1}; _tracewell {words[0]} {words[-1]}; echo ${{COMPREPLY[@]}}"
            ).split()

        self.assertEqual(completed("tracewell", "re"), ["record", "relay", "report"])
        self.assertEqual(completed("tracewell", "record", "--du"), ["--duration"])
        self.assertEqual(completed("tracewelld", "--max-a"), ["--max-age"])
        self.assertEqual(completed("tracewelld", "--data", "d", "--max-a"), ["--max-age"])


class Alerts(Case):
    def test_the_rules_name_only_metrics_that_the_server_has(self):
        rules = (Path(__file__).resolve().parents[2] / "deploy/config/alerts.yml").read_text()
        served = self.server.request("GET", "/metrics").read().decode()
        named = set(re.findall(r"tracewell_\w+", rules))
        self.assertGreater(len(named), 5)
        self.assertEqual(named - set(re.findall(r"# TYPE (\w+)", served)), set())

"""The fuzz targets, once on each seed and on each input that has ever failed one."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness import BUILD

PROGRAM = (BUILD / "tests/fuzz/fuzz").resolve()
SEEDS = Path(__file__).resolve().parents[1] / "fuzz/seeds.py"


class Findings(unittest.TestCase):
    def test_no_seed_or_finding_fails_its_target(self):
        work = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="tracewell-test-")))
        subprocess.run([sys.executable, "-B", SEEDS, PROGRAM, work], check=True)
        for folder in sorted(work.iterdir()):
            with self.subTest(folder.name):
                inputs = sorted(folder.glob("seeds/*"))
                command = [PROGRAM, f"--target={folder.name}", *inputs]
                done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
                self.assertTrue(inputs)
                self.assertEqual(done.returncode, 0, done.stderr[-4000:])

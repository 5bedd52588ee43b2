"""tests/lint-layers, on a tree that breaks its rules."""

import subprocess
import tempfile
import unittest
from pathlib import Path

CHECKER = Path(__file__).resolve().parents[1] / "lint-layers"


class Layers(unittest.TestCase):
    def test_includes_that_run_the_wrong_way_are_named(self):
        sources = {
            "lib/query/good.c": "store/store.h",
            "lib/store/upward.c": "query/scan.h",
            "client/agent/sideways.c": "client/relay/port.h",
            "client/remote/across.h": "store/store.h",
            "client/loose.c": "base/error.h",
        }
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for path, header in sources.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(f'#include "{header}"\n')
        done = subprocess.run([CHECKER, root], capture_output=True, text=True)
        self.assertEqual(done.returncode, 1)
        self.assertEqual({line.split(":")[0] for line in done.stderr.splitlines()}, set(sources) - {"lib/query/good.c"})

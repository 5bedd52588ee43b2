"""The server's storage layer by itself, and what it must do over any S3 store."""

import json
import os
import random
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD

MIB = 1 << 20


def noise(size):
    return random.Random(size).randbytes(size)


def environment_with(settings):
    """Ours, but with no way to any other store than the test's."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith("AWS_") and not k.lower().endswith("_proxy")}
    return {**kept, **settings}


class StorageError(Exception):
    def __init__(self, code, message):
        super().__init__(f"{code}: {message}")
        self.code, self.message = code, message


class Probe:
    """A process with a storage, whose cache is its own unless it is given another's root."""

    def __init__(self, case, url, settings, root=None, **options):
        scratch = Path(case.enterContext(tempfile.TemporaryDirectory(prefix="tracewell-test-")))
        self.root, self.file = root or scratch / "data", scratch / "content"
        self.process = subprocess.Popen([BUILD / "storage_probe", self.root, url], stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, text=True, env=environment_with(settings), **options)
        case.addCleanup(self.close)

    def close(self):
        self.process.communicate()
        assert self.process.returncode == 0

    def call(self, verb, **arguments):
        print(json.dumps({"verb": verb, "file": str(self.file), **arguments}), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        if "error" in answer:
            raise StorageError(**answer["error"])
        return answer["names"]

    def put(self, name, content):
        self.file.write_bytes(content)
        self.call("put", name=name)

    def put_all(self, names, content):
        self.file.write_bytes(content)
        self.call("put all", names=names)

    def get(self, name, offset, size):
        self.call("get", name=name, offset=offset, size=size)
        return self.file.read_bytes()

    def remove(self, name):
        self.call("remove", name=name)

    def list(self, folder):
        return self.call("list", name=folder)

    def trim(self, max_bytes):
        self.call("trim", size=max_bytes)

    def cached(self):
        return list(self.root.glob("cache/*/*"))


class AnyStore:
    """For a TestCase whose probe(**settings) makes a new Probe of the same place each time."""

    def assert_fails(self, code, words, function, *arguments):
        with self.assertRaises(StorageError) as caught:
            function(*arguments)
        self.assertEqual(caught.exception.code, code, caught.exception)
        self.assertIn(words, caught.exception.message)
        return caught.exception.message

    def test_any_range_reads_back_from_the_cache_or_the_store(self):
        content, writer, reader = noise(18 * MIB + 5), self.probe(), self.probe()
        writer.put("tables/big", content)
        ranges = [(0, 1), (4095, 2), (MIB - 3, 7), (2 * MIB, MIB), (len(content) - 1, 1), (9, len(content) - 9)]
        for offset, size in ranges:
            reader.trim(0)
            for probe in (writer, reader, reader):
                self.assertTrue(probe.get("tables/big", offset, size) == content[offset:offset + size], (offset, size))

    def test_a_missing_or_short_object_is_damage(self):
        writer = self.probe()
        writer.put("journal/short", b"12345")
        writer.put("journal/empty", b"")
        for probe in (writer, self.probe()):
            for name, offset, size in [("none", 0, 1), ("short", 0, 6), ("short", 5, 1), ("short", MIB, 1),
                                       ("empty", 0, 1)]:
                self.assert_fails("damaged_storage", "missing or cut short", probe.get, f"journal/{name}", offset, size)

    def test_a_put_replaces_the_object_and_its_cached_copy(self):
        probe = self.probe()
        probe.put("journal/1", noise(MIB + 9))
        probe.put("journal/1", b"second")
        self.assertEqual((probe.get("journal/1", 0, 6), self.probe().get("journal/1", 0, 6)), (b"second", b"second"))
        self.assert_fails("damaged_storage", "cut short", probe.get, "journal/1", MIB, 1)

    def test_a_removed_object_leaves_the_store_and_the_cache(self):
        probe = self.probe()
        probe.put("journal/1", b"secret")
        probe.remove("journal/1")
        probe.remove("journal/1")
        self.assertEqual((probe.list("journal"), probe.cached()), ([], []))

    def test_a_listing_has_one_folder_whatever_is_in_the_names(self):
        probe, names = self.probe(), ["tables/a b+c/%41&<x>=é~", "tables/p/q/r", "tables/z?#"]
        for name in [*names, "tables2/other", "journal/1"]:
            probe.put(name, name.encode())
        self.assertEqual(probe.list("tables"), names)
        self.assertEqual([self.probe().get(name, 0, 8) for name in names], [name.encode()[:8] for name in names])

"""What was acknowledged survives kills, power cuts, failing calls and flipped bits.

TRACEWELL_THOROUGH=1 runs every case in place of a sample.
"""

import collections
import contextlib
import errno
import http.client
import itertools
import os
import random
import shutil
import struct
import tempfile
import threading
from pathlib import Path

from disk import History, Hook, kind_of
from harness import ApiError, Case, wait_for
from sender import Refused, Sender, start_live
from tracedat import Machine, numbers

THOROUGH = bool(os.environ.get("TRACEWELL_THOROUGH"))
MACHINE = Machine()
PAGE = 4096
CUT_OFF = OSError, Refused, struct.error, http.client.HTTPException


def report(text):
    if THOROUGH:
        print(f"[{text}] ", end="", flush=True)


def capture_of(*values):
    return MACHINE.file(MACHINE.numbered(values))


def start_from(server, image):
    """Gives the server a new disk with that content. Workers of one that was killed may linger on the old."""
    disk = Path(tempfile.mkdtemp(dir=server.scratch))
    for path, content in image.items():
        if content is None:
            (disk / path).mkdir(exist_ok=True)
        else:
            (disk / path).write_bytes(content)
    server.data = disk / "data"
    server.start()


class Kills(Case):
    def stream_until_cut_off(self, agent):
        """One event a page, with eight pages in flight. `agent` has what the server has acknowledged."""
        with contextlib.suppress(*CUT_OFF):
            sender = Sender(self.server, agent["trace"])
            with contextlib.closing(sender.input), sender.socket:
                agent["found"] = sender.sizes.get("cpu0", 0) // PAGE
                sender.sizes["cpu0"] = agent["acknowledged"] * PAGE
                for first in itertools.count(agent["acknowledged"] + 1, 8):
                    for number in range(first, first + 8):
                        sender.ring(0, MACHINE.numbered([number]))
                    sender.watermark(10 * number + 1)
                    agent["acknowledged"] = number

    def upload_until_cut_off(self, stored):
        with contextlib.suppress(*CUT_OFF):
            while True:
                stored.append(self.server.call("POST", "/v1/traces", capture_of(len(stored) + 1))["id"])

    def test_nothing_acknowledged_is_lost_or_doubled_under_load(self):
        chance, uploads, agents = random.Random(1), [], []
        for _ in range(3):
            sender = start_live(self.server, MACHINE)
            sender.sync()
            sender.hang_up()
            agents.append({"trace": sender.trace, "acknowledged": 0})
        for cycle in range(200 if THOROUGH else 5):
            promised, goal = [agent["acknowledged"] for agent in agents], chance.randint(1, 40)
            threads = [threading.Thread(target=self.stream_until_cut_off, args=[agent]) for agent in agents]
            threads.append(threading.Thread(target=self.upload_until_cut_off, args=[uploads]))
            for thread in threads:
                thread.start()
            try:
                wait_for(lambda: all(a["acknowledged"] >= was + goal for a, was in zip(agents, promised)), "progress")
            finally:
                self.server.kill()
            for thread in threads:
                thread.join()
            for agent, was in zip(agents, promised):
                self.assertGreaterEqual(agent["found"], was, f"cycle {cycle}")
            self.server.start()
        for agent in agents:
            sender = Sender(self.server, agent["trace"])
            sender.close()
            pages = sender.sizes["cpu0"] // PAGE
            self.assertGreaterEqual(pages, agent["acknowledged"])
            self.assertEqual(self.server.trace(sender.id, wait=1)["loss"], [])
            self.assert_same_list(numbers(self.server.events(sender.id)), range(1, pages + 1))
        for number, trace in enumerate(uploads, 1):
            self.server.trace(trace, wait=1)
            self.assertEqual(numbers(self.server.events(trace)), [number])
        self.assertLessEqual(len(self.server.traces(limit=10000)), len(agents) + len(uploads) + 1)
        self.assertIn(": 0 damaged", self.server.maintain("verify"))
        report(f"{cycle + 1} kills, {sum(a['acknowledged'] for a in agents)} frames, {len(uploads)} uploads")


class OnSimulatedDisk(Case):
    def hook_into(self, on_call=lambda call, path: None):
        """Starts the server afresh, on an empty disk."""
        self.server.stop()
        self.disk = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.server.data = self.disk / "data"
        self.hook = self.enterContext(contextlib.closing(Hook(self.disk, self.server.scratch)))
        self.hook.on_call = on_call


class PowerCuts(OnSimulatedDisk):
    def promise(self, **promises):
        """From now on, these hold after any cut. None is for what is about to change."""
        self.promises = {**self.promises, **promises}
        self.history.record(self.promises)

    def setUp(self):
        super().setUp()
        self.promises = {}
        self.hook_into(lambda call, path: self.history.record(self.promises, path) if call == "sync" else None)
        self.history = self.enterContext(contextlib.closing(History(self.disk)))
        self.server.start(self.hook.wrapper)
        self.live_a_life()
        self.server.stop()

    def live_a_life(self):
        server = self.server
        self.promise(admin=server.token)
        agent = server.with_token("ingest")
        self.promise(agent=(agent, 200))
        sender = start_live(agent, MACHINE)
        for number in 1, 2:
            sender.ring(0, MACHINE.numbered([number]))
            sender.sync()
            self.promise(live=(sender.trace, number))
        kept, doomed = (server.upload(capture_of(number))["id"] for number in (7, 8))
        self.promise(kept=kept)
        server.call("PATCH", f"/v1/traces/{kept}", {"pinned": True})
        self.promise(pinned=kept)
        server.call("DELETE", f"/v1/traces/{doomed}")
        self.promise(deleted=doomed)
        sender.ring(0, MACHINE.numbered([3]))
        sender.sync()
        self.promise(live=(sender.trace, 3))

        # A kill before the sync leaves a frame in the cache, which the next server tells the agent that it has.
        recording, self.hook.on_call = self.hook.on_call, lambda call, path: server.kill() if call == "sync" else None
        sender.ring(0, MACHINE.numbered([4]))
        self.assertRaises(CUT_OFF, sender.sync)
        sender.hang_up()
        server.process.wait()
        self.hook.on_call = recording
        server.start(self.hook.wrapper)
        sender = Sender(agent, sender.trace)
        self.promise(live=(sender.trace, sender.sizes["cpu0"] // PAGE))
        sender.hang_up()
        self.promise(agent=None)
        server.call("DELETE", "/v1/tokens/" + agent.grant["id"])
        self.promise(agent=(agent, 401))

    def events_once_mended(self, trace):
        """Tables are not synced, so the first reader may find one torn."""
        for _ in range(3):
            self.server.trace(trace, wait=1)
            try:
                return numbers(self.server.events(trace))
            except ApiError as error:
                self.assertIn("being rebuilt", error.message)

    def check(self, image, admin=None, agent=None, live=None, kept=None, pinned=None, deleted=None):
        server = self.server
        start_from(server, image)
        try:
            self.assertEqual(server.token, admin or server.token)
            if agent and agent[1] == 200:
                agent[0].call("GET", "/v1/whoami")
            elif agent:
                self.assert_refused(401, "revoked", agent[0].call, "GET", "/v1/whoami")
            if live:
                sender = Sender(server.with_token("ingest"), live[0])
                sender.close()
                self.assertGreaterEqual(pages := sender.sizes.get("cpu0", 0) // PAGE, live[1])
                self.assertEqual(self.events_once_mended(sender.id), list(range(1, pages + 1)))
            if kept:
                self.assertEqual(self.events_once_mended(kept), [7])
                self.assertEqual(server.export(kept), capture_of(7))
            if pinned:
                self.assertTrue(server.trace(pinned)["pinned"])
            if deleted:
                self.assert_refused(404, "", server.trace, deleted)
        finally:
            server.kill()
            shutil.rmtree(server.data, ignore_errors=True)

    def test_promises_hold_after_a_cut_at_any_sync(self):
        chance, count = random.Random(1), 0
        for index, (disk, cache, promises) in enumerate(self.history.power_cuts()):
            for tearing in [None] + [chance] * 10 if THOROUGH else [chance if index % 2 else None]:
                with self.subTest(moment=index, torn=bool(tearing)):
                    self.check(self.history.image(disk, cache, tearing), **promises)
                count += 1
        self.assertGreater(index, 20)
        report(f"{index + 1} moments, {count} disks")

    def test_each_kind_of_sync_is_needed(self):
        """This is what shows that the test above can fail."""
        kinds = self.history.kinds_of_sync()
        self.assertLessEqual({".", "data", "data/journal", "data/journal/*.log", "data/catalog.db-wal"}, set(kinds))
        for kind in set(kinds) - {"data/catalog.db-journal"} if THOROUGH else ["data/journal/*.log", "data/journal"]:
            with self.subTest(kind), self.assertRaises((AssertionError, ApiError, *CUT_OFF)):
                for disk, cache, promises in reversed(list(self.history.power_cuts(without=kind))):
                    self.check(self.history.image(disk, cache), **promises)
        report(", ".join(kinds))


class FailingCalls(OnSimulatedDisk):
    def persist(self, attempt):
        """As a client does. One call fails, so a second refusal would be the server's own doing."""
        try:
            return attempt()
        except (ApiError, Refused) as error:
            self.assertRegex(str(error), "(?i)no space|i/o|input/output|too many open|unable to open|disk|readonly")
            return attempt()

    def record(self, name):
        sender = Sender(self.server, live=True, key=name)
        sender.sizes = {}
        sender.append("header", 2, MACHINE.header(2))
        sender.ring(0, MACHINE.numbered([1, 2]))
        sender.close()
        return sender.id

    def delete(self, trace):
        try:
            self.server.call("DELETE", f"/v1/traces/{trace}")
        except ApiError as error:
            if error.status != 404:
                raise

    def ingest_index_and_delete(self, name):
        secret = os.urandom(8).hex().encode()
        capture = MACHINE.file(MACHINE.ring([(10, MACHINE.sample(1, word=secret))]))
        live = self.persist(lambda: self.record(name))
        upload = self.persist(lambda: self.server.upload(capture))["id"]
        self.assertEqual(self.persist(lambda: self.server.export(upload)), capture)
        self.persist(lambda: self.delete(upload))
        trace = self.persist(lambda: self.server.trace(live, wait=1))
        self.assertEqual((trace["state"], trace["loss"]), ("ready", []))
        self.assertEqual(numbers(self.persist(lambda: self.server.events(live))), [1, 2])
        self.assertEqual([each["id"] for each in self.persist(self.server.traces)], [live])
        self.persist(lambda: self.delete(live))

        def leftovers():
            return [*(self.server.data / "journal").iterdir(), *self.server.data.rglob("*.parquet")]

        wait_for(lambda: not leftovers(), "frames and tables to leave the disk")

    def test_one_failure_anywhere_is_reported_or_overcome(self):
        calls, failed = collections.Counter(), []

        def on_call(call, path):
            calls[site := (call, kind_of(path))] += 1
            if (site, calls[site]) == fault[:2]:
                failed.append(fault)
                return fault[2]

        fault = ()
        self.hook_into(on_call)
        self.server.start(self.hook.wrapper)
        calls.clear()
        self.ingest_index_and_delete("first")
        causes = {"open": [errno.EMFILE, errno.ENOSPC, errno.EIO], "read": [errno.EIO]}
        faults = [
            (site, number, cause)
            for site, count in sorted(calls.items())
            for number in range(1, count + 1)
            for cause in causes.get(site[0], [errno.ENOSPC, errno.EIO])
        ]
        chance = random.Random(1)
        sample = [chance.choice(list(group)) for _, group in itertools.groupby(faults, lambda each: each[0])]
        for index, fault in enumerate(faults if THOROUGH else sample):
            calls.clear()
            try:
                self.ingest_index_and_delete(str(index))
            except Exception as error:
                raise AssertionError(f"with {fault}:\n{self.server.log.read_text()[-1500:]}") from error
        self.assertGreater(len(failed), 8)
        self.assertIn(": 0 damaged", self.server.maintain("verify"))
        report(f"{len(failed)} failures at {len(sample)} kinds of call")


class FlippedBits(Case):
    def test_a_bit_anywhere_in_a_recording_costs_at_most_one_frame_and_shows(self):
        sender = start_live(self.server, MACHINE, labels={"a": "b"})
        for number in 1, 2, 3:
            sender.ring(0, MACHINE.numbered([number]))
            sender.watermark(10 * number + 1)
        sender.close()
        self.server.stop()
        self.server.maintain("reindex")
        paths = sorted(path for path in self.server.scratch.rglob("*") if path.name != "reserve")
        image = {path.relative_to(self.server.scratch): path.read_bytes() if path.is_file() else None for path in paths}
        (segment,) = (path for path in image if path.suffix == ".log")
        content, chance = image[segment], random.Random(1)
        starts = [at for at in range(len(content)) if content.startswith(b"TWFR", at)]
        offsets = [at + 61 for at in starts if content[at + 5] in (1, 2)] + [starts[2] + 30]
        for offset in offsets + chance.sample(range(len(content)), 300) + starts if THOROUGH else offsets:
            with self.subTest(offset=offset):
                flipped = bytearray(content)
                flipped[offset] ^= 1 << chance.randrange(8)
                start_from(self.server, {**image, segment: flipped})
                trace, found = self.server.trace(sender.id, wait=1), numbers(self.server.events(sender.id))
                self.server.kill()
                self.assertIn(found, ([1, 2, 3], [2, 3], [1, 3], [1, 2]))
                self.assertEqual([each["cause"] for each in trace["loss"]], ["damaged storage"] * (3 - len(found)))
                self.assertEqual(trace["labels"], {"a": "b"})

"""Storage in a bucket, against a mock store: retries, errors, paging and the cache."""

import os
import ssl
import subprocess
import tempfile
import threading
import time
import unittest

from mock_s3 import BUCKET, MockS3, refusal
from probe import MIB, AnyStore, Probe, noise


class Bucket(AnyStore, unittest.TestCase):
    def setUp(self):
        self.store = self.enterContext(MockS3())
        self.store.objects["site/journal/1"] = b"content"

    def probe(self, url=f"s3://{BUCKET}/site/", root=None, **settings):
        return Probe(self, url, {**self.store.settings, **settings}, root)

    def tearDown(self):
        self.assertEqual(self.store.faults, [])

    def test_passing_failures_are_retried(self):
        probe = self.probe()
        self.store.faults = [refusal(503, "SlowDown"), "hang up", refusal(400, "XAmzContentSHA256Mismatch")]
        probe.put("journal/2", b"new")
        self.assertEqual(self.store.objects["site/journal/2"], b"new")
        self.store.faults = ["cut", "cut head", (502, {}, b"<html>"), refusal(429, "TooMany")]
        self.assertEqual(probe.get("journal/1", 0, 7), b"content")

    def test_a_silent_store_is_asked_again(self):
        self.store.faults = ["stall"]
        self.assertEqual(self.probe().get("journal/1", 0, 7), b"content")

    def test_retries_end_with_the_last_cause_and_a_short_rest(self):
        probe = self.probe(AWS_MAX_ATTEMPTS="2")
        self.store.faults = [refusal(503, "SlowDown"), refusal(500, "InternalError")]
        for name in "journal/1", "journal/2":
            self.assert_fails("io", f"reading s3://traces/site/{name}: the store answered 500 InternalError: As it",
                              probe.get, name, 0, 1)
        time.sleep(0.5)
        self.assertEqual(probe.get("journal/1", 0, 1), b"c")

    def test_many_objects_travel_at_once(self):
        writer, reader, names = self.probe(), self.probe(), [f"tables/{number}" for number in range(40)]
        content, together = noise(MIB // 3), threading.Barrier(16)
        self.store.faults = [together] * 16
        writer.put_all(names, content)
        self.store.faults = [together] * 16
        reader.call("prefetch", names=names)
        self.assertTrue(all(reader.get(name, 0, len(content)) == content for name in names))
        self.store.faults = [together] * 16
        writer.call("remove all", names=names)
        self.assertEqual((together.broken, len(self.store.requests)), (False, 120))
        self.assertEqual(list(self.store.objects), ["site/journal/1"])

    def test_one_failed_put_fails_its_batch(self):
        self.store.faults = [None] * 20 + [refusal(403, "AccessDenied")]
        self.assert_fails("io", "AccessDenied", self.probe().put_all, [f"tables/{n}" for n in range(40)], b"x")

    def test_a_reader_that_goes_straight_on_is_given_more_each_time(self):
        probe, content = self.probe(), noise(20 * MIB + 1)
        self.store.objects["site/tables/1"] = content
        self.assertEqual([probe.get("tables/1", block * MIB, 1)[0] for block in range(21)], list(content[::MIB]))
        starts = [int(headers["Range"][6:].split("-")[0]) // MIB for _, _, headers, _ in self.store.requests]
        self.assertEqual(starts, [0, 1, 2, 4, 8, 16])

    def test_no_other_answer_passes_for_lost_data(self):
        probe = self.probe()
        for answer in [refusal(403, "AccessDenied"), refusal(404, "NoSuchBucket"), refusal(301, "PermanentRedirect"),
                       (404, {}, b"<html>Not found</html>"), (404, {}, b"<Error><Code>NoSuchKey</Code>"),
                       (416, {}, b""), (200, {}, b"hi"), (204, {}, b""), (206, {}, b"co"),
                       (206, {"Content-Range": "bytes 0-1/7"}, b"co"),
                       (206, {"Content-Range": "bytes 1-6/7"}, b"ontent")]:
            self.store.faults = [answer]
            self.assert_fails("io", "reading", probe.get, "journal/1", 0, 7)

    def test_another_kind_of_server_neither_keeps_nor_lists(self):
        probe = self.probe()
        self.store.faults = [(200, {}, b"<html></html>")] * 2
        self.assert_fails("io", "not what an S3 store would give", probe.put, "journal/2", b"new")
        self.assert_fails("io", "not what an S3 store would give", probe.list, "journal")
        self.assertEqual(probe.cached(), [])

    def test_a_store_may_ignore_the_range(self):
        content = noise(2 * MIB + 1)
        self.store.faults = [(200, {"ETag": '"1"'}, content)]
        self.assertEqual(self.probe().get("tables/1", MIB + 5, 9), content[MIB + 5:MIB + 14])

    def test_a_listing_is_paged_and_never_ends_early_in_silence(self):
        probe, names = self.probe(), [f"tables/{number}" for number in range(7)]
        self.store.objects |= {f"site/{name}": b"" for name in [*names, "tables/folder/"]}
        self.store.faults = [None, "cut"]
        self.assertEqual(probe.list("tables"), names)
        for page in [refusal(403, "AccessDenied"), (200, {}, b"<ListBucketResult>"),
                     (200, {}, b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>")]:
            self.store.faults = [None, page]
            self.assert_fails("io", "listing s3://traces/site/tables", probe.list, "tables")

    def test_requests_share_a_connection_and_carry_the_settings(self):
        probe = self.probe(AWS_REGION="eu-north-1", AWS_SESSION_TOKEN="hush-token")
        probe.put("journal/2", b"new")
        probe.get("journal/1", 0, 1)
        probe.remove("journal/1")
        self.assertEqual(len({client for *_, client in self.store.requests}), 1)
        for _, _, headers, _ in self.store.requests:
            self.assertRegex(headers["Authorization"], r"Credential=tester/\d+/eu-north-1/s3/.*x-amz-security-token")
            self.assertEqual(headers["x-amz-security-token"], "hush-token")

    def test_errors_name_the_cause_and_no_secret(self):
        self.store.faults = [refusal(400, "ExpiredToken", "<Token-0>hush-token</Token-0>")]
        with_password = self.store.settings["AWS_ENDPOINT_URL"].replace("//", "//me:hush@")
        for code, words, settings in [
                ("io", "ExpiredToken", {"AWS_SESSION_TOKEN": "hush-token"}),
                ("io", "NoSuchBucket", {"url": "s3://other"}),
                ("invalid", "AWS_SECRET_ACCESS_KEY", {"AWS_SECRET_ACCESS_KEY": ""}),
                ("invalid", "AWS_ENDPOINT_URL", {"AWS_ENDPOINT_URL": with_password}),
                ("invalid", "AWS_MAX_ATTEMPTS", {"AWS_MAX_ATTEMPTS": "0"}),
                *[("invalid", "s3://BUCKET/PREFIX", {"url": url})
                  for url in ["", "s3://", "traces", "s3://me:hush@traces", "s3://traces//a", "s3://traces/a/.."]]]:
            self.assertNotIn("hush", self.assert_fails(code, words, self.probe(**settings).list, "journal"))

    def test_the_certificate_is_checked(self):
        pem = self.enterContext(tempfile.NamedTemporaryFile()).name
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=store", "-addext",
                        "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem], check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(pem)
        self.store = self.enterContext(MockS3(tls))
        self.assert_fails("io", "certificate", self.probe().list, "journal")
        self.assertEqual(self.probe(AWS_CA_BUNDLE=pem).list("journal"), [])

    def test_a_small_read_fetches_one_block_once_for_all_processes(self):
        self.store.objects["site/tables/1"] = noise(5 * MIB)
        first = self.probe()
        first.get("tables/1", 3 * MIB + 10, 10)
        first.put("journal/2", b"new")
        second = self.probe(root=first.root)
        second.get("tables/1", 4 * MIB - 10, 10)
        second.get("journal/2", 1, 2)
        ranges = [headers["Range"] for method, _, headers, _ in self.store.requests if method == "GET"]
        self.assertEqual(ranges, [f"bytes={3 * MIB}-{4 * MIB - 1}"])

    def test_a_damaged_copy_is_fetched_again(self):
        probe, content = self.probe(), noise(10000)
        probe.put("journal/2", content)
        [path] = probe.cached()
        whole = path.read_bytes()
        for damaged in [whole[:5000] + b"?!" + whole[5002:], whole[:4104], whole[:-1], bytes(len(whole)), b""]:
            path.write_bytes(damaged)
            self.assertEqual(probe.get("journal/2", 0, len(content)), content)
            self.assertEqual(path.read_bytes(), whole)

    def test_a_cache_that_cannot_be_written_fails_nothing(self):
        probe = self.probe()
        probe.root.write_text("not a folder")
        probe.put("journal/2", b"new")
        self.assertEqual(probe.get("journal/2", 0, 3), b"new")
        probe.trim(0)
        probe.remove("journal/2")

    def test_trimming_drops_what_was_used_longest_ago(self):
        probe = self.probe()
        for name, minutes in [("reread", 50), ("old", 40), ("recent", 30), ("forgotten", 70)]:
            others = set(probe.cached())
            probe.put(name, noise(MIB))
            [path] = set(probe.cached()) - others
            os.utime(path, (time.time() - 60 * minutes,) * 2)
        probe.get("reread", 0, 1)
        probe.trim(100 * MIB)
        self.assertEqual(len(probe.cached()), 3)
        probe.trim(5 * MIB // 2)
        self.store.requests.clear()
        for name in ["reread", "old", "recent", "forgotten"]:
            probe.get(name, 0, 1)
        self.assertEqual([os.path.basename(path) for _, path, _, _ in self.store.requests], ["old", "forgotten"])
        probe.trim(0)
        self.assertEqual(list((probe.root / "cache").iterdir()), [])

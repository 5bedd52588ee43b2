"""Storage in a bucket, against a real S3 server."""

import threading
import unittest

from probe import AnyStore, Probe
from services import S3


class Store(AnyStore, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.store = cls.enterClassContext(S3())

    def setUp(self):
        self.url = self.store.new_prefix() + "/a b+c"

    def probe(self, url=None, **settings):
        return Probe(self, url or self.url, {**self.store.settings, **settings})

    def test_a_wrong_key_or_bucket_is_not_lost_data(self):
        self.assert_fails("io", "SignatureDoesNotMatch", self.probe(AWS_SECRET_ACCESS_KEY="wrong").get, "a", 0, 1)
        self.assert_fails("io", "NoSuchBucket", self.probe("s3://other").get, "a", 0, 1)

    def test_a_listing_goes_on_past_a_thousand_objects(self):
        probe, names = self.probe(), [f"journal/{number:04}" for number in range(1005)]
        for name in names:
            probe.put(name, b"x")
        self.assertEqual(probe.list("journal"), names)
        self.assertEqual(self.store.objects(self.url), dict.fromkeys(names, 1))

    def test_a_put_outlasts_a_pause_and_the_object_a_crash(self):
        self.store.pause()
        threading.Timer(1, self.store.resume).start()
        self.probe().put("journal/1", b"kept")
        self.store.kill()
        self.assert_fails("io", "connect", self.probe().get, "journal/1", 0, 4)
        self.store.start()
        self.assertEqual(self.probe().get("journal/1", 0, 4), b"kept")

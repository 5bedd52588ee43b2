"""Scratch clusters: servers that share a new database and a new prefix, behind a balancer."""

import contextlib
import copy
import os
import shutil
import unittest

from harness import Case, Server
from services import S3, Balancer, Postgres, free_port


class Member(Server):
    def __init__(self, cluster, *options, **keywords):
        self.cluster, self.listening = cluster, free_port()
        super().__init__(*options, **keywords)

    def flags(self):
        return ["--store", self.cluster.store, "--catalog", self.cluster.catalog, "--grace", "0"]

    def start(self, wrapper=()):
        own, self.port = self.options, self.listening
        self.options = (*self.flags(), *own)
        try:
            super().start(wrapper)
        finally:
            self.options = own

    def maintain(self, *arguments, **keywords):
        return super().maintain(*self.flags(), *arguments, **keywords)

    def wipe(self):
        """Loses the machine."""
        self.kill()
        shutil.rmtree(self.data, ignore_errors=True)


def reached_at(server, port):
    other = copy.copy(server)
    other.port, other.url = port, f"https://127.0.0.1:{port}"
    return other


class Cluster(contextlib.ExitStack):
    def __init__(self, postgres, s3):
        super().__init__()
        self.postgres, self.s3 = postgres, s3
        self.catalog, self.store = postgres.new_database(), s3.new_prefix()
        self.balancer = self.enter_context(Balancer([]))

    def add(self, *options):
        member = Member(self, *options)
        self.callback(member.close)
        self.balancer.ports.append(member.port)
        return member

    def balanced(self, member):
        """Any server, with that one's token and scratch directory."""
        return reached_at(member, self.balancer.port)

    def objects(self, folder=""):
        return {name: size for name, size in self.s3.objects(self.store).items() if name.startswith(folder)}

    def count(self, rows):
        return int(self.postgres.sql(self.catalog, f"SELECT count(*) FROM {rows}")[0][0])


class Services:
    """For setUpModule()."""

    postgres = s3 = None

    @classmethod
    def start(cls):
        cls.postgres, cls.s3 = unittest.enterModuleContext(Postgres()), unittest.enterModuleContext(S3())
        os.environ.update(cls.s3.settings)

    @classmethod
    def new_cluster(cls):
        return Cluster(cls.postgres, cls.s3)


class ClusterCase(Case):
    """Each test gets a cluster of its own, and adds servers to it."""

    def setUp(self):
        self.cluster = self.enterContext(Services.new_cluster())
        self.postgres, self.s3 = Services.postgres, Services.s3

"""The single server's own tests, with each connection going to the other of two servers."""

import unittest
from unittest import mock

import harness
from clusters import Member, Services

MODULES = """test_api test_captures test_client test_compare test_ctf test_decoder test_export test_fleet_api test_perf
             test_protocol test_query test_relay_lttng test_reports test_sql test_time_axis test_timeline test_tokens
             test_agent""".split()

# These look into a single server's directory or process, or count on it being the only one.
NOT_FOR_CLUSTERS = """
    test_answer_that_fails_midway_is_cut_off test_incomplete_body_makes_no_trace test_stalled_peers_block_no_one
    test_exit_status_tells_what_went_wrong test_upload_resumes_after_either_side_is_killed
    test_notes_give_loss_once_and_the_clock test_deleted_live_trace_stays_deleted
    test_nothing_is_acknowledged_unless_it_was_synced test_orders_and_agents_survive_a_restart_and_silence_shows
    test_same_capture_and_labels_make_one_trace_however_they_come
""".split()


class Pair(Member):
    """The tests stop and start the first server, and the second does as it does."""

    def __init__(self, *options, **keywords):
        self.second = None
        super().__init__(Services.new_cluster(), *options, **keywords)

    def start(self, wrapper=()):
        super().start(wrapper)
        self.second = self.cluster.add(*self.options)
        self.cluster.balancer.ports[:] = self.listening, self.second.port
        self.port = self.cluster.balancer.port
        self.url = f"https://127.0.0.1:{self.port}"

    def kill(self):
        self.second.kill()
        super().kill()

    def stop(self):
        self.second.stop()
        super().stop()

    def close(self):
        with self.cluster:
            super().close()


def setUpModule():
    Services.start()
    unittest.enterModuleContext(mock.patch.object(harness, "Server", Pair))


def load_tests(loader, tests, pattern):
    for name in MODULES:
        for case in vars(__import__(name)).values():
            if isinstance(case, type) and issubclass(case, harness.Case) and case.__module__ == name:
                here = type(f"{name}.{case.__name__}", (case,), {"__module__": __name__})
                tests.addTests(here(test) for test in loader.getTestCaseNames(case) if test not in NOT_FOR_CLUSTERS)
    return tests

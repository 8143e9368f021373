"""The publisher with its threads."""

import asyncio
import threading
import time
from dataclasses import replace

import pytest
from ansible_collections.accel.k8s.agent.node import backoff, publisher, worker

from .conftest import NODE_NAME


class RunningPublisher:
    def __init__(self, node):
        self.registrations = {}
        self._node, self._publisher = node, publisher.NodePublisher(node.machine.host, self.registrations.copy)
        self._loop = asyncio.new_event_loop()

    def publish(self, **config_changes):
        snapshot = self._node.take_snapshot()
        snapshot = replace(snapshot, config=replace(snapshot.config, **config_changes))
        return self._loop.run_until_complete(self._publisher.publish_snapshot(snapshot))

    def wait_until(self, predicate):
        deadline = time.monotonic() + 30
        while not (value := predicate()):
            assert time.monotonic() < deadline
            self._loop.run_until_complete(asyncio.sleep(0.02))
        return value

    def close(self):
        self._loop.run_until_complete(self._publisher.close())
        self._loop.close()
        for thread in threading.enumerate():
            if thread.name == "node-worker":
                thread.join()


@pytest.fixture
def running(node, monkeypatch):
    monkeypatch.setattr(publisher, "START_DELAY", 0)
    monkeypatch.setattr(worker, "MIN_FAILURE_SECONDS", 0)
    monkeypatch.setattr(backoff, "MAX_RETRY_DELAY", 0.2)
    running_publisher = RunningPublisher(node)
    yield running_publisher
    running_publisher.close()


def test_new_node_is_noticed_without_new_snapshot(node, running):
    node.run_gfd()
    running.publish()
    running.wait_until(lambda: node.machine.host.exists("/var/lib/accel/node.json"))
    node.register_node()
    running.wait_until(node.get_labels)
    assert (node.get_labels()["nvidia.com/gpu.count"], node.get_condition()["status"]) == ("4", "True")


def test_worker_starts_after_device_plugins_have_registered(node, running, monkeypatch):
    monkeypatch.setattr(publisher, "MAX_START_ATTEMPTS", float("inf"))
    running.registrations["nvidia.com/gpu"] = False
    running.publish()
    start_time = time.monotonic()
    running.wait_until(lambda: time.monotonic() > start_time + 0.1)
    assert "node-worker" not in [thread.name for thread in threading.enumerate()]
    running.registrations["nvidia.com/gpu"] = True
    running.wait_until(node.get_condition)


def test_unchanged_snapshots_cause_no_request(node, running):
    running.publish()
    running.wait_until(node.get_condition)
    time.sleep(1)
    request_count = len(node.server.requests)
    for index in range(3):
        running.publish()
        node.api.patch_node(NODE_NAME, {"status": {"allocatable": {"cpu": str(index)}}})
    time.sleep(0.3)
    assert len(node.server.requests) == request_count


def test_updates_without_write_do_not_delay_next_fault(node, running, monkeypatch):
    monkeypatch.setattr(backoff, "BURST_SIZE", 3)
    monkeypatch.setattr(backoff, "SECONDS_PER_TOKEN", 3600)
    running.publish()
    running.wait_until(node.get_condition)
    for index in range(4):
        request_count = len(node.server.requests)
        node.api.patch_node(NODE_NAME, {"metadata": {"labels": {"example.com/rack": str(index)}}})
        running.wait_until(lambda request_count=request_count: len(node.server.requests) > request_count)
    node.agent.control_hardware("xid", 0, 48)
    running.publish()
    running.wait_until(lambda: node.get_condition()["status"] == "False")


def test_blocked_request_does_not_delay_snapshots(node, running):
    received, released = threading.Event(), threading.Event()
    node.api.add_hook("GET", NODE_NAME, lambda _request: (received.set(), released.wait(30)), count=1)
    running.publish()
    running.wait_until(received.is_set)
    node.agent.control_hardware("xid", 0, 48)
    assert (running.publish(), node.get_condition()) == ([], {})
    released.set()
    running.wait_until(lambda: node.get_condition().get("status") == "False")


def test_refusal_is_warning_until_retry_succeeds(node, running):
    node.get_node()["status"]["nodeInfo"]["machineID"] = "other"
    (problem,) = running.wait_until(running.publish)
    assert (problem.code, problem.problem_type.severity) == ("node-publish-failed", "warning")
    node.get_node()["status"]["nodeInfo"]["machineID"] = "machine-1"  # no watch event: the version is unchanged
    running.wait_until(node.get_condition)
    running.wait_until(lambda: not running.publish())


def test_report_is_removed_when_publishing_is_disabled(node, running):
    node.publish()
    running.publish(node=None)
    running.wait_until(lambda: not node.machine.host.exists("/var/lib/accel/node.json"))
    assert (node.get_condition(), node.get_node()["metadata"]["annotations"]) == ({}, {})


def test_no_thread_runs_without_kubeconfig(running):
    running.publish(node=None)
    start_time = time.monotonic()
    running.wait_until(lambda: time.monotonic() > start_time + 0.1)
    assert "node-worker" not in [thread.name for thread in threading.enumerate()]


def test_backoff_grows_to_limit_with_jitter():
    retries = backoff.Backoff()
    delays = [retries.compute_next_delay() for _attempt in range(20)]
    assert delays[0] <= 1 < 15 <= min(delays[5:]) < max(delays[5:]) <= 30


def test_token_bucket_allows_burst_and_then_steady_rate():
    bucket = backoff.TokenBucket()
    assert [bucket.take_token(0) for _attempt in range(31)] == [0] * 30 + [2]
    assert [bucket.take_token(now) for now in (1, 2, 2, 100)] == [1, 0, 2, 0]

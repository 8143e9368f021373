"""A fault in the kernel log reaches the device plugins without a scan."""

import asyncio
import os
from unittest import mock

import pytest
from ansible_collections.accel.k8s.agent.fast_path import FastPathPublisher
from ansible_collections.accel.k8s.agent.monitor.log_watcher import LogWatcher
from ansible_collections.accel.k8s.agent.publisher import Publisher

from .support import AgentHarness

FATAL_SXID = "nvidia-nvswitch0: SXid (PCI:0000:c0:00.0): 20034, Fatal, Link 48 LTSSM Fault Up"


class HealthQueue(Publisher):
    def __init__(self):
        self._queue = asyncio.Queue()

    async def publish_snapshot(self, snapshot):
        self._queue.put_nowait([device.healthy for device in snapshot.devices])
        return []

    async def get_health(self):
        return await asyncio.wait_for(self._queue.get(), 5)


@pytest.mark.parametrize(("words", "expected"), [(("xid", 1, 79), [True, False]), (("log", FATAL_SXID), [False] * 2)])
def test_fault_is_published_at_once_and_outlasts_older_scan(machine, words, expected):
    agent = AgentHarness(machine("nvidia", "H100", 2).root, xid_ignore=[48])
    old_snapshot = agent.snapshot

    async def run_scenario():
        queue, scan_requested = HealthQueue(), asyncio.Event()
        fast_path = FastPathPublisher(queue, scan_requested.set)
        watcher, task = LogWatcher(agent.monitor.host, fast_path.add_records), asyncio.create_task(fast_path.run())
        watcher.start()
        await fast_path.publish_snapshot(old_snapshot)
        assert await queue.get_health() == [True, True]
        for command in (("xid", 0, 13), ("xid", 0, 48), words):
            agent.control_hardware(*command)
        assert await queue.get_health() == expected
        await asyncio.wait_for(scan_requested.wait(), 5)
        await fast_path.publish_snapshot(old_snapshot)
        assert await queue.get_health() == expected
        agent.control_hardware("log", "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  580.178.04")
        await asyncio.to_thread(agent.tick, refresh_tools=True)
        await fast_path.publish_snapshot(agent.snapshot)
        assert await queue.get_health() == [True, True]
        watcher.close()
        task.cancel()

    asyncio.run(run_scenario())


def test_watcher_waits_on_descriptor_that_is_no_regular_file(machine):
    """A FIFO stands for the character device. It cannot seek."""
    node = machine()
    os.mkfifo(node.root / "dev/kmsg")
    writer = os.open(node.root / "dev/kmsg", os.O_RDWR)

    async def read_records():
        queue = asyncio.Queue()
        watcher = LogWatcher(node.host, queue.put_nowait)
        with mock.patch("os.lseek"):
            watcher.start()
        for number in (7, 8):
            os.write(writer, f"4,{number},0,-;text\n".encode())
            assert await asyncio.wait_for(queue.get(), 5) == [(number, "text")]
        watcher.close()

    asyncio.run(read_records())
    os.close(writer)


def test_missing_log_is_only_a_warning(machine, caplog):
    LogWatcher(machine().host, print).start()
    assert "only polled" in caplog.text

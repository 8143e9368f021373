"""Runs the agent's monitor and publishers on a simulated machine, with a fake clock and a list of allocations."""

import asyncio
import contextlib
import errno
import io
import os
import shutil
import uuid
from unittest import mock

from ansible_collections.accel.k8s.agent.cdi_specs import CdiPublisher
from ansible_collections.accel.k8s.agent.config import AgentConfig
from ansible_collections.accel.k8s.agent.device_plugin.resource import group_by_resource
from ansible_collections.accel.k8s.agent.feature_file import FeatureFilePublisher
from ansible_collections.accel.k8s.agent.monitor.monitor import Monitor
from ansible_collections.accel.k8s.agent.pipeline import scan_and_publish
from ansible_collections.accel.k8s.agent.publisher import Publisher
from ansible_collections.accel.k8s.plugins.module_utils._errors import AccelError
from ansible_collections.accel.k8s.plugins.module_utils._host import CommandOutput, Host, ToolTimeoutError
from ansible_collections.accel.k8s.plugins.module_utils._scan.options import parse_scan_settings
from lab.hardware import commands
from lab.hardware.machine import Machine, write_tree

START_TIME = 4e9
"""The fake wall clock's first value. It is ahead of the real clock, which the command line uses."""
RESET_REQUIRED = "GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"
RESET_DONE = "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"


class InProcessHost(Host):
    """Calls the simulated nvidia-smi without a subprocess, and reports its hang as a timeout at once."""

    def run(self, command, timeout, extra_search_paths=()):
        if command[0] != "nvidia-smi":
            return super().run(command, timeout, extra_search_paths)
        machine = Machine.load_state(self.root)
        if machine.tool_faults.get("nvidia") == "hang":
            raise ToolTimeoutError("nvidia-smi did not answer")
        with contextlib.redirect_stdout(io.StringIO()) as output:
            status = commands.run_vendor_tool(machine, "nvidia", list(command[1:]))
        return CommandOutput(status, output.getvalue(), "")


class FakeDevicePlugins(Publisher):
    """Builds the resources as DevicePluginPublisher does, without any socket."""

    async def publish_snapshot(self, snapshot):
        self.resources = group_by_resource(snapshot)
        return []


class AgentHarness:
    def __init__(self, root, **settings):
        self.root, self.now, self.monitor = root, 0.0, None
        self.allocations, self.kubelet_fails, self.disk_is_full = [], False, False
        self.config = AgentConfig("", parse_scan_settings(settings), 30, None)
        (root / "dev/kmsg").touch()
        self.restart()

    def restart(self):
        if self.monitor:
            self.monitor.kernel_log.close()
        self.monitor = Monitor(
            InProcessHost(str(self.root)), self._list_allocations, lambda: self.now, lambda: self.now + START_TIME
        )
        self.device_plugins, host = FakeDevicePlugins(), self.monitor.host
        self.publishers = [CdiPublisher(host), FeatureFilePublisher(host), self.device_plugins]
        self.snapshot = None
        self.tick(0)

    def reboot(self):
        """Discard what does not outlast a boot, and start the agent again."""
        shutil.rmtree(self.root / "run/accel")
        write_tree(self.root, {"/dev/kmsg": "", "/proc/sys/kernel/random/boot_id": str(uuid.uuid4())})
        self.restart()

    def configure(self, **settings):
        self.config = AgentConfig("", parse_scan_settings(settings), 30, None)
        with self._inject_write_errors():
            self._rescan_devices()

    def control_hardware(self, *words):
        commands.run_control_command(Machine.load_state(self.root), [str(word) for word in words])

    def tick(self, seconds=0.5, *, refresh_tools=False):
        """Run one iteration of the daemon's loops."""
        self.now += seconds
        with self._inject_write_errors():
            has_changed = self.monitor.has_hardware_changed(self.config)
            if has_changed or self.monitor.is_retry_due:
                self._rescan_devices()
            if has_changed or refresh_tools:
                self.monitor.tools.refresh_results(5, all_queries=True)
                self._rescan_devices()

    def list_reasons(self):
        self.tick()
        return [device.reason for device in sorted(self.snapshot.devices, key=lambda device: device.pci or "")]

    def list_problem_codes(self):
        return sorted({problem.code for problem in self.snapshot.problems})

    def _rescan_devices(self):
        self.snapshot = asyncio.run(scan_and_publish(self.monitor, self.publishers, self.config))

    def _list_allocations(self):
        if self.kubelet_fails:
            raise AccelError("it is not known which pods hold devices")
        return list(self.allocations)

    def _inject_write_errors(self):
        error = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return mock.patch("tempfile.mkstemp", side_effect=error) if self.disk_is_full else contextlib.nullcontext()

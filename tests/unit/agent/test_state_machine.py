"""Random sequences of settings, pods, faults, restarts and I/O errors. SOAK_EXAMPLES sets the number of sequences."""

import errno
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from ansible_collections.accel.k8s.agent import device_commands
from ansible_collections.accel.k8s.plugins.module_utils._kubelet.pod_resources import DeviceAllocation
from ansible_collections.accel.k8s.plugins.module_utils._scan.device_record import LOCKOUT_CODE
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from lab.hardware.machine import Machine

from .support import RESET_DONE, AgentHarness

GPU = "nvidia.com/gpu"
CARDS = [{"vendor": "nvidia", "model": "H100"}, {"vendor": "nvidia", "model": "H100", "slices": ["3g.40gb"] * 2}]
ADDRESSES = ["0000:1a:00.0", "0000:1d:00.0"]
SETTINGS = [
    {},
    {"mig_strategy": "mixed"},
    {"resource_names": {GPU: "example.com/gpu"}},
    {"sharing": [{"resource": GPU, "replicas": 2}]},
    {"sharing": [{"resource": GPU, "replicas": 3}]},
    {"sharing": [{"resource": "nvidia.com/mig-3g.40gb", "replicas": 2}], "mig_strategy": "mixed"},
    {"custom": [{"resource": "example.com/custom", "match": "nvidia[0-9]"}]},
]
STATE_FILES = ["run/accel/faults.json", "run/accel/answers.json", "var/lib/accel/seen.json"]
RECORD_FILE = "var/lib/accel/devices.json"
card_indexes = st.integers(0, len(CARDS) - 1)


class Pod(NamedTuple):
    allocation: DeviceAllocation
    address: str
    partition: object
    is_shared: bool


class AgentMachine(RuleBasedStateMachine):
    """The kubelet is modelled: it allocates any healthy id that no pod holds under the same resource name."""

    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        Machine.from_card_groups(self.root, CARDS, in_node=False).boot()
        (self.root / "dev/nvidia-uvm").touch()
        self.agent = AgentHarness(self.root)
        self.pods, self.faulty, self.tool_hang_time = [], set(), None
        self.disabled, self.is_record_reliable = set(), True
        self.failed, self.failure_counts = set(), Counter()
        """The cards with an unrepaired hardware failure, and how often each card has entered that set."""

    def _list_free_devices(self):
        allocated = {(pod.allocation.resource, pod.allocation.device) for pod in self.pods}
        return [
            (
                advertised,
                Pod(
                    DeviceAllocation("pod", resource, key, "main"),
                    device.pci,
                    device.parent and device.id,
                    device.replicas > 1,
                ),
            )
            for resource, advertised in self.agent.device_plugins.resources.items()
            for key, device in advertised.devices.items()
            if device.healthy and (resource, key) not in allocated
        ]

    def _admit_pod(self, free_devices, index):
        if free_devices:
            advertised, pod = free_devices[index % len(free_devices)]
            assert advertised.encode_container_response([pod.allocation.device])
            self.pods.append(pod)
            self.agent.allocations.append(pod.allocation)

    @rule(index=st.integers(0, 5))
    def start_pod(self, index):
        self._admit_pod(self._list_free_devices(), index)

    @precondition(lambda self: self.pods)
    @rule(index=st.integers(0, 5))
    def end_pod(self, index):
        self.agent.allocations.remove(self.pods.pop(index % len(self.pods)).allocation)

    @rule(options=st.sampled_from(SETTINGS), racing_pod=st.none() | st.integers(0, 5))
    def change_settings(self, options, racing_pod):
        """The racing pod is admitted under the previous names, after the agent has read the allocations."""
        free_devices = self._list_free_devices()
        self.agent.configure(**options)
        if racing_pod is not None:
            self._admit_pod(free_devices, racing_pod)

    @rule(index=card_indexes, fault=st.sampled_from(["lost", "node-missing", "sick", 79, 109]))
    def inject_card_fault(self, index, fault):
        self.agent.control_hardware("xid" if isinstance(fault, int) else "card", index, fault)
        self.failure_counts[ADDRESSES[index]] += fault in ("lost", "sick", 79) and ADDRESSES[index] not in self.failed
        self.failed |= {ADDRESSES[index]} if fault in ("lost", "sick", 79) else set()
        self.faulty.add(ADDRESSES[index])
        self.agent.tick(refresh_tools=fault == "sick")
        if fault == "sick" and self.tool_hang_time is not None:  # only the tool reports this fault
            self.agent.tick(self.agent.config.tool_failure_timeout)
            self.repair_tool()

    @rule(index=card_indexes)
    def repair_card(self, index):
        self.agent.control_hardware("card", index, "ok")
        self.agent.control_hardware("xid", index, 154, RESET_DONE)
        self.faulty.discard(ADDRESSES[index])
        self.failed.discard(ADDRESSES[index])
        self.agent.tick()

    @rule(index=card_indexes, xid=st.sampled_from([13, 94, 137]))
    def log_application_xid(self, index, xid):
        self.agent.tick(2, refresh_tools=True)
        expected = self.agent.list_reasons()
        self.agent.control_hardware("xid", index, xid)
        assert self.agent.list_reasons() == expected

    @precondition(lambda self: self.tool_hang_time is None and not self.faulty)
    @rule()
    def hang_tool(self):
        self.agent.control_hardware("tool", "nvidia", "hang")
        self.tool_hang_time = self.agent.now
        self.agent.tick(refresh_tools=True)

    @precondition(lambda self: self.tool_hang_time is not None)
    @rule()
    def repair_tool(self):
        self.agent.control_hardware("tool", "nvidia", "ok")
        self.tool_hang_time = None
        self.agent.tick(refresh_tools=True)

    @precondition(lambda self: self.tool_hang_time is not None)
    @rule()
    def exceed_tool_timeout(self):
        self.agent.tick(refresh_tools=True)
        self.agent.tick(self.agent.config.tool_failure_timeout)
        assert not any(device.healthy for device in self.agent.snapshot.devices)

    @rule()
    def restart_agent(self):
        self.agent.restart()

    @precondition(lambda self: not self.faulty and self.tool_hang_time is None and not self.agent.disk_is_full)
    @rule()
    def reboot_node(self):
        self.pods, self.agent.allocations = [], []
        self.agent.reboot()

    @precondition(lambda self: self.is_record_reliable)
    @rule(index=card_indexes)
    def disable_card(self, index):
        device_commands.disable_device(self.agent.monitor.host, ADDRESSES[index], "test")
        self.disabled.add(ADDRESSES[index])
        self.agent.tick()

    @precondition(lambda self: self.is_record_reliable)
    @rule(index=card_indexes)
    def enable_card(self, index):
        device_commands.enable_device(self.agent.monitor.host, ADDRESSES[index], self.agent.config.settings)
        self.disabled.discard(ADDRESSES[index])
        self.agent.tick()

    @rule(is_down=st.booleans())
    def restart_kubelet(self, is_down):
        """The worst case of a kubelet that is down: its allocations cannot be read."""
        self.agent.kubelet_fails = is_down

    @rule(is_full=st.booleans())
    def fill_disk(self, is_full):
        self.agent.disk_is_full = is_full

    @rule(path=st.sampled_from([*STATE_FILES, RECORD_FILE]), content=st.sampled_from(["", '{"version": 2}']))
    def damage_state_file(self, path, content):
        self.is_record_reliable &= path != RECORD_FILE
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(content)
        self.agent.tick()
        assert content == "" or (self.root / path).read_text() == content

    @rule()
    def fail_sysfs_listing(self):
        with mock.patch.object(
            self.agent.monitor.host, "list_directory", side_effect=OSError(errno.EIO, "Input/output error")
        ):
            self.agent.tick()

    @rule()
    def advance_time(self):
        self.agent.tick(2)

    @invariant()
    def check_no_double_allocation(self):
        """Also for each device that the kubelet could allocate next."""
        for pod in [*self.pods, *(pod for _advertised, pod in self._list_free_devices())]:
            for other in self.pods:
                are_siblings = pod.partition and other.partition and pod.partition != other.partition
                if other is not pod and other.address == pod.address and not are_siblings:
                    assert (pod.is_shared, other.is_shared) == (True, True), (pod, other)

    @invariant()
    def check_no_faulty_device_is_healthy(self):
        withdrawn = self.faulty | self.disabled
        assert not [device for device in self.agent.snapshot.devices if device.healthy and device.pci in withdrawn]

    @invariant()
    def check_every_card_is_advertised_once(self):
        devices = self.agent.snapshot.devices
        assert len({device.id for device in devices}) == len(devices)
        assert {device.pci for device in devices} == set(ADDRESSES) or not self.is_record_reliable

    @invariant()
    def check_lockout_needs_three_failures(self):
        assert all(self.failure_counts[address] >= 3 for address in self._list_locked_out_addresses())

    def _list_locked_out_addresses(self):
        devices = self.agent.snapshot.devices
        return {device.pci for device in devices if any(fault.code == LOCKOUT_CODE for fault in device.faults)}

    def teardown(self):
        """Once all errors have ended, every card that has no fault returns without a restart."""
        try:
            self.agent.allocations, self.agent.kubelet_fails, self.agent.disk_is_full = [], False, False
            self.agent.control_hardware("tool", "nvidia", "ok")
            for _ in range(2):
                self.agent.tick(30, refresh_tools=True)
            self.check_lockout_needs_three_failures()
            withdrawn = self.faulty | self.disabled | self._list_locked_out_addresses()
            usable = [device for device in self.agent.snapshot.devices if device.pci not in withdrawn]
            assert {(device.pci, device.reason) for device in usable} == {
                (address, None) for address in {*ADDRESSES} - withdrawn
            }
        finally:
            self.agent.monitor.kernel_log.close()
            shutil.rmtree(self.root)


TestAgentMachine = AgentMachine.TestCase
TestAgentMachine.settings = settings(
    max_examples=int(os.environ.get("SOAK_EXAMPLES", "25")),
    stateful_step_count=25,
    suppress_health_check=list(HealthCheck),
)

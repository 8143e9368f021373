import pytest
from ansible_collections.accel.k8s.agent import device_commands
from ansible_collections.accel.k8s.agent.monitor import kernel_log
from ansible_collections.accel.k8s.plugins.module_utils._agent.files import UNIT_FILE
from ansible_collections.accel.k8s.plugins.module_utils._kubelet.kubelet import Kubelet
from ansible_collections.accel.k8s.plugins.module_utils._kubelet.pod_resources import DeviceAllocation
from ansible_collections.accel.k8s.plugins.module_utils._maintenance import device_release
from ansible_collections.accel.k8s.plugins.module_utils._paths import AGENT_CONFIG_PATH
from ansible_collections.accel.k8s.plugins.module_utils._repair import actions
from ansible_collections.accel.k8s.plugins.module_utils._repair.operations import RepairRequest, run_operation
from ansible_collections.accel.k8s.plugins.module_utils._scan.device_record import DEVICE_RECORD, DeviceRecord
from ansible_collections.accel.k8s.plugins.module_utils._scan.faults import read_faults
from ansible_collections.accel.k8s.plugins.module_utils._scan.options import parse_scan_settings
from ansible_collections.accel.k8s.plugins.module_utils._scan.scan import scan_host
from lab.hardware.machine import Machine

BOOT_ID_PATH = "/proc/sys/kernel/random/boot_id"
SYSTEMCTL_SCRIPT = """
case $1 in
list-units) for unit in accel-agent.service $(cat ROOT/units); do echo $unit loaded active running; done;;
show) cat ROOT/properties;;
*) echo "$@" >> ROOT/calls;;
esac"""


class RepairedNode:
    """A simulated node with the agent's files. It calls the module's operations as the role does."""

    def __init__(self, node, settings):
        self.node, self.host, self.settings = node, node.host, settings
        self.allocations, self.plan = [], {}
        files = {BOOT_ID_PATH: "first", AGENT_CONFIG_PATH: "", UNIT_FILE: ""}
        node.write_files(files | dict.fromkeys(("/dev/kmsg", "/units", "/properties", "/calls"), ""))
        node.install_tool("/usr/local/sbin/systemctl", SYSTEMCTL_SCRIPT.replace("ROOT", f"'{node.root}'"))
        scan_result = self.update_device_record()
        self.devices = scan_result.devices
        self.card_ids = [device.id for device in sorted(scan_result.physical_devices, key=lambda device: device.pci)]

    def update_device_record(self):
        """Scan and save the record, as the agent does."""
        settings, record = parse_scan_settings(self.settings), DeviceRecord(self.host)
        scan_result = scan_host(self.host, settings, faults=read_faults(self.host, settings), record=record)
        DEVICE_RECORD.plan_change(self.host, record.to_dict()).apply(self.host)
        return scan_result

    def inject(self, command):
        self.node.control_hardware(*command.split())

    def allocate(self, pod, device_id):
        self.allocations.append(DeviceAllocation(pod, "example.com/device", device_id, "main"))

    def reboot(self):
        self.node.write_files({BOOT_ID_PATH: "second", "/dev/kmsg": ""})
        self.inject("boot")

    def run(self, operation, allow="reset", check_mode=False, **options):
        params = {
            "settings": self.settings,
            "allow": dict.fromkeys(allow.split(), True),
            "recurrence_hours": 24,
            "wait_timeout": 0,
            "resume": False,
            "approved_plan": self.plan,
            "precondition_errors": [],
            "test_results": [],
        }
        request = RepairRequest.from_params(params | options)
        self.plan = run_operation(self.host, operation, request, check_mode=check_mode)
        return self.plan

    def plan_and_apply(self, allow="reset"):
        self.run("plan", allow)
        return self.run("apply", allow)

    def describe_plan(self):
        return " ".join(change["change"] for change in self.plan["changes"])

    def list_planned_pods(self):
        return self.plan["changes"][0]["pods"]

    def get_disabled_reasons(self):
        return {override.identity.id: override.reason for override in DeviceRecord(self.host).overrides}

    def get_simulated_cards(self):
        return Machine.load_state(self.node.root).cards

    def list_systemctl_calls(self):
        return self.host.read("/calls").splitlines()


def _run_agent_command(host, arguments):
    if arguments[0] == "clear":
        assert kernel_log.clear_faults(host, arguments[1], parse_scan_settings({}))
    else:
        device_commands.disable_device(host, arguments[1], arguments[3])


@pytest.fixture
def create_node(machine, monkeypatch):
    monkeypatch.setattr(actions, "run_agent_command", _run_agent_command)
    monkeypatch.setattr(actions, "DEALLOCATION_TIMEOUT", 0)
    monkeypatch.setattr(device_release, "TRANSIENT_PROCESS_TIMEOUT", 0)

    def create(vendor="nvidia", model="H100", count=2, settings=None, **card_options):
        node = RepairedNode(machine(vendor, model, count, **card_options), settings or {})
        monkeypatch.setattr(Kubelet, "list_allocations", lambda _kubelet: node.allocations)
        return node

    return create

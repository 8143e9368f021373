import hashlib
import json
import time

import pytest
from lab.shell import wait_until

CONFIG = "/etc/accel/agent.json"
RESET_DONE = "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"
COUNT_DEVICES_SCRIPT = (
    "import sys; sys.path.insert(0, '/usr/local/lib/accel/agent.pyz'); "
    "from ansible_collections.accel.k8s.plugins.module_utils import _host; "
    "from ansible_collections.accel.k8s.plugins.module_utils._kubelet import kubelet; "
    "print(sum(map(len, (kubelet.Kubelet(_host.Host()).get_allocatable_devices() or {}).values())))"
)


class Agent:
    def __init__(self, host):
        self.host, self.run = host, host.check_output
        self._start_time = int(time.time())

    @property
    def pid(self):
        return int(self.run("systemctl show --value --property=MainPID accel-agent"))

    def get_status(self):
        return json.loads(self.host.run("accel-agent status --json").stdout)

    def get_reasons(self):
        return {device["pci"]: device["reason"] for device in self.get_status()["devices"] if device["reason"]}

    def list_problem_codes(self):
        return {problem["code"] for problem in self.get_status()["problems"]}

    def list_cards(self):
        """Return the devices in PCI order, which is how lab-hardware numbers them."""
        return sorted(self.get_status()["devices"], key=lambda device: device["pci"])

    def get_card_index(self, pod):
        """Return the index in `list_cards` of the first card of `pod`."""
        pod_nodes = {f"/dev/{name}" for name in pod.list_device_nodes()}
        return next(index for index, device in enumerate(self.list_cards()) if device["nodes"][0] in pod_nodes)

    def wait_for_count(self, count):
        """Wait until the kubelet has `count` healthy devices. The Node's status lags behind that."""
        wait_until(f"{count} devices", lambda: int(self.run("python3 -c %s", COUNT_DEVICES_SCRIPT)) == count, 45, 0.1)

    def read_journal(self):
        """Return the agent's log since the start of the test."""
        return self.run(f"journalctl --output=cat --unit=accel-agent --since=@{self._start_time}")

    def read_config(self):
        return self.host.run(f"cat {CONFIG}").stdout

    def load_config(self, text):
        """Write `text` as the config, and wait until the agent uses it."""
        self.run("printf %%s %s > %s && systemctl reload-or-restart accel-agent", text, CONFIG)
        digest = hashlib.sha256(text.encode()).hexdigest()
        wait_until("the config to be loaded", lambda: digest in self.host.run("accel-agent status --json").stdout, 45)


def provide_agent(host):
    """Yield the agent of `host` once all 8 devices are healthy, and restore its config after the test."""
    agent = Agent(host)
    agent.wait_for_count(8)
    config = agent.read_config()
    yield agent
    if agent.read_config() != config:
        agent.load_config(config)


@pytest.fixture(autouse=True)
def _delete_pods(delete_pods):
    pass


@pytest.fixture
def nvidia(get_host):
    yield from provide_agent(get_host("nvidia"))


@pytest.fixture
def ascend(get_host):
    yield from provide_agent(get_host("ascend"))


@pytest.fixture
def log_xid(nvidia):
    """Return a function that logs an Xid. A reset is logged after the test, so rereading the log finds no fault."""
    indexes = set()

    def write_log_line(index, xid):
        indexes.add(index)
        nvidia.run(f"lab-hardware xid {index} {xid}")

    yield write_log_line
    for index in indexes:
        nvidia.run(f"lab-hardware xid {index} 154 %s", RESET_DONE)
        # Otherwise the third test that fails this card would lock it out.
        nvidia.run(f"accel-agent enable 0000:{0x1A + 3 * index:02x}:00.0")

"""The fixtures of the tests of repair.yml."""

# ruff: noqa: ANN001, ANN002, ANN003, ANN201, ANN204
import json
import subprocess

import pytest
from day2.fixtures import BudgetWatch, Watch
from lab import cluster
from lab.health import wait_for_condition
from lab.settings import POD_IMAGE, PROJECT
from lab.shell import wait_until

GPU = "nvidia.com/gpu"
DEVICE_COUNTS = {
    "gpu-1": {GPU: 8},
    "gpu-2": {GPU: 2},
    "gpu-3": {"nvidia.com/mig-3g.40gb": 4},
    "ascend": {"huawei.com/Ascend910": 4},
    "amd": {"amd.com/gpu": 2},
}
STATE_KEY = "accel.node/upgrade"
# As strings, which is how an AWX survey sends them.
RESET_FLAGS = {"accel_allow_reset": "true", "accel_allow_drain": "true"}
ALL_FLAGS = {**RESET_FLAGS, "accel_allow_reboot": "true"}


def get_address(index):
    return f"0000:{0x1A + 3 * index:02x}:00.0"


def get_step(name):
    return cluster.get_labels(name).get(STATE_KEY)


class RepairLab:
    def __init__(self, get_host, run_playbook, inventory, directory):
        self.get_host, self.directory = get_host, directory
        self._run_playbook, self._inventory = run_playbook, inventory
        self._faulty_cards, self._processes = set(), []

    def inject_fault(self, name, index, *commands):
        """Run the `commands` of lab-hardware, in which {} is `index`, and wait until the agent reports the card."""
        self._faulty_cards.add((name, index))
        self.get_host(name).check_output(" && ".join(f"lab-hardware {command.format(index)}" for command in commands))
        wait_for_condition(name, "False", get_address(index), timeout=90)

    def run_repair(self, *arguments, **variables):
        variables = {"accel_diagnostics_directory": str(self.directory / "evidence"), **variables}
        return self._run_playbook(*arguments, playbook="repair.yml", **variables)

    def start_playbook(self, playbook, *arguments, **variables):
        """Start `playbook` in the background, and return its process and the path of its output."""
        log_path = self.directory / f"{len(self._processes)}.log"
        command = ["ansible-playbook", "-i", self._inventory, PROJECT / playbook, "-e", json.dumps(variables)]
        with log_path.open("w") as log:
            process = subprocess.Popen([*command, *arguments], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self._processes.append(process)
        return process, log_path

    def get_boot_id(self, name):
        return self.get_host(name).check_output("cat /proc/sys/kernel/random/boot_id")

    def get_card_index(self, name, pod):
        """Return the index of the GPU that `pod` has."""
        status = json.loads(self.get_host(name).run("accel-agent status --json").stdout)
        nodes = {f"/dev/{node}" for node in pod.list_device_nodes()}
        address = next(device["pci"] for device in status["devices"] if device["nodes"][0] in nodes)
        return next(index for index in range(8) if get_address(index) == address)

    def assert_in_service(self, name, expected_counts=None):
        expected_counts = DEVICE_COUNTS[name] if expected_counts is None else expected_counts
        node = cluster.get_object("node", name)
        assert not node["spec"].get("unschedulable")
        keys = {*node["metadata"]["labels"], *node["metadata"]["annotations"]}
        assert not keys & {STATE_KEY, "accel.node/cordon", "accel.node/paused"}
        counts = cluster.get_device_counts(name)
        assert {key: count for key, count in counts.items() if count} == expected_counts
        assert not self.get_host(name).file("/var/lib/accel/repair.json").exists

    def restore_nodes(self):
        for process in self._processes:
            process.kill()
            process.wait()
        for name, index in self._faulty_cards:
            host, address = self.get_host(name), get_address(index)
            host.run(f"lab-hardware card {index} ok; accel-agent clear {address}; accel-agent enable {address}")
        for name in {name for name, _index in self._faulty_cards}:
            self.get_host(name).check_output("systemctl start accel-agent")
            cluster.run_kubectl("uncordon", name)
            cluster.run_kubectl("label", "node", name, f"{STATE_KEY}-", "accel.node/paused-")
            cluster.run_kubectl("annotate", "node", name, f"{STATE_KEY}-", "accel.node/cordon-")
            wait_for_condition(name, "True", timeout=90)
            cluster.wait_for_devices(name, DEVICE_COUNTS[name])


class StepWatch(Watch):
    def __init__(self):
        super().__init__("nodes", r"{.metadata.name},{.spec.unschedulable},{.metadata.labels.accel\.node/upgrade}")

    def get_max_cordoned_count(self):
        cordons, max_count = {}, 0
        for name, is_cordoned, _step in self.collect_rows():
            cordons[name] = bool(is_cordoned)
            max_count = max(max_count, sum(cordons.values()))
        return max_count

    def list_claimed_nodes(self):
        return sorted({name for name, _is_cordoned, step in self.collect_rows() if step})


@pytest.fixture
def repair_lab(get_host, run_playbook, inventory, tmp_path, delete_pods):
    lab = RepairLab(get_host, run_playbook, inventory, tmp_path)
    yield lab
    lab.restore_nodes()


@pytest.fixture
def step_watch():
    watch = StepWatch()
    yield watch
    watch.collect_rows()


@pytest.fixture
def budget_watch():
    """Run two pods with one GPU each on gpu-2, under a disruption budget that allows one eviction."""
    labels = {"app": "train"}
    container = {"name": "main", "image": POD_IMAGE, "imagePullPolicy": "Never", "resources": {"limits": {GPU: 1}}}
    pod_spec = {"containers": [container], "terminationGracePeriodSeconds": 1, "automountServiceAccountToken": False}
    template = {"metadata": {"labels": labels}, "spec": pod_spec}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    other_nodes = [node["metadata"]["name"] for node in cluster.get_object("nodes")["items"]]
    other_nodes.remove("gpu-2")
    cluster.run_kubectl("cordon", *other_nodes)
    cluster.create_object({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "train"}, "spec": spec})
    cluster.run_kubectl("create", "poddisruptionbudget", "train", "--selector=app=train", "--min-available=1")
    wait_until("the workload", lambda: cluster.get_object("pdb", "train")["status"]["currentHealthy"] == 2)
    cluster.run_kubectl("uncordon", *other_nodes)
    watch = BudgetWatch()
    yield watch
    watch.collect_rows()
    cluster.run_kubectl("delete", "deployment,pdb", "train", "--cascade=foreground")

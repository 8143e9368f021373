"""The agent's files and responses, against those that d52e777 wrote for the same simulated hardware."""

import json
from pathlib import Path

import pytest
from ansible_collections.accel.k8s.agent.config import AgentConfig
from ansible_collections.accel.k8s.agent.device_plugin.protocol import MESSAGE_CLASSES
from ansible_collections.accel.k8s.agent.device_plugin.resource import group_by_resource
from ansible_collections.accel.k8s.agent.monitor.monitor import Monitor
from ansible_collections.accel.k8s.agent.monitor.tool_cache import StoredResults
from ansible_collections.accel.k8s.agent.status_file import StatusFile
from ansible_collections.accel.k8s.plugins.module_utils._agent import files
from ansible_collections.accel.k8s.plugins.module_utils._allocation import cdi

GOLDEN = Path(__file__).parent / "d52e777" / "agent"
CARDS = [
    {"vendor": "nvidia", "model": "H100"},
    {"vendor": "nvidia", "model": "H100", "slices": ["3g.40gb"] * 2},
    {"vendor": "ascend", "model": "910"},
    {"vendor": "enflame", "model": "T10"},
    {"vendor": "cambricon", "model": "MLU370"},
    {"vendor": "amd", "model": "MI300X"},
    {"vendor": "intel", "model": "Flex 170"},
]
ADDED_NODES_DIRECTORY = "/dev/dri/by-path/"
"""Containers have had these device nodes since after d52e777."""


def read_golden(name):
    return json.loads((GOLDEN / name).read_text())


def remove_added_keys(devices):
    """Return `devices` without the keys that are newer than d52e777."""
    return [{key: value for key, value in device.items() if key not in ("serial", "faults")} for device in devices]


@pytest.fixture
def node(machine):
    node = machine(*CARDS)
    ready_markers = (
        f"/run/accel/mps-ready/{device['id']}" for device in read_golden("status.json")["devices"] if device["mps"]
    )
    node.write_files(dict.fromkeys(["/dev/uverbs0", "/dev/kmsg", *ready_markers], ""))
    return node


def take_snapshot(node):
    monitor = Monitor(node.host)
    try:
        return monitor.scan_devices(AgentConfig.load(str(GOLDEN / "agent.json")))
    finally:
        monitor.kernel_log.close()


def test_config_keeps_its_keys():
    stored = files.StoredConfig.from_dict(files.CONFIG.loads((GOLDEN / "agent.json").read_text()))
    expected = {**read_golden("agent.json"), "tool_failure_timeout": 600.0}
    assert files.serialize_config(stored) == json.dumps(expected, indent=2, sort_keys=True) + "\n"


def test_status_keeps_its_content(node):
    snapshot, expected = take_snapshot(node), read_golden("status.json")
    StatusFile(node.host, expected["program"]).write_status(snapshot, expected["registered"])
    actual = json.loads(node.host.read(files.STATUS.path))
    actual["devices"] = remove_added_keys(actual["devices"])
    assert actual == {**expected, "pid": actual["pid"], "updated": actual["updated"]}


def test_status_of_previous_release_is_read(machine):
    node = machine()
    node.write_files({files.STATUS.path: (GOLDEN / "status.json").read_text(), "/proc/9/cmdline": files.PROGRAM})
    status = files.read_running_status(node.host)
    assert (status["registered"], files.is_status_stale(status)) == (read_golden("status.json")["registered"], False)


def test_tool_cache_keeps_its_keys():
    stored = {"answers": read_golden("answers.json")["answers"], "failing_since": {'["npu-smi", "info"]': 1.5}}
    assert StoredResults.from_dict(stored).to_dict() == stored


def test_tool_cache_of_previous_release_masks_failing_tools(node):
    node.write_files({files.TOOL_CACHE.path: (GOLDEN / "answers.json").read_text()})
    for vendor in ("nvidia", "ascend", "enflame", "cambricon"):
        node.control_hardware("tool", vendor, "fail")
    assert (
        remove_added_keys(device.to_dict() for device in take_snapshot(node).devices)
        == read_golden("status.json")["devices"]
    )


def test_cdi_specs_keep_their_content(node):
    changes = cdi.plan_spec_changes(node.host, take_snapshot(node).scan_result)
    actual = {Path(change.path).name: json.loads(change.after) for change in changes}
    for edits in (device["containerEdits"] for spec in actual.values() for device in spec["devices"]):
        edits["deviceNodes"] = [entry for entry in edits["deviceNodes"] if ADDED_NODES_DIRECTORY not in entry["path"]]
    assert actual == {path.name: read_golden(f"cdi/{path.name}") for path in (GOLDEN / "cdi").iterdir()}


def test_device_lists_keep_their_encoding(node):
    resources = group_by_resource(take_snapshot(node))
    assert {name: resource.encoded_device_list.hex() for name, resource in resources.items()} == read_golden(
        "device_lists.json"
    )


def test_allocate_responses_keep_staged_paths(node):
    """The kubelet replays a stored response when a container restarts, so each of its paths must stay valid."""
    actual, root = {}, str(node.root)
    for name, resource in group_by_resource(take_snapshot(node)).items():
        for kubelet_id in resource.devices:
            response = MESSAGE_CLASSES["ContainerAllocateResponse"].FromString(
                resource.encode_container_response([kubelet_id])
            )
            assert all(
                Path(entry.host_path).exists()
                for entry in [*response.mounts, *response.devices]
                if entry.host_path.startswith(root)
            )
            actual[f"{name} {kubelet_id}"] = {
                "envs": dict(response.envs),
                "mounts": {
                    mount.container_path: f"{mount.host_path.removeprefix(root)}:{'ro' if mount.read_only else 'rw'}"
                    for mount in response.mounts
                },
                "devices": {
                    spec.container_path: f"{spec.host_path.removeprefix(root)}:{spec.permissions}"
                    for spec in response.devices
                    if ADDED_NODES_DIRECTORY not in spec.container_path
                },
            }
    assert actual == read_golden("allocate_responses.json")

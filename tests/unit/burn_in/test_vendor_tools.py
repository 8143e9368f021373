"""DCGM and the ROCm Validation Suite, with output in the formats that their source code prints."""

import json

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._backend.burn_in import BurnInContext, Card
from ansible_collections.accel.k8s.plugins.module_utils._model.device import Device
from ansible_collections.accel.k8s.plugins.module_utils._registry.burn_in import BURN_IN_BACKENDS

DCGM_LISTING = "2 GPUs found.\n" + "".join(
    f"+---+---+\n| {gpu_id}      | Name: NVIDIA H100 |\n|        | PCI Bus ID: 0 |\n|        | Device UUID: GPU-{index}   |\n"
    for index, gpu_id in enumerate((5, 2))
)
FAILURE = {"status": "Fail", "warnings": [None, {"warning": "Memory error"}]}
RVS_LISTING = "Supported GPUs available:\n0000:1a:00.0 - GPU[ 2 - 42583] AMD (Device 1)\n0000:1b:00.0 - GPU[10 -  3254] AMD (Device 1)"


def run_tool(node, vendor, *, has_busy_cards=False):
    cards = [Card(Device(f"GPU-{index}", vendor, "", pci=f"0000:{0x1A + index:02x}:00.0")) for index in range(2)]
    context = BurnInContext(node.host, "short", 1, 30, has_busy_cards, lambda _stage: None)
    BURN_IN_BACKENDS[vendor].run_vendor_tool(context, cards)
    return [outcome[1:] for card in cards for outcome in card.outcomes]


def build_report(title, category, results):
    return {title: {"test_categories": [{"category": category, "tests": [{"name": "memory", "results": results}]}]}}


@pytest.mark.parametrize(
    ("report", "expected_outcomes"),
    [
        (
            build_report("DCGM Diagnostic", "Hardware", [{"entity_group": "GPU", "entity_id": 2, **FAILURE}, {"entity_group": "GPU", "entity_id": 5, "status": "Pass"}, {"entity_group": "CPU", "entity_id": 5, **FAILURE}]),
            [("passed", None), ("failed", "memory: Memory error")],
        ),
        (
            build_report("DCGM GPU Diagnostic", "Hardware", [None, {"gpu_id": "5", **FAILURE}, {"gpu_id": "2", "status": "Skip"}]),
            [("failed", "memory: Memory error"), ("skipped", "it ran no hardware test")],
        ),
        (
            build_report("DCGM GPU Diagnostic", "Deployment", [{"status": "Fail", "warnings": [{"warnings": "Persistence mode"}]}]),
            [("skipped", "memory: Persistence mode")] * 2,
        ),
        (
            {"DCGM Diagnostic": {"runtime_error": "paused"}},
            [("incomplete", 'it gave no results: {"DCGM Diagnostic": {"runtime_error": "paused"}}')] * 2,
        ),
    ],
    ids=["version 4", "version 3", "software check", "runtime error"],
)  # fmt: skip
def test_dcgm_results_are_assigned_by_uuid(machine, report, expected_outcomes):
    node = machine()
    script = f"case \"$*\" in 'discovery -l') echo '{DCGM_LISTING}';; 'diag -r 2 -i 5,2 -j') echo '{json.dumps(report)}'; exit 226;; esac"
    node.install_tool("/usr/bin/dcgmi", script)
    assert run_tool(node, "nvidia") == expected_outcomes


def test_dcgm_is_skipped_without_host_engine(machine):
    node = machine()
    assert run_tool(node, "nvidia") == []
    node.install_tool("/usr/bin/dcgmi", "echo 'Error: unable to establish a connection'; exit 255")
    assert (
        run_tool(node, "nvidia")
        == [("skipped", "DCGM does not list the card: Error: unable to establish a connection")] * 2
    )


@pytest.mark.parametrize(
    ("failing_ids", "expected_statuses"),
    [("none", ["passed", "passed"]), ("*3254", ["passed", "failed"]), ("42583,3254", ["failed", "failed"])],
)
def test_rvs_failure_is_narrowed_to_card(machine, failing_ids, expected_statuses):
    node = machine()
    script = f"""[ "$1" = -g ] && echo '{RVS_LISTING}' && exit
        [ "$1 $2 $3" = "-r 2 -i" ] || exit 1
        case $4 in {failing_ids}) result=FAIL;; *) result=PASS;; esac
        printf '| hbm     | BABEL   | \\033[31m%s     \\033[0m  |\\n' $result"""
    node.install_tool("/opt/rocm/bin/rvs", script)
    assert [status for status, _message in run_tool(node, "amd")] == expected_statuses
    assert [status for status, _message in run_tool(node, "amd", has_busy_cards=True)] == ["skipped"] * 2


def test_rvs_without_levels_passes_no_card(machine):
    node = machine()
    node.install_tool("/opt/rocm/bin/rvs", f"[ \"$1\" = -g ] && echo '{RVS_LISTING}' || echo unexpected argument")
    assert [status for status, _message in run_tool(node, "amd")] == ["skipped"] * 2

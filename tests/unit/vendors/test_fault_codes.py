"""Each simulated fault has its own code, severity and recovery action, and affects only its card."""

import re
from pathlib import Path
from unittest import mock

import pytest
from ansible_collections.accel.k8s.agent.monitor.tool_cache import CachingToolRunner
from ansible_collections.accel.k8s.plugins.module_utils._problems.faults import FAULT_CODES
from ansible_collections.accel.k8s.plugins.module_utils._problems.problem import CATALOG
from ansible_collections.accel.k8s.plugins.module_utils._scan.options import parse_scan_settings
from ansible_collections.accel.k8s.plugins.module_utils._scan.scan import scan_host
from ansible_collections.accel.k8s.plugins.module_utils._vendors.ascend import health as ascend_health
from ansible_collections.accel.k8s.plugins.module_utils._vendors.ascend import npu_smi
from lab.fault_cases import COMMON_CASES, VENDOR_CASES
from lab.hardware.machine import Machine

MODELS = {
    "nvidia": "H100",
    "ascend": "910",
    "amd": "MI300X",
    "enflame": "S60",
    "cambricon": "MLU370",
    "intel": "Flex 170",
    "gaudi": "Gaudi2",
}


def set_faults(node, arguments):
    state = Machine.load_state(node.root)
    for card, argument in zip(state.cards, arguments):
        card.fault = argument
    state.sync_kernel_files()


def scan_after_health_interval(node, tool_runner, *, all_queries=False):
    tool_runner.refresh_results(60, all_queries=all_queries)
    scan_result = scan_host(node.host, parse_scan_settings({"timeout": 60}), tool_runner)
    tool_runner.evict_unused_entries()
    return scan_result


def list_faults(scan_result):
    devices = sorted(scan_result.devices, key=lambda device: device.pci)
    return [[(fault.code, fault.severity, fault.recovery_action) for fault in device.faults] for device in devices]


@pytest.mark.parametrize("vendor", MODELS)
def test_agent_reports_and_clears_each_fault(machine, vendor):
    cases = (*VENDOR_CASES[vendor], *COMMON_CASES)
    node = machine(vendor, MODELS[vendor], len(cases) + 1, root_ports=True)
    tool_runner = CachingToolRunner(node.host)
    assert scan_after_health_interval(node, tool_runner).problems == []

    set_faults(node, [case.argument for case in cases])
    scan_result = scan_after_health_interval(node, tool_runner)
    expected = [[] if case.code == "nvlink-down" else [case[:3]] for case in cases]
    assert [faults[:1] for faults in list_faults(scan_result)] == [*expected, []]
    scan_result = scan_after_health_interval(node, tool_runner, all_queries=True)
    assert [faults[:1] for faults in list_faults(scan_result)] == [*([case[:3]] for case in cases), []]
    problem_codes = [problem.code for problem in scan_result.problems]
    severities = [case.severity for case in cases]
    assert problem_codes.count("device-unhealthy") == severities.count("error")
    assert problem_codes.count("device-warning") + problem_codes.count("gpu-degraded") == severities.count("warning")

    set_faults(node, [None] * len(cases))
    assert scan_after_health_interval(node, tool_runner, all_queries=vendor == "nvidia").problems == []


def test_single_scan_reports_same_nvidia_faults(machine):
    cases = [case for case in VENDOR_CASES["nvidia"] if case.code != "nvlink-down"]
    node = machine("nvidia", "H100", len(cases))
    set_faults(node, [case.argument for case in cases])
    assert [faults[0] for faults in list_faults(node.get_scan_result())] == [case[:3] for case in cases]


def test_warning_in_cached_report_ends_within_two_health_intervals(machine):
    node = machine("nvidia", "H100")
    node.control_hardware("card", 0, "thermal-slowdown")
    tool_runner = CachingToolRunner(node.host)
    assert list_faults(scan_after_health_interval(node, tool_runner)) == [[("thermal-slowdown", "warning", "inspect")]]
    node.control_hardware("card", 0, "ok")
    scan_after_health_interval(node, tool_runner)
    assert list_faults(scan_after_health_interval(node, tool_runner)) == [[]]


def test_idle_agent_runs_nvidia_smi_once_per_health_interval(machine):
    node = machine("nvidia", "H100", 2)
    tool_runner = CachingToolRunner(node.host)
    scan_after_health_interval(node, tool_runner)
    with mock.patch.object(node.host, "run", wraps=node.host.run) as run:
        scan_after_health_interval(node, tool_runner)
    assert [call.args[0][0] for call in run.call_args_list].count("nvidia-smi") == 1


@pytest.mark.parametrize("vendor", ["nvidia", "ascend", "enflame", "cambricon"])
def test_tool_call_count_does_not_grow_with_faulty_cards(machine, vendor):
    call_counts = set()
    for card_count in (8, 64):
        node = machine(vendor, MODELS[vendor], card_count)
        set_faults(node, ["sick"] * card_count)
        with mock.patch.object(node.host, "run", wraps=node.host.run) as run:
            scan_result = scan_after_health_interval(node, CachingToolRunner(node.host))
        assert [device.healthy for device in scan_result.devices] == [False] * card_count
        call_counts.add(run.call_count)
    assert len(call_counts) == 1


@pytest.mark.parametrize("vendor", MODELS)
def test_facts_have_serial_where_vendor_reports_it(machine, vendor):
    (device,) = machine(vendor, MODELS[vendor]).get_facts()["devices"]
    expected = None if vendor in ("ascend", "intel", "gaudi") else "1650000000026"
    assert (device["serial"], device["faults"]) == (expected, [])


@pytest.mark.parametrize(
    ("health", "error_codes", "expected"),
    [
        ("Warning", "80E3A201", ("health-warning", "warning", "none")),
        ("Alarm", "80E21007 81A3880C", ("health-warning", "warning", "none")),
        ("Alarm", "80E21007 80C98008", ("recovery-required", "error", "reset")),
        ("Alarm", "80C98008 8C03A000", ("health-alarm", "error", "reset")),
        ("Alarm", "8C03A000 80E3A201", ("health-alarm", "error", "inspect")),
        ("Alarm", "80E21007 FFFFFFFF", ("health-alarm", "error", "inspect")),
        ("Alarm", "NA", ("health-alarm", "error", "inspect")),
        ("Critical", "80E21007", ("health-critical", "error", "inspect")),
    ],
)
def test_ascend_fault_follows_most_severe_error_code(health, error_codes, expected):
    text = f"\tHealth Status : {health}\n\tError Code : {error_codes}\n\tError Information : DEADBEEF\n"
    fault = ascend_health.classify_health(health, npu_smi.parse_error_codes(text))
    assert (fault.code, fault.severity, fault.recovery_action) == expected


def test_truncated_ascend_output_has_no_error_codes():
    assert npu_smi.parse_error_codes("\tHealth Status : Alarm\n\tError Code : 80E21007 ") == ()


def test_every_fault_code_is_cataloged_and_documented():
    codes = {case.code for cases in (COMMON_CASES, *VENDOR_CASES.values()) for case in cases}
    assert codes - {*FAULT_CODES, *CATALOG} == set()
    page = (Path(__file__).parents[3] / "docs/health.md").read_text()
    assert FAULT_CODES.keys() - set(re.findall(r"`([a-z-]+)`", page)) == set()

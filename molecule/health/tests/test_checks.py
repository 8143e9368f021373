"""Each fault of each vendor changes the condition, Events, label and allocatable count, and changes them back."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import batched

import pytest
from lab import cluster, health
from lab.fault_cases import COMMON_CASES, VENDOR_CASES, FaultCase
from lab.settings import LabError
from lab.shell import wait_until

NODES = {
    "nvidia-2": ("nvidia", "nvidia.com/gpu", 8),
    "ascend": ("ascend", "huawei.com/Ascend910", 8),
    "amd": ("amd", "amd.com/gpu", 4),
    "enflame": ("enflame", "enflame.com/gcu", 4),
    "cambricon": ("cambricon", "cambricon.com/mlu", 4),
    "intel": ("intel", "gpu.intel.com/i915", 2),
    "gaudi": ("gaudi", "habana.ai/gaudi", 4),
}
XID_CASE = FaultCase("xid", "error", "reset", "119")
LOST_CASE = FaultCase("device-lost", "error", "reboot", "lost")
EVENT_REASONS = {"error": "AcceleratorUnhealthy", "warning": "AcceleratorDegraded"}
COUNT_LABEL = "accel.node/count"


def list_batches(node):
    """Split the cases of `node` into batches with at most one for each card."""
    vendor, _resource, card_count = NODES[node]
    xid_cases = [XID_CASE] if vendor == "nvidia" else []
    return list(batched([*xid_cases, *VENDOR_CASES[vendor], *COMMON_CASES, LOST_CASE], card_count, strict=False))


def get_address(index):
    return f"0000:{0x1A + 3 * index:02x}:00.0"


def wait_for_faults(node, cases_by_address):
    """Wait until each card reports the fault of its case, and no other card has a fault. Return those faults."""

    def get_matching_faults():
        report = json.loads(cluster.get_object("node", node)["metadata"]["annotations"]["accel.node/health"])
        actual = {device.get("pci"): device["faults"] for device in report["devices"] if device.get("faults")}
        matching = {
            address: fault
            for address, case in cases_by_address.items()
            for fault in actual.get(address, ())
            if (fault["code"], fault["severity"], fault["recovery_action"]) == case[:3]
        }
        if not matching.keys() == actual.keys() == cases_by_address.keys():
            raise LabError(f"the faults are {actual}")
        return [matching]  # true even if there are none

    return wait_until(f"the faults {cases_by_address} on {node}", get_matching_faults, 90, interval=1)[0]


def wait_for_events(node, reason, texts_by_address, earlier_names):
    def has_events():
        events = health.list_events(node, reason)
        messages = [event["message"] for event in events if event["metadata"]["name"] not in earlier_names]
        for address, text in texts_by_address.items():
            if not any(address in message and text in message for message in messages):
                raise LabError(f"none has {address} and {text!r}: {messages}")
        return True

    wait_until(f"the Events {reason} on {node}", has_events, 90, interval=1)


def list_event_names(node):
    events = cluster.get_object("events", "--all-namespaces", f"--field-selector=involvedObject.name={node}")
    return {event["metadata"]["name"] for event in events["items"]}


def wait_for_healthy_count(node, count):
    cluster.wait_for_devices(node, {NODES[node][1]: count})
    health.wait_for_label(node, COUNT_LABEL, str(count))


def check_batch(host, node, cases):
    card_count, cases_by_address = NODES[node][2], {get_address(index): case for index, case in enumerate(cases)}
    commands = [(index, "xid" if case == XID_CASE else "card", case.argument) for index, case in enumerate(cases)]
    wait_for_faults(node, {})
    earlier_names = list_event_names(node)
    try:
        host.check_output(" && ".join(f"lab-hardware {verb} {index} {argument}" for index, verb, argument in commands))
        faults = wait_for_faults(node, cases_by_address)
        error_count = sum(case.severity == "error" for case in cases)
        messages = [fault["message"] for fault in faults.values()]
        health.wait_for_condition(node, "False" if error_count else "True", *faults, *messages)
        wait_for_healthy_count(node, card_count - error_count)
        for severity, reason in EVENT_REASONS.items():
            # A lost card's message can gain its cause after the Event.
            texts = {
                address: "" if fault["code"] == LOST_CASE.code else fault["message"]
                for address, fault in faults.items()
                if fault["severity"] == severity
            }
            wait_for_events(node, reason, texts, earlier_names)
        earlier_names = list_event_names(node)
        host.check_output(
            " && ".join(
                f"lab-hardware reset {index}" if verb == "xid" else f"lab-hardware card {index} ok"
                for index, verb, _argument in commands
            )
        )
        wait_for_faults(node, {})
        assert health.wait_for_condition(node, "True")["reason"] == "DevicesHealthy"
        wait_for_healthy_count(node, card_count)
        wait_for_events(node, "AcceleratorRecovered", dict.fromkeys(faults, "healthy again"), earlier_names)
    except BaseException:
        host.run("; ".join(f"lab-hardware reset {index}" for index in range(len(cases))))
        raise
    finally:
        # This resets the count of failures, the third of which would lock the card out.
        failed_addresses = [address for address, case in cases_by_address.items() if case.severity == "error"]
        host.run("; ".join(["true", *(f"accel-agent enable {address}" for address in failed_addresses)]))


BATCH_COUNT = max(len(list_batches(node)) for node in NODES)


@pytest.mark.parametrize(
    "batch_index", [0, *(pytest.param(index, marks=pytest.mark.slow) for index in range(1, BATCH_COUNT))]
)
def test_faults_on_many_cards_are_published_and_cleared(get_host, batch_index):
    with ThreadPoolExecutor(len(NODES)) as pool:
        futures = {
            node: pool.submit(check_batch, get_host(node), node, batches[batch_index])
            for node in NODES
            if batch_index < len(batches := list_batches(node))
        }
    if errors := [error for future in futures.values() if (error := future.exception())]:
        raise ExceptionGroup(f"batch {batch_index} failed on {len(errors)} nodes", errors)


@pytest.mark.slow
def test_fatal_sxid_withdraws_all_gpus_and_application_xid_none(get_host):
    node = "nvidia-2"
    host = get_host(node)
    earlier_names = list_event_names(node)
    try:
        host.check_output("lab-hardware xid 0 31 && lab-hardware sxid 12028 Non-fatal && lab-hardware sxid 20034")
        case = FaultCase("sxid", "error", "reset")
        faults = wait_for_faults(node, dict.fromkeys(map(get_address, range(8)), case))
        message = health.wait_for_condition(node, "False", "SXid 20034")["message"]
        assert ("Xid 31" in message, "12028" in message) == (False, False)
        wait_for_healthy_count(node, 0)
        wait_for_events(node, "AcceleratorUnhealthy", dict.fromkeys(faults, "SXid 20034"), earlier_names)
    finally:
        host.check_output("lab-hardware log 'NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64'")
    health.wait_for_condition(node, "True")
    wait_for_healthy_count(node, 8)

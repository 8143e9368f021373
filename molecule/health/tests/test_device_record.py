"""A lost card is named, a card that keeps failing is locked out, and a device can be disabled."""

import json

import pytest
from lab import cluster, health

NODE, GPU = "nvidia-record", "nvidia.com/gpu"
INDEX, ADDRESS = 7, "0000:2f:00.0"


@pytest.fixture
def host(get_host):
    """Yield the node with all of its cards healthy, and with no failure counted for the card under test."""
    host = get_host(NODE)
    host.check_output(f"accel-agent enable {ADDRESS}")
    wait_for_count(8)
    yield host
    host.check_output(f"lab-hardware card {INDEX} ok; lab-hardware reset {INDEX}; accel-agent enable {ADDRESS}")
    wait_for_count(8)


def wait_for_count(count):
    cluster.wait_for_devices(NODE, {GPU: count})


def get_card(host):
    devices = json.loads(host.run("accel-agent status --json").stdout)["devices"]
    return next(device for device in devices if device["pci"] == ADDRESS)


def lose_card(host):
    """Inject Xid 79 and remove the card from the bus. Return what a report must say about it."""
    card = get_card(host)
    host.check_output(f"lab-hardware xid {INDEX} 79; lab-hardware card {INDEX} lost")
    expected = (card["id"], ADDRESS, card["serial"], "Xid 79", "vanished")
    health.wait_for_condition(NODE, "False", *expected, "reboot")
    return expected


@pytest.mark.slow
def test_lost_card_is_described_after_agent_restart(host):
    expected = (*lose_card(host), "reboot")
    host.check_output("systemctl stop accel-agent")
    health.wait_for_condition(NODE, "Unknown")
    host.check_output("systemctl start accel-agent")
    health.wait_for_condition(NODE, "False", *expected)
    wait_for_count(7)
    assert cluster.get_device_counts(NODE, "capacity") == {GPU: 8}
    description = cluster.run_kubectl("describe", "node", NODE)
    (line,) = (line for line in description.splitlines() if line.strip().startswith(health.CONDITION_TYPE))
    assert [part for part in expected if part not in line] == []


@pytest.mark.slow
def test_verify_names_lost_card(host, run_playbook):
    expected = lose_card(host)
    result = run_playbook(f"--limit={NODE}", playbook="verify.yml")
    assert result.status != 0
    assert [part for part in expected if part not in " ".join(result.output.split())] == []


def test_disabled_device_stays_out_until_it_is_enabled(host):
    host.check_output(
        f"accel-agent disable {get_card(host)['id']} --reason 'ticket 4711' && systemctl restart accel-agent"
    )
    assert health.wait_for_condition(NODE, "False", ADDRESS, "ticket 4711")["reason"] == "DevicesDisabled"
    wait_for_count(7)
    host.check_output(f"accel-agent enable {ADDRESS}")
    health.wait_for_condition(NODE, "True")


@pytest.mark.slow
def test_playbooks_succeed_with_disabled_devices(host, run_playbook, tmp_path):
    host.check_output(f"accel-agent disable {ADDRESS} --reason 'ticket 4711'")
    variables = {"accel_disabled_devices": [{"device": "0000:2c:00.0", "reason": "fan"}], "accel_expect": {GPU: 8}}
    try:
        assert run_playbook(f"--limit={NODE}", **variables).count_changes(NODE) > 0
        assert cluster.get_device_counts(NODE) == {GPU: 6}
        page = tmp_path / "report.html"
        result = run_playbook(f"--limit={NODE}", playbook="verify.yml", accel_report_path=str(page), **variables)
        assert (result.status, "device-disabled" in result.output) == (0, True), result.output
        assert [reason for reason in ("ticket 4711", ": fan") if reason not in page.read_text()] == []
    finally:
        result = run_playbook(f"--limit={NODE}")
    assert result.status == 0, result.output
    assert cluster.get_device_counts(NODE) == {GPU: 7}


@pytest.mark.slow
def test_third_failure_locks_card_out_across_reboot(host):
    def fail_card(xid):
        host.check_output(f"lab-hardware xid {INDEX} {xid}")
        health.wait_for_condition(NODE, "False", ADDRESS, f"Xid {xid}")

    fail_card(79)
    cluster.reboot_node(NODE)
    health.wait_for_condition(NODE, "True")
    fail_card(48)
    host.check_output(f"lab-hardware reset {INDEX}")
    health.wait_for_condition(NODE, "True")
    fail_card(119)
    host.check_output(f"lab-hardware reset {INDEX} && systemctl restart accel-agent")
    health.wait_for_condition(NODE, "False", ADDRESS, "failed 3 times")
    assert [fault["code"] for fault in get_card(host)["faults"]] == ["device-locked-out"]
    wait_for_count(7)
    cards = json.loads(host.check_output("accel-agent history --json"))
    entries = next(card for card in cards if card["pci"] == ADDRESS)["history"]["entries"]
    assert [entry["error_number"] for entry in entries if entry["is_hardware_failure"]][-3:] == [79, 48, 119]
    host.check_output(f"accel-agent enable {ADDRESS}")
    health.wait_for_condition(NODE, "True")

"""Lost cards, the fault history, lockouts and disabled devices, across restarts and reboots."""

import json

import pytest
from ansible_collections.accel.k8s.agent import device_commands
from ansible_collections.accel.k8s.agent.monitor.kernel_log import clear_faults
from ansible_collections.accel.k8s.plugins.module_utils._agent import removal
from ansible_collections.accel.k8s.plugins.module_utils._errors import AccelError
from ansible_collections.accel.k8s.plugins.module_utils._model.device import Fault
from ansible_collections.accel.k8s.plugins.module_utils._model.settings import ScanSettings
from ansible_collections.accel.k8s.plugins.module_utils._scan import counts, history
from ansible_collections.accel.k8s.plugins.module_utils._scan.device_record import LOCKOUT_MESSAGE, DeviceRecord
from ansible_collections.accel.k8s.plugins.module_utils._scan.options import parse_scan_settings
from lab.hardware.machine import Machine

from .support import RESET_DONE, AgentHarness

GPU, FIRST_CARD, SECOND_CARD = "nvidia.com/gpu", "0000:1a:00.0", "0000:1d:00.0"
RECORD, OVERRIDES = "var/lib/accel/devices.json", "var/lib/accel/overrides.json"
VANISHED_AFTER_XID = "it has vanished after: Xid 79 in the kernel log"
DAY = 24 * 3600


def start_agent(node, **settings):
    node.write_files({"/etc/accel/agent.json": "{}"})
    agent = AgentHarness(node.root, **settings)
    counts.plan_record_update(node.host, agent.config.settings, agent.snapshot.scan_result).apply(node.host)
    return agent


@pytest.fixture
def node(machine):
    return machine("nvidia", "H100", 2)


@pytest.fixture
def agent(node):
    return start_agent(node)


def fail_and_reset(agent, xid=48):
    agent.control_hardware("xid", 0, xid)
    agent.tick()
    agent.control_hardware("xid", 0, 154, RESET_DONE)
    agent.tick()


def list_errors(node, **options):
    return [problem for problem in node.get_scan_result(**options).problems if problem.problem_type.severity == "error"]


def renumber_addresses(node, offset):
    """Add `offset` to each bus number. The simulation derives a card's UUID and serial from its address."""
    machine = Machine.load_state(node.root)
    for card in machine.cards:
        card.address = f"0000:{int(card.address[5:7], 16) + offset:02x}:00.0"
    machine.sync_kernel_files()


def edit_record(node, *replacements):
    text = (node.root / RECORD).read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    (node.root / RECORD).write_text(text)


@pytest.mark.parametrize("interruption", ["tick", "restart", "reboot"])
def test_lost_card_keeps_its_name_and_xid(agent, node, interruption):
    card = agent.snapshot.devices[0]
    agent.control_hardware("xid", 0, 79)
    agent.control_hardware("card", 0, "lost")
    agent.tick()
    faults = agent.snapshot.devices[-1].faults
    getattr(agent, interruption)()
    assert agent.list_reasons() == [VANISHED_AFTER_XID, None]
    lost = agent.device_plugins.resources[GPU].devices[card.id]
    assert (lost.pci, lost.serial, lost.model, lost.faults) == (FIRST_CARD, card.serial, card.model, faults)
    assert [(fault.error_number, bool(fault.time)) for fault in faults] == [(None, True), (79, True)]
    (problem,) = list_errors(node)
    assert (problem.code, problem.message.split("; ")) == (
        "count-dropped",
        [
            f"this node had 2 cards for {GPU} and has 1",
            f"{card.id} at {FIRST_CARD} (serial {card.serial}): {VANISHED_AFTER_XID}",
        ],
    )
    assert [device["id"] for device in node.get_facts()["lost_devices"]] == [card.id]
    agent.control_hardware("card", 0, "ok")
    agent.reboot()
    assert agent.list_reasons() == [None, None]


@pytest.mark.parametrize(
    ("vendor", "model"),
    [("ascend", "910"), ("amd", "MI300X"), ("enflame", "T10"), ("cambricon", "MLU370"), ("intel", "Flex 170")],
)
def test_card_lost_while_agent_is_stopped_is_named(machine, vendor, model):
    node = machine(vendor, model, 3)
    agent = start_agent(node)
    expected_ids = {device.id for device in agent.snapshot.devices}
    agent.control_hardware("card", 1, "lost")
    agent.restart()
    assert agent.list_reasons() == [None, "it has vanished", None]
    assert {device.id for device in agent.snapshot.devices} == expected_ids


def test_lost_card_keeps_its_partitions_and_follows_sharing(machine):
    node = machine("nvidia", "H100", 2, slices=["3g.40gb"] * 2)
    agent = start_agent(node, mig_strategy="mixed")
    agent.control_hardware("card", 0, "lost")
    agent.restart()
    agent.configure(mig_strategy="mixed", sharing=[{"resource": "nvidia.com/mig-3g.40gb", "replicas": 3}])
    agent.tick()
    devices = agent.device_plugins.resources["nvidia.com/mig-3g.40gb"].devices.values()
    assert sorted(device.healthy for device in devices) == [False] * 6 + [True] * 6


def test_card_that_its_driver_has_dropped_keeps_its_name(agent, node):
    card_id = agent.snapshot.devices[0].id
    (node.root / f"sys/bus/pci/devices/{FIRST_CARD}/driver").unlink()
    agent.restart()
    assert [device.id for device in agent.snapshot.devices if not device.healthy] == [card_id]
    assert list_errors(node, disabled_devices=[{"device": card_id, "reason": "broken"}]) == []


def test_expect_removes_lost_card_for_good(agent, node):
    agent.control_hardware("card", 0, "lost")
    agent.configure(expect={GPU: 2})
    assert agent.list_reasons() == ["it has vanished", None]
    assert list_errors(node, expect={GPU: 1}) == []
    agent.configure(expect={GPU: 1})
    assert agent.list_reasons() == [None]
    agent.configure()
    agent.restart()
    assert agent.list_reasons() == [None]


@pytest.mark.parametrize("offset", [1, 3])
@pytest.mark.parametrize(("vendor", "model"), [("nvidia", "H100"), ("intel", "Flex 170"), ("ascend", "910")])
def test_renumbered_addresses_produce_no_lost_card(machine, vendor, model, offset):
    node = machine(vendor, model, 3)
    agent = start_agent(node)
    renumber_addresses(node, offset)
    agent.reboot()
    assert (agent.list_reasons(), list_errors(node)) == ([None] * 3, [])


@pytest.mark.parametrize("is_driver_loaded", [True, False])
def test_card_lost_during_renumbering_is_identified(machine, is_driver_loaded):
    node = machine("nvidia", "H100", 3)
    agent = start_agent(node)
    lost_id = agent.snapshot.devices[0].id
    agent.control_hardware("card", 0, "lost")
    edit_record(node, ("0000:1d", "0000:60"), ("0000:1a", "0000:1d"), ("0000:20", "0000:61"))
    if not is_driver_loaded:
        agent.control_hardware("nouveau", "on")
        agent.reboot()
        agent.control_hardware("nouveau", "off")
        node.write_files({"/dev/nvidia-uvm": ""})
    agent.reboot()
    assert agent.list_reasons() == ["it has vanished", None, None]
    assert [(device.id, device.pci) for device in agent.snapshot.devices if not device.healthy] == [(lost_id, None)]


def test_replacement_inherits_neither_lockout_nor_override(agent, node):
    card = agent.snapshot.devices[0]
    for _ in range(3):
        fail_and_reset(agent)
    edit_record(node, (card.id, "GPU-00000000-0000"), (card.serial, "1"))
    device_commands.disable_device(node.host, FIRST_CARD, "to be replaced")
    agent.reboot()
    assert agent.list_reasons() == [None, None]
    assert [card.state for card in DeviceRecord(node.host).cards] == ["removed", "present", "present"]


def test_card_that_is_passed_through_is_not_lost(agent, node):
    machine = Machine.load_state(node.root)
    machine.cards[0].held_by = "vfio-pci"
    machine.sync_kernel_files()
    agent.reboot()
    assert (agent.list_reasons(), list_errors(node)) == ([None], [])


def test_third_failure_locks_card_out_until_it_is_enabled(agent, node):
    for _ in range(3):
        assert agent.list_reasons() == [None, None]
        agent.control_hardware("xid", 0, 79)
        agent.tick()
        agent.reboot()
    agent.tick(30 * DAY, refresh_tools=True)
    assert agent.list_reasons() == [LOCKOUT_MESSAGE, None]
    assert node.get_facts()["resources"] == {GPU: 1}
    device_commands.enable_device(node.host, FIRST_CARD, ScanSettings())
    assert node.get_facts()["resources"] == {GPU: 2}
    assert agent.list_reasons() == [None, None]
    fail_and_reset(agent)
    (node.root / OVERRIDES).unlink()
    agent.restart()
    assert agent.list_reasons() == [None, None]
    rows = device_commands.list_history_rows(DeviceRecord(node.host))
    assert [row[-1] for row in rows] == ["Xid 79 in the kernel log"] * 3 + ["Xid 48 in the kernel log"]


@pytest.mark.parametrize(("interval", "expected"), [(1, LOCKOUT_MESSAGE), (3 * DAY, LOCKOUT_MESSAGE), (4 * DAY, None)])
def test_failures_expire_after_a_week(agent, interval, expected):
    for _ in range(3):
        agent.tick(interval)
        fail_and_reset(agent)
    assert agent.list_reasons() == [expected, None]


@pytest.mark.parametrize(("interval", "expected"), [(1, None), (history.RECURRENCE_WINDOW, LOCKOUT_MESSAGE)])
def test_fault_that_recurs_soon_after_clear_is_one_failure(agent, node, interval, expected):
    for _ in range(4):
        agent.control_hardware("xid", 0, 79)
        agent.tick(interval)
        clear_faults(node.host, FIRST_CARD, ScanSettings())
        agent.tick()
    assert agent.list_reasons() == [expected, None]


def test_standing_fault_is_one_failure(agent, node):
    agent.control_hardware("card", 0, "sick")
    for xid in (48, 95, 79):
        agent.control_hardware("xid", 0, xid)
        agent.tick(DAY, refresh_tools=True)
        agent.restart()
        agent.reboot()
    assert len(DeviceRecord(node.host).cards[0].history.failure_times) == 1


@pytest.mark.parametrize(
    ("fault", "repair"),
    [
        (("xid", 0, 109), ("xid", 0, 154, RESET_DONE)),
        (("xid", 0, 13), ("xid", 0, 154, RESET_DONE)),
        (("card", 0, "node-missing"), ("card", 0, "ok")),
        (("tool", "nvidia", "fail"), ("tool", "nvidia", "ok")),
        (("nouveau", "on"), ("nouveau", "off")),
    ],
)
def test_errors_that_are_no_hardware_failure_are_not_counted(node, fault, repair):
    agent = start_agent(node, xid_fatal=[13])
    for words, is_healthy in ((fault, False), (repair, True)):
        agent.control_hardware(*words)
        node.write_files({"/dev/nvidia-uvm": ""})
        for _ in range(2):
            agent.tick(DAY, refresh_tools=True)
        assert (agent.list_reasons()[0] is None) == is_healthy
    card = DeviceRecord(node.host).cards[0]
    assert (bool(card.history.entries), card.history.active_entries, card.history.failure_times) == (True, [], [])


def test_history_is_bounded_and_keeps_hardware_failures():
    card_history = history.FaultHistory()
    for index in range(100):
        card_history.add_faults([Fault(f"code-{index}", "")], lambda fault: fault.code == "code-0", index, None)
        card_history.end_faults(index, was_reset=False)
    assert [entry.start_time for entry in card_history.entries] == [0, *range(69, 100)]


def test_unchanged_scan_does_not_write_record(agent, node):
    agent.control_hardware("card", 0, "lost")
    agent.tick()
    before = (node.root / RECORD).stat().st_mtime_ns
    agent.tick(DAY, refresh_tools=True)
    agent.restart()
    assert (node.root / RECORD).stat().st_mtime_ns == before


@pytest.mark.parametrize("state", ["ok", "sick", "lost"])
@pytest.mark.parametrize("source", ["command", "inventory"])
def test_disabled_device_is_withdrawn_without_an_error(agent, node, source, state):
    options = {"expect": {GPU: 2}}
    if source == "command":
        device_commands.disable_device(node.host, "1A:00.0", "ticket 7")
    else:
        options["disabled_devices"] = [{"device": agent.snapshot.devices[0].id, "reason": "ticket 7"}]
    agent.control_hardware("card", 0, state)
    agent.configure(**options)
    agent.reboot()
    assert [bool(reason) for reason in agent.list_reasons()] == [True, False]
    facts = node.get_facts(**options)
    assert (facts["resources"], facts["codes"]) == ({GPU: 1}, ["device-disabled"])
    assert facts["labels"]["nvidia.com/gpu.count"] == "1"
    assert "ticket 7" in facts["problems"][0]["message"]


def test_enable_undoes_only_the_command(agent, node):
    device_commands.disable_device(node.host, FIRST_CARD, "fan")
    agent.configure(disabled_devices=[{"device": SECOND_CARD, "reason": "cable"}])
    assert agent.list_reasons() == ["it is disabled (fan)", "it is disabled (accel_disabled_devices: cable)"]
    with pytest.raises(AccelError, match=f"accel_disabled_devices lists {SECOND_CARD}"):
        device_commands.enable_device(node.host, SECOND_CARD, agent.config.settings)
    device_commands.enable_device(node.host, FIRST_CARD, agent.config.settings)
    assert [bool(reason) for reason in agent.list_reasons()] == [False, True]


def test_disabled_device_does_not_hide_fault_of_another(agent, node):
    device_commands.disable_device(node.host, FIRST_CARD, "fan")
    agent.control_hardware("xid", 1, 79)
    assert [SECOND_CARD in problem.message for problem in list_errors(node)] == [True]


def test_partition_is_disabled_alone_and_with_its_card(machine):
    node = machine("nvidia", "H100", slices=["3g.40gb"] * 2)
    agent = start_agent(node, mig_strategy="mixed")
    devices = [device.to_dict() for device in agent.snapshot.devices]
    node.write_files({"/run/accel/status.json": json.dumps({"version": 1, "devices": devices})})
    device_commands.disable_device(node.host, devices[1]["id"], "test")
    assert agent.list_reasons() == [None, "it is disabled (test)"]
    device_commands.disable_device(node.host, FIRST_CARD, "fan")
    assert agent.list_reasons() == ["it is disabled (fan)"] * 2
    assert list_errors(node, mig_strategy="mixed") == []


def test_invalid_names_and_reasons_are_reported(agent, node):
    with pytest.raises(AccelError, match="has no device 'GPU-9'"):
        device_commands.disable_device(node.host, "GPU-9", "fan")
    with pytest.raises(AccelError, match="--reason must have 1 to 200"):
        device_commands.disable_device(node.host, FIRST_CARD, " ")
    with pytest.raises(AccelError, match="in quotes"):
        parse_scan_settings({"disabled_devices": [{"device": 2460.0, "reason": "fan"}]})
    assert node.get_facts(disabled_devices=[{"device": "GPU-9", "reason": "fan"}])["codes"] == ["disabled-no-match"]
    assert agent.list_reasons() == [None, None]


@pytest.mark.parametrize("path", [RECORD, OVERRIDES])
@pytest.mark.parametrize("content", ["", '{"version": 1, "cards": [{}], "devices": [3]}', '{"version": 2}'])
def test_unusable_file_withdraws_nothing(agent, node, path, content):
    node.write_files({path: content})
    agent.restart()
    is_newer = content == '{"version": 2}'
    assert agent.list_reasons() == [None, None]
    assert agent.list_problem_codes() == ["state-newer" if is_newer else "state-damaged"]
    assert ((node.root / path).read_text() == content) == is_newer


def test_running_agent_restores_damaged_overrides(agent, node):
    device_commands.disable_device(node.host, FIRST_CARD, "fan")
    agent.tick()
    node.write_files({OVERRIDES: ""})
    agent.tick()
    agent.restart()
    assert agent.list_reasons() == ["it is disabled (fan)", None]


def test_record_is_saved_once_disk_has_space(agent, node):
    agent.disk_is_full = True
    agent.control_hardware("xid", 0, 79)
    agent.control_hardware("card", 0, "lost")
    assert agent.list_reasons() == [VANISHED_AFTER_XID, None]
    agent.disk_is_full = False
    agent.tick(2)
    agent.reboot()
    assert agent.list_reasons() == [VANISHED_AFTER_XID, None]


def test_removal_includes_record_and_overrides(agent, node):
    device_commands.disable_device(node.host, FIRST_CARD, "fan")
    removed = removal.remove_agent(node.host, provider_changed=False, check_mode=True)["removed"]
    assert {str(node.root / RECORD), str(node.root / OVERRIDES)} <= set(removed)

"""Resets and disables cards, and stores each outcome in the repair's record."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from .._agent.files import LAUNCHER, TOOL_CACHE, UNIT_FILE, UNIT_NAME
from .._errors import AccelError
from .._host import Host
from .._maintenance.device_release import restore_services
from .._model.device import Device
from .._registry.reset import RESET_BACKENDS
from .._scan.card_matching import match_cards
from .._scan.device_record import DEVICE_RECORD, DeviceRecord
from .._scan.faults import read_faults
from .._scan.options import MAX_REASON_LENGTH
from .._scan.state_file import save_state
from .._system.systemd import Unit
from .._wait import poll_while
from .cards import NodeState
from .plan import CardReasons, RepairOptions, RepairPlan, build_device_release, list_allocated_pods

AGENT_COMMAND_TIMEOUT = 60
DEALLOCATION_TIMEOUT = 20
"""Seconds for which the kubelet may still list the devices of a pod that has been deleted."""


def disable_cards(host: Host, state: NodeState, cards: CardReasons) -> None:
    for card, reason in cards:
        state.start_attempt(card).disabled_reason = reason
        state.record.write(host)
        # Another card can have taken the id of a lost card, if that id is an index.
        name = card.identity.id if card.device else card.identity.pci or card.identity.id
        text = "".join(character if character.isprintable() else " " for character in f"repair.yml: {reason}")
        run_agent_command(host, ["disable", name, "--reason", text[:MAX_REASON_LENGTH]])


def reset_cards(host: Host, state: NodeState, plan: RepairPlan, options: RepairOptions) -> None:
    """Reset the devices of `plan`. A failure is recorded, since the next plan may reboot the node instead."""
    reset_ids = {device.id for device in plan.reset_devices}
    pods = poll_while(lambda: list_allocated_pods(host, state, reset_ids), DEALLOCATION_TIMEOUT, 0.5)
    attempts = [state.start_attempt(card) for card, _reason in plan.cards]
    state.record.write(host)
    reset_error = None
    try:
        if pods:
            raise AccelError(f"{', '.join(pods)} did not terminate")
        _reset_devices(host, plan, options)
    except AccelError as error:
        reset_error = str(error)
    # Only now: after an interruption, the next run must not conclude that the reset was of no use.
    for attempt in attempts:
        attempt.was_reset, attempt.reset_error, attempt.test_status = True, reset_error, None
    state.record.write(host)
    _start_services(host)


def record_reboot(host: Host, state: NodeState, cards: CardReasons) -> None:
    for card, _reason in cards:
        state.start_attempt(card).test_status = None
    state.record.boot_id = state.boot_id
    state.record.write(host)


def run_agent_command(host: Host, arguments: Sequence[str]) -> None:
    if (output := host.run([LAUNCHER, *arguments], AGENT_COMMAND_TIMEOUT)).status:
        raise AccelError(f"`accel-agent {' '.join(arguments[:2])}` failed: {output.summary}")


def _reset_devices(host: Host, plan: RepairPlan, options: RepairOptions) -> None:
    build_device_release(host, plan.reset_devices, options.permissions).apply_release()
    for vendor, backend in RESET_BACKENDS.items():
        if devices := [device for device in plan.reset_devices if device.backend_name == vendor]:
            backend.reset_devices(host, devices)
    _record_reset(host, plan.reset_devices)
    # A reset leaves the driver bound and may log nothing, so the faults in the kernel log would stay active.
    logged_addresses = read_faults(host, options.settings).cards
    for card, _reason in plan.cards:
        if card.identity.pci in logged_addresses:
            run_agent_command(host, ["clear", card.identity.pci or ""])


def _record_reset(host: Host, devices: Sequence[Device]) -> None:
    """Make the next fault of `devices` a new failure, however soon it occurs. The agent is stopped, and cannot tell."""
    record = DeviceRecord(host)
    if matches := match_cards(record.cards, devices):
        for card, _device in matches:
            card.history.was_reset = True
        save_state(host, DEVICE_RECORD, record.to_dict())


def _start_services(host: Host) -> None:
    host.path(TOOL_CACHE.path).unlink(missing_ok=True)  # it has the tool's output from before the reset
    restore_services(host)
    if host.exists(UNIT_FILE):
        with contextlib.suppress(AccelError):  # the verification starts it again, and reports a failure
            Unit(host, UNIT_NAME).run_action("start")

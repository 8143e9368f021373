"""Plans the next action of a node's repair. Nothing here changes the node."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from .._agent.files import UNIT_NAME
from .._errors import AccelError
from .._host import Host
from .._kubelet.kubelet import Kubelet
from .._maintenance.device_release import DeviceRelease
from .._maintenance.permissions import Permissions
from .._maintenance.release_plan import ReleasePlan
from .._model.device import Device
from .._model.settings import ScanSettings
from .._registry.reset import RESET_BACKENDS
from .._scan.device_record import DEVICE_RECORD
from .._scan.options import parse_scan_settings
from .._system.device_processes import find_device_processes
from .cards import Card, NodeState
from .rules import choose_remedy, has_common_cause

Action = Literal["disable", "reset", "reboot", "test", "none"]
CardReasons = list[tuple[Card, str]]


@dataclass(frozen=True)
class RepairOptions:
    settings: ScanSettings
    permissions: Permissions
    recurrence_window: float
    """Seconds. A card whose last two hardware failures are closer than this is disabled."""

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> RepairOptions:
        settings = parse_scan_settings(params["settings"])
        return cls(settings, Permissions.from_dict(params["allow"]), params["recurrence_hours"] * 3600)


@dataclass(frozen=True)
class RepairPlan:
    action: Action = "none"
    cards: CardReasons = field(default_factory=list)
    """The cards that `action` is for."""
    cards_to_disable: CardReasons = field(default_factory=list)
    """These are disabled first, together with any other action."""
    reset_devices: Sequence[Device] = ()
    allocated_pods: Sequence[str] = ()
    """The pods to which one of the affected cards is allocated."""
    process_pod_uids: Sequence[str] = ()
    """The pods that have one of `reset_devices` open, with or without an allocation."""
    release_plan: ReleasePlan = field(default_factory=ReleasePlan)
    error: str = ""
    """Why the node needs a person, if `action` is `none`."""

    def to_dict(self) -> dict[str, Any]:
        """Return the module's result. Each of its `changes` is a PendingChange."""
        verb = {"reset": "Reset", "reboot": "Recover", "test": "Run the short burn-in on"}.get(self.action)
        descriptions = [f"Disable {card.identity}: {reason}." for card, reason in self.cards_to_disable]
        descriptions += [f"{verb} {card.identity}: {reason}." for card, reason in self.cards]
        change = {
            "part": "repair",
            "vendors": [],
            "reset": self.action == "reset",
            "reboot": self.action == "reboot",
            "pods": [*self.allocated_pods, *self.process_pod_uids],
        }
        return {
            "action": self.action,
            "device_ids": [card.identity.id for card, _reason in self.cards],
            "changes": [{**change, "change": description} for description in descriptions],
            "release_plan": self.release_plan.to_dict(),
            "error": self.error,
        }


def plan_repair(host: Host, state: NodeState, options: RepairOptions) -> RepairPlan:
    by_action: dict[str, CardReasons] = {"disable": [], "reset": [], "reboot": [], "inspect": []}
    for card in state.cards:
        if remedy := choose_remedy(card, state, options.recurrence_window):
            by_action[remedy.action].append((card, remedy.reason))
    if any(by_action.values()) and not host.exists(DEVICE_RECORD.path):
        faults = "; ".join(card.describe_errors() for card in state.cards if card.errors)
        fix = "Run site.yml with accel_provider agent or daemonset."
        return RepairPlan(error=f"{faults}. A repair needs the agent's device record, which this node lacks. {fix}")
    if by_action["reboot"]:
        plan = RepairPlan("reboot", by_action["reboot"] + by_action["reset"])
    elif by_action["reset"]:
        plan = _plan_reset(host, state, by_action["reset"], options.permissions)
    elif by_action["disable"]:
        plan = RepairPlan("disable")
    else:
        return _plan_conclusion(host, state, by_action["inspect"])
    return _add_allocated_pods(host, state, replace(plan, cards_to_disable=by_action["disable"]))


def plan_disabling(host: Host, state: NodeState, cards: CardReasons) -> RepairPlan:
    """Plan to disable `cards`, for which no action remains, unless their faults have a common cause."""
    if has_common_cause(state, [card for card, _reason in cards]):
        fix = "The cause may be in the node, so no card is disabled. Examine it, or run `accel-agent disable`."
        return RepairPlan(error=f"{_describe_cards(cards)}. {fix}")
    return _add_allocated_pods(host, state, RepairPlan("disable", cards_to_disable=cards))


def build_device_release(host: Host, devices: Sequence[Device], permissions: Permissions) -> DeviceRelease:
    services = (name for device in devices for name in RESET_BACKENDS[device.backend_name].list_services(device))
    device_nodes = [node for device in devices for node in device.device_nodes]
    return DeviceRelease(host, device_nodes, (), permissions, managed_units=(UNIT_NAME, *services))


def list_allocated_pods(host: Host, state: NodeState, card_ids: Container[str]) -> list[str]:
    cards = (card for card in (*state.cards, *state.disabled_cards) if card.identity.id in card_ids)
    device_ids = {device.id for card in cards for device in card.devices}
    return sorted({entry.pod for entry in Kubelet(host).list_allocations() if entry.device_id in device_ids})


def _plan_reset(host: Host, state: NodeState, cards: CardReasons, permissions: Permissions) -> RepairPlan:
    """Plan the reset of `cards`, or a reboot if a reset is impossible, or only the reboot is permitted."""
    try:
        if permissions.reboot and not permissions.reset:
            raise AccelError("accel_allow_reset is not set")
        groups = (_find_group(host, state, card) for card, _reason in cards)
        devices = list({device.id: device for group in groups for device in group}.values())
        release = build_device_release(host, devices, permissions)
        release_plan = release.plan_release()
        if permissions.reboot and release_plan.precondition_errors:
            raise AccelError("a process outside pods has the device open, and accel_allow_kill is not set")
    except AccelError as error:
        return RepairPlan("reboot", [(card, f"{reason} (no reset, because {error})") for card, reason in cards])
    linked_ids = {device.id for device in devices} - {card.identity.id for card, _reason in cards}
    linked_cards = [
        (card, "a faulty card cannot be reset alone") for card in state.cards if card.identity.id in linked_ids
    ]
    processes = find_device_processes(host, release.device_nodes)
    return RepairPlan(
        "reset",
        cards + linked_cards,
        reset_devices=devices,
        process_pod_uids=sorted({process.pod_uid for process in processes if process.pod_uid}),
        # A pod that cannot be evicted makes the reset fail, which is no obstacle if a reboot may follow.
        release_plan=replace(release_plan, pod_uids=()) if permissions.reboot else release_plan,
    )


def _find_group(host: Host, state: NodeState, card: Card) -> list[Device]:
    if not card.device or not (backend := RESET_BACKENDS.get(card.device.backend_name)):
        raise AccelError("no reset command is confirmed for this vendor")
    if not state.scan_result.is_complete:
        raise AccelError("the device scan is incomplete")
    return backend.find_reset_group(host, state.scan_result, card.device)


def _plan_conclusion(host: Host, state: NodeState, faulty_cards: CardReasons) -> RepairPlan:
    """Plan for a node that needs no further reset or reboot."""
    if faulty_cards and state.record.attempts:
        return plan_disabling(host, state, faulty_cards)
    if faulty_cards:
        fix = "No automatic action is known to clear this. Examine the node, or run `accel-agent disable`."
        return RepairPlan(error=f"{_describe_cards(faulty_cards)}. {fix}")
    if not state.scan_result.is_complete:
        cause = next(problem for problem in state.scan_result.problems if problem.problem_type.makes_scan_incomplete)
        return RepairPlan(error=f"The device scan is incomplete: {cause}")
    cards = [(card, "it was repaired") for card in state.cards if card.attempt and not card.attempt.test_status]
    return RepairPlan("test", cards) if cards else RepairPlan()


def _add_allocated_pods(host: Host, state: NodeState, plan: RepairPlan) -> RepairPlan:
    card_ids = {card.identity.id for card, _reason in (*plan.cards, *plan.cards_to_disable)}
    card_ids.update(device.id for device in plan.reset_devices)  # a reset group can include a disabled card
    return replace(plan, allocated_pods=list_allocated_pods(host, state, card_ids))


def _describe_cards(cards: CardReasons) -> str:
    return "; ".join(f"{card.identity}: {reason}" for card, reason in cards)

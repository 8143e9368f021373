"""Intel Gaudi accelerators, which the habanalabs driver describes in sysfs."""

from __future__ import annotations

from .model import Card, DeviceNode, Link, Model, Simulation, Tree, build_attribute_files

DRIVER = "1.16.0"
ACCEL_MAJOR, CONTROL_MAJOR, VERBS_MAJOR = 60, 61, 62
STATUSES = {"sick": "Needs reset", "recovery-required": "Needs reset", "device-resetting": "In reset"}


class Gaudi(Simulation):
    pci_vendor = 0x1DA3
    pci_driver = "habanalabs"
    modules = ("habanalabs",)
    models = {"Gaudi2": Model(0x1020, "Gaudi2", 98304), "Gaudi3": Model(0x1060, "Gaudi3", 131072)}
    faults = tuple(STATUSES)

    def build_kernel_files(self, cards: list[Card]) -> Tree:
        tree: Tree = {"/sys/module/habanalabs/version": f"{DRIVER}\n"}
        for card in cards:
            attributes = {
                "pci_addr": card.address,
                "module_id": int(card.bus, 16) % 8,
                "status": STATUSES.get(card.fault or "", "Operational"),
                f"infiniband_verbs/uverbs{card.number}/ibdev": f"hlib_{card.number}",
            }
            tree |= build_attribute_files(card.sysfs, attributes)
            tree |= {
                f"/sys/class/accel/accel{card.number}/device": Link(f"../../../bus/pci/devices/{card.address}"),
                f"/sys/class/accel/accel_controlD{card.number}/dev": f"{CONTROL_MAJOR}:{card.number}\n",
                f"/dev/accel/accel{card.number}": DeviceNode(ACCEL_MAJOR, card.number),
                f"/dev/accel/accel_controlD{card.number}": DeviceNode(CONTROL_MAJOR, card.number),
                f"/dev/infiniband/uverbs{card.number}": DeviceNode(VERBS_MAJOR, 192 + card.number),
            }
        return tree

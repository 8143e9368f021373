"""The PCI attributes in sysfs, with the link widths and AER counters."""

from __future__ import annotations

from .model import Card, Link, Tree, build_attribute_files

DEVICES_DIRECTORY = "/sys/bus/pci/devices"
HOST_BRIDGE = "devices/platform/pcie/pci0000:00"
"""As on Arm servers. It is the only part of /sys/devices that a lab node can write."""
FAULTS = ("pcie-link-width", "pcie-aer-fatal", "pcie-aer-nonfatal")
MAX_WIDTH = 16


def build_function_files(address: str, vendor: int, device: int, pci_class: int, numa: int) -> Tree:
    values = {
        "vendor": f"{vendor:#06x}",
        "device": f"{device:#06x}",
        "class": f"{pci_class:#08x}",
        "numa_node": numa,
        "enable": 1,
    }
    return build_attribute_files(f"{DEVICES_DIRECTORY}/{address}", values)


def build_link_files(card: Card) -> Tree:
    """Build the link and AER attributes of `card`, and those of its root port if it has one."""
    fatal_count, nonfatal_count = (int(card.fault == f"pcie-aer-{kind}") for kind in ("fatal", "nonfatal"))
    widths = {"max_link_width": MAX_WIDTH, "current_link_width": 4 if card.fault == "pcie-link-width" else MAX_WIDTH}
    counters = {
        "aer_dev_fatal": f"Undefined 0\nDLP {fatal_count}\nTOTAL_ERR_FATAL {fatal_count}",
        "aer_dev_nonfatal": f"Undefined 0\nCmpltTO {nonfatal_count}\nTOTAL_ERR_NONFATAL {nonfatal_count}",
    }
    tree = build_attribute_files(card.sysfs, {**widths, **counters})
    if card.root_port:
        tree |= build_attribute_files(f"/sys/{HOST_BRIDGE}/{card.root_port}", {"vendor": "0x8086", **widths})
    return tree


def move_below_root_ports(tree: Tree, cards: list[Card]) -> Tree:
    """Return `tree` with the directory of each card that has a root port below that port, and a symlink to it."""
    for card in (card for card in cards if card.root_port and card.fault != "lost"):
        directory, prefix = f"{HOST_BRIDGE}/{card.root_port}/{card.address}", f"{card.sysfs}/"
        tree = {name.replace(prefix, f"/sys/{directory}/"): entry for name, entry in tree.items()}
        tree[card.sysfs] = Link(f"../../../{directory}")
    return tree

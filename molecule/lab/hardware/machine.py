"""One simulated machine: its cards, its loaded modules, its faults, and the files that follow from them."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import stat
import sys
import time
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from . import pcie
from .ascend import Ascend
from .cambricon import Cambricon
from .drm import Amd, Intel
from .elf import build_shared_library
from .enflame import Enflame
from .gaudi import Gaudi
from .model import Card, DeviceNode, Entry, Library, Link, Simulation, Tool, Tree
from .nvidia import DRIVER, UVM_MAJOR, Nvidia

SIMULATIONS: dict[str, Simulation] = {
    "nvidia": Nvidia(),
    "ascend": Ascend(),
    "enflame": Enflame(),
    "cambricon": Cambricon(),
    "amd": Amd(),
    "intel": Intel(),
    "gaudi": Gaudi(),
}
STATE = "var/lib/lab/machine.json"
CARD_FAULTS = ("lost", "node-missing", "sick", *pcie.FAULTS)
TOOL_FAULTS = ("hang", "fail", "garble")
OPEN_LICENCE = "Dual MIT/GPL"
NOUVEAU = "nouveau"
KERNEL_TOOLS = ("rmmod", "modinfo", "update-initramfs")


def get_module_path(module: str, kernel: str = "") -> str:
    return f"/usr/lib/modules/{kernel or os.uname().release}/updates/dkms/{module}.ko"


def build_module_files(vendor: str, version: str = "", *, kernel: str = "", **fields: str) -> Tree:
    """Build the module files of `vendor`. Each contains the fields that modinfo prints, as JSON."""
    if vendor == "nvidia":
        version, fields = version or DRIVER, {"license": OPEN_LICENCE, **fields}
    text = json.dumps({"version": version, **fields})
    return {get_module_path(module, kernel): text for module in SIMULATIONS[vendor].modules}


def render_launcher(command: str, *, root: str = "/", python: str = "/usr/bin/python3", code: str = "/opt/lab") -> str:
    return (
        f"#!{python} -IS\nimport sys\nsys.path.insert(0, {code!r})\nfrom hardware.commands import main\n"
        f"sys.exit(main({root!r}, {command!r}, sys.argv[1:]))\n"
    )


def write_tree(root: Path, tree: Tree, /, **launcher_options: str) -> None:
    for name, entry in tree.items():
        path = root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        _write_entry(path, entry, launcher_options)


def _write_entry(path: Path, entry: Entry, launcher_options: dict[str, str]) -> None:
    if isinstance(entry, Link):
        if not path.is_symlink() or str(path.readlink()) != entry.target:
            path.unlink(missing_ok=True)
            path.symlink_to(entry.target)
    elif isinstance(entry, DeviceNode):
        _create_device_node(path, entry)
    elif isinstance(entry, Tool):
        path.write_text(render_launcher(entry.name, **launcher_options))
        path.chmod(0o755)
    elif isinstance(entry, Library):
        path.write_bytes(build_shared_library(entry.soname) + entry.version.encode())
    else:
        content = entry.encode() if isinstance(entry, str) else entry
        # A FIFO stands for a file that a hung driver blocks.
        if not path.is_fifo() and (not path.exists() or path.read_bytes() != content):
            path.write_bytes(content)


def _create_device_node(path: Path, node: DeviceNode) -> None:
    number = os.makedev(node.major, node.minor)
    if not path.is_relative_to("/dev"):
        path.touch()  # outside a lab node, as in the unit tests, a plain file stands for the node
    elif not path.exists() or path.stat().st_rdev != number:
        path.unlink(missing_ok=True)
        os.mknod(path, stat.S_IFCHR, number)
        path.chmod(node.mode)


@dataclass
class Machine:
    root: Path
    cards: list[Card]
    loaded_modules: list[str] = field(default_factory=list)
    tool_faults: dict[str, str] = field(default_factory=dict)
    kernel_paths: list[str] = field(default_factory=list)
    nvswitches: int = 0
    secure_boot: bool = False
    nouveau_at_boot: bool = False
    """Whether the initramfs would load it."""

    @classmethod
    def from_card_groups(cls, root: Path, groups: list[dict[str, Any]], *, in_node: bool) -> Machine:
        """Build a machine from `lab_cards` entries, and install the drivers that it starts with."""
        cards: list[Card] = []
        totals, next_positions = Counter[str](), Counter[str]()
        for group in groups:
            totals[group["vendor"]] += group.get("count", 1)
        code = str(Path(__file__).parents[1])
        options = {} if in_node else {"root": str(root), "python": sys.executable, "code": code}
        for group in groups:
            vendor, model = group["vendor"], str(group["model"])
            simulation = SIMULATIONS[vendor]
            if model not in simulation.models:
                raise ValueError(f"the lab has no {vendor} {model}; it has {', '.join(simulation.models)}")
            for _ in range(group.get("count", 1)):
                position, total = next_positions[vendor], totals[vendor]
                next_positions[vendor] += 1
                address = f"0000:{0x1A + 3 * len(cards):02x}:00.0"
                number, numa = (position + 1) % total, 2 * position // total
                cards.append(Card(vendor, model, address, number, numa, group.get("held_by"), group.get("slices", [])))
                if group.get("root_ports"):
                    cards[-1].root_port = f"0000:{int(cards[-1].bus, 16) - 1:02x}:01.0"
            if group.get("driver", True):
                fields = {"license": "NVIDIA"} if any(card.model == "V100" for card in cards) else {}
                write_tree(
                    root, {**simulation.build_installed_files(), **build_module_files(vendor, **fields)}, **options
                )
        write_tree(root, {f"/usr/sbin/{tool}": Tool(tool) for tool in KERNEL_TOOLS}, **options)
        machine = cls(root, cards, nouveau_at_boot=any(card.held_by == NOUVEAU for card in cards))
        machine.nvswitches = sum(group.get("nvswitches", 0) for group in groups)
        machine.save_state()
        return machine

    @classmethod
    def load_state(cls, root: Path) -> Machine:
        state = json.loads((root / STATE).read_text())
        return cls(root, [Card(**card) for card in state.pop("cards")], **state)

    def save_state(self) -> None:
        state = asdict(self)
        del state["root"]
        write_tree(self.root, {f"{STATE}.new": json.dumps(state)})
        (self.root / f"{STATE}.new").replace(self.root / STATE)

    def get_path(self, name: str) -> Path:
        return self.root / name.lstrip("/")

    def write_kernel_log(self, line: str) -> None:
        with self.get_path("/dev/kmsg").open("a") as log:
            log.write(f"4,{time.time_ns()},0,-;{line}\n")

    def has_module(self, module: str) -> bool:
        return self.get_path(get_module_path(module)).exists()

    def get_module_fields(self, module: str, kernel: str = "") -> dict[str, str] | None:
        path = self.get_path(get_module_path(module, kernel))
        return dict(json.loads(path.read_text())) if path.exists() else None

    def get_load_error(self, module: str) -> str | None:
        """Return the kernel's error for loading the installed `module`, or None if it loads."""
        fields = self.get_module_fields(module) or {}
        if self.secure_boot and not fields.get("signer"):
            return "Key was rejected by service"
        if module == "nvidia" and not any(self._can_bind(card, fields) for card in self.cards):
            return "No such device"
        return None

    def _can_bind(self, card: Card, fields: dict[str, str]) -> bool:
        too_old = card.model == "V100" and fields.get("license") == OPEN_LICENCE
        return card.vendor == "nvidia" and not card.held_by and not too_old

    def list_dependent_modules(self, module: str) -> list[str]:
        families = (simulation.modules for simulation in SIMULATIONS.values())
        return [
            other for family in families if family[0] == module for other in family[1:] if other in self.loaded_modules
        ]

    def count_open_descriptors(self, module: str) -> int:
        """Count the descriptors on the devices of `module`. A simulated device opens only with O_PATH."""
        numbers = {(UVM_MAJOR, 0), (UVM_MAJOR, 1)} if module == "nvidia_uvm" else set()
        for vendor, simulation in SIMULATIONS.items():
            if simulation.modules[0] == module and (cards := self.list_bound_cards(vendor)):
                entries = simulation.build_kernel_files(cards).values()
                numbers = {(entry.major, entry.minor) for entry in entries if isinstance(entry, DeviceNode)}
        count = 0
        for descriptor in glob.glob(f"{glob.escape(str(self.root))}/proc/[0-9]*/fd/*"):
            with contextlib.suppress(OSError):
                status = os.stat(descriptor)
                count += (
                    stat.S_ISCHR(status.st_mode) and (os.major(status.st_rdev), os.minor(status.st_rdev)) in numbers
                )
        return count

    def list_bound_cards(self, vendor: str) -> list[Card]:
        """Return the cards that are bound to the driver of `vendor`."""
        if SIMULATIONS[vendor].modules[0] not in self.loaded_modules:
            return []
        return [card for card in self.cards if card.vendor == vendor and not card.held_by and card.fault != "lost"]

    def boot(self) -> None:
        modules = {SIMULATIONS[card.vendor].modules[0] for card in self.cards}
        self.loaded_modules = []
        for card in self.cards:
            if card.fault_until:
                card.fault = card.fault_until = None
            if card.vendor == "nvidia" and card.held_by in (None, NOUVEAU):
                card.held_by = NOUVEAU if self.nouveau_at_boot else None
        if self.nouveau_at_boot:
            self.loaded_modules.append(NOUVEAU)
        for module in filter(self.has_module, modules):
            if not self.get_load_error(module):
                self.insert_module(module)
        self.sync_kernel_files()

    def reset_card(self, card: Card) -> None:
        """Clear the fault of `card`, and bind it to its driver again."""
        card.fault = None
        self.sync_kernel_files()
        if (link := self.get_path(f"{card.sysfs}/driver")).is_symlink():
            # Both links exist at once, so the new one has another inode number.
            link.with_name("driver.new").symlink_to(link.readlink())
            link.with_name("driver.new").replace(link)

    def insert_module(self, module: str) -> None:
        if module in self.loaded_modules:
            return
        self.loaded_modules = sorted([*self.loaded_modules, module])
        if module == "nvidia" and self.get_path("/dev/kmsg").exists():
            version = (self.get_module_fields(module) or {})["version"]
            self.write_kernel_log(f"NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  {version}")
        for card in self.cards:
            if SIMULATIONS[card.vendor].modules[0] == module:
                card.driver_version = (self.get_module_fields(module) or {})["version"]
                SIMULATIONS[card.vendor].reset_volatile_state(card)

    def sync_kernel_files(self) -> None:
        """Update /dev, /proc and /sys from the machine's state."""
        tree = self._build_kernel_files()
        for name in set(self.kernel_paths) - set(tree):
            path = self.get_path(name)
            path.unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                os.removedirs(path.parent)
        self.kernel_paths = list(tree)
        self.save_state()
        write_tree(self.root, tree)

    def _build_module_state_files(self) -> Tree:
        """Build /sys/module. Opening a device node later does not update its reference counts."""
        tree: Tree = {"/sys/module/module/parameters/sig_enforce": "Y\n" if self.secure_boot else "N\n"}
        for module in self.loaded_modules:
            dependants = self.list_dependent_modules(module)
            count = len(dependants) + self.count_open_descriptors(module)
            tree[f"/sys/module/{module}/initstate"] = "live\n"
            tree[f"/sys/module/{module}/refcnt"] = f"{count}\n"
            tree.update({f"/sys/module/{module}/holders/{other}": Link(f"../../{other}") for other in dependants})
        return tree

    def _build_kernel_files(self) -> Tree:
        tree: Tree = {
            "/sys/class/dmi/id/product_name": "NF5468M5\n",
            "/proc/devices": "Character devices:\n  1 mem\n  5 /dev/tty\n136 pts\n"
            + f"{UVM_MAJOR} nvidia-uvm\n" * ("nvidia_uvm" in self.loaded_modules)
            + "\nBlock devices:\n",
            # Every server has devices that are not accelerators: a management display and a network card.
            **pcie.build_function_files("0000:03:00.0", 0x19E5, 0x1711, 0x030000, 0),
            **pcie.build_function_files("0000:04:00.0", 0x8086, 0x1521, 0x020000, 0),
            **self._build_module_state_files(),
        }
        for address in (f"0000:{0xC0 + number:02x}:00.0" for number in range(self.nvswitches)):
            tree.update(pcie.build_function_files(address, 0x10DE, 0x22A3, 0x068000, 0))
            if "nvidia" in self.loaded_modules:
                tree[f"/proc/driver/nvidia-nvswitch/devices/{address}/information"] = ""
        for card in self.cards:
            simulation = SIMULATIONS[card.vendor]
            model = simulation.models[card.model]
            if card.fault != "lost":
                tree.update(
                    pcie.build_function_files(
                        card.address, simulation.pci_vendor, model.pci_id, model.pci_class, card.numa
                    )
                )
                tree.update(pcie.build_link_files(card))
                if card.held_by or card in self.list_bound_cards(card.vendor):
                    driver = card.held_by or simulation.pci_driver
                    tree[f"{card.sysfs}/driver"] = Link(f"../../../bus/pci/drivers/{driver}")
        for vendor, simulation in SIMULATIONS.items():
            if cards := self.list_bound_cards(vendor):
                files = simulation.build_kernel_files(cards)
                intact = simulation.build_kernel_files([card for card in cards if card.fault != "node-missing"])
                tree.update({name: files[name] for name in files if name in intact or not name.startswith("/dev/")})
        return pcie.move_below_root_ports(tree, self.cards)

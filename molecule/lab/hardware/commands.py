"""The simulation's executables: the vendor tools, the kernel's, and lab-hardware for injecting faults."""

from __future__ import annotations

import argparse
import subprocess
import sys
import time
from pathlib import Path

from . import kernel_tools, nvidia
from .machine import CARD_FAULTS, SIMULATIONS, TOOL_FAULTS, Machine, build_module_files, write_tree
from .model import Card, ToolError, UnknownArgumentsError

FAILURES = {
    "nvidia": ("Failed to initialize NVML: Driver/library version mismatch", 18),
    "ascend": ("dcmi module initialize failed. ret is -8005", 1),
    "cambricon": ("cndev init failed: CNDEV_ERROR_NO_DRIVER.", 255),
}


def main(root: str, command: str, arguments: list[str]) -> int:
    machine = Machine.load_state(Path(root))
    if command in kernel_tools.COMMANDS:
        return kernel_tools.COMMANDS[command](machine, arguments)
    if command == "lab-hardware":
        return run_control_command(machine, arguments)
    return run_vendor_tool(machine, command, arguments)


def run_vendor_tool(machine: Machine, vendor: str, arguments: list[str]) -> int:
    fault, cards = machine.tool_faults.get(vendor), machine.list_bound_cards(vendor)
    if fault == "hang":
        time.sleep(600)
    if fault == "fail" or not cards:
        message, status = FAILURES.get(vendor, ("simulated failure", 1))
        print(message)
        return status
    before = repr(cards)
    try:
        output = SIMULATIONS[vendor].run_tool(arguments, cards)
    except ToolError as error:
        print(error)
        return error.status
    except UnknownArgumentsError:
        print(f"the fake tool does not accept the arguments {arguments}", file=sys.stderr)
        return 2
    finally:
        if repr(cards) != before:
            machine.sync_kernel_files()
    sys.stdout.write(output[::-1] if fault == "garble" else output)
    return 0


def _set_card_fault(parser: argparse.ArgumentParser, card: Card, fault: str) -> None:
    choices = ("ok", *CARD_FAULTS, *SIMULATIONS[card.vendor].faults)
    if fault not in choices:
        parser.error(f"a card of {card.vendor} has no fault {fault}; choose from {', '.join(choices)}")
    card.fault = None if fault == "ok" else fault


def run_control_command(machine: Machine, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="lab-hardware")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("boot", help="load the installed drivers, as at power-on")
    commands.add_parser("renumber", help="bind the cards anew, each with the next one's device node")
    card_parser = commands.add_parser("card", help="break or repair one card")
    card_parser.add_argument("position", type=int, help="in PCI order, from 0")
    card_parser.add_argument("fault", help=f"ok, {', '.join(CARD_FAULTS)}, or a fault code of the card's vendor")
    card_parser.add_argument("--until", choices=["reset", "reboot"], help="the least that clears the fault")
    commands.add_parser("reset", help="repair one card and bind it anew").add_argument("position", type=int)
    tool = commands.add_parser("tool", help="break or repair a vendor's tool")
    tool.add_argument("vendor", choices=SIMULATIONS)
    tool.add_argument("fault", choices=[*TOOL_FAULTS, "ok"])
    xid = commands.add_parser("xid", help="put an NVIDIA Xid in the kernel log")
    xid.add_argument("position", type=int)
    xid.add_argument("number", type=int)
    xid.add_argument("details", nargs="?", default="pid=1234, name=python", help="the rest of the line")
    sxid = commands.add_parser("sxid", help="put an NVSwitch's error in the kernel log")
    sxid.add_argument("number", type=int)
    sxid.add_argument("severity", nargs="?", choices=["Fatal", "Non-fatal"], default="Fatal")
    commands.add_parser("log", help="put any line in the kernel log").add_argument("line")
    upgrade = commands.add_parser("upgrade", help="replace NVIDIA's libraries with another version's")
    upgrade.add_argument("version")
    module = commands.add_parser("module", help="put a vendor's module files on disk, and load nothing")
    module.add_argument("vendor", choices=SIMULATIONS)
    module.add_argument("fields", nargs="*", metavar="KEY=VALUE", help="version, kernel, license or signer")
    commands.add_parser("secure-boot", help="refuse unsigned modules").add_argument("state", choices=["on", "off"])
    commands.add_parser("nouveau", help="boot with it holding the cards").add_argument("state", choices=["on", "off"])
    commands.add_parser("show", help="count the modules' users anew")
    options = parser.parse_args(arguments)
    if options.command == "module":
        write_tree(
            machine.root, build_module_files(options.vendor, **dict(field.split("=", 1) for field in options.fields))
        )
    elif options.command == "secure-boot":
        machine.secure_boot = options.state == "on"
    elif options.command == "nouveau":
        machine.nouveau_at_boot = options.state == "on"
        machine.boot()
    elif options.command == "xid":
        slot = machine.cards[options.position].address.removesuffix(".0")
        machine.write_kernel_log(f"NVRM: Xid (PCI:{slot}): {options.number}, {options.details}")
    elif options.command == "sxid":
        details = f"{options.number}, {options.severity}, Link 32 simulated error"
        machine.write_kernel_log(f"nvidia-nvswitch0: SXid (PCI:0000:c0:00.0): {details}")
    elif options.command == "reset":
        machine.reset_card(machine.cards[options.position])
    elif options.command == "log":
        machine.write_kernel_log(options.line)
    elif options.command == "upgrade":
        for library in machine.get_path(nvidia.LIBRARY_DIRECTORY).iterdir():
            if library.name.startswith(("libcuda.", "libnvidia-")):
                library.unlink()
        write_tree(machine.root, nvidia.build_library_files(version=options.version))
        subprocess.run(["ldconfig"], check=True)
    elif options.command == "boot":
        machine.boot()
    elif options.command == "renumber":
        numbers = [card.number for card in machine.cards]
        for card, number in zip(machine.cards, numbers[1:] + numbers[:1]):
            card.number = number
        machine.sync_kernel_files()
        for card in machine.cards:
            machine.get_path(f"{card.sysfs}/driver").unlink()
    elif options.command == "card":
        _set_card_fault(parser, machine.cards[options.position], options.fault)
        machine.cards[options.position].fault_until = options.until
    elif options.command == "tool":
        machine.tool_faults[options.vendor] = options.fault
    machine.sync_kernel_files()
    return 0

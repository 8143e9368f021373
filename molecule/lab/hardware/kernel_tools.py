"""Fakes of the tools that handle kernel modules."""

from __future__ import annotations

import argparse
import re
import sys

from .machine import NOUVEAU, SIMULATIONS, Machine, get_module_path


def run_modprobe(machine: Machine, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="modprobe")
    parser.add_argument("-r", "--remove", action="store_true")
    parser.add_argument("module")
    options = parser.parse_args(arguments)
    module = options.module.replace("-", "_")
    if not machine.has_module(module):
        return _report_error(f"modprobe: FATAL: Module {options.module} not found in directory /lib/modules")
    if options.remove:
        return _unload_module(machine, module, "modprobe: FATAL:")
    first = next(simulation.modules[0] for simulation in SIMULATIONS.values() if module in simulation.modules)
    for name in (first, module):
        if name not in machine.loaded_modules and (reason := machine.get_load_error(name)):
            return _report_error(f"modprobe: ERROR: could not insert '{module}': {reason}")
        machine.insert_module(name)
    machine.sync_kernel_files()
    return 0


def run_rmmod(machine: Machine, arguments: list[str]) -> int:
    """Unload a module. Unlike modprobe, rmmod does not need the module's file."""
    parser = argparse.ArgumentParser(prog="rmmod")
    parser.add_argument("module")
    module = parser.parse_args(arguments).module.replace("-", "_")
    if module not in machine.loaded_modules:
        return _report_error(f"rmmod: ERROR: Module {module} is not currently loaded")
    return _unload_module(machine, module, "rmmod: ERROR:")


def _unload_module(machine: Machine, module: str, prefix: str) -> int:
    busy = machine.list_dependent_modules(module) or machine.count_open_descriptors(module)
    if not busy:
        machine.loaded_modules = sorted(set(machine.loaded_modules) - {module})
    machine.sync_kernel_files()
    return _report_error(f"{prefix} Module {module} is in use.") if busy else 0


def run_modinfo(machine: Machine, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="modinfo")
    parser.add_argument("-k", "--set-version", default="")
    parser.add_argument("-F", "--field")
    parser.add_argument("modules", nargs="+")
    options, status = parser.parse_args(arguments), 0
    for name in options.modules:
        module = name.replace("-", "_")
        fields = machine.get_module_fields(module, options.set_version)
        if fields is None:
            status = _report_error(f"modinfo: ERROR: Module {name} not found.")
            continue
        for key, value in {"filename": get_module_path(module, options.set_version), **fields}.items():
            if value and options.field in (None, key):
                print(value if options.field else f"{key + ':':<16}{value}")
    return status


def run_update_initramfs(machine: Machine, arguments: list[str]) -> int:
    """Exclude nouveau from the next boot if modprobe.d blacklists it now."""
    if arguments != ["-u", "-k", "all"]:
        return _report_error(f"the fake tool does not accept the arguments {arguments}")
    settings = "\n".join(path.read_text() for path in machine.root.glob("etc/modprobe.d/*.conf"))
    if re.search(rf"^blacklist {NOUVEAU}$", settings, re.MULTILINE):
        machine.nouveau_at_boot = False
        machine.save_state()
    return 0


def _report_error(message: str) -> int:
    print(message, file=sys.stderr)
    return 1


COMMANDS = {
    "modprobe": run_modprobe,
    "rmmod": run_rmmod,
    "modinfo": run_modinfo,
    "update-initramfs": run_update_initramfs,
}

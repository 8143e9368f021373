"""Fakes of NVIDIA's driver packages, under Debian's names, in two versions."""

from __future__ import annotations

import os

from .hardware import nvidia
from .hardware.machine import build_module_files
from .hardware.model import Tool, Tree

OLDER_VERSION = "580.95.05"
VERSIONS = (OLDER_VERSION, nvidia.DRIVER)
PERSISTENCED = """\
#!/usr/bin/python3
# Like the real one, it keeps the driver open.
import os, signal
os.open("/dev/nvidiactl", os.O_PATH)
if not os.fork():
    signal.pause()
"""
FABRIC_MANAGER = """\
#!/bin/sh
test "$1" = --version && exec echo "Fabric Manager version is : {version}"
loaded=$(cat /sys/module/nvidia/version)
test "$loaded" = {version} || {{ echo "version {version} does not match the driver's, $loaded" >&2; exit 1; }}
while sleep 1000; do :; done &
"""


def build_package_trees() -> dict[tuple[str, str], Tree]:
    kernel = os.uname().release
    trees: dict[tuple[str, str], Tree] = {(f"linux-headers-{kernel}", "1"): build_header_files()}
    for version in VERSIONS:
        libraries = nvidia.build_library_files(version=version)
        compiler = {path: entry for path, entry in libraries.items() if "ptxjitcompiler" in path}
        ldconfig: Tree = {"/DEBIAN/triggers": "activate-noawait ldconfig\n"}
        contents: dict[str, Tree] = {
            "nvidia-open-kernel-dkms": build_module_files("nvidia", version),
            "nvidia-kernel-dkms": build_module_files("nvidia", version, license="NVIDIA"),
            "nvidia-smi": {"/usr/bin/nvidia-smi": Tool("nvidia")},
            "libcuda1": {
                **{path: entry for path, entry in libraries.items() if path not in compiler},
                **ldconfig,
                "/DEBIAN/control": f"Depends: libnvidia-ptxjitcompiler1 (= {version})\n",
            },
            "libnvidia-ptxjitcompiler1": {**compiler, **ldconfig},
            "libnvcuvid1": {},
            "libnvidia-encode1": {"/DEBIAN/control": "Depends: libnvcuvid1\n"},
            "libnvidia-nvvm4": {},
            "nvidia-persistenced": build_persistenced_files(),
            "nvidia-fabricmanager": build_fabric_manager_files(version),
        }
        trees.update({(name, version): files for name, files in contents.items()})
    return trees


def build_header_files() -> Tree:
    return {f"/usr/lib/modules/{os.uname().release}/build/Makefile": ""}


def build_persistenced_files() -> Tree:
    return {
        "/usr/bin/nvidia-persistenced": PERSISTENCED,
        **_build_unit_file("nvidia-persistenced", "nvidia-persistenced"),
    }


def build_fabric_manager_files(version: str) -> Tree:
    program = FABRIC_MANAGER.format(version=version)
    return {"/usr/bin/nv-fabricmanager": program, **_build_unit_file("nvidia-fabricmanager", "nv-fabricmanager")}


def _build_unit_file(name: str, program: str) -> Tree:
    """Build the unit `name` for `program`. It forks like the real daemons, so their failure fails the start."""
    text = f"[Service]\nType=forking\nExecStart=/usr/bin/{program}\n\n[Install]\nWantedBy=multi-user.target\n"
    return {f"/usr/lib/systemd/system/{name}.service": text}

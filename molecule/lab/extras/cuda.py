"""Replaces a node's empty libcuda with a stub that can run the burn-in."""

from __future__ import annotations

import shutil
from pathlib import Path

from ..cache import install_apt_packages
from ..hardware import nvidia
from ..hardware.cuda_stub import compile_stub
from ..settings import Node


def fetch_dependencies() -> None:
    if not (shutil.which("gcc") and Path("/usr/include/stdio.h").exists()):
        install_apt_packages("gcc", "libc6-dev")


def prepare_node(node: Node) -> None:
    if (library := node.root / nvidia.LIBRARY_DIRECTORY.lstrip("/") / f"libcuda.so.{nvidia.DRIVER}").exists():
        compile_stub(library)

"""The control nodes, tools and driver libraries that every container with an NVIDIA GPU gets."""

from __future__ import annotations

import re

from ..._backend import libraries
from ..._backend.discovery import find_existing_mounts, find_existing_nodes, find_tool_mounts
from ..._backend.scan_context import ScanContext
from ..._host import Host
from ..._model.device import ContainerEdits, Mount
from .paths import EXTRA_TOOL_DIRECTORIES
from .scan_state import get_scan_state
from .spec import SPEC

CUDA_IMAGE_LIBRARY_DIRECTORY = "/usr/local/nvidia/lib64"
FIRMWARE_DIRECTORY = "/lib/firmware/nvidia"
LIBRARY_PATTERN = re.compile(
    r"(libcuda|libcudadebugger|libnvcuvid|libnvidia-(?:ml|cfg|nscq|opencl|gpucomp|ptxjitcompiler|fatbinaryloader"
    r"|allocator|compiler|pkcs11|pkcs11-openssl3|nvvm|nvvm70|tileiras|encode|opticalflow))\.so\.([\d.]+)"
)


def build_container_edits(context: ScanContext) -> ContainerEdits:
    host, linker_cache = context.host, get_scan_state(context).linker_cache
    device_nodes = find_existing_nodes(host, *SPEC.control_nodes, "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset")
    mounts = find_tool_mounts(host, "nvidia-smi", "nvidia-debugdump", extra_search_paths=EXTRA_TOOL_DIRECTORIES)
    if _is_firmware_read_from_container(host):
        mounts += find_existing_mounts(host, FIRMWARE_DIRECTORY)
    links = {}
    for name, path in sorted((linker_cache or {}).items()):
        match = LIBRARY_PATTERN.fullmatch(name)
        if not match or not host.exists(path):
            continue
        # A few libraries have the driver's version in their name, and some tools link against libcuda.so.
        unversioned_names = [f"{match[1]}.so"] if "." in match[2] or match[1] == "libcuda" else []
        mounts.append(Mount(path, libraries.list_loader_paths(*unversioned_names, name)))
        links.update(dict.fromkeys([*unversioned_names, name], mounts[-1].targets[0]))
    if linker_cache is not None and "libcuda.so.1" not in links:
        context.report_problem("library-missing", "the linker cache has no libcuda.so.1, so pods would get none")
    env = {"NVIDIA_VISIBLE_DEVICES": "void", "TRITON_LIBCUDA_PATH": CUDA_IMAGE_LIBRARY_DIRECTORY}
    versioned_links = {name: target for name, target in links.items() if "." in name.partition(".so.")[2]}
    link_directories = {
        CUDA_IMAGE_LIBRARY_DIRECTORY: links,
        **dict.fromkeys(libraries.LOADER_SUBDIRECTORIES, versioned_links),
    }
    return ContainerEdits(device_nodes, mounts, link_directories, env)


def _is_firmware_read_from_container(host: Host) -> bool:
    """Before Linux 5.7, the GSP firmware is read in the mount namespace of the process that initializes the GPU."""
    release = re.match(r"(\d+)\.(\d+)", host.read("/proc/sys/kernel/osrelease") or "")
    return release is not None and (int(release[1]), int(release[2])) < (5, 7)

"""The control nodes, tools and driver libraries that every container with an Ascend NPU gets."""

from __future__ import annotations

import re

from ..._backend import libraries
from ..._backend.discovery import find_existing_mounts, find_existing_nodes, find_tool_mounts
from ..._backend.scan_context import ScanContext
from ..._host import Host
from ..._model.device import ContainerEdits, Mount
from .chip_types import GENERIC_TYPE, format_resource_name
from .paths import DRIVER_DIRECTORY, EXTRA_TOOL_DIRECTORIES
from .spec import SPEC

DRIVER_PATHS = (
    f"{DRIVER_DIRECTORY}/lib64",
    f"{DRIVER_DIRECTORY}/include",
    f"{DRIVER_DIRECTORY}/version.info",
    "/usr/local/dcmi",
    "/etc/ascend_install.info",
)
LIBRARY_DIRECTORIES = ("/usr/local/dcmi", f"{DRIVER_DIRECTORY}/lib64/common", f"{DRIVER_DIRECTORY}/lib64/driver")
OPTIONAL_NODES = ("/dev/devmm_svm", "/dev/hisi_hdc", "/dev/dvpp_cmdlist", "/dev/uburma", "/dev/ummu")
SOC_NODES = ("svm0", "ts_aisle", "sys", "upgrade", "vdec", "vpc", "log_drv")
NODES_OF_310B = (*SOC_NODES, "pngd", "venc", "acodec", "ai", "ao", "vo", "hdmi")
NODES_WITHOUT_PCI = (*SOC_NODES, "spi_smbus", "user_config", "memory_bandwidth", "event_sched", "xsmem_dev", "hi_dvpp")
"""For the Atlas 200I SoC A1 and the Atlas 200 as a root complex. Other hosts may use such names for other devices."""
UB_DIRECTORY = "/usr/lib64"
UB_LIBRARY_PATTERN = re.compile(r"lib(ummu|urma|nl)[\w-]*\.so(\.\d+)?")
"""The names that the loader searches for. A name with a full version would go stale in a stored Allocate response."""


def build_container_edits(context: ScanContext) -> ContainerEdits:
    host = context.host
    device_nodes = find_existing_nodes(host, *SPEC.control_nodes, *OPTIONAL_NODES, *_list_soc_nodes(context))
    if host.exists("/dev/davinci_manager_docker"):
        device_nodes["/dev/davinci_manager"] = "/dev/davinci_manager_docker"
    mounts = find_existing_mounts(host, *DRIVER_PATHS)
    mounts += find_tool_mounts(
        host, "npu-smi", extra_search_paths=EXTRA_TOOL_DIRECTORIES, target_directory="/usr/local/bin"
    )
    # The loader of a CANN image searches LIBRARY_DIRECTORIES; that of any other image does not.
    library_paths = {
        name: f"{directory}/{name}"
        for directory in LIBRARY_DIRECTORIES
        for name in host.list_directory(directory)
        if name.endswith(".so")
    }
    mounts += [
        Mount(path, libraries.list_loader_paths(name)) for name, path in library_paths.items() if host.exists(path)
    ]
    resources, generic_resource = (
        {device.resource for device in context.physical_devices},
        format_resource_name(GENERIC_TYPE),
    )
    if generic_resource in resources:
        mounts += _find_unified_bus_mounts(host)
    if resources - {generic_resource}:
        mounts += find_existing_mounts(host, "/var/queue_schedule")
    return ContainerEdits(device_nodes, mounts, env={"ASCEND_VISIBLE_DEVICES": "void"})


def _list_soc_nodes(context: ScanContext) -> list[str]:
    is_310b = any("310B" in (device.model or "") for device in context.physical_devices)
    # Without npu-smi a SoC's model is unknown, and its chip is unhealthy.
    names = NODES_OF_310B if is_310b else () if context.functions else NODES_WITHOUT_PCI
    return [f"/dev/{name}" for name in names]


def _find_unified_bus_mounts(host: Host) -> list[Mount]:
    """Return HCCL's topology and the UnifiedBus user space, for the 950 and later."""
    mounts = find_existing_mounts(host, f"{DRIVER_DIRECTORY}/topo", "/etc/hccl_rootinfo.json", f"{UB_DIRECTORY}/urma")
    for name in filter(UB_LIBRARY_PATTERN.fullmatch, host.list_directory(UB_DIRECTORY)):
        if host.exists(path := f"{UB_DIRECTORY}/{name}"):
            # A Debian-family image keeps its own libnl.
            mounts.append(Mount(path, (path,) if name.startswith("libnl") else libraries.list_loader_paths(name)))
    return mounts + find_tool_mounts(host, "urma_admin", "urma_perftest", "urma_ping")

"""The static data that describes a vendor. Each `_vendors/<name>/spec.py` exports one `SPEC`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .._labels import TimestampLabels


class DriverContainer(NamedTuple):
    """A driver that runs in a container, and exposes its file system on the host."""

    root: str
    tool: str
    """The management tool. Its presence in `root`/usr/bin, and not on the host, identifies such a driver."""


@dataclass(frozen=True)
class VendorSpec:
    name: str
    """The name of the vendor's directory, and its value in `accel_vendors` and the facts."""
    pci_vendor_ids: tuple[int, ...]

    # Driver
    kernel_modules: tuple[str, ...] = ()
    """In load order. The first is the main module."""
    display_modules: tuple[str, ...] = ()
    """Dependent modules that a compute-only driver may lack."""
    control_nodes: tuple[str, ...] = ()
    """Device nodes that every container needs. While one is missing, all devices are unhealthy."""
    services: tuple[str, ...] = ()
    """The systemd units that belong to the driver, in start order."""
    driver_library_packages: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By a regular expression for a driver package, templates of the library packages that belong with it."""
    driver_container: DriverContainer | None = None

    # Container runtime
    runtime_binary: str | None = None
    """The file name of the vendor's OCI runtime."""
    visible_devices_env: Mapping[str, str] = field(default_factory=dict)
    """The environment with which an image requests devices from that runtime."""
    device_node_prefix: str | None = None
    dev_char_links_fix: str | None = None
    """How to create the /dev/char links of the device nodes that start with `device_node_prefix`."""

    # Agent
    agent_after_units: tuple[str, ...] = ()
    """The systemd units after which the agent starts."""
    watched_paths: tuple[str, ...] = ()
    """Paths whose change triggers a scan, in addition to /dev and the linker cache."""
    agent_problem_codes: tuple[str, ...] = ()
    """The codes that only `DiscoveryBackend.check_device_health` reports."""

    # Partitions
    partition_id_prefix: str | None = None
    partition_product_marker: str | None = None
    """A substring of the product label of a partitioned device."""
    partition_layout_path: str | None = None
    """The file from which the partition layout is restored at boot."""
    layout_problem_codes: tuple[str, ...] = ()
    """The codes of the errors that a new partition layout can resolve."""

    # Labels
    timestamp_labels: TimestampLabels = field(default_factory=TimestampLabels)
    presence_labels: tuple[str, ...] = ()
    """Labels that are `true` on a Node with the vendor's devices."""

    # Verification of the vendor's own device plugin or DRA driver
    plugin_name_pattern: str | None = None
    """A regular expression found in the names of its pods, images, sockets and resources. The default is `name`."""
    resource_patterns: Mapping[str, str] = field(default_factory=dict)
    """For a resource domain that has other resources too, a regular expression for the start of accelerator names."""
    plugin_socket_prefix: str | None = None
    """Set if the plugin serves each resource on the socket `<prefix><name without the domain>.sock`."""
    plugin_runtime_class: str | None = None
    """The RuntimeClass that gives the plugin's pod the driver's libraries."""
    dra_driver: str | None = None
    test_image: str | None = None
    """The key in `accel_images` of a workload that tests a device. By default a test pod opens the device nodes."""

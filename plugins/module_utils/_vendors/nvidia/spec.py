from __future__ import annotations

from ..._backend.spec import DriverContainer, VendorSpec
from ..._labels import TimestampLabels

PARTITION_LAYOUT_PATH = "/etc/accel/mig.json"
MPS_READY_DIRECTORY = "/run/accel/mps-ready"
"""Has a file for each GPU whose MPS control daemon is running with its limits."""
DRIVER_CONTAINER_ROOT = "/run/nvidia/driver"
TIMESTAMP_LABEL = "nvidia.com/gfd.timestamp"

SPEC = VendorSpec(
    name="nvidia",
    pci_vendor_ids=(0x10DE,),
    kernel_modules=("nvidia", "nvidia-uvm"),
    display_modules=("nvidia_drm", "nvidia_modeset"),
    control_nodes=("/dev/nvidiactl", "/dev/nvidia-uvm"),
    services=(
        "accel-nvidia.service",
        "nvidia-persistenced.service",
        "nvidia-fabricmanager.service",
        "nvidia-gridd.service",
    ),
    # For Debian's and for Ubuntu's packages. NVIDIA's own packages depend on these libraries.
    driver_library_packages={
        r"nvidia-smi": ("libnvcuvid1", "libnvidia-encode1", "libnvidia-nvvm4"),
        r"nvidia-utils-(\d+)-server": (r"libnvidia-decode-\1-server", r"libnvidia-encode-\1-server"),
    },
    driver_container=DriverContainer(root=DRIVER_CONTAINER_ROOT, tool="nvidia-smi"),
    runtime_binary="nvidia-container-runtime",
    visible_devices_env={"NVIDIA_VISIBLE_DEVICES": "all"},
    device_node_prefix="/dev/nvidia",
    dev_char_links_fix="Run `nvidia-ctk system create-dev-char-symlinks` at each boot, or use CDI.",
    agent_after_units=("nvidia-persistenced.service", "nvidia-fabricmanager.service"),
    watched_paths=("/dev/nvidia-caps", MPS_READY_DIRECTORY, PARTITION_LAYOUT_PATH),
    agent_problem_codes=("mps-down", "mig-not-restored"),
    partition_id_prefix="MIG-",
    partition_product_marker="-MIG-",
    partition_layout_path=PARTITION_LAYOUT_PATH,
    layout_problem_codes=("mig-invalid", "mps-invalid"),
    timestamp_labels=TimestampLabels(updated=(TIMESTAMP_LABEL,)),
    presence_labels=("nvidia.com/gpu.present",),
    plugin_name_pattern=r"nvidia|hami-device-plugin|volcano-device-plugin",
    resource_patterns={"nvidia.com": r"v?gpu\b|mig-"},
    plugin_socket_prefix="nvidia-",
    plugin_runtime_class="nvidia",
    dra_driver="gpu.nvidia.com",
    test_image="test-cuda",
)

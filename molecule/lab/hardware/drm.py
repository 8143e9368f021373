"""AMD and Intel GPUs, which the kernel describes without a vendor tool."""

from __future__ import annotations

from .model import Card, DeviceNode, Model, Simulation, Tree, build_attribute_files

DRM_MAJOR = 226
PARTITIONS_PER_CARD = 8
AMD_FAULT_FILES = {
    "ecc-uncorrectable": {"ras/umc_err_count": "ue: 2\nce: 0"},
    "ras-uncorrectable": {"ras/xgmi_wafl_err_count": "ue: 1\nce: 0"},
    "page-retirement-pending": {"ras/gpu_vram_bad_pages": "0x00000001 : 0x00001000 : P"},
    "page-retirement-failed": {"ras/gpu_vram_bad_pages": "0x00000001 : 0x00001000 : F"},
}


def build_drm_files(directory: str, number: int) -> Tree:
    tree: Tree = {}
    for name, minor in ((f"card{number}", number), (f"renderD{128 + number}", 128 + number)):
        tree[f"{directory}/drm/{name}/dev"] = f"{DRM_MAJOR}:{minor}\n"
        tree[f"/dev/dri/{name}"] = DeviceNode(DRM_MAJOR, minor, 0o660)
    return tree


class Amd(Simulation):
    pci_vendor = 0x1002
    pci_driver = "amdgpu"
    modules = ("amdgpu",)
    models = {
        "MI210": Model(0x740F, "AMD Instinct MI210", 65520, 0x038000),
        "MI300X": Model(0x74A1, "AMD Instinct MI300X", 196592),
    }
    compute_units = {"MI210": 104, "MI300X": 304}
    faults = tuple(AMD_FAULT_FILES)

    def build_kernel_files(self, cards: list[Card]) -> Tree:
        topology = "/sys/class/kfd/kfd/topology/nodes"
        tree: Tree = {
            "/dev/kfd": DeviceNode(123, 1, 0o660),
            f"{topology}/0/properties": "cpu_cores_count 64\nsimd_count 0\ndrm_render_minor 0\n",
        }
        for card in cards:
            model, parts = self.models[card.model], len(card.slices) or 1
            tree[f"{card.sysfs}/product_name"] = f"{model.name}\n"
            tree[f"{card.sysfs}/serial_number"] = f"{card.serial}\n"
            tree.update(build_attribute_files(card.sysfs, AMD_FAULT_FILES.get(card.fault or "", {})))
            load = {
                "gpu_busy_percent": 25,
                "mem_info_vram_total": model.memory_mib << 20,
                "mem_info_vram_used": 1 << 30,
            }
            sensors = {"name": "amdgpu", "temp2_label": "junction", "temp2_input": 45000, "power1_input": 135000000}
            tree.update(
                build_attribute_files(card.sysfs, load)
                | build_attribute_files(f"{card.sysfs}/hwmon/hwmon{card.number}", sensors)
            )
            for part in range(parts):
                number = card.number * PARTITIONS_PER_CARD + part
                tree.update(
                    build_drm_files(f"/sys/devices/platform/amdgpu_xcp_{number}" if part else card.sysfs, number)
                )
                tree[f"{topology}/{number + 1}/properties"] = (
                    f"cpu_cores_count 0\nsimd_count {4 * self.compute_units[card.model] // parts}\nsimd_per_cu 4\n"
                    f"vendor_id 4098\ndevice_id {model.pci_id}\nlocation_id {int(card.bus, 16) << 8 | part}\n"
                    f"domain 0\ndrm_render_minor {128 + number}\nhive_id {1000 + card.numa}\n"
                )
                tree[f"{topology}/{number + 1}/mem_banks/0/properties"] = (
                    f"heap_type 1\nsize_in_bytes {(model.memory_mib // parts) << 20}\n"
                )
        return tree


class Intel(Simulation):
    pci_vendor = 0x8086
    pci_driver = "i915"
    modules = ("i915",)
    models = {"Flex 170": Model(0x56C0, "Flex 170", 14248, 0x038000)}
    faults = ("firmware-failed", "thermal-slowdown")

    def build_kernel_files(self, cards: list[Card]) -> Tree:
        tree: Tree = {}
        for card in cards:
            number = card.number + 56  # after the numbers that AMD cards on the same node would take
            tree.update(build_drm_files(card.sysfs, number))
            tree[f"{card.sysfs}/drm/card{number}/lmem_total_bytes"] = f"{self.models[card.model].memory_mib << 20}\n"
            is_hot = card.fault == "thermal-slowdown"
            reasons = dict.fromkeys(("throttle_reason_status", "throttle_reason_thermal"), int(is_hot))
            tree.update(build_attribute_files(f"{card.sysfs}/drm/card{number}/gt/gt0", reasons))
            if card.fault == "firmware-failed":
                tree[f"{card.sysfs}/survivability_mode"] = "Runtime\n"
            sensors = {"name": "i915", "temp1_input": 48000, "energy1_input": 9000000}
            tree.update(build_attribute_files(f"{card.sysfs}/hwmon/hwmon{number}", sensors))
        return tree

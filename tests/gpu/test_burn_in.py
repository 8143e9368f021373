"""The short burn-in on this machine's real NVIDIA GPUs. It needs neither root nor dist/, and changes no setting."""

import json
import subprocess
import sys

from ansible_collections.accel.k8s.plugins.module_utils._burn_in.request import BurnInRequest
from ansible_collections.accel.k8s.plugins.module_utils._burn_in.runner import run_burn_in
from ansible_collections.accel.k8s.plugins.module_utils._host import Host
from ansible_collections.accel.k8s.plugins.module_utils._python_process import get_import_root

SETTINGS = "uuid,persistence_mode,compute_mode,ecc.mode.current,mig.mode.current,power.limit"
MEASUREMENT_RANGES = {
    "arithmetic": (1000, 200_000),
    "memory": (50, 20_000),
    "host_to_device": (1, 1000),
    "device_to_host": (1, 1000),
}
DETECTION_PROGRAM = """
import json, struct, sys
sys.path.insert(0, sys.argv[1])
from ansible_collections.accel.k8s.plugins.module_utils._vendors.nvidia.cuda import api, gpu, kernels
cuda = api.CudaApi("libcuda.so.1")
cuda.call_function("cuInit", 0)
device, index = gpu.Gpu(cuda, 0), 7_654_321
buffer = device.allocate_buffer(64 << 20)
device.launch_kernel("write_pattern", buffer, buffer.word_count, 0)
word = (index * kernels.PATTERN_MULTIPLIER % 2**64) ^ 1 << 37
device.upload_bytes(gpu.Buffer(buffer.address + 8 * index, 8), struct.pack("<Q", word))
device.launch_kernel("check_pattern", buffer, buffer.word_count, 0)
memory = device.collect_mismatches()
cases = bytearray(kernels.build_cases())
cases[16] ^= 4
device.upload_bytes(buffer, bytes(cases))
device.launch_kernel("check_arithmetic", buffer, kernels.CASE_COUNT, 0)
print(json.dumps([memory, device.collect_mismatches(), device.thread_count]))
"""


def query_gpus(fields):
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    return [line.split(", ") for line in subprocess.check_output(command, text=True).splitlines()]


def test_kernels_detect_one_flipped_bit():
    output = subprocess.check_output([sys.executable, "-I", "-c", DETECTION_PROGRAM, get_import_root()], timeout=120)
    memory_mismatches, arithmetic_mismatches, thread_count = json.loads(output)
    assert memory_mismatches == [1, 1 << 37]
    assert arithmetic_mismatches == [thread_count, 4]


def test_short_burn_in_passes_and_changes_no_setting():
    settings_before, memory_sizes = query_gpus(SETTINGS), dict(query_gpus("uuid,memory.total"))
    request = BurnInRequest.from_dict({"vendors": ["nvidia"], "vendor_tools": False})

    devices = run_burn_in(Host(), request, print)["devices"]

    print(json.dumps(devices, indent=2))
    assert {device["id"]: (device["status"], device["reason"]) for device in devices} == dict.fromkeys(
        memory_sizes, ("passed", None)
    )
    for device in devices:
        for name, (minimum, maximum) in MEASUREMENT_RANGES.items():
            assert minimum < device["measurements"][name] < maximum, name
        assert int(device["tests"][0]["message"].split()[0]) > 0.8 * int(memory_sizes[device["id"]])
        assert "PCIe replays" in device["counters"]
    assert query_gpus(SETTINGS) == settings_before

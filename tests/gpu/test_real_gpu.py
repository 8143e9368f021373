"""On this machine's real NVIDIA GPUs. Nothing here changes a GPU's settings."""

import contextlib
import csv
import re
import urllib.request

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._host import Host
from ansible_collections.accel.k8s.plugins.module_utils._scan.options import parse_scan_settings
from ansible_collections.accel.k8s.plugins.module_utils._scan.scan import scan_host
from lab.real_gpu.node import Node
from lab.shell import run_command, wait_until

GPU = "nvidia.com/gpu"
CUDA_KERNEL = r"""
from ctypes import CDLL, byref, c_uint32, c_uint64, c_size_t, c_void_p, addressof
PTX = b'''.version 6.0
.target sm_50
.address_size 64
.visible .entry twice(.param .u64 out) {
    .reg .u64 %rd<4>; .reg .u32 %r<3>;
    ld.param.u64 %rd1, [out]; cvta.to.global.u64 %rd1, %rd1; mov.u32 %r1, %tid.x;
    mul.wide.u32 %rd2, %r1, 4; add.u64 %rd3, %rd1, %rd2; add.u32 %r2, %r1, %r1; st.global.u32 [%rd3], %r2; ret;
}'''
cuda = CDLL("libcuda.so.1")
def call(name, *arguments):
    assert (status := getattr(cuda, name)(*arguments)) == 0, f"{name} gave {status}"
context, module, kernel, memory, result = c_void_p(), c_void_p(), c_void_p(), c_uint64(), (c_uint32 * 4)()
call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", byref(context), 0)
call("cuCtxSetCurrent", context)
call("cuModuleLoadData", byref(module), PTX)
call("cuModuleGetFunction", byref(kernel), module, b"twice")
call("cuMemAlloc_v2", byref(memory), c_size_t(16))
call("cuLaunchKernel", kernel, 1, 1, 1, 4, 1, 1, 0, None, (c_void_p * 1)(addressof(memory)), None)
call("cuMemcpyDtoH_v2", result, memory, c_size_t(16))
print(list(result))
"""
HOLD = "import time; time.sleep(10)"
TRITON_KERNEL = """
import torch, triton, triton.language as tl

@triton.jit
def twice(values):
    places = values + tl.arange(0, 4)
    tl.store(places, 2 * tl.load(places))

values = torch.arange(4, device="cuda")
twice[(1,)](values)
print(values.tolist())
"""


def query_nvidia_smi(*fields):
    listing = run_command("nvidia-smi", f"--query-gpu={','.join(fields)}", "--format=csv")
    return list(csv.reader(listing.replace(" MiB", "").splitlines()[1:], skipinitialspace=True))


@pytest.fixture(scope="module")
def running_node():
    return Node()


@pytest.fixture
def node(running_node):
    running_node.wait_for_count(GPU, len(query_nvidia_smi("index")))
    yield running_node
    running_node.configure_agent()
    print(running_node.read_logs())


def test_scan_and_labels_match_nvidia_smi():
    rows = query_nvidia_smi("uuid", "name", "memory.total", "driver_version", "compute_cap")
    result = scan_host(Host(), parse_scan_settings({"vendors": ["nvidia"]}))
    assert result.problems == []
    assert sorted([device.id, device.model, str(device.memory_mib)] for device in result.devices) == sorted(
        row[:3] for row in rows
    )
    labels = result.labels
    assert labels["nvidia.com/gpu.memory"] == min((row[2] for row in rows), key=int)
    assert labels["nvidia.com/gpu.product"] in {row[1].replace(" ", "-") for row in rows}
    assert labels["nvidia.com/cuda.driver-version.full"] == rows[0][3]
    compute = f"{labels['nvidia.com/gpu.compute.major']}.{labels['nvidia.com/gpu.compute.minor']}"
    assert compute == min((row[4] for row in rows), key=float)


@pytest.mark.parametrize("source", [CUDA_KERNEL, TRITON_KERNEL], ids=["CUDA", "PyTorch and Triton"])
def test_kernel_runs_in_image_without_driver_files(node, source):
    with node.start_job(source, {GPU: 1}) as job:
        assert job.output.endswith("[0, 2, 4, 6]"), job.output


def test_pod_without_request_sees_no_gpu(node):
    with node.start_job(f"import glob; print(glob.glob('/dev/nvidia*'), flush=True)\n{CUDA_KERNEL}", {}) as job:
        assert job.output.startswith("[]")
        assert "libcuda.so.1: cannot open shared object file" in job.output


def test_time_sliced_pods_run_concurrently(node):
    count = 2 * len(query_nvidia_smi("index"))
    node.configure_agent(settings={"sharing": [{"resource": GPU, "replicas": 2}]})
    node.wait_for_count(GPU, count)
    # The first takes all replicas but one, so the two are sure to meet on a card.
    with (
        node.start_job(CUDA_KERNEL + HOLD, {GPU: count - 1}) as first,
        node.start_job(CUDA_KERNEL + HOLD, {GPU: 1}) as second,
    ):
        assert [first.output, second.output] == ["[0, 2, 4, 6]"] * 2


def test_metrics_match_nvidia_smi_and_name_pod(node):
    def scrape():
        with contextlib.suppress(OSError):
            page = urllib.request.build_opener(urllib.request.ProxyHandler({})).open("http://127.0.0.1:9400/metrics")
            text = page.read().decode()
            return re.search(rf'^DCGM_FI_DEV_FB_USED{{.*pod="{job.directory.name}', text, re.MULTILINE) and text

    node.configure_agent(metrics={"address": "127.0.0.1", "port": 9400, "interval": 1})
    with node.start_job("print('idle')", {GPU: 1}) as job:
        text = wait_until("metrics that name the pod", scrape, timeout=30)
        rows = query_nvidia_smi("uuid", "memory.used", "memory.free", "temperature.gpu", "power.draw")
    margins = {"FB_USED": 64, "FB_FREE": 64, "GPU_TEMP": 5, "POWER_USAGE": 50}
    for uuid, *values in rows:
        for (name, margin), value in zip(margins.items(), values, strict=True):
            sample = re.search(rf'^DCGM_FI_DEV_{name}{{.*UUID="{uuid}".*}} (\S+)$', text, re.MULTILINE)
            assert float(sample[1]) == pytest.approx(float(value.removesuffix(" W")), abs=margin), name

"""Runs on a lab node with NVIDIA cards, and prints the agent's figures and the times of its Xids as JSON."""

from __future__ import annotations

import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, "/usr/local/lib/accel/agent.pyz")

from ansible_collections.accel.k8s.agent.device_plugin.protocol import MESSAGE_CLASSES, Codec, encode_message
from ansible_collections.accel.k8s.plugins.module_utils._agent.files import STATUS
from ansible_collections.accel.k8s.plugins.module_utils._host import Host
from ansible_collections.accel.k8s.plugins.module_utils._kubelet.kubelet import PLUGIN_DIRECTORY, SOCKET, Kubelet
from grpclib.client import Channel, UnaryUnaryMethod

HOST, ROUNDS, IDLE_SECONDS = Host(), 10, 30
CHECKPOINT = Path(PLUGIN_DIRECTORY, "kubelet_internal_checkpoint")
XID_SECONDS = 1
"""An Xid lasts this long, so that the Node's condition can show it."""


def run_shell(command: str) -> None:
    subprocess.run(command, shell=True, check=True, stdout=subprocess.DEVNULL)


def wait_for_count(count: int) -> None:
    """Query the kubelet when it rewrites its checkpoint, or every 100 ms. Constant queries would slow it down."""
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        modified_at, next_query = CHECKPOINT.stat().st_mtime_ns, time.monotonic() + 0.1
        if sum(map(len, (Kubelet(HOST).get_allocatable_devices() or {}).values())) == count:
            return
        while CHECKPOINT.stat().st_mtime_ns == modified_at and time.monotonic() < next_query:
            time.sleep(0.002)
    sys.exit(f"the kubelet never had {count} devices")


def measure_fault_latency(
    inject_fault: Callable[[], object], repair_command: str, count: int, remaining_count: int
) -> float:
    times = []
    for _ in range(ROUNDS):
        time.sleep(1 + random.random())
        started = time.monotonic()
        inject_fault()
        wait_for_count(remaining_count)
        times.append(time.monotonic() - started)
        run_shell(repair_command)
        wait_for_count(count)
    return 1000 * max(times)


def log_xid(address: str, xid_times: list[float]) -> None:
    xid_times.append(time.time())
    with Path("/dev/kmsg").open("a") as log:
        log.write(f"4,{time.time_ns()},0,-;NVRM: Xid (PCI:{address[:-2]}): 79, pid=1\n")


def measure_registration(count: int) -> float:
    """Return the milliseconds from the kubelet's new socket to its checkpoint of `count` devices."""
    run_shell("systemctl restart kubelet")
    wait_for_count(count)
    time.sleep(0.3)
    return (CHECKPOINT.stat().st_mtime_ns - Path(SOCKET).stat().st_mtime_ns) / 1e6


async def measure_p99(method: str, request: bytes) -> float:
    times = []
    async with Channel(path=str(next(Path(PLUGIN_DIRECTORY).glob("accel-*.sock"))), codec=Codec()) as channel:
        call = UnaryUnaryMethod(channel, f"/v1beta1.DevicePlugin/{method}", bytes, MESSAGE_CLASSES["AllocateResponse"])
        for _ in range(1000):
            started = time.perf_counter()
            await call(request)
            times.append(time.perf_counter() - started)
    return 1000 * statistics.quantiles(times, n=100)[-1]


def read_cpu_seconds(pid: int) -> float:
    """Return the CPU time of process `pid` and its children."""
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:17])) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    status = STATUS.read(HOST)
    pid, card = status["pid"], status["devices"][0]
    ids = sorted(
        device_id for device_ids in (Kubelet(HOST).get_allocatable_devices() or {}).values() for device_id in device_ids
    )
    without_card = len(ids) - card["replicas"]
    before = read_cpu_seconds(pid)
    time.sleep(IDLE_SECONDS)
    idle = 100 * (read_cpu_seconds(pid) - before) / IDLE_SECONDS
    allocate = encode_message("AllocateRequest", container_requests=[{"devices_ids": ids[:8]}])
    prefer = encode_message(
        "PreferredAllocationRequest", container_requests=[{"available_deviceIDs": ids, "allocation_size": 4}]
    )
    xid_times: list[float] = []
    # `enable` resets the failure count, so that the card is not locked out.
    restore_command = f"lab-hardware card 0 ok && accel-agent enable {card['pci']}"
    clear_command = f"sleep {XID_SECONDS} && accel-agent clear {card['pci']}"
    figures = {
        "idle CPU, tools included (% of a core)": idle,
        "Allocate of 8 devices, p99 (ms)": asyncio.run(measure_p99("Allocate", allocate)),
        "preferred allocation, p99 (ms)": asyncio.run(measure_p99("GetPreferredAllocation", prefer)),
        "vanished node to kubelet, slowest (ms)": measure_fault_latency(
            Path(card["nodes"][0]).unlink, restore_command, len(ids), without_card
        ),
        "Xid to kubelet, slowest (ms)": measure_fault_latency(
            lambda: log_xid(card["pci"], xid_times), clear_command, len(ids), without_card
        ),
        "new kubelet socket to device list, slowest (ms)": max(measure_registration(len(ids)) for _ in range(ROUNDS)),
        "resident with reporting, after all this (MB)": int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        * os.sysconf("SC_PAGESIZE")
        / 1e6,
    }
    print(json.dumps({"figures": figures, "xid_times": xid_times}))


if __name__ == "__main__":
    main()

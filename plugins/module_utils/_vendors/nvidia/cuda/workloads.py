"""The burn-in's tests. Each returns its measurements, or raises WrongResultError."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial

from . import kernels
from .api import CUDA_ERROR_OUT_OF_MEMORY, CudaError
from .gpu import WORD_SIZE, Buffer, Gpu

MAX_BUFFER_SIZE = 1 << 30
MAX_COPY_SIZE = 256 << 20
COPY_COUNT = 8
ROUNDS_PER_LAUNCH = 4096
"""A launch then takes about 0.1 s, far below the watchdog timeout of a GPU that drives a display."""
ALL_BITS = (1 << 64) - 1
COPY_SEED = 0x5555555555555555
GIGA = 1e9


class WrongResultError(Exception):
    pass


def run_memory_test(gpu: Gpu, seconds: float) -> dict[str, float]:
    """Write all free memory, then read it. Passes come in complementary pairs, so every bit holds both values."""
    buffers, deadline = _allocate_free_memory(gpu), time.monotonic() + seconds
    gpu.launch_kernel("write_pattern", buffers[0], 1, 0)
    gpu.launch_kernel("check_pattern", buffers[0], 1, ALL_BITS)
    _require_planted_mismatches(gpu, 1)
    total_size, pass_count, elapsed_seconds = sum(buffer.size for buffer in buffers), 0, 0.0
    while not pass_count or pass_count % 2 or time.monotonic() < deadline:
        elapsed_seconds += gpu.measure_seconds(partial(_launch_memory_pass, gpu, buffers, pass_count))
        _require_no_mismatch(gpu, f"words in {total_size >> 20} MiB")
        pass_count += 1
    return {"memory": 2 * total_size * pass_count / elapsed_seconds / GIGA, "tested_mib": total_size >> 20}


def _allocate_free_memory(gpu: Gpu) -> list[Buffer]:
    buffers: list[Buffer] = []
    remaining_size = gpu.get_testable_size() // WORD_SIZE * WORD_SIZE
    while remaining_size or not buffers:
        try:
            buffers.append(gpu.allocate_buffer(min(remaining_size, MAX_BUFFER_SIZE)))
        except CudaError as error:
            if error.status != CUDA_ERROR_OUT_OF_MEMORY or not buffers:
                raise
            break
        remaining_size -= buffers[-1].size
    return buffers


def _launch_memory_pass(gpu: Gpu, buffers: list[Buffer], pass_index: int) -> None:
    """Give each buffer its own seed, so that two addresses of one cell are detected."""
    for kernel in ("write_pattern", "check_pattern"):
        for index, buffer in enumerate(buffers):
            seed = (pass_index // 2 * len(buffers) + index) * kernels.PATTERN_MULTIPLIER & ALL_BITS
            gpu.launch_kernel(kernel, buffer, buffer.word_count, seed ^ ALL_BITS if pass_index % 2 else seed)


def run_arithmetic_test(gpu: Gpu, seconds: float) -> dict[str, float]:
    cases = kernels.build_cases()
    buffer = gpu.allocate_buffer(len(cases))
    gpu.upload_bytes(buffer, cases)
    gpu.launch_kernel("check_arithmetic", buffer, 1, ALL_BITS)
    _require_planted_mismatches(gpu, gpu.thread_count)
    launch_kernel = partial(gpu.launch_kernel, "check_arithmetic", buffer, ROUNDS_PER_LAUNCH, 0)
    deadline, launch_count, elapsed_seconds = time.monotonic() + seconds, 0, 0.0
    while not launch_count or time.monotonic() < deadline:
        elapsed_seconds += gpu.measure_seconds(launch_kernel)
        _require_no_mismatch(gpu, "results")
        launch_count += 1
    operation_count = launch_count * gpu.thread_count * ROUNDS_PER_LAUNCH * kernels.FLOPS_PER_ROUND
    return {"arithmetic": operation_count / elapsed_seconds / GIGA}


def run_host_copy_test(gpu: Gpu) -> dict[str, float]:
    """Copy a pattern to pinned host memory, and from there to another buffer."""
    size, call_function = _get_copy_size(gpu), gpu.api.call_function
    source, target = _prepare_copy_buffer(gpu, size, COPY_SEED), _prepare_copy_buffer(gpu, size, ~COPY_SEED)
    host_address = gpu.api.get_output("cuMemAllocHost_v2", size)
    download = partial(call_function, "cuMemcpyDtoH_v2", host_address, source.address, size)
    upload = partial(call_function, "cuMemcpyHtoD_v2", target.address, host_address, size)
    rates = {"device_to_host": _measure_copy(gpu, download, size), "host_to_device": _measure_copy(gpu, upload, size)}
    _check_copy(gpu, target)
    return rates


def run_peer_copy_test(first: Gpu, second: Gpu) -> dict[str, float]:
    """Return the bandwidth of the slower direction, or nothing if the GPUs have no direct access to each other."""
    api, directions, rates = first.api, ((first, second), (second, first)), []
    if not all(api.get_output("cuDeviceCanAccessPeer", gpu.handle, peer.handle) for gpu, peer in directions):
        return {}
    for gpu, peer in directions:
        gpu.make_current()
        api.call_function("cuCtxEnablePeerAccess", peer.context, 0)
    size = min(_get_copy_size(first), _get_copy_size(second))
    for gpu, peer in directions:
        target, source = _prepare_copy_buffer(peer, size, ~COPY_SEED), _prepare_copy_buffer(gpu, size, COPY_SEED)
        arguments = (target.address, peer.context, source.address, gpu.context, size)
        rates.append(_measure_copy(gpu, partial(api.call_function, "cuMemcpyPeer", *arguments), size))
        _check_copy(peer, target)
    return {"peer": min(rates)}


def _get_copy_size(gpu: Gpu) -> int:
    gpu.make_current()
    return min(MAX_COPY_SIZE, gpu.get_testable_size() // 4 // WORD_SIZE * WORD_SIZE)


def _prepare_copy_buffer(gpu: Gpu, size: int, seed: int) -> Buffer:
    gpu.make_current()
    buffer = gpu.allocate_buffer(size)
    gpu.launch_kernel("write_pattern", buffer, buffer.word_count, seed & ALL_BITS)
    gpu.api.call_function("cuCtxSynchronize")
    return buffer


def _measure_copy(gpu: Gpu, copy_buffer: Callable[[], None], size: int) -> float:
    """Return the best rate in GB/s. An idle link takes time to reach its full speed."""
    return size / min(gpu.measure_seconds(copy_buffer) for _index in range(COPY_COUNT)) / GIGA


def _check_copy(gpu: Gpu, target: Buffer) -> None:
    gpu.make_current()
    gpu.launch_kernel("check_pattern", target, target.word_count, COPY_SEED)
    _require_no_mismatch(gpu, "words after the copy")


def _require_no_mismatch(gpu: Gpu, subject: str) -> None:
    if (mismatches := gpu.collect_mismatches()).total:
        raise WrongResultError(f"wrong {subject}: {mismatches.total} (differing bits {mismatches.differing_bits:#x})")


def _require_planted_mismatches(gpu: Gpu, expected_count: int) -> None:
    """Confirm that the kernel runs and counts. One that did nothing would otherwise pass."""
    if (count := gpu.collect_mismatches().total) != expected_count:
        raise WrongResultError(f"the self-test counted {count} of {expected_count} deliberate mismatches")

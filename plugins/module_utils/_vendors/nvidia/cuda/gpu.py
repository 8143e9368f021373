"""One CUDA device with a context and the burn-in's kernels. Its resources are freed when the process exits."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import byref, c_size_t, c_uint64, c_void_p
from typing import NamedTuple

from .api import CU_DEVICE_ATTRIBUTE_INTEGRATED, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, CudaApi
from .kernels import KERNEL_NAMES, PTX

BLOCK_SIZE = 256
BLOCKS_PER_MULTIPROCESSOR = 8
WORD_SIZE = 8


class Buffer(NamedTuple):
    address: int
    size: int

    @property
    def word_count(self) -> int:
        return self.size // WORD_SIZE


class Mismatches(NamedTuple):
    total: int
    differing_bits: int


class Gpu:
    def __init__(self, api: CudaApi, ordinal: int) -> None:
        self.api = api
        self.handle: int = api.get_output("cuDeviceGet", ordinal)
        self.context: int = api.get_output("cuDevicePrimaryCtxRetain", self.handle)
        self.make_current()
        module = api.get_output("cuModuleLoadData", PTX.encode())
        self._kernels = {name: api.get_output("cuModuleGetFunction", module, name.encode()) for name in KERNEL_NAMES}
        self._block_count = BLOCKS_PER_MULTIPROCESSOR * self._get_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        self._events = [api.get_output("cuEventCreate", 0) for _index in range(2)]
        self._result = self.allocate_buffer(2 * WORD_SIZE)
        self.upload_bytes(self._result, bytes(self._result.size))

    @property
    def thread_count(self) -> int:
        return self._block_count * BLOCK_SIZE

    def _get_attribute(self, attribute: int) -> int:
        return int(self.api.get_output("cuDeviceGetAttribute", attribute, self.handle))

    def make_current(self) -> None:
        """Direct the following calls to this device."""
        self.api.call_function("cuCtxSetCurrent", self.context)

    def get_testable_size(self) -> int:
        """Return the bytes that a test may allocate. An integrated GPU takes them from the host's memory."""
        free_size = int(self.api.get_output("cuMemGetInfo_v2", byref(c_size_t())))
        return free_size // 4 if self._get_attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) else free_size * 97 // 100

    def allocate_buffer(self, size: int) -> Buffer:
        return Buffer(self.api.get_output("cuMemAlloc_v2", size), size)

    def upload_bytes(self, buffer: Buffer, content: bytes) -> None:
        self.api.call_function("cuMemcpyHtoD_v2", buffer.address, content, len(content))

    def launch_kernel(self, name: str, buffer: Buffer, count: int, seed: int) -> None:
        values = [c_uint64(value) for value in (buffer.address, count, seed, self._result.address)]
        parameters = (c_void_p * len(values))(*map(ctypes.addressof, values))
        dimensions = (self._block_count, 1, 1, BLOCK_SIZE, 1, 1)
        self.api.call_function("cuLaunchKernel", self._kernels[name], *dimensions, 0, None, parameters, None)

    def collect_mismatches(self) -> Mismatches:
        """Wait for the launched kernels, and return and reset their count."""
        words = (c_uint64 * 2)()
        self.api.call_function("cuCtxSynchronize")
        self.api.call_function("cuMemcpyDtoH_v2", words, self._result.address, self._result.size)
        self.upload_bytes(self._result, bytes(self._result.size))
        return Mismatches(*words)

    def measure_seconds(self, submit_work: Callable[[], object]) -> float:
        """Return the time that the device spends on the work. The host's load does not affect it."""
        start, end = self._events
        self.api.call_function("cuEventRecord", start, None)
        submit_work()
        self.api.call_function("cuEventRecord", end, None)
        self.api.call_function("cuEventSynchronize", end)
        return float(self.api.get_output("cuEventElapsedTime", start, end)) / 1000

"""The process that loads libcuda, runs one test, and prints its result as JSON. A hung driver blocks only it."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import signal
import sys
from typing import TypedDict

from . import workloads
from .api import ENVIRONMENT_ERRORS, CudaApi, CudaError
from .gpu import Gpu

PR_SET_PDEATHSIG = 1


class WorkerRequest(TypedDict):
    library: str
    test: str
    device_ids: list[str]
    seconds: float
    cpus: list[int]
    """The CPUs of the GPU's NUMA node, so that pinned memory is allocated there. May be empty."""


def run_test(request: WorkerRequest) -> tuple[str, str | None, dict[str, float]]:
    """Return the status, the message and the measurements."""
    try:
        api = CudaApi(request["library"])
        api.call_function("cuInit", 0)
    except (OSError, AttributeError) as error:
        return "skipped", f"the driver's CUDA library cannot be used: {error}", {}
    except CudaError as error:
        return "incomplete", str(error), {}
    try:
        gpus = [Gpu(api, ordinal) for ordinal in range(len(request["device_ids"]))]
        tests = {
            "memory": lambda: workloads.run_memory_test(gpus[0], request["seconds"]),
            "arithmetic": lambda: workloads.run_arithmetic_test(gpus[0], request["seconds"]),
            "host copy": lambda: workloads.run_host_copy_test(gpus[0]),
            "peer copy": lambda: workloads.run_peer_copy_test(*gpus),
        }
        return "passed", None, tests[request["test"]]()
    except CudaError as error:
        return "incomplete" if error.status in ENVIRONMENT_ERRORS else "failed", str(error), {}
    except workloads.WrongResultError as error:
        return "failed", str(error), {}


def main() -> None:
    request: WorkerRequest = json.loads(sys.argv[1])
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    with contextlib.suppress(OSError):  # none of the CPUs is available
        os.sched_setaffinity(0, request["cpus"])
    # Without its cache, the JIT compiler writes no file.
    os.environ.update(CUDA_VISIBLE_DEVICES=",".join(request["device_ids"]), CUDA_CACHE_DISABLE="1")
    sys.stdout.write(f"\n{json.dumps(run_test(request))}\n")

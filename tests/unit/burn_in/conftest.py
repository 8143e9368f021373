import os
import shutil
import sys
from pathlib import Path

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._burn_in import selection
from ansible_collections.accel.k8s.plugins.module_utils._burn_in.request import BurnInRequest
from ansible_collections.accel.k8s.plugins.module_utils._burn_in.runner import run_burn_in
from lab.hardware.cuda_stub import compile_stub


@pytest.fixture(scope="session")
def find_cuda_file():
    """Return a function that finds a file of the CUDA toolkit or of its wheels, or skips the test."""
    roots = [Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))]
    roots += [directory for entry in sys.path for directory in Path(entry).glob("nvidia/cuda_*")]

    def find_file(relative_path):
        paths = [root / relative_path for root in roots if (root / relative_path).exists()]
        return paths[0] if paths else pytest.skip(f"no CUDA toolkit has {relative_path}; set CUDA_HOME")

    return find_file


@pytest.fixture(scope="session")
def stub_library(tmp_path_factory):
    if not shutil.which("gcc"):
        pytest.skip("the stub libcuda needs gcc")
    path = tmp_path_factory.mktemp("stub") / "libcuda.so.1"
    compile_stub(path)
    return path


@pytest.fixture
def cuda_machine(machine, stub_library, monkeypatch):
    """Return a factory of a node with H100 cards and the stub libcuda. Each argument is one card's fault, or None."""

    def create_node(*faults, **card_options):
        node = machine("nvidia", "H100", len(faults), **card_options)
        node.write_files({"/usr/lib/libcuda.so.1": stub_library.read_bytes()})
        monkeypatch.setenv("LAB_ROOT", str(node.root))
        for index, fault in enumerate(faults):
            if fault:
                node.control_hardware("card", index, fault)
        return node

    return create_node


@pytest.fixture
def run_tests(monkeypatch):
    """Return a function that runs a node's burn-in with the shortest load, and returns the results in PCI order."""
    monkeypatch.setattr(selection, "RECHECK_DELAY", 0)
    return lambda node, **options: run_burn_in(
        node.host, BurnInRequest.from_dict({"seconds": 0.001, **options}), lambda _stage: None
    )["devices"]

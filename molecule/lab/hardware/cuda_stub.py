"""Builds the stub libcuda."""

from __future__ import annotations

import subprocess
from pathlib import Path


def compile_stub(output_path: Path, *options: str) -> None:
    source_path = Path(__file__).with_suffix(".c")
    arguments = ["-O2", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", *options]
    subprocess.run(["gcc", *arguments, "-o", str(output_path), str(source_path), "-lm"], check=True)

"""Builds the command that runs one of these modules in a new interpreter."""

from __future__ import annotations

import sys
from pathlib import Path


def get_import_root() -> Path:
    """Return the directory or the zip file from which this collection is imported."""
    return Path(__file__).parents[__name__.count(".")]


def build_python_command(module_name: str, import_root: Path | None = None) -> list[str]:
    """Return the command that calls `main()` of `module_name`. It can import this collection, but not Ansible."""
    program = f"import sys; sys.path.insert(0, sys.argv.pop(1)); from {module_name} import main; main()"
    return [sys.executable, "-I", "-S", "-B", "-c", program, str(import_root or get_import_root())]

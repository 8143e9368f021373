"""A faster importer for code in zip files, which is how modules and the agent reach a node.

zipimport compiles each source file twice, the first time only to get its file name, and keeps no bytecode. Compiling
is a third of a module call.
"""

from __future__ import annotations

import contextlib
import marshal
import os
import sys
from importlib.util import source_hash
from pathlib import Path
from types import CodeType, ModuleType
from zipimport import zipimporter

BYTECODE_DIRECTORY = "/run/accel/__pycache__"
"""Only the running agent creates it, with mode 0700, so a module leaves nothing on a node that has no agent."""


class SourceImporter(zipimporter):
    def get_filename(self, fullname: str) -> str:
        return os.path.join(self.archive, self._get_member_name(fullname))

    def get_code(self, fullname: str) -> CodeType:
        """A cache file has the hash of the source, which also covers the bytecode's version, and then the bytecode."""
        source = self.get_data(self.get_filename(fullname))
        digest, cache_path = source_hash(source), Path(BYTECODE_DIRECTORY, f"{fullname}.{sys.implementation.cache_tag}")
        with contextlib.suppress(OSError, EOFError, ValueError):
            if (content := cache_path.read_bytes()).startswith(digest):
                cached_code: CodeType = marshal.loads(content[len(digest) :])
                return cached_code
        # The archive's path is left out, because it differs for each module call.
        code = compile(source, self._get_member_name(fullname), "exec", dont_inherit=True)
        if cache_path.parent.is_dir():
            _write_cache_file(cache_path, digest + marshal.dumps(code))
        return code

    # Python 3.9's zipimporter lacks the next two methods, and would not call get_code.

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(self.get_code(module.__name__), module.__dict__)

    def _get_member_name(self, fullname: str) -> str:
        stem = self.prefix + fullname.rpartition(".")[2]
        return f"{stem}/__init__.py" if self.is_package(fullname) else f"{stem}.py"


def install_source_importer() -> None:
    """Use SourceImporter for all later imports, if this file was itself imported from a zip file."""
    if isinstance(__spec__.loader, zipimporter):  # not on the controller
        sys.path_hooks.insert(0, SourceImporter)
        sys.path_importer_cache.clear()


def _write_cache_file(path: Path, content: bytes) -> None:
    """Replace `path` atomically. An unwritable directory only disables the cache."""
    temporary_path = Path(f"{path}.{os.getpid()}")
    try:
        temporary_path.write_bytes(content)
        temporary_path.replace(path)
    except OSError:
        with contextlib.suppress(OSError):
            temporary_path.unlink()

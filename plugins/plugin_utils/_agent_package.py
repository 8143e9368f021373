"""Packs the agent as one zipapp. The same sources give the same bytes, on any controller."""

import base64
import functools
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from ..module_utils._errors import AccelError

COLLECTION = Path(__file__).parents[2]
PACKAGE = "ansible_collections/accel/k8s"
REQUIREMENTS = COLLECTION / "agent" / "requirements.txt"
MAIN = b"""\
from ansible_collections.accel.k8s.plugins.module_utils._zip_imports import install_source_importer

install_source_importer()

from ansible_collections.accel.k8s.agent.cli import main

main()
"""
RELATIVE_IMPORT = re.compile(r"^ *from (\.+)([\w.]*) import (\([^)]*|.*)", re.MULTILINE)
"""The ast module would add a tenth of a second to every run."""


@functools.cache
def build_zipapp() -> bytes:
    files = {"__main__.py": MAIN, **_collect_sources(), **_collect_libraries()}
    # zipimport finds a namespace package only by its directory's own entry.
    directories = {f"{parent}/": b"" for name in files for parent in Path(name).parents if parent.name}
    buffer = io.BytesIO()
    # Not compressed: zlib builds differ in their output.
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted({**directories, **files}.items()):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o644 << 16
            archive.writestr(entry, content)
    return buffer.getvalue()


@functools.cache
def encode_zipapp() -> str:
    return base64.b64encode(zlib.compress(build_zipapp(), 1)).decode()


def _collect_sources() -> dict[str, bytes]:
    """Read only the files that the agent imports, so that a change to other code restarts no agent."""
    files, pending = {}, [Path("agent/cli.py"), Path("plugins/module_utils/_zip_imports.py")]
    while pending:
        path = pending.pop()
        if (name := f"{PACKAGE}/{path}") not in files and (COLLECTION / path).is_file():
            files[name] = (COLLECTION / path).read_bytes()
            pending += _list_imported_paths(path, files[name])
    return files


def _list_imported_paths(path: Path, source: bytes) -> Iterator[Path]:
    """Yield each file that `source` may import: in `from .a import b`, a or b."""
    for dots, module, names in RELATIVE_IMPORT.findall(source.decode()):
        stem = path.parents[len(dots) - 1].joinpath(*module.split("."))
        yield Path(f"{stem}.py")
        yield from (stem / f"{name}.py" for name in re.findall(r"\w+", names))


def _collect_libraries() -> dict[str, bytes]:
    pins = dict(line.split("==") for line in REQUIREMENTS.read_text().splitlines() if not line.startswith("#"))
    installed = {name: next(iter(metadata.distributions(name=name)), None) for name in pins}
    versions = {name: distribution.version if distribution else "(missing)" for name, distribution in installed.items()}
    if mismatches := ", ".join(f"{name} {version}" for name, version in versions.items() if version != pins[name]):
        raise AccelError(
            f"the agent is packed from exact versions of the controller's libraries, which has {mismatches}. "
            f"With Ansible's own Python, run: pip install -r {REQUIREMENTS.resolve()}"
        )
    files = {}
    for name, distribution in installed.items():
        for file in (distribution and distribution.files) or []:
            if file.suffix == ".py" and file.parts[0] != "..":
                files[str(file)] = file.read_binary()
            elif file.name.startswith("LICENSE"):
                files[f"licenses/{name}/{file.name}"] = file.read_binary()
    return files

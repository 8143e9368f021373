"""Runs a diagnostic command. Unlike `Host.run`, it keeps the output and the files of a command that it has to kill."""

from __future__ import annotations

import contextlib
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from .._backend.diagnostics import Command
from .._host import EXIT_GRACE_PERIOD, TOOL_DIRECTORIES
from .._packages.artifacts import TEMPORARY_ROOT
from .entry import Status

POLL_INTERVAL = 0.1
GZIP_WINDOW_BITS = zlib.MAX_WBITS | 16


class CommandResult(NamedTuple):
    status: Status
    detail: str | None
    output: bytes
    """stdout and stderr."""
    files: dict[str, bytes]
    """By relative path. A gzip file is decompressed, so that it can be redacted. Each may exceed the size limit."""


def run_command(executable: Path, command: Command, timeout: float, max_bytes: int) -> CommandResult:
    """Run `command` until it exits, exceeds `timeout`, or has written `max_bytes`. Raise OSError if it cannot start."""
    # A vendor's report can include its environment, where a proxy's password may be.
    environment = {"LC_ALL": "C", "PATH": ":".join((*TOOL_DIRECTORIES, *command.extra_search_paths))}
    environment |= {name: os.environ[name] for name in ("HOME", "LD_LIBRARY_PATH") if name in os.environ}
    if not command.writes_files:  # it then also runs on a full disk
        return _run_process([str(executable), *command.arguments[1:]], environment, None, timeout, max_bytes)
    directory = Path(tempfile.mkdtemp(prefix="accel-", dir=TEMPORARY_ROOT))
    try:
        for name in ("bin", "tmp", "output"):
            (directory / name).mkdir()
        for tool in command.masked_tools:  # a symlink also works on a noexec mount
            (directory / "bin" / tool).symlink_to(shutil.which("true") or "/bin/true")
        environment |= {"PATH": f"{directory}/bin:{environment['PATH']}", "TMPDIR": f"{directory}/tmp"}
        output_directory = directory / "output"
        result = _run_process(
            [str(executable), *command.arguments[1:]], environment, output_directory, timeout, max_bytes
        )
        return result._replace(files=_read_files(output_directory, max_bytes))
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def _run_process(
    arguments: Sequence[str], environment: dict[str, str], directory: Path | None, timeout: float, max_bytes: int
) -> CommandResult:
    process = subprocess.Popen(
        arguments,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=directory or "/",
        env=environment,
        start_new_session=True,
    )
    output, deadline = bytearray(), time.monotonic() + timeout
    try:
        for chunk in _iterate_output(process, deadline):
            output += chunk
            if len(output) > max_bytes or (directory and _get_total_size(directory) > max_bytes):
                if len(output) > max_bytes:
                    del output[output.rfind(b"\n", 0, max_bytes) + 1 :]
                return CommandResult("truncated", f"it was killed after writing {max_bytes} bytes", bytes(output), {})
        exit_status = process.poll()
    finally:  # a process that is blocked in a driver survives SIGKILL, so it is not waited for
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        if process.stdout:
            process.stdout.close()
    if exit_status is None:
        return CommandResult("timeout", f"it was killed after {timeout:.0f} s", bytes(output), {})
    if exit_status:
        return CommandResult("failed", f"exit status {exit_status}", bytes(output), {})
    return CommandResult("collected", None, bytes(output), {})


def _iterate_output(process: subprocess.Popen[bytes], deadline: float) -> Iterator[bytes]:
    """Yield the output of `process` until it exits or `deadline` passes, and b"" for each idle POLL_INTERVAL."""
    pipes = [process.stdout] if process.stdout else []
    while (remaining_time := deadline - time.monotonic()) > 0:
        if process.poll() is not None:
            if not pipes:
                return
            deadline = min(deadline, time.monotonic() + EXIT_GRACE_PERIOD)  # a child may hold the pipe open
        if not pipes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(min(remaining_time, POLL_INTERVAL))
        chunk = b""
        for pipe in select.select(pipes, [], [], min(remaining_time, POLL_INTERVAL) if pipes else 0)[0]:
            if not (chunk := os.read(pipe.fileno(), 1 << 16)):
                pipes = []
        yield chunk


def _list_files(directory: Path) -> list[Path]:
    paths = (Path(parent, name) for parent, _directories, names in os.walk(directory) for name in names)
    return sorted(path for path in paths if path.is_file() and not path.is_symlink())


def _get_total_size(directory: Path) -> int:
    total_size = 0
    for path in _list_files(directory):
        with contextlib.suppress(FileNotFoundError):
            total_size += path.stat().st_size
    return total_size


def _read_files(directory: Path, max_bytes: int) -> dict[str, bytes]:
    """Read the files under `directory`, and stop once they exceed `max_bytes`."""
    files, remaining_bytes = {}, max_bytes + 1
    for path in _list_files(directory):
        with path.open("rb") as file:
            name, content = str(path.relative_to(directory)), file.read(max_bytes + 1)
        if name.endswith(".gz"):
            name, content = name.removesuffix(".gz"), _decompress(content, max_bytes + 1)
        files[name] = content
        if (remaining_bytes := remaining_bytes - len(content)) <= 0:
            break
    return files


def _decompress(content: bytes, max_bytes: int) -> bytes:
    """Return up to `max_bytes` from the gzip members in `content`. The last member may be incomplete."""
    output = bytearray()
    with contextlib.suppress(zlib.error):
        while content and len(output) < max_bytes:
            decompressor = zlib.decompressobj(GZIP_WINDOW_BITS)
            output += decompressor.decompress(content, max_bytes - len(output))
            content = decompressor.unused_data
    return bytes(output)

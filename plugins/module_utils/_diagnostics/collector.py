"""Turns commands and files into archive entries, within a deadline. A failure becomes an entry's status."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import re
import shlex
import time
from dataclasses import dataclass, field, replace

from .._backend.diagnostics import Command
from .._host import KERNEL_DIRECTORIES, Host
from .entry import Entry
from .process import run_command

READ_TIMEOUT = 5
DEADLINE_DETAIL = "accel_diagnostics_timeout has passed"


@dataclass
class Collector:
    """One thread uses each collector."""

    host: Host
    deadline: float
    max_entry_bytes: int
    entries: list[Entry] = field(default_factory=list)
    _hung_tools: set[str] = field(default_factory=set)

    @property
    def remaining_time(self) -> float:
        return self.deadline - time.monotonic()

    def add_command(self, directory: str, command: Command, name: str = "") -> None:
        """Add the output of `command` as `directory`/`name`, which by default follows from its arguments."""
        name = name or f"{re.sub(r'[^A-Za-z0-9.-]+', '_', ' '.join(command.arguments)).rstrip('._')}.txt"
        entry, tool = Entry(f"{directory}/{name}", shlex.join(command.arguments)), command.arguments[0]
        if not (tool_path := self.host.find_tool(tool, command.extra_search_paths)):
            self.entries.append(replace(entry, status="missing", detail=f"{tool} is not installed"))
        elif self.remaining_time <= 0:
            self.entries.append(replace(entry, status="skipped", detail=DEADLINE_DETAIL))
        elif tool in self._hung_tools:  # each further call could leave another unkillable process
            self.entries.append(replace(entry, status="skipped", detail=f"an earlier call of {tool} timed out"))
        else:
            self._run_command(entry, tool_path, command)

    def add_files(self, *patterns: str) -> None:
        """Add each file that matches one of the glob `patterns`. After a blocked read, the others are skipped."""
        skip_reason = None
        for path in (path for pattern in patterns for path in self._expand_pattern(pattern)):
            entry = Entry(f"files{path}", path, keeps_end=path.endswith(".log"))
            if reason := skip_reason or (DEADLINE_DETAIL if self.remaining_time <= 0 else None):
                self.entries.append(replace(entry, status="skipped", detail=reason))
                continue
            entry = self._read_kernel_file(entry) if path.startswith(KERNEL_DIRECTORIES) else self._read_file(entry)
            self.entries.append(entry.truncate(self.max_entry_bytes))
            if entry.status == "timeout":
                skip_reason = f"reading {path} timed out"

    def _run_command(self, entry: Entry, tool_path: str, command: Command) -> None:
        timeout = min(command.timeout, self.remaining_time)
        try:
            result = run_command(self.host.path(tool_path), command, timeout, self.max_entry_bytes)
        except OSError as error:
            self.entries.append(replace(entry, status="failed", detail=str(error)))
            return
        if result.status == "timeout":
            self._hung_tools.add(command.arguments[0])
        entry = replace(entry, status=result.status, detail=result.detail)
        self.entries.append(replace(entry, content=result.output))
        for name, content in result.files.items():
            file_entry = replace(entry, name=f"{os.path.dirname(entry.name)}/{name}", content=content)
            self.entries.append(file_entry.truncate(self.max_entry_bytes))

    def _expand_pattern(self, pattern: str) -> list[str]:
        paths = [""]
        for part in pattern.strip("/").split("/"):
            paths = [f"{parent}/{name}" for parent in paths for name in self._match_names(parent, part)]
        return [path for path in paths if self.host.exists(path) and not os.path.isdir(self.host.path(path))]

    def _match_names(self, directory: str, pattern: str) -> list[str]:
        if "*" not in pattern:
            return [pattern]
        with contextlib.suppress(OSError):
            return fnmatch.filter(self.host.list_directory(directory), pattern)
        return []

    def _read_kernel_file(self, entry: Entry) -> Entry:
        reader, timeout = self.host.reader, min(READ_TIMEOUT, max(self.remaining_time, 0.1))
        location = entry.source if self.host.is_live else str(self.host.path(entry.source))
        try:
            return replace(entry, content=reader.run_operation(lambda: reader.read_bytes(location), timeout))
        except OSError as error:
            if location in reader.list_blocked_paths():
                return replace(entry, status="timeout", detail=f"the read did not return within {timeout:.0f} s")
            return replace(entry, status="failed", detail=error.strerror)

    def _read_file(self, entry: Entry) -> Entry:
        path = self.host.path(entry.source)
        try:
            if not path.is_file():
                return replace(entry, status="failed", detail="it is not a regular file")
            with path.open("rb") as file:
                if entry.keeps_end:
                    file.seek(max(path.stat().st_size - self.max_entry_bytes - 1, 0))
                return replace(entry, content=file.read(self.max_entry_bytes + 1))
        except OSError as error:
            return replace(entry, status="failed", detail=error.strerror)

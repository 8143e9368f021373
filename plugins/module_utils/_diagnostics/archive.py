"""Builds a node's diagnostics archive in memory, so that nothing remains on the node."""

from __future__ import annotations

import io
import tarfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .._errors import AccelError
from .._files import VersionedJson
from .._host import Host
from .collector import DEADLINE_DETAIL, Collector
from .entry import INCOMPLETE_STATUSES, Entry
from .redaction import dump_json, redact_file, redact_text
from .sections import Section, list_sections
from .summary import render_summary

MANIFEST = VersionedJson("manifest.json", version=1)
THREAD_GRACE_PERIOD = 3
"""Seconds after the deadline in which a section may still read the files of a killed command."""
MAX_LIMITS = {"timeout": 86400, "max_size_mib": 1024, "days": 3650}


@dataclass(frozen=True)
class ArchiveRequest:
    name: str
    """The archive's top directory."""
    facts: Mapping[str, Any]
    scan_error: str | None
    timeout: float
    max_size_mib: int
    days: int

    def __post_init__(self) -> None:
        for name, maximum in MAX_LIMITS.items():
            if not 0 < (value := getattr(self, name)) <= maximum:
                raise AccelError(f"accel_diagnostics_{name} is {value}. Give a number from 1 to {maximum}.")


class Archive(NamedTuple):
    content: bytes
    """A gzip-compressed tar file."""
    incomplete_sources: list[str]
    """The commands and files that reached a time or size limit."""


def build_archive(host: Host, request: ArchiveRequest) -> Archive:
    start_time, max_bytes = time.time(), request.max_size_mib << 20
    deadline = time.monotonic() + request.timeout
    entries = [Entry("facts.json", "device_scan", dump_json(request.facts))] if request.facts else []
    entries += _run_sections(host, list_sections(host, request.facts, request.days), deadline, max_bytes // 2)
    # The first pass bounds the time that the redaction takes. A mask can be longer than what it replaces.
    entries = limit_total_size(list(map(_redact_entry, limit_total_size(entries, max_bytes))), max_bytes)
    created = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(start_time))
    summary = render_summary(f"{request.name}, collected at {created}", request.facts, request.scan_error, entries)
    files = {
        "summary.txt": redact_text(summary).encode(),
        MANIFEST.path: MANIFEST.dumps({"created": created, "items": [entry.to_dict() for entry in entries]}).encode(),
        **{entry.name: entry.content for entry in entries if entry.content is not None},
    }
    incomplete_sources = dict.fromkeys(entry.source for entry in entries if entry.status in INCOMPLETE_STATUSES)
    return Archive(_pack_files(request.name, files, start_time), list(incomplete_sources))


def limit_total_size(entries: Sequence[Entry], max_bytes: int) -> list[Entry]:
    """Truncate the largest `entries` to a common size, so that the content of all is at most `max_bytes`."""
    sizes = sorted(len(entry.content or b"") for entry in entries)
    remaining_bytes = max_bytes
    for index, size in enumerate(sizes):
        if size > (share := remaining_bytes // (len(sizes) - index)):
            return [entry.truncate(share) for entry in entries]
        remaining_bytes -= size
    return list(entries)


def _run_sections(host: Host, sections: Mapping[str, Section], deadline: float, max_entry_bytes: int) -> list[Entry]:
    """Run `sections` concurrently, so that a hung tool delays no other section."""
    collectors = {name: Collector(host, deadline, max_entry_bytes) for name in sections}

    def run_section(name: str) -> None:
        try:
            sections[name](collectors[name])
        except Exception as error:  # the other sections are still useful
            collectors[name].entries.append(Entry(name, f"section {name}", status="failed", detail=repr(error)))

    threads = {name: threading.Thread(target=run_section, args=(name,), daemon=True) for name in sections}
    for thread in threads.values():
        thread.start()
    entries = []
    for name, thread in threads.items():
        thread.join(max(deadline + THREAD_GRACE_PERIOD - time.monotonic(), 0))
        if thread.is_alive():
            entries.append(Entry(name, f"section {name}", status="timeout", detail=DEADLINE_DETAIL))
        entries += collectors[name].entries
    return entries


def _redact_entry(entry: Entry) -> Entry:
    if entry.content is None:
        return entry
    if (content := redact_file(entry.name, entry.content)) is None:
        return replace(entry, content=None, status="failed", detail="it is not valid JSON, and cannot be redacted")
    return replace(entry, content=content)


def _pack_files(directory: str, files: Mapping[str, bytes], modification_time: float) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=6) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"{directory}/{name}")
            member.size, member.mtime = len(content), int(modification_time)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()

"""The interface through which a vendor lists what diagnostics.yml collects. Every command and read is read-only."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._model.facts import DeviceFacts


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str]
    extra_search_paths: Sequence[str] = ()
    timeout: float = 60
    writes_files: bool = False
    """Whether the files that it writes to its working directory belong in the archive."""
    masked_tools: Sequence[str] = ()
    """Tools that it would call to change the node. Its PATH resolves them to `true`. Requires `writes_files`."""


@dataclass(frozen=True)
class DiagnosticsBackend:
    """File patterns are globs. They must match no credential, and no attribute that a read resets."""

    commands: Sequence[Command] = ()
    file_patterns: Sequence[str] = ()
    card_attributes: Sequence[str] = ()
    """Patterns relative to a card's PCI directory."""

    def list_device_commands(self, devices: Sequence[DeviceFacts]) -> list[Command]:
        """Return the commands to run after `commands` for the vendor's physical `devices`, faulty ones first."""
        return []

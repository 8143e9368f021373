"""One item of a diagnostics archive."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

Status = Literal["collected", "missing", "failed", "timeout", "truncated", "skipped"]
INCOMPLETE_STATUSES = ("timeout", "truncated", "skipped")
"""The statuses that result from a time or size limit."""


@dataclass(frozen=True)
class Entry:
    name: str
    """The relative path in the archive."""
    source: str
    """The command line, or the path on the node."""
    content: bytes | None = None
    status: Status = "collected"
    detail: str | None = None
    keeps_end: bool = False
    """Whether truncation drops the start of `content`, as for a log."""

    def truncate(self, max_bytes: int) -> Entry:
        """Return the entry with at most `max_bytes` of content. Only whole lines stay, which the redaction needs."""
        if self.content is None or len(self.content) <= max_bytes:
            return self
        if self.keeps_end:
            content = self.content[-max_bytes - 1 :].partition(b"\n")[2]
        else:
            content = self.content[: self.content.rfind(b"\n", 0, max_bytes) + 1]
        if self.status != "collected":
            return replace(self, content=content, detail=f"{self.detail}; truncated")
        return replace(self, content=content, status="truncated", detail="it exceeds its share of the size limit")

    def to_dict(self) -> dict[str, str | None]:
        name = None if self.content is None else self.name
        return {"file": name, "source": self.source, "status": self.status, "detail": self.detail}

"""Masks credentials in collected content. Each pattern takes linear time, because logs are large."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

MASK = "[redacted]"
SECRET_WORD = rb"(?:passw(?:or)?d|passphrase|secret|token|credential|(?:api|access|private|client)[_-]?key|\bauth\b)"
SECRET_NAME = SECRET_WORD + rb"[\w.-]{0,40}"
VALUE = rb"""(?:\\"[^\n]{0,4096}?\\"|"(?:[^"\\\n]|\\.){0,4096}"|'[^'\n]{0,4096}'|[^\s{\[]\S*)"""
SECRET_KEY_PATTERN = re.compile(SECRET_WORD.decode(), re.IGNORECASE)

# In each pattern, group 1 is kept and the rest of the match is masked.
FORMAT_PATTERNS = (
    re.compile(rb"(?s)(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----)(?:(?!-----END ).){0,16384}"),
    re.compile(rb"(://)[^\s/]{1,4096}(?=@)"),  # a URL's user and password
    re.compile(rb"(://[^\s?]{1,1024}\?)[^\s\"']+"),  # the query of a signed URL
    re.compile(rb"(earer )[\w.~+/=-]{8,}"),  # a bearer token
    re.compile(rb"eyJ(?<![\w-]eyJ)()[\w-]{8,}\.[\w.-]{8,}"),  # a JSON Web Token
)
"""Each starts with a literal, for which the search is fast."""
NAME_PATTERNS = (
    re.compile(rb"""(?i)(authorization\\?["']?[ \t]{0,8}[:=][ \t]{0,8})[^\n]+"""),
    re.compile(rb"(?i)(" + SECRET_NAME + rb"""\\?["']?[ \t]{0,40}[:=][ \t]{0,40})""" + VALUE),
    re.compile(rb"(?i)((?<![\w-])--[\w-]{0,40}" + SECRET_NAME + rb" )" + VALUE),
)
NAME_FRAGMENTS = (b"passw", b"passphrase", b"secret", b"token", b"credential", b"key", b"auth")
"""Every match of NAME_PATTERNS contains one. Those patterns are slow, so other blocks of lines skip them."""
BLOCK_PATTERN = re.compile(rb"(?s).{1,4096}[^\n]*")


def redact_bytes(content: bytes) -> bytes:
    return BLOCK_PATTERN.sub(_redact_named_values, _mask_matches(FORMAT_PATTERNS, content))


def _redact_named_values(match: re.Match[bytes]) -> bytes:
    block, lowercase_block = match[0], match[0].lower()
    return _mask_matches(NAME_PATTERNS, block) if any(part in lowercase_block for part in NAME_FRAGMENTS) else block


def _mask_matches(patterns: Iterable[re.Pattern[bytes]], content: bytes) -> bytes:
    for pattern in patterns:
        content = pattern.sub(rb"\1" + MASK.encode(), content)
    return content


def redact_text(text: str) -> str:
    return redact_bytes(text.encode(errors="replace")).decode(errors="replace")


def redact_file(name: str, content: bytes) -> bytes | None:
    """Return `content` with its credentials masked, or None if it is malformed JSON with environment variables."""
    if not name.endswith(".json"):
        return redact_bytes(content)
    try:
        return dump_json(redact_value(json.loads(content)))
    except (ValueError, RecursionError):
        return None if b'"env"' in content else redact_bytes(content)


def redact_value(value: Any, *, is_secret: bool = False) -> Any:
    """Mask the credentials in the JSON `value`. Every value under a key `env` counts as one."""
    if isinstance(value, dict):
        return {
            key: redact_value(item, is_secret=is_secret or key == "env" or bool(SECRET_KEY_PATTERN.search(key)))
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [redact_value(item, is_secret=is_secret) for item in value]
    if is_secret:
        return MASK
    return redact_text(value) if isinstance(value, str) else value


def dump_json(value: Any) -> bytes:
    return f"{json.dumps(value, indent=2)}\n".encode()

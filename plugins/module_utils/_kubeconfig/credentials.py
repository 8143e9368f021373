"""The credential that authenticates a request."""

from __future__ import annotations

import base64
import math
import time
from dataclasses import dataclass, field

from .._errors import AccelError
from .loader import Section, read_data

TOKEN_FILE_CACHE_SECONDS = 60


@dataclass(frozen=True)
class Credential:
    authorization: str = field(default="", repr=False)
    """The value of the Authorization header."""
    key_pair: bytes | None = field(default=None, repr=False)
    """A client certificate and its key, in PEM."""
    expires_at: float = math.inf
    """In seconds since the epoch."""


def load_static_credential(user: Section) -> Credential:
    """Return the credential of `user`, ignoring any exec plugin or auth provider."""
    key_pair = _read_key_pair(user)
    if user.get("tokenFile"):
        return Credential(f"Bearer {_read_token_file(user)}", key_pair, time.time() + TOKEN_FILE_CACHE_SECONDS)
    if user.get("username"):
        return Credential(encode_basic_auth(user["username"], user.get("password", "")), key_pair)
    return Credential(f"Bearer {user['token']}" if user.get("token") else "", key_pair)


def encode_basic_auth(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def _read_key_pair(user: Section) -> bytes | None:
    if (certificate := read_data(user, "client-certificate")) is None:
        return None
    if not (key := read_data(user, "client-key")):
        raise AccelError("a client-certificate needs client-key or client-key-data (or the client_key option).")
    return certificate + b"\n" + key


def _read_token_file(user: Section) -> str:
    """The file takes precedence over `token`, which is used while the file is unreadable or empty."""
    try:
        if token := (read_data(user, "tokenFile") or b"").decode(errors="replace").strip():
            return token
        raise AccelError(f"the tokenFile {user['tokenFile']} is empty.")
    except AccelError:
        if not user.get("token"):
            raise
        return str(user["token"])

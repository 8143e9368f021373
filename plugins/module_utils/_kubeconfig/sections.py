"""Reduces a kubeconfig's cluster and user to the fields that take effect, with the options that override them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlsplit

from .._errors import AccelError
from .loader import KubeconfigEntry, Section, check_conflicts

IMPERSONATION_FIELDS = ("as", "as-uid", "as-groups", "as-user-extra")
STATIC_CREDENTIAL_FIELDS = ("token", "tokenFile", "username", "client-certificate", "client-certificate-data")
# For each module option, the field that it sets and the fields that it displaces.
CLUSTER_OVERRIDES = {"ca_cert": ("certificate-authority", "certificate-authority-data", "insecure-skip-tls-verify")}
USER_OVERRIDES = {
    "api_key": ("token", "tokenFile", "username", "password"),
    "client_cert": ("client-certificate", "client-certificate-data"),
    "client_key": ("client-key", "client-key-data"),
}


def _apply_overrides(section: Section, overrides: Mapping[str, tuple[str, ...]], params: Mapping[str, Any]) -> Section:
    for option, (field, *displaced) in overrides.items():
        if value := params.get(option):
            section = {name: item for name, item in section.items() if name not in displaced}
            section[field] = value if option == "api_key" else os.path.abspath(value)
    return section


def build_cluster(entry: KubeconfigEntry, params: Mapping[str, Any]) -> Section:
    cluster = _apply_overrides(dict(entry.fields or {}), CLUSTER_OVERRIDES, params)
    if params.get("validate_certs") is not None:
        cluster["insecure-skip-tls-verify"] = not params.get("validate_certs")
    if params.get("validate_certs") is False:
        cluster = {field: value for field, value in cluster.items() if not field.startswith("certificate-authority")}
    check_conflicts(cluster)
    if params.get("host"):
        return {**cluster, "server": _normalize_server(params["host"], "https", "the host option")}
    if not cluster.get("server"):
        raise AccelError(f"the kubeconfig's cluster {entry.name!r} is not defined, or has no server.")
    return {**cluster, "server": _normalize_server(cluster["server"], "http", "the kubeconfig's server")}


def _normalize_server(server: str, default_scheme: str, source: str) -> str:
    """Errors omit the URL, which can hold a password."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(server.strip() if "://" in server else f"{default_scheme}://{server.strip()}")
        has_valid_host = parts.hostname and parts.port != 0 and not set(parts.netloc) & set("@ ")
        if parts.scheme in ("http", "https") and has_valid_host:
            return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"
    raise AccelError(f"{source} must be a URL such as https://host:6443, without a user name or password.")


def build_user(entry: KubeconfigEntry, params: Mapping[str, Any], *, is_tls: bool) -> Section:
    """Keep only the fields that take effect. Like kubectl, never send a kubeconfig's credentials without TLS."""
    user = {field: value for field, value in (entry.fields or {}).items() if is_tls or field in IMPERSONATION_FIELDS}
    user = _apply_overrides(user, USER_OVERRIDES, params)
    if is_tls and entry.name and entry.fields is None and not user:
        raise AccelError(f"the kubeconfig's context names the user {entry.name!r}, which is not defined.")
    check_conflicts(user)
    if "token" in user:
        user["token"] = user["token"].strip()
    if any(map(user.get, STATIC_CREDENTIAL_FIELDS)):
        user.pop("exec", None)
    if any(map(user.get, ("token", "tokenFile", "username"))):
        user.pop("auth-provider", None)
    return user


def build_impersonation_headers(user: Section) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.get("as")), ("Impersonate-Uid", user.get("as-uid"))]
    headers += [("Impersonate-Group", group) for group in user.get("as-groups", [])]
    for key, values in user.get("as-user-extra", {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return [(name, value) for name, value in headers if value]

"""An authenticated connection to the API server, from a kubeconfig and the module options that override it."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from .._kubeconfig import exec_plugin
from .._kubeconfig.credentials import Credential, load_static_credential
from .._kubeconfig.loader import KubeconfigEntry, Section, load_context, read_data
from .._kubeconfig.sections import build_cluster, build_impersonation_headers, build_user
from .._kubeconfig.tls import create_tls_context
from . import oidc
from .proxy import build_bypass_environment, select_proxy
from .transport import Transport


class Connection:
    def __init__(self, params: Mapping[str, Any], pool_size: int) -> None:
        self._pool_size = pool_size
        cluster, user = KubeconfigEntry("", {}), KubeconfigEntry("", {})
        if params["kubeconfig"] or params["context"] or not params["host"]:
            cluster, user = load_context(params["kubeconfig"], params["context"])
        self._cluster = build_cluster(cluster, params)
        self.server: str = self._cluster["server"]
        self.verifies_certificate = not self._cluster.get("insecure-skip-tls-verify")
        self._user_entry, self._user = user, build_user(user, params, is_tls=self.server.startswith("https:"))
        self._proxy = select_proxy(
            self.server,
            proxy_url=self._cluster.get("proxy-url", ""),
            proxy=params["proxy"] or "",
            no_proxy=params["no_proxy"] or "",
        )
        self._headers = build_impersonation_headers(self._user)
        if not self._cluster.get("disable-compression"):
            self._headers.append(("Accept-Encoding", "gzip"))
        self._lock = threading.Lock()
        self._credential = self._load_credential()
        self._transport = self._create_transport()

    def send(self, method: str, path: str, body: str | None, content_type: str, retries: Any) -> tuple[int, bytes]:
        """After a 401, repeat the request once if its source now gives a different credential."""

        def send_with(credential: Credential) -> tuple[int, bytes]:
            headers = [("Content-Type", content_type), *self._headers]
            headers += [("Authorization", credential.authorization)] if credential.authorization else []
            return self._transport.send(method, self.server + path, body, headers, retries)

        credential = self._get_credential()
        status, data = send_with(credential)
        if status == HTTPStatus.UNAUTHORIZED:
            renewed = self._get_credential(rejected=credential)
            if (renewed.authorization, renewed.key_pair) != (credential.authorization, credential.key_pair):
                return send_with(renewed)
        return status, data

    def export_kubeconfig(self) -> tuple[Section, dict[str, str]]:
        """Return a kubeconfig and environment variables with which a Go program connects in the same way."""
        user = dict(self._user)
        if user.pop("auth-provider", None):  # the program would save a rotated refresh token only in its own copy
            user["token"] = self._get_credential().authorization.removeprefix("Bearer ")
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "default",
            "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
            "clusters": [{"name": "default", "cluster": {**self._cluster, "proxy-url": self._proxy}}],
            "users": [{"name": "default", "user": user}],
        }
        return kubeconfig, {} if self._proxy else build_bypass_environment(self.server)

    def _get_credential(self, rejected: Credential | None = None) -> Credential:
        with self._lock:
            previous = self._credential
            if previous is rejected or previous.expires_at <= time.time():
                self._credential = self._load_credential()
                if self._credential.key_pair != previous.key_pair:
                    self._transport = self._create_transport()
            return self._credential

    def _load_credential(self) -> Credential:
        user = self._user
        if "exec" in user:
            return exec_plugin.run_plugin(user["exec"], self._cluster)
        credential = load_static_credential(user)
        if "auth-provider" in user:
            return replace(oidc.get_credential(user["auth-provider"], self._user_entry), key_pair=credential.key_pair)
        return credential

    def _create_transport(self) -> Transport:
        authority = read_data(self._cluster, "certificate-authority")
        context = create_tls_context(authority, self._credential.key_pair, verify=self.verifies_certificate)
        return Transport(
            self.server, context, self._proxy, self._cluster.get("tls-server-name") or None, self._pool_size
        )

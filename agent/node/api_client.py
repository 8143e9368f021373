"""A Kubernetes API client on the standard library. It reads the credential for each request, to follow rotation."""

from __future__ import annotations

import contextlib
import http.client
import json
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

from ...plugins.module_utils._errors import AccelError
from ...plugins.module_utils._host import Host
from ...plugins.module_utils._kubeconfig import exec_plugin
from ...plugins.module_utils._kubeconfig.credentials import Credential, encode_basic_auth, load_static_credential
from ...plugins.module_utils._kubeconfig.loader import Section, read_data
from ...plugins.module_utils._kubeconfig.sections import build_impersonation_headers
from ...plugins.module_utils._kubeconfig.tls import create_tls_context
from ...plugins.module_utils._kubelet.yaml_parser import parse_mapping
from .kubeconfig import find_kubeconfig, load_kubeconfig

KubeObject = dict[str, Any]
CLIENT_NAME = "accel-agent"
"""The User-Agent and field manager, which distinguish the agent from the kubelet in the audit log."""
REQUEST_TIMEOUT = 10
EXEC_PLUGIN_TIMEOUT = 30
KEEPALIVE_OPTIONS = {socket.TCP_KEEPIDLE: 20, socket.TCP_KEEPINTVL: 5, socket.TCP_KEEPCNT: 3}
"""They end a watch 35 seconds after its server has become unreachable."""


class ApiError(AccelError):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class ApiClient:
    """Each request has its own connection, so threads can share a client."""

    def __init__(self, host: Host, kubeconfig_setting: str) -> None:
        self._host, self._kubeconfig_setting = host, kubeconfig_setting
        self._kubeconfig_path: str | None = None
        self._exec_cache: tuple[Section, Credential] | None = None
        self._tls_cache: tuple[object, ssl.SSLContext] | None = None
        self._lock = threading.Lock()
        self.write_count = 0

    def send_request(
        self, method: str, path: str, body: KubeObject | None = None, content_type: str = "application/json"
    ) -> KubeObject:
        self.write_count += bool(body)
        target = f"{path}?fieldManager={CLIENT_NAME}" if body else path
        with self._open_response(method, target, body, content_type) as response:
            result: KubeObject = json.loads(response.read())
        return result

    def watch_object(self, collection_path: str, name: str, duration: int) -> Iterator[KubeObject]:
        """Yield the watch events of one object for `duration` seconds. The first is ADDED, if the object exists."""
        query = urlencode({"watch": "true", "fieldSelector": f"metadata.name={name}", "timeoutSeconds": duration})
        with self._open_response("GET", f"{collection_path}?{query}", read_timeout=duration + 30) as response:
            for line in response:
                if (event := json.loads(line))["type"] == "ERROR":
                    raise ApiError(f"the watch of {name} failed: {event['object'].get('message')}")
                yield event

    @contextlib.contextmanager
    def _open_response(
        self,
        method: str,
        target: str,
        body: KubeObject | None = None,
        content_type: str = "application/json",
        read_timeout: float = 0,
    ) -> Iterator[http.client.HTTPResponse]:
        with self._lock:
            # The path is cached only while it works: finding it reads the kubelet's command line.
            path, self._kubeconfig_path = self._kubeconfig_path, None
            path = path or find_kubeconfig(self._host, self._kubeconfig_setting)
            cluster, user = load_kubeconfig(self._host, path)
            credential = self._load_credential(cluster, user)
            context = self._get_tls_context(cluster, credential)
        server, content = cluster["server"], json.dumps(body).encode() if body else b""
        headers = [("User-Agent", CLIENT_NAME), ("Content-Type", content_type), ("Content-Length", str(len(content)))]
        headers += [*build_impersonation_headers(user), ("Authorization", credential.authorization)]
        try:
            with contextlib.closing(_connect(cluster, context)) as connection:
                connected_socket = connection.sock
                connection.putrequest(method, urlsplit(server).path + target)
                for name, value in headers:
                    if value:
                        connection.putheader(name, value.encode())
                connection.endheaders(content)
                with connection.getresponse() as response:
                    if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                        raise self._handle_error_response(f"{server} refused {method} {target}", response)
                    self._kubeconfig_path = path
                    if read_timeout:
                        connected_socket.settimeout(read_timeout)
                    yield response
        except (OSError, http.client.HTTPException) as error:
            raise ApiError(f"cannot reach the API server {server}: {error}") from None
        except ValueError as error:  # its message can quote a header
            raise ApiError(f"invalid header or response for {server} ({type(error).__name__})") from None

    def _handle_error_response(self, context: str, response: http.client.HTTPResponse) -> ApiError:
        if response.status == HTTPStatus.UNAUTHORIZED:
            self._exec_cache = None
        try:
            message = json.loads(response.read())["message"]
        except (ValueError, LookupError, TypeError):
            message = response.reason
        return ApiError(f"{context.partition('?')[0]} ({response.status}): {message}", response.status)

    def _load_credential(self, cluster: Section, user: Section) -> Credential:
        if not (plugin := user.get("exec")):
            return load_static_credential(user)
        if (cached := self._exec_cache) and cached[0] == plugin and cached[1].expires_at > time.time():
            return cached[1]
        credential = exec_plugin.run_plugin(
            plugin, cluster, timeout=EXEC_PLUGIN_TIMEOUT, parse_yaml=lambda output: parse_mapping(output.decode())
        )
        self._exec_cache = plugin, credential
        return credential

    def _get_tls_context(self, cluster: Section, credential: Credential) -> ssl.SSLContext:
        authority, verify = read_data(cluster, "certificate-authority"), not cluster.get("insecure-skip-tls-verify")
        inputs = authority, credential.key_pair, verify
        if not self._tls_cache or self._tls_cache[0] != inputs:
            self._tls_cache = inputs, create_tls_context(authority, credential.key_pair, verify=verify)
        return self._tls_cache[1]


def _connect(cluster: Section, context: ssl.SSLContext) -> http.client.HTTPConnection:
    """HTTPSConnection is not used, because it cannot verify the certificate against tls-server-name."""
    server, proxy = urlsplit(cluster["server"]), urlsplit(cluster.get("proxy-url", ""))
    hostname, port = server.hostname or "", server.port or (443 if server.scheme == "https" else 80)
    if proxy.hostname:
        connection = http.client.HTTPConnection(proxy.hostname, proxy.port or 80, REQUEST_TIMEOUT)
        login = encode_basic_auth(unquote(proxy.username or ""), unquote(proxy.password or ""))
        connection.set_tunnel(hostname, port, {"Proxy-Authorization": login} if proxy.username else None)
    else:
        connection = http.client.HTTPConnection(hostname, port, REQUEST_TIMEOUT)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(connection.close)
        connection.connect()
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in KEEPALIVE_OPTIONS.items():
            connection.sock.setsockopt(socket.IPPROTO_TCP, option, value)
        if server.scheme == "https":
            server_name = cluster.get("tls-server-name") or hostname
            connection.sock = context.wrap_socket(connection.sock, server_hostname=server_name)
        cleanup.pop_all()
    return connection

"""Runs a kubeconfig's exec credential plugin."""

from __future__ import annotations

import base64
import json
import math
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from datetime import datetime
from typing import Any

from .._errors import AccelError
from .credentials import Credential
from .loader import Section, read_data

API_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
CLUSTER_EXTENSION = "client.authentication.k8s.io/exec"
CLUSTER_FIELDS = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
TIMEOUT_SECONDS = 300
"""Long enough for a plugin that opens a browser for the login."""
MAX_STDERR_CHARACTERS = 800


def run_plugin(
    plugin: Section,
    cluster: Section,
    *,
    timeout: float = TIMEOUT_SECONDS,
    parse_yaml: Callable[[bytes], Any] | None = None,
) -> Credential:
    """`parse_yaml` replaces PyYAML for output that is not JSON, and raises ValueError."""
    _validate_plugin(plugin)
    spec = {
        "interactive": False,
        **({"cluster": _describe_cluster(cluster)} if plugin.get("provideClusterInfo") else {}),
    }
    request = {"kind": "ExecCredential", "apiVersion": plugin["apiVersion"], "spec": spec}
    variables = {variable["name"]: variable.get("value", "") for variable in plugin.get("env", [])}
    try:
        output = _run_command(plugin, {**os.environ, **variables, "KUBERNETES_EXEC_INFO": json.dumps(request)}, timeout)
        return _parse_credential(output, plugin["apiVersion"], parse_yaml or _parse_yaml)
    except AccelError as error:
        raise AccelError(f"the kubeconfig's exec credential plugin {plugin['command']} {error}") from None


def _validate_plugin(plugin: Section) -> None:
    mode = plugin.get("interactiveMode") or ("IfAvailable" if plugin.get("apiVersion") == API_VERSIONS[1] else None)
    requirements = {
        "exec.command must be set": plugin.get("command"),
        f"exec.apiVersion must be {' or '.join(API_VERSIONS)}": plugin.get("apiVersion") in API_VERSIONS,
        "exec.interactiveMode must be Never or IfAvailable, as there is no terminal": mode in ("Never", "IfAvailable"),
        "each item of exec.env must have a name": all(variable.get("name") for variable in plugin.get("env", [])),
    }
    for requirement, is_met in requirements.items():
        if not is_met:
            raise AccelError(f"in the kubeconfig, {requirement}.")


def _describe_cluster(cluster: Section) -> Section:
    description = {field: cluster[field] for field in CLUSTER_FIELDS if cluster.get(field)}
    if authority := read_data(cluster, "certificate-authority"):
        description["certificate-authority-data"] = base64.b64encode(authority).decode()
    extensions = {entry.get("name"): entry.get("extension") for entry in cluster.get("extensions", [])}
    return {**description, "config": extensions.get(CLUSTER_EXTENSION)}


def _run_command(plugin: Section, environment: dict[str, str], timeout: float) -> bytes:
    # A file, since a browser or an agent that the plugin starts would hold a pipe open.
    with tempfile.TemporaryFile() as stderr:
        try:
            result = subprocess.run(
                [plugin["command"], *plugin.get("args", [])], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                stderr=stderr, env=environment, timeout=timeout, check=False,
            )  # fmt: skip
            if not result.returncode:
                return result.stdout
            failure = f"failed with exit code {result.returncode}"
        except subprocess.TimeoutExpired:
            failure = f"timed out after {timeout:g} s"
        except (OSError, ValueError) as error:
            hint = plugin.get("installHint") or "Install it on the host that has the kubeconfig."
            raise AccelError(f"cannot be run ({getattr(error, 'strerror', error)}). {hint}") from None
        stderr.seek(0)
        message = " ".join(stderr.read().decode(errors="replace").split())[-MAX_STDERR_CHARACTERS:]
    raise AccelError(f"{failure}: {message or 'it printed no error'}")


def _parse_yaml(output: bytes) -> Any:
    import yaml  # noqa: PLC0415 - ansible-doc and the sanity tests load this file without the libraries

    try:
        return yaml.load(output, yaml.BaseLoader)
    except yaml.YAMLError:
        raise ValueError("the output is not valid YAML") from None


def _parse_credential(output: bytes, api_version: str, parse_yaml: Callable[[bytes], Any]) -> Credential:
    """Errors never quote `output`, which can hold a token."""
    try:
        response = json.loads(output) if output.lstrip().startswith(b"{") else parse_yaml(output)
        status = response["status"]
        token, certificate, key = (status.get(name) for name in ("token", "clientCertificateData", "clientKeyData"))
    except (ValueError, TypeError, KeyError, AttributeError):
        raise AccelError("did not print an ExecCredential with a status.") from None
    if response.get("apiVersion", api_version) != api_version:
        raise AccelError(f"returned apiVersion {response['apiVersion']}, and exec.apiVersion is {api_version}.")
    if bool(certificate) != bool(key) or not (token or key):
        raise AccelError("must return a token, or both clientCertificateData and clientKeyData.")
    return Credential(
        f"Bearer {token}".strip() if token else "",
        f"{certificate}\n{key}".encode() if key else None,
        _parse_timestamp(status.get("expirationTimestamp")),
    )


def _parse_timestamp(timestamp: object) -> float:
    if not timestamp:
        return math.inf
    try:
        return datetime.strptime(re.sub(r"\.\d+", "", str(timestamp)), "%Y-%m-%dT%H:%M:%S%z").timestamp()
    except ValueError:
        raise AccelError(f"returned the expirationTimestamp {timestamp!r}, which is not in RFC 3339 format.") from None

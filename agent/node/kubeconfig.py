"""Finds and loads the kubeconfig that accel_agent_kubeconfig names."""

from __future__ import annotations

from typing import Any

from ...plugins.module_utils._agent.files import KUBELET_KUBECONFIG
from ...plugins.module_utils._errors import AccelError
from ...plugins.module_utils._host import Host
from ...plugins.module_utils._kubeconfig.loader import Section, select_context
from ...plugins.module_utils._kubeconfig.sections import build_cluster, build_user
from ...plugins.module_utils._kubelet.kubelet import Kubelet
from ...plugins.module_utils._kubelet.yaml_parser import parse_mapping

BOOLEAN_FIELDS = ("insecure-skip-tls-verify", "disable-compression", "provideClusterInfo")
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def find_kubeconfig(host: Host, setting: str) -> str:
    if path := Kubelet(host).config.find_kubeconfig() if setting == KUBELET_KUBECONFIG else setting:
        return path
    raise AccelError("the kubelet's kubeconfig was not found. Start the kubelet, or set accel_agent_kubeconfig.")


def load_kubeconfig(host: Host, path: str) -> tuple[Section, Section]:
    """Return the cluster and the user of the current context in the file `path`."""
    file = host.path(path)
    try:
        cluster_entry, user_entry = select_context([(_parse_document(file.read_bytes()), file)], None)
        cluster = build_cluster(cluster_entry, {})
        user = build_user(user_entry, {}, is_tls=cluster["server"].startswith("https:"))
    except OSError as error:
        raise AccelError(f"cannot read the kubeconfig {path}: {error.strerror}") from None
    except AccelError as error:
        raise AccelError(f"cannot load the kubeconfig {path}: {error}") from None
    if "auth-provider" in user:
        raise AccelError(f"{path} has an auth-provider. The agent supports certificates, tokens and exec plugins.")
    if not cluster.get("proxy-url", "").startswith("http://") and cluster.get("proxy-url"):
        raise AccelError(f"the proxy-url in {path} must be an http:// URL, the only kind that the agent supports.")
    return cluster, user


def _parse_document(content: bytes) -> Section:
    """The error omits the parser's message, which can quote a credential."""
    try:
        document: Section = _convert_booleans(parse_mapping(content.decode()))
    except ValueError:
        raise AccelError("it is not a YAML or JSON mapping") from None
    return document


def _convert_booleans(value: Any, key: str = "") -> Any:
    """The node's YAML parser returns every scalar as a string."""
    if isinstance(value, dict):
        return {name: _convert_booleans(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_convert_booleans(item) for item in value]
    return BOOLEANS.get(value.lower(), value) if key in BOOLEAN_FIELDS and value else value

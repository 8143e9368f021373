"""Queries a running container runtime for the settings that it has in effect."""

from __future__ import annotations

import json
import re
import socket
from typing import Any, TypedDict

from .._errors import AccelError
from .._host import Host
from .._kubelet import grpc
from .._kubelet.kubelet import Kubelet
from .config_keys import find_containerd_key
from .engines import Engine

CRI_SERVICE = "/runtime.v1.RuntimeService"
VERBOSE_STATUS_REQUEST, READY_SANDBOXES_REQUEST = b"\x08\x01", b"\x0a\x02\x12\x00"
CGROUP_DRIVERS = {b"\x0a\x00": "systemd", b"\x0a\x02\x08\x01": "cgroupfs"}
"""The two encoded responses of RuntimeConfig."""
CDI_ALWAYS_ON = [2, 4]
"""From this release, containerd has no enable_cdi setting."""
CGROUP_DRIVER_FROM_CRI = [1, 31]
"""From this release, the feature gate KubeletCgroupDriverFromCRI is on by default."""


class _CommonState(TypedDict):
    handlers: dict[str, str]
    """Each handler's binary, which is empty if the handler names none."""
    default: str
    cdi: bool


class RuntimeState(_CommonState, total=False):
    """The settings of a running daemon. A key is absent if that daemon does not report it."""

    version: list[int] | None
    systemd_cgroup: dict[str, bool]
    """By handler. Only containerd reports it."""
    restart_stops_containers: bool
    """Only Docker reports it."""


class _ExpectedHandlers(TypedDict):
    handlers: dict[str, str | None]
    """Each handler's binary, or None if the handler must be absent."""


class ExpectedState(_ExpectedHandlers, total=False):
    """What a daemon must report after a change."""

    default: str
    former_default: str
    """A handler that must no longer be the default."""
    cdi: bool


def query_runtime_state(host: Host, engine: Engine) -> RuntimeState | None:
    """Return the state of the daemon of `engine`, or None if it does not respond."""
    query = {"containerd": _query_containerd, "docker": _query_docker, "crio": _query_crio}[engine.runtime]
    try:
        return query(host, engine) if host.is_live else None
    except (OSError, ValueError, LookupError):
        return None


def _call_cri(host: Host, engine: Engine, method: str, request: bytes = b"") -> bytes:
    return grpc.call_method(host.path(engine.socket), f"{CRI_SERVICE}/{method}", request)


def _get_http_resource(host: Host, engine: Engine, resource: str) -> str:
    import http.client  # noqa: PLC0415 - a tenth of a scan's import time; containerd does not need it

    connection = http.client.HTTPConnection("localhost")
    with socket.socket(socket.AF_UNIX) as connection.sock:
        connection.sock.settimeout(20)
        connection.sock.connect(str(host.path(engine.socket)))
        connection.request("GET", resource)
        try:
            return connection.getresponse().read().decode()
        except http.client.HTTPException as error:
            raise OSError(error) from error


def parse_release(text: str) -> list[int] | None:
    match = re.search(r"(\d+)\.(\d+)\.(\d+)", text)
    return [int(part) for part in match.groups()] if match else None


def _query_containerd(host: Host, engine: Engine) -> RuntimeState:
    entries = map(grpc.decode_fields, grpc.decode_fields(_call_cri(host, engine, "Status", VERBOSE_STATUS_REQUEST))[2])
    config = json.loads({entry[1][0]: entry[2][0] for entry in entries if entry[2]}[b"config"])
    options = {name: table.get("options") or {} for name, table in config["containerd"]["runtimes"].items()}
    release = parse_release(grpc.decode_fields(_call_cri(host, engine, "Version"))[3][0].decode())

    def get_option(handler: str, field: str) -> Any:
        """Return the option `field` of `handler`. The status has the keys as the config file spells them."""
        return options[handler].get(find_containerd_key(options[handler], field, release))

    return {
        "version": release,
        "handlers": {name: get_option(name, "BinaryName") or "" for name in options},
        "systemd_cgroup": {name: bool(get_option(name, "SystemdCgroup")) for name in options},
        "default": config["containerd"]["defaultRuntimeName"],
        "cdi": config.get("enableCDI", (release or []) >= CDI_ALWAYS_ON),
    }


def _query_docker(host: Host, engine: Engine) -> RuntimeState:
    info = json.loads(_get_http_resource(host, engine, "/info"))
    return {
        "version": parse_release(info["ServerVersion"]),
        "handlers": {name: entry.get("path") or "" for name, entry in info["Runtimes"].items()},
        "default": info["DefaultRuntime"],
        "cdi": bool(info.get("CDISpecDirs")),
        "restart_stops_containers": bool(info["Containers"] - info["ContainersStopped"])
        and not info["LiveRestoreEnabled"],
    }


def _query_crio(host: Host, engine: Engine) -> RuntimeState:
    """Parse the config that CRI-O returns, which is TOML with one plain key per line."""
    config = _get_http_resource(host, engine, "/config")
    tables = re.findall(r'(?ms)^\s*\[crio\.runtime\.runtimes\."?([\w-]+)"?\]$(.*?)(?=^\s*\[|\Z)', config)
    return {
        "handlers": {name: "".join(re.findall(r'\bruntime_path = "(.*)"', table)) for name, table in tables},
        "default": re.findall(r'\bdefault_runtime = "(.*)"', config)[0],
        "cdi": True,
    }


def is_in_effect(expected: ExpectedState, state: RuntimeState | None) -> bool:
    return (
        state is not None
        and all(state["handlers"].get(name) == binary for name, binary in expected["handlers"].items())
        and ("default" not in expected or state["default"] == expected["default"])
        and ("cdi" not in expected or state["cdi"] == expected["cdi"])
        and state["default"] != expected.get("former_default")
    )


def get_cgroup_driver(host: Host, engine: Engine) -> str | None:
    """Return the kubelet's cgroup driver. From 1.31, the driver that `engine` reports overrides its setting."""
    can_query = engine.runtime == "containerd" and engine.command
    try:
        reported = CGROUP_DRIVERS.get(_call_cri(host, engine, "RuntimeConfig")) if can_query else None
    except OSError:
        reported = None
    kubelet = Kubelet(host)
    configured = kubelet.get_setting("cgroup-driver", "cgroupDriver") or (
        "cgroupfs" if kubelet.config.is_complete else None
    )
    return (
        reported
        if reported and (configured in (None, reported) or _uses_runtime_cgroup_driver(kubelet))
        else configured
    )


def _uses_runtime_cgroup_driver(kubelet: Kubelet) -> bool:
    if gate := kubelet.config.get_feature_gate("KubeletCgroupDriverFromCRI"):
        return gate.lower() not in ("false", "f", "0", "no", "off")
    if not kubelet.command_line or not kubelet.command_line[0].endswith("kubelet"):
        return True
    try:
        release = parse_release(kubelet.host.run([kubelet.command_line[0], "--version"], 10).stdout)
    except AccelError:
        return True
    return not release or release >= CGROUP_DRIVER_FROM_CRI


def list_handler_pods(host: Host, engine: Engine, handler: str) -> list[str]:
    """Return the running pods that name `handler`. Docker has no CRI endpoint, so it has none."""
    if engine.runtime == "docker":
        return []
    sandboxes = map(
        grpc.decode_fields, grpc.decode_fields(_call_cri(host, engine, "ListPodSandbox", READY_SANDBOXES_REQUEST))[1]
    )
    pods = (grpc.decode_fields(sandbox[2][0]) for sandbox in sandboxes if sandbox[7] == [handler.encode()])
    return sorted(f"{pod[3][0].decode()}/{pod[1][0].decode()}" for pod in pods)

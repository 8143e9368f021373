"""Finds the container runtime that the kubelet uses, with its socket and config."""

from __future__ import annotations

import os
import re
import socket
import struct
from dataclasses import dataclass, field, replace

from .._errors import AccelError
from .._host import Host
from .._kubelet.config import RANCHER_DROP_INS
from .._kubelet.kubelet import Kubelet
from .._system.command_line import get_flag, read_environment, resolve_path

K0S_MANAGED = "# k0s_managed=true"
CRIO_CONFIG = "/etc/crio/crio.conf"


@dataclass(frozen=True)
class Engine:
    """A container runtime, or a Kubernetes distribution that embeds containerd.

    `name` is the runtime's or the distribution's.
    """

    name: str
    runtime: str
    """containerd, docker or crio."""
    socket: str
    config: str
    marker_path: str
    """A path that exists if the engine is installed."""
    command: list[str] = field(default_factory=list)
    """The command line of the running daemon."""
    unit: str | None = None
    """The service that the running daemon belongs to."""
    crio_config: str = CRIO_CONFIG
    """The file that CRI-O loads before its drop-ins. Empty for none."""
    default_override: str | None = None
    """The default handler that a flag or an environment variable of CRI-O sets, which overrides its files."""

    @property
    def is_embedded(self) -> bool:
        return self.name != self.runtime

    def is_watching_config(self, host: Host) -> bool:
        """Return whether the engine restarts its containerd when a drop-in changes."""
        return self.name == "k0s" and (host.read(self.config) or "").partition("\n")[0] == K0S_MANAGED


def _build_engine(name: str, socket_path: str, config: str, marker_path: str | None = None) -> Engine:
    return Engine(
        name, name if name in ("docker", "crio") else "containerd", socket_path, config, marker_path or config
    )


def _build_rancher_engine(name: str) -> Engine:
    directory = f"/var/lib/rancher/{name}/agent/etc/containerd"
    return _build_engine(name, "/run/k3s/containerd/containerd.sock", f"{directory}/config.toml", directory)


STANDALONE_ENGINES = {
    "containerd": _build_engine("containerd", "/run/containerd/containerd.sock", "/etc/containerd/config.toml"),
    "docker": _build_engine("docker", "/run/docker.sock", "/etc/docker/daemon.json"),
    "crio": _build_engine("crio", "/run/crio/crio.sock", "/etc/crio/crio.conf.d/99-accel.conf", "/etc/crio"),
}
EMBEDDED_ENGINES = (
    _build_rancher_engine("rke2"),
    _build_rancher_engine("k3s"),
    _build_engine("k0s", "/run/k0s/containerd.sock", "/etc/k0s/containerd.toml"),
    _build_engine(
        "microk8s",
        "/var/snap/microk8s/common/run/containerd.sock",
        "/var/snap/microk8s/current/args/containerd-template.toml",
    ),
)


def find_engine(host: Host, runtime: str = "auto", path: str | None = None) -> Engine:
    """Return the engine of `runtime`, or with `auto` the kubelet's.

    On a node with two containerds, `containerd` selects the kubelet's, unless `path` is the other's config.
    """
    if runtime == "auto":
        engine = _find_kubelet_engine(host)
    else:
        try:
            engine = _find_kubelet_engine(host)
        except AccelError:
            engine = STANDALONE_ENGINES[runtime]
        if engine.runtime != runtime or (engine.is_embedded and path not in (None, engine.config)):
            engine = STANDALONE_ENGINES[runtime]
    if engine.is_embedded and path not in (None, engine.config):
        raise AccelError(f"the kubelet uses the containerd of {engine.name}, which has its own files. Omit path.")
    return _add_daemon_details(host, engine)


def _find_kubelet_engine(host: Host) -> Engine:
    kubelet = Kubelet(host)
    endpoint = (kubelet.get_setting("container-runtime-endpoint", "containerRuntimeEndpoint") or "").removeprefix(
        "unix://"
    )
    is_running = host.is_live and kubelet.presence == "running"
    embedded = [
        engine
        for engine in EMBEDDED_ENGINES
        if host.exists(engine.marker_path) or _get_listener_pid(host, engine.socket)
    ]
    if re.search("dockershim|cri-dockerd", endpoint):
        return STANDALONE_ENGINES["docker"]
    if endpoint:
        matching = next((engine for engine in embedded if host.resolve(engine.socket) == host.resolve(endpoint)), None)
        return matching or replace(STANDALONE_ENGINES["crio" if "crio" in endpoint else "containerd"], socket=endpoint)
    # An embedded kubelet has no visible flags. An engine's files alone may remain from an earlier installation.
    if candidates := [engine for engine in embedded if not is_running or _get_listener_pid(host, engine.socket)]:
        return candidates[0]
    if is_running and any(
        _get_listener_pid(host, shim) for shim in ("/run/dockershim.sock", "/run/k3s/cri-dockerd/cri-dockerd.sock")
    ):
        return STANDALONE_ENGINES["docker"]
    listening = [
        STANDALONE_ENGINES[name]
        for name in ("crio", "containerd")
        if _get_listener_pid(host, STANDALONE_ENGINES[name].socket)
    ]
    if STANDALONE_ENGINES["containerd"] in listening and kubelet.config.is_complete:  # the kubelet's default endpoint
        return STANDALONE_ENGINES["containerd"]
    candidates = (is_running and listening) or [
        engine for engine in STANDALONE_ENGINES.values() if host.exists(engine.marker_path)
    ]
    if len(candidates) != 1:
        names = " and ".join(engine.name for engine in candidates)
        reason = f"there are configs for {names}" if candidates else "no runtime's config is at its default path"
        raise AccelError(
            f"the kubelet does not name its runtime, and {reason}. Set runtime to containerd, docker or crio."
        )
    return candidates[0]


def _get_listener_pid(host: Host, path: str) -> int | None:
    """Return the id of the process that listens on the socket `path`."""
    if not host.is_live:
        return None
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(2)
            connection.connect(path)
            return int(struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])
    except OSError:
        return None


def _add_daemon_details(host: Host, engine: Engine) -> Engine:
    """Return `engine` with the command line, unit and config of its running process.

    The defaults can be wrong: another containerd may come first in PATH, or the unit may name another file.
    """
    # systemd holds Docker's socket.
    pid = host.read("/run/docker.pid") if engine.name == "docker" else _get_listener_pid(host, engine.socket)
    if not pid or not (command := host.read(f"/proc/{pid}/cmdline")):
        return engine
    arguments = command.rstrip("\0").split("\0")
    if not os.path.basename(arguments[0]).startswith(engine.runtime):  # systemd's socket, or a reused process id
        return engine
    # Match only a runtime's own service: a daemon that was started manually belongs to sshd's.
    units = re.findall(
        r"(?m)/([^/\n]*(?:containerd|docker|crio|k3s|rke2|k0s)[^/\n]*\.service)(?:/|$)",
        host.read(f"/proc/{pid}/cgroup") or "",
    )
    if units and engine.name in ("k3s", "rke2"):  # they share a socket
        engine = _build_rancher_engine("rke2" if "rke2" in units[-1] else "k3s")
    engine = replace(engine, command=arguments, unit=units[-1] if units else None)
    return apply_daemon_flags(host, engine, f"/proc/{pid}")


def apply_daemon_flags(host: Host, engine: Engine, process_directory: str) -> Engine:
    """Return `engine` with the config files that `engine.command` and its process's environment select."""
    if engine.name == "crio":
        return _apply_crio_flags(host, engine, process_directory)
    path = get_flag(engine.command, *(["config-file"] if engine.name == "docker" else ["config", "c"]))
    if path and engine.name != "microk8s":  # its flag names the file rendered from the template
        return replace(engine, config=resolve_path(host, process_directory, path))
    # The containerd of k3s can erase its command line. Its config is under the same data-dir as the kubelet's.
    drop_ins = Kubelet(host).get_setting("config-dir") if engine.name in ("k3s", "rke2") else None
    if drop_ins and drop_ins.endswith(RANCHER_DROP_INS):
        return replace(engine, config=f"{os.path.dirname(drop_ins)}/containerd/config.toml")
    return engine


def _apply_crio_flags(host: Host, engine: Engine, process_directory: str) -> Engine:
    environment = read_environment(host, process_directory)

    def get_option(variable: str, default: str, *flags: str) -> str:
        value = get_flag(engine.command, *flags)
        return environment.get(variable, default) if value is None else value

    default_directory, drop_in = os.path.split(engine.config)
    main = get_option("CONTAINER_CONFIG", CRIO_CONFIG, "config", "c")
    directory = get_option("CONTAINER_CONFIG_DIR", default_directory, "config-dir", "d")
    return replace(
        engine,
        config=f"{resolve_path(host, process_directory, directory or default_directory)}/{drop_in}",
        crio_config=main and resolve_path(host, process_directory, main),
        default_override=get_option("CONTAINER_DEFAULT_RUNTIME", "", "default-runtime") or None,
    )

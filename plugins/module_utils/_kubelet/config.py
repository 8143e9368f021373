"""The kubelet's effective settings: its flags override the drop-ins of --config-dir, which override --config."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from .._host import Host
from .._merge import merge_mappings
from .._system.command_line import get_flag, get_flag_values, read_environment, resolve_path
from .yaml_parser import parse_mapping

KUBEADM_CONFIG = "/var/lib/kubelet/config.yaml"
K3S_CONFIG = "/etc/rancher/k3s/config.yaml"
RANCHER_DROP_INS = "/agent/etc/kubelet.conf.d"
"""The --config-dir of k3s and RKE2, under their data-dir."""
RANCHER_KUBECONFIG = "/agent/kubelet.kubeconfig"
"""The --kubeconfig of k3s and RKE2, under their data-dir."""
DEFAULT_KUBECONFIGS = (
    "/etc/kubernetes/kubelet.conf",
    f"/var/lib/rancher/k3s{RANCHER_KUBECONFIG}",
    f"/var/lib/rancher/rke2{RANCHER_KUBECONFIG}",
    "/var/lib/kubelet/kubeconfig",
)
PATH_FLAGS = ("config", "config-dir", "root-dir", "kubeconfig")


class KubeletConfig:
    def __init__(self, host: Host, process_directory: str | None, command_line: list[str]) -> None:
        """`process_directory` is the kubelet's in /proc, or None if no kubelet is running."""
        self._host, self._process_directory, self._command_line = host, process_directory, command_line
        self._program = host.read(f"{process_directory}/comm") or "" if process_directory else ""

    def get_setting(self, flag: str, config_key: str | None = None) -> str | None:
        """Return the value of `flag`, or else of `config_key`, a top-level key or a feature gate, or else None."""
        if (value := get_flag(self._arguments, flag)) is not None:
            is_path = value and flag in PATH_FLAGS
            return resolve_path(self._host, self._process_directory or "", value) if is_path else value
        if not config_key:
            return self._find_root_directory() if flag == "root-dir" and self._is_k3s else None
        settings = merge_mappings(*filter(None, self._files))
        gates = settings.get("featureGates")
        setting = settings.get(config_key) or (gates.get(config_key) if isinstance(gates, dict) else None)
        return setting if isinstance(setting, str) else None

    def get_feature_gate(self, name: str) -> str | None:
        """Return the value of the gate `name`. Repeated --feature-gates flags are merged, gate by gate."""
        entries = ",".join(get_flag_values(self._arguments, ["feature-gates"])).replace(" ", "").split(",")
        gates = dict(entry.partition("=")[::2] for entry in entries)
        return gates.get(name) or self.get_setting(name, name)

    def find_kubeconfig(self) -> str | None:
        """Return the path in --kubeconfig. k3s has no such flag, nor has a stopped kubelet: search the usual paths."""
        if path := self.get_setting("kubeconfig"):
            return path
        drop_ins = self.get_setting("config-dir") or ""
        paths = [drop_ins.replace(RANCHER_DROP_INS, RANCHER_KUBECONFIG)] if drop_ins.endswith(RANCHER_DROP_INS) else []
        paths += [path for path in DEFAULT_KUBECONFIGS if not self._is_k3s or "/k3s/" in path]
        return next(filter(self._host.exists, paths), None)

    @property
    def is_complete(self) -> bool:
        """Whether every flag and file is known, so that a setting that is not found has the kubelet's default."""
        return bool(self._process_directory and self._arguments[1:]) and not self._is_k3s and None not in self._files

    @property
    def _is_k3s(self) -> bool:
        return self._program.startswith("k3s")

    @cached_property
    def _arguments(self) -> list[str]:
        if self._is_k3s:
            return self._read_k3s_arguments()
        if self._program == "kubelite":
            return self._read_microk8s_arguments()
        return self._command_line if self._process_directory else [f"--config={KUBEADM_CONFIG}"]

    def _read_microk8s_arguments(self) -> list[str]:
        """Read the arguments file as kubelite does: delete all quotes, and expand its environment variables."""
        path = get_flag(self._command_line, "kubelet-args-file")
        text = re.sub(r"""(?m)^\s*#.*|["']""", "", (path and self._host.read(path)) or "")
        environment = read_environment(self._host, self._process_directory or "")
        return [
            re.sub(r"\$(?:\{(\w+)\}|(\w+))", lambda match: environment.get(match[1] or match[2], ""), argument)
            for argument in text.split()
        ]

    def _read_k3s_arguments(self) -> list[str]:
        """Return k3s's kubelet-arg values. k3s copies a --config or --config-dir among them into its drop-ins."""
        environment = read_environment(self._host, self._process_directory or "")
        path = get_flag(self._command_line, "config", "c") or environment.get("K3S_CONFIG_FILE") or K3S_CONFIG
        drop_ins = [
            f"{path}.d/{name}" for name in self._host.list_directory(f"{path}.d") if name.endswith((".yaml", ".yml"))
        ]
        values: list[Any] = []
        data_directory = "/var/lib/rancher/k3s"
        for key, value in (item for file in (path, *drop_ins) for item in (self._load_file(file) or {}).items()):
            if key in ("kubelet-arg", "kubelet-arg+"):
                values = (values if key.endswith("+") else []) + (value if isinstance(value, list) else [value])
            elif key == "data-dir" and value:
                data_directory = str(value)
        values += get_flag_values(self._command_line, ["kubelet-arg"])
        data_directory = get_flag(self._command_line, "data-dir", "d") or data_directory
        flags = [f"--{value.lstrip('-')}" for value in values if isinstance(value, str) and "=" in value]
        config_directory = f"--config-dir={data_directory}{RANCHER_DROP_INS}"
        # Releases without drop-ins pass --config on to the kubelet.
        return [*flags, config_directory] if self._host.exists(data_directory + RANCHER_DROP_INS) else flags

    def _find_root_directory(self) -> str | None:
        """Derive --root-dir from the path of the pod-resources socket, since k3s erases its command line."""
        sockets = self._host.read(f"{self._process_directory}/net/unix") or ""
        match = re.search(r"(?m) (/.*)/pod-resources/[^/\n]+$", sockets)
        return match[1] if match and match[1] != os.path.dirname(KUBEADM_CONFIG) else None

    @cached_property
    def _files(self) -> list[dict[str, Any] | None]:
        """The config files, in the order of loading. None represents a file that cannot be read or parsed."""
        main, directory = self.get_setting("config"), self.get_setting("config-dir")
        paths = [*([main] if main else []), *(self._list_drop_ins(directory) if directory else [])]
        return [self._load_file(path) for path in paths]

    def _list_drop_ins(self, directory: str) -> Iterator[str]:
        for path in (f"{directory}/{name}" for name in self._host.list_directory(directory)):
            if self._host.path(path).is_dir() and not self._host.read_link_name(directory, os.path.basename(path)):
                yield from self._list_drop_ins(path)
            elif path.endswith(".conf"):
                yield path

    def _load_file(self, path: str) -> dict[str, Any] | None:
        try:
            # Host.read would strip the first line's indentation.
            return parse_mapping(self._host.path(path).read_text(encoding="utf-8", errors="replace"))
        except (OSError, ValueError):
            return None

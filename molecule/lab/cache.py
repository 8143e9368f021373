"""Fetches what the lab needs, once: host tools, Kubernetes, and the nodes' root filesystem."""

from __future__ import annotations

import asyncio
import hashlib
import os
import platform
import shutil
from pathlib import Path

from .settings import CACHE, KUBERNETES, KUBERNETES_VERSION
from .shell import report_progress, run_command

DEBIAN_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
HOST_PACKAGES = {
    "mmdebstrap": "mmdebstrap",
    "ip": "iproute2",
    "ssh": "openssh-client",
    "gpg": "gpg",
    "gpg-agent": "gpg-agent",
    "apt-ftparchive": "apt-utils",
}
NODE_PACKAGES = (
    "systemd,systemd-sysv,dbus,openssh-server,python3,python3-apt,containerd,runc,containernetworking-plugins,"
    "iproute2,iptables,procps,sudo,busybox-static,podman"
)
RHEL_LIBC = CACHE / "rhel-libc"
"""AlmaLinux 8's glibc, for its loader."""
ROOTFS = CACHE / f"bookworm-{hashlib.sha256(NODE_PACKAGES.encode()).hexdigest()[:8]}"


def fetch_dependencies() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    _install_host_packages()
    kubernetes = [f"kubernetes-{part}=={KUBERNETES_VERSION}" for part in ("server", "node", "client")]
    install_conda_packages(KUBERNETES, *kubernetes, "etcd")
    install_conda_packages(RHEL_LIBC, f"sysroot_linux-{platform.machine().replace('x86_64', '64')}==2.28")
    if not ROOTFS.exists():
        with report_progress("building the nodes' Debian filesystem"):
            build_debian(ROOTFS, NODE_PACKAGES)


def _install_host_packages() -> None:
    missing = [package for command, package in HOST_PACKAGES.items() if not shutil.which(command)]
    if not Path(DEBIAN_KEYRING).exists():
        missing.append("debian-archive-keyring")
    if missing:
        install_apt_packages(*missing)


def install_apt_packages(*names: str) -> None:
    with report_progress(f"installing {', '.join(names)}"):
        os.environ["DEBIAN_FRONTEND"] = "noninteractive"
        run_command("apt-get", "update")
        run_command("apt-get", "install", "--yes", "--no-install-recommends", *names)


def install_conda_packages(prefix: Path, *specs: str) -> None:
    if not (prefix / "complete").exists():
        with report_progress(f"fetching {', '.join(specs)} from conda-forge"):
            asyncio.run(_solve_and_install(prefix, list(specs)))
        (prefix / "complete").touch()


async def _solve_and_install(prefix: Path, specs: list[str]) -> None:
    import rattler  # noqa: PLC0415 - slow to load, and needed once

    downloads = CACHE / "conda"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)


def build_debian(directory: Path, packages: str) -> None:
    partial = directory.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    # In namespaces of its own, so that an interrupted build leaves no mount or process.
    run_command(
        *("env", "--unset=PYTHONPYCACHEPREFIX", "--unset=PYTHONPATH"),
        *("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"),
        *("mmdebstrap", "--variant=minbase", f"--keyring={DEBIAN_KEYRING}", f"--include={packages}"),
        *("bookworm", partial),
    )
    shutil.rmtree(directory, ignore_errors=True)
    partial.rename(directory)

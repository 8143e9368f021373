"""The choice of NVIDIA's packages, module flavor and installer options."""

import functools
import platform

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._backend.module_build import CompileError
from ansible_collections.accel.k8s.plugins.module_utils._drivers import preflight
from ansible_collections.accel.k8s.plugins.module_utils._drivers.manager import DriverManager
from ansible_collections.accel.k8s.plugins.module_utils._drivers.record import DriverRecord
from ansible_collections.accel.k8s.plugins.module_utils._errors import AccelError
from ansible_collections.accel.k8s.plugins.module_utils._packages import record as package_record
from ansible_collections.accel.k8s.plugins.module_utils._packages.installation import PackageInstallation
from ansible_collections.accel.k8s.plugins.module_utils._packages.manager import Package
from ansible_collections.accel.k8s.plugins.module_utils._packages.recorder import ChangeRecorder
from ansible_collections.accel.k8s.plugins.module_utils._system import kernel
from ansible_collections.accel.k8s.plugins.module_utils._vendors.nvidia.driver_versions import (
    get_fabric_manager_version,
)
from lab.hardware.model import Link

from ...support.drivers import CHECKSUM, build_backend, create_node_without_driver, list_names, plan_installer

KERNEL = platform.release()


@pytest.fixture
def create_node(machine):
    return functools.partial(create_node_without_driver, machine)


@pytest.mark.parametrize(
    ("system", "source", "model", "module", "key"),
    [
        ("Ubuntu 24.04", "auto", "H100", "nvidia-headless-580-server-open", None),
        ("Ubuntu 24.04", "auto", "V100", "nvidia-headless-580-server", None),
        ("Ubuntu 22.04", "nvidia", "V100", "cuda-drivers-580", "ubuntu2204/{}/3bf863cc.pub"),
        ("Debian 12.11", "auto", "V100", "nvidia-kernel-dkms", None),
        ("Debian 13.1", "nvidia", "T4", "nvidia-kernel-open-dkms", "debian13/{}/8793F200.pub"),
        ("AlmaLinux 9.4", "auto", "T4", "kmod-nvidia-open-dkms", "rhel9/{}/D42D0685.pub"),
        ("RHEL 10.0", "distribution", "V100", "kmod-nvidia-latest-dkms", None),
    ],
)
def test_package_set_matches_distribution_source_and_gpu(create_node, system, source, model, module, key):
    request = plan_installer(create_node(model), system, nvidia_source=source).request
    assert list_names(request.packages)[0] == module
    assert KERNEL in list_names(request.prerequisites)[0]
    key_path = request.repository and request.repository.key.src.partition("/repos/")[2]
    assert key_path == (key and key.format(platform.machine().replace("aarch64", "sbsa")))


def test_nvlink5_is_detected_without_mlx5_ib(create_node):
    node = create_node()
    add_nvlink5_bridge(node)
    installer = plan_installer(node, nvidia_source="nvidia")
    assert "nvidia-fabricmanager" in list_names(installer.request.packages)
    assert "nvlsm" in list_names(installer.request.prerequisites)
    assert "modprobe ib_umad" in installer.backend.build_boot_files()["/etc/systemd/system/accel-nvidia.service"]


def test_installer_signs_module_with_enrolled_key(create_node):
    node = create_node()
    node.control_hardware("secure-boot", "on")
    node.write_files({"/etc/dkms/framework.conf.d/site.conf": 'mok_signing_key="/k.key"\nmok_certificate=/k.der\n'})
    installer = plan_installer(
        node, installer={"nvidia": {"src": "NVIDIA-Linux-x86_64-550.90.07.run", "checksum": CHECKSUM}}
    )
    node.install_tool("/usr/bin/mokutil", 'echo "$2 is not enrolled"')
    with pytest.raises(AccelError, match="Secure Boot is in force"):
        installer.check_preconditions(DriverRecord())
    node.install_tool("/usr/bin/mokutil", 'echo "$2 is already enrolled"; exit 1')
    assert installer.backend.build_install_commands("x.run", is_upgrade=False)[0][-3:] == [
        "--no-drm",
        "--module-signing-secret-key=/k.key",
        "--module-signing-public-key=/k.der",
    ]


@pytest.mark.parametrize(("version", "module"), [("", "nvidia-kernel-dkms"), ("560", "nvidia-open-kernel-dkms")])
def test_display_gpu_gets_no_early_open_module(create_node, version, module):
    node = create_node()
    node.add_card("0000:99:00.0", "0x10de", "0x2684", "0x030000")
    assert list_names(plan_installer(node, "Debian 12", versions={"nvidia": version}).request.packages)[0] == module


def test_debian_branch_is_rejected_for_blackwell(create_node):
    node = create_node()
    node.add_card("0000:99:00.0", "0x10de", "0x2901", "0x030200")
    with pytest.raises(AccelError, match="branch 535 is too old"):
        plan_installer(node, "Debian 12", nvidia_source="distribution")


def test_signed_modules_include_next_kernel(create_node):
    node = create_node()
    node.control_hardware("secure-boot", "on")
    node.write_files({"/boot/vmlinuz-99.1": "", "/lib/modules/99.1/x": ""})
    assert list_names(plan_installer(node).request.optional_prerequisites) == [
        "linux-modules-nvidia-580-server-open-99.1"
    ]


def test_gpus_that_need_different_flavors_are_rejected(create_node):
    node = create_node("V100")
    node.add_card("0000:99:00.0", "0x10de", "0x2901", "0x030200")
    with pytest.raises(AccelError, match="cannot share a node"):
        plan_installer(node)


@pytest.mark.parametrize("has_drm", [False, True])
def test_installer_builds_drm_module_only_if_installed(create_node, has_drm):
    node = create_node()
    if has_drm:
        node.install_tool("/usr/local/sbin/modinfo", 'test "$3" = nvidia-drm && echo filename: /nvidia-drm.ko')
    backend = plan_installer(
        node, installer={"nvidia": {"src": "NVIDIA-Linux-x86_64-580.95.05.run", "checksum": CHECKSUM}}
    ).backend
    assert ("--no-drm" in backend.build_install_commands("a.run", is_upgrade=True)[0]) != has_drm


def add_nvswitch(node):
    node.add_card("0000:05:00.0", "0x10de", "0x22a3", "0x068000")


def add_nvlink5_bridge(node):
    node.add_card("0000:05:00.0", "0x15b3", "0x1021", "0x020700")
    node.write_files({"/sys/bus/pci/devices/0000:05:00.0/vpd": b"\x82\x00SW_MNG\xff"})


@pytest.mark.parametrize(
    ("system", "secure_boot", "expected"),
    [
        ("Debian 12", "off", {"libnvcuvid1", "libnvidia-encode1", "libnvidia-nvvm4"}),
        ("Ubuntu 24.04", "off", {"libnvidia-decode-580-server", "libnvidia-encode-580-server"}),
        ("Ubuntu 24.04", "on", {"libnvidia-decode-580-server", "libnvidia-encode-580-server"}),
    ],
)
def test_video_libraries_are_requested_at_driver_version(create_node, system, secure_boot, expected):
    node = create_node()
    node.control_hardware("secure-boot", secure_boot)
    assert expected <= {
        requirement.names[0]
        for requirement in plan_installer(node, system).request.packages
        if requirement.version == "{version}"
    }


@pytest.mark.parametrize("system", ["Debian 12", "Debian 13"])
@pytest.mark.parametrize("mirror", [{}, {"url": "https://mirror.invalid", "suite": "./", "key": "key.asc"}])
@pytest.mark.parametrize("source", ["auto", "distribution"])
def test_debian_defaults_to_proprietary_module(create_node, system, mirror, source):
    request = plan_installer(create_node(), system, repository=mirror, nvidia_source=source).request
    assert list_names(request.packages)[0] == "nvidia-kernel-dkms"
    assert (request.repository and request.repository.url) == mirror.get("url")
    assert "nvidia-open-kernel-dkms" in request.conflicts


@pytest.mark.parametrize(("system", "branch"), [("Debian 12", "580"), ("Debian 13", "595")])
@pytest.mark.parametrize("hardware", ["nvswitch", "nvlink5", "blackwell"])
def test_auto_source_selects_nvidia_repository_when_debian_lacks_support(create_node, system, branch, hardware):
    node = create_node()
    if hardware == "blackwell":
        node.add_card("0000:99:00.0", "0x10de", "0x2901", "0x030200")
    else:
        {"nvswitch": add_nvswitch, "nvlink5": add_nvlink5_bridge}[hardware](node)
    request = plan_installer(node, system).request
    assert (list_names(request.packages)[0], request.version) == ("nvidia-kernel-open-dkms", branch)
    assert f"/repos/debian{system[-2:]}/" in request.repository.url


def test_auto_source_keeps_installed_debian_packages(create_node):
    node = create_node()
    add_nvswitch(node)
    package_record.write_records(node.host, {"driver-nvidia": package_record.PackageRecord(named=["nvidia-smi"])})
    assert plan_installer(node, "Debian 12").request.repository is None


def test_nvlink5_on_ubuntu_gets_nvlsm_and_infiniband_modules(create_node):
    node = create_node()
    add_nvlink5_bridge(node)
    installer = plan_installer(node)
    assert "/repos/ubuntu2404/" in installer.request.repository.url
    assert list_names(installer.request.packages)[0] == "nvidia-headless-580-server-open"
    assert f"linux-modules-extra-{KERNEL}" in list_names(installer.request.optional_prerequisites)
    assert "modprobe mlx5_ib" in installer.backend.build_boot_files()["/etc/systemd/system/accel-nvidia.service"]
    assert plan_installer(node, nvidia_source="distribution").request.repository is None


@pytest.mark.parametrize(
    ("system", "version", "expected"),
    [
        ("Ubuntu 24.04", "580", [("nvidia-fabricmanager", "{version}")]),
        ("Ubuntu 24.04", "620", [("nvidia-fabricmanager-direct", ""), ("libnvidia-fmdrv1", "{version}")]),
        ("Debian 13", "620.70.06", [("nvidia-fabricmanager-direct", ""), ("libnvidia-fmdrv1", "{version}")]),
        ("Rocky 9.4", "615", [("nvidia-fabricmanager", "{version}")]),
        ("Rocky 9.4", "625", [("nvidia-fabricmanager-direct", ""), ("libnvidia-fmdrv", "{version}")]),
    ],
)
def test_fabric_manager_packages_follow_branch(create_node, system, version, expected):
    node = create_node()
    add_nvswitch(node)
    requirements = plan_installer(node, system, nvidia_source="nvidia", versions={"nvidia": version}).request.packages
    assert [(requirement.names[0], requirement.version) for requirement in requirements[-len(expected) :]] == expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("Fabric Manager version is : 2.0.0", "620.70.06"),
        ("", "620.70.06"),
        ("Fabric Manager version is : 580.95.05", "580.95.05"),
    ],
)
def test_direct_fabric_manager_version_comes_from_library(create_node, output, expected):
    node, library = create_node(), "/usr/lib64/libnvidia-fmdrv.so"
    node.install_tool("/usr/bin/nv-fabricmanager", f"echo {output}")
    node.write_files({f"{library}.620.70.06": "", f"{library}.1": Link("libnvidia-fmdrv.so.620.70.06")})
    assert get_fabric_manager_version(node.host) == expected


@pytest.mark.parametrize(("branch", "expected"), [("580", "595"), ("620", "620")])
def test_ubuntu_2604_uses_available_key_and_branch(create_node, branch, expected):
    request = plan_installer(create_node(), "Ubuntu 26.04", nvidia_source="nvidia", nvidia_branch=branch).request
    assert (request.repository.key.name, request.version) == ("60DF8A40.pub", expected)


@pytest.mark.parametrize("system", ["Ubuntu 25.10", "Debian 14", "Rocky 11.0"])
def test_unknown_release_is_rejected_without_mirror(create_node, system):
    with pytest.raises(AccelError, match=f"repository is not known for {system}"):
        plan_installer(create_node(), system, nvidia_source="nvidia")
    mirror = {"url": "https://mirror.invalid", "suite": "./", "key": "key.asc"}
    assert (
        plan_installer(create_node(), system, nvidia_source="nvidia", repository=mirror).request.repository.url
        == mirror["url"]
    )


@pytest.mark.parametrize(("version", "module"), [("610", "kmod-nvidia-latest-dkms"), ("615", "kmod-nvidia-open-dkms")])
def test_proprietary_module_is_kept_while_branch_has_one(create_node, version, module):
    node = create_node()
    node.install_tool("/usr/local/sbin/modinfo", "echo filename: /nvidia.ko; echo license: NVIDIA")
    assert list_names(plan_installer(node, "Rocky 9.4", versions={"nvidia": version}).request.packages)[0] == module


def test_proprietary_flavor_is_rejected_from_branch_615(create_node):
    with pytest.raises(AccelError, match="branch 615 has no proprietary module"):
        plan_installer(create_node(), versions={"nvidia": "615"}, nvidia_flavour="proprietary")


@pytest.mark.parametrize(
    ("device_id", "last_branch"), [("0x102d", 470), ("0x118f", 470), ("0x0ff2", 470), ("0x128b", 470), ("0x1091", 390)]
)
def test_kepler_and_fermi_require_legacy_branch(create_node, device_id, last_branch):
    node = create_node("V100")
    node.add_card("0000:99:00.0", "0x10de", device_id, "0x030200")
    with pytest.raises(AccelError, match=f"it needs {last_branch} or earlier"):
        plan_installer(node)
    assert plan_installer(node, versions={"nvidia": last_branch}).request.version == str(last_branch)
    legacy_packages = ["nvidia-tesla-470-kernel-dkms"]
    assert (
        list_names(plan_installer(node, "Debian 12", packages={"nvidia": legacy_packages}).request.packages)
        == legacy_packages
    )


@pytest.mark.parametrize("name", ["nouveau", "NovaCore", "nova-core"])
def test_in_tree_drivers_are_blocked_instead_of_rejected(create_node, name):
    node = create_node()
    node.add_card("0000:99:00.0", "0x10de", "0x2330", "0x030200", driver=name)
    assert preflight.find_conflicting_drivers(plan_installer(node).backend) == [name]


@pytest.mark.parametrize("system", ["Debian 12", "Debian 13"])
def test_installed_open_module_is_kept_on_debian(create_node, system):
    node = create_node()
    node.install_tool("/usr/local/sbin/modinfo", "echo filename: /nvidia.ko; echo license: Dual MIT/GPL")
    installer = plan_installer(node, system)
    assert installer.backend.list_replacement_reasons() == []
    assert list_names(installer.request.packages)[0] == "nvidia-open-kernel-dkms"
    assert "nvidia-open-kernel-dkms" not in installer.request.conflicts


@pytest.mark.parametrize(
    ("available_versions", "module"),
    [
        (["535.309.01-0+deb12u1", "535.261.03-1"], "nvidia-kernel-dkms"),
        (["550.163.01-2"], "nvidia-kernel-dkms"),
        (["580.95.05-1"], "nvidia-open-kernel-dkms"),
        ([], "nvidia-kernel-dkms"),
    ],
)
def test_flavor_follows_branch_of_debian_mirror(create_node, monkeypatch, available_versions, module):
    node, requests = create_node(), []
    available = [Package("nvidia-smi", version) for version in available_versions]
    monkeypatch.setattr(PackageInstallation, "find_available_versions", lambda *_arguments: available)
    monkeypatch.setattr(
        PackageInstallation,
        "simulate_installation",
        lambda installation, _fetcher: requests.append(installation.request),
    )
    monkeypatch.setattr(preflight, "check_disk_space", lambda *_arguments: None)
    mirror = {"url": "https://mirror.invalid", "suite": "./", "key": "key.asc"}
    installer, facts = (
        plan_installer(node, "Debian 12", repository=mirror, install=True),
        node.get_facts()["drivers"]["nvidia"],
    )
    DriverManager(
        installer.backend, facts, installer.distribution, ChangeRecorder(node.host, check_mode=False), None
    ).plan_upgrade()
    assert [list_names(request.packages)[0] for request in requests] == [module]


@pytest.mark.parametrize(
    ("stderr", "error_type"),
    [("nv-pci.c:223:9: error: too few arguments", CompileError), ("make: g++: No such file", AccelError)],
)
def test_compile_module_raises_compile_error_only_for_compiler_error(create_node, stderr, error_type):
    node = create_node()
    node.write_files({f"/lib/modules/{kernel.get_running_release(node.host)}/build/Makefile": ""})
    node.install_tool("/usr/bin/make", "")
    node.install_tool("/usr/bin/nice", f"echo '{stderr}' >&2; exit 2")
    with pytest.raises(AccelError) as raised:
        build_backend(node).compile_module(None, [], "driver.run")
    assert raised.type is error_type
    assert stderr in str(raised.value)

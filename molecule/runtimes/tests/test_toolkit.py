import hashlib

import pytest
from lab import cluster, repository, toolkit_packages
from lab.cluster import Pod
from lab.settings import SOURCE
from lab.shell import wait_until

NODE, CONFIG = "one-six", "/etc/containerd/config.toml"
ORIGINAL_CONFIG = (SOURCE / f"node_files{CONFIG}").read_text()
TOOLKIT_CONFIG = "/etc/nvidia-container-runtime/config.toml"
READ_STATE = "cat /etc/containerd/config.toml; dpkg-query -W; ls /etc/apt/*.d /var/lib/accel/*runtime* 2>&1"
READ_STATE_WITH_CDI = f"{READ_STATE}; ls /run/cdi 2>&1"


@pytest.fixture
def run_toolkit(run_playbook):
    """Return a function that runs the role on one node, or its `task_files` for upgrade.yml and uninstall.yml."""

    def run_role(name, *arguments, task_files=None, **variables):
        if task_files:
            playbook = "molecule/runtimes/task_files.yml"
            return run_playbook("--limit", name, *arguments, playbook=playbook, task_files=task_files, **variables)
        return run_playbook("--limit", name, "--tags=toolkit", *arguments, **variables)

    return run_role


@pytest.fixture
def scan_problem_codes(run_module):
    def scan_node():
        return sorted(
            problem["code"] for problem in run_module(NODE, "device_scan")["ansible_facts"]["accel"]["problems"]
        )

    return scan_node


@pytest.fixture
def node_without_agent(get_host):
    host = get_host("one-seven")
    host.check_output("systemctl disable --now accel-agent")
    yield "one-seven"
    host.check_output("systemctl enable --now accel-agent")
    wait_until("the agent's CDI specs", lambda: host.run("ls /run/cdi/*").succeeded)
    cluster.wait_for_devices("one-seven", {"nvidia.com/gpu": 1})


def list_cards(pod):
    return {name for name in pod.list_device_nodes() if name[-1].isdigit()}


def list_runtime_classes():
    return {item["metadata"]["name"] for item in cluster.get_object("runtimeclasses")["items"]}


def build_artifact(path):
    return {"src": str(path), "checksum": f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"}


def test_visible_devices_env_grants_devices_only_to_privileged_pod(get_host):
    """The image sets NVIDIA_VISIBLE_DEVICES=all."""
    sys_admin = {"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}
    pods = [
        Pod.create(NODE, {}),
        Pod.create(NODE, {}, runtimeClassName="nvidia"),
        Pod.create(NODE, {"nvidia.com/gpu": 1}, runtimeClassName="nvidia"),
        Pod.create(NODE, {}, runtimeClassName="nvidia", container=sys_admin),
    ]
    with pods[0], pods[1], pods[2], pods[3]:
        assert [len(list_cards(pod)) for pod in pods] == [0, 0, 1, 2]
        get_host(NODE).check_output("systemctl daemon-reload")
        assert pods[2].can_open_device(list_cards(pods[2]).pop())


def test_all_packages_are_pinned_at_configured_version(get_host):
    names = " ".join({name for name, _version in toolkit_packages.build_package_trees()})
    candidates = get_host(NODE).check_output(f"apt-cache policy {names} | grep Candidate")
    assert candidates.split() == ["Candidate:", "1.19.0-1"] * 4


@pytest.mark.slow
def test_overwritten_config_is_reported_and_repaired(run_toolkit, scan_problem_codes, get_host):
    host = get_host(NODE)
    host.check_output(f"printf %s %s > {CONFIG} && systemctl restart containerd", "%s", ORIGINAL_CONFIG)
    state_before = host.file(CONFIG).content, host.check_output("pidof containerd")
    assert scan_problem_codes() == ["handler-missing"]
    failure = run_toolkit(NODE, accel_toolkit_edit_config=False).get_failure(NODE)
    assert "Have your cluster's installer add it" in failure
    assert (host.file(CONFIG).content, host.check_output("pidof containerd")) == state_before
    assert run_toolkit(NODE).count_changes(NODE) == 1
    assert scan_problem_codes() == []


@pytest.mark.slow
def test_scan_reports_legacy_files_and_cgroup_driver_mismatch(run_toolkit, scan_problem_codes, get_host, write_file):
    write_file(NODE, "/usr/share/containers/oci/hooks.d/oci-nvidia-hook.json", "{}")
    write_file(NODE, "/usr/bin/nvidia-docker-plugin", "")
    stale_spec = "containerEdits:\n  mounts:\n  - hostPath: /usr/lib/libcuda.so.535.54.03\n"
    write_file(NODE, "/etc/cdi/nvidia.yaml", stale_spec)
    get_host(NODE).check_output(
        f"sed -i '/runtimes.nvidia/,${{/SystemdCgroup/d}}' {CONFIG} && systemctl restart containerd"
    )
    legacy_codes = ["cdi-spec-stale", "legacy-hook", "nvidia-docker-1"]
    assert scan_problem_codes() == sorted([*legacy_codes, "cgroup-driver-mismatch"])
    assert run_toolkit(NODE).count_changes(NODE) == 1
    assert scan_problem_codes() == legacy_codes


@pytest.mark.slow
def test_default_vendor_runtime_is_error_only_with_visible_devices_env(run_toolkit, run_module, scan_problem_codes):
    run_module(NODE, "runtime_config", name="nvidia", default=True)
    assert scan_problem_codes() == []
    assert "every pod on this node needs" in run_toolkit(NODE, task_files=["absent"]).output
    assert run_toolkit(NODE, accel_allow_device_variable=True).count_changes(NODE) == 1
    assert scan_problem_codes() == ["default-runtime-open"]
    with Pod.create(NODE, {}) as pod:
        assert len(list_cards(pod)) == 2
    assert run_module(NODE, "runtime_config", name="nvidia", default=False)["restarted"]
    assert run_toolkit(NODE).count_changes(NODE) == 1


@pytest.mark.slow
def test_version_change_is_reported_and_applied_only_by_upgrade(run_toolkit, get_host):
    site_result = run_toolkit(NODE, accel_toolkit_nvidia_version="1.20")
    assert site_result.count_changes(NODE) == 0
    assert "upgrade.yml would move" in " ".join(site_result.output.split())
    # The second upgrade must change nothing.
    result = run_toolkit(NODE, task_files=["pending", "upgrade", "upgrade"], accel_toolkit_nvidia_version="1.20")
    assert result.count_changes(NODE) == 1
    assert "from 1.19.0-1 to 1.20" in result.output.partition("Show the pending changes")[2]
    assert get_host(NODE).package("libnvidia-container1").version == "1.20.3-1"
    assert run_toolkit(NODE, task_files=["upgrade"]).count_changes(NODE) == 1


@pytest.mark.slow
def test_unquoted_version_is_rejected(run_toolkit):
    assert "Put it in quotes" in run_toolkit(NODE, accel_toolkit_nvidia_version=1.20).get_failure(NODE)


@pytest.mark.slow
def test_vendor_plugin_gets_cdi_and_boot_links(run_toolkit, get_host, node_without_agent):
    name, host = node_without_agent, get_host(node_without_agent)
    state_before = host.run(READ_STATE_WITH_CDI).stdout
    assert run_toolkit(name, "--check", "--diff", accel_provider="vendor").count_changes(name) > 0
    assert host.run(READ_STATE_WITH_CDI).stdout == state_before
    assert run_toolkit(name, accel_provider="vendor").count_changes(name) > 0
    assert run_toolkit(name, accel_provider="vendor").count_changes(name) == 0
    assert "enable_cdi = true" in host.file(CONFIG).content_string
    toolkit_settings = host.file(TOOLKIT_CONFIG).content_string.splitlines()
    assert "accept-nvidia-visible-devices-as-volume-mounts = true" in toolkit_settings
    cluster.reboot_node(name)
    assert host.file("/dev/char/195:0").linked_to == "/dev/nvidia0"
    assert run_toolkit(name, task_files=["absent"], accel_provider="vendor").count_changes(name) > 0
    assert "nvidia" in list_runtime_classes()  # another Node has NVIDIA devices
    assert not host.file("/etc/systemd/system/accel-dev-char.service").exists


@pytest.mark.slow
def test_installer_and_package_file_are_installed_upgraded_and_removed(run_toolkit, get_host, tmp_path):
    installer = tmp_path / "Ascend-docker-runtime_7.0.0_linux-x86_64.run"
    installer.write_text(toolkit_packages.ASCEND_INSTALLER)
    repository.build_deb(
        "enflame-toolkit", "1", {"/usr/bin/enflame-container-runtime": toolkit_packages.RUNTIME}, tmp_path
    )
    files = {"ascend": [build_artifact(installer)], "enflame": [build_artifact(next(tmp_path.glob("*.deb")))]}
    variables = {"accel_toolkit_runtime": True, "accel_toolkit_files": files, "accel_toolkit_repository": {}}
    host, state_before = get_host("two"), get_host("two").run(READ_STATE).stdout
    assert "set accel_toolkit_accept_eula" in run_toolkit("two", **variables).get_failure("two")
    variables["accel_toolkit_accept_eula"] = True
    assert run_toolkit("two", **variables).count_changes("two") > 0
    assert run_toolkit("two", **variables).count_changes("two") == 0
    assert not host.file("/etc/docker/daemon.json").exists
    for vendor, card_count in (("ascend", 1), ("enflame", 0)):  # Ascend's runtime cannot ignore the variable
        container = {"env": [{"name": f"{vendor.upper()}_VISIBLE_DEVICES", "value": "all"}]}
        with Pod.create("two", {}, runtimeClassName=vendor, container=container) as pod:
            assert len(list_cards(pod)) == card_count
    installer.write_text(toolkit_packages.ASCEND_INSTALLER + "touch $home/newer\n")
    files["ascend"] = [build_artifact(installer)]
    assert run_toolkit("two", task_files=["upgrade"], **variables).count_changes("two") == 1
    assert host.file("/usr/local/Ascend/Ascend-Docker-Runtime/newer").exists
    assert run_toolkit("two", task_files=["absent"]).count_changes("two") > 0
    assert host.run(READ_STATE).stdout == state_before
    assert not host.file("/usr/local/Ascend/Ascend-Docker-Runtime").exists
    assert not list_runtime_classes() & {"ascend", "enflame"}


@pytest.mark.slow
def test_removal_fails_while_pod_uses_handler(run_toolkit, get_host):
    with Pod.create(NODE, {}, runtimeClassName="nvidia") as pod:
        assert f"default/{pod.name}" in run_toolkit(NODE, task_files=["absent"], accel_wait_timeout=0).output
        assert get_host(NODE).exists("nvidia-container-runtime")


@pytest.mark.destructive
def test_removal_waits_for_terminating_pod_and_restores_config(run_toolkit, get_host):
    host = get_host(NODE)
    with Pod.create(NODE, {}, runtimeClassName="nvidia"):
        pass
    assert run_toolkit(NODE, task_files=["absent"]).count_changes(NODE) > 0
    assert not host.exists("nvidia-container-runtime")
    assert not host.file(TOOLKIT_CONFIG).exists
    assert host.file(CONFIG).content_string == ORIGINAL_CONFIG
    assert host.run("ls /var/lib/accel/runtime-edits.json /etc/apt/*.d/accel* /run/cdi/*").stdout == ""

"""site.yml adds the video libraries to a driver that an earlier release installed without them."""

import json

import pytest

pytestmark = pytest.mark.slow
RECORD_PATH = "/var/lib/accel/packages.json"
PINS_PATH = "/etc/apt/preferences.d/accel-driver-nvidia.pref"
LIBRARIES = {
    "debian": ["libnvcuvid1", "libnvidia-encode1", "libnvidia-nvvm4"],
    "ubuntu": ["libnvidia-decode-580-server", "libnvidia-encode-580-server"],
}
STATE_COMMAND = (
    f"dpkg-query --show; cat {RECORD_PATH} {PINS_PATH}; systemctl show --property=MainPID nvidia-persistenced"
)


def remove_libraries(host, names):
    document = json.loads(host.file(RECORD_PATH).content_string)
    record = document["owners"]["driver-nvidia"]
    for key in ("added", "named", "pinned"):
        record[key] = [name for name in record[key] if name not in names]
    host.check_output(f"dpkg --purge {' '.join(names)} && echo %s > {RECORD_PATH}", json.dumps(document))


def test_missing_libraries_are_added_at_installed_version_without_upgrade(
    provisioned_nodes, run_driver_role, run_task_file, read_step_result, get_host
):
    expected = {name: get_host(name).check_output(STATE_COMMAND) for name in LIBRARIES}
    with provisioned_nodes.modify():
        for name, libraries in LIBRARIES.items():
            remove_libraries(get_host(name), libraries)
        # The other three nodes match the inventory, so nothing is pending on them either.
        result = run_task_file("pending", provisioned_nodes.names)
        assert result.status == 0, result.output
        assert [read_step_result(name)["pending"] for name in provisioned_nodes.names] == [[]] * 5

        get_host("ubuntu").check_output("sed -i s/^deb/#deb/ /etc/apt/sources.list")
        try:
            result = run_driver_role(list(LIBRARIES))
        finally:
            get_host("ubuntu").check_output("sed -i s/^#// /etc/apt/sources.list")
        assert (result.count_changes("debian"), result.count_changes("ubuntu")) == (1, 0)
        warning = "libnvidia-encode-580-server cannot be added to the nvidia driver 580.178.04"
        assert warning in " ".join(result.output.split())

        result = run_driver_role(list(LIBRARIES))
        assert (result.count_changes("debian"), result.count_changes("ubuntu")) == (0, 1)
    assert {name: get_host(name).check_output(STATE_COMMAND) for name in LIBRARIES} == expected

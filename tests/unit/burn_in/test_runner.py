"""A node's burn-in from the scan to the results, with real worker processes on the stub libcuda."""

import json
import os

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._backend.burn_in import Card
from ansible_collections.accel.k8s.plugins.module_utils._burn_in import job
from ansible_collections.accel.k8s.plugins.module_utils._burn_in.evaluation import compare_siblings
from ansible_collections.accel.k8s.plugins.module_utils._burn_in.request import BurnInRequest
from ansible_collections.accel.k8s.plugins.module_utils._burn_in.result import find_problems, get_node_verdict
from ansible_collections.accel.k8s.plugins.module_utils._burn_in.runner import plan_burn_in
from ansible_collections.accel.k8s.plugins.module_utils._errors import AccelError
from ansible_collections.accel.k8s.plugins.module_utils._kubelet.kubelet import Kubelet
from ansible_collections.accel.k8s.plugins.module_utils._kubelet.pod_resources import DeviceAllocation
from ansible_collections.accel.k8s.plugins.module_utils._model.device import Device
from ansible_collections.accel.k8s.plugins.module_utils._vendors.nvidia import burn_in as nvidia_burn_in
from ansible_collections.accel.k8s.plugins.module_utils._vendors.nvidia.cuda import suite
from lab.hardware.model import Link


def list_statuses(results):
    return [result["cause"] or result["status"] for result in results]


def test_burn_in_names_each_defective_card(cuda_machine, run_tests):
    faults = (None, "bit-flip", "slow", None, "miscalculation", "peer-corruption", "no-execution", "cuda-error")
    results = run_tests(cuda_machine(*faults))
    assert list_statuses(results) == ["failed" if fault else "passed" for fault in faults]
    reasons = dict(zip(faults, (result["reason"] for result in results)))
    assert reasons["bit-flip"] == "memory: wrong words in 3 MiB: 1 (differing bits 0x20)"
    assert "arithmetic: 30000.0 GFLOP/s is 50% below its siblings' 60000.0" in reasons["slow"]
    assert reasons["miscalculation"].startswith("arithmetic: wrong results: 1")
    assert "peer copy: with 0000:1a:00.0: wrong words after the copy" in reasons["peer-corruption"]
    assert "the self-test counted 0 of 1" in reasons["no-execution"]
    assert "cuCtxSynchronize returned CUDA_ERROR_ECC_UNCORRECTABLE (214)" in reasons["cuda-error"]
    assert results[0]["measurements"] == {
        "memory": 2800,
        "arithmetic": 60000,
        "host_to_device": 55,
        "device_to_host": 52,
        "peer": 185,
    }
    (problem,) = find_problems(results)
    assert [result["id"] in problem.message for result in results] == list(map(bool, faults))


@pytest.mark.parametrize(("has_all_cards", "expected_metrics"), [(True, ["peer"]), (False, [])])
def test_peer_bandwidth_is_compared_only_among_all_cards(has_all_cards, expected_metrics):
    cards = [Card(Device("id", "nvidia", "", "H100"), measurements={"peer": rate}) for rate in (370, 360, 25)]
    compare_siblings(cards, 20, has_all_cards=has_all_cards)
    assert [card.lagging_metrics for card in cards] == [[], [], expected_metrics]


def test_hung_card_fails_at_timeout(cuda_machine, run_tests, monkeypatch):
    monkeypatch.setattr(suite, "WORKER_GRACE_PERIOD", 0.5)
    (result,) = run_tests(cuda_machine("cuda-hang"))
    assert result["status"] == "failed"
    assert "memory: it did not finish within" in result["reason"]


def test_card_that_cuda_cannot_initialize_does_not_pass(cuda_machine, run_tests):
    node = cuda_machine(None)
    node.write_files({f"/var/lib/lab/cuda/{node.get_scan_result().devices[0].id}": ""})  # the stub's cuInit then fails
    (result,) = run_tests(node, commands={"nvidia": "true"})
    assert (result["cause"], result["reason"]) == ("incomplete", "memory: cuInit returned an unknown error (1)")


def test_partitioned_card_is_tested_through_its_instances(cuda_machine, run_tests):
    results = run_tests(cuda_machine(None, "bit-flip", slices=["3g.40gb", "3g.40gb"]))
    assert list_statuses(results) == ["passed", "failed"]
    assert results[0]["id"].startswith("GPU-")
    assert (results[0]["model"], results[0]["measurements"]["memory"]) == ("NVIDIA H100 80GB HBM3 MIG 3g.40gb", 5600)


def test_device_without_test_is_untested(machine, run_tests):
    node = machine(
        {"vendor": "nvidia", "model": "T4"}, {"vendor": "ascend", "model": "910"}, {"vendor": "amd", "model": "MI300X"}
    )
    results = run_tests(node)
    assert list_statuses(results) == ["no-test"] * 3
    for result, expected_text in zip(results, ("libcuda.so.1", "accel_burn_in_commands.ascend", "rvs is not in")):
        assert expected_text in result["reason"]
    assert get_node_verdict(results, is_whole_node=True, accept_untested=False) == "untested"
    assert get_node_verdict(results, is_whole_node=True, accept_untested=True) == "passed"
    assert get_node_verdict(results, is_whole_node=False, accept_untested=True) == "untested"


def test_only_idle_and_healthy_cards_are_tested(machine, run_tests, monkeypatch, tmp_path):
    node = machine("nvidia", "H100", 6)
    devices = node.get_scan_result().devices
    allocation = DeviceAllocation("ml/train", "nvidia.com/gpu", f"{devices[0].id}::1", "main")
    monkeypatch.setattr(Kubelet, "list_allocations", lambda _self: [allocation])
    for pid, command, device in ((70, "python", devices[1]), (71, "nvidia-persiste", devices[4])):
        node.write_files(
            {f"/proc/{pid}/comm": command, f"/proc/{pid}/fd/3": Link(f"{node.root}{device.device_nodes[0]}")}
        )
    node.control_hardware("card", 2, "sick")
    options = {
        "devices": [device.pci.removeprefix("0000:") for device in devices[:4]] + [devices[4].id, "GPU-typo"],
        "disabled_devices": [{"device": devices[3].pci, "reason": "ticket"}],
        "commands": {"nvidia": f'echo "$ACCEL_DEVICE_ID" >> "{tmp_path}/tested"'},
    }
    results = run_tests(node, **options)
    assert list_statuses(results) == ["busy", "busy", "unhealthy", "disabled", "passed", "absent"]
    assert [result["reason"] for result in results[:2]] == [
        "it is in use by pod ml/train",
        "it is in use by python (pid 70)",
    ]
    assert [problem.code for problem in find_problems(results)] == ["burn-in-untested", "burn-in-no-match"]
    assert get_node_verdict(results[3:5], is_whole_node=True, accept_untested=False) == "passed"
    assert get_node_verdict(results[:1] + results[4:5], is_whole_node=True, accept_untested=True) == "untested"
    plan = plan_burn_in(node.host, BurnInRequest.from_dict(options))
    assert (plan["devices"][4]["cause"], plan["is_whole_node"]) == ("check-mode", False)
    assert (tmp_path / "tested").read_text().split() == [devices[4].id]


def test_site_command_decides_by_exit_status(machine, run_tests):
    command = "case $ACCEL_DEVICE_PCI in *1d:*) echo bad sum; exit 3;; *20:*) no-such-tool;; esac"
    results = run_tests(machine("ascend", "910", 3), commands={"Ascend": command})
    assert list_statuses(results) == ["passed", "failed", "incomplete"]
    assert results[1]["reason"] == "site command: exit status 3: bad sum"


def test_site_command_fails_at_timeout(machine, run_tests):
    (result,) = run_tests(machine("amd", "MI300X", 1), commands={"amd": "sleep 60 # secret"}, tool_timeout=0.1)
    assert (result["status"], result["reason"]) == ("failed", "site command: it did not finish within 0.1 s")


def test_errors_during_tests_fail_card(machine, run_tests):
    node = machine("amd", "MI300X", 4)
    counter_file = "sys/bus/pci/devices/$ACCEL_DEVICE_PCI"
    node.write_files({"/sys/bus/pci/devices/0000:20:00.0/aer_dev_nonfatal": "TOTAL_ERR_NONFATAL 4\n"})
    node.write_files({"/sys/bus/pci/devices/0000:23:00.0/aer_dev_nonfatal": "TOTAL_ERR_NONFATAL 4\n"})
    node.write_files(
        {f"/sys/bus/pci/devices/0000:{bus}:00.0/ras/umc_err_count": "ue: 0\nce: 2\n" for bus in ("1a", "1d")}
    )
    command = f"""cd "{node.root}/{counter_file}"; case $ACCEL_DEVICE_PCI in
        *1a:*) printf 'ue: 0\\nce: 9\\n' > ras/umc_err_count;;
        *1d:*) printf 'ue: 1\\nce: 2\\n' > ras/umc_err_count;;
        *20:*) echo TOTAL_ERR_NONFATAL 6 > aer_dev_nonfatal;;
    esac"""
    results = run_tests(node, commands={"amd": command})
    assert list_statuses(results) == ["passed", "failed", "failed", "passed"]
    assert results[0]["counters"]["correctable RAS errors"] == 7
    assert "health after the tests: uncorrectable memory errors: 1" in results[1]["reason"]
    assert results[2]["reason"] == "error counters: uncorrectable non-fatal PCIe errors increased by 2"


def test_error_counters_are_parsed_from_real_capture(samples):
    counters = nvidia_burn_in.parse_error_counters((samples / "nvidia/h100-host/smi-q-x.xml").read_text())
    assert [dict(values) for values in counters.values()] == [
        {"correctable ECC errors": 0, "uncorrectable ECC errors": 0, "PCIe replays": 0}
    ]


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ({"tolerance_percent": 0}, "Give 1 to 100"),
        ({"tool_timeout": 0}, "above 0"),
        ({"devices": [2460.0]}, "in quotes"),
        ({"commands": {"nvdia": "true"}}, "Choose from"),
        ({"commands": {"amd": ["a", "b"]}}, "not a shell command"),
    ],
)
def test_request_rejects_invalid_option(options, expected_text):
    with pytest.raises(AccelError, match=expected_text):
        BurnInRequest.from_dict(options)


def test_job_is_joined_or_refused_while_it_runs(machine, tmp_path):
    node, fifo = machine("ascend", "910", 1), tmp_path / "fifo"
    os.mkfifo(fifo)
    params = {"commands": {"ascend": f'cat "{fifo}" # secret'}}
    job_id = job.start_job(node.host, params)
    with fifo.open("w"):  # returns once the command runs, which then waits for the end of the file
        assert job.wait_for_job(node.host, job_id, 0)["stage"] == "site command on 1 device(s)"
        assert job.start_job(node.host, params) == job_id
        with pytest.raises(AccelError, match=r"other options.*`kill \d+`") as error:
            job.start_job(node.host, {})
        assert error.value.details == {"has_other_job": True}
    assert list_statuses(job.wait_for_job(node.host, job_id, 30)["result"]["devices"]) == ["passed"]
    assert "secret" not in json.dumps(job.STATE_FILE.read(node.host))

    job.STATE_FILE.store(node.host, {"job_id": job_id, "stage": "memory test"})
    with pytest.raises(AccelError, match="killed at the stage: memory test"):
        job.wait_for_job(node.host, job_id, 30)
    node.host.path(job.STATE_FILE.path).unlink()
    with pytest.raises(AccelError, match="has rebooted"):
        job.wait_for_job(node.host, job_id, 30)

from ansible_collections.accel.k8s.plugins.module_utils._model.device import Device, Fault


def create_device():
    return Device("0", "acme", "acme.com/npu")


def test_reason_is_message_of_first_error():
    device = create_device()
    device.add_fault(Fault("device-warning", "fan is slow", severity="warning"))
    assert (device.healthy, device.reason) == (True, None)
    device.mark_unhealthy("memory errors", recovery_action="reset")
    device.mark_unhealthy("device node is missing")
    assert (device.healthy, device.reason, len(device.faults)) == (False, "memory errors", 3)
    assert (device.to_dict()["health"], device.to_dict()["reason"]) == ("unhealthy", "memory errors")


def test_add_fault_ignores_duplicate():
    device = create_device()
    device.mark_unhealthy("memory errors")
    device.mark_unhealthy("memory errors")
    assert device.faults == (Fault("device-unhealthy", "memory errors"),)


def test_with_fault_leaves_original_unchanged():
    device = create_device()
    assert device.with_fault("memory errors").reason == "memory errors"
    assert device.with_fault(None) == device == create_device()


def test_kernel_faults_have_error_number_and_recovery_action(machine):
    node = machine("nvidia", "H100")
    node.write_files({"/run/accel/faults.json": '{"version": 1}'})
    for number in (13, 48, 95):
        node.control_hardware("xid", 0, number)
    (device,) = node.get_scan_result().devices
    assert [(fault.code, fault.error_number, fault.recovery_action) for fault in device.faults] == [
        ("xid", 48, "reset"),
        ("xid", 95, "reset"),
    ]

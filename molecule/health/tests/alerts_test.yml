---
# For `promtool test rules`.
rule_files: [../../../docs/examples/alerts.yml]
tests:
  - name: A lost card fires without a gap through a reboot, until it is replaced
    interval: 1m
    input_series:
      - series: 'up{job="accel", instance="n:9400"}'
        values: 1x9 0x19 1x20
      # The label `device` disappears with the card.
      - series: 'accel_device_healthy{instance="n:9400", hostname="n", UUID="GPU-a", pci_bus_id="3B", serial="165", device="nvidia0"}'
        values: 1 0x4 stale
      - series: 'accel_device_healthy{instance="n:9400", hostname="n", UUID="GPU-a", pci_bus_id="3B", serial="165"}'
        values: _x6 0x3 stale _x19 0x9 stale
      - series: >-
          accel_device_fault{instance="n:9400", hostname="n", UUID="GPU-a", pci_bus_id="3B", serial="165",
          code="xid", severity="error", recovery_action="reboot", error_number="79"}
        values: _ 1x8 stale
      - series: 'accel_device_healthy{instance="n:9400", hostname="n", UUID="GPU-b", pci_bus_id="3B", serial="166"}'
        values: _x40 1x10
    alert_rule_test:
      - {eval_time: 2m, alertname: AccelDeviceUnhealthy, exp_alerts: []}
      - eval_time: 6m
        alertname: AccelDeviceUnhealthy
        exp_alerts:
          - exp_labels: {severity: critical, instance: "n:9400", hostname: "n", UUID: GPU-a, pci_bus_id: 3B, serial: "165"}
            exp_annotations:
              summary: GPU-a on n at 3B, serial 165, is not offered to pods.
              description: "xid 79 (recovery action: reboot). `kubectl describe node` has the details."
      - {eval_time: 40m, alertname: AccelDeviceUnhealthy, exp_alerts: []}
    promql_expr_test:
      # It has fired in each minute from 3 to 39.
      - expr: sum(count_over_time(ALERTS{alertname="AccelDeviceUnhealthy", alertstate="firing"}[1h]))
        eval_time: 50m
        exp_samples: [{labels: "{}", value: 37}]

  - name: Each kind of fault fires only its own alert
    interval: 1m
    input_series:
      - {series: 'accel_device_healthy{instance="n", UUID="disabled"}', values: 0x20}
      - {series: 'accel_device_fault{instance="n", UUID="disabled", code="device-disabled", severity="error"}', values: 1x20}
      - {series: 'accel_device_healthy{instance="n", UUID="lost"}', values: 0x20}
      - {series: 'accel_device_fault{instance="n", UUID="lost", code="device-disabled", severity="error"}', values: 1x20}
      - {series: 'accel_device_fault{instance="n", UUID="lost", code="device-lost", severity="error"}', values: 1x20}
      - {series: 'accel_device_healthy{instance="n", UUID="hot"}', values: 1x20}
      - {series: 'accel_device_fault{instance="n", UUID="hot", code="thermal-slowdown", severity="warning"}', values: 1x20}
      - {series: 'accel_device_healthy{instance="n", UUID="partitioned", slice="1"}', values: 0x20}
      - {series: 'accel_device_healthy{instance="n", UUID="partitioned", slice="2"}', values: 0x20}
      - {series: 'accel_problems{instance="n", code="device-unhealthy", severity="error"}', values: 2x20}
      - {series: 'accel_problems{instance="n", code="count-dropped", severity="error"}', values: 1x20}
      - {series: 'accel_problems{instance="n", code="node-publish-failed", severity="warning"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname, UUID, code) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="AccelDeviceDisabled", UUID="disabled"}', value: 1}
          - {labels: '{alertname="AccelDeviceDisabled", UUID="lost"}', value: 1}
          - {labels: '{alertname="AccelDeviceUnhealthy", UUID="lost"}', value: 1}
          - {labels: '{alertname="AccelDeviceUnhealthy", UUID="partitioned"}', value: 1}
          - {labels: '{alertname="AccelDeviceDegraded", UUID="hot", code="thermal-slowdown"}', value: 1}
          - {labels: '{alertname="AccelNodeProblem", code="count-dropped"}', value: 1}
          - {labels: '{alertname="AccelHealthNotPublished", code="node-publish-failed"}', value: 1}

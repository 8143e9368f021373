---
# A card is identified by the five labels in each `by` clause. The others can change when it leaves the bus.
groups:
  - name: accel
    rules:
      - alert: AccelAgentDown
        expr: up{job="accel"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The agent on {{ $labels.instance }} does not answer, so new pods may get no devices."
      # The second operand excludes a device whose only error is that it is disabled.
      # The last keeps the alert firing while the node cannot be scraped, as during a reboot.
      - alert: AccelDeviceUnhealthy
        expr: |
          group by (instance, hostname, UUID, pci_bus_id, serial) (
            accel_device_healthy == 0
            unless on (instance, UUID, slice) (
              accel_device_fault{code="device-disabled"}
              unless on (instance, UUID, slice) accel_device_fault{severity="error", code!="device-disabled"}
            )
            or ALERTS{alertname="AccelDeviceUnhealthy", alertstate="firing"} and on (instance) up{job="accel"} == 0
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: &card_summary >-
            {{ $labels.UUID }} on {{ $labels.hostname }}{{ with $labels.pci_bus_id }} at {{ . }}{{ end }}
            {{- with $labels.serial }}, serial {{ . }},{{ end }} is not offered to pods.
          description: >-
            {{ range printf `group by (code, error_number, recovery_action)
            (accel_device_fault{instance=%q, UUID=%q, severity="error"})` $labels.instance $labels.UUID
            | query | sortByLabel "code" }}{{ .Labels.code }}{{ with .Labels.error_number }} {{ . }}{{ end }}
            (recovery action: {{ .Labels.recovery_action }}). {{ end }}`kubectl describe node` has the details.
      - alert: AccelDeviceDegraded
        expr: group by (instance, hostname, UUID, pci_bus_id, serial, code) (accel_device_fault{severity="warning"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.UUID }} on {{ $labels.hostname }} reports {{ $labels.code }}, and is still offered to pods."
      - alert: AccelDeviceDisabled
        expr: group by (instance, hostname, UUID, pci_bus_id, serial) (accel_device_fault{code="device-disabled"})
        for: 2m
        labels: {severity: info}
        annotations:
          summary: *card_summary
      - alert: AccelNodeProblem
        expr: accel_problems{severity="error"} > 0 unless on (instance, code) accel_device_fault unless accel_problems{code="device-unhealthy"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has the problem {{ $labels.code }}. `accel-agent status` gives the fix."
      - alert: AccelHealthNotPublished
        expr: accel_problems{code="node-publish-failed"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.instance }} cannot update its Node, so kubectl shows old health."
      - alert: AccelReadingsMissing
        expr: accel_tool_up == 0 or time() - accel_sample_timestamp_seconds > 600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A vendor's tool on {{ $labels.instance }} gives no readings."
      - alert: AccelDeviceHot
        expr: max by (instance, hostname, UUID) (DCGM_FI_DEV_GPU_TEMP_CELSIUS or DCGM_FI_DEV_GPU_TEMP) > 87
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.UUID }} on {{ $labels.hostname }} is at {{ $value }} degrees Celsius."
      - alert: AccelMemoryErrors
        expr: max by (instance, hostname, UUID) (DCGM_FI_DEV_ECC_DBE_VOL_TOTAL) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.UUID }} on {{ $labels.hostname }} has had uncorrectable memory errors since its last reset."
      - alert: AccelDeviceHeldIdle
        expr: (DCGM_FI_DEV_GPU_UTIL_RATIO{pod!=""} or DCGM_FI_DEV_GPU_UTIL{pod!=""}) == 0
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} has held {{ $labels.UUID }} for six hours without using it."

---
rule_files: [alerts.yml]
scrape_configs:
  - job_name: accel
    scrape_interval: 30s
    static_configs:
      - targets: ["gpu-1.example.com:9400"]
    metric_relabel_configs:
      # For dashboards that use dcgm-exporter's spelling.
      - {source_labels: [model_name], target_label: modelName}

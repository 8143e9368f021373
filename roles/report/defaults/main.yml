---
accel_report_path: accel-report.html
accel_report_host: ""

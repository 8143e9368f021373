---
accel_status_selector: ""

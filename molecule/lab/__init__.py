"""A real Kubernetes cluster on one machine, with simulated accelerators. See docs/lab.md."""

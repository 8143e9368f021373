"""Simulated accelerators. Standard library only: this package also runs inside the lab's nodes."""

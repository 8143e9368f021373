"""The interface of a vendor's burn-in tests. Each `_vendors/<name>/burn_in.py` exports one `BACKEND`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .._host import Host
from .._model.device import Device

Level = Literal["short", "long"]
OutcomeStatus = Literal["passed", "failed", "incomplete", "skipped"]
"""`skipped` means that the test is not available for the card. `incomplete` keeps the card from passing."""


class Metric(NamedTuple):
    title: str
    unit: str


PEER_METRIC = "peer"
METRICS = {
    "arithmetic": Metric("Arithmetic", "GFLOP/s"),
    "memory": Metric("Memory bandwidth", "GB/s"),
    "host_to_device": Metric("Copy from the host", "GB/s"),
    "device_to_host": Metric("Copy to the host", "GB/s"),
    PEER_METRIC: Metric("Peer copy", "GB/s"),
}
"""The keys of `Card.measurements`. A higher value is better."""


class Outcome(NamedTuple):
    test: str
    status: OutcomeStatus
    message: str | None = None


@dataclass
class Card:
    """A physical device, and the results of its tests so far."""

    device: Device
    partitions: list[Device] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    measurements: dict[str, float] = field(default_factory=dict)
    lagging_metrics: list[str] = field(default_factory=list)
    counter_increases: dict[str, int] = field(default_factory=dict)

    @property
    def configuration(self) -> str:
        """The model and the partitions. Cards with the same value are expected to perform alike."""
        models = sorted(partition.model or "" for partition in self.partitions) or [self.device.model or ""]
        return " + ".join(dict.fromkeys(models)) or self.device.vendor

    @property
    def has_failed(self) -> bool:
        return any(outcome.status == "failed" for outcome in self.outcomes)

    def add_outcome(self, test: str, status: OutcomeStatus, message: str | None = None) -> None:
        if (outcome := Outcome(test, status, message)) not in self.outcomes:
            self.outcomes.append(outcome)


@dataclass(frozen=True)
class BurnInContext:
    host: Host
    level: Level
    seconds: float
    """The duration of the load."""
    tool_timeout: float
    has_busy_cards: bool
    """Whether a workload uses another card of this vendor."""
    report_progress: Callable[[str], None]


class BurnInBackend:
    """The test methods add outcomes and measurements to `cards`, which are healthy and idle."""

    monitor_processes: Sequence[str] = ()
    """The commands that keep a device open without using it."""

    def run_load_tests(self, context: BurnInContext, cards: list[Card]) -> None:
        """Run the tests that need only the driver."""

    def run_vendor_tool(self, context: BurnInContext, cards: list[Card]) -> None:
        """Run the vendor's diagnostics, if they are installed."""

    def read_error_counters(self, host: Host, cards: list[Card]) -> Mapping[str, Mapping[str, int]]:
        """Return the counters by PCI address and name. An increase fails a card if the name has `uncorrectable`."""
        return {}

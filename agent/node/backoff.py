"""Spreads the requests of many agents over time."""

from __future__ import annotations

import random

MAX_RETRY_DELAY = 30
BURST_SIZE = 30
SECONDS_PER_TOKEN = 2


class Backoff:
    def __init__(self) -> None:
        self._max_delay = 0.0

    def compute_next_delay(self) -> float:
        """Return a random number of seconds. Its upper bound doubles with each call, from 1 to MAX_RETRY_DELAY."""
        self._max_delay = min(MAX_RETRY_DELAY, 2 * self._max_delay or 1)
        return random.uniform(self._max_delay / 2, self._max_delay)

    def reset(self) -> None:
        self._max_delay = 0


class TokenBucket:
    """Limits the rate of updates for a flapping device, or against another writer of the same condition."""

    def __init__(self) -> None:
        self._full_time = float("-inf")

    def take_token(self, now: float) -> float:
        """Take a token and return 0, or return the seconds until there is one."""
        delay = max(0, self._full_time - now - (BURST_SIZE - 1) * SECONDS_PER_TOKEN)
        if not delay:
            self._full_time = max(self._full_time, now) + SECONDS_PER_TOKEN
        return delay

    def return_token(self) -> None:
        self._full_time -= SECONDS_PER_TOKEN

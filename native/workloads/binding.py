"""Ties a rank's output to the run's seed, its device and its start. internal/binding does the same sums in the audit."""

import struct
import time
from dataclasses import dataclass, field

from torch import Tensor

WORD = (1 << 64) - 1
SAMPLES = 4


@dataclass(frozen=True)
class Binding:
    seed: int
    uuid: str
    started_ms: int = field(default_factory=lambda: time.time_ns() // 1_000_000)

    @property
    def _key(self) -> int:
        return _fnv(0xCBF29CE484222325, f"{self.seed} {self.uuid} {self.started_ms}")

    def checked(self, line: str) -> str:
        """Adds the check value to a line of JSON."""
        text = line.removesuffix("}")
        return f'{text},"check":"{_mix(_fnv(self._key, text)):016x}"}}'

    def sample(self, results: Tensor) -> str:
        """Sums up a few of the results, at places that the key chooses."""
        values, total = results.detach().flatten(), 0
        for number in range(SAMPLES if len(values) else 0):
            place = _mix(_mix(self._key) + number * 0x9E3779B97F4A7C15) % len(values)
            total = _mix(total + int.from_bytes(struct.pack(">d", values[place].item()), "big"))
        return f"{total:016x}"


def _fnv(state: int, text: str) -> int:
    """FNV-1a."""
    for byte in text.encode():
        state = (state ^ byte) * 0x100000001B3 & WORD
    return state


def _mix(x: int) -> int:
    """The SplitMix64 finaliser."""
    x &= WORD
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & WORD
    x = (x ^ x >> 27) * 0x94D049BB133111EB & WORD
    return x ^ x >> 31

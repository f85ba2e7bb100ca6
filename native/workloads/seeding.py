"""Random weights and tokens. Each tensor depends only on the seed, its name and the model of the device."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

WEIGHT_DEVIATION = 0.02


@dataclass(frozen=True)
class Seeded:
    seed: int
    device: torch.device
    dtype: torch.dtype = torch.bfloat16

    def generator(self, name: str) -> torch.Generator:
        digest = hashlib.sha256(f"{self.seed}/{name}".encode()).digest()
        return torch.Generator(self.device).manual_seed(int.from_bytes(digest[:7], "big"))

    def normal(self, name: str, size: Sequence[int], deviation: float = WEIGHT_DEVIATION) -> Tensor:
        values = torch.empty(size, dtype=self.dtype, device=self.device)
        return values.normal_(0, deviation, generator=self.generator(name))

    def tokens(self, name: str, size: Sequence[int], vocabulary: int) -> Tensor:
        return torch.randint(vocabulary, size, device=self.device, generator=self.generator(name))

"""Faults that tests inject, to show that the checks find them. Each variable holds a rank's number."""

import os
import time

import torch
from torch import Tensor


def _planted(variable: str, rank: int) -> bool:
    return os.environ.get(variable) == str(rank)


def bit_flip(rank: int, repeat: int, values: Tensor) -> None:
    """Flips the lowest bit of the first value: in the second repeat only, or in every repeat."""
    if _planted("PLANT_STUCK_BIT", rank) or (_planted("PLANT_BIT_FLIP", rank) and repeat == 2):
        values.detach().view(-1).view(torch.uint8)[:1].bitwise_xor_(1)


def wrong(what: str, rank: int, values: Tensor) -> None:
    """Flips one bit of a PRODUCT or a SUM."""
    if _planted(f"PLANT_WRONG_{what}", rank):
        values.view(-1).view(torch.uint8)[:1].bitwise_xor_(1)


def not_finite(rank: int, values: Tensor) -> None:
    if _planted("PLANT_NAN", rank):
        values.detach().view(-1)[:1].fill_(torch.nan)


def slow(rank: int) -> None:
    if _planted("PLANT_SLOW", rank):
        time.sleep(0.03)

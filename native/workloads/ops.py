"""The steps between the matrix products, in plain PyTorch. The CPU runs these, and fused.py is tested against them."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim.adamw import adamw

from workloads.shapes import NORM_EPSILON, ROPE_BASE, Shape

LEARNING_RATE = 1e-4
BETA1, BETA2 = 0.9, 0.95
ADAM_EPSILON = 1e-8
WEIGHT_DECAY = 0.1


def rotary_turns(shape: Shape, sequence: int, device: torch.device) -> Tensor:
    """For each position, and each pair of values in a head, a cosine and a sine."""
    rates = ROPE_BASE ** (-torch.arange(0, shape.head_size, 2, device=device) / shape.head_size)
    angles = torch.outer(torch.arange(sequence, device=device), rates)
    return torch.stack((angles.cos(), angles.sin()), -1)


class Ops:
    """A tensor has one row for each token."""

    def add_norm(self, stream: Tensor, update: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        """Adds to the residual stream. Returns the sum, and its RMS norm."""
        total = stream + update
        return total, F.rms_norm(total.float(), weight.shape, weight.float(), NORM_EPSILON).to(total.dtype)

    def rotate(self, qkv: Tensor, turns: Tensor, shape: Shape) -> tuple[Tensor, Tensor, Tensor]:
        """Splits into queries, keys and values by head, and turns the first two by their position."""
        q, k, v = qkv.unflatten(1, (-1, shape.head_size)).split([shape.heads, shape.kv_heads, shape.kv_heads], 1)

        def turn(heads: Tensor) -> Tensor:
            pairs = torch.view_as_complex(heads.float().unflatten(2, (-1, 2)))
            return torch.view_as_real(pairs * torch.view_as_complex(turns)[:, None]).flatten(2).to(heads.dtype)

        return turn(q), turn(k), v

    def swiglu(self, gate_up: Tensor) -> Tensor:
        gate, up = gate_up.chunk(2, -1)
        return F.silu(gate) * up

    def cross_entropy(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The mean loss. The backward pass may overwrite the logits."""
        return F.cross_entropy(logits.float(), targets)

    def adamw(self, weight: Tensor, gradient: Tensor, mean: Tensor, square: Tensor, step: int) -> None:
        """Updates the weight and its two moments. Steps count from 1."""
        steps_before = torch.full((), step - 1.0, device=weight.device)
        adamw(
            [weight], [gradient], [mean], [square], [], [steps_before],
            fused=True, amsgrad=False, maximize=False,
            beta1=BETA1, beta2=BETA2, lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY, eps=ADAM_EPSILON,
        )  # fmt: skip

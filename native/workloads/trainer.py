"""One model with its optimizer, alone or sharded."""

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, distribute_tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from workloads.group import Group
from workloads.model import Model, Setup


def own_part(tensor: Tensor) -> Tensor:
    return (tensor.to_local() if isinstance(tensor, DTensor) else tensor).detach()


class Trainer:
    def __init__(self, setup: Setup, group: Group | None = None) -> None:
        self.setup, self.group = setup, group
        self.model = Model(setup)
        if group:
            group.shard(self.model)
        self.weights = dict(self.model.named_parameters())
        self._moments = [own_part(weight).new_empty(2, *own_part(weight).shape) for weight in self.weights.values()]
        self.restart()

    @torch.no_grad()
    def restart(self) -> None:
        """Seeds the weights. They are the same however they are sharded."""
        self.steps = 0
        seeded = self.setup.seeded
        for (name, weight), moments in zip(self.weights.items(), self._moments, strict=True):
            moments.zero_()
            if weight.dim() == 1:
                own_part(weight).fill_(1)
            elif weight.dim() == 3:
                for matrix, expert in zip(weight, self.setup.own_experts, strict=True):
                    matrix.copy_(seeded.normal(f"{name}/{expert}", matrix.shape))
            else:
                whole = seeded.normal(name, weight.shape)
                if isinstance(weight, DTensor):
                    whole = distribute_tensor(whole, weight.device_mesh, weight.placements, src_data_rank=None)
                own_part(weight).copy_(own_part(whole))

    def batch(self, name: str) -> Tensor:
        return self.setup.seeded.tokens(name, [self.setup.sequence + 1], self.setup.shape.vocabulary)

    def backward(self, tokens: Tensor) -> Tensor:
        """Works out the gradients, averaged over the ranks. Returns this rank's loss."""
        # cuDNN's attention is the faster, but its gradients do not repeat bit for bit.
        fastest = [] if torch.are_deterministic_algorithms_enabled() else [SDPBackend.CUDNN_ATTENTION]
        with sdpa_kernel([*fastest, SDPBackend.FLASH_ATTENTION], set_priority=True):
            loss: Tensor = self.model(tokens)
        loss.backward()
        if self.group:
            self.group.average_experts(self.model)
        return loss.detach()

    @torch.no_grad()
    def update(self) -> None:
        self.steps += 1
        self.setup.clock.mark()
        for weight, (mean, square) in zip(self.weights.values(), self._moments, strict=True):
            assert weight.grad is not None
            self.setup.ops.adamw(own_part(weight), own_part(weight.grad), mean, square, self.steps)
            weight.grad = None
        self.setup.clock.mark()

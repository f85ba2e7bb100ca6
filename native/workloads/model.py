"""The model that is trained: Llama's layers, on one sequence. Its weights are empty until they are seeded."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd import Function

from workloads.clock import Clock
from workloads.ops import Ops, rotary_turns
from workloads.seeding import Seeded
from workloads.shapes import Shape


@dataclass(frozen=True)
class Setup:
    """What all parts of a model share."""

    shape: Shape
    sequence: int
    seeded: Seeded
    ops: Ops
    clock: Clock
    expert_group: dist.ProcessGroup | None = None  # the ranks that hold one set of experts between them

    def weight(self, *size: int) -> nn.Parameter:
        return nn.Parameter(torch.empty(size, dtype=self.seeded.dtype, device=self.seeded.device))

    @property
    def expert_ranks(self) -> int:
        return self.expert_group.size() if self.expert_group else 1

    @property
    def own_experts(self) -> range:
        each = self.shape.experts // self.expert_ranks
        first = each * self.expert_group.rank() if self.expert_group else 0
        return range(first, first + each)


class FeedForward(nn.Module):
    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup, shape = setup, setup.shape
        self.gate_up = setup.weight(2 * shape.feed_forward, shape.hidden)
        self.down = setup.weight(shape.hidden, shape.feed_forward)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(self.setup.ops.swiglu(F.linear(x, self.gate_up)), self.down)


class Experts(nn.Module):
    """Each expert chooses its tokens, and all choose equally many. So every rank has the same work, and a slow one shows."""

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup, shape = setup, setup.shape
        self.router = setup.weight(shape.experts, shape.hidden)
        self.gate_up = setup.weight(len(setup.own_experts), shape.hidden, 2 * shape.feed_forward)
        self.down = setup.weight(len(setup.own_experts), shape.feed_forward, shape.hidden)

    def forward(self, x: Tensor) -> Tensor:
        shape, ranks = self.setup.shape, self.setup.expert_ranks
        each = len(x) * shape.active_experts // shape.experts
        gates, chosen = F.linear(x, self.router).float().softmax(1).t().topk(each, sorted=False)
        arrived = self._exchange(x.index_select(0, chosen.flatten()).view(ranks, -1, each, shape.hidden))
        by_expert = arrived.transpose(0, 1).flatten(1, 2)
        results = self.setup.ops.swiglu(by_expert.bmm(self.gate_up)).bmm(self.down)
        returned = self._exchange(results.unflatten(1, (ranks, each)).transpose(0, 1))
        weighted = returned.reshape(-1, shape.hidden) * gates.to(x.dtype).reshape(-1, 1)
        return torch.zeros_like(x).index_add(0, chosen.flatten(), weighted)

    def _exchange(self, by_rank: Tensor) -> Tensor:
        if self.setup.expert_group is None:
            return by_rank
        (by_rank,) = self.setup.clock.mark_both_ways(by_rank)
        return self.setup.clock.mark_both_ways(_AllToAll.apply(self.setup.expert_group, by_rank))[0]


class _AllToAll(Function):
    @staticmethod
    def forward(ctx: Any, group: dist.ProcessGroup, by_rank: Tensor) -> Tensor:
        ctx.group = group
        arrived = by_rank.new_empty(by_rank.shape)
        dist.all_to_all_single(arrived, by_rank.contiguous(), group=group)
        return arrived

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, _AllToAll.apply(ctx.group, gradients[0])


class Layer(nn.Module):
    """Takes and gives the residual stream and an update to it, since the next norm adds them at no cost."""

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup, shape = setup, setup.shape
        self.attention_norm = setup.weight(shape.hidden)
        self.qkv = setup.weight(shape.qkv, shape.hidden)
        self.out = setup.weight(shape.hidden, shape.hidden)
        self.feed_forward_norm = setup.weight(shape.hidden)
        self.feed_forward = Experts(setup) if shape.experts else FeedForward(setup)

    def forward(self, stream: Tensor, update: Tensor, turns: Tensor) -> tuple[Tensor, ...]:
        ops, clock = self.setup.ops, self.setup.clock
        stream, update = clock.mark_both_ways(stream, update)
        stream, x = ops.add_norm(stream, update, self.attention_norm)
        q, k, v = (part[None].transpose(1, 2) for part in ops.rotate(F.linear(x, self.qkv), turns, self.setup.shape))
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        update = F.linear(attended.transpose(1, 2).reshape(x.shape), self.out)
        stream, x = ops.add_norm(stream, update, self.feed_forward_norm)
        return clock.mark_both_ways(stream, self.feed_forward(x))


class Embedding(nn.Module):
    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.table = setup.weight(setup.shape.vocabulary, setup.shape.hidden)

    def forward(self, tokens: Tensor) -> Tensor:
        return F.embedding(tokens, self.table)


class Head(nn.Module):
    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup = setup
        self.norm = setup.weight(setup.shape.hidden)
        self.out = setup.weight(setup.shape.vocabulary, setup.shape.hidden)

    def forward(self, stream: Tensor, update: Tensor, targets: Tensor) -> Tensor:
        ops, clock = self.setup.ops, self.setup.clock
        stream, update = clock.mark_both_ways(stream, update)
        _, x = ops.add_norm(stream, update, self.norm)
        return clock.mark_both_ways(ops.cross_entropy(F.linear(x, self.out), targets))[0]


class Model(nn.Module):
    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup = setup
        self.turns = rotary_turns(setup.shape, setup.sequence, setup.seeded.device)
        self.embedding = Embedding(setup)
        self.layers = nn.ModuleList(Layer(setup) for _ in range(setup.shape.layers))
        self.head = Head(setup)

    def forward(self, tokens: Tensor) -> Tensor:
        """The loss of predicting each token from those before it. There is one token more than the sequence."""
        stream = self.embedding(tokens[:-1])
        update = torch.zeros_like(stream)
        for layer in self.layers:
            stream, update = layer(stream, update, self.turns)
        loss: Tensor = self.head(stream, update, tokens[1:])
        return loss

    def expert_weights(self) -> list[Tensor]:
        return [weight for part in self.modules() if isinstance(part, Experts) for weight in (part.gate_up, part.down)]

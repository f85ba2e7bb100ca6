"""A rank's own compute time. Collectives make every rank's step take equally long, so only this shows the slow one."""

import time
from typing import Any

from torch import Tensor
from torch.autograd import Function

from workloads import plant
from workloads.rank import Rank


class Clock:
    """Marks come in pairs, around work that waits for no other rank."""

    def __init__(self, rank: Rank) -> None:
        self._rank = rank
        self._marks: list[Any] = []  # the accelerator's events, or the CPU's times

    def mark(self) -> None:
        if accelerator := self._rank.accelerator:
            self._marks.append(accelerator.current_stream().record_event(accelerator.Event(enable_timing=True)))
        else:
            self._marks.append(time.perf_counter())
        if len(self._marks) % 2:
            plant.slow(self._rank.number)

    def mark_both_ways(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        """Marks now, and again when the gradients of these tensors come back."""
        marked: tuple[Tensor, ...] = _Mark.apply(self, *tensors)
        return marked

    def take(self) -> float:
        """Waits for the device, and returns the seconds within the pairs since the last call."""
        self._rank.synchronize()
        pairs = zip(self._marks[::2], self._marks[1::2], strict=True)
        self._marks = []
        return float(sum(start.elapsed_time(stop) / 1000 if self._rank.accelerator else stop - start for start, stop in pairs))


class _Mark(Function):
    @staticmethod
    def forward(ctx: Any, clock: Clock, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.clock = clock
        clock.mark()
        return tuple(tensor.detach() for tensor in tensors)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        ctx.clock.mark()
        return None, *gradients

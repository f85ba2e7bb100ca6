"""Sums data over all ranks while each multiplies matrices, and checks every sum and product."""

import time
from argparse import ArgumentParser, Namespace

import torch
import torch.distributed as dist

from workloads import plant
from workloads.flags import seconds
from workloads.group import Group, add_group_flags, listen
from workloads.rank import Rank
from workloads.seeding import Seeded

# A product's side and depth, and the bytes of a sum.
GPU_SIZES, CPU_SIZES = (4096, 16384, 1 << 30), (32, 64, 1 << 16)
WARM_UP_SUMS = 2


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--seconds", type=seconds, default=30.0)
    add_group_flags(parser)


def prepare(flags: Namespace) -> None:
    listen(flags)


class Products:
    """One product over and over, each held to the first in every bit."""

    def __init__(self, rank: Rank, seed: int, side: int, depth: int) -> None:
        seeded = Seeded(seed, rank.device)
        self._rank = rank
        self._left, self._right = seeded.normal("left", (side, depth), 1), seeded.normal("right", (side, depth), 1).T
        self.first = self._left @ self._right
        self._next = torch.zeros_like(self.first)
        self._queued: torch.cuda.Event | None = None
        self.count, self.wrong = 0, torch.zeros((), dtype=torch.int64, device=rank.device)

    def add(self) -> None:
        """Queues one, and waits for the one before it. So the device never idles, and never has a backlog."""
        torch.mm(self._left, self._right, out=self._next)
        plant.wrong("PRODUCT", self._rank.number, self._next)
        self.wrong += (self._next.view(torch.int64) != self.first.view(torch.int64)).any()
        self._next.zero_()  # Or a product that was never computed would pass.
        self.count += 1
        plant.slow(self._rank.number)
        if self._rank.on_gpu:
            if self._queued:
                self._queued.synchronize()
            self._queued = torch.cuda.current_stream().record_event()


class Sums:
    """All-reduce of integers that wrap around, so that the right sum is known whatever its order."""

    def __init__(self, rank: Rank, seed: int, size: int) -> None:
        self._rank = rank
        # Odd factors lose no bit, so every word of a rank differs from the others.
        self._pattern = torch.arange(size // 4, dtype=torch.int32, device=rank.device).add_(seed % (1 << 30)).mul_(0x61C88647)
        self._data = torch.empty_like(self._pattern)
        self.count, self.wrong = 0, torch.zeros((), dtype=torch.int64, device=rank.device)

    def add(self, meanwhile: Products) -> None:
        world, turn = self._rank.world, self.count % 1024
        torch.mul(self._pattern, 2 * (self._rank.number + turn) + 1, out=self._data)
        work = dist.all_reduce(self._data, async_op=True)
        assert work is not None
        meanwhile.add()
        while not work.is_completed():
            meanwhile.add()
        work.wait()
        plant.wrong("SUM", self._rank.number, self._data)
        self.wrong += self._data.sub_(self._pattern, alpha=world * (world + 2 * turn)).any()
        self.count += 1


def run(rank: Rank, flags: Namespace) -> bool:
    side, depth, size = GPU_SIZES if rank.on_gpu else CPU_SIZES
    rank.require_memory("the soak", 4 * size)
    group = Group(rank, flags)
    products, sums = Products(rank, flags.seed, side, depth), Sums(rank, flags.seed, size)
    for _ in range(WARM_UP_SUMS):
        sums.add(products)
    group.highest(0)
    started, untimed, elapsed, wrong = time.perf_counter(), products.count, 0.0, 0.0
    # All ranks get the same answers, so they stop together. Stopping at a wrong result keeps it from being lost.
    while elapsed < flags.seconds and not wrong:
        sums.add(products)
        elapsed, wrong = group.highest(time.perf_counter() - started, float(products.wrong + sums.wrong))
    rank.emit(
        "result",
        ranks=rank.world,
        seconds=time.perf_counter() - started,
        product=f"{side}x{side}x{depth}",
        products=products.count - untimed,
        wrong_products=int(products.wrong),
        bytes=size,
        sums=sums.count - WARM_UP_SUMS,
        wrong_sums=int(sums.wrong),
        sample=rank.binding.sample(products.first),
    )
    group.close()
    return not products.wrong and not sums.wrong

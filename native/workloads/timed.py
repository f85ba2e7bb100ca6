"""Training against the clock, for seconds or for days."""

import math
import statistics
import time
from collections.abc import Sequence
from typing import NamedTuple

from workloads import plant
from workloads.model import Setup
from workloads.rank import Rank
from workloads.trainer import Trainer, own_part

WARM_UP_STEPS = 2
FEWEST_STEPS = 3
# Days of training on noise could diverge on a good GPU. So the weights start anew, outside the timed steps.
RESTART_STEPS = 200


class Step(NamedTuple):
    seconds: float
    compute_seconds: float
    loss: float


def spread(values: Sequence[float]) -> dict[str, float]:
    ordered = sorted(values)
    return {
        "min": ordered[0],
        "median": statistics.median(ordered),
        "p95": ordered[math.ceil(0.95 * len(ordered)) - 1],
        "max": ordered[-1],
        "deviation": statistics.pstdev(ordered),
    }


def figures(setup: Setup, steps: Sequence[Step]) -> dict[str, object]:
    seconds = sum(step.seconds for step in steps)
    rate = len(steps) * setup.sequence / seconds
    return {
        "steps": len(steps),
        "seconds": seconds,
        "tokens_per_second": rate,
        "tflops": rate * setup.shape.training_operations(setup.sequence) / 1e12,
        "step_seconds": spread([step.seconds for step in steps]),
        "compute_seconds": spread([step.compute_seconds for step in steps]),
        "first_loss": steps[0].loss,
        "last_loss": steps[-1].loss,
        "not_finite": sum(not math.isfinite(step.loss) for step in steps),
    }


def run(rank: Rank, trainer: Trainer, seconds: float, windows: int) -> bool:
    """Returns whether this rank's losses were finite."""
    setup, shape, group = trainer.setup, trainer.setup.shape, trainer.group
    what = {"phase": "sharded" if group else "alone", "model": shape.name}
    if rank.accelerator:
        rank.accelerator.reset_peak_memory_stats()
    for number in range(WARM_UP_STEPS):
        last, _, broken = _step(rank, trainer, number, 0)
        if broken:
            break
    steps = [last] if broken else []
    started, reported, window, done = _now(), 0, 1, broken
    while not done:
        last, elapsed, broken = _step(rank, trainer, WARM_UP_STEPS + len(steps), started)
        steps.append(last)
        done = broken or (elapsed >= seconds and len(steps) >= FEWEST_STEPS)
        if windows and (done or (window < windows and elapsed >= seconds * window / windows)):
            rank.emit("window", **what, window=window, elapsed=elapsed, **figures(setup, steps[reported:]))
            reported, window = len(steps), window + 1
    rank.emit(
        "result",
        **what,
        layers=shape.layers,
        sequence=setup.sequence,
        weights=shape.weights,
        operations_per_token=shape.training_operations(setup.sequence),
        ranks=rank.world if group else 1,
        nodes=rank.nodes if group else 1,
        expert_ranks=setup.expert_ranks if shape.experts else 0,
        peak_bytes=rank.accelerator.max_memory_allocated() if rank.accelerator else None,
        **figures(setup, steps),
        sample=rank.binding.sample(own_part(next(iter(trainer.weights.values())))),
    )
    return math.isfinite(last.loss)


def _now() -> float:
    """The audit holds these times to the device's, and NTP may run the other clocks several per cent slow."""
    return time.clock_gettime(time.CLOCK_MONOTONIC_RAW)


def _step(rank: Rank, trainer: Trainer, number: int, since: float) -> tuple[Step, float, bool]:
    """Also returns the time that has passed, and whether a loss was not finite. Sharded ranks get the same answers, so they stop together."""
    if trainer.steps == RESTART_STEPS:
        trainer.restart()
        rank.synchronize()
    started = _now()
    loss = trainer.backward(trainer.batch(f"tokens/{rank.number}/{number}"))
    trainer.update()
    plant.not_finite(rank.number, loss)
    compute_seconds, value = trainer.setup.clock.take(), loss.item()
    elapsed, broken = _now() - since, float(not math.isfinite(value))
    if trainer.group:
        elapsed, broken = trainer.group.highest(elapsed, broken)
    return Step(_now() - started, compute_seconds, value), elapsed, bool(broken)

"""Ascend NPUs, through Huawei's torch_npu. They run plain PyTorch, and none of our CUDA kernels."""

import importlib
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from workloads.events import Refusal
from workloads.ops import ADAM_EPSILON, BETA1, BETA2, LEARNING_RATE, WEIGHT_DECAY, Ops
from workloads.shapes import Shape


def api() -> Any:
    """torch_npu.npu, which has the calls of torch.cuda."""
    try:
        return importlib.import_module("torch_npu").npu
    except (ImportError, OSError) as error:
        fix = "use an image that has CANN and the torch_npu of its PyTorch"
        raise Refusal("no_torch_npu", f"torch_npu cannot be loaded ({error}): {fix}") from error


def names(ids: str) -> list[str]:
    """What the lines call the NPUs with these physical IDs."""
    numbers = [int(part) if part.isdecimal() else -1 for part in ids.split(",")]
    if numbers != sorted(set(numbers)) or numbers[0] < 0:
        raise Refusal("bad_flag", "--npus must give the physical IDs of the visible NPUs, lowest first, such as 0,1")
    return [f"npu-{number}" for number in numbers]


def open_npu(index: int, planned: int) -> torch.device:
    """Makes it current. CANN numbers the NPUs that it sees from 0, so with one more or less a result would get the wrong name."""
    found = api().device_count()
    if found != planned:
        fix = "see whether `npu-smi info` lists them, and that no other container holds them"
        raise Refusal("no_npu", f"torch_npu sees {found} NPUs, and --npus names {planned}: {fix}")
    api().set_device(index)
    if not api().is_bf16_supported():
        raise Refusal("no_npu", f"{api().get_device_name()} has no BF16: leave the model workloads out of the suite")
    return torch.device("npu", index)


def facts() -> dict[str, object]:
    return {"name": api().get_device_name(), "torch_npu": importlib.import_module("torch_npu").__version__}


class NPUOps(Ops):
    """Does without the product of complex numbers and the fused AdamW, which not every torch_npu has."""

    def rotate(self, qkv: Tensor, turns: Tensor, shape: Shape) -> tuple[Tensor, Tensor, Tensor]:
        q, k, v = qkv.unflatten(1, (-1, shape.head_size)).split([shape.heads, shape.kv_heads, shape.kv_heads], 1)
        cos, sin = turns[:, None].unbind(-1)

        def turn(heads: Tensor) -> Tensor:
            x, y = heads.float().unflatten(2, (-1, 2)).unbind(-1)
            return torch.stack((x * cos - y * sin, x * sin + y * cos), -1).flatten(2).to(heads.dtype)

        return turn(q), turn(k), v

    def adamw(self, weight: Tensor, gradient: Tensor, mean: Tensor, square: Tensor, step: int) -> None:
        adamw(
            [weight], [gradient], [mean], [square], [], [torch.tensor(step - 1.0)],
            foreach=False, fused=False, amsgrad=False, maximize=False,
            beta1=BETA1, beta2=BETA2, lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY, eps=ADAM_EPSILON,
        )  # fmt: skip

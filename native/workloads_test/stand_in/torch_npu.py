"""Stands in for Huawei's torch_npu: its calls, done by the CPU. STAND_IN_* variables say what the machine has and lacks."""

import os
import time
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist
from torch.overrides import TorchFunctionMode

__version__ = "2.9.0"
MEMORY = 64 << 30
current: list[int] = []


class Event:
    def __init__(self, enable_timing: bool = False) -> None:
        assert enable_timing
        self.at = time.perf_counter()

    def elapsed_time(self, end_event: "Event") -> float:
        return 1000 * (end_event.at - self.at)


class Operators(TorchFunctionMode):
    """Puts the NPU's tensors on the CPU, and refuses what an NPU may not have."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if func is torch.device and args[0] == "npu":
            assert [args[1]] == current
            return torch.device("cpu")
        if name in ("view_as_complex", "_fused_adamw_", os.environ.get("STAND_IN_LACKS")):
            raise NotImplementedError(f"Could not run 'aten::{name}' with arguments from the 'npu' backend")
        if name == "all_reduce" and args[0].dtype == torch.float64:
            raise RuntimeError("HCCL allreduce: Unsupported data type at::kDouble")
        return func(*args, **(kwargs or {}))


npu = SimpleNamespace(
    Event=Event,
    current_stream=lambda: SimpleNamespace(record_event=lambda event: event),
    device_count=lambda: int(os.environ["STAND_IN_NPUS"]),
    empty_cache=lambda: None,
    get_device_name=lambda: f"Ascend910B3 at {current[0]}",
    is_bf16_supported=lambda: "STAND_IN_NO_BF16" not in os.environ,
    max_memory_allocated=lambda: 1 << 20,
    mem_get_info=lambda: (MEMORY, MEMORY),
    reset_peak_memory_stats=lambda: None,
    set_device=current.append,
    synchronize=lambda: None,
)
dist.Backend.register_backend("hccl", lambda store, rank, size, timeout: dist.ProcessGroupGloo(store, rank, size, timeout), devices=["cpu"])
ExitStack().enter_context(Operators())

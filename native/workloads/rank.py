"""One process and its device."""

import ctypes
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from workloads import events, npu
from workloads.binding import Binding
from workloads.events import Refusal

MIB = 1 << 20


@dataclass(frozen=True)
class Rank:
    number: int  # among all ranks of all nodes
    world: int  # how many those are
    nodes: int
    binding: Binding
    device: torch.device
    write: Callable[[str], None]
    on_npu: bool = False

    @property
    def uuid(self) -> str:
        """That of the GPU, npu-N for the NPU with the physical ID N, or cpu-N for the Nth rank of a node."""
        return self.binding.uuid

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def accelerator(self) -> Any:
        """torch.cuda or its like. The CPU has None."""
        return torch.cuda if self.on_gpu else npu.api() if self.on_npu else None

    def emit(self, event: str, **fields: object) -> None:
        self.write(self.binding.checked(events.line(event, rank=self.number, uuid=self.uuid, **fields)))

    def emit_error(self, error: Exception) -> None:
        """Reports what could not be done. The rank can go on with other work."""
        self.write(events.error_line(error, f"{self.uuid}: ", rank=self.number, uuid=self.uuid))

    def synchronize(self) -> None:
        if self.accelerator:
            self.accelerator.synchronize()

    def memory(self) -> tuple[int, int]:
        """Free and total bytes. What PyTorch only keeps in its cache is given back first."""
        if self.accelerator:
            self.accelerator.empty_cache()
            free, total = self.accelerator.mem_get_info()
            return free, total
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return total, total

    def require_memory(self, what: str, needed: int) -> None:
        free, total = self.memory()
        if needed > free:
            fix = "choose a smaller model or size" if needed > total else "stop whatever else uses this device, or choose a smaller size"
            sizes = f"it needs {needed // MIB} MiB, and {free // MIB} of {total // MIB} MiB are free"
            raise Refusal("does_not_fit", f"{what} does not fit: {sizes}; {fix}")

    def emit_device(self) -> None:
        free, total = self.memory()
        facts = _gpu_facts() if self.on_gpu else npu.facts() if self.on_npu else {"name": "cpu"}
        start = {"seed": str(self.binding.seed), "started_ms": self.binding.started_ms}
        self.emit("device", **facts, memory_bytes=total, free_bytes=free, torch=torch.__version__, world=self.world, nodes=self.nodes, **start)


def open_gpu(uuid: str) -> tuple[torch.device, str]:
    """Makes the GPU with this UUID current. An empty UUID means the first."""
    if torch.version.cuda is None:
        raise Refusal("no_gpu", f"PyTorch {torch.__version__} was built without CUDA: use the default image, or one with CUDA")
    try:
        found = [f"GPU-{torch.cuda.get_device_properties(index).uuid}" for index in range(max(torch.cuda.device_count(), 1))]
    except RuntimeError as error:
        fix = f"see whether nvidia-smi lists it, and that the driver is for CUDA {torch.version.cuda} or newer"
        raise Refusal("no_gpu", f"PyTorch cannot open the GPU ({' '.join(str(error).split())}): {fix}") from error
    if uuid and uuid not in found:
        raise Refusal("no_gpu", f"CUDA sees {len(found)} GPUs, and none is {uuid}; is it split by MIG?")
    device = torch.device("cuda", found.index(uuid) if uuid else 0)
    torch.cuda.set_device(device)
    if torch.cuda.get_device_capability() < (8, 0):
        raise Refusal("no_gpu", f"{torch.cuda.get_device_name()} has no BF16: leave the model workloads out of the suite")
    return device, found[device.index]


def _gpu_facts() -> dict[str, object]:
    gpu = torch.cuda.get_device_properties()
    driver = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(driver))
    return {
        "name": gpu.name,
        "sms": gpu.multi_processor_count,
        "compute_capability": f"{gpu.major}.{gpu.minor}",
        "cuda_driver": f"{driver.value // 1000}.{driver.value % 1000 // 10}",
        "cuda_runtime": torch.version.cuda,
        "cudnn": str(torch.backends.cudnn.version()),
    }

"""The ranks that train one model together, and how it is spread over them."""

import math
import os
import resource
import socket
from argparse import ArgumentParser, Namespace
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard

from workloads.events import Refusal
from workloads.flags import address, seconds
from workloads.model import Model
from workloads.rank import Rank
from workloads.shapes import Shape

# Ranks that differ in one of these would wait for each other until the timeout.
SHARED_FLAGS = ("device", "nodes", "seed", "phases", "models", "layers", "sequence", "seconds", "windows")


def add_group_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--master", type=address, help="HOST:PORT of node 0")
    parser.add_argument("--timeout", type=seconds, default=300.0, help="how long to wait for the other ranks")


def listen(flags: Namespace) -> None:
    """Opens the port where the ranks meet. On one node that is any free port, and all stays on loopback."""
    # Rank 0 holds a socket for every rank, and a container may start with a limit of 1,024 files.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    if flags.nodes == 1:
        os.environ.update(NCCL_SOCKET_IFNAME="lo", HCCL_SOCKET_IFNAME="lo", GLOO_SOCKET_IFNAME="lo")
        listener = socket.create_server(("127.0.0.1", 0))
        flags.master, flags.listener = listener.getsockname(), listener.detach()
    elif flags.master is None:
        raise Refusal("bad_flag", "several nodes need --master HOST:PORT, the address of node 0")


def expert_layout(experts: int, nodes: int, each: int) -> Tensor:
    """A column has the ranks that hold one set of experts, on as many nodes as divide them. A row has the replicas.

    Every row and column has the same GPUs of each of its nodes. NCCL can then keep to the rails, which a fabric need not join.
    """
    across = math.gcd(experts, nodes)
    within = math.gcd(experts // across, each)
    return torch.arange(nodes * each).view(across, nodes // across, within, each // within).transpose(1, 2).reshape(across * within, -1)


class Group:
    def __init__(self, rank: Rank, flags: Namespace) -> None:
        self._rank = rank
        timeout = timedelta(seconds=flags.timeout)
        store = _meet(rank, flags, timeout)
        backend, device = ("nccl", rank.device) if rank.on_gpu else ("hccl" if rank.on_npu else "gloo", None)
        dist.init_process_group(backend, store=store, rank=rank.number, world_size=rank.world, timeout=timeout, device_id=device)
        self._timeout = timeout
        self._mesh = self._arrange(torch.arange(rank.world).view(rank.nodes, -1), "nodes", "shards")
        self._expert_meshes: dict[int, DeviceMesh] = {}

    def close(self) -> None:
        self.highest(0)  # Rank 0 holds the store, so it must not leave early.
        dist.destroy_process_group()

    def highest(self, *values: float) -> list[float]:
        """The highest of each value over all ranks."""
        dtype = torch.float32 if self._rank.on_npu else torch.float64  # HCCL reduces no FP64.
        tensor = torch.tensor(values, dtype=dtype, device=self._rank.device)
        dist.all_reduce(tensor, dist.ReduceOp.MAX)
        return list(tensor.tolist())

    def expert_group(self, shape: Shape) -> dist.ProcessGroup | None:
        return self._expert_mesh(shape).get_group("experts") if shape.experts else None

    def shard(self, model: Model) -> None:
        """FSDP within a node, and a replica on each node, as large jobs do. Experts stay whole on their ranks."""
        mesh = self._mesh if self._rank.nodes > 1 else self._mesh["shards"]
        experts = {weight for weight in model.expert_weights() if isinstance(weight, torch.nn.Parameter)}
        for part in (model.embedding, *model.layers, model.head, model):
            # The head's backward pass comes right after its forward pass.
            fully_shard(part, mesh=mesh, ignored_params=experts, reshard_after_forward=part is not model.head)

    def average_experts(self, model: Model) -> None:
        """An expert's gradient is already the sum over the ranks that sent it tokens."""
        for weight in model.expert_weights():
            assert weight.grad is not None
            dist.all_reduce(weight.grad.div_(self._rank.world), group=self._expert_mesh(model.setup.shape).get_group("replicas"))

    def _expert_mesh(self, shape: Shape) -> DeviceMesh:
        if shape.experts not in self._expert_meshes:
            layout = expert_layout(shape.experts, self._rank.nodes, self._rank.world // self._rank.nodes)
            self._expert_meshes[shape.experts] = self._arrange(layout, "experts", "replicas")
        return self._expert_meshes[shape.experts]

    def _arrange(self, ranks: Tensor, *names: str) -> DeviceMesh:
        mesh = DeviceMesh(self._rank.device.type, ranks.int(), mesh_dim_names=names)
        for group in mesh.get_all_groups():
            dist.distributed_c10d._set_pg_timeout(self._timeout, group)  # A mesh's groups do not inherit it.
        return mesh


def _meet(rank: Rank, flags: Namespace, timeout: timedelta) -> dist.Store:
    host, port = flags.master
    first = rank.number == 0
    ours = f"{rank.world} ranks, " + ", ".join(f"{name} {getattr(flags, name)}" for name in SHARED_FLAGS if name in flags)
    listener = flags.listener if first and rank.nodes == 1 else None
    try:
        store = dist.TCPStore(host, port, is_master=first, timeout=timeout, wait_for_workers=False, master_listen_fd=listener)
        if first:
            store.set("work", ours)
        theirs = store.get("work").decode()
    except dist.DistError as error:
        fix = "see that node 0 runs, that the port is free there, and that no firewall blocks it"
        raise Refusal("no_master", f"the ranks cannot meet at {host}:{port} ({str(error).splitlines()[0]}): {fix}") from error
    if theirs != ours:
        raise Refusal("unlike_nodes", f"this node has {ours}; node 0 has {theirs}: give every node the same flags and number of GPUs")
    return store

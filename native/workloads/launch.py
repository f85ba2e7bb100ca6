"""Starts one process for each device of this node, and prints their events as one stream."""

import ctypes
import multiprocessing
import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

import torch

from workloads import events, npu
from workloads.binding import Binding
from workloads.events import EXIT_ERROR, EXIT_RIGHT, EXIT_WRONG, Refusal
from workloads.flags import count
from workloads.rank import Rank, open_gpu

# A command's work on one rank. It returns whether all its results were right.
Body = Callable[[Rank, Namespace], bool]

PR_SET_PDEATHSIG = 1


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=("cuda", "npu", "cpu"), default="cuda")
    parser.add_argument("--gpus", default="", help="UUIDs with commas, one rank for each (default: the first GPU)")
    parser.add_argument("--npus", default="0", help="physical IDs of all the visible NPUs, one rank for each")
    parser.add_argument("--ranks", type=count, default=1, help="ranks on this node, with --device cpu")
    parser.add_argument("--nodes", type=count, default=1)
    parser.add_argument("--node-rank", type=int, default=0)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--run-seed", type=int, help="what the output is bound to, where the inputs' seed is fixed (default: --seed)")


def run(body: Body, flags: Namespace) -> int:
    """Returns the exit code. The first rank that breaks off ends the others, which would wait for it."""
    uuids = flags.gpus.split(",") if flags.device == "cuda" else [f"cpu-{index}" for index in range(flags.ranks)]
    if flags.device == "npu":
        uuids = npu.names(flags.npus)
    if len(set(uuids)) < len(uuids):
        raise Refusal("bad_flag", "--gpus names a GPU twice")
    if not 0 <= flags.node_rank < flags.nodes:
        raise Refusal("bad_flag", f"--node-rank must be from 0 to {flags.nodes - 1}")
    running: dict[Connection, tuple[BaseProcess, int, str]] = {}
    # A fork shares the loaded PyTorch. It is safe because this process never opens CUDA.
    forks = multiprocessing.get_context("fork")
    for number, uuid in enumerate(uuids, flags.node_rank * len(uuids)):
        reader, writer = forks.Pipe(duplex=False)
        process = forks.Process(target=_rank_main, args=(body, flags, number, flags.nodes * len(uuids), uuid, writer))
        process.start()
        writer.close()
        running[reader] = process, number, uuid
    # A container's first process ignores a signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(EXIT_ERROR))
    try:
        return _relay(running)
    finally:
        for left, _, _ in running.values():
            left.kill()


def _relay(running: dict[Connection, tuple[BaseProcess, int, str]]) -> int:
    """A rank sends its lines, and then its exit code."""
    worst = EXIT_RIGHT
    while running:
        ready = wait(list(running))
        for reader in [reader for reader in running if reader in ready]:
            process, number, uuid = running[reader]
            try:
                message = reader.recv()
            except EOFError:
                process.join()
                code = process.exitcode or 0
                how = f"signal {-code}" if code < 0 else f"exit code {code}"
                text = f"{uuid or 'the first GPU'}: the process of rank {number} ended with {how}; see its error output"
                print(events.line("error", rank=number, uuid=uuid, code="died", message=text), flush=True)
                return EXIT_ERROR
            if isinstance(message, str):
                print(message, flush=True)
            elif message == EXIT_ERROR:
                return EXIT_ERROR
            else:
                worst = max(worst, message)
                del running[reader]
    print(events.line("end"), flush=True)
    return worst


def _rank_main(body: Body, flags: Namespace, number: int, world: int, uuid: str, parent: Connection) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    os.dup2(2, 1)  # NCCL and gloo log to standard output.
    torch.set_num_threads(1)
    try:
        device, uuid = open_gpu(uuid) if flags.device == "cuda" else (torch.device("cpu"), uuid)
        if flags.device == "npu":
            on_node = world // flags.nodes
            device = npu.open_npu(number % on_node, on_node)
        binding = Binding(flags.seed if flags.run_seed is None else flags.run_seed, uuid)
        rank = Rank(number, world, flags.nodes, binding, device, parent.send, flags.device == "npu")
        rank.emit_device()
        parent.send(EXIT_RIGHT if body(rank, flags) else EXIT_WRONG)
    except Exception as error:  # noqa: BLE001 (every failure becomes an event)
        if isinstance(error, torch.OutOfMemoryError):
            error = Refusal("does_not_fit", "the device ran out of memory: stop whatever else uses it, or choose a smaller size")
        parent.send(events.error_line(error, f"{uuid}: " if uuid else "", rank=number, uuid=uuid))
        parent.send(EXIT_ERROR)

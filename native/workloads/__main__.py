"""python3 -m workloads COMMAND [flags]. A command is a module with add_flags, run, and perhaps prepare."""

import argparse
import importlib
import os
import sys
import warnings
from typing import NoReturn

from workloads import events
from workloads.events import Refusal

COMMANDS = ("train", "infer", "layers", "soak")
OLDEST_TORCH = (2, 9)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refusal("bad_flag", message)


def require_torch() -> None:
    fix = "use the default image, or one with PyTorch {}.{} or newer".format(*OLDEST_TORCH)
    # We use no NumPy, and a report quotes the last line of the error output.
    warnings.filterwarnings("ignore", "Failed to initialize NumPy")
    try:
        import torch
    except (ImportError, OSError) as error:
        raise Refusal("no_torch", f"PyTorch cannot be loaded ({error}): {fix}") from error
    if tuple(int(part) for part in torch.__version__.split(".")[:2]) < OLDEST_TORCH:
        raise Refusal("old_torch", f"PyTorch {torch.__version__} is too old: {fix}")


def main(arguments: list[str]) -> int:
    # cuBLAS reads this once. Without it, its sums may come in another order from run to run.
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    # An import that asks whether CUDA is there must not open it, or the forked ranks cannot.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    try:
        if not arguments or arguments[0] not in COMMANDS:
            raise Refusal("bad_flag", "the first argument must be one of " + ", ".join(COMMANDS))
        require_torch()
        from workloads import launch

        command = importlib.import_module("workloads." + arguments[0])
        parser = Parser(prog="workloads " + arguments[0], description=command.__doc__, allow_abbrev=False)
        launch.add_flags(parser)
        command.add_flags(parser)
        flags = parser.parse_args(arguments[1:])
        if hasattr(command, "prepare"):
            command.prepare(flags)
        return launch.run(command.run, flags)
    except Exception as error:  # noqa: BLE001 (every failure becomes an event)
        print(events.error_line(error), flush=True)
        return events.EXIT_ERROR


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""The workloads' command line, with models that a CPU can run in an accelerator's place."""

import sys

from workloads import digest, infer
from workloads.__main__ import main
from workloads.shapes import SHAPES

if __name__ == "__main__":
    SHAPES["llama3-8b"] = digest.GPU_SHAPE = SHAPES["tiny"]
    digest.GPU_SEQUENCE = 32
    vars(infer).update(BATCHES=(2,), FEWEST_ROUNDS=2)
    sys.exit(main(sys.argv[1:]))

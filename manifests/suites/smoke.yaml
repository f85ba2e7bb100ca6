name: smoke
description: Shows in about a minute that CUDA, RDMA and NCCL work and give right results. It checks no order and no speed.
benchmarks:
  - use: gemm
    with: {types: [fp16], m: 4096, n: 4096, k: 4096, warmup: 1s, duration: 2s}
  - use: sm
  - use: memory
    with: {tests: [pattern]}
  - use: perftest
    when: rdma
    with: {tests: [write_bw], directions: [one-way], pairs: none, skip_uncabled: true}
  - use: nccl-tests
    with: {collectives: [all_reduce], max_size: 128 MiB}

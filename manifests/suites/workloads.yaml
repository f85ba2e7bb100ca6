name: workloads
description: Trains and serves language models with random weights in PyTorch, and looks for silent corruption. It checks no order.
benchmarks:
  # The floors of the workloads are shares of these two rates.
  - use: gemm
    name: workloads-gemm
    with: {types: [bf16]}
  - use: memory
    name: workloads-memory
    with: {tests: [bandwidth]}
  - use: train
    limits:
      - metric: rate
        where: {phase: alone}
        peers: 15%
        peers_warn: 7%
        optional: true
        source: "Not calibrated: the outlier levels of gemm, widened since training also depends on the host."
      - &straggler
        metric: rank_speed
        min: 70%
        warn: 90%
        optional: true
        source: Not calibrated. All ranks wait for the slowest.
  - use: infer
    limits:
      - {metric: weights, peers: 15%, peers_warn: 7%, optional: true, source: &outlier "Not calibrated: the outlier levels of train."}
      - {metric: prefill, peers: 15%, peers_warn: 7%, optional: true, source: *outlier}
  - use: layers
    limits:
      - metric: rate
        peers: 25%
        peers_warn: 12%
        optional: true
        source: Not calibrated. cuDNN chooses its kernels by timing, so like GPUs may use different ones.
cluster:
  - use: train
    with: {phases: [alone, sharded]}
    limits:
      - *straggler

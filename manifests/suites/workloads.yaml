name: workloads
description: Trains and serves language models with random weights in PyTorch, and looks for silent corruption. It checks no order.
benchmarks:
  # The floors of the workloads are shares of these two rates.
  - use: gemm
    name: workloads-gemm
    when: gpu
    with: {types: [bf16]}
  - use: memory
    name: workloads-memory
    when: gpu
    with: {tests: [bandwidth]}
  - use: train
    when: gpu
    limits: &training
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
    when: gpu
    limits:
      - {metric: weights, peers: 15%, peers_warn: 7%, optional: true, source: &outlier "Not calibrated: the outlier levels of train."}
      - {metric: prefill, peers: 15%, peers_warn: 7%, optional: true, source: *outlier}
  - use: layers
    when: gpu
    limits:
      - metric: rate
        peers: 25%
        peers_warn: 12%
        optional: true
        source: Not calibrated. cuDNN chooses its kernels by timing, so like GPUs may use different ones.
  # The largest model does not fit an NPU of 32 GB.
  - use: train
    name: train-npu
    when: npu
    with: {device: npu, models: [llama3-8b, moe-8x7b]}
    limits: *training
  - use: infer
    name: infer-npu
    when: npu
    with: {device: npu}
    limits:
      - {metric: prefill, where: {batch: "32"}, peers: 15%, peers_warn: 7%, optional: true, source: *outlier}
cluster:
  - use: train
    when: gpu
    with: {phases: [alone, sharded]}
    limits:
      - *straggler
  - use: train
    name: train-npu
    when: npu
    with: {device: npu, models: [llama3-8b, moe-8x7b], phases: [alone, sharded]}
    limits:
      - *straggler

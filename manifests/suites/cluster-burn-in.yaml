name: cluster-burn-in
description: Loads all nodes together for 24 hours, with training, with collectives under a soak and with collectives alone, and watches their health. It checks no order.
benchmarks:
  # A node that is plainly bad shows here, before it can cost the others a slice.
  - use: gemm
    name: burn-in-gemm
    with: {types: [bf16]}
  - use: soak
    name: burn-in-soak
    with: {duration: 5m}
cluster:
  - use: tcp
  # Training has the most to set up, so it goes first: a wrong image then shows in minutes.
  - use: train
    name: burn-in-train
    duration: 16h
    with: {phases: [digest, sharded], models: [llama3-8b, moe-8x7b]}
    limits:
      - &steady
        metric: rate
        peers: 20%
        peers_warn: 10%
        source: Not calibrated. It holds each slice to the slices before it.
      - metric: rank_speed
        min: 80%
        warn: 90%
        source: Not calibrated. All ranks wait for the slowest.
  - use: collective-soak
    duration: 4h
    limits:
      - *steady
      - {<<: *steady, metric: busbw}
  - use: nccl-tests
    name: burn-in-nccl
    duration: 4h
    with: {collectives: [all_reduce], min_size: 1 GiB}
    limits:
      - {<<: *steady, metric: busbw}

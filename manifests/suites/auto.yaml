name: auto
description: Tests whatever hardware it finds, against the hardware table and its peers. It checks no order.
table_limits: true
# Slots, links and adapters differ by design in many healthy hosts, so what depends on them only warns.
benchmarks:
  - use: host-memory
  - use: host-memory-test
    with: {size: 256 MiB, duration: 1s}
  - use: host-gemm
  - use: host-tcp
  - use: disk-read
    when: drive
    with: {duration: 2s}
    limits:
      - metric: sequential
        share_warn: 15%
        optional: true
        source: "Not calibrated. It only warns, since healthy drives fill very different shares of their links."
  - use: gemm
    when: gpu
    with: {types: [all]}
    limits:
      - &alike
        metric: sustained
        peers: 10%
        peers_warn: 5%
        optional: true
        source: "Not calibrated: the 7% and 3.5% outlier levels in Azure/ai-infrastructure-on-azure, widened for any kind of host."
  - use: sm
    when: gpu
  - use: memory
    when: gpu
    limits:
      - {<<: *alike, metric: bandwidth}
      - metric: transfer
        share_warn: 70%
        peers_warn: 15%
        optional: true
        source: An H200 in a virtual machine reached 77% to 86% of its link. It only warns, since a slower slot may be by design.
  - use: linpack
    when: gpu
    limits:
      - {<<: *alike, metric: rate}
  - use: nvbandwidth
    when: gpu
  - use: ascend-dmi
    when: npu
    limits:
      - {<<: *alike, metric: rate}
      - {<<: *alike, metric: bandwidth, where: {test: d2d}}
      - metric: rate
        share_warn: 90%
        optional: true
        source: "Not calibrated, so it only warns: published runs on a 910B3 and an A3 reach 97% to 100%."
      - metric: bandwidth
        peers_warn: 15%
        optional: true
        source: Not calibrated. It only warns, since a slower slot or link may be by design.
  - use: hccl-tests
    when: npu
  - use: perftest
    when: rdma
    with: {skip_uncabled: true}
    limits: &port
      - metric: bandwidth
        where: {test: write_bw, direction: one-way}
        share_warn: 90%
        peers_warn: 10%
        optional: true
        source: The share is the pass level in Mellanox/ngc_multinode_perf. It only warns, since no order says what the port is for.
  - use: perftest-cuda
    when: [gpu, rdma]
    with: {skip_uncabled: true}
    limits: *port
  - use: perftest-ascend
    when: [npu, rdma]
    with: {skip_uncabled: true}
    limits: *port
  - use: nccl-tests
    when: gpu
  - use: nccl-tests
    name: nccl-adapters
    when: [gpu, rdma]
    table_limits: false
    with: {force_network: true, collectives: [all_reduce]}
  - use: hpl-cuda
    when: gpu
cluster:
  - use: tcp
  - use: leaf-switches
    when: rdma
  - use: perftest
    when: rdma
    with: {skip_uncabled: true}
    limits: &rail
      - metric: bandwidth
        share_warn: 90%
        peers: 20%
        peers_warn: 10%
        optional: true
        source: "The share is the pass level in Mellanox/ngc_multinode_perf. The distance from the rail's median is not calibrated."
  - use: perftest-cuda
    when: [gpu, rdma]
    with: {skip_uncabled: true}
    limits: *rail
  - use: perftest-ascend
    when: [npu, rdma]
    with: {skip_uncabled: true}
    limits: *rail
  - use: nccl-tests
    when: gpu
    with: {collectives: [all_reduce]}
  - use: hccl-tests
    when: npu
    with: {collectives: [all_reduce]}
  - use: hpl-cuda
    when: gpu

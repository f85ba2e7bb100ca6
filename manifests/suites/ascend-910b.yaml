name: ascend-910b
description: Accepts a server with 8 Ascend 910B NPUs that HCCS joins, each with a port of 200 Gb/s.
expect:
  npu: {model: Ascend 910B, count: 8, rate: 200 Gb/s}
benchmarks:
  - use: host-memory
  - use: host-memory-test
  - use: host-gemm
  - use: ascend-dmi
    with: {types: [fp16, bf16, int8]}
    limits:
      - &alike
        metric: rate
        peers: 7%
        peers_warn: 3.5%
        source: "Not calibrated on NPUs: the outlier levels for GPUs in Azure/ai-infrastructure-on-azure."
      - {<<: *alike, metric: bandwidth, where: {test: d2d}}
      - {<<: *alike, metric: bandwidth, where: {test: p2p}, peers: 10%, peers_warn: 5%, source: &wider "Not calibrated: wider than for compute, since the copies are short."}
      - {metric: bandwidth, where: {test: h2d}, peers: 20%, peers_warn: 10%, source: *wider}
      - {metric: bandwidth, where: {test: d2h}, peers: 20%, peers_warn: 10%, source: *wider}
      - metric: rate
        share: 80%
        share_warn: 90%
        optional: true
        source: "Not calibrated: published runs on a 910B3 and an A3 reach 97% to 100%."
      - &link
        metric: bandwidth
        where: {test: d2d}
        share: 75%
        share_warn: 85%
        optional: true
        source: "Not calibrated: one published 910B3 reaches 96% of its HBM, and 91% to 93% of a HCCS link."
      - {<<: *link, where: {test: p2p}, share: 70%, share_warn: 80%}
  - use: hccl-tests
  - use: disk-read
    when: drive
    limits:
      - metric: sequential
        share_warn: 15%
        optional: true
        source: "Not calibrated. It only warns, since healthy drives fill very different shares of their links."
  # The NPUs' own ports are no RDMA devices of the host, so there may be no adapter.
  - use: perftest-ascend
    when: rdma
    with: {directions: [one-way], skip_uncabled: true}
    limits: &ports
      - metric: bandwidth
        where: {test: write_bw}
        share_warn: 90%
        peers: 20%
        peers_warn: 7%
        optional: true
        source: "Not calibrated, and no figure is published for Ascend: the share is the pass level in Mellanox/ngc_multinode_perf, and only warns."
cluster:
  - use: tcp
  - use: hccl-tests
    with: {collectives: [all_reduce]}
  - use: perftest-ascend
    when: rdma
    with: {skip_uncabled: true}
    limits: *ports

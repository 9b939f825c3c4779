targets:
  - llvm
  - llvm -kernel=topi
  - {kind: llvm, mcpu: skylake-avx512}
  - my-conv
suites:
  - op: conv2d
    workloads:
      - {in_channels: 64, size: 14, out_channels: 24, kernel: 1, stride: 2}
      - {in_channels: 5, size: [9, 14], out_channels: 13, kernel: [1, 3], pinned: true}
    axes:
      dtype: [float32, float16, bfloat16]
    exclude:
      - {target: llvm -kernel=topi, dtype: float16, reason: slow without a schedule}

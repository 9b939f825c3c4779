targets: [llvm, llvm -mcpu=native]
x-dtypes: &dtypes {dtype: [float32, float16, bfloat16]}
suites:
  - op: conv2d
    targets: [llvm, my-conv]
    axes: *dtypes
    workloads:
      - {in_channels: 64, size: 14, out_channels: 24, kernel: 1, stride: 2}
      - {in_channels: 5, size: [9, 14], out_channels: 13, kernel: 1, bias: true, pinned: true}
  - op: matmul
    targets: [llvm -kernel=tiled]
    axes: *dtypes
    workloads: [{m: 5, k: 33, n: 19}, {m: 64, k: 1024, n: 64}]
    exclude: {k: 1024, dtype: float16, reason: slow without F16C}
  - op: leaky_relu
    axes: {<<: *dtypes, size: [33, 1024]}

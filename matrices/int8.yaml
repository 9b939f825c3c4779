# yaml-language-server: $schema=matrix.schema.json
# int8 operands over their whole range, summed exactly into int32. A bias is int32 too.
targets:
  - llvm
  - &avx2 llvm -mcpu=haswell
  - &vnni llvm -mcpu=cascadelake
  # opmatrix: accept same-code[llvm]: on x86 it is this matrix's only Arm target, which QEMU runs
  # opmatrix: accept unused-feature[dotprod]: the bundled schedules widen to int32; a project's own is checked here
  - &arm llvm -device=arm_cpu -mattr=+dotprod
  - &relax llvm -kernel=relax
  - &onednn onednn -isa=avx2
  - {target: torch, optional: true}
  - &onnxruntime {target: onnxruntime, optional: true}

suites:
  - op: conv2d
    targets: [llvm, *avx2, *vnni, *arm, llvm -kernel=topi-conv2d, *relax, *onednn, *onnxruntime]
    axes: {dtype: int8, layout: [NCHW, NHWC]}
    workloads:
      - {in_channels: 1, size: 1, out_channels: 1, kernel: 1}
      - {in_channels: 3, size: [21, 39], out_channels: 16, kernel: 7, stride: 2, padding: 3, bias: true, relu: true}
      - {in_channels: 64, size: 14, out_channels: 64, kernel: 3, padding: 1, bias: true}
      - {in_channels: 35, size: [4, 17], out_channels: 33, kernel: 1, relu: true}
      - {in_channels: 18, size: [9, 38], out_channels: 19, kernel: [3, 2], stride: [1, 2], padding: [1, 0, 2, 1], bias: true}
      - {batch: 2, in_channels: 5, size: [13, 10], out_channels: 7, kernel: [2, 3], stride: [3, 1], dilation: [1, 2], padding: SAME}
      - {batch: 3, in_channels: 259, size: [7, 5], out_channels: 9, kernel: 3, dilation: [2, 1], padding: [2, 0]}
      - {in_channels: 12, size: [6, 19], out_channels: 38, kernel: [1, 3], padding: [0, 1], groups: 2, bias: true, relu: true}
      - {in_channels: 35, size: [10, 13], out_channels: 35, kernel: 3, stride: 2, padding: 1, groups: 35, bias: true}
      - {in_channels: 3, size: 8, out_channels: 6, kernel: 3, padding: [0, 1, 1, 1], groups: 3}
      - {in_channels: 3, size: 2, out_channels: 1031, kernel: 1, bias: true}
      - {in_channels: 3, size: [2, 1031], out_channels: 2, kernel: 3, padding: 1}
      # Single channels, padding at one end or wider than a block, a kernel as large as the image, many pixels
      - {in_channels: 1, size: [32, 64], out_channels: 1, kernel: [2, 4], stride: [2, 1], padding: [0, 1, 0, 2], pinned: true}
      - {batch: 2, in_channels: 5, size: [7, 19], out_channels: 1, kernel: 3, dilation: 2, padding: [2, 1, 0, 0], bias: true}
      - {in_channels: 1, size: [12, 19], out_channels: 16, kernel: 3, stride: 2, padding: [0, 0, 1, 1], relu: true}
      - {in_channels: 2, size: 4, out_channels: 2, kernel: 2, padding: [0, 0, 1, 1]}
      - {in_channels: 16, size: [3, 5], out_channels: 17, kernel: 3, padding: [1, 67], bias: true}
      - {batch: 2, in_channels: 6, size: [5, 7], out_channels: 6, kernel: [5, 7], groups: 6, bias: true}
      - {in_channels: 1, size: [1, 65539], out_channels: 1, kernel: [1, 3], padding: [0, 1], bias: true}

  # A dot-product instruction takes 4 bytes a lane, and a vector 16, 32 or 64.
  - op: matmul
    name: reduction_lengths
    axes: {dtype: int8, k: [1, 2, 3, 4, 5, 15, 16, 17, 31, 32, 33, 63, 64, 65, 256, 771, 4099]}
    workloads: {m: 5, n: 19}
  - op: matmul
    axes: {dtype: int8, transpose_a: [false, true], transpose_b: [false, true]}
    workloads:
      - {m: 1, k: 67, n: 35}
      - {m: 19, k: 16, n: 1}
      - {m: 32, k: 32, n: 32}
      - {m: 67, k: 130, n: 131}
      - {m: 1031, k: 3, n: 5}
      - {m: 3, k: 5, n: 1031}
      - {batch: 3, m: 17, k: 9, n: 7}
      - {batch: 2, b_batch: [], m: 3, k: 35, n: 16}
      - {batch: [2, 3], b_batch: [2, 1], m: 2, k: 7, n: 3}
  - op: matmul
    axes: {dtype: int8}
    workloads:
      - {batch: 3, m: 1, k: 35, n: 1}
      - {m: 17, k: 1, n: 19}
      - {m: 65539, k: 2, n: 1}
      - {m: 1, k: 2, n: 65539}
  - op: matmul
    name: largest_sum
    workloads: {dtype: int8, m: 2, k: 131071, n: 3, pinned: true}

# The libraries' known failures and numerics, from the files NAME.shared.yaml.
include: [onednn, pytorch]

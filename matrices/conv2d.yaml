# yaml-language-server: $schema=matrix.schema.json
targets:
  - llvm
  # opmatrix: accept duplicate-target[llvm]: on x86 it is the AArch64 code that QEMU runs
  - llvm -device=arm_cpu
  - llvm -mcpu=haswell          # AVX2
  - llvm -mcpu=skylake-avx512   # AVX-512
  - cuda
  - opencl
  - mkl
  - onednn
  # opmatrix: accept duplicate-target[onednn]: on AVX-512 it is the only way to oneDNN's AVX2 kernels
  - onednn -isa=avx2

x-dtypes: &dtypes [float32, float16, bfloat16]

# The shapes of the suites before `miniatures` are those of Apache TVM's former conv2d NCHW test.
suites:
  - op: conv2d
    name: resnet18
    axes: {dtype: *dtypes}
    workloads:
      - {in_channels: 3, size: 224, out_channels: 64, kernel: 7, stride: 2, padding: 3}
      - {in_channels: 64, size: 56, out_channels: 64, kernel: 3, padding: 1}
      - {in_channels: 64, size: 56, out_channels: 64, kernel: 1}
      - {in_channels: 64, size: 56, out_channels: 128, kernel: 3, stride: 2, padding: 1}
      - {in_channels: 64, size: 56, out_channels: 128, kernel: 1, stride: 2}
      - {in_channels: 128, size: 28, out_channels: 128, kernel: 3, padding: 1}
      - {in_channels: 128, size: 28, out_channels: 256, kernel: 3, stride: 2, padding: 1}
      - {in_channels: 128, size: 28, out_channels: 256, kernel: 1, stride: 2}
      - {in_channels: 256, size: 14, out_channels: 256, kernel: 3, padding: 1}
      - {in_channels: 256, size: 14, out_channels: 512, kernel: 3, stride: 2, padding: 1}
      - {in_channels: 256, size: 14, out_channels: 512, kernel: 1, stride: 2}
      - {in_channels: 512, size: 7, out_channels: 512, kernel: 3, padding: 1}

  - op: conv2d
    name: inception_v3
    axes: {dtype: *dtypes}
    workloads:
      - {in_channels: 3, size: 299, out_channels: 32, kernel: 3, stride: 2}
      - {in_channels: 32, size: 149, out_channels: 32, kernel: 3}
      - {in_channels: 32, size: 147, out_channels: 64, kernel: 3, padding: 1}
      - {in_channels: 64, size: 73, out_channels: 80, kernel: 1}
      - {in_channels: 80, size: 73, out_channels: 192, kernel: 3}
      - {in_channels: 192, size: 35, out_channels: 64, kernel: 1}
      - {in_channels: 192, size: 35, out_channels: 48, kernel: 1}
      - {in_channels: 48, size: 35, out_channels: 64, kernel: 5, padding: 2}
      - {in_channels: 64, size: 35, out_channels: 96, kernel: 3, padding: 1}
      - {in_channels: 96, size: 35, out_channels: 96, kernel: 3, padding: 1}
      - {in_channels: 192, size: 35, out_channels: 32, kernel: 1}
      - {in_channels: 256, size: 35, out_channels: 64, kernel: 1}
      - {in_channels: 256, size: 35, out_channels: 48, kernel: 1}
      - {in_channels: 288, size: 35, out_channels: 64, kernel: 1}
      - {in_channels: 288, size: 35, out_channels: 48, kernel: 1}
      - {in_channels: 288, size: 35, out_channels: 384, kernel: 3, stride: 2}
      - {in_channels: 96, size: 35, out_channels: 96, kernel: 3, stride: 2}
      - {in_channels: 768, size: 17, out_channels: 192, kernel: 1}
      - {in_channels: 768, size: 17, out_channels: 128, kernel: 1}
      - {in_channels: 128, size: 17, out_channels: 128, kernel: 1}
      - {in_channels: 128, size: 17, out_channels: 192, kernel: 7, padding: 3}
      - {in_channels: 128, size: 17, out_channels: 128, kernel: 7, padding: 3}
      - {in_channels: 128, size: 17, out_channels: 192, kernel: 1}
      - {in_channels: 768, size: 17, out_channels: 160, kernel: 1}
      - {in_channels: 160, size: 17, out_channels: 192, kernel: 7, padding: 3}
      - {in_channels: 160, size: 17, out_channels: 160, kernel: 7, padding: 3}
      - {in_channels: 160, size: 17, out_channels: 192, kernel: 1}
      - {in_channels: 192, size: 17, out_channels: 192, kernel: 1}
      - {in_channels: 192, size: 17, out_channels: 192, kernel: 7, padding: 3}
      - {in_channels: 192, size: 17, out_channels: 320, kernel: 3, stride: 2}
      - {in_channels: 192, size: 17, out_channels: 192, kernel: 3, stride: 2}
      - {in_channels: 1280, size: 8, out_channels: 320, kernel: 1}
      - {in_channels: 1280, size: 8, out_channels: 384, kernel: 1}
      - {in_channels: 384, size: 8, out_channels: 384, kernel: 1}
      - {in_channels: 384, size: 8, out_channels: 384, kernel: 3, padding: 1}
      - {in_channels: 1280, size: 8, out_channels: 448, kernel: 1}
      - {in_channels: 448, size: 8, out_channels: 384, kernel: 3, padding: 1}
      - {in_channels: 1280, size: 8, out_channels: 192, kernel: 1}
      - {in_channels: 2048, size: 8, out_channels: 320, kernel: 1}
      - {in_channels: 2048, size: 8, out_channels: 384, kernel: 1}
      - {in_channels: 2048, size: 8, out_channels: 448, kernel: 1}
      - {in_channels: 2048, size: 8, out_channels: 192, kernel: 1}
      - {in_channels: 1024, size: 19, out_channels: 84, kernel: 3, padding: 1}
      - {in_channels: 2048, size: 10, out_channels: 126, kernel: 3, padding: 1}
      - {in_channels: 512, size: 5, out_channels: 126, kernel: 3, padding: 1}
      - {in_channels: 256, size: 3, out_channels: 126, kernel: 3, padding: 1}

  - op: conv2d
    name: degenerate
    axes: {dtype: *dtypes}
    workloads:
      - {batch: 2, in_channels: 2, size: 2, out_channels: 2, kernel: 2, stride: 2, padding: 2}
      - {batch: 3, in_channels: 3, size: 3, out_channels: 3, kernel: 3, stride: 3, padding: 3}
      - {batch: 4, in_channels: 4, size: 4, out_channels: 4, kernel: 4, stride: 4, padding: 4}
      - {batch: 5, in_channels: 5, size: 5, out_channels: 5, kernel: 5, stride: 5, padding: 5}
      - {batch: 6, in_channels: 6, size: 6, out_channels: 6, kernel: 6, stride: 6, padding: 6}

  - op: conv2d
    name: asymmetric_padding
    axes: {dtype: *dtypes}
    workloads:
      - {in_channels: 3, size: 35, out_channels: 64, kernel: 7, stride: 2, padding: [0, 0, 1, 1]}
      - {in_channels: 64, size: 8, out_channels: 128, kernel: 3, padding: [3, 3, 2, 2]}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 1, padding: [1, 2, 2, 1]}
      - {in_channels: 64, size: 17, out_channels: 192, kernel: 1, padding: [1, 2]}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 3, padding: [3, 1]}
      - {in_channels: 128, size: 8, out_channels: 384, kernel: 3, padding: [0, 2]}
      - {in_channels: 64, size: 35, out_channels: 64, kernel: 3, padding: [1, 2]}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 1, padding: VALID}
      - {in_channels: 388, size: 8, out_channels: 64, kernel: 3, padding: VALID}
      - {in_channels: 64, size: 10, out_channels: 48, kernel: 3, padding: VALID}
      - {in_channels: 512, size: 19, out_channels: 64, kernel: 1, padding: SAME}
      - {in_channels: 64, size: 5, out_channels: 32, kernel: 2, padding: SAME}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 3, padding: SAME}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 3, padding: [1, 2, 2, 1]}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 5, stride: 2, padding: [1, 3]}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 3, padding: VALID}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 24, padding: SAME}
      - {in_channels: 32, size: 35, out_channels: 64, kernel: 7, stride: 2, padding: [0, 0, 2, 2]}
      - {in_channels: 3, size: 35, out_channels: 64, kernel: 7, stride: 2, padding: [0, 0, 1, 1], dilation: 2}
      - {in_channels: 64, size: 8, out_channels: 128, kernel: 3, padding: [3, 3, 2, 2], dilation: 2}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 1, padding: [1, 2, 2, 1], dilation: 2}
      - {in_channels: 64, size: 17, out_channels: 192, kernel: 1, padding: [1, 2], dilation: 2}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 3, padding: [3, 1], dilation: 2}
      - {in_channels: 128, size: 8, out_channels: 384, kernel: 3, padding: [0, 2], dilation: 2}
      - {in_channels: 64, size: 35, out_channels: 64, kernel: 3, padding: [1, 2], dilation: 2}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 1, padding: VALID, dilation: 2}
      - {in_channels: 388, size: 8, out_channels: 64, kernel: 3, padding: VALID, dilation: 2}
      - {in_channels: 64, size: 10, out_channels: 48, kernel: 3, padding: VALID, dilation: 2}
      - {in_channels: 512, size: 19, out_channels: 64, kernel: 1, padding: SAME, dilation: 2}
      - {in_channels: 64, size: 5, out_channels: 32, kernel: 2, padding: SAME, dilation: 2}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 3, padding: SAME, dilation: 2}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 3, padding: [1, 2, 2, 1], dilation: 2}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 5, stride: 2, padding: [1, 3], dilation: 2}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 3, padding: VALID, dilation: 2}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 24, padding: SAME, dilation: 2}
      - {in_channels: 32, size: 35, out_channels: 64, kernel: 7, stride: 2, padding: [0, 0, 2, 2], dilation: 2}

  - op: conv2d
    name: batches
    axes: {dtype: *dtypes}
    workloads:
      - {batch: 4, in_channels: 64, size: 56, out_channels: 64, kernel: 3, padding: 1}
      - {batch: 9, in_channels: 64, size: 56, out_channels: 64, kernel: 3, padding: 1}

  - op: conv2d
    name: epilogues
    axes: {dtype: *dtypes}
    workloads:
      - {in_channels: 64, size: 56, out_channels: 64, kernel: 3, padding: 1, bias: true, relu: true}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 3, padding: [1, 2, 2, 1], bias: true, relu: true}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 5, stride: 2, padding: [1, 3], bias: true, relu: true}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 3, padding: VALID, bias: true, relu: true}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 24, padding: SAME, bias: true, relu: true}
      - {in_channels: 64, size: 56, out_channels: 64, kernel: 3, padding: 1, relu: true}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 3, padding: [1, 2, 2, 1], relu: true}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 5, stride: 2, padding: [1, 3], relu: true}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 3, padding: VALID, relu: true}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 24, padding: SAME, relu: true}
      - {in_channels: 64, size: 56, out_channels: 64, kernel: 3, padding: 1, bias: true}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 3, padding: [1, 2, 2, 1], bias: true}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 5, stride: 2, padding: [1, 3], bias: true}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 3, padding: VALID, bias: true}
      - {in_channels: 64, size: 8, out_channels: 64, kernel: 24, padding: SAME, bias: true}

  # The traits of the layers above at a fraction of their cost, so that fast mode is quick under an emulator.
  - op: conv2d
    name: miniatures
    axes: {dtype: *dtypes}
    workloads:
      - {in_channels: 128, size: 16, out_channels: 5, kernel: 3, padding: 1, bias: true}
      - {in_channels: 128, size: 4, out_channels: 64, kernel: 3, padding: 1, bias: true}
      - {in_channels: 128, size: 33, out_channels: 5, kernel: 3, padding: 1, relu: true}
      - {in_channels: 128, size: 5, out_channels: 65, kernel: 3, stride: 2, padding: 1}
      - {batch: 2, in_channels: 128, size: 4, out_channels: 64, kernel: 3, padding: 1}
      - {batch: 2, in_channels: 3, size: 33, out_channels: 5, kernel: 3, padding: 1}
      - {in_channels: 16, size: 30, out_channels: 65, kernel: 1, padding: [1, 2]}
      - {in_channels: 16, size: 4, out_channels: 65, kernel: 3, padding: [1, 2, 2, 1], relu: true}
      - {in_channels: 3, size: 67, out_channels: 16, kernel: 7, stride: 2, dilation: 2, padding: [0, 0, 2, 2]}
      - {in_channels: 3, size: 35, out_channels: 64, kernel: 7, stride: 2, padding: [0, 0, 2, 2]}
      - {in_channels: 3, size: 65, out_channels: 16, kernel: 3, stride: 2, padding: 1}
      - {in_channels: 3, size: 5, out_channels: 16, kernel: 3, stride: 2}
      - {in_channels: 3, size: 33, out_channels: 5, kernel: 3, padding: 1, bias: true}
      - {in_channels: 3, size: 37, out_channels: 5, kernel: 3, dilation: 2}
      - {in_channels: 3, size: 4, out_channels: 5, kernel: 3, padding: [3, 1]}
      - {in_channels: 3, size: 96, out_channels: 16, kernel: 1, stride: 2}
      - {in_channels: 3, size: 17, out_channels: 16, kernel: 1}
      - {in_channels: 16, size: 4, out_channels: 64, kernel: 10, padding: SAME, relu: true}
      - {in_channels: 16, size: 4, out_channels: 64, kernel: 10, padding: SAME, bias: true}
      - {in_channels: 16, size: 4, out_channels: 64, kernel: 10, dilation: 2, padding: SAME, bias: true, relu: true}
      - {in_channels: 16, size: 3, out_channels: 65, kernel: 3, padding: 1}

  # Fast mode keeps two layers at full size: their images and weights outgrow a 16-bit index.
  - op: conv2d
    name: full_size
    workloads:
      # opmatrix: accept duplicate-workload: it pins one dtype of a row above
      - {in_channels: 3, size: 299, out_channels: 32, kernel: 3, stride: 2, dtype: float16, pinned: true}
      # opmatrix: accept duplicate-workload: it pins one dtype of a row above
      - {in_channels: 256, size: 14, out_channels: 512, kernel: 1, stride: 2, pinned: true}

  # Small shapes in which a swapped or dropped parameter shows.
  - op: conv2d
    name: awkward
    axes: {dtype: *dtypes, layout: [NCHW, NHWC]}
    workloads:
      # Sizes, kernels, strides, dilations and padding that differ by axis
      - {in_channels: 5, size: [9, 14], out_channels: 13, kernel: [1, 3]}
      - {in_channels: 3, size: [14, 9], out_channels: 7, kernel: [3, 1], dilation: [2, 1], padding: [2, 0], bias: true}
      - {in_channels: 7, size: [11, 19], out_channels: 19, kernel: [3, 5], stride: [2, 1], padding: [1, 2], relu: true}
      - {in_channels: 6, size: [10, 38], out_channels: 5, kernel: [2, 3], stride: [1, 2], padding: [0, 1, 2, 1]}
      - {in_channels: 19, size: 15, out_channels: 9, kernel: 3, dilation: [1, 3], padding: [1, 3, 1, 0], bias: true, relu: true}
      - {in_channels: 4, size: [17, 12], out_channels: 21, kernel: [4, 2], dilation: [3, 1], padding: SAME, bias: true}
      - {in_channels: 9, size: [13, 22], out_channels: 11, kernel: 1, stride: [3, 2], padding: [0, 2, 1, 0], relu: true}
      - {in_channels: 5, size: [12, 21], out_channels: 6, kernel: [3, 2], stride: [2, 3], dilation: [2, 3], padding: [3, 0, 1, 2]}
      # Extents of 1, and a kernel as large as the image
      - {in_channels: 1, size: 1, out_channels: 1, kernel: 1}
      - {in_channels: 1, size: [1, 37], out_channels: 17, kernel: [1, 5], padding: [0, 2], bias: true}
      - {in_channels: 17, size: [23, 1], out_channels: 1, kernel: [3, 1], stride: [2, 1]}
      - {batch: 2, in_channels: 7, size: [5, 3], out_channels: 33, kernel: [5, 3], bias: true, relu: true}
      # Channels and widths just under, at and over a multiple of the vector
      - {in_channels: 15, size: [4, 15], out_channels: 15, kernel: 3, padding: 1}
      - {in_channels: 16, size: [3, 16], out_channels: 32, kernel: 3, padding: 1, bias: true, relu: true}
      - {in_channels: 17, size: [5, 17], out_channels: 33, kernel: 3, padding: 1, relu: true}
      - {in_channels: 33, size: [3, 31], out_channels: 31, kernel: 1, bias: true}
      - {in_channels: 3, size: [31, 67], out_channels: 18, kernel: [2, 3], padding: [1, 0, 0, 0], bias: true, relu: true}
      - {in_channels: 21, size: [7, 19], out_channels: 67, kernel: 3, stride: 2, padding: [0, 0, 1, 1], bias: true, relu: true}
      # Long reductions with a tail
      - {in_channels: 131, size: [6, 21], out_channels: 19, kernel: 3, stride: [2, 1], dilation: [1, 2], padding: [1, 2, 0, 1], bias: true}
      - {batch: 2, in_channels: 1031, size: [3, 5], out_channels: 7, kernel: 1, bias: true, relu: true}
      # Batches
      - {batch: 5, in_channels: 5, size: [8, 35], out_channels: 17, kernel: 3, stride: 2, dilation: 2, padding: [1, 2], bias: true}
      - {batch: 2, in_channels: 18, size: [9, 19], out_channels: 10, kernel: [2, 4], stride: [3, 1], dilation: [2, 1], padding: [0, 1, 0, 3], relu: true}
      # Groups
      - {in_channels: 6, size: [7, 10], out_channels: 9, kernel: 3, padding: 1, groups: 3}
      - {in_channels: 32, size: 16, out_channels: 32, kernel: 1, groups: 2, bias: true}
      - {batch: 2, in_channels: 34, size: [9, 37], out_channels: 38, kernel: [3, 2], stride: [1, 2], dilation: [2, 1], padding: [2, 0, 1, 1], groups: 2, bias: true, relu: true}
      - {in_channels: 12, size: [12, 9], out_channels: 4, kernel: [2, 3], stride: 2, dilation: 2, padding: [1, 2], groups: 4, relu: true}
      # Depthwise, then with a channel multiplier
      - {in_channels: 16, size: 16, out_channels: 16, kernel: 3, padding: 1, groups: 16}
      - {in_channels: 72, size: [9, 14], out_channels: 72, kernel: 3, stride: 2, padding: 1, groups: 72, bias: true, relu: true}
      - {in_channels: 7, size: [12, 10], out_channels: 7, kernel: 3, stride: 2, dilation: 2, padding: [0, 1, 1, 1], groups: 7, bias: true}
      - {batch: 3, in_channels: 19, size: [11, 21], out_channels: 19, kernel: [5, 3], stride: [2, 1], dilation: [1, 2], padding: [2, 1, 1, 3], groups: 19, bias: true, relu: true}
      - {in_channels: 5, size: [6, 9], out_channels: 10, kernel: 3, padding: [1, 0], groups: 5, relu: true}
      - {batch: 2, in_channels: 7, size: [10, 36], out_channels: 21, kernel: [2, 3], stride: [1, 2], dilation: [3, 1], padding: [1, 0, 2, 1], groups: 7, bias: true}
      # One extent that outruns any block
      - {in_channels: 2, size: [2, 3], out_channels: 1031, kernel: [1, 2], bias: true}
      - {in_channels: 2, size: [3, 1031], out_channels: 3, kernel: 3, padding: 1}
      - {in_channels: 2, size: [1031, 3], out_channels: 3, kernel: 3, padding: 1}
      - {batch: 35, in_channels: 2, size: [3, 4], out_channels: 3, kernel: 2}

  # The kinds of shape that public reports of wrong results have, each crossed with the other parameters.
  - op: conv2d
    name: edges
    axes: {dtype: *dtypes, layout: [NCHW, NHWC]}
    workloads:
      # One channel in and out, then one out, then one in
      - {in_channels: 1, size: [32, 64], out_channels: 1, kernel: [2, 4], stride: [2, 1], padding: [0, 1, 0, 2]}
      - {batch: 2, in_channels: 1, size: [11, 18], out_channels: 1, kernel: 3, stride: 2, dilation: 2, padding: [0, 0, 1, 1], bias: true, relu: true}
      - {in_channels: 5, size: [7, 19], out_channels: 1, kernel: 3, padding: 1, bias: true}
      - {batch: 3, in_channels: 16, size: 6, out_channels: 1, kernel: 1, bias: true, relu: true}
      - {batch: 2, in_channels: 1, size: [12, 19], out_channels: 16, kernel: 3, stride: 2, padding: [1, 1, 0, 0], relu: true}
      # Padding at one end
      - {in_channels: 8, size: [5, 17], out_channels: 8, kernel: 3, padding: [0, 0, 0, 2], groups: 8, bias: true}
      - {in_channels: 16, size: 7, out_channels: 32, kernel: 1, padding: [0, 0, 1, 1], groups: 2}
      # Padding wider than a block: beyond the kernel's reach, within its dilation, and within its taps
      - {in_channels: 16, size: [3, 5], out_channels: 17, kernel: 3, padding: [1, 67], bias: true}
      - {in_channels: 2, size: 4, out_channels: 3, kernel: 1, stride: 2, padding: 66, relu: true}
      - {in_channels: 3, size: [9, 90], out_channels: 1, kernel: [2, 3], stride: [2, 1], dilation: [1, 40], padding: [1, 80, 0, 0]}
      - {in_channels: 4, size: [2, 70], out_channels: 4, kernel: [1, 131], padding: [0, 65], groups: 4}
      # A kernel as large as the image
      - {in_channels: 3, size: 8, out_channels: 16, kernel: 8, stride: 8}
      - {batch: 2, in_channels: 19, size: 7, out_channels: 19, kernel: 7, groups: 19, bias: true}
      - {in_channels: 1, size: [5, 16], out_channels: 3, kernel: [5, 16], padding: [1, 2]}
      # More than 2**16 pixels or channels
      - {in_channels: 1, size: [1, 65539], out_channels: 2, kernel: [1, 3], padding: [0, 1], bias: true}
      - {in_channels: 2, size: [65541, 1], out_channels: 1, kernel: [3, 1]}
      - {in_channels: 1, size: [257, 259], out_channels: 1, kernel: 3, padding: 1, bias: true}
      - {in_channels: 2, size: 1, out_channels: 65539, kernel: 1, bias: true}
  # A library's shortcut for the plainest case needs every other parameter at its default, which no pair ensures.
  - op: conv2d
    name: edges
    axes: {layout: [NCHW, NHWC]}
    workloads:
      - {in_channels: 2, size: 4, out_channels: 2, kernel: 2, padding: [0, 0, 1, 1], pinned: true}
      - {in_channels: 3, size: 5, out_channels: 1, kernel: 3, bias: true, pinned: true}

# The libraries' known failures and numerics, from the files NAME.shared.yaml.
include: [tvm, onednn, mkl, pytorch]

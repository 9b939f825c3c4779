# yaml-language-server: $schema=matrix.schema.json
# The shapes of bf16.yaml, in float32 and float16. conv2d has a matrix of its own.
targets:
  - llvm
  - &avx2 llvm -mcpu=haswell                 # AVX2 and F16C
  - &avx512 llvm -mcpu=skylake-avx512
  # opmatrix: accept same-code[llvm]: on x86 it is this matrix's only Arm target, which QEMU runs
  - &arm llvm -device=arm_cpu -mattr=+fullfp16
  - &onednn onednn -isa=avx2

x-dtype: &dtype {dtype: [float32, float16]}

suites:
  - op: matmul
    name: reduction_lengths
    targets: &with_mkl [llvm, *avx2, *avx512, *arm, *onednn, mkl]
    axes: {<<: *dtype, k: [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 256, 771, 4099]}
    workloads: {m: 5, n: 19}
  - op: matmul
    targets: *with_mkl
    axes: {<<: *dtype, transpose_a: [false, true], transpose_b: [false, true]}
    workloads:
      - {m: 1, k: 33, n: 35}
      - {m: 19, k: 16, n: 1}
      - {m: 32, k: 32, n: 32}
      - {m: 67, k: 130, n: 131}
      - {m: 1031, k: 3, n: 5}
      - {m: 3, k: 5, n: 1031}
      - {batch: 3, m: 17, k: 9, n: 7}
      - {batch: 2, b_batch: [], m: 3, k: 35, n: 16}
      - {b_batch: 3, m: 4, k: 8, n: 5}
  - op: matmul
    targets: *with_mkl
    axes: *dtype
    workloads:
      - {batch: [2, 1], b_batch: [1, 3], m: 2, k: 7, n: 3}
      - {batch: [2, 3], b_batch: [2, 1], m: 2, k: 7, n: 3, transpose_b: true}
      - {batch: [2, 1], b_batch: [2, 3], m: 2, k: 7, n: 3, transpose_a: true}
      - {m: 80, k: 96, n: 112}
      - {batch: 2, m: 80, k: 64, n: 96, transpose_b: true}
      - {m: 128, k: 768, n: 768}
      - {batch: 12, m: 128, k: 64, n: 128, transpose_b: true}

  - &binary
    op: add
    axes: *dtype
    workloads:
      - {shape: 1}
      - {shape: 7}
      - {shape: 32}
      - {shape: 33}
      - {shape: [3, 5, 19]}
      - {shape: [257, 259]}
      - {shape: [5, 19], b_shape: []}
      - {shape: 1, b_shape: [3, 33]}
      - {shape: [5, 19], b_shape: 19}
      - {shape: [19, 19], b_shape: [19, 1]}
      - {shape: [7, 1], b_shape: [1, 17]}
      - {shape: [2, 3, 4, 17], b_shape: [3, 1, 1]}
      - {shape: [3, 1, 16], b_shape: [3, 5, 16]}
      - {shape: [2, 3, 7], b_shape: [2, 1, 7]}
      - {shape: [2, 3, 2, 3, 5], b_shape: [2, 1, 2, 1, 5]}
      - {shape: [3, 1031], b_shape: 1031}
      - {shape: [1031, 3], b_shape: [1031, 1]}
  - {<<: *binary, op: multiply}
  - {<<: *binary, op: maximum}

  - &unary
    op: relu
    axes: {<<: *dtype, shape: &shapes [1, 7, 16, 33, [3, 1, 5, 19], 1024, [257, 259]]}
  - {<<: *unary, op: exp}
  - {<<: *unary, op: log}
  - {<<: *unary, op: tanh}
  - {<<: *unary, op: sigmoid}
  - op: cast
    axes: {shape: *shapes}
    workloads: [{dtype: float32, to: float16}, {dtype: float16, to: float32}]

  - &rows
    op: softmax
    name: reduction_lengths
    axes:
      <<: *dtype
      axis: -1
      shape: [[5, 1], [5, 2], [5, 3], [5, 4], [5, 5], [3, 7], [3, 8], [3, 9], [3, 15], [3, 16], [3, 17], [3, 31],
              [3, 32], [3, 33], [2, 63], [2, 64], [2, 65], [2, 768], [2, 771], [2, 1031], [2, 4096], [2, 4099]]
  - {<<: *rows, op: layer_norm}
  - {<<: *rows, op: sum}
  - {<<: *rows, op: max}

  - op: softmax
    axes: *dtype
    workloads:
      - {shape: 35}
      - {shape: [17, 19], axis: 0}
      - {shape: [3, 1031], axis: 0}
      - {shape: [1031, 3], axis: 1}
      - {shape: [3, 33, 16], axis: 1}
      - {shape: [7, 7, 7], axis: 1}
      - {shape: [2, 1, 9, 1], axis: 2}
      - {shape: [70, 3, 21]}
      - {shape: [12, 128, 128]}
  - op: layer_norm
    axes: *dtype
    workloads:
      - {shape: 35}
      - {shape: [17, 19], axis: 0}
      - {shape: [3, 1031], axis: 0}
      - {shape: [1031, 3], axis: 1}
      - {shape: [7, 7, 7], axis: 1, epsilon: 1e-3}
      - {shape: [3, 5, 7], axis: [1, 2]}
      - {shape: [3, 4, 9], axis: [0, 2]}
      - {shape: [2, 1, 9, 1], axis: [2, 3]}
      - {shape: [70, 3, 21], epsilon: 1e-12}
      - {shape: [128, 768]}
  - &reduction
    op: sum
    axes: *dtype
    workloads:
      - {shape: 35}
      - {shape: [131, 257]}
      - {shape: [67, 1031], axis: 1}
      - {shape: [17, 19], axis: 0}
      - {shape: [3, 1031], axis: 0}
      - {shape: [1031, 3], axis: 1}
      - {shape: [771, 3], axis: 0, keepdims: true}
      - {shape: [3, 33, 16], axis: 1}
      - {shape: [7, 7, 7], axis: 1, keepdims: true}
      - {shape: [3, 5, 7], axis: [1, 2]}
      - {shape: [3, 4, 9], axis: [0, 2], keepdims: true}
      - {shape: [2, 1, 9, 1], axis: [2, 3]}
  - {<<: *reduction, op: max}

  - op: max_pool2d
    axes: {<<: *dtype, layout: [NCHW, NHWC]}
    workloads: &pools
      - {channels: 16, size: 32, kernel: 2, stride: 2}
      - {channels: 64, size: 112, kernel: 3, stride: 2, padding: 1}
      - {channels: 19, size: [15, 37], kernel: 3, stride: 2, padding: 1}
      - {batch: 2, channels: 3, size: [9, 20], kernel: [2, 3], stride: [2, 1], padding: [1, 0, 0, 2]}
      - {channels: 5, size: [11, 9], kernel: [3, 2], stride: [1, 2], dilation: [2, 3], padding: [1, 2]}
      - {channels: 17, size: [8, 10], kernel: 3, stride: 2, ceil_mode: true}
      - {batch: 2, channels: 2, size: [6, 11], kernel: [3, 4], stride: [2, 3], padding: 1, ceil_mode: true}
      - {channels: 3, size: [5, 7], kernel: 2, stride: 2, padding: 1, ceil_mode: true}   # one more window would start in the padding
      - {channels: 33, size: [17, 19], kernel: [17, 19]}
      - {channels: 1031, size: 3, kernel: 2}
      - {channels: 2, size: [3, 1031], kernel: 3, padding: 1}
      - {channels: 2, size: [1031, 3], kernel: 3, padding: 1}
      - {channels: 1, size: [1, 35], kernel: [1, 3], padding: SAME}
      - {channels: 4, size: [5, 7], kernel: 1, stride: 2}
  - op: avg_pool2d
    axes: {<<: *dtype, layout: [NCHW, NHWC], count_include_pad: [false, true]}
    workloads: *pools

# Faults of TVM's own. docs/tvm-faults.md has a reproducer for each.
x-tvm: &tvm {kind: llvm}
x-onednn: &dnnl {kind: onednn, dtype: float32}
x-opencl: &opencl {kind: opencl, dtype: float32}
x-cuda: &cuda {kind: cuda}
known_failures:
  - &lost_nan
    where: {<<: *tvm, op: relu}
    check: special
    match: should be NaN
    within: {nan_in_max: drop}
    reason: TVM's max drops a NaN in its first operand
  - {<<: *lost_nan, check: exhaustive}
  - {<<: *lost_nan, where: {<<: *tvm, op: maximum}, within: {inputs: {a: nan}, nan_in_max: drop}}
  - {<<: *lost_nan, where: {<<: *tvm, op: max}, unless: {shape: [5, 1], axis: 1}, within: {nan_in_max: restart}}
  - <<: *lost_nan
    where: {<<: *tvm, op: max_pool2d}
    unless: {kernel: 1}
    within: &pooled {reference: nan, nan_in_max: restart, output: lowest}   # it may restart in the padding

  - where: {<<: *tvm, op: [max, max_pool2d]}
    check: special
    match: should be infinite
    within: &floor {reference: -inf, output: lowest}
    reason: TOPI's max starts from the lowest finite number, so it never gives -inf

  - &tanh
    where: {<<: *tvm, op: tanh, dtype: float32}
    check: random
    match: [on small inputs, on wide inputs]
    within: {absolute: 6e-8}   # one ULP of an exp just under 1
    reason: TVM's tanh cancels near zero
  - {<<: *tanh, check: special, match: [on zero inputs, on subnormal inputs, on extreme inputs]}

  - &tanh16
    where: {<<: *tvm, op: tanh, dtype: float16}
    check: random
    within: {absolute: 2.45e-4, relative: 4.9e-4}   # the rounding of the exp, 2**-12, and of the divisor, 2**-11
    reason: TVM's tanh cancels near zero, and rounds to float16 at every step
  - {<<: *tanh16, check: special}
  - {<<: *tanh16, check: exhaustive}

  - &sigmoid16
    where: {<<: *tvm, op: sigmoid, dtype: float16}
    check: random
    within:
      - {relative: 9.8e-4}   # the roundings of the exp and of the divisor, 2**-11 each
      - {inputs: {data: -inf..-11.09}, output: 0}
    reason: TVM's sigmoid rounds to float16 at every step, and overflows below -11.09
  - {<<: *sigmoid16, check: special}
  - {<<: *sigmoid16, check: exhaustive}

  # Faults of oneDNN's own. docs/libraries.md has an example of each.
  - where: {<<: *dnnl, op: [relu, maximum, max, max_pool2d]}
    check: special
    match: should be NaN
    within: {nan_in_max: restart}
    reason: oneDNN's max drops NaN
  - where: {<<: *dnnl, op: [max, max_pool2d]}
    check: special
    match: should be infinite
    within: *floor
    reason: oneDNN's max starts from the lowest finite number, so it never gives -inf

  - where: {<<: *dnnl, op: exp}
    check: special
    match: is inf, expected nan
    within: {reference: nan, output: inf}
    reason: oneDNN's exp turns NaN into infinity
  - &softmax_nan
    where: {<<: *dnnl, op: softmax}
    unless: [{shape: [5, 1]}, &strided {shape: [[17, 19], [3, 1031], [3, 33, 16], [7, 7, 7]]}]
    check: special
    match: is 0, expected nan
    within: {inputs: {data: -inf..inf}, reference: nan, output: 0}   # the NaN itself stays
    reason: oneDNN's softmax leaves zeros beside a NaN
  # Along these axes 3.2 has only its reference code, which is right.
  - {<<: *softmax_nan, where: {<<: [*dnnl, *strided], op: softmax}, unless: [], flaky_until: "2028-12-31"}

  # Only a large tensor is sure to have an input in the narrow range that shows this.
  - &underflow
    where: {<<: *dnnl, op: [sigmoid, softmax], shape: &large [[257, 259], [12, 128, 128]]}
    check: random
    match: [flushed to zero, e-38 against a bound]
    within: &tiny {reference: 0..1.67e-38, output: 0}
    reason: oneDNN's exp gives 0 for a result under 1.66e-38, even a normal one
  - <<: *underflow
    where: {<<: *dnnl, op: [sigmoid, softmax]}
    unless: {shape: *large}
    flaky_until: "2028-12-31"
  - &exp
    where: {<<: *dnnl, op: exp, shape: &many [[1024], [257, 259]]}
    check: random
    match: [on large inputs, on wide inputs]
    within: [*tiny, {relative: 2.5e-7}]   # it subtracts up to 128 times a ln 2 that is off by 1.9e-9
    reason: oneDNN's exp gives 0 for a result under 1.66e-38, and is off by over 4 ULPs far from zero
  - {<<: *exp, where: {<<: *dnnl, op: exp}, unless: {shape: *many}, flaky_until: "2028-12-31"}

  - &log
    where: {<<: *dnnl, op: log}
    check: random
    match: [e-06 against a bound, e-07 against a bound]
    within: {absolute: 4e-6}
    reason: oneDNN's log is off by up to 4e-6, however small the result
  - {<<: *log, check: special}
  - <<: *log
    check: special
    match: wrong on subnormal inputs
    within: {inputs: {data: 1e-45..1.1754942e-38}, output: -88.03..-87.33}   # the logs of 2**-127 and 2**-126
    reason: oneDNN's log misreads subnormals

  # For --matrix-target='onednn -isa=sse41' and avx, where each product is rounded for want of FMA.
  - where: {<<: *dnnl, isa: &no_fma [sse41, avx], op: [exp, sigmoid]}
    check: random
    match: [on large inputs, on wide inputs]
    within: {relative: 4.1e-6}   # half an ULP of an argument up to 128, and the ln 2 as above
    reason: without FMA, oneDNN's exp rounds the multiple of ln 2 that it subtracts
  - where: {<<: *dnnl, isa: *no_fma, op: log}
    check: random
    within: {absolute: 7.9e-6}   # 4e-6 as above, and half an ULP of a term up to 128
    reason: without FMA, oneDNN's log is off by up to 8e-6, however small the result

  - &minus_zero
    where: {kind: onednn, op: cast}
    check: special
    match: is 0, expected -0
    within: {reference: -0, output: 0}
    reason: oneDNN's reorder turns -0 into 0
  - {<<: *minus_zero, where: {kind: onednn, op: cast, dtype: float16}, check: exhaustive}

  # For --matrix-target=opencl and cuda. docs/gpus.md explains them.
  - &opencl_nan
    where: {<<: *opencl, op: [relu, maximum]}
    check: special
    match: should be NaN
    within: {nan_in_max: restart}
    reason: TVM calls OpenCL's max, which may drop a NaN
  - {<<: *opencl_nan, where: {<<: *opencl, op: max}, unless: {shape: [5, 1], axis: 1}}
  - <<: *opencl_nan
    where: {<<: *opencl, op: max_pool2d}
    unless: {kernel: 1}
    within: {<<: *pooled, output: &start [lowest, -3.402823e38]}
  - where: {<<: *opencl, op: [max, max_pool2d]}
    check: special
    match: should be infinite
    within: {reference: -inf, output: *start}
    reason: TOPI's max starts from the lowest finite number, so it never gives -inf
  - &digits
    where: {<<: *opencl, op: [max, max_pool2d]}
    check: special
    match: wrong on extreme inputs
    within: {reference: lowest, output: -3.402823e38}
    reason: TVM writes OpenCL's constants to 7 digits, so a maximum starts above the lowest float32
  - <<: *digits
    where: {<<: *opencl, op: softmax}
    within: {inputs: {data: lowest}, reference: 1e-45..1, output: nan}   # a row of nothing else

  - &cuda_max
    where: {<<: *cuda, op: [relu, maximum, max, max_pool2d]}
    check: special
    match: [should be NaN, should be infinite]
    within: [{<<: *pooled, output: *start}, {reference: -inf, output: *start}]
    flaky_until: "2028-12-31"
    reason: TVM's max for CUDA drops NaN, and a maximum has a floor; read in its source, and not yet observed
  - {<<: *cuda_max, where: {<<: *cuda, op: relu}, check: exhaustive}

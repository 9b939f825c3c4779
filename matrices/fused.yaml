# yaml-language-server: $schema=matrix.schema.json
# Subgraphs that Relax, or oneDNN's Graph API, fuses into one kernel.
targets:
  - llvm
  - llvm -mcpu=haswell
  # opmatrix: accept unused-feature[avx512_bf16]: TVM 0.27 widens to float32; this is the only AVX-512 run of that
  - llvm -mcpu=cooperlake
  # opmatrix: accept same-code[llvm]: on x86 it is this matrix's only Arm target, which QEMU runs
  # opmatrix: accept unused-feature[bf16]: TVM 0.27 widens to float32; a build that doesn't is checked here
  - llvm -device=arm_cpu -mattr=+bf16,+fullfp16
  - onednn -isa=avx2

x-dtype: &dtype {dtype: [float32, float16, bfloat16]}

suites:
  - op: log_exp_add
    axes: *dtype
    workloads:
      - {shape: 1}
      - {shape: 32}
      - {shape: [3, 5, 19]}
      - {shape: [257, 259]}
      - {shape: [5, 19], b_shape: 19}
      - {shape: [7, 1], b_shape: [1, 17]}

  - op: matmul_bias_relu
    axes: *dtype
    workloads:
      - {m: 1, k: 1, n: 1}
      - {m: 1, k: 33, n: 35, transpose_b: true}
      - {m: 32, k: 32, n: 32}
      - {m: 5, k: 15, n: 19, transpose_a: true}
      - {m: 67, k: 130, n: 131}
      - {m: 1031, k: 3, n: 5}
      - {m: 3, k: 5, n: 1031}
      - {m: 3, k: 1031, n: 7, transpose_b: true}
      - {batch: 3, m: 17, k: 9, n: 7}
      - {batch: 2, b_batch: [], m: 3, k: 64, n: 16}

x-onednn: &dnnl {kind: onednn, dtype: float32}
known_failures:
  - where: {op: matmul_bias_relu, kind: llvm}
    check: special
    match: should be NaN
    within: {nan_in_max: drop}
    reason: TVM's max drops a NaN in its first operand

  # Faults of oneDNN's own. docs/libraries.md has an example of each.
  - where: {<<: *dnnl, op: matmul_bias_relu}
    check: special
    match: is 0, expected nan
    within: {nan_in_max: drop}
    reason: oneDNN's ReLU turns NaN into 0

  - &log
    where: {<<: *dnnl, op: log_exp_add}
    unless: {shape: [7, 1]}
    check: random
    match: [e-06 against a bound, e-07 against a bound]
    within: {absolute: 4e-6}
    reason: oneDNN's log is off by up to 4e-6, however small the result
  - {<<: *log, check: special}
  - &exp
    <<: *log
    check: special
    match: is inf, expected nan
    within: {reference: nan, output: inf}
    reason: oneDNN's exp turns NaN into infinity
  # Where both operands broadcast, 3.2 has only its reference code, which is right.
  - &both {<<: *log, where: &outer {<<: *dnnl, op: log_exp_add, shape: [7, 1]}, unless: [], flaky_until: "2028-12-31"}
  - {<<: *both, check: special}
  - {<<: *exp, where: *outer, unless: [], flaky_until: "2028-12-31"}
  # Few sums lie in the narrow range that shows this.
  - where: {<<: *dnnl, op: log_exp_add}
    check: random
    match: ["is -inf, expected -86.9", "is -inf, expected -87."]
    within: {reference: -87.34..-86.98, output: -inf}   # the logs of the least normal number and of 1.67e-38
    flaky_until: "2028-12-31"
    reason: oneDNN's exp gives 0 for a result under 1.66e-38, even a normal one
  # For --matrix-target='onednn -isa=sse41' and avx.
  - &no_fma
    where: {<<: *dnnl, isa: [sse41, avx], op: log_exp_add}
    unless: {shape: [7, 1]}
    check: random
    within: {absolute: 1.2e-5}   # the log's 7.9e-6 and the exp's 4.1e-6, as in float.yaml
    reason: without FMA, oneDNN's exp and log are less accurate still
  - {<<: *no_fma, where: {<<: *outer, isa: [sse41, avx]}, unless: [], flaky_until: "2028-12-31"}

  # For --matrix-target=opencl and cuda. docs/gpus.md explains them.
  - where: {op: matmul_bias_relu, kind: opencl, dtype: [float32, bfloat16]}
    check: special
    match: should be NaN
    within: {nan_in_max: drop}
    reason: TVM calls OpenCL's max, which may drop a NaN
  - where: {op: matmul_bias_relu, kind: cuda}
    check: special
    match: should be NaN
    within: {nan_in_max: drop}
    flaky_until: "2028-12-31"
    reason: TVM's max for CUDA drops NaN; read in its source, and not yet observed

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
  - llvm -kernel=relax
  - onednn -isa=avx2
  - {target: torch, optional: true}
  - {target: onnxruntime, optional: true}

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
      - {batch: 2, m: 19, k: 16, n: 1}
      - {m: 17, k: 1, n: 19}
      - {m: 65539, k: 2, n: 1}

exclude: {target: onnxruntime, dtype: bfloat16, reason: its CPU provider has no bfloat16 arithmetic}

# The libraries' known failures and numerics, from the files NAME.shared.yaml.
include: [tvm, onednn, pytorch, onnxruntime]

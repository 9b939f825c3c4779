# yaml-language-server: $schema=matrix.schema.json
numerics:
  # MKL uses these instructions on no AMD CPU, and no Intel CPU that has them has been observed.
  - where: {kind: mkl, op: [conv2d, matmul], dtype: bfloat16, cpu: [avx512_bf16, amx_bf16]}
    subnormals: flush
    reason: x86's bfloat16 instructions do

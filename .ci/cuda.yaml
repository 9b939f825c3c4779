# Gives CUDA's compiler every operator in every dtype. Compiling alone is never green, so one case runs on llvm.
targets: [cuda]
x-floats: &floats {dtype: [float32, float16, bfloat16]}
x-sums: &sums {dtype: [float32, float16, bfloat16, int8]}
suites:
  - {op: add, targets: [llvm], workloads: {shape: 33}}

  - &rows {op: add, axes: *floats, workloads: {shape: [3, 771]}}
  - {<<: *rows, op: multiply}
  - {<<: *rows, op: maximum}
  - {<<: *rows, op: relu}
  - {<<: *rows, op: exp}
  - {<<: *rows, op: log}
  - {<<: *rows, op: tanh}
  - {<<: *rows, op: sigmoid}
  - {<<: *rows, op: log_exp_add}
  - {<<: *rows, op: softmax}
  - {<<: *rows, op: layer_norm}
  - {<<: *rows, op: sum}
  - {<<: *rows, op: max}
  - {op: cast, workloads: [{shape: 33, to: bfloat16}, {shape: 33, dtype: float16}]}

  - &pool {op: max_pool2d, axes: *floats, workloads: {channels: 3, size: 9, kernel: 3, padding: 1}}
  - {<<: *pool, op: avg_pool2d}

  - &product {op: matmul, axes: *sums, workloads: {m: 17, k: 33, n: 19}}
  - {<<: *product, op: matmul_bias_relu}
  - {op: conv2d, axes: *sums, workloads: {in_channels: 5, size: 9, out_channels: 13, kernel: 3, bias: true, relu: true}}

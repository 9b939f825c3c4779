# yaml-language-server: $schema=matrix.schema.json
# Tensors of real sizes, and offsets past 2^31 and 2^32. It is for nightly runs, so --matrix=all leaves it out.
# Every case fits one worker on a host of 16 GB. docs/large.md says how they are checked.
targets:
  - llvm -mcpu=haswell
  - onednn -isa=avx2
  - {target: torch, optional: true}
  - {target: onnxruntime, optional: true}

suites:
  - op: matmul
    workloads:
      - {m: 1, k: 4096, n: 128256, dtype: bfloat16, transpose_b: true}    # a language model's last layer
      - {m: 1, k: 4096, n: 131101, transpose_b: true}                     # weights past 2^31 bytes
      - {m: 1, k: 16384, n: 131101, dtype: int8, transpose_b: true}       # and past 2^31 elements
      - {m: 32771, k: 3, n: 16411}                                        # an output past 2^31 bytes

  - op: conv2d                                                            # images past 2^31 bytes
    workloads: {batch: 43, in_channels: 64, size: 448, out_channels: 16, kernel: 3, stride: 4, padding: 1}
  - op: max_pool2d                                                        # one image past 2^31 bytes
    workloads: {channels: 16, size: 5801, kernel: 2, stride: 2, layout: NHWC}

  - op: relu
    workloads:
      - {shape: 2147483711, dtype: float16}                               # 2^31 + 63
      - {shape: 1073741887}                                               # 2^30 + 63, so past 2^32 bytes
  - op: add                                                               # rows that start past element 2^31
    workloads: {shape: [524291, 4099], b_shape: 4099, dtype: float16}
  - op: softmax                                                           # logits past 2^31 bytes
    workloads: {shape: [4201, 128256]}

  - op: sum
    workloads:
      - {shape: [524291, 4099], axis: 1, dtype: float16}
      - {shape: 1073741887}
  - op: max
    workloads: {shape: 2147483711, dtype: float16}

exclude:
  - {target: onnxruntime, dtype: bfloat16, reason: its CPU provider has no bfloat16 arithmetic}
  - {target: onnxruntime, dtype: float16, reason: "its CPU provider's float32 copies would take up to 29 GiB"}

# The libraries' known failures and numerics, from the files NAME.shared.yaml.
include: [tvm, onednn, pytorch, onnxruntime]

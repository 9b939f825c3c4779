# Each case goes to the first job that runs it natively. After a change, run `opmatrix ci github` and
# `opmatrix ci jenkins`. docs/jobs.md has the keys.
#
# Jenkins agents and self-hosted runners need bash, Python 3.11 or later with venv, and a C++ compiler.
setup:
  - python3 -m venv --clear .venv-ci
  - source .venv-ci/bin/activate
  - export PIP_CONSTRAINT="$PWD/constraints.txt"
  - pip install --editable '.[dev]'  # pytest loads tests/conftest.py, which needs it

x-all: &all {matrices: [all], mode: {pull_request: fast, nightly: full}}

jobs:
  x86-avx2:
    <<: *all
    host: x86-avx2
    runner: {github: ubuntu-24.04, jenkins: x86-avx2}
    shards: 4
    setup: &libraries pip install mkl onednn-cpu-gomp

  # GitHub's standard runners promise neither AVX-512 nor a GPU. On GitHub, pull requests from forks stay
  # off machines of your own. To keep all pull requests off one, give its job `mode: {pull_request: skip}`.
  x86-avx512:
    <<: *all
    host: x86-avx512  # with VNNI and bf16
    runner: {github: [self-hosted, linux, x86-avx512], jenkins: x86-avx512}
    shards: 2
    setup: *libraries

  aarch64:
    <<: *all
    host: aarch64-sve
    runner: {github: ubuntu-24.04-arm, jenkins: aarch64-sve}
    shards: 2

  macos-arm64:
    <<: *all
    host: macos-arm64
    runner: {github: macos-15, jenkins: macos-arm64}
    shards: 2

  cuda:
    <<: *all
    host: cuda  # the runner has NVIDIA's driver for CUDA 13, with its OpenCL library
    runner: {github: [self-hosted, linux, cuda], jenkins: cuda}
    env: {PYTEST_XDIST_AUTO_NUM_WORKERS: 4}  # they share one GPU
    setup: pip install 'cuda-toolkit[cccl,crt,cudart,nvcc,nvrtc,nvvm]==13.2.*' pyopencl

  aarch64-emulated:
    <<: *all
    host: x86-avx2
    runner: {github: ubuntu-24.04, jenkins: x86-avx2}
    emulate: true
    # opmatrix: accept job-overlap[aarch64]: a Cortex-A53 in QEMU shows instructions beyond the baseline
    targets: [llvm -device=arm_cpu]
    mode: fast  # at night too: full conv2d is too slow in QEMU, and aarch64 runs it
    setup:
      - |
        if ! command -v qemu-aarch64 || ! command -v aarch64-linux-gnu-gcc; then
          sudo apt-get update -qq
          sudo apt-get install -qq --no-install-recommends qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
        fi

  large:
    host: x86-avx2  # with 16 GB
    runner: {github: ubuntu-24.04, jenkins: x86-avx2}
    matrices: [large]
    mode: {pull_request: skip, nightly: full}
    env: {PYTEST_XDIST_AUTO_NUM_WORKERS: 1}  # its cases need all the memory
    setup: pip install onednn-cpu-gomp
    libraries: [onednn]

merge:
  runner: {github: ubuntu-24.04, jenkins: x86-avx2}
  timeout_minutes: 15

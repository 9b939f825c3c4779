"""Builds shared libraries for the target `library`."""

import importlib.util
import subprocess
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "docs/library/kernels.c"
RELU = "targets: [library -path=libk.so]\nsuites: {op: relu, workloads: {shape: 64}}"


def build_library(workspace, source, *flags, name="libk.so"):
    """The source may use the example's `EXPORT`, `tensor` and `size_from`."""
    headers = Path(importlib.util.find_spec("tvm_ffi").origin).with_name("include")
    file = workspace.write("k.c", f'#include "{EXAMPLE}"\n{source}')
    command = ["gcc", "-O2", "-shared", "-fPIC", f"-I{headers}", file, "-o", name, *flags, "-lm"]
    subprocess.run(command, cwd=workspace.path, check=True)


def relu(first="", count="size_from(tensor(args[0]), 0)"):
    return f"""EXPORT(relu) {{
      const float *in = tensor(args[0])->data;
      float *out = tensor(args[1])->data;
      {first};
      for (int64_t i = 0; i < {count}; i++) out[i] = in[i] < 0 ? 0 : in[i];
      return 0;
    }}"""

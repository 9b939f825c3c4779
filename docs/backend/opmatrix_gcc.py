"""The target `gcc`, whose kernels are C source."""

import ctypes
import shutil
import subprocess
import tempfile
from typing import Literal

import opmatrix


class GccOptions(opmatrix.Options):
    opt: Literal[0, 1, 2, 3] = 2
    avx2: bool = False
    warnings: bool = False


@opmatrix.backend("gcc")
class Gcc(opmatrix.Backend):
    options = GccOptions
    libraries = ("gcc",)
    remedy = "install Debian's gcc, or the like"

    def find_library(self, name):
        return gcc_version() if shutil.which("gcc") else ""

    def needs(self, options):
        return ["avx2"] if options.avx2 else []

    def identity(self, options):
        return options.model_copy(update={"warnings": False})

    def cost(self, target):
        return opmatrix.Cost(build=60, products=500_000)

    def open(self, resolved, threads):
        return GccSession(GccOptions.of(resolved.target))


class GccSession(opmatrix.Session):
    def __init__(self, options):
        self.flags = [f"-O{options.opt}", *["-mavx2"] * options.avx2, *["-Wall"] * options.warnings]

    def libraries(self):
        return {"gcc": gcc_version()}

    def build(self, source):
        if source.params.dtype != "float32":
            raise opmatrix.Unsupported("its kernels are written for float32")
        text = source.call()
        source.keep("kernel.c", lambda: text)
        with tempfile.TemporaryDirectory() as folder:
            command = ["gcc", *self.flags, "-shared", "-fPIC", "-x", "c", "-", "-o", f"{folder}/kernel.so"]
            subprocess.run(command, input=text, text=True, check=True)
            kernel = ctypes.CDLL(f"{folder}/kernel.so").kernel

        def launch(inputs, outputs):
            kernel(*(ctypes.c_void_p(each.ctypes.data) for each in (*inputs, *outputs)))

        return opmatrix.Built(launch, implementation=" ".join(self.flags))


def gcc_version():
    return subprocess.run(["gcc", "-dumpfullversion"], capture_output=True, text=True).stdout.strip()


@opmatrix.library_kernel("relu", "gcc")
def relu(params):
    return f"""
        void kernel(const float *x, float *y) {{
            for (long i = 0; i < {params.output().size}; i++) y[i] = x[i] < 0 ? 0 : x[i];
        }}
    """

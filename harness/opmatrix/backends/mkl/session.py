"""Loads MKL with the target's threading layer and instruction set, and offers its GEMMs to kernels."""

import ctypes
import re
from collections.abc import Callable, Mapping
from ctypes import c_char_p, c_float, c_int, c_void_p

import numpy as np

from opmatrix import Broken, Built, Session, Source, Unsupported
from opmatrix.backends.mkl.description import INSTRUCTIONS, MKL, MklOptions
from opmatrix.toolkit import Array, bind, intruder, open_library, provider

# The values of mkl_service.h and mkl_cblas.h.
_LP64 = 0
_LAYERS = {"intel": 0, "sequential": 1, "pgi": 2, "gnu": 3, "tbb": 4}
_INSTRUCTION_CODES = {
    "sse4_2": 0,
    "avx2": 2,
    "avx2_e1": 10,
    "avx512": 4,
    "avx512_e1": 6,
    "avx512_e2": 7,
    "avx512_e3": 8,
    "avx512_e4": 9,
    "avx512_e5": 11,
}
_ROW_MAJOR, _AS_STORED, _TRANSPOSED = 101, 111, 112

_GEMMS = {"float32": "cblas_sgemm", "bfloat16": "cblas_gemm_bf16bf16f32", "float16": "cblas_gemm_f16f16f32"}
_MATRIX = (c_void_p, c_int)
_GEMM_ARGUMENTS = (*[c_int] * 6, c_float, *_MATRIX, *_MATRIX, c_float, *_MATRIX)


class _MklVersion(ctypes.Structure):
    """The C structure `MKLVersion`. Its fourth number is padding in older releases."""

    _fields_ = (("numbers", c_int * 4), *((name, c_char_p) for name in ("status", "build", "code", "system")))


class MklLibrary:
    """The `library` argument of an MKL kernel. It records which routines the kernel asks for."""

    def __init__(self, dll: ctypes.CDLL) -> None:
        self.dll = dll
        self.routines: list[str] = []

    def gemm(self, dtype: str) -> Callable[[Array, Array, Array], None]:
        """Return `multiply(a, b, product)`, for matrices of this dtype and a row-major float32 product.

        An operand is copied only if neither its rows nor its columns are contiguous.
        """
        routine = bind(self.dll, _GEMMS[dtype], _GEMM_ARGUMENTS, None)
        self.routines.append(_GEMMS[dtype])

        def multiply(a: Array, b: Array, product: Array) -> None:
            (a, a_order, a_step), (b, b_order, b_step) = _operand(a), _operand(b)
            (m, k), n = a.shape, b.shape[1]
            operands = a.ctypes.data, a_step, b.ctypes.data, b_step
            if not (step := _row_step(product)):
                raise Unsupported("a GEMM writes only a product whose rows are contiguous")
            routine(_ROW_MAJOR, a_order, b_order, m, n, k, 1, *operands, 0, product.ctypes.data, step)

        return multiply


class MklSession(Session):
    def __init__(self, options: MklOptions) -> None:
        self._layer = options.threading
        self.conditions = (*Session.conditions, *["threads"] * (options.threading != "sequential"))
        self._dll, self._version, self._limit = _open(options.threading, options.instructions or "")

    def libraries(self) -> Mapping[str, str]:
        return {"mkl": self._version}

    def build(self, source: Source) -> Built:
        library = MklLibrary(self._dll)
        launch = source.call(library)
        implementation = ", ".join(
            [*library.routines, f"{self._layer} threading", *filter(None, [self._limit])]
        )
        return Built(lambda inputs, outputs: launch(*inputs, *outputs), implementation)


def _open(layer: str, instructions: str) -> tuple[ctypes.CDLL, str, str]:
    """Load MKL. Return it, its version, and a phrase that says whether the limit on instructions holds."""
    dll, _ = open_library(MKL)
    # These calls override MKL's environment variables. Once MKL has been used they change nothing, and
    # only report its settings.
    interface = bind(dll, "MKL_Set_Interface_Layer", [c_int])(_LP64)
    chosen = bind(dll, "MKL_Set_Threading_Layer", [c_int])(_LAYERS[layer])
    if chosen != _LAYERS[layer] or interface != _LP64:
        name = next((name for name, value in _LAYERS.items() if value == chosen), f"number {chosen}")
        has = f"the {name} threading layer, not {layer}" if name != layer else "64-bit integers, not 32"
        raise Broken(
            f"MKL at {dll._name} already uses {has}: something set it up before opmatrix could, such as an "
            "import in the kernel's file or a NumPy built on it; keep that out, or give it the same setting"
        )
    limit = instructions and _limit(dll, instructions)
    bind(dll, "MKL_Get_Max_Threads", [])()  # loads the layer, and its OpenMP runtime
    bind(dll, "MKL_Set_Dynamic", [c_int], None)(0)  # otherwise MKL caps its threads at the core count
    if layer != "sequential":
        _check_runtime(layer)
    text = ctypes.create_string_buffer(256)
    bind(dll, "MKL_Get_Version_String", [c_char_p, c_int], None)(text, len(text))
    version = re.search(r"Version ([\d.]+)", text.value.decode())
    return dll, version[1] if version else text.value.decode().strip(), limit


def _limit(dll: ctypes.CDLL, instructions: str) -> str:
    """Limit MKL's instruction set, and return a phrase that says whether the limit holds.

    MKL refuses a limit on CPUs that aren't Intel's, and silently ignores one after its first use.
    """
    accepted = bind(dll, "MKL_Enable_Instructions", [c_int])(_INSTRUCTION_CODES[instructions])
    bind(dll, "MKL_Get_Version", [c_void_p], None)(ctypes.byref(version := _MklVersion()))
    allowed = INSTRUCTIONS[instructions]
    for title, feature in (("AMX", "amx_"), ("AVX-512", "avx512f"), ("AVX2", "avx")):
        if title in version.code.decode() and feature not in allowed:
            raise Broken(
                f"MKL at {dll._name} already uses {title}, which is beyond {instructions}: something used it "
                "before opmatrix could limit it, such as an import in the kernel's file or a NumPy built on "
                f"it; keep that out, or set MKL_ENABLE_INSTRUCTIONS={instructions.upper()}"
            )
    return f"at most {instructions}" if accepted else f"MKL's own choice of code, not {instructions}"


def _check_runtime(layer: str) -> None:
    """Raise `Broken` if MKL's threading layer would run on the wrong OpenMP runtime.

    A layer calls whichever runtime comes first in the global symbol scope. If that is GNU's, Intel's layer
    starts its threads in one runtime and numbers them in the other. On two threads, a sum of 600 ones then
    gives 1200. Only Intel's and LLVM's runtimes have `__kmpc_fork_call`.
    """
    runtime = provider("omp_get_thread_num")
    if runtime and (runtime == provider("__kmpc_fork_call")) != (layer == "intel"):
        cause, remedy = intruder("omp_get_thread_num")
        other = "gnu" if layer == "intel" else "intel"
        raise Broken(
            f"MKL's {layer} threading layer would run on another OpenMP runtime, {runtime}, brought in by "
            f"{cause}; {remedy}, or use 'mkl -threading={other}'"
        )


def _operand(matrix: Array) -> tuple[Array, int, int]:
    """Return a matrix as CBLAS takes it: its memory, whether it is transposed, and the step of a row."""
    if step := _row_step(matrix):
        return matrix, _AS_STORED, step
    if step := _row_step(matrix.T):
        return matrix, _TRANSPOSED, step
    return np.array(matrix, order="C"), _AS_STORED, matrix.shape[1]


def _row_step(matrix: Array) -> int:
    """Return the number of elements from one row to the next, or 0 if the rows are scattered or overlap."""
    rows, columns = matrix.shape
    down, across = (stride // matrix.itemsize for stride in matrix.strides)
    step = down if rows > 1 else columns
    return int(step) if (across == 1 or columns == 1) and step >= columns else 0

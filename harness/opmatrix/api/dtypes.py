"""The element types, described without NumPy so that planning need not import it."""

from dataclasses import dataclass

from opmatrix.base.errors import unknown


@dataclass(frozen=True)
class DType:
    """The names, size and range of one element type."""

    name: str
    short: str
    """The spelling in case ids."""
    aliases: tuple[str, ...]
    itemsize: int
    precision: int
    """The number of significand bits, with the implicit one. For an integer, the bits besides the sign."""
    min_exponent: int = 0
    max_exponent: int = 0

    @property
    def integer(self) -> bool:
        return not self.max_exponent

    @property
    def least_exponent(self) -> int:
        """The exponent of the smallest subnormal."""
        return self.min_exponent - self.precision + 1

    @property
    def largest(self) -> float:
        return (2 - 2.0 ** (1 - self.precision)) * 2.0**self.max_exponent


DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("float32", "fp32", ("f32", "float"), 4, 24, -126, 127),
        DType("float16", "fp16", ("f16", "half"), 2, 11, -14, 15),
        DType("bfloat16", "bf16", (), 2, 8, -126, 127),
        DType("int8", "int8", ("i8", "s8"), 1, 7),
        DType("int32", "int32", ("i32", "s32"), 4, 31),
    )
}
"""Every element type that a tensor may have, by its full name."""
FLOAT32 = DTYPES["float32"]
SPELLINGS = {
    spelling: dtype.name
    for dtype in DTYPES.values()
    for spelling in (dtype.name, dtype.short, *dtype.aliases)
}


def dtype_name(spelling: object) -> str:
    if not isinstance(spelling, str):
        raise ValueError(f"expected one of {', '.join(DTYPES)}")
    if name := SPELLINGS.get(spelling.strip().lower()):
        return name
    raise ValueError(unknown("dtype", spelling, [*DTYPES, *(dtype.short for dtype in DTYPES.values())]))

"""The base class of operators."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, WithJsonSchema, model_validator

from opmatrix.api.arithmetic import Arithmetic
from opmatrix.api.dtypes import SPELLINGS, dtype_name
from opmatrix.api.signature import Tensor

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Params(BaseModel):
    """An operator: the fields are its parameters, and an instance is one workload.

    Validators bring every spelling of a workload to one value, and leave that value as it is when they
    see it again. They raise `ValueError` for an impossible shape.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True, defer_build=True)

    dtype: Annotated[str, BeforeValidator(dtype_name), WithJsonSchema({"enum": list(SPELLINGS)})] = "float32"
    dtypes: ClassVar[tuple[str, ...]] = ("float32", "float16", "bfloat16")
    """The values that `dtype` may take."""
    allows_empty: ClassVar[bool] = False
    """Whether the operator is defined for tensors that have an extent of 0. Its validators say for which."""

    @model_validator(mode="after")
    def _dtype_is_listed(self) -> Self:
        if self.dtype not in self.dtypes:
            raise ValueError(f"its dtype can't be {self.dtype}; choose from {', '.join(self.dtypes)}")
        return self

    @abstractmethod
    def inputs(self) -> Mapping[str, Tensor]:
        """Describe the inputs by name, in the order in which kernels take them."""

    @abstractmethod
    def output(self) -> Tensor:
        """Describe the operator's only output."""

    @abstractmethod
    def arithmetic(self) -> Arithmetic:
        """Return the kind of computation, from which the checks derive their inputs and bounds."""

    @abstractmethod
    def reference(self, *inputs: Any, **named: Any) -> NDArray[np.float64]:
        """Compute the right output in float64. The inputs come as float64 arrays."""

    def traits(self) -> Mapping[str, Hashable]:
        """Return the properties that fast mode must cover. `None` marks one that can't matter here."""
        return {}

    def scratch(self) -> int:
        """Return how many elements a kernel may allocate besides the inputs and the output."""
        return 0

    def label(self) -> str:
        """Return this workload's part of a case id, without the dtype. No two workloads may share one."""
        words = []
        for name, value in self.model_dump(mode="json", exclude={"dtype"}, exclude_defaults=True).items():
            text = "x".join(map(str, value)) if isinstance(value, list) else str(value)
            words.append(name if value is True else name + re.sub(r"[^\w.]", "_", text, flags=re.ASCII))
        return "-".join(words)

"""Finds the filters that a workload matches."""

import inspect
from collections.abc import Hashable, Iterable

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from opmatrix.api.dtypes import SPELLINGS
from opmatrix.api.params import Params
from opmatrix.api.registry import Operator
from opmatrix.base.errors import InputError
from opmatrix.matrix.explain import explain
from opmatrix.matrix.filters import Filter
from opmatrix.matrix.number_tests import NumberTest
from opmatrix.matrix.parameters import read_params


class Matcher:
    """Matches filters against the workloads of one operator.

    Each comparison validates the whole workload again. So answers are cached for the parameters of bundled
    operators whose meaning depends on no other parameter. That halves `collect` in `make bench`.
    """

    def __init__(self, operator: Operator, filters: Iterable[Filter]) -> None:
        fields = operator.params.model_fields
        self._op = operator.name
        self.filters = [
            each
            for each in filters
            if (not each.ops or operator.name in each.ops) and each.params.keys() <= fields.keys()
        ]
        named = {name for each in self.filters for name in each.params}
        self._independent = {
            name for name in named if operator.origin.bundled and not _sees_others(fields[name])
        }
        self._answers: dict[Hashable, bool] = {}
        self._meanings: dict[tuple[str, str], object] = {}

    def hits(self, params: Params, explored: bool = False) -> frozenset[Filter]:
        """Return the filters that a workload matches.

        A filter's value that the operator refuses is an error, unless the workload is `explored`.
        """
        return frozenset([each for each in self.filters if self._matches(each, params, explored)])

    def _matches(self, each: Filter, params: Params, explored: bool) -> bool:
        for key, value in each.params.items():
            if isinstance(value, NumberTest):
                answer = value.holds(key, params.__dict__)
            elif key not in self._independent:
                answer = self._has(each, params, key, value, explored)
            elif (question := (each, key, getattr(params, key))) in self._answers:
                answer = self._answers[question]
            else:
                answer = self._answers[question] = self._has(each, params, key, value, explored)
            if not answer:
                return False
        traits = params.traits() if each.traits else {}
        return all(str(traits.get(name)).lower() in values for name, values in each.traits.items())

    def _has(self, each: Filter, params: Params, key: str, value: object, explored: bool) -> bool:
        """Whether a workload's parameter has this value in any spelling, such as `SAME` for its padding.

        It does if setting the parameter to the value leaves the validated workload unchanged.
        """
        if (spelling := (key, repr(value))) in self._meanings:
            return bool(self._meanings[spelling] == getattr(params, key))
        try:
            changed = read_params(type(params), {**params.__dict__, key: value})
        except ValidationError as error:
            at_fault, message = explain(error, "parameter", (), self._op)
            if at_fault != key or (key == "dtype" and str(value).strip().lower() in SPELLINGS):
                return False  # a good value that this workload can't have
            if isinstance(value, dict):
                message += "; a test of a number has keys such as min, max and not_multiple_of"
            if isinstance(value, list) and value:
                answers = [self._has(each, params, key, it, explored) for it in value]  # check them all
                return any(answers)
            if explored:
                return False
            raise InputError(message, each.source.at(key)) from None
        if key in self._independent:
            self._meanings[spelling] = getattr(changed, key)
        return changed == params


def _sees_others(field: FieldInfo) -> bool:
    """Test whether a field has a validator that takes pydantic's `info`, and so sees other parameters."""
    functions = (each.func for each in field.metadata if hasattr(each, "func"))
    return any(len(inspect.signature(each).parameters) > 1 for each in functions)

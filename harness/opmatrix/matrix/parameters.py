"""Turns the values that a row or a filter gives into an operator's `Params`."""

from collections.abc import Mapping

from pydantic import ValidationError

from opmatrix.api.params import Params
from opmatrix.api.signature import arguments_of
from opmatrix.matrix.numbers import DottedReal, read_sequence, scalars


def read_params(operator: type[Params], values: Mapping[str, object]) -> Params:
    """Validate a row's values as an operator's parameters. Raises pydantic's `ValidationError`.

    Text such as `9x14` first goes to the operator unchanged, since it may have its own meaning there. It is
    converted to a list of numbers only if the operator refuses the text.
    """
    try:
        params = operator.model_validate(values)
    except ValidationError as error:
        refused = {str(each["loc"][0]) for each in error.errors() if each["loc"]}
        lists = {key: numbers for key in refused if (numbers := read_sequence(values.get(key))) is not None}
        if not lists:
            raise
        params = read_params(operator, {**values, **lists})
        for key in (each for each in lists if str(values[each]).strip().lower().startswith("0x")):
            if not all(tensor.size for tensor in arguments_of(params).values()):
                cause = f"numbers aren't hexadecimal; write an empty shape as {lists[key]}"
                raise _refusal(params, key, values[key], cause) from None
        return params
    for key, value in values.items():
        if isinstance(value, DottedReal | list):
            _refuse_dotted_count(params, key, value)
    return params


def _refuse_dotted_count(params: Params, key: str, value: object) -> None:
    """Refuse `1.000` for an integer parameter, where it may mean one or a thousand."""
    dotted = next((each for each in scalars(value) if isinstance(each, DottedReal)), None)
    if dotted and all(type(each) is int for each in scalars(getattr(params, key, None))):
        cause = f"{dotted.text} may mean {int(dotted)} or {dotted.text.replace('.', '')}"
        raise _refusal(params, key, value, cause)


def _refusal(params: Params, key: str, value: object, cause: str) -> ValidationError:
    return ValidationError.from_exception_data(
        type(params).__name__,
        [{"type": "value_error", "loc": (key,), "input": value, "ctx": {"error": ValueError(cause)}}],
    )

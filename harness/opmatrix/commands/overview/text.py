"""Formats `opmatrix list` as tables, or as a block of details for each entry."""

import json
from collections.abc import Iterator, Sequence

from opmatrix.base.styled import BAD, CAUTION, GOOD, HEADING, QUIET, Styled, aligned, heading
from opmatrix.planning.overview import (
    Availability,
    ListedMatrix,
    ListedOperator,
    ListedParameter,
    ListedTarget,
    Overview,
    Provider,
    Section,
)
from opmatrix.results.summary import counted, sampled

_STYLES = {
    Availability.AVAILABLE: GOOD,
    Availability.COMPILE_ONLY: CAUTION,
    Availability.UNAVAILABLE: CAUTION,
    Availability.NEEDS_OPTIONS: QUIET,
    Availability.BROKEN: BAD,
}
_Fields = dict[str, list[str]]
_HINT = "'opmatrix list NAME' gives details, such as an operator's parameters."


def overview_text(overview: Overview, sections: Sequence[Section], named: bool) -> list[str]:
    """Gives details for entries that were `named`, and for operators if they are the only section."""
    if named or sections == [Section.OPERATORS]:
        blocks = [
            *map(_matrix_details, overview.matrices),
            *map(_operator_details, overview.operators),
            *map(_target_details, overview.targets),
        ]
    else:
        tables = (
            _table(
                ["matrix", "from", "workloads", "cases", "fast", "operators", "file"],
                _matrix_rows(overview),
                (2, 3, 4),
            ),
            _table(["operator", "from", "kernels for"], _operator_rows(overview)),
            _table(["target", "from", "operators", "status"], _target_rows(overview), (2,)),
        )
        blocks = [each for each in tables if each]
        blocks += [[Styled((_HINT, QUIET))]] if blocks else []
    lines = [line for block in blocks for line in ("", *block)][1:]
    return lines or ["The project has none of its own. 'opmatrix init' writes an example."]


def _table(titles: Sequence[str], rows: Iterator[list[str]], right: Sequence[int] = ()) -> list[str]:
    lines = aligned([list(map(heading, titles)), *rows], right)
    return lines if lines[1:] else []


def _matrix_rows(overview: Overview) -> Iterator[list[str]]:
    for each in overview.matrices:
        sizes = ("-" if it is None else f"{it:,}" for it in (each.workloads, each.cases, each.fast_cases))
        operators = Styled(("broken", BAD)) if each.error else sampled(each.operators, len(each.operators), 1)
        yield [each.name, _provider(each.provider), *sizes, operators, each.file + _by_name_only(each)]


def _operator_rows(overview: Overview) -> Iterator[list[str]]:
    for each in overview.operators:
        yield [each.name, _provider(each.provider), ", ".join(each.targets) or "none"]


def _target_rows(overview: Overview) -> Iterator[list[str]]:
    for each in overview.targets:
        operators = "-" if each.operators is None else str(len(each.operators))
        cause = each.reason.partition("; ")[0].partition("\n")[0]  # the details add the remedy
        yield [each.name, _provider(each.provider), operators, _status(each, cause)]


def _matrix_details(matrix: ListedMatrix) -> list[str]:
    size = ""
    if matrix.cases is not None:
        size = f"{counted(matrix.workloads or 0, 'workload')} in {counted(matrix.cases, 'case')}"
        size += f", of which fast mode has {matrix.fast_cases:,}"
    fields: _Fields = {
        "file": [matrix.file + _by_name_only(matrix)],
        "status": [Styled(("broken", BAD))] if matrix.error else [],
        "size": [size],
        "operators": [", ".join(matrix.operators)],
        "targets": [", ".join(matrix.targets)],
    }
    return _block("matrix", matrix.name, matrix.provider, fields)


def _operator_details(operator: ListedOperator) -> list[str]:
    parameters = aligned([each.name, _default(each), each.takes] for each in operator.parameters)
    fields: _Fields = {
        "file": [operator.source],
        "notes": operator.description.splitlines(),
        "parameters": parameters or ["none"],
        "dtypes": [", ".join(operator.dtypes)],
        "kernels for": [", ".join(operator.targets) or "no target yet"],
        "own kernels": [", ".join(operator.own_kernels)],
        "matrices": [", ".join(operator.matrices) or "none"],
    }
    return _block("operator", operator.name, operator.provider, fields)


def _target_details(target: ListedTarget) -> list[str]:
    operators = ("those that its library has",) if target.operators is None else target.operators
    fields: _Fields = {
        "status": [_status(target, target.reason)],
        "resolves to": [target.resolved or ""],
        "options": [", ".join(target.options)],
        "operators": [", ".join(operators) or "none"],
        "matrices": [", ".join(target.matrices) or "none"],
    }
    return _block("target", target.name, target.provider, fields)


def _block(noun: str, name: str, provider: Provider, fields: _Fields) -> list[str]:
    body = (
        Styled(f"  {'' if index else title:<13}", line)
        for title, lines in fields.items()
        for index, line in enumerate(filter(None, lines))
    )
    return [Styled((f"{noun} {name}", HEADING), " (", _provider(provider), ")"), *body]


def _default(parameter: ListedParameter) -> str:
    if parameter.required:
        return Styled(("required", CAUTION))
    value = parameter.default
    if value is None:
        return "optional"
    return f"= {value if value and isinstance(value, str) else json.dumps(value)}"


def _provider(provider: Provider) -> Styled:
    return Styled((provider, QUIET if provider is Provider.BUNDLED else HEADING))


def _status(target: ListedTarget, reason: str) -> Styled:
    return Styled((target.status, _STYLES[target.status]), reason and f": {reason}")


def _by_name_only(matrix: ListedMatrix) -> str:
    return "" if matrix.in_all else " (not in --matrix=all)"

"""Reads a benchdnn batch file.

An option holds until it is set again or until `--reset`. Each combination of the options' values counts as
one problem.
"""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from opmatrix.base.errors import InputError, Location
from opmatrix.commands.importing.layer import Layer, Source, row_or_reason
from opmatrix.commands.importing.onednn.drivers import DRIVERS, NAMES, driver_of_folder, likely_drivers
from opmatrix.commands.importing.onednn.options import IGNORED, read_option, read_problem
from opmatrix.commands.importing.onednn.problem import BadProblem
from opmatrix.commands.importing.onednn.words import Word, Words

_MOST_PROBLEMS = 1_000_000


class _Problem(NamedTuple):
    word: Word
    driver: str
    options: Mapping[str, Sequence[str]]

    @property
    def combinations(self) -> int:
        return math.prod(map(len, self.options.values()))


def read_batch(path: Path, driver: str) -> Source:
    problems, total = [], 0
    for problem in _problems(path, driver or driver_of_folder(path)):
        problems.append(problem)
        if (total := total + problem.combinations) > _MOST_PROBLEMS:
            message = (
                f"with its options crossed, the file has over {_MOST_PROBLEMS:,} problems; import a part"
            )
            raise InputError(message, Location(str(path)))
    if not problems:
        raise InputError("this file holds no model, and no benchdnn problem or oneDNN log outside # comments")
    layers: list[Layer] = []
    assumed: dict[str, None] = {}
    for problem in problems:
        if not problem.driver:
            problem = problem._replace(driver=_assume_driver(problem, path))
            assumed[problem.driver] = None
        layers += _layers(problem, path)
    remarks = [f"no driver is named, so it is read as for {', '.join(assumed)}; --driver names another"]
    return Source("a benchdnn batch file", "problem", layers, remarks if assumed else ())


def _problems(path: Path, driver: str) -> Iterator[_Problem]:
    options: dict[str, dict[str, Sequence[str]]] = defaultdict(dict)
    for word in Words().read(path):
        if word.text == "--reset":
            options[driver] = {}
        elif word.text.startswith("--") and word.text[2:] in NAMES:
            driver = word.text[2:]
        elif word.text.startswith("--"):
            name, values = read_option(word)
            options[driver] = options[driver] | ({} if name in IGNORED else {name: values})
        elif not re.fullmatch(r"(\S*/)?benchdnn(\.exe)?|-v\d+", word.text):  # as in a pasted command
            yield _Problem(word, driver, options[driver])


def _assume_driver(problem: _Problem, path: Path) -> str:
    text = problem.word.text
    names = likely_drivers(text.partition("n")[0], problem.options, path)
    if len(names) == 1:
        return names[0]
    if names:
        message = f"{text[:80]!r} may be a problem of {' or '.join(names)}; say which with --driver"
    else:
        message = (
            f"{text[:80]!r} isn't a benchdnn problem, such as mb1ic3ih224oc64kh7; correct it, or name its "
            "driver with --driver. (The file is read as a batch file, since it is no ONNX model or .pt2 "
            "archive, and has no onednn_verbose line.)"
        )
    raise InputError(message, problem.word.where)


def _layers(problem: _Problem, path: Path) -> Iterator[Layer]:
    (text, where), options = problem.word, dict(problem.options)
    descriptor, _, label = text.partition("n")
    place = f"line {where.line}" if where.source == str(path) else f"{Path(where.source).name}:{where.line}"
    name = f"{place}: {label.strip(chr(34)) or descriptor}"
    (pattern,) = options.pop("match", [""])
    if problem.driver not in DRIVERS:
        yield Layer(name, f"no operator for {problem.driver}", problem.combinations)
    elif not re.search(pattern, text):
        yield Layer(name, f"--match={pattern} doesn't match it as it is written", problem.combinations)
    else:
        for values in itertools.product(*options.values()):
            chosen = {option: value for option, value in zip(options, values, strict=True) if value}
            try:
                yield Layer(name, row_or_reason(read_problem, problem.driver, chosen, descriptor))
            except BadProblem as error:
                raise InputError(f"{text[:80]!r} is no problem of {problem.driver}: {error}", where) from None

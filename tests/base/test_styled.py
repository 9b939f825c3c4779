import io
import pickle

import pytest

from opmatrix import commands
from opmatrix.base.styled import BAD, Styled, aligned, painted
from opmatrix.commands.output import inert


def test_a_styled_line_is_plain_text_until_it_is_painted():
    rows = aligned([["[bold]a", Styled(("1", BAD))], [":smile:", "100"]], right=[1])
    assert rows == ["[bold]a    1", ":smile:  100"]
    painting = ["[bold]a    \x1b[1;31m1\x1b[0m", ":smile:  100"]
    assert [painted(inert(each)) for each in pickle.loads(pickle.dumps(rows))] == painting
    assert painted(inert(Styled(("\x1b[2J", BAD)))) == "\\x1b[2J"


@pytest.mark.parametrize(
    ("terminal", "environment", "coloured"),
    [
        (True, {}, True),
        (False, {}, False),
        (True, {"NO_COLOR": "1"}, False),
        (True, {"TERM": "dumb"}, False),
        (False, {"FORCE_COLOR": "1"}, True),
        (False, {"FORCE_COLOR": "1", "NO_COLOR": "1"}, False),
    ],
)
def test_a_command_has_colour_only_where_it_is_wanted(monkeypatch, terminal, environment, coloured):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    for name, value in ({"TERM": "xterm", "NO_COLOR": "", "FORCE_COLOR": None} | environment).items():
        monkeypatch.delenv(name, raising=False) if value is None else monkeypatch.setenv(name, value)
    assert commands.main(["plan"]) == 4
    assert ("\x1b[" in stream.getvalue()) == coloured

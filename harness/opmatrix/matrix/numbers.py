"""Reads numbers and shapes as people type them, and explains the spellings that could be misread."""

import re
from collections.abc import Iterator

_WHOLE = r"[-+]?(?:0|[1-9][0-9]{0,99})"
_LISTED = rf"\s*(?:{_WHOLE}\s*(?:,\s*{_WHOLE}\s*)*(?:,\s*)?)?"
SEQUENCE = rf"^\s*(?:{_WHOLE}(?:\s*[xX\u00d7]\s*{_WHOLE})+|\({_LISTED}\)|\[{_LISTED}\])\s*$"
"""Text that stands for a list of whole numbers, such as `9x14` or `(3, 3)`."""

# A comma between up to three digits and exactly three, which may be a thousands separator.
_GROUPED = re.compile(r"(?<![\d.])(?=([1-9]\d{0,2},(\s*)(\d{3}))(?!\d))")
_DOTTED = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_CAUSES = {
    r"\d[,._'\u2019\s]\d{3}(?!\d)": "write numbers without thousands separators, and a list as [a, b]",
    r"^[-+]?\d+\s*,": "a number has no comma; write a list as [a, b], and a fraction with a point",
    r"^[-+]?0[ob]\d|\d:\d": "numbers are decimal, so YAML's octal, binary and base-60 forms aren't read",
    r"(?<![\d.])0\d": "write numbers without leading zeros",
}


class DottedReal(float):
    """A float written like `1.000`, whose point is a thousands separator in many countries."""

    text: str


def read_real(text: str) -> float:
    if not _DOTTED.fullmatch(text):
        return float(text)
    number = DottedReal(text)
    number.text = text
    return number


def read_sequence(value: object) -> list[int] | None:
    """Parse text such as `9x14` or `(3, 3)`. Return `None` if the value isn't clearly such text."""
    if not isinstance(value, str) or not re.match(SEQUENCE, value) or ambiguous_comma(value):
        return None
    return [int(each) for each in re.findall(_WHOLE, value)]


def ambiguous_comma(listed: str) -> str | None:
    """Return a message about the first comma in a list that may be a thousands separator, if any.

    A comma is suspect before a group such as `024`, and in `4, 1,280`, where it lacks the space that the
    list's other commas have. A list with no spaces, such as `1,128`, is simply a list.
    """
    grouped = list(_GROUPED.finditer(listed))
    tight = sum(not match[2] for match in grouped)
    suspect = ", " in listed and tight == len(re.findall(r",\d", listed))
    for match in grouped:
        if match[3].startswith("0") or (suspect and not match[2]):
            head, tail, written = match[1].partition(",")[0], match[3], " ".join(match[1].split())
            return (
                f"the comma in '{written}' may be a thousands separator; "
                f"write {head}{tail} for one number, or '{head}, {int(tail)}' for two"
            )
    return None


def cause_of_refusal(value: object) -> str | None:
    """Return a hint if a value was refused for the way in which it spells its numbers."""
    for each in scalars(value):
        text = each.text if isinstance(each, DottedReal) else each
        if isinstance(text, str) and not re.search(r"[^\W\d_xXob]", text) and read_sequence(text) is None:
            if text.startswith(("(", "[")) and (message := ambiguous_comma(text)):
                return message
            for pattern, cause in _CAUSES.items():
                if re.search(pattern, text):
                    return cause
    return None


def scalars(value: object) -> Iterator[object]:
    """Yield the items of a list at any depth, or the value itself if it isn't a list."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from scalars(item)
    else:
        yield value

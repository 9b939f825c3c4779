"""Prepares users' text for the page and for Markdown, which then escape it in their own ways."""

import re

_LONGEST = 20_000
# Controls and lone surrogates can't be written in HTML, and the overrides would reorder what follows them.
_UNFIT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Spells out unprintable characters, and cuts a long text in the middle: a traceback's end matters."""
    if (extra := len(text) - _LONGEST) > 0:
        text = f"{text[: _LONGEST // 2]} [{extra:,} characters left out] {text[-_LONGEST // 2 :]}"
    return _UNFIT.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
